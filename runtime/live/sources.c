#include "runtime/live/sources.h"

#include "runtime/util/calendar.h"
#include "runtime/util/disk.h"

static struct iop_source *source_named(const struct iop_sources *sources, const char *name) {
    IOP_EACH (chosen, *sources)
        if (iop_compare_text(chosen->source.producer->plugin.name, name) == 0)
            return &chosen->source;
    return NULL;
}

static int add(struct iop_sources *sources, const struct iop_site *site,
               const struct iop_producer *producer, const char *root, struct iop_error *err) {
    struct iop_live_source where = { 0 };
    void *self = iop_instance_create(&producer->plugin, site->config);
    int rc = producer->locate(self, root, &where, err);
    iop_instance_destroy(&producer->plugin, self);
    if (rc != 0)
        return iop_fail_at(err, "source %s", producer->plugin.name);
    if (!source_named(sources, producer->plugin.name)) {
        struct iop_chosen_source *chosen = IOP_PUSH(*sources);
        iop_source_init(&chosen->source, site, producer);
        chosen->where = where;
    }
    return 0;
}

static int add_named(struct iop_sources *sources, const struct iop_site *site,
                     const struct iop_producer *const *producers, const char *name,
                     const char *root, struct iop_error *err) {
    struct iop_buffer known = { 0 };
    for (; *producers && !((*producers)->locate && strcmp((*producers)->plugin.name, name) == 0);
         producers++)
        if ((*producers)->locate)
            iop_buffer_printf(&known, "%s, ", (*producers)->plugin.name);
    int rc = 0;
    if (strcmp(name, "notify") == 0)
        sources->is_feed = true;
    else if (*producers)
        rc = add(sources, site, *producers, root, err);
    else
        rc = iop_fail(err, "unknown source \"%s\"; there are %sand notify", name,
                      iop_buffer_text(&known));
    iop_buffer_free(&known);
    return rc;
}

static char *read_boot_id(const char *root) {
    struct iop_buffer id = { 0 };
    char *path = iop_format("%s/proc/sys/kernel/random/boot_id", root);
    iop_read_file(path, &id);
    free(path);
    return iop_buffer_text(&id);
}

int iop_sources_choose(struct iop_sources *sources, const struct iop_site *site,
                       const struct iop_producer *const *producers, const char *root,
                       struct iop_error *err) {
    const char *list = NULL;
    int rc = 0;
    sources->boot_id = read_boot_id(root);
    for (size_t at = 0;
         rc == 0 && (list = iop_config_each(site->config, "agent", "source", &at));) {
        char *copy = iop_strdup(list), *rest = NULL;
        for (char *name = strtok_r(copy, ", ", &rest); name && rc == 0;
             name = strtok_r(NULL, ", ", &rest))
            rc = add_named(sources, site, producers, name, root, err);
        free(copy);
    }
    if (rc != 0 || sources->count > 0 || sources->is_feed)
        return rc;
    for (; *producers; producers++)
        if ((*producers)->locate)
            add(sources, site, *producers, root, err);
    return sources->count > 0 ? 0 : iop_fail(err, "no source of counters was found on this node");
}

static void load_source(const struct iop_sources *sources, bool rebooted, struct iop_state *state) {
    const char *name = NULL;
    iop_state_text(state, &name);
    struct iop_source unused = { .series = iop_series_create() },
                      *source = source_named(sources, name);
    iop_source_persist(source ? source : &unused, state);
    iop_source_release(&unused);
    free((char *)name);
    if (source && rebooted)
        iop_series_restart(source->series, iop_wall_clock() - iop_uptime());
}

void iop_sources_persist(struct iop_sources *sources, struct iop_state *state) {
    const char *boot_id = state->loading ? NULL : sources->boot_id;
    iop_state_text(state, &boot_id);
    bool rebooted = iop_compare_text(boot_id, sources->boot_id) != 0;
    sources->is_feed |= iop_state_has(state, sources->is_feed);
    size_t count = iop_state_count(state, sources->count);
    for (size_t i = 0; i < count; i++) {
        if (state->loading) {
            load_source(sources, rebooted, state);
            continue;
        }
        iop_state_text(state, &(const char *){ sources->item[i].source.producer->plugin.name });
        iop_source_persist(&sources->item[i].source, state);
    }
    if (state->loading)
        free((char *)boot_id);
}

void iop_sources_free(struct iop_sources *sources) {
    IOP_EACH (chosen, *sources)
        iop_source_release(&chosen->source);
    free(sources->item);
    free((char *)sources->boot_id);
}
