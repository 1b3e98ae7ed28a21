/* Several replays into one database must give what one replay of all their files would give, or
 * else the new one is refused. It goes on from a replay whose hours it follows. It supersedes
 * those of which it has every node for all of their hours. It is independent of those of other
 * file systems, of the other side, or of hours more than 30 days away. Other settings in
 * [attribute], [profile], [load], [fullness] or [nodes] are refused unless it supersedes, while
 * changed rules apply from then on. A replay through Kafka or by release 0.1 has left no state,
 * so it can be superseded but not continued. */
#include "tools/replay/store.h"

#include "runtime/base/calendar.h"
#include "runtime/database/replays.h"
#include "runtime/database/schema.h"
#include "runtime/replay/known_jobs.h"
#include "runtime/system/thread.h"
#include "schemas/fields/field.h"
#include "sinks/database/database.h"

#include <inttypes.h>

enum { STATE_VERSION = 1 };

/* So large a block is mapped by itself. It then costs only what is used of it, grows without being
 * copied, and goes back to the system when it is freed. */
enum { ROOM_FOR_STATE = 32 << 20 };

/* The server is silent while it goes through the rows of a long replay. */
#define LONGEST_STATEMENT IOP_HOUR

#define UNREADABLE "its state is damaged, or of a newer or unreleased iopulse"

struct iop_replay_store {
    struct iop_sink_instance *sink_instance;
    struct iop_database *db;
    struct iop_replay *replay;
    const struct iop_pipeline_plan *plan;
    struct iop_supersede_choice choice;
    struct iop_stored_replays stored;
    const struct iop_stored_replay *base; /* among them, or NULL */
    struct iop_stored_replay own;
    char *provisional;            /* the name of that stream */
    struct iop_buffer processors; /* as they were taken over */
    struct iop_buffer saved;      /* its own state */
    char *saved_text;             /* the same as it is stored, once `compressor` has ended */
    pthread_t compressor;
    bool is_compressing;
    iop_time earliest, superseded; /* of its own rows, and of those that it renamed */
};

/* Equal values are spelled alike, whatever their units. The caller frees it. */
static char *plain_value(const struct iop_option *option, const char *text) {
    struct iop_option alone = *option;
    struct iop_error checked_before;
    uint64_t value = 0;
    alone.offset = 0;
    if (option->type == IOP_OPT_TEXT || option->type == IOP_OPT_CHOICE)
        return iop_strdup(text);
    if (*text)
        iop_option_parse(&alone, text, &value, &checked_before);
    return iop_format("%" PRIx64, value);
}

static const char *value_of(const struct iop_config *config, const char *section,
                            const struct iop_option *option) {
    const char *value = iop_config_get(config, section, option->name);
    return value ? value : option->fallback ? option->fallback : "";
}

/* Results and state depend on these. Rules may change from one replay to the next, as they may
 * between two starts of a processor. */
static void save_settings(const struct iop_config *config, struct iop_state *state) {
    static const char *const sections[] = { "attribute", "profile", "load", "fullness", "nodes" };
    for (size_t i = 0; i < IOP_COUNT_OF(sections); i++) {
        const struct iop_section *section = NULL;
        for (size_t at = 0; (section = iop_config_section(config, at)); at++)
            if (strcmp(section->name, sections[i]) == 0)
                break;
        for (const struct iop_option *option = section ? section->options : NULL;
             option && option->name; option++) {
            const char *texts[] = { sections[i], option->name,
                                    value_of(config, sections[i], option) };
            iop_state_has(state, true);
            for (size_t j = 0; j < IOP_COUNT_OF(texts); j++)
                iop_state_text(state, &texts[j]);
        }
    }
    iop_state_has(state, false);
}

static int compare_setting(const struct iop_config *config, const char *section, const char *key,
                           const char *before, struct iop_error *err) {
    const struct iop_option *option = iop_config_option(config, section, key);
    if (!option)
        return 0;
    const char *now = value_of(config, section, option);
    char *a = plain_value(option, before), *b = plain_value(option, now);
    bool differs = strcmp(a, b) != 0;
    free(a);
    free(b);
    return differs ? iop_fail(err, "it had %s.%s = \"%s\", and this one has \"%s\"", section, key,
                              before, now)
                   : 0;
}

