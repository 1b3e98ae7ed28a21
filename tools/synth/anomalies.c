/* Plants anomalies in a made-up site, and writes their labels, so that the rules can be scored.
 * After a calm start, something goes wrong about once an hour. Most plants change the habits of a
 * job that was scheduled anyway. Sizes follow the rules' words, and not their settings.
 *
 * A label has the `rule` that should fire, the anomaly's `variant`, and what the alert should name:
 * `fs`, and `job`, `user`, `target` or `nodes`. It also has `from`, `to`, `size` and `unit`, the
 * `culprits` that take part, and in `also` the other rules that it may rightly set off. */
#include "tools/synth/lustre.h"
#include "tools/synth/site.h"

#include <inttypes.h>

/* What was planted, as a line of labels.jsonl. */

enum { MOST_CULPRITS = 12, MOST_VICTIMS = 6 };

/* The rules that a plant may rightly set off besides its own. */
enum side_effect {
    ALSO_HEAVY_IO = 1 << 0,
    ALSO_LOAD_SPIKE = 1 << 1,
    ALSO_HOT_TARGET = 1 << 2,
    ALSO_IO_BOUND = 1 << 3,
    ALSO_BURSTY = 1 << 4,
    ALSO_UNUSUAL_RUN = 1 << 5,
    ALSO_SLOW_SERVER = 1 << 6,
};

struct plant {
    const char *rule, *variant;
    int64_t from, to;
    int64_t size;
    const char *unit;
    enum { ABOUT_JOB, ABOUT_USER, ABOUT_TARGET, ABOUT_NODES, ABOUT_FS } subject;
    size_t place; /* the target, or the first of `size` nodes */
    struct iop_synth_actor *culprit[MOST_CULPRITS];
    size_t culprits;
    unsigned side_effects;
};

static void write_subject(FILE *file, const struct plant *plant) {
    if (plant->subject == ABOUT_JOB)
        fprintf(file, "\"job\":\"%s\",", iop_actor_id(plant->culprit[0]).text);
    if (plant->subject == ABOUT_USER)
        fprintf(file, "\"user\":\"" IOP_SYNTH_USER "\",", plant->culprit[0]->job.user);
    if (plant->subject == ABOUT_TARGET)
        fprintf(file, "\"target\":\"%s\",", iop_target_name(plant->place).text);
    if (plant->subject != ABOUT_NODES)
        return;
    fputs("\"nodes\":[", file);
    for (size_t i = 0; i < (size_t)plant->size; i++)
        fprintf(file, "%s\"" IOP_SYNTH_NODE "\"", i ? "," : "", plant->place + i + 1);
    fputs("],", file);
}

static void write_label(struct iop_synth_site *site, const struct plant *plant) {
    static const char *const side_effects[] = { "heavy_io", "load_spike",  "hot_target", "io_bound",
                                                "bursty",   "unusual_run", "slow_server" };
    FILE *file = site->archive.file[IOP_SYNTH_LABELS];
    fprintf(file,
            "{\"type\":\"label\",\"rule\":\"%s\",\"variant\":\"%s\",\"fs\":\"" IOP_SYNTH_FS "\",",
            plant->rule, plant->variant);
    write_subject(file, plant);
    fprintf(file,
            "\"from\":%" PRId64 ",\"to\":%" PRId64 ",\"size\":%" PRId64
            ",\"unit\":\"%s\",\"culprits\":[",
            iop_site_time(site, plant->from) / IOP_SECOND,
            iop_site_time(site, plant->to) / IOP_SECOND, plant->size, plant->unit);
    for (size_t i = 0; i < plant->culprits; i++)
        fprintf(file, "%s\"%s\"", i ? "," : "", iop_actor_id(plant->culprit[i]).text);
    fputs("],\"also\":[", file);
    const char *comma = "";
    IOP_EACH_BIT (i, plant->side_effects) {
        fprintf(file, "%s\"%s\"", comma, side_effects[i]);
        comma = ",";
    }
    fputs("]}\n", file);
    site->synth->labels++;
}

