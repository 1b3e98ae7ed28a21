#include "processors/health/alert_groups.h"

#include <inttypes.h>

/* One rule's review. */
struct group_review {
    struct iop_groups *groups;
    const struct iop_processor_host *host;
    enum iop_health_rule kind;
    iop_time now, step;
    IOP_VECTOR(struct iop_fault) newcomers; /* in no group, and at least half way to the limit */
    bool is_due;
};

static const char *fs_of(const struct iop_fault *fault) {
    const struct iop_name *fs = fault->status->fs_side->key.fs;
    return fs ? fs->text : NULL;
}

static bool is_exempt(const struct group_review *review, const struct iop_fault *fault) {
    struct iop_alert alert = iop_alert_of(fault->rule, review->now);
    alert.fs = fs_of(fault);
    alert.node = fault->node->name;
    return !fault->rule->enabled ||
           iop_episodes_exempt(&review->groups->episodes, review->host, &alert);
}

/* A node has one clock and one agent, and a source fails on all of its file systems. */
static uint32_t group_of_kin(const struct iop_fault *fault) {
    IOP_EACH (other, fault->node->statuses)
        if (other->member[fault->kind].group &&
            (fault->kind == IOP_NODE_SILENT || fault->kind == IOP_CLOCK_SKEW ||
             other->reporter == fault->status->reporter))
            return other->member[fault->kind].group;
    return 0;
}

static void follow_member(struct group_review *review, const struct iop_fault *fault) {
    const struct iop_reporter_status *status = fault->status;
    struct iop_membership *member = &fault->status->member[review->kind];
    struct iop_group *group = &review->groups->all.item[member->group - 1];
    if (fault->verdict != IOP_UNSEEN)
        member->well = fault->verdict == IOP_CALM ? member->well + review->step : 0;
    group->has_lost |= status->gone && status->unheard.lasted >= IOP_GIVEN_UP_AFTER;
    if (status->gone || !fault->rule->enabled || member->well > fault->rule->calm)
        *member = (struct iop_membership){ 0 };
    else
        group->has_members = true;
}

static void consider(struct group_review *review, const struct iop_fault *fault) {
    struct iop_membership *member = &fault->status->member[review->kind];
    bool is_suspect = fault->verdict == IOP_TROUBLE ||
                      (fault->verdict == IOP_LINGERING && fault->fault_span.since &&
                       fault->fault_span.lasted >= fault->limit / 2);
    if (!member->group && is_suspect && !is_exempt(review, fault)) {
        member->group = group_of_kin(fault);
        if (!member->group) {
            *IOP_PUSH(review->newcomers) = *fault;
            review->is_due |= fault->verdict == IOP_TROUBLE;
        }
    }
    if (member->group)
        follow_member(review, fault);
}

static int compare_faults(const void *a, const void *b) {
    const struct iop_fault *x = a, *y = b;
    int order = strverscmp(x->node->name, y->node->name);
    order = order ? order : strcmp(x->status->reporter->text, y->status->reporter->text);
    return order ? order : iop_compare_text(fs_of(x), fs_of(y));
}

/* The gravest of those that are due. */
static const struct iop_fault *lead_of(const struct group_review *review) {
    const struct iop_fault *lead = review->newcomers.item;
    IOP_EACH (fault, review->newcomers)
        if (fault->verdict == IOP_TROUBLE &&
            (lead->verdict != IOP_TROUBLE || fault->rule->severity > lead->rule->severity))
            lead = fault;
    return lead;
}

/* A failure that spreads is one failure. One that is graver, or far larger, must not hide in it. */
static struct iop_group *group_to_join(const struct group_review *review,
                                       const struct iop_fault *lead,
                                       const struct iop_group *fresh) {
    IOP_EACH (group, review->groups->all)
        if (group->key && group->kind == fresh->kind && group->severity >= fresh->severity &&
            fresh->nodes <= 2 * group->nodes && fresh->first <= group->last + lead->limit &&
            fresh->last >= group->first - lead->limit &&
            review->now <= group->joined + 2 * lead->limit)
            return group;
    return NULL;
}

static struct iop_group *fire(const struct group_review *review, const struct iop_fault *lead,
                              struct iop_group fresh, struct iop_list nodes) {
    struct iop_groups *groups = review->groups;
    struct iop_alert alert = iop_alert_of(lead->rule, review->now);
    struct iop_buffer text = { 0 };
    alert.fs = fs_of(lead);
    /* No other partition has this file system, so none makes the same key. */
    fresh.key = iop_format("%s %" PRId64 " %s %s", alert.rule, review->now,
                           alert.fs ? alert.fs : "", lead->status->reporter->text);
    IOP_EACH (fault, review->newcomers)
        alert.fs = fs_of(fault) == alert.fs ? alert.fs : NULL;
    alert.since = fresh.first;
    if (nodes.count == 1)
        alert.node = lead->node->name;
    else
        alert.nodes = nodes;
    iop_fault_describe(lead, nodes, &alert, &text);
    iop_episode_fire(&groups->episodes, iop_episode_get(&groups->episodes, fresh.key, alert.rule),
                     review->host, &alert);
    iop_buffer_free(&text);
    size_t slot = 0;
    while (slot < groups->all.count && groups->all.item[slot].key)
        slot++;
    IOP_AT(groups->all, slot) = fresh;
    return &groups->all.item[slot];
}

