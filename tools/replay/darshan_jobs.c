#include "tools/replay/darshan_jobs.h"

#include "runtime/base/scan.h"
#include "runtime/database/record_list.h"
#include "runtime/database/replays.h"
#include "sinks/database/database.h"
#include "tools/replay/darshan_profiles.h"

#include <pwd.h>

enum { SORT_MEMORY = 8 << 20 };

/* Ids are used again, and without a scheduler Darshan takes the process id. */
#define LONGEST_PAUSE IOP_DAY

/* Its bytes are the job and the user, and then the encoded log. */
struct kept_log {
    uint64_t key_size, message_size;
    char bytes[];
};

struct joining {
    struct iop_darshan_jobs *jobs;
    struct iop_sink_instance *database;
    uint64_t types;
    char *stream;
    /* Of one id and user. A log's `stream` is NULL if it is only stored, and not among the input.
     */
    struct iop_record_list logs;
    bool stores; /* the run at hand */
};

static int compare_kept(const void *a, const void *b) {
    const struct kept_log *x = a, *y = b;
    int order = memcmp(x->bytes, y->bytes, IOP_MIN(x->key_size, y->key_size));
    return order ? order : IOP_COMPARE(x->key_size, y->key_size);
}

static void keep(void *context, const struct iop_record *record) {
    struct iop_darshan_jobs *jobs = context;
    const struct iop_darshan_log *log = record->darshan_log;
    struct iop_buffer item = { 0 };
    struct kept_log head = { 0 };
    iop_buffer_add(&item, &head, sizeof head);
    iop_buffer_printf(&item, "%s %s", log->job, log->user ? log->user : "");
    head.key_size = item.size - sizeof head;
    iop_result_encode(&item, record, true);
    head.message_size = item.size - sizeof head - head.key_size;
    memcpy(item.data, &head, sizeof head);
    iop_external_sort_add(&jobs->logs, item.data, item.size);
    iop_buffer_free(&item);
}

struct iop_output iop_darshan_jobs_input(struct iop_darshan_jobs *jobs) {
    jobs->logs.compare = compare_kept;
    jobs->logs.memory = SORT_MEMORY;
    return (struct iop_output){ keep, jobs };
}

/* A stored log comes before its copies in the input. */
static int compare_logs(const void *a, const void *b) {
    const struct iop_record *x = a, *y = b;
    int order = IOP_COMPARE(x->darshan_log->start, y->darshan_log->start);
    order = order ? order : strcmp(x->darshan_log->id, y->darshan_log->id);
    return order ? order : iop_compare_text(x->stream, y->stream);
}

static void give(void *context, const struct iop_record *record) {
    const struct joining *joining = context;
    struct iop_record named = *record;
    named.stream = joining->stream;
    if (joining->stores)
        iop_sink_instance_write(joining->database, &named);
    if (joining->types & IOP_BIT(record->type)) {
        struct iop_output results = iop_result_buffer_input(&joining->jobs->results);
        results.take(results.context, &named);
    }
}

/* The caller frees it. */
static char *login_of(const char *uid, const struct iop_config *config) {
    uint64_t number = 0;
    bool is_wanted = iop_config_number(config, IOP_DARSHAN, "logins");
    const struct passwd *user =
        is_wanted && uid && iop_scan_count(uid, &number) && number < UINT32_MAX
            ? getpwuid((uid_t)number)
            : NULL;
    return iop_strdup(user ? user->pw_name : uid);
}

/* Drops the copies among the logs of one run, and gives what follows from the rest. */
static int join_run(struct joining *joining, struct iop_record *logs, size_t count,
                    struct iop_error *err) {
    size_t distinct = 0;
    bool is_in_input = false, has_news = joining->jobs->renews;
    for (size_t i = 0; i < count; i++) {
        is_in_input |= logs[i].stream != NULL;
        if (distinct > 0 &&
            strcmp(logs[i].darshan_log->id, logs[distinct - 1].darshan_log->id) == 0)
            continue;
        has_news |= logs[i].stream != NULL;
        logs[distinct++] = logs[i];
    }
    if (!is_in_input)
        return 0;
    struct iop_darshan_logs all = { logs, distinct };
    struct iop_run_facts run = iop_darshan_run_of(all);
    const char *uid = run.user;
    char *login = login_of(uid, joining->jobs->config);
    run.user = login;
    joining->stores = joining->database && has_news;
    joining->jobs->unchanged += !has_news;
    int rc = joining->stores ? iop_replays_delete_darshan_run(
                                   iop_database_of_sink(joining->database->self), &run, uid, err)
                             : 0;
    if (rc == 0) {
        IOP_EACH (log, all)
            give(joining, log);
        iop_darshan_give_profiles(all, &run, joining->jobs->config,
                                  &(struct iop_output){ give, joining });
    }
    free(login);
    return rc;
}

