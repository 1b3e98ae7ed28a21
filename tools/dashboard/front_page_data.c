#include "tools/dashboard/front_page_data.h"

#include "runtime/base/calendar.h"

enum { MOST_ALERTS = 1000, LIVE_BUDGET = 3000 };
#define LONGEST_RANGE (400 * IOP_DAY)

const char *const iop_front_rankings[] = { "bytes", "ops", "meta", NULL };

static int check_at(const char *text, struct iop_error *err) {
    return iop_parse_time(text, iop_wall_clock(), &(iop_time){ 0 }, err);
}

const struct iop_option iop_front_parameters[] = {
    { IOP_OPTION(iop_front_request, fs, TEXT) },
    { IOP_OPTION(iop_front_request, since, TIME) },
    { IOP_OPTION(iop_front_request, until, TIME) },
    { IOP_OPTION(iop_front_request, last, DURATION), .fallback = "6h", .min = IOP_SECOND,
      .max = LONGEST_RANGE },
    { IOP_OPTION(iop_front_request, at, TEXT), .check = check_at },
    { IOP_OPTION(iop_front_request, within, DURATION), .max = LONGEST_RANGE },
    { IOP_OPTION(iop_front_request, side, TEXT) },
    { IOP_OPTION(iop_front_request, by, CHOICE), .choices = iop_front_rankings },
    { 0 },
};

static void choose_range(struct iop_front *front, iop_time oldest, iop_time interval) {
    const struct iop_front_request *request = &front->request;
    iop_time end = front->newest == IOP_NO_TIME ? front->now : front->newest;
    iop_time silence = front->now - end;
    front->is_stale = front->is_live && silence > IOP_SILENT_AFTER + interval;
    if (front->is_stale && silence < request->last / 2)
        end = front->now;
    front->until = request->until != IOP_NO_TIME ? request->until : end;
    front->since = request->since != IOP_NO_TIME ? request->since : front->until - request->last;
    if (front->since >= front->until)
        front->until = front->since + request->last;
    iop_time length = IOP_MIN(front->until - front->since, LONGEST_RANGE);
    bool is_outside =
        front->at != IOP_NO_TIME &&
        (front->at + request->within < front->until - length || front->at >= front->until);
    if (is_outside)
        front->until = IOP_MIN(front->at + length / 2, IOP_MAX(end, front->at + interval));
    front->since = IOP_MAX(front->until - length, 0);
    if (request->since == IOP_NO_TIME && oldest > front->since && oldest < front->until &&
        (front->at == IOP_NO_TIME || front->at >= oldest))
        front->since = oldest;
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

/* The very last interval often has only those nodes that happened to be read late. */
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
         span-- > first && span->end + patience > last->end;)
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

static int read_alerts_and_fullness(struct iop_front *front, const struct iop_database *db,
                                    struct iop_error *err) {
    iop_time until = front->request.until != IOP_NO_TIME || front->until < front->newest
                         ? front->until
                         : IOP_NO_TIME;
    const struct iop_query firing = { .since = IOP_NO_TIME,
                                      .until = front->at != IOP_NO_TIME ? front->at + 1 : until,
                                      .firing = true,
                                      .limit = MOST_ALERTS },
                           changes = { .since = front->since,
                                       .until = until,
                                       .severity = IOP_WARNING,
                                       .limit = MOST_ALERTS },
                           fullness = { .fs = front->request.fs,
                                        .since = front->since - IOP_DAY,
                                        .until = until,
                                        .detail = true };
    if (iop_record_list_read(&front->firing, db, IOP_ALERT, &firing, err) != 0 ||
        iop_record_list_read(&front->changes, db, IOP_ALERT, &changes, err) != 0)
        return -1;
    return iop_record_list_read(&front->fullness, db, IOP_FULLNESS, &fullness, err);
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
    if (request->at && iop_parse_time(request->at, newest.present, &front->at, err) != 0)
        return -1;
    front->histories.oldest = isnan(oldest) ? 0 : iop_time_from_seconds(oldest);
    choose_range(front, front->histories.oldest, newest.interval);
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
    return read_alerts_and_fullness(front, db, err);
}

void iop_front_free(struct iop_front *front) {
    iop_load_histories_free(&front->histories);
    iop_record_list_free(&front->moments);
    iop_record_list_free(&front->fullness);
    iop_record_list_free(&front->firing);
    iop_record_list_free(&front->changes);
}

const struct iop_load *iop_front_moment(const struct iop_front *front,
                                        const struct iop_load_history *history) {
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
