#include "tools/users/history.h"

#include "runtime/base/calendar.h"
#include "runtime/base/names.h"
#include "runtime/database/load_query.h"
#include "runtime/output/best_view.h"
#include "runtime/output/ranking.h"
#include "schemas/records/metadata.h"

#define WEEK (7 * IOP_DAY)
#define FIRST_MONDAY (4 * IOP_DAY)
#define LONGEST_IN_DAYS (31 * IOP_DAY)

double iop_use_rate(const struct iop_use_sum *sum) {
    return sum->node_hours > 0 ? sum->amount / sum->node_hours : NAN;
}

double iop_node_hours_of(const struct iop_profile *profile) {
    return profile->run.nodes ? iop_count_as_real(profile->run.nodes) * profile->seconds / 3600
                              : NAN;
}

/* The local midnight at which the day or week of this time begins. */
static iop_time period_start(iop_time time, iop_time width) {
    iop_time local =
        iop_round_down(time + iop_utc_offset(time) - FIRST_MONDAY, width) + FIRST_MONDAY;
    return local - iop_utc_offset(local - iop_utc_offset(time));
}

static struct iop_history_period empty_period(iop_time start) {
    return (struct iop_history_period){ start, .outside_bytes = NAN, .outside_metadata = NAN };
}

static void make_periods(struct iop_history *history) {
    iop_time since = history->query.since, until = history->query.until;
    iop_time width = history->width = until - since > LONGEST_IN_DAYS ? WEEK : IOP_DAY;
    history->total = empty_period(since);
    for (iop_time start = period_start(since, width); start < until;
         start = period_start(start + width + width / 2, width))
        *IOP_PUSH(history->periods) = empty_period(start);
}

static struct iop_history_period *period_at(const struct iop_history *history, iop_time time) {
    size_t i = history->periods.count - 1;
    while (i > 0 && history->periods.item[i].start > time)
        i--;
    return &history->periods.item[i];
}

/* What is needed of one profile. */
struct seen {
    char *job, *cluster, *fs; /* a trace has its job's id, and no cluster */
    iop_time start, end;
    struct iop_view view;
    double node_hours, observed, use[IOP_USES];
    bool is_estimate[IOP_USES], is_flagged;
    enum iop_wait_certainty certainty;
};

struct seen_list {
    struct seen *item;
    size_t count, capacity;
};

static void take_profile(void *context, const struct iop_record *record) {
    const struct iop_profile *profile = record->profile;
    struct seen *seen = IOP_PUSH(*(struct seen_list *)context);
    bool is_estimate = !iop_profile_is_exact(profile) || profile->shared_nodes;
    *seen = (struct seen){
        .job = iop_strdup(profile->run.job),
        .fs = iop_strdup(profile->fs),
        .start = profile->run.start,
        .end = profile->run.start + iop_time_from_seconds(fmin(fmax(profile->seconds, 0), 1e10)),
        .view = iop_view_of(profile),
        .node_hours = iop_node_hours_of(profile),
        .observed = isnan(profile->observed) ? 1 : profile->observed,
        .use = { NAN, NAN, iop_metadata_count(&profile->counters, iop_side_of(profile->side)),
                 NAN },
        .is_flagged = profile->flags.count > 0,
        .certainty = iop_wait_certainty_of(profile),
    };
    seen->view.fs = seen->fs;
    char *mark = strstr(seen->job, ".trace");
    if (!iop_view_is_trace(seen->view.kind))
        seen->cluster = iop_strdup(profile->run.cluster);
    else if (mark)
        *mark = '\0';
    for (enum iop_direction d = 0; d < IOP_DIRECTIONS; d++) {
        const struct iop_transfer *transfer = &profile->transfer[d];
        double ops = iop_count_as_real(transfer->ops);
        seen->use[IOP_USE_BYTES] =
            iop_add_known(seen->use[IOP_USE_BYTES], iop_count_as_real(transfer->bytes));
        seen->use[IOP_USE_SMALL] =
            iop_add_known(seen->use[IOP_USE_SMALL], ops == 0 ? 0 : ops * transfer->small_fraction);
        seen->is_estimate[IOP_USE_BYTES] |= iop_bytes_are_estimate(profile, d);
    }
    if (seen->certainty != IOP_WAIT_UNKNOWN)
        seen->use[IOP_USE_WAIT] = iop_wait_seconds(&profile->wait);
    seen->is_estimate[IOP_USE_SMALL] = is_estimate || iop_sizes_are_estimate(profile);
    seen->is_estimate[IOP_USE_METADATA] = is_estimate;
    seen->is_estimate[IOP_USE_WAIT] = is_estimate || seen->certainty != IOP_WAIT_OWN;
}

