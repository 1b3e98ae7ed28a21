#include "processors/attribute/runs.h"

#include "runtime/plugin/run_table.h"

const struct iop_pause *iop_run_pause_after(const struct iop_run *run, iop_time time) {
    size_t low = 0, high = run->pauses.count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (run->pauses.item[middle].to > time)
            high = middle;
        else
            low = middle + 1;
    }
    return low < run->pauses.count ? &run->pauses.item[low] : NULL;
}

void iop_run_note_state(struct iop_run *run, const struct iop_job *job) {
    struct iop_pause *last = run->pauses.count ? &run->pauses.item[run->pauses.count - 1] : NULL;
    if (!job->seen || !job->state || job->end != IOP_NO_TIME)
        return;
    if (strcmp(job->state, IOP_SUSPENDED) != 0) {
        if (last && last->to == IOP_FOREVER && job->seen >= last->from)
            last->to = job->seen;
    } else if (!last || last->to <= job->seen) {
        *IOP_PUSH(run->pauses) = (struct iop_pause){ job->seen, IOP_FOREVER };
    }
}

const struct iop_name *iop_run_node_named(const struct iop_run *run, const char *host) {
    size_t length = iop_short_length(host);
    IOP_EACH (node, run->row.nodes)
        if (strncmp((*node)->text, host, length) == 0 && iop_short_length((*node)->text) == length)
            return *node;
    return NULL;
}

struct iop_run *iop_runs_with_id(const struct iop_runs *runs, const char *id) {
    return iop_map_get(&runs->by_id, id, strlen(id));
}

static void link_by_id(struct iop_runs *runs, struct iop_run *run) {
    run->same_id = iop_runs_with_id(runs, run->row.facts.job);
    iop_map_put(&runs->by_id, run->row.facts.job, strlen(run->row.facts.job), run);
}

static void unlink_by_id(struct iop_runs *runs, const struct iop_run *run) {
    const char *id = run->row.facts.job;
    struct iop_run *first = iop_runs_with_id(runs, id), **link = &first;
    while (*link != run)
        link = &(*link)->same_id;
    *link = run->same_id;
    if (first)
        iop_map_put(&runs->by_id, id, strlen(id), first);
    else
        iop_map_remove(&runs->by_id, id, strlen(id));
}

struct iop_run *iop_runs_add(struct iop_runs *runs, const char *id, iop_time start) {
    struct iop_run *run = iop_alloc(sizeof *run);
    run->row.facts = (struct iop_run_facts){
        .job = iop_strdup(id), .start = start, .end = IOP_NO_TIME, .gpus = IOP_NO_COUNT
    };
    run->told_start = run->told_end = IOP_NO_TIME;
    run->last = start;
    run->due = IOP_FOREVER;
    run->row.slot = runs->free_slots.count ? runs->free_slots.item[--runs->free_slots.count]
                                           : (uint32_t)runs->by_slot.count;
    IOP_AT(runs->by_slot, run->row.slot) = &run->row;
    link_by_id(runs, run);
    return run;
}

static void free_run(struct iop_run *run) {
    if (!run)
        return;
    iop_facts_free(&run->row.facts);
    free(run->row.nodes.item);
    free(run->pauses.item);
    free(run);
}

void iop_runs_remove(struct iop_runs *runs, struct iop_run *run) {
    IOP_EACH (node, run->row.nodes) {
        struct iop_holds *holds = iop_holds_on(runs, *node);
        size_t kept = 0;
        IOP_EACH (hold, *holds)
            if (hold->run != run)
                holds->item[kept++] = *hold;
        holds->count = kept;
    }
    unlink_by_id(runs, run);
    runs->by_slot.item[run->row.slot] = NULL;
    *IOP_PUSH(runs->free_slots) = run->row.slot;
    free_run(run);
}

struct iop_hold *iop_runs_find_hold(struct iop_runs *runs, const struct iop_run *run,
                                    const struct iop_name *node) {
    const struct iop_holds *holds = iop_holds_on(runs, node);
    for (size_t i = holds->count; i-- > 0;)
        if (holds->item[i].run == run)
            return &holds->item[i];
    return NULL;
}

/* After a change to anything that `until` depends on. */
static void reorder(struct iop_runs *runs, struct iop_hold *hold) {
    const struct iop_holds *holds = iop_holds_on(runs, hold->run->row.nodes.item[hold->node]);
    struct iop_hold moved = *hold;
    iop_time leaves = iop_hold_is_hooked(hold) ? hold->to : iop_run_told_end(hold->run);
    moved.until = IOP_MIN(leaves, iop_run_end(hold->run));
    for (; hold > holds->item && hold[-1].until > moved.until; hold--)
        hold[0] = hold[-1];
    for (; hold + 1 < holds->item + holds->count && hold[1].until < moved.until; hold++)
        hold[0] = hold[1];
    *hold = moved;
}

struct iop_hold *iop_runs_hold(struct iop_runs *runs, struct iop_run *run,
                               const struct iop_name *node) {
    struct iop_hold *hold = iop_runs_find_hold(runs, run, node);
    if (hold)
        return hold;
    struct iop_holds *holds = iop_holds_on(runs, node);
    hold = IOP_PUSH(*holds);
    *hold = (struct iop_hold){ .run = run,

                               .node = (uint32_t)run->row.nodes.count,
                               .passive = true,
                               .to = IOP_FOREVER };
    *IOP_PUSH(run->row.nodes) = node;
    run->row.facts.nodes = run->row.nodes.count;
    reorder(runs, hold);
    return iop_runs_find_hold(runs, run, node);
}

