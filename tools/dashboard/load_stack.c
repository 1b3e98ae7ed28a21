/* Divides a history's bins among the jobs and unknown ids that its records list. */
#include "runtime/base/units.h"
#include "runtime/database/load_query.h"
#include "tools/dashboard/load_history.h"

/* A record to read, and for how many like it it stands. */
struct pick {
    const struct iop_interval *span;
    double weight[IOP_RANKINGS];
};

/* What one loader did in one bin. */
struct part {
    struct iop_loader *who;
    size_t bin;
    double amount[IOP_RANKINGS];
    bool is_estimate;
};

struct stack {
    struct iop_load_history *history;
    const struct iop_chart_bins *bins;
    IOP_VECTOR(struct pick) picks;
    IOP_VECTOR(struct part) parts;
    struct iop_map loaders;
    size_t next_pick;
};

static double amount_in(const struct iop_interval *span, size_t ranking) {
    return span->rate[ranking] > 0 ? span->rate[ranking] * iop_seconds(span->end - span->start) : 0;
}

/* The draws are evenly spaced in the bin's load, not in its time. So a short storm is found, and
 * each draw stands for an equal part of the load. */
static void draw_from(struct stack *stack, const struct iop_interval *spans, size_t count,
                      size_t draws) {
    double step[IOP_RANKINGS] = { 0 }, passed[IOP_RANKINGS] = { 0 };
    for (size_t i = 0; i < count; i++)
        for (size_t by = 0; by < IOP_RANKINGS; by++)
            step[by] += amount_in(&spans[i], by) / (double)draws;
    for (size_t i = 0; i < count; i++) {
        struct pick pick = { .span = &spans[i] };
        bool is_drawn = false;
        for (size_t by = 0; by < IOP_RANKINGS; by++) {
            double steps = step[by] > 0 ? amount_in(&spans[i], by) / step[by] : 0;
            double hits = round(passed[by] + steps) - round(passed[by]);
            passed[by] += steps;
            pick.weight[by] = hits > 0 ? hits / steps : 0;
            is_drawn |= hits > 0;
        }
        if (is_drawn)
            *IOP_PUSH(stack->picks) = pick;
    }
}

static void pick_records(struct stack *stack, size_t budget) {
    const struct iop_interval *spans = stack->history->intervals.item;
    size_t count = stack->history->intervals.count, end = 0;
    size_t draws = IOP_MAX(budget / stack->bins->count / IOP_RANKINGS, 1);
    for (size_t first = 0; first < count; first = end) {
        size_t bin = iop_bin_at(stack->bins, spans[first].start);
        while (end < count && iop_bin_at(stack->bins, spans[end].start) == bin)
            end++;
        if (count > budget && end - first > draws * IOP_RANKINGS) {
            stack->history->sampled = true;
            draw_from(stack, spans + first, end - first, draws);
            continue;
        }
        for (size_t i = first; i < end; i++)
            *IOP_PUSH(stack->picks) = (struct pick){ &spans[i], { 1, 1, 1 } };
    }
}

static struct iop_loader *loader_of(struct stack *stack, const struct iop_contributor *listed,
                                    bool unknown) {
    char *key = iop_format("%d%s %s", unknown, listed->job, listed->cluster ? listed->cluster : "");
    struct iop_loader *who = iop_map_get(&stack->loaders, key, strlen(key));
    if (!who) {
        who = *IOP_PUSH(stack->history->loaders) = iop_alloc(sizeof *who);
        *who = (struct iop_loader){ iop_strdup(listed->job), iop_strdup(listed->user),
                                    iop_strdup(listed->program), .unknown = unknown };
        iop_map_put(&stack->loaders, key, strlen(key), who);
    }
    free(key);
    return who;
}

static struct part *part_of(struct stack *stack, struct iop_loader *who, size_t bin) {
    if (who->last_part == 0 || stack->parts.item[who->last_part - 1].bin != bin) {
        *IOP_PUSH(stack->parts) = (struct part){ .who = who, .bin = bin };
        who->last_part = stack->parts.count;
    }
    return &stack->parts.item[who->last_part - 1];
}

