/* Turns a site's plan into the readings of its nodes and targets, as fast as it can for an archive,
 * or in step with the clock for agents that read them live. */
#include "runtime/base/calendar.h"
#include "tools/synth/lustre.h"

#include <errno.h>

enum { MISSED_ONE_IN = 300, CLEANUP_SECONDS = 600, FILLING_SECONDS = 3600 };

struct reporter {
    struct iop_counters counters;
    bool missed;
};

/* An actor that runs, or that a target still lists. */
struct synth_player {
    struct iop_synth_actor *actor;
    struct entry {
        struct iop_counters counters;
        int64_t began, changed;
        bool unread;
    } entry[IOP_SITE_TARGETS + 1];
};

struct synth_stage {
    struct iop_synth_site *site;
    struct iop_lustre_printer printer;
    int64_t now;
    struct reporter *nodes, targets[IOP_SITE_TARGETS + 1];
    int64_t pace[IOP_SITE_TARGETS + 1];    /* latency, in hundredths of the usual */
    int64_t planted[IOP_SITE_TARGETS + 1]; /* the part of that which a fault adds */
    IOP_VECTOR(struct synth_player) players;
    struct iop_counters all, outside_jobs;
};

int64_t iop_phase_requests(const struct iop_phase *phase, int64_t time) {
    int64_t busy = IOP_MAX(IOP_MIN(time, phase->to) - phase->from, 0);
    if (phase->period)
        busy = busy / phase->period * phase->on + IOP_MIN(busy % phase->period, phase->on);
    return busy * phase->rate / phase->request;
}

/* In microseconds, at the usual pace. */
static int64_t time_of_request(const struct iop_phase *phase) {
    return phase->cached ? 5 : iop_is_data(phase->operation) ? 400 + phase->request / 500 : 150;
}

static void count(struct iop_counters *counters, const struct iop_phase *phase, int64_t requests,
                  int64_t pace) {
    size_t operation = phase->operation;
    uint64_t microseconds = (uint64_t)(requests * time_of_request(phase) * pace / 100);
    iop_counters_raise(counters, iop_count_counter(operation), (uint64_t)requests);
    iop_counters_raise(counters, iop_time_counter(operation), microseconds);
    if (iop_is_data(operation))
        iop_counters_raise(counters, operation, (uint64_t)(requests * phase->request));
    if (operation == IOP_OPENS) {
        iop_counters_raise(counters, IOP_CLOSES, (uint64_t)requests);
        iop_counters_raise(counters, IOP_TIME_OF(IOP_CLOSES), microseconds / 2);
    }
}

/* The remainder goes round, so that slow streams reach every place in turn. */
static int64_t share_of(int64_t before, int64_t after, size_t place, size_t places) {
    int64_t turn = (int64_t)(places - 1 - place);
    return (after + turn) / (int64_t)places - (before + turn) / (int64_t)places;
}

static void note_delay(struct iop_synth_job *job, const struct iop_phase *phase, int64_t requests,
                       double pace) {
    double seconds = (double)(requests * time_of_request(phase)) * pace / 100 / 1e6;
    seconds *= phase->operation == IOP_OPENS ? 1.5 : 1; /* with their closes */
    job->delay += seconds;
    job->lost += seconds / (double)(phase->first_node_only ? 1 : IOP_MAX(job->nodes, 1));
}

/* Returns the mean pace of the targets. */
static int64_t serve(struct synth_stage *stage, struct synth_player *player,
                     const struct iop_phase *phase, int64_t before, int64_t after) {
    bool is_striped = iop_is_data(phase->operation) && !phase->target;
    size_t mdt = iop_mdt_of(player->actor);
    size_t first = is_striped ? 1 : phase->target ? phase->target : mdt;
    size_t targets = is_striped ? IOP_SITE_OSTS : 1;
    int64_t pace = 0;
    for (size_t t = first; t < first + targets; t++) {
        int64_t requests = share_of(before, after, t - first, targets);
        pace += stage->pace[t];
        note_delay(&player->actor->job, phase, after - before,
                   (double)stage->planted[t] / (double)targets);
        if (requests == 0)
            continue;
        count(&stage->targets[t].counters, phase, requests, stage->pace[t]);
        if (!player->entry[t].counters.present)
            player->entry[t].began = stage->now;
        count(&player->entry[t].counters, phase, requests, stage->pace[t]);
        player->entry[t].changed = stage->now;
        player->entry[t].unread = true;
    }
    return pace / (int64_t)targets;
}

/* GPFS counts a change of attributes as an inode update, and has no counter for reading them. */
static bool as_gpfs_counts(struct iop_phase *phase) {
    if (phase->operation == IOP_SETATTR)
        phase->operation = IOP_INODE_UPDATE;
    return phase->operation != IOP_STAT && phase->operation != IOP_GETXATTR;
}

