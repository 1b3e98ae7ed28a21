#include "runtime/replay/saved_state.h"

#include "runtime/base/calendar.h"
#include "schemas/formats/probe_message.h"

static void persist_times(struct iop_pass_times *times, struct iop_state *state) {
    iop_state_i64(state, &times->first);
    iop_state_i64(state, &times->jobs_told);
    iop_state_i64(state, &times->complete);
    iop_state_i64(state, &times->step_end);
}

static void persist_nothing(void *fs_side, struct iop_state *state) {
    (void)fs_side;
    (void)state;
}

static void persist_baselines(struct iop_replay_parts parts, struct iop_state *state) {
    iop_series_persist_whole(parts.series, state);
    iop_fs_sides_persist(parts.fs_sides, state, sizeof(struct iop_fs_side), persist_nothing);
}

/* A loaded job owns its texts, and has its nodes in `hosts`. */
static void persist_job(struct iop_job *job, struct iop_hosts *hosts, struct iop_state *state) {
    const char **texts[] = { &job->cluster, &job->id,    &job->user,      &job->account, &job->name,
                             &job->state,   &job->alias, &job->partition, &job->qos };
    for (size_t i = 0; i < IOP_COUNT_OF(texts); i++)
        iop_state_text(state, texts[i]);
    iop_state_u64(state, &job->gpus);
    iop_state_i64(state, &job->start);
    iop_state_i64(state, &job->end);
    iop_state_i64(state, &job->seen);
    iop_state_i64(state, &job->clock_error);
    iop_state_bool(state, &job->partial);
    hosts->count = 0;
    for (size_t i = 0; i < job->nodes.count; i++)
        *IOP_PUSH(*hosts) = iop_job_node(job, i);
    iop_state_hosts(state, hosts);
    job->nodes = (struct iop_list){ (const void *)hosts->item, hosts->count };
    iop_state_require(state, job->id != NULL);
}

static void free_job(const struct iop_job *job) {
    const char *texts[] = { job->cluster, job->id,    job->user,      job->account, job->name,
                            job->state,   job->alias, job->partition, job->qos };
    for (size_t i = 0; i < IOP_COUNT_OF(texts); i++)
        free((char *)texts[i]);
}

/* The jobs that ended by then are no longer compared with a table's. */
static iop_time forgotten_until(struct iop_pass_times times, iop_time cut) {
    return cut == IOP_NO_TIME ? cut : IOP_MAX(times.first, cut - IOP_SAME_ARCHIVE_WITHIN);
}

static void learn_told(struct iop_known_jobs *known, struct iop_replay_parts parts,
                       struct iop_pass_times times) {
    struct iop_external_sort_reader reader;
    iop_external_sort_open(&reader, &parts.jobs->external_sort);
    for (const struct iop_job *job = NULL;
         (job = iop_job_table_next(&reader)) && iop_job_told_at(job) <= times.jobs_told;)
        iop_known_jobs_add(known, job);
    iop_external_sort_close(&reader);
    IOP_EACH (probe, *parts.probes)
        if ((*probe)->start <= times.jobs_told)
            iop_known_jobs_add_probe(known, *probe);
    iop_known_jobs_sort(known, IOP_NO_TIME);
}

/* The processors have the jobs that were told, but the next replay checks its counters against
 * those that its first samples belong to. */
static bool is_still_needed(const struct iop_job *job, const struct iop_known_jobs *known,
                            struct iop_pass_times times) {
    if (iop_job_told_at(job) > times.jobs_told)
        return true;
    if (job->partial)
        return false;
    return job->end == IOP_NO_TIME ? !iop_known_jobs_has_ended(known, job)
                                   : job->end + IOP_EARLY_JOB_ID > times.complete;
}

