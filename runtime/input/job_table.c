/* In the external sort, a job is followed by its nodes, and then by those of its texts that it
 * has. */
#include "runtime/input/job_table.h"

enum { SORT_MEMORY = 512 << 10, TEXTS = 9 };

static const char **text_at(const struct iop_job *job, size_t index) {
    const char *const *texts[TEXTS] = { &job->id,    &job->cluster,   &job->alias,
                                        &job->user,  &job->account,   &job->name,
                                        &job->state, &job->partition, &job->qos };
    return (const char **)texts[index];
}

static size_t size_of_nodes(const struct iop_job *job) {
    return job->nodes.count * sizeof(const struct iop_name *);
}

static const char *first_text(const struct iop_job *piled) {
    return (const char *)(piled + 1) + size_of_nodes(piled);
}

/* Daily tables list a job while it runs and again when it has ended, which must come last. */
static int compare_jobs(const void *a, const void *b) {
    const struct iop_job *x = a, *y = b;
    if (iop_job_told_at(x) != iop_job_told_at(y))
        return IOP_COMPARE(iop_job_told_at(x), iop_job_told_at(y));
    if (x->end != y->end)
        return IOP_COMPARE(x->end, y->end);
    return x->seen != y->seen ? IOP_COMPARE(x->seen, y->seen)
                              : strcmp(first_text(x), first_text(y));
}

void iop_job_table_add(struct iop_job_table *table, const struct iop_job *job) {
    struct iop_buffer item = { 0 };
    size_t digits = strspn(job->id, "0123456789");
    table->lacks_raw_ids |= digits > 0 && (job->id[digits] == '_' || job->id[digits] == '+');
    iop_buffer_add(&item, job, sizeof *job);
    iop_buffer_add(&item, job->nodes.items, size_of_nodes(job));
    for (size_t i = 0; i < TEXTS; i++)
        if (*text_at(job, i))
            iop_buffer_add(&item, *text_at(job, i), strlen(*text_at(job, i)) + 1);
    table->external_sort.compare = compare_jobs;
    table->external_sort.memory = SORT_MEMORY;
    iop_external_sort_add(&table->external_sort, item.data, item.size);
    iop_buffer_free(&item);
}

const struct iop_job *iop_job_table_next(struct iop_external_sort_reader *reader) {
    struct iop_job *job = iop_external_sort_next(reader);
    if (!job)
        return NULL;
    const char *text = first_text(job);
    job->nodes.items = job + 1;
    for (size_t i = 0; i < TEXTS; i++) {
        if (*text_at(job, i)) {
            *text_at(job, i) = text;
            text += strlen(text) + 1;
        }
    }
    return job;
}