enum { MINUTE = 60, HOUR = 3600, CALM_START = 6 * HOUR, SLOT = HOUR, EARLIER_RUNS = 5 };

struct plot {
    struct iop_synth_site *site;
    struct iop_random *random;
    int64_t usual_rate; /* of the healthy machine, in bytes per second */
    struct plant plant;
};

/* What a job must be like to take part. */
struct need {
    size_t nodes;
    bool shares_node;
    int64_t seconds; /* if set, the plant is the whole run, which lasts at least as long */
    size_t earlier_runs;
};

static size_t earlier_runs(const struct iop_synth_site *site, const struct iop_synth_actor *actor) {
    size_t count = 0;
    for (const struct iop_synth_actor *other = site->actors.item; other < actor; other++)
        count += other->program == actor->program && !other->planted && other->to < actor->from;
    return count;
}

static bool suits(const struct plot *plot, const struct iop_synth_actor *actor, struct need need) {
    const struct plant *plant = &plot->plant;
    if (actor->command || actor->planted || actor->job.nodes < need.nodes ||
        actor->shares_node != need.shares_node)
        return false;
    if (!need.seconds)
        return actor->from <= plant->from && actor->to >= plant->to;
    return labs(actor->from - plant->from) < SLOT / 2 && actor->to - actor->from >= need.seconds &&
           earlier_runs(plot->site, actor) >= need.earlier_runs;
}

/* Takes from `least` to `most` jobs as the culprits, or none. */
static bool cast(struct plot *plot, struct need need, size_t least, size_t most) {
    struct plant *plant = &plot->plant;
    size_t count = plot->site->actors.count;
    size_t first = (size_t)iop_random_between(plot->random, 0, (int64_t)count - 1);
    for (size_t i = 0; i < count && plant->culprits < most; i++)
        if (suits(plot, &plot->site->actors.item[(first + i) % count], need))
            plant->culprit[plant->culprits++] = &plot->site->actors.item[(first + i) % count];
    if (plant->culprits < least)
        return false;
    for (size_t i = 0; i < plant->culprits; i++)
        plant->culprit[i]->planted = true;
    if (need.seconds) {
        plant->from = plant->culprit[0]->from;
        plant->to = plant->culprit[0]->to;
    }
    plant->side_effects |= ALSO_UNUSUAL_RUN;
    return true;
}

static void drop(struct iop_synth_actor *actor, enum iop_counter operation) {
    IOP_EACH (phase, actor->phases)
        if (phase->operation == operation)
            phase->rate = 0;
}

static unsigned side_effects_of(const struct plot *plot, const struct iop_phase *phase) {
    unsigned load = phase->cached ? ALSO_LOAD_SPIKE : ALSO_LOAD_SPIKE | ALSO_HOT_TARGET;
    if (!iop_is_data(phase->operation))
        return load;
    unsigned effects = phase->period ? ALSO_BURSTY : ALSO_IO_BOUND | ALSO_BURSTY;
    if (phase->rate > plot->usual_rate && plot->plant.culprits == 1)
        effects |= ALSO_HEAVY_IO;
    if (phase->rate > plot->usual_rate || phase->rate / phase->request >= 1000)
        effects |= phase->target ? load : ALSO_LOAD_SPIKE;
    return effects;
}

/* Shares the phase out among the culprits, for the time of the plant. */
static void act(struct plot *plot, struct iop_phase phase) {
    struct plant *plant = &plot->plant;
    bool is_about_bytes = phase.request >= IOP_MIB;
    plant->size = is_about_bytes ? phase.rate : phase.rate / phase.request;
    plant->unit = is_about_bytes ? "B/s" : "ops/s";
    plant->side_effects |= side_effects_of(plot, &phase);
    phase.from = plant->from;
    phase.to = plant->to;
    phase.rate /= (int64_t)plant->culprits;
    for (size_t i = 0; i < plant->culprits; i++)
        *IOP_PUSH(plant->culprit[i]->phases) = phase;
}

