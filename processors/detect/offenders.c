#include "processors/detect/offenders.h"

#include "runtime/hpc/job_id_templates.h"

#include <math.h>

/* A job on many shared nodes would otherwise raise an alert for each. */
enum { MOST_VAGUE_ALERTS = 5 };

enum { USER_BUCKETS = 64 };

/* So many times the limit is an offence however short it was. */
static const double flagrant = 10;

/* Of the mean load of a user's jobs. */
static const double fair_part = 0.25;

static struct iop_subject subject_of(const struct iop_detect_step *step,
                                     const struct iop_load_source *source) {
    switch (source->kind) {
    case IOP_LOAD_SOURCE_RUN:
        return (struct iop_subject){ .run = iop_run_at(step->runs, source->number) };
    case IOP_LOAD_SOURCE_ID:
        return (struct iop_subject){ NULL, "id", source->first->label };
    case IOP_LOAD_SOURCE_USER:
        return (struct iop_subject){ NULL, "user", source->user };
    default:
        return (struct iop_subject){ NULL, "place",
                                     iop_step_place(step, source->first->place)->text };
    }
}

static char *title_of_place(const struct iop_evaluation *it) {
    const char *const *jobs = it->alert.candidates.items;
    if (it->seen.side == IOP_SERVER)
        return iop_format("Someone without a job id");
    if (it->alert.candidates.count == 0)
        return iop_format("Something outside any job on node %s", it->alert.node);
    struct iop_buffer text = { 0 };
    iop_buffer_printf(&text, "One of the jobs that share node %s (", it->alert.node);
    for (size_t i = 0; i < it->alert.candidates.count; i++)
        iop_buffer_printf(&text, "%s%s", i ? ", " : "", jobs[i]);
    iop_buffer_putc(&text, ')');
    return iop_buffer_text(&text);
}

static char *title_of_id(const char *id) {
    struct iop_origin origin;
    struct iop_origin_texts texts;
    if (!iop_match_user_id(id, &origin, &texts) || !origin.user || !origin.host)
        return iop_format("The id \"%s\", outside any known job,", id);
    return iop_format("User %s on %s, outside any job,", origin.user, origin.host);
}

static char *title_of(const struct iop_evaluation *it, const struct iop_load_source *source) {
    switch (source->kind) {
    case IOP_LOAD_SOURCE_RUN:
        return iop_strdup(iop_run_title(&it->subject.run->facts).text);
    case IOP_LOAD_SOURCE_ID:
        return title_of_id(source->first->label);
    case IOP_LOAD_SOURCE_USER:
        return iop_format("User %s, in %zu jobs or programs together,", source->user,
                          source->members);
    default:
        return title_of_place(it);
    }
}

static void fire(struct iop_evaluation *it, const struct iop_load_source *source,
                 struct iop_offence offence) {
    char *who = title_of(it, source);
    char *where =
        it->seen.side == IOP_SERVER ? iop_format(", most on %s", it->alert.node) : iop_strdup("");
    offence.fire(it, source, who, where);
    free(who);
    free(where);
}

static bool has_many_vague(const struct iop_evaluation *it) {
    size_t count = 0;
    IOP_EACH (episode, it->step->fs_state->episodes.all)
        count += (*episode)->is_firing && (*episode)->mark == it->episode->mark &&
                 iop_is_about_place(*episode);
    return count >= MOST_VAGUE_ALERTS;
}

/* A burst of seconds raises the mean of a whole sample, and that of a job's start often two. */
static bool may_be_a_burst(const struct iop_evaluation *it, const struct iop_rated_sample *rated) {
    iop_time grain = rated->end - rated->begin, step = it->seen.to - it->seen.from;
    return 2 * grain > it->rule->duration && grain > step &&
           it->episode->side[it->seen.side].lasted <= (rated->is_start_up ? 2 : 1) * grain + step;
}

static bool runs_on(const struct iop_run_row *run, const struct iop_name *node) {
    IOP_EACH (own, run->nodes)
        if (*own == node)
            return true;
    return false;
}