static void add_listed(struct stack *stack, const struct pick *pick,
                       const struct iop_contributor *listed, bool unknown) {
    const struct iop_interval *span = pick->span;
    struct iop_loader *who = loader_of(stack, listed, unknown);
    size_t last = iop_bin_at(stack->bins, span->end - 1);
    for (size_t bin = iop_bin_at(stack->bins, span->start); bin <= last; bin++) {
        struct part *part = part_of(stack, who, bin);
        part->is_estimate |= listed->estimate;
        double inside = iop_bin_overlap(stack->bins, bin, span) / span->seconds;
        for (enum iop_ranking by = 0; by < IOP_RANKINGS; by++) {
            double amount = fmax(iop_ranked_count(&listed->counters, stack->history->side, by), 0) *
                            pick->weight[by] * inside;
            part->amount[by] += amount;
            who->amount[by] += amount;
            who->estimated[by] += listed->estimate ? amount : 0;
        }
    }
}

static void add_list(struct stack *stack, const struct pick *pick, struct iop_list list,
                     bool unknown) {
    const struct iop_contributor *listed = list.items;
    for (size_t i = 0; i < list.count; i++)
        if (listed[i].job)
            add_listed(stack, pick, &listed[i], unknown);
}

static void add_lists(void *context, const struct iop_load *load) {
    struct stack *stack = context;
    while (stack->next_pick + 1 < stack->picks.count &&
           stack->picks.item[stack->next_pick].span->start < load->start)
        stack->next_pick++;
    add_list(stack, &stack->picks.item[stack->next_pick], load->jobs, false);
    add_list(stack, &stack->picks.item[stack->next_pick], load->unknown_ids, true);
}

static struct iop_loader_rates *stacked_as(struct iop_load_history *history,
                                           const struct iop_loader *who) {
    for (size_t i = 0; i < history->stacked_count; i++)
        if (history->stacked[i].who == who)
            return &history->stacked[i];
    return NULL;
}

/* The rankings take turns, so that a job has one colour in all charts. */
static void choose_stacked(struct iop_load_history *history) {
    for (size_t turn = 0; turn < (size_t)IOP_MOST_STACKED * IOP_RANKINGS; turn++) {
        static const size_t order[IOP_RANKINGS] = { IOP_BY_BYTES, IOP_BY_META, IOP_BY_OPS };
        size_t by = order[turn % IOP_RANKINGS];
        const struct iop_loader *best = NULL;
        IOP_EACH (who, history->loaders)
            if ((*who)->prominence[by] > (best ? best->prominence[by] : 0) &&
                !stacked_as(history, *who))
                best = *who;
        if (!best || history->stacked_count == IOP_MOST_STACKED)
            continue;
        struct iop_loader_rates *stacked = &history->stacked[history->stacked_count++];
        stacked->who = best;
        for (size_t i = 0; i < IOP_RANKINGS; i++)
            for (size_t bin = 0; bin < IOP_MOST_BINS; bin++)
                stacked->rate[i][bin] = isnan(history->rate[i][bin]) ? NAN : 0;
    }
}

static void place_part(struct iop_load_history *history, const struct part *part) {
    struct iop_loader_rates *stacked = stacked_as(history, part->who);
    for (size_t by = 0; by < IOP_RANKINGS; by++) {
        double all = history->rate[by][part->bin];
        if (!(all > 0))
            continue;
        double rate = part->amount[by] / history->seconds[by][part->bin];
        struct iop_leader *leader = &history->leader[by][part->bin];
        if (stacked)
            stacked->rate[by][part->bin] += rate;
        if (rate / all > leader->share)
            *leader = (struct iop_leader){ part->who, rate / all, part->is_estimate };
    }
}

int iop_load_history_stack(struct iop_load_history *history, const struct iop_chart_bins *bins,
                           size_t budget, const struct iop_database *db, struct iop_error *err) {
    struct stack stack = { .history = history, .bins = bins };
    IOP_VECTOR(iop_time) starts = { 0 };
    pick_records(&stack, budget);
    IOP_EACH (pick, stack.picks)
        *IOP_PUSH(starts) = pick->span->start;
    int rc = iop_load_read_contributors(db, history->fs, history->side, starts.item, starts.count,
                                        add_lists, &stack, err);
    free(starts.item);
    IOP_EACH (part, stack.parts)
        for (size_t by = 0; by < IOP_RANKINGS; by++)
            part->who->prominence[by] += part->amount[by] * part->amount[by];
    choose_stacked(history);
    IOP_EACH (part, stack.parts)
        place_part(history, part);
    free(stack.picks.item);
    free(stack.parts.item);
    iop_map_free(&stack.loaders);
    return rc;
}
