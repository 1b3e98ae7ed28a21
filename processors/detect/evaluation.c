/* When clients and servers see the same trouble, the side that sees it first fires. A side that
 * cannot name a job waits three minutes and two samples longer, and twice that in all while the
 * other side is behind. If servers see it under an unknown id, the clients' alert about the job
 * or user stands for both, provided that it accounts for three quarters of all such trouble. */
#include "processors/detect/evaluation.h"

#include "schemas/formats/text.h"

#include <stdarg.h>
#include <stdio.h>

/* More than one side is usually ahead of the other, live or in a replay. */
enum { HEAD_START_STEPS = 18 };

/* Valid until the next call. */
static const char *key_of(const struct iop_evaluation *it) {
    const struct iop_run_row *run = it->subject.run;
    const char *lines[] = { it->rule->name, it->step->fs_state->key.fs->text,
                            run ? "job" : it->subject.kind,
                            run ? run->facts.job : it->subject.name };
    struct iop_buffer *key = &it->step->fs_state->episode_key;
    key->size = 0;
    for (size_t i = 0; i < IOP_COUNT_OF(lines); i++) {
        iop_buffer_puts(key, lines[i]);
        iop_buffer_putc(key, '\n');
    }
    if (run)
        iop_write_count(key, (uint64_t)run->facts.start);
    else
        key->size--;
    return iop_buffer_text(key);
}

static void begin_alert(struct iop_evaluation *it, double value) {
    it->alert = iop_alert_of(it->rule, it->seen.to);
    it->alert.fs = it->step->fs_state->key.fs->text;
    it->alert.side = iop_side_name(it->seen.side);
    it->alert.value = value;
    if (it->subject.run) {
        const struct iop_run_facts *run = &it->subject.run->facts;
        it->alert.cluster = run->cluster;
        it->alert.job = run->job;
        it->alert.user = run->user;
        it->alert.account = run->account;
        it->alert.name = run->name;
    }
}

/* A run's episodes are found by its slot, so that a step need not make and hash their keys. */
static struct iop_episode *find_episode(const struct iop_evaluation *it,
                                        enum iop_rule_number number, bool may_be_new) {
    struct iop_episodes *episodes = &it->step->fs_state->episodes;
    const struct iop_run_row *run = it->subject.run;
    bool needs_key = may_be_new || !run || number == IOP_OWN_RULE;
    for (struct iop_episode *episode = run ? iop_episodes_of(episodes, run->slot + 1) : NULL;
         episode && number != IOP_OWN_RULE; episode = episode->same_owner) {
        if (episode->mark == number && episode->owner_start == run->facts.start)
            return episode;
        needs_key |= episode->mark == number;
    }
    struct iop_episode *episode =
        needs_key ? iop_episode_get(episodes, key_of(it), may_be_new ? it->rule->name : NULL)
                  : NULL;
    if (!episode)
        return NULL;
    episode->mark = number;
    episode->owner_start = run ? run->facts.start : 0;
    iop_episode_set_owner(episodes, episode, run ? run->slot + 1 : 0);
    return episode;
}

bool iop_evaluation_judge(struct iop_evaluation *it, enum iop_rule_number number, double value) {
    struct iop_episodes *episodes = &it->step->fs_state->episodes;
    bool is_trouble = it->seen.verdict == IOP_TROUBLE;
    it->episode = NULL;
    if (!it->rule->enabled || (!is_trouble && episodes->all.count == 0))
        return false;
    it->episode = find_episode(it, number, is_trouble);
    if (!it->episode)
        return false;
    bool is_due = iop_episode_observe(it->episode, it->step->host, it->rule, it->seen);
    if (it->seen.verdict != IOP_UNSEEN)
        it->episode->side[it->seen.side].value = value;
    if (is_due)
        begin_alert(it, value);
    return is_due;
}

bool iop_evaluation_judge_step(struct iop_evaluation *it, enum iop_rule_number number,
                               enum iop_verdict verdict, double value) {
    const struct iop_detect_step *step = it->step;
    it->rule = it->rule ? it->rule : &step->fs_state->rule[number];
    it->seen = (struct iop_observation){ step->side_state->side, step->from, step->to, verdict };
    return iop_evaluation_judge(it, number, value);
}

