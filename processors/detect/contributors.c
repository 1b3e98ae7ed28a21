#include "processors/detect/contributors.h"

#include "runtime/base/calendar.h"
#include "runtime/base/units.h"

#include <math.h>

enum { MOST_LISTED = 20, MOST_TOLD = 5 };

/* Healthy jobs start and vary all the time. So a job is named only if it has this much of the
 * greatest job's rise, and this much of the whole. */
static const double of_greatest = 0.25, of_whole = 0.005;
/* A job came with the trouble if it had this much of its present rate in the first sample. */
static const double at_onset = 0.1;

struct load_rise {
    struct iop_party party; /* its share is a rate at first */
    double rate;            /* in the step at hand */
    bool is_late;
    const struct iop_run_row *run; /* NULL for an id that is no job */
    const char *node, *candidates; /* of a node whose load has no job's name */
};

static int64_t value_at(const struct iop_detect_step *step, iop_time time) {
    return time / step->length / IOP_STEPS_PER_VALUE;
}

void iop_remember_loads(const struct iop_detect_step *step, bool ends_value) {
    size_t value = (size_t)value_at(step, step->from);
    IOP_EACH (source, step->sources)
        for (size_t i = 0; i < IOP_LOADS; i++)
            (*source)->recent[value % IOP_RECENT_VALUES][i] += (*source)->rate[i];
    if (ends_value)
        IOP_EACH (source, step->side_state->sources.all)
            memset((*source)->recent[(value + 1) % IOP_RECENT_VALUES], 0,
                   sizeof *(*source)->recent);
}

/* The source's mean rate in the values that it remembers from before the trouble. */
static double rate_before(const struct iop_detect_step *step, const struct iop_load_source *source,
                          size_t measure, iop_time since) {
    int64_t first = IOP_MAX(0, value_at(step, step->from) - IOP_RECENT_VALUES + 1);
    int64_t count = value_at(step, since) - first;
    double sum = 0;
    for (int64_t value = first; value < first + count; value++)
        sum += source->recent[value % IOP_RECENT_VALUES][measure];
    return count > 0 ? sum / (double)(count * IOP_STEPS_PER_VALUE) : (double)INFINITY;
}

/* Its rate from that time to the end of that value; infinite if that is not known. */
static double rate_at(const struct iop_detect_step *step, const struct iop_load_source *source,
                      size_t measure, iop_time time) {
    int64_t value = value_at(step, time), age = value_at(step, step->from) - value;
    int64_t steps = IOP_STEPS_PER_VALUE - time / step->length % IOP_STEPS_PER_VALUE;
    return age > 0 && age < IOP_RECENT_VALUES
               ? source->recent[value % IOP_RECENT_VALUES][measure] / (double)steps
               : (double)INFINITY;
}

/* What it did at one target before is not kept, but was at most that target's usual load. */
static struct load_rise rise_of(const struct iop_evaluation *it,
                                const struct iop_load_source *source, struct iop_worst load,
                                int64_t place) {
    const struct iop_detect_step *step = it->step;
    iop_time since = it->episode->side[it->seen.side].since;
    struct iop_party party = { source->id, source->user, 0 };
    const struct iop_run_row *run =
        source->kind == IOP_LOAD_SOURCE_RUN ? iop_run_at(step->runs, source->number) : NULL;
    if (run)
        party.job = run->facts.job;
    IOP_EACH_SAMPLE_OF (rated, source)
        if (place == IOP_EVERYWHERE || rated->place == place)
            party.share += rated->rate[load.which] * iop_own_part(step, rated);
    double rate = party.share;
    bool is_late = rate_at(step, source, load.which, since) < at_onset * party.share;
    /* A checkpoint that falls on the moment of the alert was not there halfway. */
    iop_time halfway = iop_round_down((since + step->to) / 2, IOP_STEPS_PER_VALUE * step->length);
    double lasting =
        fmin(party.share, 2 * rate_at(step, source, load.which, IOP_MAX(halfway, since)));
    party.share = fmax(0, lasting - fmin(rate_before(step, source, load.which, since), load.usual));
    bool is_node = source->kind == IOP_LOAD_SOURCE_PLACE && it->seen.side == IOP_CLIENT;
    return (struct load_rise){ party,
                               rate,
                               is_late,
                               run,
                               is_node ? iop_step_place(step, source->number)->text : NULL,
                               is_node ? source->first->label : NULL };
}

static int compare_rises(const void *a, const void *b) {
    const struct iop_party *x = &((const struct load_rise *)a)->party,
                           *y = &((const struct load_rise *)b)->party;
    int order = IOP_COMPARE(llround(y->share * 1e9), llround(x->share * 1e9));
    order = order ? order : iop_compare_text(x->job, y->job);
    return order ? order
                 : iop_compare_text(((const struct load_rise *)a)->node,
                                    ((const struct load_rise *)b)->node);
}

static char *describe(const struct load_rise *named, size_t count) {
    struct iop_buffer text = { 0 };
    for (size_t i = 0; i < IOP_MIN(count, MOST_TOLD); i++)
        iop_buffer_printf(&text, "%s%s%s (%s)", i ? ", " : " The rise in load comes mostly from ",
                          named[i].node ? "node " : "",
                          named[i].node ? named[i].node : named[i].party.job,
                          iop_percent_label(named[i].party.share).text);
    iop_buffer_puts(&text, count ? "." : "");
    return iop_buffer_text(&text);
}

static void list_in_alert(struct iop_evaluation *it, const struct load_rise *named, size_t count) {
    struct iop_party *parties = iop_alloc(MOST_LISTED * sizeof *parties);
    struct iop_buffer candidates = { 0 };
    size_t jobs = 0;
    for (const struct load_rise *rise = named; rise < named + count; rise++) {
        if (rise->candidates)
            iop_buffer_puts(&candidates, rise->candidates);
        if (rise->party.job && jobs == 0)
            it->alert.lustre_id = iop_servers_id_for(it->step, rise->run, rise->party.job);
        if (rise->party.job)
            parties[jobs++] = rise->party;
    }
    it->alert.contributors = (struct iop_list){ parties, jobs };
    if (candidates.size > 0)
        it->alert.candidates = iop_candidates_of(iop_buffer_text(&candidates));
    iop_buffer_free(&candidates);
}

char *iop_name_contributors(struct iop_evaluation *it, struct iop_worst load, int64_t place,
                            bool with_latecomers) {
    struct load_rise named[MOST_LISTED];
    IOP_VECTOR(struct load_rise) rises = { 0 };
    double whole = 0, left_out = 0;
    size_t count = 0;
    IOP_EACH (source, it->step->sources) {
        struct load_rise rise = rise_of(it, *source, load, place);
        if (rise.is_late && !with_latecomers) {
            left_out += rise.rate;
        } else if (rise.party.share > 0) {
            *IOP_PUSH(rises) = rise;
            whole += rise.party.share;
        }
    }
    bool is_over = iop_verdict_on(load.value - left_out, load.limit) == IOP_TROUBLE;
    IOP_EACH (rise, rises)
        rise->party.share /= fmax(whole, load.value - left_out - load.usual);
    IOP_SORT(rises, compare_rises);
    IOP_EACH (rise, rises)
        if (is_over && count < MOST_LISTED && (rise->party.job || rise->node) &&
            rise->party.share >= fmax(of_greatest * rises.item->party.share, of_whole))
            named[count++] = *rise;
    list_in_alert(it, named, count);
    free(rises.item);
    return is_over ? describe(named, count)
                   : iop_strdup(" The load was not unusually high as this began, so no job is "
                                "blamed.");
}
