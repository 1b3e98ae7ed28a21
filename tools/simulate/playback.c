#include "tools/simulate/playback.h"

#include "tools/simulate/network.h"

#include <math.h>

/* Goes through one track. */
struct runner {
    const struct iop_io_track *track;
    uint32_t job;
    unsigned passages; /* that its transfer is not through yet */
    size_t next;
    double began, least; /* of its transfer */
    double free_at, io_seconds;
    struct runner *followers, *next_follower; /* a list of those that get the node after it */
};

struct playback_node {
    uint32_t started, running; /* transfers */
    double idle_since;
};

struct player {
    const struct iop_demand *demand;
    const struct iop_playback *today;
    double growth;
    struct iop_playback result;
    struct iop_network *network;
    IOP_VECTOR(struct runner) runners;
    struct playback_node *nodes;
    IOP_VECTOR(struct runner *) ready; /* those whose next transfer is to be scheduled */
    struct iop_heap starts;            /* of runners */
    struct iop_heap pauses; /* of buffers: the node's `started`, and in the low half its number */
};

static void schedule(struct player *player, struct runner *runner) {
    if (runner->next < runner->track->intervals.count) {
        double time =
            iop_demand_seconds(player->demand, runner->track->intervals.item[runner->next].begin);
        iop_heap_push(&player->starts, (struct iop_heap_entry){
                                           iop_key_of_real(IOP_MAX(time, runner->free_at)),
                                           .index = (uint64_t)(runner - player->runners.item) });
        return;
    }
    if (runner->job != IOP_NO_JOB) {
        struct iop_played_job *played = &player->result.jobs[runner->job];
        played->io_seconds = fmax(played->io_seconds, runner->io_seconds);
    }
    for (struct runner *next = runner->followers; next; next = next->next_follower) {
        next->free_at = runner->free_at;
        *IOP_PUSH(player->ready) = next;
    }
}

/* How long the node computes today before its next transfer, or NAN. */
static double computation_of(const struct player *player, uint32_t node) {
    const struct iop_idle_times *idle = player->today ? &player->today->idle.item[node] : NULL;
    uint32_t next = player->nodes[node].started;
    return idle && next < idle->count ? idle->item[next] : (double)NAN;
}

static void end_transfer(struct player *player, struct runner *runner) {
    double now = iop_network_now(player->network);
    uint32_t number = runner->track->node;
    struct playback_node *node = &player->nodes[number];
    runner->io_seconds += IOP_MAX(now - runner->began, runner->least);
    runner->free_at = IOP_MAX(now, runner->began + runner->least);
    runner->next++;
    schedule(player, runner);
    node->idle_since = IOP_MAX(node->idle_since, runner->free_at);
    double pause = node->idle_since + computation_of(player, number);
    if (--node->running == 0 && !isnan(pause))
        iop_heap_push(&player->pauses,
                      (struct iop_heap_entry){ iop_key_of_real(pause),
                                               .index = (uint64_t)node->started << 32 | number });
}

/* A node that is ahead of today would start its next burst now, so its buffers get no more time. */
static void pause_buffers(struct player *player, uint64_t index) {
    uint32_t node = (uint32_t)index;
    if (player->nodes[node].started == index >> 32)
        iop_network_pause(player->network, node);
}

static void start_transfer(struct player *player, uint32_t index) {
    struct runner *runner = &player->runners.item[index];
    uint32_t number = runner->track->node;
    struct playback_node *node = &player->nodes[number];
    struct iop_io_interval interval = runner->track->intervals.item[runner->next];
    for (size_t d = 0; d < IOP_DIRECTIONS; d++) {
        interval.bytes[d] *= player->growth;
        interval.requests[d] *= (float)player->growth;
    }
    runner->began = iop_network_now(player->network);
    runner->least = iop_network_least_time(player->network, &interval);
    double idle = node->running > 0 ? 0 : IOP_MAX(runner->began - node->idle_since, 0);
    if (!player->today)
        *IOP_PUSH(player->result.idle.item[number]) =
            runner->job == IOP_NO_JOB ? (double)NAN : idle;
    /* A node that is behind today would still compute for the rest of that time. */
    iop_network_resume(player->network, number, fmax(computation_of(player, number) - idle, 0));
    node->started++;
    node->running++;
    runner->passages = iop_network_start(player->network, number, index, &interval);
}

