/* Which nodes are silent, stopped, or cannot read a source, and whether anyone tells of jobs. */
#include "runtime/base/calendar.h"
#include "tools/doctor/site/node_scan.h"

#define ON_THE_NODE "On the node, run \"iopulse-agent doctor\" with the agent's settings."

/* As in the rule clock_skew. */
#define SKEW (30 * IOP_SECOND)

struct review {
    struct iop_check_group *check_group;
    iop_time now;
    size_t reporting, stopped, feeds;
};

static struct iop_label age_of(const struct review *review, iop_time time) {
    return iop_duration_label(iop_seconds(IOP_MAX(0, review->now - time)));
}

static bool is_present(const struct review *review, const struct iop_last_report *last_report) {
    return last_report->progress.state != IOP_REPORTER_LEAVING &&
           review->now - last_report->arrival <=
               IOP_MAX(review->check_group->settings.silence, 3 * last_report->progress.interval);
}

static void judge_presence(struct review *review, const struct iop_member *member) {
    struct iop_check_group *check_group = review->check_group;
    const struct iop_last_report *last = NULL;
    IOP_EACH (last_report, member->last_reports) {
        if (is_present(review, last_report)) {
            review->reporting++;
            return;
        }
        last = !last || last_report->arrival > last->arrival ? last_report : last;
    }
    bool has_left = last && last->progress.state == IOP_REPORTER_LEAVING;
    review->stopped += has_left;
    iop_check_group_turn_to(check_group, "node_silent", member->name->text);
    if (has_left && member->is_listed)
        iop_find(check_group, IOP_FAULT, ON_THE_NODE, "its agent was stopped %s ago",
                 age_of(review, last->arrival).text);
    else if (has_left)
        return;
    else if (last || member->alert_since > 1)
        iop_find(check_group, IOP_FAULT, ON_THE_NODE, "silent for %s",
                 age_of(review, last ? last->arrival : member->alert_since).text);
    else
        iop_find(check_group, IOP_FAULT, ON_THE_NODE, "not heard in the last %s",
                 iop_duration_label(iop_seconds(check_group->settings.window)).text);
}

/* One finding for each source, however many file systems it has. */
static void judge_sources(struct review *review, const struct iop_member *member) {
    const struct iop_name *told = NULL;
    IOP_EACH (last_report, member->last_reports) {
        const struct iop_progress *progress = &last_report->progress;
        if (!is_present(review, last_report) || progress->state != IOP_REPORTER_DOWN ||
            progress->reporter == told)
            continue;
        told = progress->reporter;
        iop_check_group_turn_to(review->check_group, "source_down", told->text);
        iop_find(review->check_group, IOP_FAULT, ON_THE_NODE, "%s",
                 progress->reason ? progress->reason : "it cannot be read");
    }
}

static void judge_clock(struct review *review, const struct iop_member *member) {
    IOP_EACH (last_report, member->last_reports) {
        const struct iop_progress *progress = &last_report->progress;
        iop_time ahead = progress->time - last_report->arrival;
        if (!is_present(review, last_report) || progress->state != IOP_REPORTER_UP ||
            !progress->fs || (ahead <= SKEW && -ahead <= SKEW + progress->interval))
            continue;
        iop_check_group_turn_to(review->check_group, "clock_skew", member->name->text);
        iop_find(review->check_group, IOP_WARNING, ON_THE_NODE,
                 ahead > 0 ? "its clock is %s ahead"
                           : "its clock is %s behind, or it is sending a backlog",
                 iop_duration_label(iop_seconds(llabs(ahead))).text);
        return;
    }
}

static void judge_feeds(struct review *review, const struct iop_member *member) {
    IOP_EACH (last_report, member->last_reports) {
        if (last_report->progress.fs || last_report->progress.state == IOP_REPORTER_LEAVING)
            continue;
        review->feeds++;
        iop_check_group_turn_to(review->check_group, "job_feed",
                                last_report->progress.reporter->text);
        if (!is_present(review, last_report))
            iop_find(review->check_group, IOP_FAULT, ON_THE_NODE, "silent for %s",
                     age_of(review, last_report->arrival).text);
        else if (last_report->progress.state == IOP_REPORTER_UP)
            iop_find(review->check_group, IOP_OK, NULL, "heard %s ago",
                     age_of(review, last_report->arrival).text);
    }
}

static void sum_up(const struct review *review, const struct iop_node_scan *node_scan) {
    struct iop_check_group *check_group = review->check_group;
    struct iop_label window = iop_duration_label(iop_seconds(check_group->settings.window));
    iop_check_group_turn_to(check_group, "job_feed", NULL);
    if (review->feeds == 0 && node_scan->job_events > 0)
        iop_find(check_group, IOP_OK, NULL, "none, but hooks tell of jobs");
    else if (review->feeds == 0 && review->reporting > 0)
        iop_find(check_group, IOP_WARNING,
                 "Run one agent with --source slurm, or install the job hooks. Without either, I/O "
                 "that carries no job id is unattributed.",
                 "none, and no hook told of a job in the last %s", window.text);
    iop_check_group_turn_to(check_group, "nodes", NULL);
    iop_find(check_group, review->reporting ? IOP_OK : IOP_FAULT,
             review->reporting ? NULL : "Start the agents, with the same brokers and prefix.",
             "%zu reporting, %zu stopped, %zu silent", review->reporting, review->stopped,
             node_scan->members.count - review->reporting - review->stopped);
}

void iop_examine_nodes(struct iop_check_group *check_group, iop_time now) {
    static void (*const judges[])(struct review *,
                                  const struct iop_member *) = { judge_presence, judge_sources,
                                                                 judge_clock, judge_feeds };
    struct review review = { check_group, .now = now };
    struct iop_node_scan node_scan = { 0 };
    struct iop_error err;
    iop_check_group_turn_to(check_group, "nodes", NULL);
    if (iop_node_scan_run(&node_scan, check_group, now, &err) == 0) {
        for (size_t i = 0; i < IOP_COUNT_OF(judges); i++)
            IOP_EACH (member, node_scan.members)
                judges[i](&review, *member);
        sum_up(&review, &node_scan);
    } else if (node_scan.is_refused) {
        iop_find(check_group, IOP_SKIPPED, NULL, "this login may not read the input");
    } else {
        iop_find(check_group, IOP_FAULT,
                 "If there is much input, shorten --window or raise --timeout.", "%s", err.text);
    }
    iop_node_scan_free(&node_scan);
}
