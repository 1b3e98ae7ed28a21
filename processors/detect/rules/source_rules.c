#include "processors/detect/rules.h"
#include "runtime/base/units.h"

#include <math.h>

/* A job on many shared nodes would otherwise raise an alert for each. */
enum { MOST_VAGUE_ALERTS = 5 };

enum { USER_BUCKETS = 64 };

/* So many times the limit is an offence however short it was. */
static const double flagrant = 10;

struct offence {
    enum iop_rule_number rule;
    enum iop_measure measure;
    double limit;
    bool may_have_places; /* an alert of the rule that is about one may be firing */
};

static struct iop_subject subject_of(const struct iop_step_sums *step_sums,
                                     const struct iop_load_source *load_source) {
    switch (load_source->kind) {
    case IOP_LOAD_SOURCE_RUN:
        return (struct iop_subject){ .run = &step_sums->runs->item[load_source->first->slot] };
    case IOP_LOAD_SOURCE_ID:
        return (struct iop_subject){ NULL, "id", load_source->first->label };
    case IOP_LOAD_SOURCE_USER:
        return (struct iop_subject){ NULL, "user", load_source->user };
    default:
        return (struct iop_subject){
            NULL, "place", iop_step_sums_place(step_sums, load_source->first->place)->text
        };
    }
}

static bool is_part_of(const struct iop_load_source *part,
                       const struct iop_load_source *load_source) {
    return part == load_source || (load_source->kind == IOP_LOAD_SOURCE_USER &&
                                   iop_compare_text(part->user, load_source->user) == 0);
}

static const char *main_operation(const struct iop_step_sums *step_sums,
                                  const struct iop_load_source *load_source) {
    double rate[IOP_COUNTER_COUNT] = { 0 };
    uint32_t most = IOP_OPENS;
    IOP_EACH (part, step_sums->load_sources)
        if (is_part_of(*part, load_source))
            IOP_EACH (sample_rates, (*part)->rate_list)
                if ((*sample_rates)->is_own)
                    rate[(*sample_rates)->operation] +=
                        (*sample_rates)->operation_rate * (*sample_rates)->own_part;
    IOP_EACH_BIT (i, IOP_OPERATIONS)
        most = rate[i] > rate[most] * (1 + 1e-9) ? (uint32_t)i : most;
    return iop_operation_name(most);
}

