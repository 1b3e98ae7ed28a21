#include "runtime/alerts/episodes.h"

#include "runtime/alerts/link.h"
#include "runtime/system/checksum.h"
#include "schemas/formats/result_message.h"

#include <inttypes.h>
#include <stdio.h>

/* Longer than one side can lag the other, so that the slower does not raise it anew. */
#define REMEMBERED (2 * IOP_HOUR)
#define GIVEN_UP_AFTER IOP_DAY

static void add(struct iop_episodes *episodes, struct iop_episode *episode) {
    iop_map_put(&episodes->by_key, episode->key, strlen(episode->key), episode);
}

struct iop_episode *iop_episode_get(struct iop_episodes *episodes, const char *key,
                                    const char *rule) {
    struct iop_episode *episode = iop_map_get(&episodes->by_key, key, strlen(key));
    if (episode || !rule)
        return episode;
    episode = *IOP_PUSH(episodes->all) = iop_alloc(sizeof *episode);
    episode->key = iop_strdup(key);
    episode->rule = iop_strdup(rule);
    add(episodes, episode);
    return episode;
}

/* Takes it out of its owner's chain, or puts it at the end. */
static void link_to_owner(struct iop_episodes *episodes, struct iop_episode *episode,
                          bool is_linked) {
    struct iop_episode *first = iop_episodes_of(episodes, episode->owner), **link = &first;
    if (!episode->owner)
        return;
    while (*link && *link != episode)
        link = &(*link)->same_owner;
    *link = is_linked ? episode : episode->same_owner;
    episode->same_owner = NULL;
    iop_sparse_remove(&episodes->by_owner, episode->owner);
    if (first)
        iop_sparse_add(&episodes->by_owner, episode->owner, first);
}

void iop_episode_set_owner(struct iop_episodes *episodes, struct iop_episode *episode,
                           uint32_t owner) {
    if (owner == episode->owner)
        return;
    link_to_owner(episodes, episode, false);
    episode->owner = owner;
    link_to_owner(episodes, episode, true);
}

static void take_trouble(struct iop_evidence *side, const struct iop_episode *episode,
                         struct iop_observation seen) {
    /* What the slower side sees of an episode that is over does not begin another. */
    iop_time from = IOP_MAX(seen.from, episode->ended);
    if (episode->ended >= seen.to)
        return;
    side->since = side->since ? side->since : IOP_MAX(from, 1);
    side->lasted += seen.to - from;
    side->quiet = 0;
}

bool iop_episode_observe(struct iop_episode *episode, const struct iop_processor_host *host,
                         const struct iop_rule *rule, struct iop_observation seen) {
    struct iop_evidence *side = &episode->side[seen.side];
    if (seen.from == IOP_SINCE_LAST)
        seen.from = side->since ? side->until : seen.to;
    iop_time span = seen.to - seen.from;
    side->until = seen.to;
    if (seen.verdict != IOP_CALM)
        side->unseen = seen.verdict == IOP_UNSEEN ? side->unseen + span : 0;
    if (seen.verdict == IOP_TROUBLE) {
        take_trouble(side, episode, seen);
        return !episode->is_firing && side->since && side->lasted >= rule->duration;
    }
    if (!side->since)
        return false;
    if (seen.verdict == IOP_LINGERING)
        side->lasted -= span;
    if (seen.verdict != IOP_UNSEEN)
        side->quiet = seen.verdict == IOP_CALM ? side->quiet + span : 0;
    bool is_lost =
        side->unseen >= (episode->is_firing ? GIVEN_UP_AFTER : rule->calm + rule->duration);
    bool is_over = episode->is_firing ? seen.verdict == IOP_CALM && side->quiet >= rule->calm
                                      : seen.verdict == IOP_CALM || side->lasted <= 0;
    if (!is_over && !(is_lost && seen.verdict == IOP_UNSEEN))
        return false;
    if (episode->side[!seen.side].since)
        *side = (struct iop_evidence){ .until = seen.to };
    else
        iop_episode_end(episode, host, seen.to, is_over ? "Over" : "No data for a day");
    return false;
}

struct iop_alert iop_alert_of(const struct iop_rule *rule, iop_time time) {
    struct iop_alert alert;
    iop_record_clear(IOP_ALERT, &alert);
    alert.rule = rule->name;
    alert.severity = iop_severities[rule->severity];
    alert.advice = rule->advice;
    alert.time = time;
    return alert;
}

bool iop_episodes_exempt(struct iop_episodes *episodes, const struct iop_processor_host *host,
                         const struct iop_alert *alert) {
    if (!episodes->exemptions)
        episodes->exemptions = iop_exemptions_create(host->config);
    return iop_is_exempt(episodes->exemptions, alert);
}

static iop_time beginning_of(const struct iop_episode *episode, iop_time latest) {
    for (size_t i = 0; i < IOP_COUNT_OF(episode->side); i++)
        if (episode->side[i].since)
            latest = IOP_MIN(latest, episode->side[i].since);
    return latest;
}

