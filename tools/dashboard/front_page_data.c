#include "tools/dashboard/front_page_data.h"

#include "runtime/base/calendar.h"
#include "tools/query/query_flags.h"

enum { LIVE_BUDGET = 3000 };
#define LONGEST_RANGE (400 * IOP_DAY)

const char *const iop_front_rankings[] = { "bytes", "ops", "meta", NULL };

const struct iop_option iop_front_parameters[] = {
    { IOP_OPTION(iop_front_request, fs, TEXT) },
    { IOP_OPTION(iop_front_request, since, TIME) },
    { IOP_OPTION(iop_front_request, until, TIME) },
    { IOP_OPTION(iop_front_request, last, DURATION), .fallback = "6h", .min = IOP_SECOND,
      .max = LONGEST_RANGE },
    { IOP_OPTION(iop_front_request, at, TEXT) },
    { IOP_OPTION(iop_front_request, within, DURATION), .max = LONGEST_RANGE },
    { IOP_OPTION(iop_front_request, side, TEXT), .check = iop_check_side },
    { IOP_OPTION(iop_front_request, by, CHOICE), .choices = iop_front_rankings },
    { 0 },
};

const struct iop_form_field iop_front_form[] = {
    { "fs", "File system", .input = IOP_INPUT_HIDDEN },
    { "last", "The last", .input = IOP_INPUT_HIDDEN },
    { "since", "From", .hint = "7d, or a date and time", IOP_INPUT_TIME },
    { "until", "Until", .hint = "the newest data", IOP_INPUT_TIME },
    { "at", "Who was it at", .hint = "03:12, or a date and time", IOP_INPUT_QUESTION },
    { 0 },
};

static bool is_in_range(const struct iop_front *front, iop_time at) {
    return at + front->request.within >= front->since && at < front->until;
}

/* A range that was typed stays, and a time of day is the last one in it. Any other range moves. */
static int choose_moment(struct iop_front *front, iop_time present, struct iop_error *err) {
    const struct iop_front_request *request = &front->request;
    iop_time at = IOP_NO_TIME;
    bool is_fixed = request->since != IOP_NO_TIME || request->until != IOP_NO_TIME;
    int rc = iop_parse_typed_moment(request->at, present, &at, err);
    if (rc == 0 && is_fixed && !is_in_range(front, at))
        rc = iop_parse_typed_moment(request->at, front->until - 1, &at, err);
    if (rc == 0 && is_fixed && !is_in_range(front, at))
        rc = iop_fail(err, "\"%.60s\" is not in the range from %s until %s", request->at,
                      iop_zoned_time_label(front->since).text,
                      iop_zoned_time_label(front->until).text);
    front->at = at;
    return rc ? iop_fail_at(err, "at") : 0;
}

static void choose_range(struct iop_front *front, iop_time oldest, iop_time interval) {
    const struct iop_front_request *request = &front->request;
    iop_time end = front->newest == IOP_NO_TIME ? front->now : front->newest;
    iop_time silence = front->now - end;
    if (front->is_stale && silence < request->last / 2)
        end = front->now;
    front->until = request->until != IOP_NO_TIME ? request->until : end;
    front->since = request->since != IOP_NO_TIME ? request->since : front->until - request->last;
    if (front->since >= front->until)
        front->until = front->since + request->last;
    iop_time length = IOP_MIN(front->until - front->since, LONGEST_RANGE);
    front->since = front->until - length;
    if (front->at != IOP_NO_TIME && !is_in_range(front, front->at))
        front->until = IOP_MIN(front->at + length / 2, IOP_MAX(end, front->at + interval));
    front->since = IOP_MAX(front->until - length, 0);
    if ((request->since == IOP_NO_TIME || request->incident) && oldest > front->since &&
        oldest < front->until && (front->at == IOP_NO_TIME || front->at >= oldest))
        front->since = oldest;
    if (request->incident && end > front->since && end < front->until)
        front->until = IOP_MAX(end, request->incident->end);
}

/* A click means the peak that was seen in the bin. */
static void find_peak(struct iop_front *front) {
    const struct iop_front_request *request = &front->request;
    iop_time from = front->at;
    double highest = -1;
    IOP_EACH (history, front->histories) {
        if (request->side && strcmp(request->side, (*history)->side) != 0)
            continue;
        IOP_EACH (span, (*history)->intervals)
            if (span->start >= from && span->start < from + request->within &&
                span->rate[request->by] > highest) {
                highest = span->rate[request->by];
                front->at = span->start;
            }
    }
}

/* A replay's last interval often has only those nodes that happened to be read late. Live load has
 * waited for its nodes, so those that it lacks are silent, which must not be hidden. */