static struct iop_phase transfer(struct plot *plot, int64_t low, int doublings) {
    struct iop_phase phase = { .request = IOP_MIB };
    phase.operation = iop_random_one_in(plot->random, 2) ? IOP_READ_BYTES : IOP_WRITE_BYTES;
    phase.rate = iop_random_scale(plot->random, low, doublings);
    return phase;
}

static bool storm(struct plot *plot, int64_t low, int doublings) {
    /* GPFS counts only the first two. */
    static const enum iop_counter operations[] = { IOP_OPENS, IOP_SETATTR, IOP_STAT, IOP_CREATE,
                                                   IOP_UNLINK };
    int64_t last = plot->site->synth->lustre ? (int64_t)IOP_COUNT_OF(operations) - 1 : 1;
    struct iop_phase phase = { .request = 1 };
    phase.operation = operations[iop_random_between(plot->random, 0, last)];
    phase.rate = iop_random_scale(plot->random, low, doublings);
    act(plot, phase);
    return true;
}

static int64_t new_user(const struct plot *plot) {
    return 1000 + (int64_t)plot->site->synth->labels;
}

static bool job_storm(struct plot *plot) {
    return cast(plot, (struct need){ 0 }, 1, 1) && storm(plot, 3000, 5);
}

static bool shared_node_storm(struct plot *plot) {
    return cast(plot, (struct need){ .shares_node = true }, 1, 1) && storm(plot, 3000, 3);
}

/* No job of the sweep reaches a thousand operations a second by itself, closes included. */
static bool user_storm(struct plot *plot) {
    struct plant *plant = &plot->plant;
    if (!cast(plot, (struct need){ 0 }, 7, MOST_CULPRITS))
        return false;
    for (size_t i = 0; i < plant->culprits; i++)
        plant->culprit[i]->job.user = new_user(plot);
    plant->subject = ABOUT_USER;
    int64_t each = iop_random_between(plot->random, 450, 850);
    act(plot, (struct iop_phase){ .operation = IOP_SETATTR,
                                  .request = 1,
                                  .rate = each * (int64_t)plant->culprits });
    return true;
}

static bool unknown_id_storm(struct plot *plot) {
    static const char *const commands[] = { "find", "rsync", "du", "python3" };
    struct plant *plant = &plot->plant;
    struct iop_synth_actor *actor = plant->culprit[plant->culprits++] =
        IOP_PUSH(plot->site->actors);
    *actor = (struct iop_synth_actor){ .command = commands[iop_random_between(plot->random, 0, 3)],
                                       .job.user = new_user(plot),
                                       .from = plant->from,
                                       .to = plant->to,
                                       .program = SIZE_MAX };
    return storm(plot, 3000, 3);
}

/* Half of them are gathered by the client's cache. */
static bool small_io(struct plot *plot) {
    if (!cast(plot, (struct need){ 0 }, 1, 1))
        return false;
    struct iop_phase phase = transfer(plot, 3000, 5);
    phase.request = 64L << iop_random_between(plot->random, 0, 6);
    phase.rate *= phase.request;
    phase.cached = iop_random_one_in(plot->random, 2);
    drop(plot->plant.culprit[0], phase.operation);
    act(plot, phase);
    return true;
}

static bool serial_io(struct plot *plot) {
    if (!cast(plot, (struct need){ .nodes = 4 }, 1, 1))
        return false;
    struct iop_phase phase = transfer(plot, 50 * IOP_MIB, 4);
    phase.first_node_only = true;
    drop(plot->plant.culprit[0], phase.operation);
    act(plot, phase);
    return true;
}

static int64_t far_above_usual(const struct plot *plot) {
    return IOP_MAX(8 * plot->usual_rate, 400 * IOP_MIB);
}