bool iop_evaluation_judge_run(struct iop_evaluation *it, enum iop_rule_number number,
                              const struct iop_profile *profile, double value, double threshold,
                              const char *unit) {
    struct iop_fs_state *fs_state = it->step->fs_state;
    struct iop_rule at_once = fs_state->rule[number];
    at_once.duration = 0;
    it->rule = &at_once;
    it->subject.run = iop_run_at(it->step->runs, profile->slot);
    it->seen = (struct iop_observation){ iop_side_of(profile->side), profile->run.start,
                                         profile->run.end, IOP_TROUBLE };
    bool is_due =
        !iop_run_flags_have(it->step->flags, profile->slot, fs_state->key.fs, at_once.name) &&
        iop_evaluation_judge(it, number, value);
    it->rule = &fs_state->rule[number];
    it->alert.threshold = threshold;
    it->alert.unit = unit;
    it->alert.share = profile->coverage.bytes;
    return is_due;
}

/* A server names a target, so it cannot tell by the alert whether a job's nodes are exempt. */
static bool runs_on_exempt_nodes(const struct iop_evaluation *it) {
    struct iop_alert alert = it->alert;
    if (!it->subject.run || it->seen.side != IOP_SERVER)
        return false;
    IOP_EACH (node, it->subject.run->nodes) {
        alert.node = (*node)->text;
        if (!iop_episodes_exempt(&it->step->fs_state->episodes, it->step->host, &alert))
            return false;
    }
    return it->subject.run->nodes.count > 0;
}

void iop_evaluation_fire(struct iop_evaluation *it, const char *advice, const char *format, ...) {
    char *summary = NULL;
    va_list arguments;
    va_start(arguments, format);
    if (vasprintf(&summary, format, arguments) < 0)
        iop_out_of_memory();
    va_end(arguments);
    if (it->subject.run && it->seen.side == IOP_CLIENT &&
        iop_run_may_be_over(it->step, it->subject.run)) {
        char *sure = summary;
        summary = iop_format("%s The job feed is behind, so another job may have its nodes by now.",
                             sure);
        free(sure);
    }
    struct iop_fs_state *fs_state = it->step->fs_state;
    it->alert.summary = summary;
    it->alert.advice = it->alert.advice ? it->alert.advice : advice;
    if (!runs_on_exempt_nodes(it) &&
        iop_episode_fire(&fs_state->episodes, it->episode, it->step->host, &it->alert) &&
        it->subject.run)
        iop_run_flags_raise(it->step->flags, it->episode->owner - 1, fs_state->key.fs,
                            it->rule->name);
    free(summary);
    free((void *)it->alert.candidates.items);
    free((void *)it->alert.contributors.items);
}

struct iop_list iop_candidates_of(const char *lines) {
    size_t length = lines ? strlen(lines) : 0, count = 0;
    const char **jobs = iop_alloc((length / 2 + 1) * sizeof *jobs + length + 1);
    char *text = memcpy(jobs + length / 2 + 1, lines ? lines : "", length), *rest = NULL;
    for (char *job = strtok_r(text, "\n", &rest); job; job = strtok_r(NULL, "\n", &rest)) {
        size_t same = 0;
        while (same < count && strcmp(jobs[same], job) != 0)
            same++;
        if (same == count)
            jobs[count++] = job;
    }
    return (struct iop_list){ jobs, count };
}

struct iop_job_title iop_run_title(const struct iop_run_facts *run) {
    struct iop_job_title title;
    snprintf(title.text, sizeof title.text, run->user ? "Job %s (%s)" : "Job %s", run->job,
             run->user);
    return title;
}

bool iop_is_about_place(const struct iop_episode *episode) {
    return !episode->owner && strstr(episode->key, "\nplace\n");
}

/* One that is due and does not fire is exempt, which explains the trouble as well. */
static bool has_a_name(const struct iop_episode *episode, const struct iop_rule *rule,
                       enum iop_side side) {
    return !iop_is_about_place(episode) && episode->side[side].since &&
           (episode->is_firing || episode->side[side].lasted >= rule->duration);
}

static iop_time patience_of(const struct iop_evaluation *it, iop_time grain) {
    return it->rule->duration + HEAD_START_STEPS * (it->step->to - it->step->from) + 2 * grain;
}

static bool has_other_side(const struct iop_evaluation *it) {
    return it->step->fs_state->side_state[!it->seen.side].latest >= it->step->from - IOP_HOUR;
}

bool iop_evaluation_must_yield(const struct iop_evaluation *it, double value, iop_time grain) {
    const struct iop_detect_step *step = it->step;
    enum iop_side other = it->seen.side == IOP_CLIENT ? IOP_SERVER : IOP_CLIENT;
    if (!has_other_side(it))
        return false;
    const struct iop_evidence *own = &it->episode->side[it->seen.side];
    iop_time wait = patience_of(it, grain);
    /* One missed reading holds up a whole side, which must still have its turn. */
    bool is_behind = step->fs_state->side_state[other].clock < own->since + wait;
    if (own->lasted < (is_behind ? 2 * wait : wait))
        return true;
    double explained = 0;
    IOP_EACH (item, step->fs_state->episodes.all) {
        const struct iop_episode *episode = *item;
        if (episode->mark == it->episode->mark && episode->side[other].since &&
            (episode->is_firing || has_a_name(episode, it->rule, other)))
            explained += episode->side[other].value;
    }
    return explained >= value / 2;
}