static int compare_seen(const void *a, const void *b) {
    const struct seen *x = a, *y = b;
    int order = strcmp(x->job, y->job);
    order = order ? order : IOP_COMPARE(x->start, y->start);
    order = order ? order : iop_compare_text(x->cluster, y->cluster);
    return order ? order : strcmp(x->fs, y->fs);
}

static bool is_same_run(const struct seen *first, const struct seen *next) {
    return strcmp(first->job, next->job) == 0 &&
           (!first->cluster || !next->cluster || strcmp(first->cluster, next->cluster) == 0) &&
           (next->start == first->start || next->start + IOP_SECOND <= first->end);
}

/* Of the views of one I/O: the best, unless another knows this figure better. */
static const struct seen *source_of(const struct seen *seen, const struct iop_view *views,
                                    size_t count, size_t best, enum iop_history_figure use) {
    const struct seen *chosen = &seen[best];
    for (size_t i = 0; i < count; i++)
        if (views[i].best == &views[best] &&
            (use == IOP_USE_WAIT ? seen[i].certainty < chosen->certainty : isnan(chosen->use[use])))
            chosen = &seen[i];
    return chosen;
}

static struct iop_use_sum use_of_run(const struct seen *seen, const struct iop_view *views,
                                     size_t count, enum iop_history_figure use, double node_hours) {
    struct iop_use_sum sum = { 0 };
    for (size_t i = 0; i < count; i++) {
        const struct seen *source = source_of(seen, views, count, i, use);
        if (views[i].best != &views[i] || isnan(source->use[use]) || !(node_hours > 0))
            continue;
        sum.node_hours = fmax(sum.node_hours, node_hours * source->observed);
        if (iop_is_shared_fs(views[i].place)) {
            sum.amount += source->use[use];
            sum.is_estimate |= source->is_estimate[use];
        }
    }
    return sum;
}

static void add_period(struct iop_history_period *to, const struct iop_history_period *run) {
    to->jobs += run->jobs;
    to->flagged += run->flagged;
    to->node_hours += run->node_hours;
    for (enum iop_history_figure use = 0; use < IOP_USES; use++) {
        to->use[use].amount += run->use[use].amount;
        to->use[use].node_hours += run->use[use].node_hours;
        to->use[use].is_estimate |= run->use[use].is_estimate;
    }
}

static void add_run(struct iop_history *history, const struct seen *seen, size_t count) {
    struct iop_view *views = iop_alloc(count * sizeof *views);
    struct iop_history_period run = { .jobs = 1 };
    for (size_t i = 0; i < count; i++) {
        views[i] = seen[i].view;
        run.flagged |= seen[i].is_flagged;
        run.node_hours = fmax(run.node_hours, seen[i].node_hours);
    }
    iop_choose_views(views, count);
    for (enum iop_history_figure use = 0; use < IOP_USES; use++)
        run.use[use] = use_of_run(seen, views, count, use, run.node_hours);
    add_period(period_at(history, seen->start), &run);
    add_period(&history->total, &run);
    free(views);
}

static int read_jobs(struct iop_history *history, const struct iop_database *db,
                     struct iop_error *err) {
    struct seen_list all = { 0 };
    struct iop_query query = history->query;
    query.began = true;
    int rc = iop_database_query(db, IOP_PROFILE, &query, &(struct iop_output){ take_profile, &all },
                                &(uint64_t){ 0 }, err);
    IOP_SORT(all, compare_seen);
    for (size_t first = 0, end = 0; first < all.count; first = end) {
        while (end < all.count && is_same_run(&all.item[first], &all.item[end]))
            end++;
        add_run(history, &all.item[first], end - first);
    }
    IOP_EACH (seen, all) {
        free(seen->job);
        free(seen->cluster);
        free(seen->fs);
    }
    free(all.item);
    return rc;
}

/* One file system in one period. Its two sides see the same I/O, so only the greater counts. */
struct outside_sum {
    const char *fs;
    struct iop_history_period *period;
    double bytes[2], metadata[2];
};

