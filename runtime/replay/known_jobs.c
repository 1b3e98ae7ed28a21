#include "runtime/replay/known_jobs.h"

#include "runtime/base/calendar.h"
#include "runtime/system/checksum.h"

/* `start` and `id` tell the run. The checksums are stored, so they are not the tables' hash. */
struct iop_job_print {
    iop_time start, end;
    uint32_t id, nodes, node_count;
    bool partial;
};

static uint32_t add_text(uint32_t sum, const char *text) {
    return text ? iop_checksum_more(sum, text, strlen(text) + 1) : sum;
}

static struct iop_job_print print_of(const struct iop_job *job) {
    struct iop_job_print print = { .start = iop_job_told_at(job),
                                   .end = job->end,
                                   .id = add_text(add_text(0, job->cluster), job->id),
                                   .node_count = (uint32_t)job->nodes.count,
                                   .partial = job->partial };
    for (size_t i = 0; i < job->nodes.count; i++)
        print.nodes += add_text(0, iop_job_node(job, i)->text);
    print.id += job->partial ? print.nodes : 0;
    return print;
}

/* Without an end in time, it is never forgotten. */
static struct iop_job_print print_of_probe(const struct iop_probe *probe) {
    return (struct iop_job_print){
        .start = probe->start,
        .end = IOP_FOREVER,
        .id = add_text(add_text(add_text(0, probe->fs), probe->motif), probe->op),
    };
}

static int compare_runs(const struct iop_job_print *a, const struct iop_job_print *b) {
    return a->start != b->start ? IOP_COMPARE(a->start, b->start) : IOP_COMPARE(a->id, b->id);
}

/* A run's latest end comes first, and its rows without an end last. */
static int compare_prints(const void *first, const void *second) {
    const struct iop_job_print *a = first, *b = second;
    int order = compare_runs(a, b);
    order = order ? order : IOP_COMPARE(b->end, a->end);
    return order ? order : IOP_COMPARE(a->nodes, b->nodes);
}

