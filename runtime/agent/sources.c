#include "runtime/agent/sources.h"

#include "runtime/base/calendar.h"
#include "runtime/system/disk.h"

#include <endian.h>

static struct iop_source *source_named(const struct iop_sources *sources, const char *name) {
    IOP_EACH (source, *sources)
        if (iop_compare_text(source->producer->plugin.name, name) == 0)
            return source;
    return NULL;
}

/* One that may appear is kept even if this fails. */
static int add(struct iop_sources *sources, const struct iop_agent_context *agent,
               const struct iop_producer *producer, struct iop_error *err) {
    if (source_named(sources, producer->plugin.name))
        return 0;
    struct iop_source *source = IOP_PUSH(*sources);
    iop_source_init(source, agent, producer);
    int rc = iop_source_locate(source, err);
    if (rc != 0 && !producer->live.may_appear)
        iop_source_release(&sources->item[--sources->count]);
    return rc;
}

const struct iop_producer *iop_live_producer(const struct iop_producer *const *producers,
                                             const char *name) {
    while (*producers && !((*producers)->live.plan && strcmp((*producers)->plugin.name, name) == 0))
        producers++;
    return *producers;
}

static int unknown_source(const struct iop_producer *const *producers, const char *name,
                          struct iop_error *err) {
    struct iop_buffer known = { 0 };
    for (; *producers; producers++)
        if ((*producers)->live.plan)
            iop_buffer_printf(&known, "%s, ", (*producers)->plugin.name);
    iop_error_set(err, "unknown source \"%s\"; there are %sand notify", name,
                  iop_buffer_text(&known));
    iop_buffer_free(&known);
    return -1;
}

static int add_named(struct iop_sources *sources, const struct iop_agent_context *agent,
                     const struct iop_producer *const *producers, const char *name,
                     struct iop_error *err) {
    if (strcmp(name, "notify") == 0) {
        sources->is_feed = true;
        return 0;
    }
    const struct iop_producer *producer = iop_live_producer(producers, name);
    if (!producer)
        return unknown_source(producers, name, err);
    int rc = add(sources, agent, producer, err);
    if (rc == 0 || !producer->live.may_appear)
        return rc;
    iop_log("%s; it will be read once it is there", err->text);
    return 0;
}

static char *read_boot_id(const char *root) {
    struct iop_buffer id = { 0 };
    char *path = iop_format("%s/proc/sys/kernel/random/boot_id", root);
    iop_read_file(path, &id);
    free(path);
    return iop_buffer_text(&id);
}

static void find_superseder(struct iop_sources *sources) {
    IOP_EACH (superseder, *sources)
        if (superseder->producer->live.supersedes)
            IOP_EACH (source, *sources)
                source->superseder = source != superseder ? superseder : NULL;
}

int iop_sources_choose(struct iop_sources *sources, const struct iop_agent_context *agent,
                       const struct iop_producer *const *producers, struct iop_error *err) {
    const char *list = NULL;
    int rc = 0;
    sources->boot_id = read_boot_id(agent->root);
    for (size_t at = 0;
         rc == 0 && (list = iop_config_each(agent->config, "agent", "source", &at));) {
        char *copy = iop_strdup(list), *rest = NULL;
        for (char *name = strtok_r(copy, ", ", &rest); name && rc == 0;
             name = strtok_r(NULL, ", ", &rest))
            rc = add_named(sources, agent, producers, name, err);
        free(copy);
    }
    find_superseder(sources);
    if (rc != 0 || sources->count > 0 || sources->is_feed)
        return rc;
    bool has_found = false;
    for (; *producers; producers++)
        if ((*producers)->live.plan && !(*producers)->live.on_request)
            has_found |= add(sources, agent, *producers, err) == 0;
    return has_found ? 0 : iop_fail(err, "no source of counters was found on this node");
}

static void load_source(const struct iop_sources *sources, bool rebooted, struct iop_state *state) {
    const char *name = NULL;
    iop_state_text(state, &name);
    struct iop_source unused = { .series = iop_series_create() },
                      *source = source_named(sources, name);
    iop_source_persist(source ? source : &unused, state);
    iop_source_release(&unused);
    free((char *)name);
    if (!source || !rebooted)
        return;
    iop_series_restart(source->series, iop_wall_clock() - iop_uptime());
    source->rebooted_after = source->last_read + 1;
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
        iop_state_text(state, &(const char *){ sources->item[i].producer->plugin.name });
        iop_source_persist(&sources->item[i], state);
    }
    if (state->loading)
        free((char *)boot_id);
}

/* Each source's changes follow its name, a NUL, and their size in eight bytes. */
void iop_sources_drain(struct iop_sources *sources, const struct iop_slice *slice,
                       struct iop_buffer *journal) {
    IOP_EACH (source, *sources) {
        const char *name = source->producer->plugin.name;
        size_t start = journal->size, head = strlen(name) + 1 + sizeof(uint64_t);
        memcpy(iop_buffer_room(journal, head), name, strlen(name) + 1);
        journal->size += head;
        iop_series_drain(source->series, slice, journal);
        uint64_t size = htole64(journal->size - start - head);
        memcpy(journal->data + start + head - sizeof size, &size, sizeof size);
        journal->size = size ? journal->size : start;
    }
}

size_t iop_sources_journal_size(const struct iop_sources *sources) {
    size_t size = 0;
    IOP_EACH (source, *sources)
        size += iop_series_journal_size(source->series);
    return size;
}

bool iop_sources_redo(struct iop_sources *sources, const struct iop_buffer *journal) {
    uint64_t size = 0;
    for (size_t at = 0; at < journal->size; at += size) {
        const char *name = journal->data + at;
        at += strnlen(name, journal->size - at) + 1 + sizeof size;
        if (at > journal->size)
            return false;
        memcpy(&size, journal->data + at - sizeof size, sizeof size);
        size = le64toh(size);
        const struct iop_source *source = source_named(sources, name);
        if (size > journal->size - at ||
            (source && !iop_series_redo(source->series, journal->data + at, size)))
            return false;
    }
    return true;
}

void iop_sources_move_entries(struct iop_sources *to, struct iop_sources *from) {
    IOP_EACH (source, *from) {
        struct iop_source *heir = source_named(to, source->producer->plugin.name);
        if (!heir)
            continue;
        iop_series_move_entries(heir->series, source->series);
        if (!source->has_read || !source->producer->live.supersedes)
            continue;
        /* It has no baselines but counts on through a reload, so the others still give way. */
        const struct iop_fs_sides unused = heir->fs_sides;
        heir->fs_sides = source->fs_sides;
        source->fs_sides = unused;
        heir->has_read = true;
        heir->first_read = source->first_read;
    }
}

void iop_sources_drop_entries(struct iop_sources *sources) {
    IOP_EACH (source, *sources)
        iop_series_drop_entries(source->series);
}

void iop_sources_free(struct iop_sources *sources) {
    IOP_EACH (source, *sources)
        iop_source_release(source);
    free(sources->item);
    free(sources->events.item);
    free((char *)sources->boot_id);
}