struct outside_reader {
    struct iop_history *history;
    IOP_VECTOR(struct outside_sum) sums;
};

static struct iop_outside_io *place_of(struct iop_history *history, const struct iop_load *load,
                                       const char *host) {
    IOP_EACH (place, history->outside)
        if (strcmp(place->fs, load->fs) == 0 && strcmp(place->side, load->side) == 0 &&
            iop_compare_text(place->host, host) == 0)
            return place;
    struct iop_outside_io *place = IOP_PUSH(history->outside);
    *place =
        (struct iop_outside_io){ iop_strdup(load->fs), iop_strdup(load->side), iop_strdup(host),
                                 load->start,          .bytes = { NAN, NAN },  .metadata = NAN };
    return place;
}

static struct outside_sum *sum_of(struct outside_reader *reader, const char *fs, iop_time time) {
    struct iop_history_period *period = period_at(reader->history, time);
    for (size_t i = reader->sums.count; i-- > 0 && reader->sums.item[i].period == period;)
        if (strcmp(reader->sums.item[i].fs, fs) == 0)
            return &reader->sums.item[i];
    struct outside_sum *sum = IOP_PUSH(reader->sums);
    *sum = (struct outside_sum){ fs, period, { NAN, NAN }, { NAN, NAN } };
    return sum;
}

static void take_load(void *context, const struct iop_load *load) {
    static const enum iop_counter bytes[] = { IOP_READ_BYTES, IOP_WRITE_BYTES };
    struct outside_reader *reader = context;
    const struct iop_contributor *ids = load->unknown_ids.items;
    enum iop_side side = iop_side_of(load->side);
    for (size_t i = 0; i < load->unknown_ids.count; i++) {
        if (iop_compare_text(ids[i].user, reader->history->query.user) != 0 ||
            !iop_is_shared_fs(load->fs))
            continue;
        struct iop_outside_io *place = place_of(reader->history, load, ids[i].host);
        struct outside_sum *sum = sum_of(reader, place->fs, load->start);
        double metadata = iop_metadata_count(&ids[i].counters, side);
        place->last = load->end;
        place->metadata = iop_add_known(place->metadata, metadata);
        sum->metadata[side] = iop_add_known(sum->metadata[side], metadata);
        for (enum iop_direction d = 0; d < IOP_DIRECTIONS; d++) {
            double amount =
                iop_count_as_real(iop_counters_get(&ids[i].counters, bytes[d], IOP_NO_COUNT));
            place->bytes[d] = iop_add_known(place->bytes[d], amount);
            sum->bytes[side] = iop_add_known(sum->bytes[side], amount);
        }
    }
}

static void add_outside(struct iop_history_period *period, const struct outside_sum *sum) {
    period->outside_bytes =
        iop_add_known(period->outside_bytes, fmax(sum->bytes[0], sum->bytes[1]));
    period->outside_metadata =
        iop_add_known(period->outside_metadata, fmax(sum->metadata[0], sum->metadata[1]));
}

static int read_outside(struct iop_history *history, const struct iop_database *db,
                        struct iop_error *err) {
    struct outside_reader reader = { history, .sums = { 0 } };
    int rc = iop_load_read_unknown_ids(db, history->query.user, history->query.since,
                                       history->query.until, take_load, &reader, err);
    IOP_EACH (sum, reader.sums) {
        add_outside(sum->period, sum);
        add_outside(&history->total, sum);
    }
    free(reader.sums.item);
    return rc;
}

int iop_history_read(struct iop_history *history, const struct iop_database *db,
                     struct iop_error *err) {
    struct iop_query alerts = history->query;
    alerts.each_alert_once = true;
    make_periods(history);
    int rc = read_jobs(history, db, err);
    rc = rc ? rc : iop_record_list_read(&history->alerts, db, IOP_ALERT, &alerts, err);
    IOP_EACH (record, history->alerts)
        period_at(history, record->alert->time)->alerts++;
    history->total.alerts = history->alerts.count;
    return rc || history->is_account ? rc : read_outside(history, db, err);
}

void iop_history_free(struct iop_history *history) {
    IOP_EACH (place, history->outside) {
        free(place->fs);
        free(place->side);
        free(place->host);
    }
    free(history->outside.item);
    free(history->periods.item);
    iop_record_list_free(&history->alerts);
}