/* The first row of the same run, or NULL. */
static const struct iop_job_print *find_run(const struct iop_known_jobs *known,
                                            const struct iop_job_print *print) {
    size_t low = 0, high = known->sorted;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (compare_runs(&known->item[middle], print) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low < known->sorted && compare_runs(&known->item[low], print) == 0 ? &known->item[low]
                                                                              : NULL;
}

void iop_known_jobs_add(struct iop_known_jobs *known, const struct iop_job *job) {
    *IOP_PUSH(*known) = print_of(job);
}

void iop_known_jobs_add_probe(struct iop_known_jobs *known, const struct iop_probe *probe) {
    *IOP_PUSH(*known) = print_of_probe(probe);
}

void iop_known_jobs_sort(struct iop_known_jobs *known, iop_time forget) {
    struct iop_job_print last = { .start = IOP_NO_TIME };
    size_t kept = 0;
    IOP_SORT(*known, compare_prints);
    IOP_EACH (print, *known) {
        bool is_running = print->end == IOP_NO_TIME;
        bool repeats =
            is_running ? compare_runs(&last, print) == 0 : compare_prints(&last, print) == 0;
        /* A prolog's end comes as a row of its own. */
        bool is_old = is_running ? print->partial && print->start <= forget : print->end <= forget;
        last = *print;
        if (!repeats && !is_old)
            known->item[kept++] = last;
    }
    known->sorted = known->count = kept;
}

bool iop_known_jobs_has_run(const struct iop_known_jobs *known, const struct iop_job *job) {
    struct iop_job_print print = print_of(job);
    return find_run(known, &print) != NULL;
}

bool iop_known_jobs_has_later_run(const struct iop_known_jobs *known, const struct iop_job *job) {
    struct iop_job_print print = print_of(job);
    for (size_t i = known->sorted; i-- > 0 && known->item[i].start > print.start;)
        if (known->item[i].id == print.id)
            return true;
    return false;
}

bool iop_known_jobs_is_news(const struct iop_known_jobs *known, const struct iop_job *job) {
    struct iop_job_print print = print_of(job);
    const struct iop_job_print *run = find_run(known, &print);
    if (!run)
        return true;
    /* A feed's word that the job is suspended, or goes on, does no harm if it comes twice. */
    if (job->end == IOP_NO_TIME)
        return job->seen && run->end == IOP_NO_TIME;
    return !bsearch(&print, known->item, known->sorted, sizeof print, compare_prints);
}

bool iop_known_jobs_has_ended(const struct iop_known_jobs *known, const struct iop_job *job) {
    struct iop_job_print print = print_of(job);
    const struct iop_job_print *run = find_run(known, &print);
    return run && run->end != IOP_NO_TIME;
}

bool iop_known_jobs_has_probe(const struct iop_known_jobs *known, const struct iop_probe *probe) {
    struct iop_job_print print = print_of_probe(probe);
    return find_run(known, &print) != NULL;
}

int iop_known_jobs_check(const struct iop_known_jobs *known, const struct iop_job *job,
                         iop_time horizon, struct iop_error *err) {
    struct iop_job_print print = print_of(job);
    const struct iop_job_print *run = find_run(known, &print);
    if (print.start >= horizon || !iop_known_jobs_is_news(known, job))
        return 0;
    if (!run)
        return iop_fail(err, "job %s %s at %s, and the earlier job table lacked that", job->id,
                        job->start == IOP_NO_TIME ? "ended" : "began",
                        iop_zoned_time_label(print.start).text);
    if (job->end == IOP_NO_TIME)
        return 0;
    /* A scheduler lists fewer nodes once some have left. */
    if (print.nodes != run->nodes && print.node_count >= run->node_count)
        return iop_fail(err,
                        "job %s has other nodes than in the earlier job table (if only their "
                        "domains differ, replay all with --strip-domain)",
                        job->id);
    if (job->end != run->end &&
        (job->end < horizon || (run->end != IOP_NO_TIME && run->end < horizon)))
        return iop_fail(err, "job %s ended at %s, and the earlier job table had it %s", job->id,
                        iop_zoned_time_label(job->end).text,
                        run->end == IOP_NO_TIME ? "running after that" : "end at another time");
    return 0;
}

int iop_job_table_find_ends(struct iop_job_table *table, iop_end_finder find, void *context,
                            struct iop_error *err) {
    struct iop_known_jobs listed = { 0 };
    struct iop_job_table ended = { 0 }; /* an external sort cannot grow while it is read */
    struct iop_external_sort_reader reader;
    const struct iop_job *job = NULL;
    int rc = 0;
    for (iop_external_sort_open(&reader, &table->external_sort);
         (job = iop_job_table_next(&reader));)
        iop_known_jobs_add(&listed, job);
    iop_external_sort_close(&reader);
    iop_known_jobs_sort(&listed, IOP_NO_TIME);
    for (iop_external_sort_open(&reader, &table->external_sort);
         rc == 0 && (job = iop_job_table_next(&reader));) {
        struct iop_job copy = *job;
        if (job->partial || iop_known_jobs_has_ended(&listed, job))
            continue;
        rc = find(context, &copy, err);
        if (copy.end != IOP_NO_TIME)
            iop_job_table_add(&ended, &copy);
    }
    iop_external_sort_close(&reader);
    for (iop_external_sort_open(&reader, &ended.external_sort);
         (job = iop_job_table_next(&reader));)
        iop_job_table_add(table, job);
    iop_external_sort_close(&reader);
    rc = rc ? rc : iop_external_sort_check(&ended.external_sort, err);
    iop_external_sort_free(&ended.external_sort);
    free(listed.item);
    return rc;
}

void iop_known_jobs_copy(struct iop_known_jobs *to, const struct iop_known_jobs *from) {
    IOP_EACH (print, *from)
        *IOP_PUSH(*to) = *print;
}

void iop_known_jobs_persist(struct iop_known_jobs *known, struct iop_state *state) {
    IOP_STATE_LENGTH(state, *known);
    known->sorted = known->count;
    IOP_EACH (print, *known) {
        iop_state_i64(state, &print->start);
        iop_state_i64(state, &print->end);
        iop_state_u32(state, &print->id);
        iop_state_u32(state, &print->nodes);
        iop_state_u32(state, &print->node_count);
        iop_state_bool(state, &print->partial);
    }
}