static void take_stored(void *context, const struct iop_record *record) {
    struct iop_record_list *logs = context;
    if (iop_compare_text(record->darshan_log->user, logs->item->darshan_log->user) == 0)
        iop_record_list_add(logs, record);
}

static int join_job(struct joining *joining, struct iop_error *err) {
    struct iop_record_list *logs = &joining->logs;
    size_t fresh = logs->count;
    const struct iop_query query = { .job = logs->item->darshan_log->job,
                                     .since = IOP_NO_TIME,
                                     .until = IOP_NO_TIME,
                                     .detail = true };
    int rc = joining->database ? iop_database_query(iop_database_of_sink(joining->database->self),
                                                    IOP_DARSHAN_LOG, &query,
                                                    &(struct iop_output){ take_stored, logs },
                                                    &(uint64_t){ 0 }, err)
                               : 0;
    for (size_t i = 0; i < logs->count; i++)
        logs->item[i].stream = i < fresh ? joining->stream : NULL;
    IOP_SORT(*logs, compare_logs);
    for (size_t first = 0, next = 0; rc == 0 && first < logs->count; first = next) {
        iop_time end = logs->item[next++].darshan_log->end;
        for (; next < logs->count && logs->item[next].darshan_log->start - LONGEST_PAUSE <= end;
             next++)
            end = IOP_MAX(end, logs->item[next].darshan_log->end);
        rc = join_run(joining, logs->item + first, next - first, err);
    }
    iop_record_list_free(logs);
    return rc;
}

static int join_all(struct joining *joining, struct iop_error *err) {
    struct iop_external_sort_reader reader;
    struct iop_record_list *logs = &joining->logs;
    struct iop_buffer key = { 0 };
    int rc = 0;
    iop_external_sort_open(&reader, &joining->jobs->logs);
    for (const struct kept_log *kept = NULL; rc == 0 && (kept = iop_external_sort_next(&reader));) {
        if (logs->count > 0 && (key.size != kept->key_size ||
                                memcmp(iop_buffer_text(&key), kept->bytes, key.size) != 0))
            rc = join_job(joining, err);
        key.size = 0;
        iop_buffer_add(&key, kept->bytes, kept->key_size);
        logs->zone = logs->zone ? logs->zone : iop_zone_create();
        const char *fault = iop_result_decode(kept->bytes + kept->key_size, kept->message_size,
                                              logs->zone, IOP_PUSH(*logs));
        rc = rc || !fault ? rc : iop_fail(err, "cannot keep a Darshan log: %s", fault);
    }
    iop_external_sort_close(&reader);
    iop_buffer_free(&key);
    rc = rc ? rc : iop_external_sort_check(&joining->jobs->logs, err);
    return rc || logs->count == 0 ? rc : join_job(joining, err);
}

/* The stream's name keeps the rows out of those that a replay of counters supersedes. */
int iop_darshan_jobs_join(struct iop_darshan_jobs *jobs, struct iop_sink_instance *database,
                          uint64_t types, struct iop_error *err) {
    if (jobs->logs.count == 0)
        return iop_external_sort_check(&jobs->logs, err);
    struct joining joining = { jobs, database, types,
                               .stream = iop_format(IOP_DARSHAN "%s", strchr(jobs->stream, '-')) };
    iop_result_buffer_free(&jobs->results);
    jobs->results.detail = true;
    jobs->unchanged = 0;
    int rc = database ? iop_database_sink_begin(database->self, err) : 0;
    rc = rc ? rc : join_all(&joining, err);
    iop_record_list_free(&joining.logs);
    free(joining.stream);
    return rc == 0 && *jobs->results.failure.text ? iop_fail(err, "%s", jobs->results.failure.text)
                                                  : rc;
}

void iop_darshan_jobs_free(struct iop_darshan_jobs *jobs) {
    iop_external_sort_free(&jobs->logs);
    iop_result_buffer_free(&jobs->results);
}