bool iop_evaluation_is_known_to_clients(const struct iop_evaluation *it, iop_time grain) {
    const struct iop_fs_state *fs_state = it->step->fs_state;
    const struct iop_evidence *own = &it->episode->side[IOP_SERVER];
    double named = 0, unnamed = 0;
    if (it->seen.side != IOP_SERVER || !has_other_side(it))
        return false;
    if (fs_state->side_state[IOP_CLIENT].clock < own->since + it->rule->duration)
        return own->lasted < patience_of(it, grain);
    IOP_EACH (item, fs_state->episodes.all) {
        const struct iop_evidence *side = (*item)->side;
        if ((*item)->mark != it->episode->mark || iop_is_about_place(*item))
            continue;
        named += side[IOP_CLIENT].since && !side[IOP_SERVER].since ? side[IOP_CLIENT].value : 0;
        unnamed += side[IOP_SERVER].since && !side[IOP_CLIENT].since ? side[IOP_SERVER].value : 0;
    }
    return named > 0 && named >= 0.75 * unnamed;
}

static const double enough_nodes = 0.8;

/* Nodes that have never reported may not have the file system at all. */
static bool hears_most_of(const struct iop_detect_step *step, const struct iop_run_row *run) {
    double known = 0, heard = 0;
    IOP_EACH (node, run->nodes) {
        known += iop_presence_find(&step->side_state->presence, *node) != NULL;
        heard += iop_step_hears(step, *node);
    }
    return heard >= enough_nodes * known;
}

static bool is_seen(struct iop_detect_step *step, const struct iop_episode *episode) {
    const struct iop_name *required_node = episode->side[step->side_state->side].required_node;
    if (required_node && !iop_step_hears(step, required_node))
        return false;
    if (episode->owner && step->side_state->side == IOP_CLIENT)
        return hears_most_of(step, iop_run_at(step->runs, episode->owner - 1));
    return (required_node && !iop_detect_rules[episode->mark]->needs_all_nodes) ||
           iop_step_is_seen(step);
}

void iop_close_step(struct iop_detect_step *step) {
    enum iop_side side = step->side_state->side;
    IOP_EACH (item, step->fs_state->episodes.all) {
        struct iop_episode *episode = *item;
        const struct iop_evidence *evidence = &episode->side[side];
        if (episode->mark == IOP_OWN_RULE || !iop_detect_rules[episode->mark]->judge_step ||
            !evidence->since || evidence->until >= step->to)
            continue;
        bool may_pulse = !episode->is_firing && iop_detect_rules[episode->mark]->may_pulse;
        enum iop_verdict verdict = !is_seen(step, episode) ? IOP_UNSEEN
                                   : may_pulse             ? IOP_LINGERING
                                                           : IOP_CALM;
        iop_episode_observe(episode, step->host, &step->fs_state->rule[episode->mark],
                            (struct iop_observation){ side, step->from, step->to, verdict });
    }
    iop_episodes_sweep(&step->fs_state->episodes, step->to);
}

/* Two clusters on one file system can each have a job 12, which its servers cannot tell apart. */
static bool has_namesake(const struct iop_detect_step *step, const struct iop_run_row *run) {
    for (uint32_t slot = 0; slot < step->runs->count; slot++) {
        const struct iop_run_row *other = iop_run_at(step->runs, slot);
        if (slot != run->slot && !iop_run_has_ended(other, step->to) &&
            strcmp(other->facts.job, run->facts.job) == 0)
            return true;
    }
    return false;
}

/* Only Lustre has a server side. A client's alert needs it too, since only the servers' own ids
 * show what a rule there must match. */
const char *iop_servers_id_for(const struct iop_detect_step *step, const struct iop_run_row *run,
                               const char *id) {
    const struct iop_side_state *servers = &step->fs_state->side_state[IOP_SERVER];
    const struct iop_load_source *seen = NULL;
    if (!servers->latest)
        return NULL;
    if (run && !has_namesake(step, run))
        seen = iop_load_sources_run(&servers->sources, run->slot);
    else if (!run && id)
        seen = iop_map_get(&servers->sources.by_id, id, strlen(id));
    return seen && seen->lustre_id ? seen->lustre_id : "";
}