static void perform(struct synth_stage *stage, struct synth_player *player,
                    struct iop_phase phase) {
    struct iop_synth_actor *actor = player->actor;
    bool lustre = stage->site->synth->lustre;
    int64_t before = iop_phase_requests(&phase, stage->now - stage->site->interval);
    int64_t after = iop_phase_requests(&phase, IOP_MIN(stage->now, actor->to));
    if (after <= before || (!lustre && !as_gpfs_counts(&phase)))
        return;
    int64_t pace = lustre && !phase.cached ? serve(stage, player, &phase, before, after) : 100;
    size_t nodes = phase.first_node_only ? 1 : actor->job.nodes;
    for (size_t i = 0; i < nodes; i++)
        count(&stage->nodes[actor->job.first_node + i].counters, &phase,
              share_of(before, after, i, nodes), pace);
    if (!lustre || !phase.cached) {
        count(actor->command ? &stage->outside_jobs : &actor->job.done, &phase, after - before,
              pace);
        count(&stage->all, &phase, after - before, pace);
    }
}

static void set_pace(struct synth_stage *stage) {
    for (size_t t = 1; t <= IOP_SITE_TARGETS; t++) {
        bool hiccup = iop_random_one_in(&stage->site->random, 200);
        stage->pace[t] = iop_random_between(&stage->site->random, 70, 140) * (hiccup ? 5 : 1);
        stage->planted[t] = 0;
    }
    IOP_EACH (fault, stage->site->faults) {
        int64_t interval = stage->site->interval;
        int64_t slow = IOP_MIN(fault->to, stage->now) - IOP_MAX(fault->from, stage->now - interval);
        if (fault->kind != IOP_FAULT_SLOW || slow <= 0)
            continue;
        stage->planted[fault->place] =
            stage->pace[fault->place] * (fault->size - 1) * slow / interval;
        stage->pace[fault->place] += stage->planted[fault->place];
    }
}

/* In thousandths. A target that fills passes 900 as its fault begins, and is purged at its end. */
static int64_t fullness(const struct synth_stage *stage, size_t target) {
    int64_t now = stage->now, usual = target == 1 ? 870 : 740 - 30 * (int64_t)target;
    int64_t level = usual + labs(now / 3600 % 24 - 12);
    IOP_EACH (fault, stage->site->faults) {
        if (fault->kind != IOP_FAULT_FULL || fault->place != target || now > fault->to)
            continue;
        int64_t planted =
            now < fault->from
                ? 900 - (900 - usual) * (fault->from - now) / FILLING_SECONDS
                : 901 + (fault->size - 901) * (now - fault->from) / (fault->to - fault->from);
        level = IOP_MAX(level, now < fault->from ? IOP_MIN(planted, 899) : planted);
    }
    return level;
}

/* Never twice running, and never the first or the last. A live file is always current. */
static bool misses(struct synth_stage *stage, struct reporter *reporter) {
    reporter->missed = !stage->site->synth->live && !reporter->missed && stage->now > 0 &&
                       stage->now < stage->site->end &&
                       iop_random_one_in(&stage->site->random, MISSED_ONE_IN);
    stage->site->synth->readings += !reporter->missed;
    return reporter->missed;
}

static bool is_silent(const struct synth_stage *stage, size_t node) {
    IOP_EACH (fault, stage->site->faults)
        if (fault->kind == IOP_FAULT_SILENT && node - fault->place < (size_t)fault->size &&
            stage->now >= fault->from && stage->now < fault->to)
            return true;
    return false;
}

static void read_nodes(struct synth_stage *stage) {
    struct iop_synth_site *site = stage->site;
    iop_time time = iop_site_time(site, stage->now);
    for (size_t i = 0; i < site->synth->nodes; i++) {
        if (is_silent(stage, i) || misses(stage, &stage->nodes[i]))
            continue;
        if (site->synth->lustre)
            iop_print_client(&stage->printer, time, i, &stage->nodes[i].counters);
        else
            iop_archive_reading(&site->archive, i, time, &stage->nodes[i].counters);
    }
}

static void read_target(struct synth_stage *stage, size_t target) {
    struct iop_synth_site *site = stage->site;
    if (misses(stage, &stage->targets[target]))
        return;
    iop_print_target(&stage->printer, iop_site_time(site, stage->now), target,
                     &stage->targets[target].counters, fullness(stage, target));
    IOP_EACH (player, stage->players) {
        struct entry *entry = &player->entry[target];
        if (!entry->unread && stage->now - entry->changed > CLEANUP_SECONDS)
            entry->counters.present = 0;
        if (entry->counters.present)
            iop_print_entry(&stage->printer, iop_site_time(site, entry->began),
                            iop_site_time(site, entry->changed), target, player->actor,
                            &entry->counters);
        entry->unread = false;
    }
}