/* A table that is given each night repeats its rows, which the sorting puts side by side. */
static void save_jobs(struct iop_job_table *table, const struct iop_known_jobs *known,
                      struct iop_pass_times times, struct iop_state *state) {
    struct iop_external_sort_reader reader;
    struct iop_hosts hosts = { 0 };
    struct iop_buffer row = { 0 }, last = { 0 };
    iop_external_sort_open(&reader, &table->external_sort);
    for (const struct iop_job *job = NULL; (job = iop_job_table_next(&reader));) {
        if (!is_still_needed(job, known, times))
            continue;
        struct iop_state saver = iop_state_saver(&row);
        struct iop_job copy = *job;
        row.size = 0;
        iop_state_has(&saver, true);
        persist_job(&copy, &hosts, &saver);
        if (!last.data || row.size != last.size || memcmp(row.data, last.data, row.size) != 0)
            iop_buffer_add(state->out, row.data, row.size);
        last.size = 0;
        iop_buffer_add(&last, row.data, row.size);
    }
    iop_state_has(state, false);
    iop_external_sort_close(&reader);
    iop_buffer_free(&row);
    iop_buffer_free(&last);
    free((void *)hosts.item);
}

static void save_probes(const struct iop_probe_list *probes, iop_time told,
                        struct iop_state *state) {
    struct iop_buffer packed = { 0 };
    IOP_EACH (probe, *probes) {
        if ((*probe)->start <= told)
            continue;
        packed.size = 0;
        iop_probe_pack(&packed, *probe);
        iop_state_has(state, true);
        iop_state_buffer(state, &packed);
    }
    iop_state_has(state, false);
    iop_buffer_free(&packed);
}

void iop_saved_state_save(const struct iop_saved_state *earlier, struct iop_replay_parts parts,
                          struct iop_pass_times times, struct iop_state *state) {
    struct iop_known_jobs known = { 0 }, recent = { 0 };
    struct iop_buffer baselines = { 0 };
    struct iop_state inner = iop_state_saver(&baselines);
    iop_known_jobs_copy(&known, &earlier->known);
    learn_told(&known, parts, times);
    iop_known_jobs_copy(&recent, &known);
    iop_known_jobs_sort(&recent, forgotten_until(times, parts.held->cut));
    persist_baselines(parts, &inner);

    persist_times(&times, state);
    iop_holdback_persist(parts.held, state);
    iop_state_buffer(state, &baselines);
    iop_known_jobs_persist(&recent, state);
    iop_state_bool(state, &parts.jobs->given);
    save_jobs(parts.jobs, &known, times, state);
    save_probes(parts.probes, times.jobs_told, state);
    iop_buffer_free(&baselines);
    free(known.item);
    free(recent.item);
}

/* Fills `listed` with the new table's jobs. Those that are long over are taken as known. */
static int check_jobs(struct iop_saved_state *saved, struct iop_job_table *table,
                      struct iop_known_jobs *listed, struct iop_error *err) {
    struct iop_external_sort_reader reader;
    const struct iop_job *job = NULL;
    iop_time forgotten = forgotten_until(saved->times, saved->cut);
    int rc = 0;
    iop_external_sort_open(&reader, &table->external_sort);
    while ((job = iop_job_table_next(&reader))) {
        iop_known_jobs_add(listed, job);
        if (job->end != IOP_NO_TIME && job->end <= forgotten &&
            !iop_known_jobs_has_run(&saved->known, job))
            iop_known_jobs_add(&saved->known, job);
    }
    iop_external_sort_close(&reader);
    iop_known_jobs_sort(listed, IOP_NO_TIME);
    iop_known_jobs_sort(&saved->known, IOP_NO_TIME);
    iop_external_sort_open(&reader, &table->external_sort);
    while (rc == 0 && (job = iop_job_table_next(&reader)))
        rc = iop_known_jobs_check(&saved->known, job, saved->horizon, err);
    iop_external_sort_close(&reader);
    return rc ? rc : iop_external_sort_check(&table->external_sort, err);
}

/* A listing without duplicates has only the last run of a requeued job. */
static bool is_requeued(const struct iop_job *job, const struct iop_saved_state *saved,
                        const struct iop_known_jobs *listed, bool follows_gap) {
    return !iop_known_jobs_has_run(listed, job) &&
           (iop_known_jobs_has_later_run(&saved->known, job) ||
            (!follows_gap && iop_known_jobs_has_later_run(listed, job)));
}