static int check_settings(const struct iop_config *config, struct iop_state *state,
                          struct iop_error *err) {
    int rc = 0;
    while (rc == 0 && iop_state_has(state, false)) {
        const char *texts[3] = { 0 };
        for (size_t i = 0; i < IOP_COUNT_OF(texts); i++)
            iop_state_text(state, &texts[i]);
        if (iop_state_require(state, texts[0] && texts[1] && texts[2]))
            rc = compare_setting(config, texts[0], texts[1], texts[2], err);
        for (size_t i = 0; i < IOP_COUNT_OF(texts); i++)
            free((char *)texts[i]);
    }
    return rc;
}

static bool can_persist(const struct iop_pipeline_plan *plan) {
    for (const struct iop_processor *const *processor = plan->processors; *processor; processor++)
        if (!(*processor)->persist)
            return false;
    return true;
}

static int refuse(const struct iop_replay_store *store, struct iop_error *err) {
    iop_supersede_refuse(&store->stored, store->base, err);
    return iop_fail_at(err, "%s: nothing was stored", store->db->path);
}

static iop_time max_gap_of(const struct iop_replay_store *store) {
    return iop_config_number(store->plan->config, "attribute", "max_gap");
}

/* A script goes on after a night that was refused, and nobody may have read that refusal. */
static void tell_base(const struct iop_replay_store *store) {
    iop_time last = store->base->coverage.last, first = iop_replay_coverage(store->replay)->first;
    iop_log("going on from the stored replay that ends at %s", iop_zoned_time_label(last).text);
    if (first - last > max_gap_of(store))
        iop_log("no logs from %s to %s have been stored, so jobs are not observed in those hours. "
                "To fill the gap, replay its files together with all later ones, and with a job "
                "table of all that time",
                iop_time_label(last).text, iop_zoned_time_label(first).text);
}

static int take_over(struct iop_replay_store *store, struct iop_error *err) {
    struct iop_buffer bytes = { 0 };
    if (iop_replays_read_state(store->db, store->base->stream, &bytes, err) != 0) {
        iop_buffer_free(&bytes);
        return -1;
    }
    struct iop_state state =
        iop_state_loader(bytes.data, bytes.size, iop_replay_names(store->replay));
    iop_state_u32(&state, &state.version);
    iop_state_require(&state, state.version <= STATE_VERSION);
    int rc = can_persist(store->plan) ? check_settings(store->plan->config, &state, err)
                                      : iop_fail(err, "only \"iopulse replay\" can");
    if (rc == 0 && !state.failed)
        rc = iop_replay_take_over(store->replay, store->base->coverage.last, &state, err);
    if (rc == 0 && !state.failed)
        iop_buffer_add(&store->processors, state.in + state.offset, state.size - state.offset);
    if (rc == 0 && (state.failed || store->processors.size == 0))
        rc = iop_fail(err, UNREADABLE);
    iop_state_finish(&state);
    iop_buffer_free(&bytes);
    if (rc == 0)
        tell_base(store);
    return rc ? refuse(store, err) : 0;
}

static int decide_once(struct iop_replay_store *store, struct iop_error *err) {
    const struct iop_replay_coverage *coverage = iop_replay_coverage(store->replay);
    store->base = NULL;
    iop_stored_replays_free(&store->stored);
    if (coverage->count == 0)
        return 0;
    if (iop_replays_read(store->db, coverage, &store->stored, err) != 0)
        return -1;
    if (iop_supersede_decide(&store->stored, coverage, store->choice, &store->base, err) != 0)
        return iop_fail_at(err, "%s: nothing was stored", store->db->path);
    return 0;
}

/* Without the lock, another replay can store between two of the queries, and then what they tell
 * does not fit together. So a refusal counts only if a second look gives it too. */
static int decide(struct iop_replay_store *store, struct iop_error *err) {
    struct iop_error passing;
    return decide_once(store, &passing) == 0 ? 0 : decide_once(store, err);
}

struct end_search {
    const struct iop_replay_store *store;
    struct iop_buffer state;
};

static int find_end(void *context, struct iop_job *job, struct iop_error *err) {
    struct end_search *search = context;
    return iop_replays_find_end(search->store->db, &search->store->stored, job, &search->state,
                                err);
}

