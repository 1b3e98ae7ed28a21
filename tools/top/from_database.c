#include "runtime/base/calendar.h"
#include "runtime/database/known_fs.h"
#include "runtime/database/newest_load.h"
#include "runtime/database/query.h"
#include "runtime/system/signals.h"
#include "tools/top/feed.h"

#include <math.h>

/* A time comes back as a real, which may be a little off. */
#define LEEWAY (IOP_SECOND / 1000)

static const char latest_starts[] =
    "SELECT DISTINCT fs, max(start) FROM load WHERE start <= ?1 AND start >="
    " (SELECT start FROM load WHERE start <= ?1 AND fs = coalesce(?2, fs)"
    " ORDER BY start DESC LIMIT 1) - 86400 AND fs = coalesce(?2, fs) GROUP BY fs, side";

static int read_loads(const struct iop_database *db, struct iop_top_board *board,
                      struct iop_error *err) {
    struct iop_rows rows;
    int rc = 0;
    iop_time until = board->is_past ? board->time : IOP_TIME_LIMIT;
    iop_database_select(db, latest_starts,
                        IOP_VALUES(iop_time_value(until), iop_text_value(board->fs)), &rows);
    while (rc == 0 && iop_rows_next(&rows)) {
        iop_time start = llround(iop_cell_real(rows.cell[1]) * 1e6);
        struct iop_query query = { .fs = rows.cell[0].kind == IOP_TEXT ? rows.cell[0].text : NULL,
                                   .since = start + LEEWAY,
                                   .until = start + LEEWAY };
        rc = iop_database_query(db, IOP_LOAD, &query,
                                &(struct iop_output){ iop_top_board_take, board }, &(uint64_t){ 0 },
                                err);
    }
    return rc | iop_rows_close(&rows, err);
}

/* After a failure, the board is as it was. */
static int read_board(const struct iop_database *db, struct iop_top_board *board,
                      struct iop_error *err) {
    struct iop_top_board fresh = *board;
    struct iop_query open = { .since = IOP_NO_TIME,
                              .until = board->is_past ? board->time + 1 : IOP_NO_TIME,
                              .firing = true };
    fresh.loads = fresh.alerts = (struct iop_top_entries){ 0 };
    *fresh.trouble.text = '\0';
    int rc = read_loads(db, &fresh, err);
    rc = rc ? rc
            : iop_database_query(db, IOP_ALERT, &open,
                                 &(struct iop_output){ iop_top_board_take, &fresh },
                                 &(uint64_t){ 0 }, err);
    iop_top_board_clear(rc ? &fresh : board);
    if (rc == 0)
        *board = fresh;
    return rc;
}

/* Only the database can tell which night the last one is. */
static int settle_time(struct iop_top_feed *feed, const struct iop_database *db,
                       struct iop_error *err) {
    struct iop_newest_load newest;
    if (!feed->board.is_past) {
        feed->board.time = iop_wall_clock();
        return 0;
    }
    if (iop_find_newest_load(&newest, db, iop_wall_clock(), err) != 0)
        return -1;
    return iop_parse_time(iop_config_get(feed->call->config, "top", "at"), newest.present,
                          &feed->board.time, err);
}

/* Closes the database after a failure, so that the next try connects anew. */
static int refresh(struct iop_top_feed *feed, struct iop_database *db, struct iop_error *err) {
    struct iop_database_settings settings = { 0 };
    iop_config_fill(feed->call->config, "database", &settings);
    if ((db->link || iop_database_open(db, &settings, false, err) == 0) &&
        settle_time(feed, db, err) == 0 && read_board(db, &feed->board, err) == 0)
        return 0;
    iop_database_close(db);
    *db = (struct iop_database){ 0 };
    return -1;
}

int iop_top_from_database(struct iop_top_feed *feed, struct iop_error *err) {
    struct iop_database db = { 0 };
    feed->board.origin = "the database";
    feed->board.patience = IOP_TOP_PATIENCE;
    if (refresh(feed, &db, err) != 0)
        return -1;
    iop_mention_unknown_fs(&db, feed->board.fs);
    while (!iop_stop_requested()) {
        iop_time due = iop_steady_clock() + feed->interval;
        feed->show(feed->context, &feed->board);
        while (iop_steady_clock() < due && !iop_stop_requested())
            iop_sleep(IOP_TOP_GLANCE);
        if (!feed->board.is_past && !iop_stop_requested() && refresh(feed, &db, err) != 0)
            feed->board.trouble = *err;
    }
    iop_database_close(&db);
    return 0;
}