void iop_runs_open_hold(struct iop_runs *runs, struct iop_hold *hold, iop_time time) {
    if (hold->from != 0)
        return;
    hold->from = time;
    hold->run->open_holds += iop_hold_is_open(hold);
    reorder(runs, hold);
}

void iop_runs_close_hold(struct iop_runs *runs, struct iop_hold *hold, iop_time time) {
    struct iop_run *run = hold->run;
    if (hold->to != IOP_FOREVER)
        return;
    run->open_holds -= iop_hold_is_open(hold);
    run->closed_holds++;
    run->last = IOP_MAX(run->last, time);
    hold->to = time;
    reorder(runs, hold);
}

static void change_end(struct iop_runs *runs, struct iop_run *run, iop_time *member, iop_time end) {
    if (*member == end)
        return;
    *member = end;
    IOP_EACH (node, run->row.nodes)
        reorder(runs, iop_runs_find_hold(runs, run, *node));
}

void iop_runs_set_end(struct iop_runs *runs, struct iop_run *run, iop_time end) {
    change_end(runs, run, &run->row.facts.end, end);
}

void iop_runs_set_told_end(struct iop_runs *runs, struct iop_run *run, iop_time end) {
    change_end(runs, run, &run->told_end, end);
}

static void persist_run(struct iop_run *run, struct iop_state *state) {
    iop_facts_persist(&run->row.facts, state->version >= 2, state);
    iop_state_hosts(state, &run->row.nodes);
    iop_state_bool(state, &run->row.inferred);
    iop_state_bool(state, &run->scheduled);
    iop_state_bool(state, &run->presumed);
    iop_state_bool(state, &run->row.shared_nodes);
    iop_state_bool(state, &run->announced);
    iop_state_bool(state, &run->concluded);
    iop_state_i64(state, &run->told_start);
    iop_state_i64(state, &run->told_end);
    iop_state_i64(state, &run->last);
    iop_state_u64(state, &run->open_holds);
    iop_state_u64(state, &run->closed_holds);
    iop_state_u64(state, &run->samples);
    iop_state_u64(state, &run->revision);
    iop_state_i64(state, &run->due);
    if (state->version < 2)
        return;
    iop_state_bool(state, &run->crashed);
    iop_state_i64(state, &run->clock_error);
    IOP_STATE_LENGTH(state, run->pauses);
    IOP_EACH (pause, run->pauses) {
        iop_state_i64(state, &pause->from);
        iop_state_i64(state, &pause->to);
    }
}

/* A run's holds are saved with it, because the order of nodes differs between processes. */
static void persist_holds(struct iop_runs *runs, struct iop_run *run, struct iop_state *state) {
    for (uint32_t i = 0; i < run->row.nodes.count && !state->failed; i++) {
        struct iop_holds *holds = iop_holds_on(runs, run->row.nodes.item[i]);
        struct iop_hold *hold = state->loading
                                    ? IOP_PUSH(*holds)
                                    : iop_runs_find_hold(runs, run, run->row.nodes.item[i]);
        iop_state_bool(state, &hold->passive);
        iop_state_i64(state, &hold->from);
        iop_state_i64(state, &hold->to);
        iop_state_i64(state, &hold->after);
        if (state->version >= 2)
            iop_state_i64(state, &hold->rebooted);
        if (state->loading) {
            hold->run = run;
            hold->node = i;
            reorder(runs, hold);
        }
    }
}

void iop_runs_persist(struct iop_runs *runs, struct iop_state *state) {
    IOP_STATE_LENGTH(state, runs->by_slot);
    for (uint32_t slot = 0; slot < runs->by_slot.count; slot++) {
        struct iop_run *run = iop_runs_at(runs, slot);
        if (!iop_state_has(state, run != NULL))
            continue;
        run = run ? run : iop_alloc(sizeof *run);
        runs->by_slot.item[slot] = &run->row;
        run->row.slot = slot;
        persist_run(run, state);
        persist_holds(runs, run, state);
        if (state->loading && iop_state_require(state, run->row.facts.job != NULL))
            link_by_id(runs, run);
    }
    IOP_STATE_LENGTH(state, runs->free_slots);
    IOP_EACH (slot, runs->free_slots)
        iop_state_u32(state, slot);
    IOP_STATE_LENGTH(state, runs->deadlines);
    IOP_EACH (deadline, runs->deadlines) {
        iop_state_i64(state, &deadline->key);
        iop_state_u64(state, &deadline->index);
        iop_state_require(state, deadline->index < runs->by_slot.count);
    }
}

void iop_runs_free(struct iop_runs *runs) {
    for (size_t slot = 0; slot < runs->by_slot.count; slot++)
        free_run(iop_runs_at(runs, slot));
    IOP_EACH (holds, runs->by_node)
        free(holds->item);
    free(runs->by_slot.item);
    free(runs->free_slots.item);
    free(runs->by_node.item);
    free(runs->deadlines.item);
    iop_map_free(&runs->by_id);
}
