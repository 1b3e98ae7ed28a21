#include "runtime/replay/short_names.h"

#include "runtime/base/name_index.h"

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

int iop_check_short_names(struct iop_job_table *table, const struct iop_extent *extent,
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
