#include "runtime/replay/job_table.h"

#include "runtime/plugin/templates.h"
#include "runtime/util/calendar.h"

#include <inttypes.h>
#include <stdio.h>

void iop_job_table_add(struct iop_job_table *table, const struct iop_job *job) {
    size_t size = job->nodes.count * sizeof(const struct iop_name *);
    void *nodes = iop_alloc(size);
    if (size > 0)
        memcpy(nodes, job->nodes.items, size);
    *IOP_PUSH(*table) = (struct iop_job){ .cluster = iop_strdup(job->cluster),
                                          .id = iop_strdup(job->id),
                                          .alias = iop_strdup(job->alias),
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
    iop_map_free(&table->first_with_id);
    iop_map_free(&table->last_with_id);
}

static void index_ids(struct iop_job_table *table) {
    IOP_EACH (job, *table) {
        size_t length = strlen(job->id);
        if (!iop_map_get(&table->first_with_id, job->id, length))
            iop_map_put(&table->first_with_id, job->id, length, job);
        iop_map_put(&table->last_with_id, job->id, length, job);
    }
}

static void note_stray(struct iop_strays *strays, const char *id) {
    if (strays->count++ == 0)
        snprintf(strays->example, sizeof strays->example, "%s", id);
}

/* The first run of the job that the id names, as it is or by a template; or NULL. */
static const struct iop_job *find_first(const struct iop_job_table *table, const char *templates,
                                        const char *id, struct iop_extent *extent) {
    struct iop_origin_texts texts;
    const struct iop_job *first = iop_map_get(&table->first_with_id, id, strlen(id));
    if (first)
        return first;
    const char *job = iop_templates_match(templates, id, &texts).job;
    first = job ? iop_map_get(&table->first_with_id, job, strlen(job)) : NULL;
    if (job && !first && table->count > 0)
        note_stray(&extent->unlisted, job);
    else if (!job && !iop_templates_fit(templates, id))
        note_stray(&extent->formless, id);
    return first;
}

void iop_job_table_compare(struct iop_job_table *table, const char *templates,
                           const struct iop_sample *sample, struct iop_extent *extent) {
    if (table->first_with_id.count == 0)
        index_ids(table);
    const struct iop_job *first = find_first(table, templates, sample->job, extent);
    const struct iop_job *last =
        first ? iop_map_get(&table->last_with_id, first->id, strlen(first->id)) : NULL;
    extent->with_ids++;
    if (!last)
        return;
    extent->known_ids++;
    extent->misplaced_ids +=
        sample->t1 + IOP_EARLY_JOB_ID <= first->start ||
        (last->end != IOP_NO_TIME && sample->t0 - IOP_EARLY_JOB_ID >= last->end);
}

void iop_job_table_tell_strays(const struct iop_extent *extent, const char *templates) {
    if (10 * extent->formless.count > extent->with_ids) /* kernel threads always make a few */
        iop_say("%" PRIu64 " of the %" PRIu64
                " samples with a job id are unattributed, because an id "
                "such as \"%s\" fits none of \"%s\"; add its form to attribute.job_ids",
                extent->formless.count, extent->with_ids, extent->formless.example, templates);
    if (extent->unlisted.count > 0)
        iop_say("%" PRIu64 " of the %" PRIu64
                " samples with a job id name a job that the job table "
                "lacks, such as %s; give sacct -a, and all clusters and times of the counters",
                extent->unlisted.count, extent->with_ids, extent->unlisted.example);
}

void iop_job_table_free(struct iop_job_table *table) {
    IOP_EACH (job, *table) {
        const void *owned[] = { job->cluster, job->id,   job->alias, job->user,
                                job->account, job->name, job->state, job->nodes.items };
        for (size_t i = 0; i < IOP_COUNT_OF(owned); i++)
            free((void *)owned[i]);
    }
    free(table->item);
    iop_map_free(&table->first_with_id);
    iop_map_free(&table->last_with_id);
}

static bool is_counted(const struct iop_name *node, const struct iop_extent *extent) {
    return node->id < extent->nodes.count && extent->nodes.item[node->id];
}

static bool holds_a_counted_node(const struct iop_job *job, const struct iop_extent *extent) {
    for (size_t i = 0; i < job->nodes.count; i++)
        if (is_counted(iop_job_node(job, i), extent))
            return true;
    return false;
}

/* Fails if a node of the table lacks counters only because of a domain suffix. */
static int check_suffixes(const struct iop_job_table *table, const struct iop_extent *extent,
                          const char *finding, struct iop_error *err) {
    struct iop_map by_short_name = { 0 };
    const struct iop_name *listed = NULL, *twin = NULL;
    IOP_EACH (node, extent->nodes)
        if (*node)
            iop_map_put(&by_short_name, (*node)->text, iop_short_length((*node)->text),
                        (void *)*node);
    IOP_EACH (job, *table) {
        for (size_t i = 0; i < job->nodes.count && !twin; i++) {
            listed = iop_job_node(job, i);
            if (!is_counted(listed, extent))
                twin = iop_map_get(&by_short_name, listed->text, iop_short_length(listed->text));
        }
    }
    iop_map_free(&by_short_name);
    if (!twin)
        return 0;
    return iop_fail(err,
                    "the job table %s of the counters: it has \"%s\" and they have \"%s\". Only "
                    "the domain suffix differs; add --strip-domain",
                    finding, listed->text, twin->text);
}

static int explain_nodes(const struct iop_job_table *table, const struct iop_extent *extent,
                         struct iop_error *err) {
    const char *counted = "", *listed = "";
    if (check_suffixes(table, extent, "matches no node", err) != 0)
        return -1;
    IOP_EACH (node, extent->nodes)
        counted = !*counted && *node ? (*node)->text : counted;
    IOP_EACH (job, *table)
        listed = !*listed && job->nodes.count ? iop_job_node(job, 0)->text : listed;
    if (!*listed)
        return iop_fail(err, "the job table names no nodes and the counters none of its jobs, so "
                             "it needs a NodeList column");
    return iop_fail(err,
                    "the job table matches no node of the counters: it has \"%s\" and they have "
                    "\"%s\". The usual cause is an ending such as -ib, for which there is "
                    "--strip-suffix, or I/O forwarding, for which there is --node-map",
                    listed, counted);
}

int iop_job_table_check(const struct iop_job_table *table, const struct iop_extent *extent,
                        struct iop_error *err) {
    if (!table->given)
        return extent->has_job_ids || extent->client_samples == 0
                   ? 0
                   : iop_fail(err, "there is no job table and the counters carry no "
                                   "job ids, so all I/O is unattributed; add --jobs "
                                   "FILE with the output of sacct -P");
    if (table->count == 0)
        return iop_fail(err, "the job table has no job that ran, so all I/O is unattributed");
    if (50 * extent->misplaced_ids > extent->known_ids)
        return iop_fail(err,
                        "%" PRIu64 " of the %" PRIu64
                        " samples that name a job of the table lie outside its times. The usual "
                        "cause is the time zone: give the one that sacct ran in with --timezone",
                        extent->misplaced_ids, extent->known_ids);
    if (extent->client_samples == 0)
        return 0;
    iop_time first = IOP_FOREVER, last = 0;
    IOP_EACH (job, *table) {
        if (!holds_a_counted_node(job, extent))
            continue;
        if (job->start < extent->last && (job->end == IOP_NO_TIME || job->end > extent->first))
            return check_suffixes(table, extent, "misses some nodes", err);
        first = IOP_MIN(first, iop_job_told_at(job));
        last = IOP_MAX(last, IOP_MAX(job->start, job->end));
    }
    if (first == IOP_FOREVER && extent->known_ids > 0) /* the ids match, so the nodes need not */
        return 0;
    if (first == IOP_FOREVER)
        return explain_nodes(table, extent, err);
    return iop_fail(err,
                    "the job table matches no time of the counters: its jobs on these nodes "
                    "run from %s to %s, and the counters from %s to %s. The usual cause is the "
                    "time zone: give the one that sacct ran in with --timezone",
                    iop_time_label(first).text, iop_zoned_time_label(last).text,
                    iop_time_label(extent->first).text, iop_zoned_time_label(extent->last).text);
}
