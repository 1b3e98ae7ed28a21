#include "runtime/replay/job_table.h"

#include "runtime/util/calendar.h"
#include "runtime/util/map.h"

void iop_job_table_add(struct iop_job_table *table, const struct iop_job *job) {
    size_t size = job->nodes.count * sizeof(const struct iop_name *);
    void *nodes = iop_alloc(size);
    if (size > 0)
        memcpy(nodes, job->nodes.items, size);
    *IOP_PUSH(*table) = (struct iop_job){ .cluster = iop_strdup(job->cluster),
                                          .id = iop_strdup(job->id),
                                          .user = iop_strdup(job->user),
                                          .account = iop_strdup(job->account),
                                          .name = iop_strdup(job->name),
                                          .state = iop_strdup(job->state),
                                          .start = job->start,
                                          .end = job->end,
                                          .nodes = { nodes, job->nodes.count },
                                          .partial = job->partial };
}

/* Daily tables list a job while it runs and again when it has ended, which must come last. */
static int compare_jobs(const void *a, const void *b) {
    const struct iop_job *x = a, *y = b;
    if (iop_job_told_at(x) != iop_job_told_at(y))
        return IOP_COMPARE(iop_job_told_at(x), iop_job_told_at(y));
    return x->end != y->end ? IOP_COMPARE(x->end, y->end) : strcmp(x->id, y->id);
}

void iop_job_table_sort(struct iop_job_table *table) {
    IOP_SORT(*table, compare_jobs);
}

void iop_job_table_free(struct iop_job_table *table) {
    IOP_EACH (job, *table) {
        const void *owned[] = { job->cluster, job->id,    job->user,       job->account,
                                job->name,    job->state, job->nodes.items };
        for (size_t i = 0; i < IOP_COUNT_OF(owned); i++)
            free((void *)owned[i]);
    }
    free(table->item);
}

static bool holds_a_counted_node(const struct iop_job *job, const struct iop_extent *extent) {
    for (size_t i = 0; i < job->nodes.count; i++) {
        uint32_t id = iop_job_node(job, i)->id;
        if (id < extent->nodes.count && extent->nodes.item[id])
            return true;
    }
    return false;
}

static int explain_nodes(const struct iop_job_table *table, const struct iop_extent *extent,
                         struct iop_error *err) {
    struct iop_map by_short_name = { 0 };
    const struct iop_name *counted = NULL, *listed = NULL, *twin = NULL;
    IOP_EACH (node, extent->nodes) {
        if (*node)
            iop_map_put(&by_short_name, (*node)->text, iop_short_length((*node)->text),
                        (void *)*node);
        counted = counted ? counted : *node;
    }
    for (const struct iop_job *job = table->item; job < table->item + table->count && !twin;
         job++) {
        for (size_t i = 0; i < job->nodes.count && !twin; i++) {
            const struct iop_name *node = iop_job_node(job, i);
            twin = iop_map_get(&by_short_name, node->text, iop_short_length(node->text));
            listed = listed && !twin ? listed : node;
        }
    }
    iop_map_free(&by_short_name);
    return iop_fail(err,
                    "the job table matches no node of the counters: it has \"%s\" and they "
                    "have \"%s\". %s",
                    listed ? listed->text : "",
                    twin      ? twin->text
                    : counted ? counted->text
                              : "",
                    twin
                        ? "Only the domain suffix differs; add --strip-domain"
                        : "The usual cause is a domain suffix or an interface's name, such as -ib");
}

int iop_job_table_check(const struct iop_job_table *table, const struct iop_extent *extent,
                        struct iop_error *err) {
    if (!table->given)
        return extent->has_job_ids
                   ? 0
                   : iop_fail(err, "there is no job table and the counters carry no "
                                   "job ids, so all I/O is unattributed; add --jobs "
                                   "FILE with the output of sacct -P");
    if (table->count == 0)
        return iop_fail(err, "the job table has no job that ran, so all I/O is unattributed");
    iop_time first = IOP_FOREVER, last = 0;
    IOP_EACH (job, *table) {
        if (!holds_a_counted_node(job, extent))
            continue;
        if (job->start < extent->last && (job->end == IOP_NO_TIME || job->end > extent->first))
            return 0;
        first = IOP_MIN(first, iop_job_told_at(job));
        last = IOP_MAX(last, IOP_MAX(job->start, job->end));
    }
    if (first == IOP_FOREVER)
        return explain_nodes(table, extent, err);
    return iop_fail(err,
                    "the job table matches no time of the counters: its jobs on these nodes "
                    "run from %s to %s, and the counters from %s to %s. The usual cause is the "
                    "time zone: give the one that sacct ran in with --timezone",
                    iop_time_label(first).text, iop_zoned_time_label(last).text,
                    iop_time_label(extent->first).text, iop_zoned_time_label(extent->last).text);
}