static void gather(struct group_review *review) {
    IOP_VECTOR(const char *) names = { 0 };
    IOP_SORT(review->newcomers, compare_faults);
    const struct iop_fault *lead = lead_of(review);
    struct iop_group fresh = { .kind = review->kind,
                               .severity = lead->rule->severity,
                               .first = IOP_FOREVER };
    IOP_EACH (fault, review->newcomers) {
        fresh.first = IOP_MIN(fresh.first, fault->fault_span.since);
        fresh.last = IOP_MAX(fresh.last, fault->fault_span.since);
        if (names.count == 0 || names.item[names.count - 1] != fault->node->name)
            *IOP_PUSH(names) = fault->node->name;
    }
    fresh.nodes = names.count;
    struct iop_group *group = group_to_join(review, lead, &fresh);
    if (group) {
        group->last = IOP_MAX(group->last, fresh.last);
        group->nodes += fresh.nodes;
    } else {
        group = fire(review, lead, fresh, (struct iop_list){ names.item, names.count });
    }
    group->joined = review->now;
    group->has_members = true;
    IOP_EACH (fault, review->newcomers)
        fault->status->member[review->kind].group =
            (uint32_t)(group - review->groups->all.item) + 1;
    free(names.item);
}

static void end_group(struct iop_groups *groups, struct iop_group *group,
                      const struct iop_processor_host *host, iop_time now, const char *reason) {
    struct iop_episode *episode = iop_episode_get(&groups->episodes, group->key, NULL);
    if (episode)
        iop_episode_end(episode, host, now, reason);
    iop_episodes_sweep(&groups->episodes, now);
    free((char *)group->key);
    *group = (struct iop_group){ 0 };
}

static bool is_in_a_group(const struct iop_known_node *node) {
    IOP_EACH (status, node->statuses)
        for (size_t kind = 0; kind < IOP_REPORTER_RULES; kind++)
            if (status->member[kind].group)
                return true;
    return false;
}

void iop_groups_review(struct iop_groups *groups, struct iop_statuses *statuses,
                       const struct iop_processor_host *host, iop_time now, iop_time step) {
    enum iop_health_rule kinds = host->is_replay ? IOP_NODE_SILENT + 1 : IOP_REPORTER_RULES;
    IOP_EACH (group, groups->all)
        group->has_members = false;
    IOP_VECTOR(const struct iop_known_node *) doubtful = { 0 };
    IOP_EACH (node, statuses->nodes)
        if (!iop_is_plainly_well(*node) || is_in_a_group(*node))
            *IOP_PUSH(doubtful) = *node;
    for (enum iop_health_rule kind = 0; kind < kinds; kind++) {
        struct group_review review = { groups, host, kind, now, .step = step };
        IOP_EACH (node, doubtful) {
            const struct iop_reporter_status *latest = iop_latest_status(*node);
            IOP_EACH (status, (*node)->statuses) {
                struct iop_fault fault = iop_fault_of(host, kind, *node, latest, status);
                consider(&review, &fault);
            }
        }
        if (review.is_due)
            gather(&review);
        free(review.newcomers.item);
    }
    free(doubtful.item);
    IOP_EACH (group, groups->all)
        if (group->key && !group->has_members)
            end_group(groups, group, host, now, group->has_lost ? "No data for a day" : "Over");
}

bool iop_groups_any(const struct iop_groups *groups) {
    IOP_EACH (group, groups->all)
        if (group->key)
            return true;
    return false;
}

void iop_groups_end(struct iop_groups *groups, const struct iop_processor_host *host, iop_time now,
                    const char *reason) {
    IOP_EACH (group, groups->all)
        if (group->key)
            end_group(groups, group, host, now, reason);
}

void iop_groups_persist(struct iop_groups *groups, struct iop_state *state) {
    IOP_STATE_LENGTH(state, groups->all);
    IOP_EACH (group, groups->all) {
        iop_state_text(state, &group->key);
        iop_state_u32(state, &group->kind);
        iop_state_u32(state, &group->severity);
        iop_state_i64(state, &group->first);
        iop_state_i64(state, &group->last);
        iop_state_i64(state, &group->joined);
        iop_state_u64(state, &group->nodes);
        iop_state_bool(state, &group->has_lost);
    }
    iop_episodes_persist(&groups->episodes, state);
}

void iop_groups_free(struct iop_groups *groups) {
    IOP_EACH (group, groups->all)
        free((char *)group->key);
    free(groups->all.item);
    iop_episodes_free(&groups->episodes);
}