/* Splits the lines of `text` in place. */
static struct iop_list list_lines(char *text) {
    IOP_VECTOR(const char *) lines = { 0 };
    IOP_EXTEND(lines, 0);
    for (char *rest = NULL, *line = text ? strtok_r(text, "\n", &rest) : NULL; line;
         line = strtok_r(NULL, "\n", &rest))
        *IOP_PUSH(lines) = line;
    return (struct iop_list){ lines.item, lines.count };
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

static char *title_of(const struct iop_evaluation *it, const struct iop_load_source *load_source) {
    switch (load_source->kind) {
    case IOP_LOAD_SOURCE_RUN:
        return iop_run_title(&it->subject.run->facts);
    case IOP_LOAD_SOURCE_ID:
        return iop_format("The id \"%s\", which is no job,", load_source->first->label);
    case IOP_LOAD_SOURCE_USER:
        return iop_format("User %s, in %zu jobs or programs together,", load_source->user,
                          load_source->members);
    default:
        return title_of_place(it);
    }
}

static void fire(struct iop_evaluation *it, const struct iop_load_source *load_source,
                 enum iop_rule_number rule) {
    struct iop_alert *alert = &it->alert;
    char *who = title_of(it, load_source);
    char *where = it->seen.side == IOP_SERVER ? iop_format(", most on %s", alert->node)
                                              : iop_format("%s", "");
    struct iop_label count = iop_count_label(alert->value);
    alert->unit = rule == IOP_HEAVY_IO ? "B/s" : "ops/s";
    if (rule == IOP_METADATA_STORM) {
        alert->operation = main_operation(it->step_sums, load_source);
        iop_evaluation_fire(
            it,
            "Open files once and keep them open, do not list or stat in a loop, and keep "
            "many small files in an archive or on a local disk.",
            "%s does %s metadata operations per second on %s, mainly %s%s.", who, count.text,
            alert->fs, alert->operation, where);
    } else if (rule == IOP_SMALL_IO) {
        iop_evaluation_fire(
            it,
            "Buffer the I/O into requests of 1 MiB or more, or use collective I/O or a local disk.",
            "%s makes %s small requests per second on %s%s.", who, count.text, alert->fs, where);
    } else {
        iop_evaluation_fire(
            it,
            "Check that this much I/O is meant; if so, read shared input once and "
            "broadcast it, or spread the transfer over time.",
            "%s moves %s on %s, %s of its unusually high traffic%s.", who,
            iop_rate_label(alert->value).text, alert->fs, iop_percent_label(alert->share).text,
            it->seen.side == IOP_CLIENT
                ? " (client counters include cache hits, so less may reach the servers)"
                : "");
    }
    free(who);
    free(where);
}

static bool has_many_vague(const struct iop_evaluation *it) {
    size_t count = 0;
    IOP_EACH (incident, it->step_sums->fs_state->incidents.all)
        count += (*incident)->is_firing && (*incident)->mark == it->incident->mark &&
                 iop_is_about_place(*incident);
    return count >= MOST_VAGUE_ALERTS;
}

/* A burst of seconds raises the mean of a whole sample, and that of a job's start often two. */
static bool may_be_a_burst(const struct iop_evaluation *it,
                           const struct iop_sample_rates *sample_rates) {
    iop_time grain = sample_rates->end - sample_rates->begin, step = it->seen.to - it->seen.from;
    return 2 * grain > it->rule->duration && grain > step &&
           it->incident->side[it->seen.side].lasted <=
               (sample_rates->is_start_up ? 2 : 1) * grain + step;
}

static bool runs_on(const struct iop_known_run *run, const struct iop_name *node) {
    IOP_EACH (own, run->nodes)
        if (*own == node)
            return true;
    return false;
}

/* Trouble that goes on at the same rate as a job starts on the node is not that job's. */
static const struct iop_name *troubled_before(const struct iop_step_sums *step_sums,
                                              const struct iop_load_source *load_source,
                                              struct offence offence) {
    const struct iop_sample_rates *busiest = load_source->busiest[offence.measure];
    const struct iop_name *node = iop_step_sums_place(step_sums, busiest->place);
    iop_time start = step_sums->runs->item[load_source->first->slot].facts.start,
             grain = busiest->end - busiest->begin;
    IOP_EACH (item, step_sums->fs_state->incidents.all) {
        const struct iop_evidence *seen = &(*item)->side[IOP_CLIENT];
        if ((*item)->is_firing && (*item)->mark == offence.rule && seen->required_node == node &&
            seen->since < start && seen->quiet <= grain &&
            fabs(load_source->rate[offence.measure] - seen->value) < seen->value / 4 &&
            iop_is_about_place(*item))
            return node;
    }
    return NULL;
}

/* As jobs come and go on a shared node, the same trouble is now a job's and now the node's. It
 * stays with the alert that it has. */
static struct iop_subject lasting_subject(const struct iop_step_sums *step_sums,
                                          const struct iop_load_source *load_source,
                                          struct offence offence) {
    struct iop_subject subject = subject_of(step_sums, load_source);
    bool is_lone = subject.run && subject.run->facts.nodes == 1;
    if (step_sums->side_state->side == IOP_SERVER || (subject.run && !offence.may_have_places))
        return subject;
    const struct iop_name *node =
        subject.run ? troubled_before(step_sums, load_source, offence) : NULL;
    if (node)
        return (struct iop_subject){ NULL, "place", node->text };
    if (!is_lone && load_source->kind != IOP_LOAD_SOURCE_PLACE)
        return subject;
    node = iop_step_sums_place(step_sums, load_source->first->place);
    IOP_EACH (item, step_sums->fs_state->incidents.all) {
        const struct iop_incident *incident = *item;
        if (!incident->is_firing || incident->mark != offence.rule)
            continue;
        const struct iop_evidence *seen = &incident->side[IOP_CLIENT];
        if (is_lone && iop_is_about_place(incident) && seen->required_node == node &&
            subject.run->facts.start <=
                seen->since + (load_source->first->end - load_source->first->begin))
            return (struct iop_subject){ NULL, "place", node->text };
        struct iop_known_run *run =
            incident->owner ? &IOP_AT(*step_sums->runs, incident->owner - 1) : NULL;
        if (!is_lone && run && !iop_run_has_ended(run, step_sums->to) && runs_on(run, node))
            return (struct iop_subject){ .run = run };
    }
    return subject;
}

static bool is_calm(double value, struct offence offence) {
    return iop_verdict_on(value, offence.limit) == IOP_CALM;
}

/* Of a load source that is not calm. Returns whether it is an offender by itself. */
static bool judge(struct iop_step_sums *step_sums, struct iop_load_source *load_source,
                  struct offence offence) {
    double value = load_source->rate[offence.measure];
    enum iop_verdict verdict = iop_verdict_on(value, offence.limit);
    const struct iop_sample_rates *busiest =
        iop_step_sums_busiest(step_sums, load_source, offence.measure);
    struct iop_evaluation it = { step_sums,
                                 .subject = lasting_subject(step_sums, load_source, offence) };
    bool is_due = iop_evaluation_judge_step(&it, offence.rule, verdict, value),
         is_vague = load_source->kind == IOP_LOAD_SOURCE_PLACE;
    if (!it.incident)
        return verdict == IOP_TROUBLE;
    it.incident->side[it.seen.side].required_node = iop_step_sums_place(step_sums, busiest->place);
    if (is_due && offence.rule != IOP_HEAVY_IO && value <= flagrant * offence.limit)
        is_due = !may_be_a_burst(&it, busiest);
    if (is_due && busiest->kind == IOP_LOAD_SOURCE_ID)
        is_due = !iop_evaluation_is_known_to_clients(&it, busiest->end - busiest->begin);
    if (!is_due ||
        (is_vague && (iop_evaluation_must_yield(&it, value, busiest->end - busiest->begin) ||
                      has_many_vague(&it))))
        return verdict == IOP_TROUBLE || it.incident->is_firing;

