#include "runtime/replay/input_check.h"

#include "runtime/alerts/rules.h"
#include "runtime/base/calendar.h"
#include "runtime/base/did_you_mean.h"
#include "runtime/base/name_index.h"
#include "runtime/base/patterns.h"
#include "runtime/hpc/job_id_templates.h"
#include "runtime/input/reader.h"

#include <inttypes.h>
#include <stdio.h>

/* The names that agree up to their first dot. */
struct namesakes {
    const struct iop_name *counted, *listed; /* one of each */
    const struct iop_name *only_counted, *only_listed;
    size_t counted_names, full_names;
    bool has_short_name;
};

struct census {
    struct iop_name_index listed;
    IOP_VECTOR(struct namesakes *) groups;
    struct iop_map by_short_name;
    const char *domain; /* that of all counted nodes, which may be empty; NULL if they differ */
};

static struct namesakes *group_of(struct census *census, const struct iop_name *node) {
    size_t length = iop_short_length(node->text);
    struct namesakes *group = iop_map_get(&census->by_short_name, node->text, length);
    if (!group) {
        group = *IOP_PUSH(census->groups) = iop_alloc(sizeof *group);
        iop_map_put(&census->by_short_name, node->text, length, group);
    }
    return group;
}

static void count_name(struct census *census, const struct iop_name *node, bool is_counted) {
    struct namesakes *group = group_of(census, node);
    bool is_listed = iop_name_index_has(&census->listed, node);
    bool is_short = iop_short_length(node->text) == node->length;
    group->has_short_name |= is_short;
    group->full_names += !is_short;
    group->counted_names += is_counted;
    group->counted = is_counted ? node : group->counted;
    group->listed = is_listed ? node : group->listed;
    if (is_counted != is_listed)
        *(is_counted ? &group->only_counted : &group->only_listed) = node;
}

static struct census take_census(struct iop_job_table *table, const struct iop_extent *extent) {
    struct census census = { .by_short_name.borrows_keys = true };
    struct iop_external_sort_reader reader;
    iop_external_sort_open(&reader, &table->external_sort);
    for (const struct iop_job *job = NULL; (job = iop_job_table_next(&reader));)
        for (size_t i = 0; i < job->nodes.count; i++)
            iop_name_index_number(&census.listed, iop_job_node(job, i));
    iop_external_sort_close(&reader);
    IOP_EACH (node, extent->nodes) {
        if (!*node)
            continue;
        const char *domain = (*node)->text + iop_short_length((*node)->text);
        bool is_first = census.groups.count == 0;
        census.domain = is_first || iop_compare_text(domain, census.domain) == 0 ? domain : NULL;
        count_name(&census, *node, true);
    }
    IOP_EACH (node, census.listed.names)
        if (!iop_extent_has(extent, *node))
            count_name(&census, *node, false);
    return census;
}

static void free_census(struct census *census) {
    IOP_EACH (group, census->groups)
        free(*group);
    free(census->groups.item);
    iop_map_free(&census->by_short_name);
    iop_name_index_free(&census->listed);
}

static bool is_one_node(const struct namesakes *group) {
    return group->counted_names == 1 && group->full_names == 1 && group->only_listed;
}

/* A node that is down tonight must get the name that it has on the other nights. */
static const struct iop_name *name_in_counters(struct census *census, struct iop_names *names,
                                               const struct iop_name *node) {
    const struct namesakes *group = group_of(census, node);
    if (is_one_node(group))
        return group->counted;
    if (group->counted || !census->domain || group->full_names > (*census->domain ? 0 : 1))
        return node;
    char *text =
        iop_format("%.*s%s", (int)iop_short_length(node->text), node->text, census->domain);
    node = iop_intern_text(names, text);
    free(text);
    return node;
}

static void rename_nodes(struct iop_job_table *table, struct census *census,
                         struct iop_names *names) {
    struct iop_job_table old = *table;
    struct iop_external_sort_reader reader;
    table->external_sort = (struct iop_external_sort){ 0 };
    iop_external_sort_open(&reader, &old.external_sort);
    for (const struct iop_job *job = NULL; (job = iop_job_table_next(&reader));) {
        const struct iop_name **nodes = (const struct iop_name **)job->nodes.items;
        for (size_t i = 0; i < job->nodes.count; i++)
            nodes[i] = name_in_counters(census, names, nodes[i]);
        iop_job_table_add(table, job);
    }
    iop_external_sort_close(&reader);
    iop_external_sort_check(&old.external_sort, &table->external_sort.failure);
    iop_external_sort_free(&old.external_sort);
}

