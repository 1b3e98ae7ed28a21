/* Which nodes are silent, stopped, or cannot read a source, and whether anyone tells of jobs. */
#include "runtime/util/calendar.h"
#include "tools/doctor/roll.h"

#define ON_THE_NODE "On the node, run \"iopulse-agent doctor\" with the agent's settings."

/* As in the rule clock_skew. */
#define SKEW (30 * IOP_SECOND)

struct review {
    struct iop_exam *exam;
    iop_time now;
    size_t reporting, stopped, feeds;
};

static struct iop_label age_of(const struct review *review, iop_time time) {
    return iop_duration_label(iop_seconds(IOP_MAX(0, review->now - time)));
}

static bool is_present(const struct review *review, const struct iop_voice *voice) {
    return voice->progress.state != IOP_REPORTER_LEAVING &&
           review->now - voice->arrival <=
               IOP_MAX(review->exam->settings.silence, 3 * voice->progress.interval);
}

static void judge_presence(struct review *review, const struct iop_member *member) {
    struct iop_exam *exam = review->exam;
    const struct iop_voice *last = NULL;
    IOP_EACH (voice, member->voices) {
        if (is_present(review, voice)) {
            review->reporting++;
            return;
        }
        last = !last || voice->arrival > last->arrival ? voice : last;
    }
    bool has_left = last && last->progress.state == IOP_REPORTER_LEAVING;
    review->stopped += has_left;
    iop_exam_turn_to(exam, "node_silent", member->name->text);
    if (has_left && member->is_listed)
        iop_find(exam, IOP_FAULT, ON_THE_NODE, "its agent was stopped %s ago",
                 age_of(review, last->arrival).text);
    else if (has_left)
        return;
    else if (last || member->alert_since > 1)
        iop_find(exam, IOP_FAULT, ON_THE_NODE, "silent for %s",
                 age_of(review, last ? last->arrival : member->alert_since).text);
    else
        iop_find(exam, IOP_FAULT, ON_THE_NODE, "not heard in the last %s",
                 iop_duration_label(iop_seconds(exam->settings.window)).text);
}

/* One finding for each source, however many file systems it has. */
static void judge_sources(struct review *review, const struct iop_member *member) {
    const struct iop_name *told = NULL;
    IOP_EACH (voice, member->voices) {
        const struct iop_progress *progress = &voice->progress;
        if (!is_present(review, voice) || progress->state != IOP_REPORTER_DOWN ||
            progress->reporter == told)
            continue;
        told = progress->reporter;
        iop_exam_turn_to(review->exam, "source_down", told->text);
        iop_find(review->exam, IOP_FAULT, ON_THE_NODE, "%s",
                 progress->reason ? progress->reason : "it cannot be read");
    }
}

static void judge_clock(struct review *review, const struct iop_member *member) {
    IOP_EACH (voice, member->voices) {
        const struct iop_progress *progress = &voice->progress;
        iop_time ahead = progress->time - voice->arrival;
        if (!is_present(review, voice) || progress->state != IOP_REPORTER_UP || !progress->fs ||
            (ahead <= SKEW && -ahead <= SKEW + progress->interval))
            continue;
        iop_exam_turn_to(review->exam, "clock_skew", member->name->text);
        iop_find(review->exam, IOP_WARNING, ON_THE_NODE,
                 ahead > 0 ? "its clock is %s ahead"
                           : "its clock is %s behind, or it is sending a backlog",
                 iop_duration_label(iop_seconds(llabs(ahead))).text);
        return;
    }
}

static void judge_feeds(struct review *review, const struct iop_member *member) {
    IOP_EACH (voice, member->voices) {
        if (voice->progress.fs || voice->progress.state == IOP_REPORTER_LEAVING)
            continue;
        review->feeds++;
        iop_exam_turn_to(review->exam, "job_feed", voice->progress.reporter->text);
        if (!is_present(review, voice))
            iop_find(review->exam, IOP_FAULT, ON_THE_NODE, "silent for %s",
                     age_of(review, voice->arrival).text);
        else if (voice->progress.state == IOP_REPORTER_UP)
            iop_find(review->exam, IOP_OK, NULL, "heard %s ago",
                     age_of(review, voice->arrival).text);
    }
}

static void sum_up(const struct review *review, const struct iop_roll *roll) {
    struct iop_exam *exam = review->exam;
    struct iop_label window = iop_duration_label(iop_seconds(exam->settings.window));
    iop_exam_turn_to(exam, "job_feed", NULL);
    if (review->feeds == 0 && roll->job_events > 0)
        iop_find(exam, IOP_OK, NULL, "none, but hooks tell of jobs");
    else if (review->feeds == 0 && review->reporting > 0)
        iop_find(exam, IOP_WARNING,
                 "Run one agent with --source slurm, or install the job hooks. Without either, I/O "
                 "that carries no job id is unattributed.",
                 "none, and no hook told of a job in the last %s", window.text);
    iop_exam_turn_to(exam, "nodes", NULL);
    iop_find(exam, review->reporting ? IOP_OK : IOP_FAULT,
             review->reporting ? NULL : "Start the agents, with the same brokers and prefix.",
             "%zu reporting, %zu stopped, %zu silent", review->reporting, review->stopped,
             roll->members.count - review->reporting - review->stopped);
}

void iop_examine_nodes(struct iop_exam *exam, iop_time now) {
    static void (*const judges[])(struct review *,
                                  const struct iop_member *) = { judge_presence, judge_sources,
                                                                 judge_clock, judge_feeds };
    struct review review = { exam, .now = now };
    struct iop_roll roll = { 0 };
    struct iop_error err;
    iop_exam_turn_to(exam, "nodes", NULL);
    if (iop_roll_call(&roll, exam, now, &err) == 0) {
        for (size_t i = 0; i < IOP_COUNT_OF(judges); i++)
            IOP_EACH (member, roll.members)
                judges[i](&review, *member);
        sum_up(&review, &roll);
    } else if (roll.is_refused) {
        iop_find(exam, IOP_SKIPPED, NULL, "this login may not read the input");
    } else {
        iop_find(exam, IOP_FAULT, "If there is much input, shorten --window or raise --timeout.",
                 "%s", err.text);
    }
    iop_roll_free(&roll);
}