bool iop_episode_fire(struct iop_episodes *episodes, struct iop_episode *episode,
                      const struct iop_processor_host *host, struct iop_alert *alert) {
    if (iop_episodes_exempt(episodes, host, alert))
        return false;
    alert->since = alert->since == IOP_NO_TIME ? beginning_of(episode, alert->time) : alert->since;
    char *whole = iop_format("%" PRId64 " %s", alert->since, episode->key);
    char *id = iop_format("%s-%016" PRIx64, alert->rule, iop_stable_hash(whole));
    char *link = iop_alert_link(host->config, id);
    alert->id = id;
    alert->link = link;
    alert->state = "firing";
    alert->replayed = host->is_replay;
    alert->revision = iop_next_revision(host, &(uint64_t){ 0 });
    episode->is_firing = true;
    episode->alert.size = 0;
    iop_result_encode(&episode->alert, &(struct iop_record){ IOP_ALERT, .alert = alert }, true);
    iop_emit(&host->out, IOP_ALERT, alert);
    alert->id = alert->link = NULL;
    free(link);
    free(whole);
    free(id);
    return true;
}

/* An alert resolves only after a time of calm. That is no part of its trouble, and neither is a
 * time without data before it. */
static iop_time end_of_trouble(const struct iop_episode *episode, iop_time time) {
    iop_time end = IOP_NO_TIME;
    for (const struct iop_evidence *side = episode->side; side < episode->side + 2; side++) {
        iop_time without = side->quiet + side->unseen;
        if (side->since)
            end = IOP_MAX(end, without ? side->until - without : time);
    }
    return end == IOP_NO_TIME ? time : IOP_MIN(end, time);
}

void iop_episode_end(struct iop_episode *episode, const struct iop_processor_host *host,
                     iop_time time, const char *reason) {
    iop_time until = end_of_trouble(episode, time);
    memset(episode->side, 0, sizeof episode->side);
    if (!episode->is_firing)
        return;
    msgpack_zone *zone = iop_zone_create();
    struct iop_record fired;
    if (!iop_result_decode(episode->alert.data, episode->alert.size, zone, &fired) &&
        fired.type == IOP_ALERT) {
        struct iop_alert alert = *fired.alert;
        char *summary = iop_format("%s: %s", reason, alert.summary);
        alert.state = "resolved";
        alert.until = IOP_MAX(until, alert.since);
        alert.time = episode->ended = IOP_MAX(time, alert.time);
        alert.summary = summary;
        iop_next_revision(host, &alert.revision);
        iop_emit(&host->out, IOP_ALERT, &alert);
        free(summary);
    }
    episode->is_firing = false;
    iop_buffer_free(&episode->alert);
    msgpack_zone_free(zone);
}

static void free_episode(struct iop_episode *episode) {
    free((char *)episode->key);
    free((char *)episode->rule);
    iop_buffer_free(&episode->alert);
    free(episode);
}

void iop_episodes_sweep(struct iop_episodes *episodes, iop_time time) {
    size_t kept = 0;
    IOP_EACH (item, episodes->all) {
        struct iop_episode *episode = *item;
        if (iop_episode_is_open(episode) ||
            (episode->ended && time - episode->ended < REMEMBERED)) {
            episodes->all.item[kept++] = episode;
        } else {
            iop_map_remove(&episodes->by_key, episode->key, strlen(episode->key));
            iop_episode_set_owner(episodes, episode, 0);
            free_episode(episode);
        }
    }
    episodes->all.count = kept;
}

static void persist_evidence(struct iop_evidence *side, struct iop_state *state) {
    iop_state_i64(state, &side->since);
    iop_state_i64(state, &side->lasted);
    iop_state_i64(state, &side->quiet);
    iop_state_i64(state, &side->unseen);
    iop_state_i64(state, &side->until);
    iop_state_reals(state, &side->value, 1);
    iop_state_name(state, &side->required_node);
}

void iop_episodes_persist(struct iop_episodes *episodes, struct iop_state *state) {
    IOP_STATE_LENGTH(state, episodes->all);
    IOP_EACH (item, episodes->all) {
        struct iop_episode *episode = *item = *item ? *item : iop_alloc(sizeof *episode);
        uint32_t owner = episode->owner;
        iop_state_text(state, &episode->key);
        iop_state_text(state, &episode->rule);
        iop_state_u64(state, &episode->mark);
        iop_state_u32(state, &owner);
        iop_episode_set_owner(episodes, episode, owner);
        iop_state_bool(state, &episode->is_firing);
        iop_state_i64(state, &episode->ended);
        for (size_t i = 0; i < IOP_COUNT_OF(episode->side); i++)
            persist_evidence(&episode->side[i], state);
        iop_state_buffer(state, &episode->alert);
        if (state->loading && iop_state_require(state, episode->key && episode->rule))
            add(episodes, episode);
    }
}

void iop_episodes_free(struct iop_episodes *episodes) {
    IOP_EACH (episode, episodes->all)
        free_episode(*episode);
    free(episodes->all.item);
    iop_map_free(&episodes->by_key);
    iop_sparse_free(&episodes->by_owner);
    iop_exemptions_destroy(episodes->exemptions);
}
