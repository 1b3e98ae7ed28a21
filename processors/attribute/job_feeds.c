#include "processors/attribute/job_feeds.h"

#include "runtime/base/map.h"

/* A hook's job and the progress after it are two messages. */
#define SENT_TOGETHER (5 * IOP_SECOND)

enum { UNNAMED_CLUSTER = 1, AWAITED_PER_RUN_TIME = 20 };

void iop_feeds_note_job(struct iop_feeds *feeds, const struct iop_processor_host *host,
                        const struct iop_job *job) {
    if (job->partial)
        return;
    feeds->cluster =
        job->cluster ? iop_hash(job->cluster, strlen(job->cluster)) | 2 : UNNAMED_CLUSTER;
    feeds->job_arrival = host->arrival;
}

void iop_feeds_hear(struct iop_feeds *feeds, struct iop_wait_limits *wait_limits,
                    const struct iop_processor_host *host, const struct iop_progress *progress) {
    bool is_new = !iop_name_index_has(&feeds->reporters.name_index, progress->reporter);
    struct iop_reporter *feed = iop_reporters_hear(&feeds->reporters, wait_limits, host, progress);
    feed->first = is_new ? progress->time : feed->first;
    if (feeds->cluster && host->arrival - feeds->job_arrival <= SENT_TOGETHER)
        feed->cluster = feeds->cluster;
    feeds->cluster = 0;
}

static bool is_fed_by_hooks(const struct iop_feeds *feeds, const struct iop_reporter *feed) {
    const char *name =
        feeds->reporters.name_index.names.item[feed - feeds->reporters.all.item]->text;
    return iop_compare_text(strrchr(name, '/'), "/notify") == 0;
}

/* The feed has moved to another host, or a cluster has two. One that is fed by hooks knows only the
 * jobs that it was told of, so it can only take over from one that has left. */
static bool has_stand_in(const struct iop_feeds *feeds, const struct iop_reporter *feed) {
    IOP_EACH (other, feeds->reporters.all)
        if (other->progress > feed->progress && other->cluster &&
            (other->cluster == feed->cluster || !feed->cluster) &&
            (!is_fed_by_hooks(feeds, other) || (feed->gone && is_fed_by_hooks(feeds, feed))))
            return true;
    return false;
}

/* One that has never told of a job, or has run only briefly, may have been a trial. */
static bool is_expected(const struct iop_reporter *feed, const struct iop_wait_limits *wait_limits,
                        iop_time give_up_after) {
    iop_time away = wait_limits->clock - feed->heard;
    iop_time earned = feed->cluster ? AWAITED_PER_RUN_TIME * (feed->progress - feed->first) : 0;
    return (feed->cluster || !feed->gone) &&
           away <= IOP_MIN(give_up_after, IOP_MAX(wait_limits->max_lag, earned));
}

void iop_feeds_review(struct iop_feeds *feeds, const struct iop_wait_limits *wait_limits,
                      iop_time watermark, iop_time give_up_after) {
    feeds->awaited = feeds->known = iop_reporters_least(&feeds->reporters, wait_limits, watermark);
    feeds->lost = IOP_FOREVER;
    feeds->tell_jobs = false;
    IOP_EACH (feed, feeds->reporters.all) {
        if (has_stand_in(feeds, feed))
            continue;
        if (feed->queued || is_expected(feed, wait_limits, give_up_after)) {
            feeds->known = IOP_MIN(feeds->known, feed->progress);
            feeds->tell_jobs |= feed->cluster != 0;
        } else if (feed->cluster) {
            feeds->lost = IOP_MIN(feeds->lost, feed->progress);
        }
    }
}

void iop_feeds_persist(struct iop_feeds *feeds, struct iop_state *state) {
    iop_reporters_persist(&feeds->reporters, state);
    iop_state_i64(state, &feeds->awaited);
    if (state->version < 2) {
        feeds->awaited = feeds->known = feeds->awaited ? feeds->awaited : IOP_FOREVER;
        feeds->lost = IOP_FOREVER;
        IOP_EACH (feed, feeds->reporters.all) {
            feed->cluster = feed->queued ? UNNAMED_CLUSTER : 0;
            feeds->tell_jobs |= feed->queued;
        }
        return;
    }
    iop_state_i64(state, &feeds->known);
    iop_state_i64(state, &feeds->lost);
    iop_state_bool(state, &feeds->tell_jobs);
    iop_state_u64(state, &feeds->cluster);
    iop_state_i64(state, &feeds->job_arrival);
}