/* A table that is older than the superseded replay's must not bring ended jobs back to life. */
static int keep_known_ends(const struct iop_replay_store *store, struct iop_error *err) {
    struct end_search search = { .store = store };
    bool supersedes = false;
    IOP_EACH (old, store->stored)
        supersedes |= old->is_superseded;
    if (!supersedes || store->choice.replace)
        return 0;
    int rc = iop_job_table_find_ends(iop_replay_jobs(store->replay), find_end, &search, err);
    iop_buffer_free(&search.state);
    return rc;
}

int iop_replay_store_open(struct iop_replay_store **opened, struct iop_sink_instance *sink_instance,
                          struct iop_replay *replay, const struct iop_pipeline_plan *plan,
                          const char *stream, struct iop_supersede_choice choice,
                          struct iop_error *err) {
    struct iop_replay_store *store = *opened = iop_alloc(sizeof *store);
    bool has_others = false;
    *store = (struct iop_replay_store){ sink_instance, iop_database_of_sink(sink_instance->self),
                                        replay,        plan,
                                        choice,        .earliest = IOP_FOREVER };
    store->provisional = iop_format("%s" IOP_PROVISIONAL_ENDING, stream);
    if (iop_replay_record_coverage(replay, err) != 0)
        return -1;
    store->own.stream =
        iop_format("%s%s", stream, iop_replay_coverage(replay)->is_traced ? IOP_TRACED_ENDING : "");
    if (iop_replays_exist(store->db, &has_others, err) != 0)
        return -1;
    if (!has_others) /* which spares reading the input twice */
        return 0;
    if (iop_replay_survey(replay, err) != 0 || decide(store, err) != 0 ||
        keep_known_ends(store, err) != 0)
        return -1;
    store->own.follows = store->base ? iop_strdup(store->base->stream) : NULL;
    return store->base ? take_over(store, err) : 0;
}

/* For a day's logs this takes longer than all the rows, so it goes on beside them. */
static void *compress_state(void *context) {
    struct iop_replay_store *store = context;
    store->saved_text = iop_replays_state_text(&store->saved);
    iop_buffer_free(&store->saved);
    return NULL;
}

/* NULL if no state was saved. */
static char *await_state(struct iop_replay_store *store) {
    if (store->is_compressing)
        pthread_join(store->compressor, NULL);
    store->is_compressing = false;
    return store->saved_text;
}

void iop_replay_store_close(struct iop_replay_store *store) {
    if (!store)
        return;
    free(await_state(store));
    iop_stored_replays_free(&store->stored);
    free(store->own.stream);
    free(store->own.follows);
    iop_text_set_free(&store->own.fs_sides);
    free(store->provisional);
    iop_buffer_free(&store->processors);
    free(store);
}

int iop_replay_store_load(struct iop_replay_store *store, struct iop_pipeline *pipeline,
                          struct iop_error *err) {
    if (!store->own.follows)
        return 0;
    struct iop_state state = iop_state_loader(store->processors.data, store->processors.size,
                                              iop_replay_names(store->replay));
    iop_pipeline_persist(pipeline, &state);
    if (iop_state_finish(&state))
        return 0;
    iop_error_set(err, UNREADABLE);
    return refuse(store, err);
}

void iop_replay_store_save(struct iop_replay_store *store, struct iop_pipeline *pipeline,
                           const struct iop_pass_checkpoint *checkpoint) {
    struct iop_state state = iop_state_saver(&store->saved);
    free(await_state(store));
    store->saved_text = NULL;
    store->own.cut = checkpoint->cut;
    store->own.complete = checkpoint->complete;
    if (!can_persist(store->plan))
        return;
    iop_buffer_room(&store->saved, ROOM_FOR_STATE);
    iop_state_u32(&state, &(uint32_t){ STATE_VERSION });
    save_settings(store->plan->config, &state);
    iop_buffer_add(&store->saved, checkpoint->handover.data, checkpoint->handover.size);
    iop_pipeline_persist(pipeline, &state);
    store->compressor = iop_thread_start(compress_state, store);
    store->is_compressing = true;
}

/* `earliest` is IOP_NO_TIME while more rows may come. */
static int record(struct iop_replay_store *store, iop_time earliest, struct iop_error *err) {
    struct iop_stored_replay *own = &store->own;
    const char *state = earliest == IOP_NO_TIME ? NULL : await_state(store);
    own->coverage = *iop_replay_coverage(store->replay);
    own->earliest = earliest;
    own->began = IOP_MIN(own->coverage.first, store->base ? store->base->began : IOP_FOREVER);
    IOP_EACH (fs_side, own->coverage.fs_sides)
        iop_text_set_add(&own->fs_sides, *fs_side);
    for (size_t i = 0; store->base && i < store->base->fs_sides.count; i++)
        iop_text_set_add(&own->fs_sides, store->base->fs_sides.item[i]);
    return iop_replays_write(store->db, &store->stored, own, state, max_gap_of(store), err);
}

