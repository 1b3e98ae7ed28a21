/* Feeds `top` from the load that a database has stored, which lets it show a moment of the past. */
#include "runtime/base/calendar.h"
#include "runtime/database/load_query.h"
#include "runtime/database/query.h"
#include "runtime/system/signals.h"
#include "tools/top/feed.h"

/* After a failure, the board is as it was. */
static int read_board(const struct iop_database *db, struct iop_top_board *board,
                      struct iop_error *err) {
    struct iop_top_board fresh = *board;
    struct iop_query open = { .since = IOP_NO_TIME,
                              .until = board->is_past ? board->time + 1 : IOP_NO_TIME,
                              .firing = true };
    fresh.loads = fresh.alerts = (struct iop_top_entries){ 0 };
    *fresh.trouble.text = '\0';
    const struct iop_output out = { iop_top_board_take, &fresh };
    int rc = iop_load_read_latest(db, board->fs, board->is_past ? board->time : IOP_TIME_LIMIT,
                                  &out, err);
    rc = rc ? rc : iop_database_query(db, IOP_ALERT, &open, &out, &(uint64_t){ 0 }, err);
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
    return iop_parse_typed_moment(iop_config_get(feed->call->config, "top", "at"), newest.present,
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