/* A job whose end no table tells would hold its nodes for ever, and take a part of later jobs' I/O.
 * But a log of events rightly says nothing of a job that runs on, and a table need not have the
 * minutes that are held back. */
static int load_jobs(const struct iop_saved_state *saved, struct iop_job_table *table,
                     struct iop_known_jobs *listed, bool follows_gap, iop_time last,
                     struct iop_state *state, struct iop_error *err) {
    struct iop_hosts hosts = { 0 };
    IOP_VECTOR(struct iop_job) running = { 0 };
    int rc = 0;
    while (iop_state_has(state, false)) {
        struct iop_job job = { 0 };
        persist_job(&job, &hosts, state);
        bool is_running = job.end == IOP_NO_TIME;
        bool is_over = !state->failed && is_running && table->is_listing &&
                       is_requeued(&job, saved, listed, follows_gap);
        if (!state->failed && (!is_over || job.start > saved->times.jobs_told))
            iop_job_table_add(table, &job);
        if (!state->failed && !is_running)
            iop_known_jobs_add(listed, &job);
        job.nodes.count = 0;
        if (!state->failed && is_running && !job.partial && !is_over &&
            (follows_gap || (table->is_listing && job.start < last - IOP_HOLDBACK)))
            *IOP_PUSH(running) = job;
        else
            free_job(&job);
    }
    iop_known_jobs_sort(listed, IOP_NO_TIME);
    IOP_EACH (job, running) {
        if (rc == 0 && !iop_known_jobs_has_run(listed, job))
            rc = iop_fail(err,
                          "%sthe job table does not say what became of job %s, which was running "
                          "(give it a table that reaches back to %s)",
                          follows_gap ? "hours are missing since, and " : "", job->id,
                          iop_zoned_time_label(IOP_MAX(saved->cut, job->start)).text);
        free_job(job);
    }
    free(running.item);
    free((void *)hosts.item);
    return rc;
}

static void load_probes(struct iop_probe_list *probes, const struct iop_known_jobs *known,
                        struct iop_state *state) {
    struct iop_buffer packed = { 0 };
    size_t kept = 0;
    IOP_EACH (probe, *probes) {
        if (iop_known_jobs_has_probe(known, *probe))
            free(*probe);
        else
            probes->item[kept++] = *probe;
    }
    probes->count = kept;
    while (iop_state_has(state, false)) {
        msgpack_object object;
        struct iop_probe probe;
        iop_state_buffer(state, &packed);
        if (iop_state_require(state, packed.size > 0 &&
                                         msgpack_unpack(packed.data, packed.size, NULL, state->zone,
                                                        &object) > 0 &&
                                         !iop_probe_unpack(&object, state->zone, &probe)))
            iop_probe_list_add(probes, &probe);
    }
    iop_buffer_free(&packed);
}

int iop_saved_state_load(struct iop_saved_state *saved, struct iop_replay_parts parts,
                         bool follows_gap, iop_time last, struct iop_state *state,
                         struct iop_error *err) {
    struct iop_known_jobs listed = { 0 };
    persist_times(&saved->times, state);
    iop_holdback_persist(parts.held, state);
    saved->cut = parts.held->cut;
    saved->horizon = parts.held->horizon;
    iop_state_buffer(state, &saved->baselines);
    iop_known_jobs_persist(&saved->known, state);
    parts.jobs->given |= iop_state_has(state, false);
    int rc = state->failed ? 0 : check_jobs(saved, parts.jobs, &listed, err);
    rc = rc ? rc : load_jobs(saved, parts.jobs, &listed, follows_gap, last, state, err);
    if (rc == 0)
        load_probes(parts.probes, &saved->known, state);
    free(listed.item);
    saved->is_loaded = true;
    return rc;
}

bool iop_saved_state_restore(const struct iop_saved_state *saved, struct iop_replay_parts parts,
                             struct iop_names *names) {
    struct iop_state state = iop_state_loader(saved->baselines.data, saved->baselines.size, names);
    persist_baselines(parts, &state);
    return iop_state_finish(&state);
}

void iop_saved_state_free(struct iop_saved_state *saved) {
    free(saved->known.item);
    iop_buffer_free(&saved->baselines);
}