static void tell_superseded(const struct iop_stored_replays *stored) {
    iop_time first = IOP_FOREVER, last = IOP_NO_TIME;
    IOP_EACH (old, *stored) {
        if (old->is_superseded && !old->lacks_totals) {
            first = IOP_MIN(first, old->coverage.first);
            last = IOP_MAX(last, old->coverage.last);
        }
    }
    if (first <= last)
        iop_log("replacing the stored results from %s to %s", iop_time_label(first).text,
                iop_zoned_time_label(last).text);
}

/* Decides again under the lock, because another replay may have stored meanwhile. */
static int make_room(struct iop_replay_store *store, struct iop_error *err) {
    if (decide(store, err) != 0)
        return -1;
    if (iop_compare_text(store->base ? store->base->stream : NULL, store->own.follows) != 0)
        return iop_fail(err,
                        "%s: nothing was stored: another replay has stored meanwhile, so run "
                        "this one again",
                        store->db->path);
    if (iop_replays_meet_live(store->db, iop_replay_coverage(store->replay), store->choice.replace,
                              err) != 0)
        return -1;
    tell_superseded(&store->stored);
    return iop_replays_supersede(store->db, &store->stored, store->base, store->own.stream,
                                 &store->superseded, err);
}

int iop_replay_store_begin(struct iop_replay_store *store, struct iop_error *err) {
    iop_time timeout = store->db->timeout;
    if (iop_replay_coverage(store->replay)->count == 0) /* it has only probes */
        return 0;
    if (iop_database_sink_begin(store->sink_instance->self, err) != 0)
        return -1;
    store->db->timeout = IOP_MAX(timeout, LONGEST_STATEMENT);
    int rc = make_room(store, err);
    store->db->timeout = timeout;
    return rc ? rc : record(store, IOP_NO_TIME, err);
}

int iop_replay_store_begin_bulk(struct iop_replay_store *store, struct iop_error *err) {
    if (iop_replay_store_begin(store, err) != 0)
        return -1;
    if (iop_replay_coverage(store->replay)->count > 0) /* and so the transaction has begun */
        iop_writer_begin_bulk(iop_writer_of_sink(store->sink_instance->self));
    return 0;
}

void iop_replay_store_write(struct iop_replay_store *store, const struct iop_record *record,
                            bool is_provisional) {
    struct iop_record named = *record;
    named.stream = is_provisional ? store->provisional : store->own.stream;
    store->earliest = IOP_MIN(store->earliest, iop_identity_of(record).time);
    iop_sink_instance_write(store->sink_instance, &named);
}

int iop_replay_store_end(struct iop_replay_store *store, struct iop_error *err) {
    iop_time timeout = store->db->timeout;
    if (*store->sink_instance->failure.text)
        return iop_fail(err, "%s", store->sink_instance->failure.text);
    if (iop_writer_end_bulk(iop_writer_of_sink(store->sink_instance->self), err) != 0)
        return -1;
    if (iop_replay_coverage(store->replay)->count == 0)
        return 0;
    if (iop_database_sink_begin(store->sink_instance->self, err) != 0)
        return -1;
    store->db->timeout = IOP_MAX(timeout, LONGEST_STATEMENT);
    int rc = iop_replays_delete_superseded(store->db, store->own.stream, store->superseded, err);
    iop_time earliest = IOP_MIN(store->earliest, iop_replay_coverage(store->replay)->first);
    rc = rc ? rc : record(store, IOP_MAX(earliest, 0), err);
    store->db->timeout = timeout;
    return rc;
}

bool iop_replay_store_publish(const struct iop_replay_store *store) {
    return !store->db->is_draft || iop_database_link_draft(store->db);
}

int iop_replay_store_reopen(struct iop_replay_store *store, struct iop_error *err) {
    struct iop_sink_instance *instance = store->sink_instance;
    iop_sink_instance_close(instance);
    instance->sink = &iop_sink_database;
    int rc = iop_sink_instance_open(instance, err);
    store->db = iop_database_of_sink(instance->self);
    return rc;
}