    char *candidates = is_vague ? iop_strdup(busiest->label) : NULL;
    it.alert.node = iop_step_sums_place(step_sums, busiest->place)->text;
    it.alert.user = load_source->user;
    it.alert.threshold = offence.limit;
    it.alert.share = fmin(1, value / step_sums->rate[offence.measure]);
    if (load_source->kind == IOP_LOAD_SOURCE_ID) {
        it.alert.job = load_source->first->label;
        it.alert.name = load_source->first->program;
    }
    if (is_vague)
        it.alert.candidates = list_lines(candidates);
    fire(&it, load_source, offence.rule);
    free((void *)it.alert.candidates.items);
    free(candidates);
    return true;
}

static int compare_users(const void *a, const void *b) {
    return strcmp((*(const struct iop_load_source *const *)a)->user,
                  (*(const struct iop_load_source *const *)b)->user);
}

struct group {
    struct iop_load_source **item;
    size_t count, capacity;
};

static size_t bucket_of(struct iop_load_source *load_source) {
    if (!load_source->user_hash)
        load_source->user_hash = iop_hash(load_source->user, strlen(load_source->user));
    return load_source->user_hash % USER_BUCKETS;
}

/* Sorting by name in every step would be slow, and hardly any user is near the limit. */
static void leave_out_calm_users(struct group *load_sources, struct offence offence) {
    double sum[USER_BUCKETS] = { 0 };
    size_t kept = 0;
    IOP_EACH (load_source, *load_sources)
        sum[bucket_of(*load_source)] += (*load_source)->rate[offence.measure];
    IOP_EACH (load_source, *load_sources)
        if (!is_calm(sum[bucket_of(*load_source)], offence))
            load_sources->item[kept++] = *load_source;
    load_sources->count = kept;
}

/* An array of a thousand jobs is a storm although none of them is. */
static void judge_users(struct iop_step_sums *step_sums, struct group *load_sources,
                        struct offence offence) {
    size_t measure = offence.measure;
    leave_out_calm_users(load_sources, offence);
    IOP_SORT(*load_sources, compare_users);
    for (size_t i = 0; i < load_sources->count;) {
        struct iop_load_source user = { .kind = IOP_LOAD_SOURCE_USER,
                                        .user = load_sources->item[i]->user };
        for (; i < load_sources->count && strcmp(load_sources->item[i]->user, user.user) == 0;
             i++) {
            user.members++;
            user.rate[measure] += load_sources->item[i]->rate[measure];
            iop_step_sums_compare(step_sums, &user.busiest[measure],
                                  iop_step_sums_busiest(step_sums, load_sources->item[i], measure),
                                  measure);
        }
        if (user.members > 1 && !is_calm(user.rate[measure], offence))
            judge(step_sums, &user, offence);
    }
}

static void judge_all(struct iop_step_sums *step_sums, struct offence offence) {
    if (!step_sums->fs_state->rule[offence.rule].enabled ||
        is_calm(step_sums->rate[offence.measure], offence))
        return;
    IOP_EACH (incident, step_sums->fs_state->incidents.all)
        offence.may_have_places |= (*incident)->is_firing && (*incident)->mark == offence.rule &&
                                   iop_is_about_place(*incident);
    struct group lesser = { 0 };
    IOP_EXTEND(lesser, step_sums->load_sources.count);
    lesser.count = 0;
    IOP_EACH (item, step_sums->load_sources) {
        struct iop_load_source *load_source = *item;
        double value = load_source->rate[offence.measure];
        bool is_offender = !is_calm(value, offence) && judge(step_sums, load_source, offence);
        offence.may_have_places |=
            load_source->kind == IOP_LOAD_SOURCE_PLACE && !is_calm(value, offence);
        if (!is_offender && load_source->user && value > 0 && offence.rule != IOP_HEAVY_IO)
            lesser.item[lesser.count++] = load_source;
    }
    if (lesser.count > 1)
        judge_users(step_sums, &lesser, offence);
    free(lesser.item);
}

void iop_judge_offenders(struct iop_step_sums *step_sums) {
    const struct iop_rule *rule = step_sums->fs_state->rule, *heavy = &rule[IOP_HEAVY_IO];
    judge_all(step_sums, (struct offence){ IOP_METADATA_STORM, IOP_MEASURE_META,
                                           .limit = rule[IOP_METADATA_STORM].threshold });
    judge_all(step_sums, (struct offence){ IOP_SMALL_IO, IOP_MEASURE_SMALL,
                                           .limit = rule[IOP_SMALL_IO].threshold });

    /* The job's limit is its share, or what takes the whole over the top if that is more. */
    double total = step_sums->rate[IOP_MEASURE_BYTES], most = 0;
    double top = iop_limit_by(step_sums, &step_sums->side_state->baselines.load[IOP_MEASURE_BYTES],
                              heavy->threshold, heavy->floor);
    if (iop_verdict_on(total, top) == IOP_CALM)
        return;
    IOP_EACH (load_source, step_sums->load_sources)
        most = fmax(most, (*load_source)->rate[IOP_MEASURE_BYTES]);
    judge_all(step_sums,
              (struct offence){ IOP_HEAVY_IO, IOP_MEASURE_BYTES,
                                .limit = fmax(heavy->share * total, top - (total - most)) });
}
