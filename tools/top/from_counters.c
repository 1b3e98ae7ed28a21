/* Without brokers or a database, `top` shows this node's own counters. A local host reads and
 * processes them on its own thread, and this one shows a board whenever the loads of an interval
 * are complete. */
#include "runtime/base/calendar.h"
#include "runtime/local/local_host.h"
#include "runtime/plugin/fs_side.h"
#include "runtime/system/signals.h"
#include "tools/top/feed.h"

#include <inttypes.h>

struct counted_fs_side {
    struct iop_fs_side key;
    iop_time first_read;
    bool is_up;
};

struct counters {
    struct iop_top_feed *feed;
    struct iop_local_host *host; /* its lock is for `fs_sides` and the board */
    IOP_VECTOR(struct counted_fs_side) fs_sides;
};

static struct counted_fs_side *fs_side_of(const struct counters *self, const char *fs,
                                          const char *side) {
    IOP_EACH (fs_side, self->fs_sides)
        if (strcmp(fs_side->key.fs->text, fs) == 0 &&
            strcmp(iop_side_name(fs_side->key.side), side) == 0)
            return fs_side;
    return NULL;
}

static void take_progress(void *context, const struct iop_record *record) {
    struct counters *self = context;
    const struct iop_progress *progress = record->progress;
    if (record->type != IOP_PROGRESS || !progress->fs)
        return;
    const char *side = iop_side_name(progress->side);
    struct counted_fs_side *fs_side = fs_side_of(self, progress->fs->text, side);
    if (!fs_side) {
        fs_side = IOP_PUSH(self->fs_sides);
        *fs_side = (struct counted_fs_side){ { .fs = progress->fs, .side = progress->side },
                                             .first_read = progress->time };
        iop_top_board_expect(&self->feed->board, progress->fs->text, side);
    }
    fs_side->is_up = progress->state == IOP_REPORTER_UP;
}

/* An interval that began before the first reading would show too little. */
static void take_result(void *context, const struct iop_record *record) {
    struct counters *self = context;
    const struct counted_fs_side *fs_side =
        record->type == IOP_LOAD ? fs_side_of(self, record->load->fs, record->load->side) : NULL;
    if (!fs_side || record->load->start >= fs_side->first_read)
        iop_top_board_take(&self->feed->board, record);
}

static bool has_loads_until(const struct counters *self, iop_time time) {
    IOP_EACH (fs_side, self->fs_sides) {
        const struct iop_load *load = iop_top_board_find(&self->feed->board, fs_side->key.fs->text,
                                                         iop_side_name(fs_side->key.side));
        if (fs_side->is_up && load && load->end < time)
            return false;
    }
    return true;
}

/* A board is due when all sources have been read, or when the slowest has had its time. */
static void follow(struct counters *self) {
    struct iop_top_feed *feed = self->feed;
    struct iop_top_board copy = { 0 };
    iop_time due = iop_round_down(iop_wall_clock(), feed->interval) + 2 * feed->interval;
    for (; !iop_stop_requested(); iop_sleep(IOP_TOP_GLANCE)) {
        iop_time now = iop_wall_clock();
        due = IOP_MIN(due, now + 2 * feed->interval); /* the clock may be set back */
        iop_local_host_lock(self->host);
        bool is_whole = self->fs_sides.count > 0 && has_loads_until(self, due);
        bool is_due = now >= due + (is_whole ? 0 : feed->interval + feed->board.patience);
        if (is_due)
            iop_top_board_copy(&copy, &feed->board);
        iop_local_host_unlock(self->host);
        if (!is_due)
            continue;
        copy.time = now;
        feed->show(feed->context, &copy);
        due = iop_round_down(now, feed->interval) + feed->interval;
    }
    iop_top_board_clear(&copy);
}

/* A site's file may name sources that must run only once, such as the scheduler's or mmdf. An
 * empty list, a lone comma, from the command line replaces them with those that are found. */
static int adapt(struct iop_config *config, iop_time interval, struct iop_error *err) {
    char *text = iop_format("%" PRId64 "ms", interval / 1000);
    int rc = iop_config_set(config, "agent", "interval", text, "--interval", err);
    rc = rc ? rc : iop_config_set(config, "load", "interval", text, "--interval", err);
    rc = rc ? rc : iop_config_set(config, "load", "top", "1000", "top", err);
    rc = rc ? rc : iop_config_set(config, "agent", "source", ",", "--source", err);
    free(text);
    return rc;
}

int iop_top_from_counters(struct iop_top_feed *feed, struct iop_error *err) {
    const struct iop_invocation *call = feed->call;
    struct counters self = { .feed = feed };
    feed->interval = iop_round_down(feed->interval, IOP_SECOND / 1000);
    if (adapt(call->config, feed->interval, err) != 0)
        return IOP_EXIT_USAGE;
    feed->board.origin = "this node's counters";
    feed->board.patience = iop_config_number(call->config, "agent", "deadline");
    self.host = iop_local_host_create(&call->program->plugins, call->config,
                                      (struct iop_output){ take_progress, &self });
    iop_local_host_add_pipeline(self.host, IOP_BIT(IOP_LOAD) | IOP_BIT(IOP_ALERT),
                                (struct iop_output){ take_result, &self });
    int rc = iop_local_host_collect(self.host, err) == 0 ? IOP_EXIT_OK : IOP_EXIT_USAGE;
    if (rc == IOP_EXIT_OK)
        follow(&self);
    else
        iop_error_prefix(err, "without --brokers or --db, top reads this node's counters");
    iop_local_host_destroy(self.host);
    free(self.fs_sides.item);
    return rc;
}