bool iop_match_short_names(struct iop_job_table *table, const struct iop_extent *extent,
                           struct iop_names *names) {
    struct census census = take_census(table, extent);
    bool changes = false;
    IOP_EACH (group, census.groups)
        changes |= is_one_node(*group);
    if (changes)
        rename_nodes(table, &census, names);
    free_census(&census);
    return changes;
}

/* Two full names are two nodes, of two clusters, if the table and the counters agree on one. */
static bool is_in_doubt(const struct namesakes *group) {
    return group->listed && group->only_counted && (group->has_short_name || group->only_listed);
}

/* Counters often know a node by its storage network's interface, as "n1-ib". */
static int check_suffix(const struct census *census, const struct iop_name *counted,
                        struct iop_error *err) {
    size_t length = iop_short_length(counted->text);
    const char *dash = memrchr(counted->text, '-', length);
    const struct namesakes *plain =
        dash ? iop_map_get(&census->by_short_name, counted->text, (size_t)(dash - counted->text))
             : NULL;
    if (!plain || plain->counted)
        return 0;
    return iop_fail(err,
                    "the job table misses nodes of the counters: it has \"%s\" and they have "
                    "\"%s\". If that is one node, add %s--strip-suffix=%.*s",
                    plain->listed->text, counted->text,
                    length < counted->length ? "--strip-domain " : "",
                    (int)(counted->text + length - dash), dash);
}

/* Fails if names remain that differ only in a domain or suffix, and may or may not be one node's.
 */
static int check_short_names(struct iop_job_table *table, const struct iop_extent *extent,
                             struct iop_error *err) {
    struct census census = take_census(table, extent);
    int rc = 0;
    IOP_EACH (each, census.groups) {
        const struct namesakes *group = *each;
        if (rc == 0 && is_in_doubt(group))
            rc = iop_fail(err,
                          "the job table misses nodes of the counters: it has \"%s\" and they have "
                          "\"%s\". If names that differ only in their domain suffix are always one "
                          "node, add --strip-domain, and else --node-map",
                          (group->only_listed ? group->only_listed : group->listed)->text,
                          group->only_counted->text);
        if (rc == 0 && !group->listed)
            rc = check_suffix(&census, group->counted, err);
    }
    free_census(&census);
    return rc;
}

/* From the start of its first run to the end of its last. */
struct iop_job_span {
    iop_time start, end;
    char id[];
};

static struct iop_job_span *span_of(const struct iop_job_spans *spans, const char *id) {
    return iop_map_get(&spans->by_id, id, strlen(id));
}

static void find_spans(struct iop_job_table *table, struct iop_job_spans *spans) {
    struct iop_external_sort_reader reader;
    spans->by_id.borrows_keys = true;
    iop_external_sort_open(&reader, &table->external_sort);
    for (const struct iop_job *job = NULL; (job = iop_job_table_next(&reader));) {
        struct iop_job_span *span = span_of(spans, job->id);
        if (!span) {
            size_t length = strlen(job->id);
            span = *IOP_PUSH(spans->all) = iop_alloc(sizeof *span + length + 1);
            span->start = job->start;
            iop_map_put(&spans->by_id, memcpy(span->id, job->id, length + 1), length, span);
        }
        span->end = job->end;
    }
    iop_external_sort_close(&reader);
}

void iop_job_spans_free(struct iop_job_spans *spans) {
    IOP_EACH (span, spans->all)
        free(*span);
    free(spans->all.item);
    iop_map_free(&spans->by_id);
}

void iop_extent_free(struct iop_extent *extent) {
    free(extent->nodes.item);
    free(extent->filesystems.item);
    iop_counter_drops_free(&extent->drops);
    *extent = (struct iop_extent){ 0 };
}

static void note_unmatched(struct iop_unmatched_ids *unmatched_ids, const char *id) {
    if (unmatched_ids->count++ == 0)
        snprintf(unmatched_ids->example, sizeof unmatched_ids->example, "%s", id);
}

/* Of the job that the id names, as it is or by a template; or NULL. */
static const struct iop_job_span *match_id(const struct iop_job_spans *spans, const char *templates,
                                           const char *id, struct iop_extent *extent) {
    struct iop_origin_texts texts;
    const struct iop_job_span *span = span_of(spans, id);
    if (span)
        return span;
    const char *job = iop_templates_match(templates, id, &texts).job;
    span = job ? span_of(spans, job) : NULL;
    if (job && !span && spans->all.count > 0)
        note_unmatched(&extent->unlisted, job);
    else if (!job && !iop_templates_fit(templates, id))
        note_unmatched(&extent->formless, id);
    return span;
}