/* Trouble that goes on at the same rate as a job starts on the node is not that job's. */
static const struct iop_name *troubled_before(const struct iop_detect_step *step,
                                              struct iop_load_source *source,
                                              struct iop_offence offence) {
    const struct iop_rated_sample *busiest = iop_step_busiest(step, source, offence.measure);
    const struct iop_name *node = iop_step_place(step, busiest->place);
    iop_time start = iop_run_at(step->runs, source->number)->facts.start,
             grain = busiest->end - busiest->begin;
    IOP_EACH (item, step->fs_state->episodes.all) {
        const struct iop_evidence *seen = &(*item)->side[IOP_CLIENT];
        if ((*item)->is_firing && (*item)->mark == offence.rule && seen->required_node == node &&
            seen->since < start && seen->quiet <= grain &&
            fabs(source->rate[offence.measure] - seen->value) < seen->value / 4 &&
            iop_is_about_place(*item))
            return node;
    }
    return NULL;
}

/* As jobs come and go on a shared node, the same trouble is now a job's and now the node's. It
 * stays with the alert that it has. */
static struct iop_subject lasting_subject(const struct iop_detect_step *step,
                                          struct iop_load_source *source,
                                          struct iop_offence offence) {
    struct iop_subject subject = subject_of(step, source);
    bool is_lone = subject.run && subject.run->facts.nodes == 1;
    if (step->side_state->side == IOP_SERVER || (subject.run && !offence.may_have_places))
        return subject;
    const struct iop_name *node = subject.run ? troubled_before(step, source, offence) : NULL;
    if (node)
        return (struct iop_subject){ NULL, "place", node->text };
    if (!is_lone && source->kind != IOP_LOAD_SOURCE_PLACE)
        return subject;
    node = iop_step_place(step, source->first->place);
    IOP_EACH (item, step->fs_state->episodes.all) {
        const struct iop_episode *episode = *item;
        if (!episode->is_firing || episode->mark != offence.rule)
            continue;
        const struct iop_evidence *seen = &episode->side[IOP_CLIENT];
        if (is_lone && iop_is_about_place(episode) && seen->required_node == node &&
            subject.run->facts.start <= seen->since + (source->first->end - source->first->begin))
            return (struct iop_subject){ NULL, "place", node->text };
        const struct iop_run_row *run =
            episode->owner ? iop_run_at(step->runs, episode->owner - 1) : NULL;
        if (!is_lone && run && !iop_run_has_ended(run, step->to) && runs_on(run, node))
            return (struct iop_subject){ .run = run };
    }
    return subject;
}

static int compare_members(const void *a, const void *b) {
    return strcmp(((const struct iop_party *)a)->job, ((const struct iop_party *)b)->job);
}

/* The user's other jobs may be victims, so only those with a fair part of the load are listed. */
static struct iop_list list_members(const struct iop_detect_step *step,
                                    const struct iop_load_source *user, size_t measure) {
    IOP_VECTOR(struct iop_party) members = { 0 };
    IOP_EACH (item, step->lesser) {
        const struct iop_load_source *source = *item;
        double share = source->rate[measure] / user->rate[measure];
        if (source->kind == IOP_LOAD_SOURCE_RUN && strcmp(source->user, user->user) == 0 &&
            share >= fair_part / (double)user->members)
            *IOP_PUSH(members) =
                (struct iop_party){ iop_run_at(step->runs, source->number)->facts.job, user->user,
                                    share };
    }
    IOP_SORT(members, compare_members);
    return (struct iop_list){ members.item, members.count };
}

static bool is_calm(double value, struct iop_offence offence) {
    return iop_verdict_on(value, offence.limit) == IOP_CALM;
}

