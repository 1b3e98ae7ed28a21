#include "tools/simulator/playback.h"

#include "tools/simulator/network.h"

#include <math.h>

struct iop_io_spell {
    double begin, end;
};

/* Goes through one track. */
struct runner {
    const struct iop_io_track *track;
    uint32_t job;
    unsigned passages; /* that its transfer is not through yet */
    size_t next, first_spell;
    double began, io_seconds;
};

struct progress {
    size_t first_runner, runners, running;
    size_t awaited; /* its tracks whose nodes an earlier job still has */
    double free_at; /* when the I/O before it is over; once it runs, its own */
};

struct player {
    const struct iop_demand *demand;
    const struct iop_playback *today;
    struct iop_playback result;
    struct iop_network *network;
    IOP_VECTOR(struct runner) runners;
    struct progress *jobs;
    IOP_VECTOR(uint32_t) ready; /* jobs that await nothing more */
    struct iop_heap starts;
    size_t spells;
};

/* I/O that no job did has no computation between, and keeps to the recorded times. */
static void schedule(struct player *player, const struct runner *runner, double free_at,
                     double shift) {
    double time =
        player->today && runner->job != IOP_NO_JOB
            ? player->today->spells[runner->first_spell + runner->next].begin + shift
            : iop_demand_seconds(player->demand, runner->track->intervals.item[runner->next].begin);
    iop_heap_push(&player->starts,
                  (struct iop_heap_entry){ iop_key_of_real(IOP_MAX(time, free_at)),
                                           .index = (uint64_t)(runner - player->runners.item) });
}

static void end_job(struct player *player, uint32_t job) {
    IOP_EACH (follower, player->demand->jobs.item[job].followers) {
        struct progress *next = &player->jobs[*follower];
        next->free_at = fmax(next->free_at, player->jobs[job].free_at);
        if (--next->awaited == 0)
            *IOP_PUSH(player->ready) = *follower;
    }
}

static double shift_of_end(const struct player *player, uint32_t job) {
    if (job == IOP_NO_JOB || !player->today)
        return 0;
    const struct iop_played_job *played = &player->result.jobs[job];
    return played->shift + (played->io_seconds - player->today->jobs[job].io_seconds);
}

static void start_job(struct player *player, uint32_t job) {
    const struct progress *progress = &player->jobs[job];
    const struct iop_io_tracks *tracks = &player->demand->jobs.item[job].tracks;
    double shift = tracks->count ? -INFINITY : 0;
    IOP_EACH (track, *tracks)
        shift = fmax(shift, shift_of_end(player, track->after));
    player->result.jobs[job].shift = shift;
    for (size_t i = 0; i < progress->runners; i++)
        schedule(player, &player->runners.item[progress->first_runner + i], progress->free_at,
                 shift);
    if (progress->runners == 0)
        end_job(player, job);
}

static void end_transfer(struct player *player, struct runner *runner) {
    double now = iop_network_now(player->network),
           least = iop_network_least_time(player->network,
                                          &runner->track->intervals.item[runner->next]),
           end = IOP_MAX(now, runner->began + least);
    size_t spell = runner->first_spell + runner->next;
    runner->io_seconds += IOP_MAX(now - runner->began, least);
    if (!player->today)
        player->result.spells[spell] = (struct iop_io_spell){ runner->began, end };
    if (++runner->next < runner->track->intervals.count) {
        schedule(player, runner, end, player->today ? end - player->today->spells[spell].end : 0);
    } else if (runner->job != IOP_NO_JOB) {
        struct progress *progress = &player->jobs[runner->job];
        struct iop_played_job *played = &player->result.jobs[runner->job];
        played->io_seconds = fmax(played->io_seconds, runner->io_seconds);
        progress->free_at = fmax(progress->free_at, end);
        if (--progress->running == 0)
            end_job(player, runner->job);
    }
}

static void start_transfer(struct player *player, uint32_t index) {
    struct runner *runner = &player->runners.item[index];
    runner->began = iop_network_now(player->network);
    runner->passages = iop_network_start(player->network, runner->track->node, index,
                                         &runner->track->intervals.item[runner->next]);
}

static void add_runners(struct player *player, const struct iop_io_tracks *tracks, uint32_t job) {
    IOP_EACH (track, *tracks) {
        if (track->intervals.count > 0)
            *IOP_PUSH(player->runners) =
                (struct runner){ .track = track, .job = job, .first_spell = player->spells };
        player->spells += track->intervals.count;
    }
}

static void set_up(struct player *player) {
    const struct iop_demand *demand = player->demand;
    add_runners(player, &demand->unattributed, IOP_NO_JOB);
    IOP_EACH (runner, player->runners)
        schedule(player, runner, 0, 0);
    for (uint32_t job = 0; job < demand->jobs.count; job++) {
        struct progress *progress = &player->jobs[job];
        progress->first_runner = player->runners.count;
        add_runners(player, &demand->jobs.item[job].tracks, job);
        progress->running = progress->runners = player->runners.count - progress->first_runner;
        IOP_EACH (track, demand->jobs.item[job].tracks)
            progress->awaited += track->after != IOP_NO_JOB;
        if (progress->awaited == 0)
            *IOP_PUSH(player->ready) = job;
    }
    if (!player->today)
        player->result.spells = iop_alloc(player->spells * sizeof(struct iop_io_spell));
}

struct iop_playback iop_play(const struct iop_demand *demand,
                             const struct iop_model_machine *machine,
                             const struct iop_playback *today) {
    struct player player = {
        .demand = demand,
        .today = today,
        .result.jobs = iop_alloc(demand->jobs.count * sizeof(struct iop_played_job)),
        .network = iop_network_create(machine, demand->log.count),
        .jobs = iop_alloc(demand->jobs.count * sizeof(struct progress)),
    };
    set_up(&player);
    for (uint32_t index = 0;;) {
        while (player.ready.count > 0)
            start_job(&player, player.ready.item[--player.ready.count]);
        double until = player.starts.count ? iop_real_of_key(player.starts.item[0].key) : INFINITY;
        if (iop_network_run(player.network, until, &index)) {
            struct runner *runner = &IOP_AT(player.runners, index);
            if (--runner->passages == 0)
                end_transfer(&player, runner);
        } else if (player.starts.count > 0) {
            start_transfer(&player, (uint32_t)iop_heap_pop(&player.starts).index);
        } else {
            break;
        }
    }
    for (enum iop_direction d = 0; d < IOP_DIRECTIONS; d++)
        player.result.moved[d] = iop_network_moved(player.network, d);
    iop_network_destroy(player.network);
    free(player.runners.item);
    free(player.jobs);
    free(player.ready.item);
    free(player.starts.item);
    return player.result;
}

void iop_playback_free(struct iop_playback *playback) {
    free(playback->jobs);
    free(playback->spells);
}