void iop_input_count_job_id(struct iop_job_table *table, struct iop_job_spans *spans,
                            const char *templates, const struct iop_sample *sample,
                            struct iop_extent *extent) {
    struct iop_origin origin;
    struct iop_origin_texts texts;
    if (sample->side == IOP_CLIENT && iop_match_user_id(sample->job, &origin, &texts))
        return;
    if (spans->all.count == 0 && table->external_sort.count > 0)
        find_spans(table, spans);
    const struct iop_job_span *span = match_id(spans, templates, sample->job, extent);
    extent->with_ids++;
    if (!span)
        return;
    extent->known_ids++;
    extent->early_ids += sample->t1 + IOP_EARLY_JOB_ID <= span->start;
    extent->misplaced_ids +=
        sample->t1 + IOP_EARLY_JOB_ID <= span->start ||
        (span->end != IOP_NO_TIME && sample->t0 - IOP_EARLY_JOB_ID >= span->end);
}

static int check_formless(const struct iop_extent *extent, const char *templates,
                          struct iop_error *err) {
    if (10 * extent->formless.count <= extent->with_ids) /* kernel threads always make a few */
        return 0;
    return iop_fail(err,
                    "%" PRIu64 " of the %" PRIu64
                    " samples with a job id are unattributed, because an id "
                    "such as \"%s\" fits none of \"%s\"; add its form to attribute.job_ids",
                    extent->formless.count, extent->with_ids, extent->formless.example, templates);
}

static int check_unlisted(const struct iop_job_table *table, const struct iop_extent *extent,
                          struct iop_error *err) {
    if (extent->unlisted.count == 0)
        return 0;
    return iop_fail(err,
                    "%" PRIu64 " of the %" PRIu64
                    " samples with a job id name a job that the job table lacks, such as %s; %s",
                    extent->unlisted.count, extent->with_ids, extent->unlisted.example,
                    table->lacks_raw_ids
                        ? "the table has array tasks or components and no JobIDRaw column; add it"
                        : "give sacct -a, and all clusters and times of the counters");
}

void iop_input_log_unmatched_ids(const struct iop_job_table *table, const struct iop_extent *extent,
                                 const char *templates) {
    struct iop_error doubt;
    if (check_formless(extent, templates, &doubt) != 0)
        iop_log("%s", doubt.text);
    if (check_unlisted(table, extent, &doubt) != 0)
        iop_log("%s", doubt.text);
}

/* What the table has on the nodes of the counters. */
struct input_findings {
    const struct iop_name *listed; /* its first node */
    bool overlaps;
    iop_time first, last;
};

static void look_at(const struct iop_job *job, const struct iop_extent *extent,
                    struct input_findings *found) {
    bool holds_a_counted_node = false;
    for (size_t i = 0; i < job->nodes.count && !holds_a_counted_node; i++) {
        const struct iop_name *node = iop_job_node(job, i);
        found->listed = found->listed ? found->listed : node;
        holds_a_counted_node = iop_extent_has(extent, node);
    }
    if (!holds_a_counted_node)
        return;
    found->overlaps |= job->start < IOP_MAX(extent->last, extent->last_end) &&
                       (job->end == IOP_NO_TIME || job->end > extent->first);
    found->first = IOP_MIN(found->first, iop_job_told_at(job));
    found->last = IOP_MAX(found->last, IOP_MAX(job->start, job->end));
}

static struct input_findings look_through(struct iop_job_table *table,
                                          const struct iop_extent *extent) {
    struct input_findings found = { .first = IOP_FOREVER };
    struct iop_external_sort_reader reader;
    iop_external_sort_open(&reader, &table->external_sort);
    for (const struct iop_job *job = NULL; !found.overlaps && (job = iop_job_table_next(&reader));)
        look_at(job, extent, &found);
    iop_external_sort_close(&reader);
    return found;
}

static int explain_nodes(const struct input_findings *found, const struct iop_extent *extent,
                         struct iop_error *err) {
    const char *counted = "";
    IOP_EACH (node, extent->nodes)
        counted = !*counted && *node ? (*node)->text : counted;
    if (!found->listed)
        return iop_fail(err, "the job table names no nodes and the counters none of its jobs, so "
                             "it needs a NodeList column");
    return iop_fail(err,
                    "the job table matches no node of the counters: it has \"%s\" and they have "
                    "\"%s\". The usual cause is an ending such as -ib, for which there is "
                    "--strip-suffix, or I/O forwarding, for which there is --node-map",
                    found->listed->text, counted);
}