static bool heavy_io(struct plot *plot) {
    if (!cast(plot, (struct need){ .nodes = 2 }, 1, 1))
        return false;
    act(plot, transfer(plot, far_above_usual(plot), 4));
    return true;
}

static bool load_spike(struct plot *plot) {
    if (!cast(plot, (struct need){ 0 }, 5, MOST_CULPRITS))
        return false;
    plot->plant.subject = ABOUT_FS;
    act(plot, transfer(plot, far_above_usual(plot), 3));
    return true;
}

/* A file with one stripe gives its OST at least twice the whole file system's usual traffic. */
static bool hot_target(struct plot *plot) {
    if (!cast(plot, (struct need){ 0 }, 1, 1))
        return false;
    struct iop_phase phase = transfer(plot, far_above_usual(plot) / 4, 3);
    phase.target = plot->plant.place = (size_t)iop_random_between(plot->random, 1, IOP_SITE_OSTS);
    plot->plant.subject = ABOUT_TARGET;
    act(plot, phase);
    return true;
}

static bool io_bound(struct plot *plot) {
    if (!cast(plot, (struct need){ .seconds = HOUR }, 1, 1))
        return false;
    int64_t nodes = (int64_t)plot->plant.culprit[0]->job.nodes;
    act(plot, transfer(plot, nodes * 5 * IOP_MIB, 3));
    return true;
}

/* Leaves the job with checkpoints only, the first of them after one period. */
static void only_checkpoints(struct plot *plot, int64_t rate, int64_t period, int64_t on) {
    drop(plot->plant.culprit[0], IOP_READ_BYTES);
    drop(plot->plant.culprit[0], IOP_WRITE_BYTES);
    plot->plant.from += period;
    act(plot, (struct iop_phase){ .operation = IOP_WRITE_BYTES,
                                  .rate = rate,
                                  .request = 4 * IOP_MIB,
                                  .period = period,
                                  .on = on });
}

static bool bursty(struct plot *plot) {
    struct plant *plant = &plot->plant;
    if (!cast(plot, (struct need){ .nodes = 4, .seconds = 2L * HOUR }, 1, 1))
        return false;
    int64_t period =
        (plant->to - plant->from) * 2 / (2 * iop_random_between(plot->random, 4, 5) + 1);
    int64_t node_rate = iop_random_scale(plot->random, 250 * IOP_MIB, 3);
    only_checkpoints(plot, node_rate * (int64_t)plant->culprit[0]->job.nodes, period,
                     iop_random_between(plot->random, 45, 90));
    return true;
}

/* The label begins with the first checkpoint that is left out, and at least six are. */
static bool stalled(struct plot *plot) {
    struct plant *plant = &plot->plant;
    int64_t written = iop_random_between(plot->random, 5, 8), periods = written + 7;
    int64_t shortest = IOP_MAX(4 * plot->site->interval, 5L * MINUTE);
    if (!cast(plot, (struct need){ .seconds = periods * shortest }, 1, 1))
        return false;
    struct iop_synth_actor *actor = plant->culprit[0];
    int64_t period =
        iop_random_between(plot->random, shortest, (actor->to - actor->from) / periods);
    int64_t node_rate = iop_random_scale(plot->random, 20 * IOP_MIB, 3);
    plant->to = actor->from + (written + 1) * period;
    only_checkpoints(plot, node_rate * (int64_t)actor->job.nodes, period,
                     iop_random_between(plot->random, 15, 60));
    plant->from = plant->to;
    plant->to = actor->to;
    plant->size = period;
    plant->unit = "s between checkpoints";
    plant->side_effects = ALSO_UNUSUAL_RUN | ALSO_BURSTY;
    return true;
}

static int64_t bytes_of(const struct iop_synth_actor *actor) {
    int64_t bytes = 0;
    IOP_EACH (phase, actor->phases)
        if (iop_is_data(phase->operation))
            bytes += iop_phase_requests(phase, actor->to) * phase->request;
    return bytes;
}

