/* Plans the jobs that nobody should be warned about, though many look like trouble for a moment. */
#include "tools/synth/site.h"

enum { MINUTE = 60, HOUR = 3600, DAY = 86400, LONGEST_PAUSE = 40 * MINUTE };

/* They differ, so that an archive can be the past of a live site. */
enum { ARCHIVE_IDS = 100000, LIVE_IDS = 200000 };

struct healthy_run {
    struct iop_synth_actor *actor;
    struct iop_random habits; /* the same draws in every run of a program */
    struct iop_random *chance;
    int64_t nodes, fair_rate; /* what a job can sustain without standing out */
};

/* A habit, give or take a fifth. */
static int64_t about(struct healthy_run *run, int64_t low, int doublings) {
    int64_t usual = iop_random_scale(&run->habits, low, doublings);
    return usual * iop_random_between(run->chance, 80, 120) / 100;
}

/* It lasts the whole run until it is changed, and is valid until the next is added. */
static struct iop_phase *add(struct healthy_run *run, enum iop_counter operation, int64_t rate,
                             int64_t request) {
    struct iop_phase *phase = IOP_PUSH(run->actor->phases);
    *phase = (struct iop_phase){ .from = run->actor->from,
                                 .to = run->actor->to,
                                 .operation = operation,
                                 .rate = rate,
                                 .request = request };
    return phase;
}

static void start_up(struct healthy_run *run) {
    struct iop_phase *phase = add(run, IOP_OPENS, about(run, 250, 6), 1);
    phase->to = phase->from + about(run, 4, 3);
    bool through_one_node = iop_random_one_in(&run->habits, 2);
    int64_t rate =
        through_one_node ? about(run, 50 * IOP_MIB, 2) : run->nodes * about(run, 8 * IOP_MIB, 4);
    phase = add(run, IOP_READ_BYTES, rate, IOP_MIB);
    phase->to = phase->from + about(run, 10, 2);
    phase->first_node_only = through_one_node;
    if (through_one_node)
        phase->target = (size_t)iop_random_between(&run->habits, 1, IOP_SITE_OSTS);
}

static void keep_a_log(struct healthy_run *run) {
    struct iop_phase *phase = add(run, IOP_WRITE_BYTES, about(run, 64, 6), 4 * IOP_KIB);
    phase->first_node_only = true;
    phase->target = (size_t)iop_random_between(run->chance, 1, IOP_SITE_OSTS);
    add(run, IOP_STAT, about(run, 2, 5), 1);
}

static void checkpoint(struct healthy_run *run, int64_t node_rate) {
    struct iop_phase *phase =
        add(run, IOP_WRITE_BYTES, run->nodes * about(run, node_rate, 2), 4 * IOP_MIB);
    phase->period = about(run, 10L * MINUTE, 2);
    phase->on = about(run, 15, 2);
    phase->from += phase->period;
    if (iop_random_one_in(run->chance, 5)) { /* it leaves out the sixth */
        struct iop_phase rest = *phase;
        rest.from += 6 * phase->period;
        phase->to = IOP_MIN(phase->to, phase->from + 5 * phase->period);
        *IOP_PUSH(run->actor->phases) = rest;
    }
}

static void checkpointer(struct healthy_run *run) {
    checkpoint(run, 10 * IOP_MIB);
}

static void big_checkpointer(struct healthy_run *run) {
    checkpoint(run, 60 * IOP_MIB);
}

static void irregular(struct healthy_run *run) {
    for (int64_t at = run->actor->from;;) {
        at += iop_random_scale(run->chance, 2L * MINUTE, 5);
        if (at >= run->actor->to)
            return;
        int64_t rate = run->nodes * iop_random_scale(run->chance, 8 * IOP_MIB, 3);
        struct iop_phase *phase = add(run, IOP_WRITE_BYTES, rate, IOP_MIB);
        phase->from = at;
        phase->to = at += iop_random_between(run->chance, 10, 60);
    }
}

/* Reads a batch for some minutes, and computes for longer. */
static void analysis(struct healthy_run *run) {
    int64_t rate = run->nodes * about(run, 10 * IOP_MIB, 2);
    struct iop_phase *phase = add(run, IOP_READ_BYTES, IOP_MIN(rate, run->fair_rate), IOP_MIB);
    phase->on = about(run, 2L * MINUTE, 2);
    phase->period = phase->on * iop_random_between(&run->habits, 3, 5);
}

static void trickle(struct healthy_run *run) {
    add(run, IOP_WRITE_BYTES, run->nodes * about(run, 200 * IOP_KIB, 2), IOP_MIB);
}

/* Hundreds of small requests a second, and thousands for a moment. */
static void small_files(struct healthy_run *run) {
    add(run, IOP_READ_BYTES, about(run, 100, 2) * IOP_KIB, IOP_KIB);
    add(run, IOP_OPENS, about(run, 30, 2), 1);
    struct iop_phase *phase = add(run, IOP_WRITE_BYTES, about(run, 2000, 2) * 512, 512);
    phase->from = phase->to - about(run, 10, 1);
}

/* Clients ask for security attributes at each write, and answer from their own cache. */
static void attributes(struct healthy_run *run) {
    trickle(run);
    add(run, IOP_GETXATTR, about(run, 2000, 3), 1)->cached = true;
}