static int explain_misplaced(const struct iop_extent *extent, struct iop_error *err) {
    return iop_fail(err,
                    "%" PRIu64 " of the %" PRIu64
                    " samples that name a job of the table lie outside its times. The usual "
                    "cause is the time zone: give the one that sacct ran in with --timezone. "
                    "Without -D, sacct lacks the earlier runs of requeued jobs",
                    extent->misplaced_ids, extent->known_ids);
}

static int check_nodes(struct iop_job_table *table, const struct iop_extent *extent,
                       struct iop_error *err) {
    struct input_findings found = look_through(table, extent);
    if (iop_external_sort_check(&table->external_sort, err) != 0 ||
        check_short_names(table, extent, err) != 0)
        return -1;
    /* If the ids match, the nodes need not. */
    if (found.overlaps || extent->goes_on || extent->known_ids > 0)
        return 0;
    if (found.first == IOP_FOREVER)
        return explain_nodes(&found, extent, err);
    return iop_fail(err,
                    "the job table matches no time of the counters: its jobs on these nodes "
                    "run from %s to %s, and the counters from %s to %s. The usual cause is the "
                    "time zone: give the one that sacct ran in with --timezone",
                    iop_time_label(found.first).text, iop_zoned_time_label(found.last).text,
                    iop_time_label(extent->first).text,
                    iop_zoned_time_label(IOP_MAX(extent->last, extent->last_end)).text);
}

int iop_input_check_jobs(struct iop_job_table *table, const struct iop_extent *extent,
                         const char *templates, struct iop_error *err) {
    if (!table->given)
        return 0;
    if (table->external_sort.count == 0 && !extent->goes_on)
        return iop_fail(err, "the job table has no job that ran, so all I/O is unattributed");
    /* Some I/O does come after its job's end, when caches are written back. None comes before. */
    uint64_t share = extent->misplaced_ids < 10 ? 2 : 10;
    if (50 * extent->early_ids > extent->known_ids ||
        share * extent->misplaced_ids > extent->known_ids)
        return explain_misplaced(extent, err);
    if (extent->client_samples > 0)
        return check_nodes(table, extent, err);
    if (extent->known_ids > 0 || (extent->goes_on && extent->unlisted.count == 0))
        return 0;
    return check_unlisted(table, extent, err) != 0 ? -1 : check_formless(extent, templates, err);
}

int iop_input_check_attribution(const struct iop_job_table *table, const struct iop_extent *extent,
                                struct iop_error *err) {
    if (!table->given && !extent->has_job_ids && extent->client_samples > 0)
        return iop_fail(err, "there is no job table and the counters carry no job ids, so all I/O "
                             "is unattributed; add --jobs FILE with the output of sacct -P");
    return 50 * extent->misplaced_ids > extent->known_ids ? explain_misplaced(extent, err) : 0;
}

/* `section` is RULE:FS. The section may have been meant for any file system that has none. */
static int check_section(const struct iop_config *config, const char *section, const char *colon,
                         const struct iop_extent *extent, struct iop_error *err) {
    struct iop_suggestion meant = { .word = colon + 1 };
    IOP_EACH (fs, extent->filesystems) {
        if (!*fs)
            continue;
        if (strcmp((*fs)->text, meant.word) == 0)
            return 0;
        char *own = iop_format("%.*s:%s", (int)(colon - section), section, (*fs)->text);
        if (!iop_config_next(config, own, &(size_t){ 0 }))
            iop_suggestion_offer(&meant, (*fs)->text);
        free(own);
    }
    if (!meant.best)
        return 0;
    return iop_fail(err,
                    "%s: [%s] is for a file system that the input lacks; the nearest is \"%s\". If "
                    "\"%s\" does exist, add it to input.other_filesystems",
                    iop_config_next(config, section, &(size_t){ 0 })->origin, section, meant.best,
                    meant.word);
}

int iop_input_check_rules(const struct iop_config *config, const struct iop_extent *extent,
                          struct iop_error *err) {
    const char *others = iop_input_settings_of(config).other_filesystems, *section = NULL;
    for (size_t at = 0; (section = iop_config_next_of(config, IOP_RULE_FAMILY, &at));) {
        const char *colon = strchr(section, ':');
        if (colon && !iop_fits_any(others, colon + 1) &&
            check_section(config, section, colon, extent, err) != 0)
            return -1;
    }
    return 0;
}
