#include "runtime/live/feed.h"

static void tell(const struct iop_feed *feed, enum iop_record_type type, const void *body) {
    iop_audience_tell(&feed->site->audience, feed->reporter, &(struct iop_lane){ 0 }, type, body);
}

void iop_feed_take(struct iop_feed *feed, const struct iop_record *record, iop_time time) {
    if (record->type == IOP_JOB)
        tell(feed, IOP_JOB, record->job);
    else
        feed->claimed = IOP_MIN(time, record->progress->time);
}

void iop_feed_report(struct iop_feed *feed, struct iop_progress progress) {
    if (progress.state == IOP_REPORTER_UP)
        feed->told = feed->claimed ? feed->claimed : progress.time;
    feed->claimed = 0;
    progress.time = feed->told;
    tell(feed, IOP_PROGRESS, &progress);
}

void iop_feed_release(struct iop_feed *feed) {
    *feed = (struct iop_feed){ 0 };
}
