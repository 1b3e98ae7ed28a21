#include "processors/detect/cases.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

/* More than one side is usually ahead of the other, live or in a replay. */
enum { HEAD_START_STEPS = 18 };

static char *key_of(const struct iop_case *it) {
    const char *fs = it->scene->watch->key.fs->text;
    const struct iop_known_run *run = it->subject.run;
    if (run)
        return iop_format("%s\n%s\njob\n%s\n%" PRId64, it->rule->name, fs, run->facts.job,
                          run->facts.start);
    return iop_format("%s\n%s\n%s\n%s", it->rule->name, fs, it->subject.kind, it->subject.name);
}

static void begin_alert(struct iop_case *it, double value) {
    it->alert = iop_alert_of(it->rule, it->seen.to);
    it->alert.fs = it->scene->watch->key.fs->text;
    it->alert.side = iop_side_name(it->seen.side);
    it->alert.value = value;
    if (it->subject.run) {
        const struct iop_run_facts *run = &it->subject.run->facts;
        it->alert.cluster = run->cluster;
        it->alert.job = run->job;
        it->alert.user = run->user;
        it->alert.name = run->name;
    }
}

bool iop_case_judge(struct iop_case *it, enum iop_rule_number number, double value) {
    struct iop_incidents *incidents = &it->scene->watch->incidents;
    bool is_trouble = it->seen.verdict == IOP_TROUBLE;
    it->incident = NULL;
    if (!it->rule->enabled || (!is_trouble && incidents->all.count == 0))
        return false;
    char *key = key_of(it);
    it->incident = iop_incident_get(incidents, key, is_trouble ? it->rule->name : NULL);
    free(key);
    if (!it->incident)
        return false;
    it->incident->mark = number;
    it->incident->owner =
        it->subject.run ? (uint32_t)(it->subject.run - it->scene->runs->item) + 1 : 0;
    bool is_due = iop_incident_observe(it->incident, it->scene->host, it->rule, it->seen);
    if (it->seen.verdict != IOP_UNSEEN)
        it->incident->side[it->seen.side].value = value;
    if (is_due)
        begin_alert(it, value);
    return is_due;
}

bool iop_case_judge_step(struct iop_case *it, enum iop_rule_number number, enum iop_verdict verdict,
                         double value) {
    const struct iop_scene *scene = it->scene;
    it->rule = it->rule ? it->rule : &scene->watch->rule[number];
    it->seen = (struct iop_observation){ scene->lookout->side, scene->from, scene->to, verdict };
    return iop_case_judge(it, number, value);
}

void iop_case_fire(struct iop_case *it, const char *advice, const char *format, ...) {
    char *summary = NULL;
    va_list arguments;
    va_start(arguments, format);
    if (vasprintf(&summary, format, arguments) < 0)
        iop_out_of_memory();
    va_end(arguments);
    struct iop_watch *watch = it->scene->watch;
    it->alert.summary = summary;
    it->alert.advice = it->alert.advice ? it->alert.advice : advice;
    if (iop_incident_fire(&watch->incidents, it->incident, it->scene->host, &it->alert) &&
        it->subject.run)
        iop_run_raise_flag(it->subject.run, watch->key.fs, it->rule->name);
    free(summary);
}

enum iop_verdict iop_verdict_on(double value, double limit) {
    value *= 1 - 1e-9;
    return value > limit ? IOP_TROUBLE : value > limit / 2 ? IOP_LINGERING : IOP_CALM;
}

char *iop_run_title(const struct iop_run_facts *run) {
    return run->user ? iop_format("Job %s (%s)", run->job, run->user)
                     : iop_format("Job %s", run->job);
}

bool iop_case_must_yield(const struct iop_case *it, double value, iop_time grain) {
    const struct iop_scene *scene = it->scene;
    enum iop_side other = it->seen.side == IOP_CLIENT ? IOP_SERVER : IOP_CLIENT;
    iop_time head_start = HEAD_START_STEPS * (scene->to - scene->from) + 2 * grain;
    if (scene->watch->lookout[other].latest < scene->from - IOP_HOUR)
        return false;
    const struct iop_testimony *own = &it->incident->side[it->seen.side];
    iop_time wait = it->rule->duration + head_start;
    /* One missed reading holds up a whole side, which must still have its turn. */
    bool is_behind = scene->watch->lookout[other].clock < own->since + wait;
    if (own->lasted < (is_behind ? 2 * wait : wait))
        return true;
    double explained = 0;
    IOP_EACH (item, scene->watch->incidents.all) {
        const struct iop_incident *incident = *item;
        if (incident->mark == it->incident->mark && incident->is_firing &&
            incident->side[other].since)
            explained += incident->side[other].value;
    }
    return explained >= value / 2;
}
