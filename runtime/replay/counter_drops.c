#include "runtime/replay/counter_drops.h"

#include "runtime/base/memory.h"

#include <inttypes.h>

struct count {
    uint64_t steps, faults; /* of single series */
    uint64_t times;         /* with a fault, since one restart makes all of a node's series fall */
    iop_time last;
};

struct drop_tally {
    const struct iop_name *node, *fs;
    enum iop_side side;
    struct count drops;     /* among the steps with a change: idle ones would hide them */
    struct count conflicts; /* second readings of one time, among all */
    const char *file;
};

struct iop_node_drops {
    IOP_VECTOR(struct drop_tally) tallies;
    size_t last_found;
};

__attribute__((noinline)) static struct drop_tally *add_tally(struct iop_counter_drops *drops,
                                                              const struct iop_reading *reading) {
    struct iop_node_drops *node = &IOP_AT(drops->nodes, reading->node->id);
    struct drop_tally *tally = IOP_PUSH(node->tallies);
    *tally = (struct drop_tally){ reading->node, reading->fs, reading->side, .file = NULL };
    return tally;
}

static inline struct drop_tally *tally_of(struct iop_counter_drops *drops,
                                          const struct iop_reading *reading) {
    struct iop_node_drops *node = &IOP_AT(drops->nodes, reading->node->id);
    IOP_EACH_FROM (tally, node->tallies, node->last_found)
        if (tally->fs == reading->fs && tally->side == reading->side)
            return tally;
    return add_tally(drops, reading);
}

static bool has_changed(const struct iop_counters *increase) {
    IOP_EACH_BIT (i, increase->present)
        if (increase->value[i])
            return true;
    return false;
}

static void count_step(struct count *count, bool is_fault, iop_time time) {
    count->steps++;
    count->faults += is_fault;
    count->times += is_fault && time != count->last;
    count->last = is_fault ? time : count->last;
}

void iop_counter_drops_note(struct iop_counter_drops *drops, const struct iop_reading *reading,
                            enum iop_step step, const struct iop_sample *sample, const char *file) {
    if (step != IOP_STEP_SAMPLE && step != IOP_STEP_CONFLICT)
        return;
    struct drop_tally *tally = tally_of(drops, reading);
    bool conflicts = step == IOP_STEP_CONFLICT;
    /* Counters that tell when they began prove their restarts. */
    bool fell = !conflicts && sample->reset && !reading->epoch && !reading->age;
    count_step(&tally->conflicts, conflicts, reading->time);
    if (fell || (!conflicts && has_changed(&sample->counters)))
        count_step(&tally->drops, fell, reading->time);
    tally->file = fell || conflicts ? file : tally->file;
}

void iop_counter_drops_note_steady(struct iop_counter_drops *drops,
                                   const struct iop_reading *reading, bool has_risen) {
    struct drop_tally *tally = tally_of(drops, reading);
    tally->conflicts.steps++;
    tally->drops.steps += has_risen;
}

/* Amounts that vary at random fall at every second step. */
static bool is_too_many(const struct count *count, bool is_given) {
    return is_given ? count->times >= 2 && 10 * count->faults > count->steps
                    : count->times >= 3 && 4 * count->faults > count->steps;
}

/* One node among many may well crash a few times in a row. */
static int check_tally(const struct drop_tally *tally, bool is_given, bool is_rare,
                       struct iop_error *err) {
    const char *advice =
        is_given ? "if the files' paths name the nodes, say where, as in --node logs/%n/"
                 : "a table with several series for one node needs a column device or job";
    if (is_too_many(&tally->conflicts, is_given))
        return iop_fail(err,
                        "%s: %s has different counters on %s for one time, %" PRIu64
                        " times, as if several nodes had been taken for one; %s",
                        tally->file, tally->node->text, tally->fs->text, tally->conflicts.times,
                        advice);
    if (!is_too_many(&tally->drops, is_given) || (is_rare && !is_given && tally->drops.times < 10))
        return 0;
    return iop_fail(err,
                    "%s: the counters of %s on %s fell in %" PRIu64 " of their %" PRIu64
                    " changes, which is too often for restarts. They may be amounts per interval, "
                    "which a table gives with the columns t0 and t1 in place of time. Or they are "
                    "those of several nodes; %s",
                    tally->file, tally->node->text, tally->fs->text, tally->drops.faults,
                    tally->drops.steps, advice);
}

int iop_counter_drops_check(const struct iop_counter_drops *drops, const char *given,
                            struct iop_error *err) {
    size_t changing = 0, falling = 0;
    IOP_EACH (node, drops->nodes) {
        IOP_EACH (tally, node->tallies) {
            changing += tally->drops.steps > 0;
            falling += tally->drops.faults > 0;
        }
    }
    IOP_EACH (node, drops->nodes)
        IOP_EACH (tally, node->tallies)
            if (check_tally(tally, iop_compare_text(given, tally->node->text) == 0,
                            2 * falling < changing, err) != 0)
                return -1;
    return 0;
}

void iop_counter_drops_free(struct iop_counter_drops *drops) {
    IOP_EACH (node, drops->nodes)
        free(node->tallies.item);
    free(drops->nodes.item);
    *drops = (struct iop_counter_drops){ 0 };
}