static iop_time latest_moment(const struct iop_front *front,
                              const struct iop_load_history *history) {
    if (history->intervals.count == 0)
        return IOP_NO_TIME;
    const struct iop_interval *first = history->intervals.item;
    const struct iop_interval *last = first + history->intervals.count - 1, *best = last;
    iop_time patience = IOP_SILENT_AFTER + last->end - last->start;
    if (last->end + patience < IOP_MIN(front->until, front->newest))
        return IOP_NO_TIME;
    for (const struct iop_interval *span = last;
         !front->is_live && span-- > first && span->end + patience > last->end;)
        if (span->heard * 0.9 > best->heard)
            best = span;
    return best->start;
}

static int read_details(struct iop_front *front, struct iop_load_history *history,
                        const struct iop_database *db, struct iop_error *err) {
    size_t budget = front->request.budget ? front->request.budget : LIVE_BUDGET;
    iop_time at = front->at != IOP_NO_TIME ? front->at : latest_moment(front, history);
    const struct iop_query query = {
        .fs = history->fs, .side = history->side, .since = at, .until = at + 1, .detail = true
    };
    if (at != IOP_NO_TIME && iop_record_list_read(&front->moments, db, IOP_LOAD, &query, err) != 0)
        return -1;
    return iop_load_history_stack(history, &front->histories.bins, budget / front->histories.count,
                                  db, err);
}

static int read_fullness(struct iop_front *front, const struct iop_database *db,
                         struct iop_error *err) {
    const struct iop_query query = { .fs = front->request.fs,
                                     .since = front->since - IOP_DAY,
                                     .until = iop_front_end(front),
                                     .detail = true };
    return iop_record_list_read(&front->fullness, db, IOP_FULLNESS, &query, err);
}

int iop_front_read(struct iop_front *front, const struct iop_database *db,
                   const struct iop_front_request *request, struct iop_error *err) {
    struct iop_newest_load newest;
    double oldest = NAN;
    *front = (struct iop_front){
        .request = *request, .now = iop_wall_clock(), .newest = IOP_NO_TIME, .at = IOP_NO_TIME
    };
    if (iop_find_newest_load(&newest, db, front->now, err) != 0 ||
        iop_load_first_start(db, &oldest, err) != 0)
        return -1;
    front->newest = newest.end;
    front->is_live = newest.is_live;
    front->is_stale = newest.is_stale;
    front->histories.oldest = isnan(oldest) ? 0 : iop_time_from_seconds(oldest);
    choose_range(front, front->histories.oldest, newest.interval);
    if (request->at) {
        if (choose_moment(front, newest.present, err) != 0)
            return IOP_EXIT_USAGE;
        choose_range(front, front->histories.oldest, newest.interval);
    }
    front->is_cut_off =
        front->is_stale && iop_front_is_latest(front) &&
        (request->until == IOP_NO_TIME || request->until > newest.end + newest.patience);
    front->histories.due = front->is_stale || front->newest == IOP_NO_TIME
                               ? front->now
                               : front->newest - IOP_SILENT_AFTER;
    front->histories.bins = iop_bins_over(front->since, front->until, newest.interval);
    front->histories.fs = request->fs;
    if (iop_load_histories_read(&front->histories, db, err) != 0)
        return -1;
    if (front->at != IOP_NO_TIME)
        find_peak(front);
    IOP_EACH (history, front->histories)
        if (read_details(front, *history, db, err) != 0)
            return -1;
    if (request->incident) {
        iop_record_list_add(&front->incidents,
                            &(struct iop_record){ IOP_INCIDENT, .incident = request->incident });
        return 0;
    }
    return read_fullness(front, db, err) ? -1 : iop_front_read_alerts(front, db, err);
}

void iop_front_free(struct iop_front *front) {
    iop_load_histories_free(&front->histories);
    iop_record_list_free(&front->moments);
    iop_record_list_free(&front->fullness);
    iop_record_list_free(&front->firing);
    iop_record_list_free(&front->changes);
    iop_record_list_free(&front->incidents);
    for (enum iop_front_group group = 0; group < IOP_ALERT_GROUPS; group++)
        iop_alert_list_free(&front->worst[group]);
}

bool iop_front_is_latest(const struct iop_front *front) {
    return front->at == IOP_NO_TIME && front->until >= front->newest;
}

iop_time iop_front_end(const struct iop_front *front) {
    bool is_fixed = front->request.until != IOP_NO_TIME || front->until < front->newest;
    return is_fixed ? front->until : IOP_NO_TIME;
}

const struct iop_load *iop_front_moment(const struct iop_front *front,
                                        const struct iop_load_history *history) {
    if (front->is_cut_off)
        return NULL;
    IOP_EACH (record, front->moments)
        if (strcmp(record->load->fs, history->fs) == 0 &&
            strcmp(record->load->side, history->side) == 0)
            return record->load;
    return NULL;
}

const struct iop_fullness *iop_front_fullness(const struct iop_front *front, const char *fs) {
    IOP_EACH (record, front->fullness)
        if (strcmp(record->fullness->fs, fs) == 0)
            return record->fullness;
    return NULL;
}

bool iop_front_has_alert(const struct iop_front *front, const struct iop_alert *alert) {
    return !front->request.fs || !alert->fs || strcmp(front->request.fs, alert->fs) == 0;
}