static void change_players(struct synth_stage *stage) {
    int64_t interval = stage->site->interval;
    for (size_t i = stage->players.count; i-- > 0;)
        if (stage->now > stage->players.item[i].actor->to + CLEANUP_SECONDS + 3 * interval)
            stage->players.item[i] = stage->players.item[--stage->players.count];
    IOP_EACH (actor, stage->site->actors)
        if (actor->from < stage->now && actor->from >= stage->now - interval)
            *IOP_PUSH(stage->players) = (struct synth_player){ .actor = actor };
}

/* Faults never overlap, so all delays so far are of the one that has just ended. */
static void write_victims(struct iop_synth_site *site, int64_t now) {
    IOP_EACH (fault, site->faults) {
        if (fault->kind != IOP_FAULT_SLOW || fault->to > now || fault->to <= now - site->interval)
            continue;
        IOP_EACH (actor, site->actors) {
            if (actor->job.delay > 0 && !actor->command)
                iop_archive_victim(&site->archive, &actor->job, iop_site_time(site, fault->from),
                                   iop_site_time(site, fault->to));
            actor->job.delay = actor->job.lost = 0;
        }
    }
}

/* Agents read at the multiples of the interval. The counters of each such moment are written half
 * an interval before it, so that neither side has to be punctual. */
static void wait_for_turn(const struct synth_stage *stage) {
    iop_time turn = iop_site_time(stage->site, stage->now) - stage->site->synth->interval / 2;
    while (stage->now > 0 && iop_wall_clock() < turn)
        iop_sleep(IOP_MAX(turn - iop_wall_clock(), 0));
}

static void announce(const struct synth_stage *stage, const struct iop_synth_job *job,
                     const char *event, iop_time time) {
    iop_time now = iop_site_time(stage->site, stage->now);
    if (time <= now && time > now - stage->site->synth->interval)
        printf("%s --job %" PRIu64 " --time %" PRId64 " --user " IOP_SYNTH_USER
               " --account " IOP_SYNTH_ACCOUNT " --name %s --nodes " IOP_SYNTH_NODES "\n",
               event, job->id, time / IOP_SECOND, job->user, iop_account_of(job),
               job->workload.kind, job->first_node + 1, job->first_node + job->nodes);
}

static int announce_jobs(const struct synth_stage *stage, struct iop_error *err) {
    IOP_EACH (actor, stage->site->actors) {
        const struct iop_synth_job *job = &actor->job;
        if (actor->command)
            continue;
        announce(stage, job, "start", job->start);
        announce(stage, job, "end --state COMPLETED", job->end);
    }
    /* The labels and the truth too, since a live site is usually stopped by a signal. */
    return fflush(NULL) == 0 ? 0 : iop_fail(err, "cannot write: %s", strerror(errno));
}

int iop_site_play(struct iop_synth_site *site, struct iop_meter meter, struct iop_error *err) {
    bool is_live = site->synth->live;
    int rc = 0;
    struct synth_stage stage = { .site = site,
                                 .printer = { site->archive.file[IOP_SYNTH_LOG],
                                              is_live ? site->synth->out : NULL },
                                 .nodes = iop_alloc(site->synth->nodes * sizeof(struct reporter)) };
    for (; rc == 0 && stage.now <= site->end; stage.now += site->interval) {
        if (is_live)
            wait_for_turn(&stage);
        change_players(&stage);
        set_pace(&stage);
        IOP_EACH (player, stage.players)
            IOP_EACH (phase, player->actor->phases)
                perform(&stage, player, *phase);
        if (site->synth->victims)
            write_victims(site, stage.now);
        read_nodes(&stage);
        for (size_t t = 1; t <= IOP_SITE_TARGETS && site->synth->lustre; t++)
            read_target(&stage, t);
        rc = iop_print_finish(&stage.printer, err);
        if (is_live)
            rc = rc ? rc : announce_jobs(&stage, err);
        else
            meter.show(meter.context, "writing", (uint64_t)stage.now, (uint64_t)site->end);
    }
    IOP_EACH (actor, site->actors) {
        actor->job.exact = site->synth->lustre;
        if (!actor->command)
            iop_archive_job(&site->archive, &actor->job);
    }
    iop_archive_totals(&site->archive, &stage.all, &stage.outside_jobs);
    free(stage.players.item);
    free(stage.nodes);
    return rc;
}