static const struct {
    const char *name;
    void (*add_phases)(struct healthy_run *run);
} kinds[] = {
    { "checkpointer", checkpointer }, { "analysis", analysis },
    { "irregular", irregular },       { "big_checkpointer", big_checkpointer },
    { "trickle", trickle },           { "analysis", analysis },
    { "checkpointer", checkpointer }, { "small_files", small_files },
    { "attributes", attributes },     { "quiet", keep_a_log },
};

static struct iop_random habits_of(const struct iop_synth_site *site, size_t program) {
    struct iop_random seeds = { site->synth->seed ^ (uint64_t)(program + 1) << 32 };
    return (struct iop_random){ (uint64_t)iop_random_between(&seeds, 0, INT64_MAX - 1) };
}

/* Every fourth program is for one node. */
static size_t width_of(const struct iop_synth_site *site, size_t program) {
    return IOP_MIN((size_t)1 << (program % 4 + (program % 12 == 11)), site->synth->nodes / 4);
}

/* Returns when its nodes are free again: later at night, when the queue is short. */
static int64_t start_job(struct iop_synth_site *site, size_t program, size_t node, int64_t time,
                         bool shares_node) {
    struct healthy_run run = { .habits = habits_of(site, program),
                               .chance = &site->random,
                               .nodes = (int64_t)width_of(site, program),
                               .fair_rate = 2 * IOP_MIB * (int64_t)site->synth->nodes };
    /* A live site opens with its jobs in full swing, so that its first storm need not wait. */
    bool is_opening = site->synth->live && time == 0;
    int64_t from = time + iop_random_between(run.chance, 1, is_opening ? 5 : 30);
    int64_t to = from + about(&run, 30L * MINUTE, 3);
    to = IOP_MIN(to, site->end);
    if (to - from < 10L * MINUTE)
        return site->end;
    size_t kind = program % IOP_COUNT_OF(kinds);
    run.actor = IOP_PUSH(site->actors);
    *run.actor = (struct iop_synth_actor){
        .job = { .id = (site->synth->live ? LIVE_IDS : ARCHIVE_IDS) + ++site->synth->jobs,
                 .user = (int64_t)program + 1,
                 .start = iop_site_time(site, from),
                 .end = iop_site_time(site, to),
                 .first_node = node,
                 .nodes = (size_t)run.nodes,
                 .workload.kind = kinds[kind].name },
        .from = from,
        .to = to,
        .program = program,
        .shares_node = shares_node,
    };
    start_up(&run);
    if (is_opening)
        run.actor->phases.count = 0;
    keep_a_log(&run);
    kinds[kind].add_phases(&run);
    if (iop_random_one_in(run.chance, 3))
        return to;
    return to +
           iop_random_between(run.chance, 0, LONGEST_PAUSE * labs(to % DAY - DAY / 2) / (DAY / 2));
}

static bool is_free(const int64_t *free_at, size_t count, int64_t time) {
    while (count > 0 && free_at[count - 1] <= time)
        count--;
    return count == 0;
}

/* First come, first served, but the last eighth of the nodes take two small jobs each. */
static void schedule_jobs(struct iop_synth_site *site) {
    size_t nodes = site->synth->nodes, shared = nodes / 8;
    int64_t programs = 12 * (int64_t)(2 + nodes / 64);
    int64_t *free_at = iop_alloc((nodes + shared) * sizeof *free_at);
    size_t next = 0;
    for (int64_t time = 0; time < site->end; time += MINUTE / 2) {
        for (size_t node = 0, width; node + (width = width_of(site, next)) <= nodes - shared;) {
            if (node % width == 0 && is_free(free_at + node, width, time)) {
                int64_t until = start_job(site, next, node, time, false);
                for (size_t i = 0; i < width; i++)
                    free_at[node + i] = until;
                next = (size_t)iop_random_between(&site->random, 0, programs - 1);
            }
            node++;
        }
        for (size_t seat = nodes - shared; seat < nodes + shared; seat++) {
            if (free_at[seat] > time)
                continue;
            size_t program = 4 * (size_t)iop_random_between(&site->random, 0, programs / 4 - 1);
            free_at[seat] =
                start_job(site, program, seat < nodes ? seat : seat - shared, time, true);
        }
    }
    free(free_at);
}

/* People copy files and list folders, five times as much at noon as at midnight. */
static void add_logins(struct iop_synth_site *site) {
    struct healthy_run run = { .actor = IOP_PUSH(site->actors) };
    *run.actor = (struct iop_synth_actor){ .command = "cp", .to = site->end, .program = SIZE_MAX };
    for (int64_t from = 0; from < site->end; from += HOUR / 4) {
        int64_t level = 100 - 80 * labs(from % DAY - DAY / 2) / (DAY / 2);
        level = level * iop_random_between(&site->random, 70, 130) / 100;
        const struct {
            enum iop_counter operation;
            int64_t rate, request;
        } work[] = {
            { IOP_READ_BYTES, (int64_t)site->synth->nodes * 8 * IOP_KIB, IOP_MIB },
            { IOP_WRITE_BYTES, (int64_t)site->synth->nodes * 4 * IOP_KIB, IOP_MIB },
            { IOP_STAT, 3, 1 },
        };
        for (size_t i = 0; i < IOP_COUNT_OF(work); i++) {
            struct iop_phase *phase =
                add(&run, work[i].operation, level * work[i].rate, work[i].request);
            phase->from = from;
            phase->to = from + HOUR / 4;
        }
    }
}

void iop_site_schedule(struct iop_synth_site *site) {
    schedule_jobs(site);
    if (site->synth->lustre)
        add_logins(site);
}