static void add_runners(struct player *player, const struct iop_io_tracks *tracks, uint32_t job) {
    IOP_EACH (track, *tracks)
        *IOP_PUSH(player->runners) = (struct runner){ .track = track, .job = job };
}

static void set_up(struct player *player) {
    const struct iop_demand *demand = player->demand;
    size_t *first_runner = iop_alloc(demand->jobs.count * sizeof *first_runner);
    add_runners(player, &demand->unattributed, IOP_NO_JOB);
    for (uint32_t job = 0; job < demand->jobs.count; job++) {
        first_runner[job] = player->runners.count;
        add_runners(player, &demand->jobs.item[job].tracks, job);
    }
    IOP_EACH (runner, player->runners) {
        const struct iop_io_track *track = runner->track;
        if (runner->job == IOP_NO_JOB || track->after.job == IOP_NO_JOB) {
            *IOP_PUSH(player->ready) = runner;
            continue;
        }
        struct runner *before =
            &player->runners.item[first_runner[track->after.job] + track->after.track];
        runner->next_follower = before->followers;
        before->followers = runner;
    }
    free(first_runner);
    if (!player->today)
        IOP_EXTEND(player->result.idle, demand->log.count);
}

/* A job starts once the last of its nodes is free. Those that had them come earlier in the list. */
static void add_up_shifts(struct player *player) {
    struct iop_played_job *jobs = player->result.jobs;
    for (size_t job = 0; job < player->demand->jobs.count; job++) {
        const struct iop_io_tracks *tracks = &player->demand->jobs.item[job].tracks;
        jobs[job].shift = tracks->count ? -INFINITY : 0;
        IOP_EACH (track, *tracks) {
            uint32_t before = track->after.job;
            double shift = before == IOP_NO_JOB
                               ? 0
                               : jobs[before].shift + (jobs[before].io_seconds -
                                                       player->today->jobs[before].io_seconds);
            jobs[job].shift = fmax(jobs[job].shift, shift);
        }
    }
}

static void play(struct player *player) {
    for (uint32_t index = 0;;) {
        while (player->ready.count > 0)
            schedule(player, player->ready.item[--player->ready.count]);
        struct iop_heap *next = iop_heap_least(&player->pauses) < iop_heap_least(&player->starts)
                                    ? &player->pauses
                                    : &player->starts;
        double until = next->count ? iop_real_of_key(next->item[0].key) : INFINITY;
        if (iop_network_run(player->network, until, &index)) {
            struct runner *runner = &IOP_AT(player->runners, index);
            if (--runner->passages == 0)
                end_transfer(player, runner);
        } else if (next->count == 0) {
            return;
        } else if (next == &player->pauses) {
            pause_buffers(player, iop_heap_pop(next).index);
        } else {
            start_transfer(player, (uint32_t)iop_heap_pop(next).index);
        }
    }
}

struct iop_playback iop_play(const struct iop_demand *demand,
                             const struct iop_model_machine *machine, double growth,
                             const struct iop_playback *today) {
    struct player player = {
        .demand = demand,
        .today = today,
        .growth = growth,
        .result.jobs = iop_alloc(demand->jobs.count * sizeof(struct iop_played_job)),
        .network = iop_network_create(machine, demand->log.count),
        .nodes = iop_alloc(demand->log.count * sizeof(struct playback_node)),
    };
    set_up(&player);
    play(&player);
    if (today)
        add_up_shifts(&player);
    for (enum iop_direction d = 0; d < IOP_DIRECTIONS; d++)
        player.result.moved[d] = iop_network_moved(player.network, d);
    iop_network_destroy(player.network);
    free(player.runners.item);
    free(player.nodes);
    free((void *)player.ready.item);
    free(player.starts.item);
    free(player.pauses.item);
    return player.result;
}

void iop_playback_free(struct iop_playback *playback) {
    IOP_EACH (idle, playback->idle)
        free(idle->item);
    free(playback->idle.item);
    free(playback->jobs);
}