/* It moves 15 to 120 times as much as it would have, and at least 20 GiB. */
static bool unusual_run(struct plot *plot) {
    struct plant *plant = &plot->plant;
    if (!cast(plot, (struct need){ .seconds = HOUR / 3, .earlier_runs = EARLIER_RUNS }, 1, 1))
        return false;
    int64_t bytes = IOP_MAX(15 * bytes_of(plant->culprit[0]), 20L * 1024 * IOP_MIB);
    act(plot, transfer(plot, bytes / (plant->to - plant->from), 3));
    return true;
}

static bool fail(struct plot *plot, enum iop_fault_kind kind, int64_t place, const char *unit) {
    struct plant *plant = &plot->plant;
    plant->subject = kind == IOP_FAULT_SILENT ? ABOUT_NODES : ABOUT_TARGET;
    plant->place = (size_t)place;
    plant->unit = unit;
    *IOP_PUSH(plot->site->faults) =
        (struct iop_synth_fault){ kind, plant->from, plant->to, plant->place, plant->size };
    return true;
}

static bool slow_server(struct plot *plot) {
    plot->plant.size = iop_random_scale(plot->random, 6, 4);
    return fail(plot, IOP_FAULT_SLOW, iop_random_between(plot->random, 1, IOP_SITE_TARGETS),
                "times the latency");
}

/* The first OST is left alone: it stays just short of the mark. */
static bool nearly_full(struct plot *plot) {
    plot->plant.size = iop_random_between(plot->random, 920, 995);
    return fail(plot, IOP_FAULT_FULL, iop_random_between(plot->random, 2, IOP_SITE_OSTS),
                "thousandths full");
}

static bool node_silent(struct plot *plot) {
    int64_t nodes = (int64_t)plot->site->synth->nodes;
    plot->plant.size = iop_random_one_in(plot->random, 2) ? 1 : nodes / 8;
    return fail(plot, IOP_FAULT_SILENT,
                iop_random_between(plot->random, 0, nodes - plot->plant.size), "nodes");
}

/* Each uses the target lightly, most of them since before the plant and some only from within it.
 */
static void add_victims(struct plot *plot, size_t target) {
    const struct plant *plant = &plot->plant;
    size_t count = 0;
    IOP_EACH (actor, plot->site->actors) {
        if (count == MOST_VICTIMS || actor->command || actor->planted ||
            actor->from > plant->to - 10L * MINUTE || actor->to < plant->from + 10L * MINUTE ||
            iop_random_one_in(plot->random, 2))
            continue;
        struct iop_phase phase = { .operation =
                                       iop_random_one_in(plot->random, 2) ? IOP_STAT : IOP_OPENS,
                                   .request = 1 };
        if (target <= IOP_SITE_OSTS) {
            phase = transfer(plot, 1, 1);
            phase.request = 8 * IOP_KIB << iop_random_between(plot->random, 0, 3);
        }
        phase.rate = phase.request * iop_random_scale(plot->random, 40, 2);
        phase.target = target;
        phase.first_node_only = iop_random_one_in(plot->random, 2);
        phase.from =
            IOP_MAX(actor->from,
                    plant->from + iop_random_between(plot->random, -25L * MINUTE, 5L * MINUTE));
        phase.to = plant->to + 5L * MINUTE;
        *IOP_PUSH(actor->phases) = phase;
        count++;
    }
}

static bool slow_down(struct plot *plot, size_t target) {
    struct plant *plant = &plot->plant;
    *IOP_PUSH(plot->site->faults) =
        (struct iop_synth_fault){ IOP_FAULT_SLOW, plant->from, plant->to, target,
                                  iop_random_scale(plot->random, 6, 4) };
    plant->side_effects |= ALSO_SLOW_SERVER;
    add_victims(plot, target);
    return true;
}

static bool storm_with_victims(struct plot *plot) {
    return job_storm(plot) && slow_down(plot, iop_mdt_of(plot->plant.culprit[0]));
}