/* Of a load source that is not calm. Returns whether it is an offender by itself. */
static bool judge(struct iop_detect_step *step, struct iop_load_source *source,
                  struct iop_offence offence) {
    double value = source->rate[offence.measure];
    enum iop_verdict verdict = iop_verdict_on(value, offence.limit);
    struct iop_evaluation it = { step, .subject = lasting_subject(step, source, offence) };
    bool is_due = iop_evaluation_judge_step(&it, offence.rule, verdict, value),
         is_vague = source->kind == IOP_LOAD_SOURCE_PLACE;
    if (!it.episode)
        return verdict == IOP_TROUBLE;
    const struct iop_rated_sample *busiest = iop_step_busiest(step, source, offence.measure);
    it.episode->side[it.seen.side].required_node = iop_step_place(step, busiest->place);
    if (is_due && !offence.is_share && value <= flagrant * offence.limit)
        is_due = !may_be_a_burst(&it, busiest);
    if (is_due && !is_vague && busiest->label) /* of an id that is no job */
        is_due = !iop_evaluation_is_known_to_clients(&it, busiest->end - busiest->begin);
    if (!is_due ||
        (is_vague && (iop_evaluation_must_yield(&it, value, busiest->end - busiest->begin) ||
                      has_many_vague(&it))))
        return verdict == IOP_TROUBLE || it.episode->is_firing;

    it.alert.node = iop_step_place(step, busiest->place)->text;
    it.alert.user = source->user;
    it.alert.lustre_id = iop_servers_id_for(step, it.subject.run, source->id);
    it.alert.threshold = offence.limit;
    it.alert.share = fmin(1, value / step->rate[offence.measure]);
    if (source->kind == IOP_LOAD_SOURCE_ID) {
        it.alert.job = source->first->label;
        it.alert.name = source->first->program;
    }
    if (is_vague)
        it.alert.candidates = iop_candidates_of(busiest->label);
    if (source->kind == IOP_LOAD_SOURCE_USER)
        it.alert.contributors = list_members(step, source, offence.measure);
    fire(&it, source, offence);
    return true;
}

static int compare_users(const void *a, const void *b) {
    return strcmp((*(const struct iop_load_source *const *)a)->user,
                  (*(const struct iop_load_source *const *)b)->user);
}

static double *bucket_of(double *buckets, struct iop_load_source *source) {
    if (!source->user_hash)
        source->user_hash = iop_hash(source->user, strlen(source->user));
    return &buckets[source->user_hash % USER_BUCKETS];
}

/* An array of a thousand jobs is a storm although none of them is. */
static void judge_users(struct iop_detect_step *step, struct iop_offence offence) {
    struct iop_source_list *sources = &step->lesser;
    size_t measure = offence.measure;
    IOP_SORT(*sources, compare_users);
    for (size_t i = 0; i < sources->count;) {
        struct iop_load_source user = { .kind = IOP_LOAD_SOURCE_USER,
                                        .user = sources->item[i]->user };
        for (; i < sources->count && strcmp(sources->item[i]->user, user.user) == 0; i++) {
            user.members++;
            iop_measures_add(user.rate, sources->item[i]->rate, 1);
            iop_step_compare(step, &user.busiest[measure],
                             iop_step_busiest(step, sources->item[i], measure), measure);
        }
        if (user.members > 1 && !is_calm(user.rate[measure], offence))
            judge(step, &user, offence);
    }
}

static void judge_source(struct iop_detect_step *step, struct iop_load_source *source,
                         struct iop_offence *offence) {
    source->is_offender = judge(step, source, *offence);
    offence->may_have_places |= source->kind == IOP_LOAD_SOURCE_PLACE;
}

/* Hardly anybody is near a limit. So users are first added up by a hash of their names, and only
 * those in a bucket that is not calm are sorted by name. */
void iop_judge_offenders(struct iop_detect_step *step, struct iop_offence offence) {
    if (!step->fs_state->rule[offence.rule].enabled ||
        is_calm(step->rate[offence.measure], offence))
        return;
    IOP_EACH (episode, step->fs_state->episodes.all)
        offence.may_have_places |= (*episode)->is_firing && (*episode)->mark == offence.rule &&
                                   iop_is_about_place(*episode);
    double buckets[USER_BUCKETS] = { 0 }, fullest = 0;
    for (size_t i = 0, count = step->sources.count; i < count; i++) {
        struct iop_load_source *source = step->sources.item[i];
        double value = source->rate[offence.measure];
        source->is_offender = false;
        if (value <= 0)
            continue;
        if (!is_calm(value, offence))
            judge_source(step, source, &offence);
        if (source->is_offender || !source->user || offence.is_share)
            continue;
        double *bucket = bucket_of(buckets, source), others = *bucket;
        *bucket += value;
        fullest = others > 0 ? IOP_MAX(fullest, *bucket) : fullest;
    }
    if (fullest == 0 || is_calm(fullest, offence))
        return;
    step->lesser.count = 0;
    IOP_EACH (source, step->sources)
        if (!(*source)->is_offender && (*source)->user && (*source)->rate[offence.measure] > 0 &&
            !is_calm(*bucket_of(buckets, *source), offence))
            *IOP_APPEND(step->lesser) = *source;
    judge_users(step, offence);
}