static bool hot_target_with_victims(struct plot *plot) {
    return hot_target(plot) && slow_down(plot, plot->plant.place);
}

static bool slow_server_with_victims(struct plot *plot) {
    slow_server(plot);
    add_victims(plot, plot->plant.place);
    return true;
}

struct plant_kind {
    const char *rule, *variant;
    bool (*plant)(struct plot *plot); /* false if no job suits it now */
    bool needs_servers;
};

static const struct plant_kind kinds_with_victims[] = {
    { "metadata_storm", "victims", storm_with_victims, true },
    { "hot_target", "victims", hot_target_with_victims, true },
    { "slow_server", "victims", slow_server_with_victims, true },
};

/* Those that are hard to find jobs for come first. */
static const struct plant_kind usual_kinds[] = {
    { "bursty", "job", bursty, false },
    { "unusual_run", "job", unusual_run, false },
    { "stalled", "job", stalled, false },
    { "metadata_storm", "user", user_storm, false },
    { "load_spike", "many_jobs", load_spike, false },
    { "io_bound", "job", io_bound, false },
    { "serial_io", "job", serial_io, false },
    { "heavy_io", "job", heavy_io, false },
    { "metadata_storm", "job", job_storm, false },
    { "metadata_storm", "shared_node", shared_node_storm, false },
    { "small_io", "job", small_io, false },
    { "hot_target", "target", hot_target, true },
    { "metadata_storm", "unknown_id", unknown_id_storm, true },
    { "slow_server", "target", slow_server, true },
    { "nearly_full", "target", nearly_full, true },
    { "node_silent", "nodes", node_silent, false },
};

/* Tries the kinds that were planted least often, from a random one on. */
static void fill_slot(struct plot *plot, int64_t slot, size_t *times) {
    bool with_victims = plot->site->synth->victims;
    const struct plant_kind *kinds = with_victims ? kinds_with_victims : usual_kinds;
    size_t count = with_victims ? IOP_COUNT_OF(kinds_with_victims) : IOP_COUNT_OF(usual_kinds);
    int64_t from = slot + iop_random_between(plot->random, 0, 10L * MINUTE);
    int64_t to = from + iop_random_between(plot->random, 15L * MINUTE, 35L * MINUTE);
    size_t first = (size_t)iop_random_between(plot->random, 0, (int64_t)count - 1);
    first = iop_random_one_in(plot->random, 2) ? 0 : first;
    for (size_t round = 0;; round++) {
        for (size_t i = 0; i < count; i++) {
            size_t k = (first + i) % count;
            if (times[k] != round || (kinds[k].needs_servers && !plot->site->synth->lustre))
                continue;
            plot->plant = (struct plant){
                .rule = kinds[k].rule, .variant = kinds[k].variant, .from = from, .to = to
            };
            if (kinds[k].plant(plot)) {
                times[k]++;
                write_label(plot->site, &plot->plant);
                return;
            }
        }
    }
}

/* Someone is watching a live site. Its first storm begins as soon as the jobs have shown what is
 * usual for them, and a storm is the one trouble that needs no norm to be found. */
static void plant_first_storm(struct plot *plot) {
    plot->plant = (struct plant){
        .rule = "metadata_storm", .variant = "victims", .from = 30, .to = 30 + 12L * MINUTE
    };
    if (storm_with_victims(plot))
        write_label(plot->site, &plot->plant);
}

void iop_site_plant(struct iop_synth_site *site) {
    struct plot plot = { .site = site, .random = &site->random };
    size_t times[IOP_COUNT_OF(usual_kinds)] = { 0 };
    IOP_EACH (actor, site->actors)
        plot.usual_rate += bytes_of(actor);
    plot.usual_rate /= site->end;
    if (site->synth->live && site->synth->victims)
        plant_first_storm(&plot);
    for (int64_t slot = site->synth->live ? SLOT : CALM_START; slot + SLOT <= site->end;
         slot += SLOT)
        fill_slot(&plot, slot, times);
}
