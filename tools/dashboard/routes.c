#include "tools/dashboard/routes.h"

#include "runtime/base/scan.h"
#include "schemas/formats/json.h"
#include "tools/dashboard/front_page.h"
#include "tools/dashboard/incident_pages.h"
#include "tools/job/lookup.h"
#include "tools/job/query.h"
#include "tools/job/report.h"
#include "tools/query/query_flags.h"
#include "tools/survey/report.h"
#include "tools/trends/page.h"

enum { LONGEST_VALUE = 4096 };

static int answer_front(struct iop_visit *visit, const struct iop_database *db,
                        struct iop_error *err) {
    const struct iop_front_request *request = &visit->asked.front;
    struct iop_front front;
    int rc = iop_front_read(&front, db, request, err);
    if (rc == 0 && request->fs && front.histories.count == 0) {
        iop_error_set(err, "no file system named \"%s\" has had data", request->fs);
        rc = IOP_NO_SUCH_THING;
    }
    if (rc == 0 && visit->as_json)
        iop_front_json(&visit->page.html, &front);
    else if (rc == 0)
        iop_front_page(&visit->page, &front);
    visit->changes = request->until == IOP_NO_TIME && !request->at;
    iop_front_free(&front);
    return rc;
}

static int answer_jobs(struct iop_visit *visit, const struct iop_database *db,
                       struct iop_error *err) {
    visit->changes = visit->asked.jobs.query.running;
    return visit->as_json ? iop_jobs_json(&visit->page.html, db, &visit->asked.jobs, err)
                          : iop_jobs_page(&visit->page, db, &visit->asked.jobs, err);
}

static void add_in_full(void *out, const struct iop_record *record) {
    iop_json_record(out, record, true);
}

/* The query also finds those of a run of the same id that overlaps this one. */
static int add_own_profiles(struct iop_buffer *out, const struct iop_database *db,
                            const struct iop_run_facts *run, struct iop_error *err) {
    struct iop_record_list profiles = { 0 };
    const struct iop_query query = iop_query_of_run(run);
    int rc = iop_record_list_read(&profiles, db, IOP_PROFILE, &query, err);
    IOP_EACH (record, profiles)
        if (record->profile->run.start == run->start)
            add_in_full(out, record);
    iop_record_list_free(&profiles);
    return rc;
}

/* One page of the runs that `query` chooses, their profiles, and where to go on. */
static int add_runs(struct iop_buffer *out, const struct iop_database *db,
                    const struct iop_query *query, const struct iop_job_request *request,
                    struct iop_error *err) {
    struct iop_record_list runs = { 0 };
    struct iop_query page = *query;
    page.limit = request->limit + 1;
    page.offset = (request->page - 1) * request->limit;
    int rc = iop_record_list_read(&runs, db, IOP_RUN, &page, err);
    bool has_more = runs.count > request->limit;
    runs.count -= has_more;
    iop_record_list_json(out, &runs);
    if (has_more || request->page > 1) {
        IOP_EACH (record, runs)
            rc = rc ? rc : add_own_profiles(out, db, &record->run->run, err);
    } else if (rc == 0) {
        rc = iop_database_query(db, IOP_PROFILE, query, &(struct iop_output){ add_in_full, out },
                                &(uint64_t){ 0 }, err);
    }
    if (has_more)
        iop_json_more(out, request->limit, request->page);
    iop_record_list_free(&runs);
    return rc == 0 && out->size == 0 && request->page == 1 ? IOP_NO_SUCH_THING : rc;
}

static size_t form_named(const char *name) {
    size_t form = 0;
    while (iop_job_forms[form] && strcmp(iop_job_forms[form], name) != 0)
        form++;
    return form;
}

static int check_form(const char *name, struct iop_error *err) {
    return iop_job_forms[form_named(name)]
               ? 0
               : iop_fail(err, "expected profiles, text, brief or page, got \"%.60s\"", name);
}

/* A text comes as one record. The forms that have every run in full come in pages. */
static int add_in_form(struct iop_visit *visit, const struct iop_database *db,
                       const struct iop_query *query, struct iop_error *err) {
    const struct iop_job_request *request = &visit->asked.job;
    struct iop_buffer *out = &visit->page.html;
    struct iop_job_lookup lookup = { *query, (enum iop_job_form)form_named(request->form),
                                     request->for_owner, visit->dashboard_url };
    uint64_t runs = 0;
    char *text = NULL;
    size_t size = 0;
    if (lookup.form == IOP_JOB_PROFILES || lookup.form == IOP_JOB_TEXT) {
        lookup.query.limit = request->limit;
        lookup.query.offset = (request->page - 1) * request->limit;
        if (iop_database_count(db, IOP_RUN, query, &runs, err) != 0)
            return -1;
    }
    FILE *memory = open_memstream(&text, &size);
    if (!memory)
        iop_out_of_memory();
    fputs(lookup.form == IOP_JOB_TEXT && request->page > 1 ? "\n\n" : "", memory);
    int rc = iop_job_look_up(&lookup, db, memory, &(struct iop_output){ add_in_full, out }, err);
    fclose(memory);
    if (size > 0) {
        iop_buffer_puts(out, "{\"type\":\"text\",\"text\":");
        iop_json_string(out, text);
        iop_buffer_puts(out, "}\n");
    }
    if (runs > request->page * request->limit)
        iop_json_more(out, request->limit, request->page);
    free(text);
    return rc == IOP_AMBIGUOUS_JOB ? IOP_EXIT_USAGE : rc;
}

static void note_running(void *visit, const struct iop_record *record) {
    ((struct iop_visit *)visit)->changes |= record->run->run.end == IOP_NO_TIME;
}

static int answer_job(struct iop_visit *visit, const struct iop_database *db,
                      struct iop_error *err) {
    struct iop_query query = visit->asked.job.query;
    int rc = 0;
    query.detail = true;
    if (visit->as_json && visit->asked.job.form) {
        rc = add_in_form(visit, db, &query, err);
    } else if (visit->as_json) {
        rc = add_runs(&visit->page.html, db, &query, &visit->asked.job, err);
    } else {
        rc = iop_database_query(db, IOP_RUN, &query, &(struct iop_output){ note_running, visit },
                                &(uint64_t){ 0 }, err);
        rc = rc ? rc : iop_runs_page(&visit->page, db, &query, visit->asked.job.for_owner, err);
    }
    if (rc == IOP_NO_SUCH_THING)
        iop_error_set(err, "there is no job \"%s\"%s", query.known_as,
                      db->viewer ? " that you may see" : "");
    return rc;
}

static int answer_alerts(struct iop_visit *visit, const struct iop_database *db,
                         struct iop_error *err) {
    const struct iop_list_request *request = &visit->asked.alerts;
    int rc = visit->as_json ? iop_alerts_json(&visit->page.html, db, request, err)
                            : iop_alerts_page(&visit->page, db, request, err);
    if (rc == IOP_NO_SUCH_THING)
        iop_error_set(err, "there is no alert \"%s\"", request->query.id);
    visit->changes = request->query.firing && request->query.until == IOP_NO_TIME;
    return rc;
}

static int answer_incidents(struct iop_visit *visit, const struct iop_database *db,
                            struct iop_error *err) {
    return visit->as_json ? iop_incidents_json(&visit->page.html, db, &visit->asked.incidents, err)
                          : iop_incidents_page(&visit->page, db, &visit->asked.incidents, err);
}

static int answer_incident(struct iop_visit *visit, const struct iop_database *db,
                           struct iop_error *err) {
    const struct iop_query query = {
        .id = visit->asked.incident.id, .since = IOP_NO_TIME, .until = IOP_NO_TIME, .detail = true
    };
    struct iop_record_list found = { 0 };
    int rc = iop_record_list_read(&found, db, IOP_INCIDENT, &query, err);
    if (rc == 0 && found.count == 0) {
        iop_error_set(err, "there is no incident \"%s\"", query.id);
        rc = IOP_NO_SUCH_THING;
    } else if (rc == 0 && visit->as_json) {
        iop_record_list_json(&visit->page.html, &found);
    } else if (rc == 0) {
        visit->changes = !found.item->incident->final && !found.item->incident->replayed;
        rc = iop_incident_page(&visit->page, db, query.id, err);
    }
    iop_record_list_free(&found);
    return rc;
}

static int answer_survey(struct iop_visit *visit, const struct iop_database *db,
                         struct iop_error *err) {
    return visit->as_json ? iop_survey_records(&visit->page.html, IOP_FORMAT_JSON, db,
                                               &visit->asked.survey, err)
                          : iop_survey_page(&visit->page, db, &visit->asked.survey, err);
}

static int answer_trends(struct iop_visit *visit, const struct iop_database *db,
                         struct iop_error *err) {
    const struct iop_query *query = &visit->asked.trends;
    return visit->as_json
               ? iop_trends_json(&visit->page.html, db, query, visit->trend_settings, err)
               : iop_trends_page(&visit->page, db, query, visit->trend_settings, err);
}

/* Without a name, it is the visitor's own page. */
static int answer_user(struct iop_visit *visit, const struct iop_database *db,
                       struct iop_error *err) {
    struct iop_history_request *request = &visit->asked.history;
    request->name = request->name ? request->name : visit->viewer.login;
    if (!request->name)
        return iop_misuse(err, "the parameter name is missing");
    return iop_history_page(&visit->page, visit->as_json, db, request, err);
}

static int answer_account(struct iop_visit *visit, const struct iop_database *db,
                          struct iop_error *err) {
    visit->asked.history.is_account = true;
    return iop_history_page(&visit->page, visit->as_json, db, &visit->asked.history, err);
}

static int answer_users(struct iop_visit *visit, const struct iop_database *db,
                        struct iop_error *err) {
    return iop_users_page(&visit->page, visit->as_json, db, &visit->asked.history, err);
}

#define JOB_FILTER(title, member, kind)      \
    .name = (title), .type = IOP_OPT_##kind, \
    .offset = offsetof(struct iop_job_request, query.member)

static const struct iop_option job_parameters[] = {
    { JOB_FILTER("id", known_as, TEXT) },
    { JOB_FILTER("user", user, TEXT) },
    { JOB_FILTER("cluster", cluster, TEXT) },
    { JOB_FILTER("fs", fs, TEXT) },
    { JOB_FILTER("since", since, TIME) },
    { JOB_FILTER("until", until, TIME) },
    { JOB_FILTER("sort", order, CHOICE), .choices = iop_query_orders },
    { IOP_OPTION(iop_job_request, form, TEXT), .check = check_form },
    { IOP_OPTION(iop_job_request, for_owner, FLAG) },
    { IOP_OPTION(iop_job_request, limit, COUNT), .fallback = "1000", .min = 1, .max = 1000 },
    { IOP_OPTION(iop_job_request, page, COUNT), .fallback = "1", .min = 1, .max = 1000000 },
    { 0 },
};

static const struct iop_option survey_parameters[] = {
    { IOP_OPTION(iop_query, since, TIME) },
    { IOP_OPTION(iop_query, until, TIME) },
    { IOP_OPTION(iop_query, min_duration, DURATION) },
    { IOP_OPTION(iop_query, fs, TEXT) },
    { IOP_OPTION(iop_query, user, TEXT) },
    { IOP_OPTION(iop_query, account, TEXT) },
    { IOP_OPTION(iop_query, name, TEXT) },
    { IOP_OPTION(iop_query, cluster, TEXT) },
    { IOP_OPTION(iop_query, side, TEXT), .check = iop_check_side },
    { IOP_OPTION(iop_query, limit, COUNT), .max = 1000 },
    { 0 },
};

static const struct iop_option trends_parameters[] = {
    { IOP_OPTION(iop_query, since, TIME) },
    { IOP_OPTION(iop_query, until, TIME) },
    { IOP_OPTION(iop_query, fs, TEXT) },
    { 0 },
};

static const struct iop_option incident_parameters[] = {
    { IOP_OPTION(iop_query, id, TEXT) },
    { 0 },
};

static const struct iop_form_field id_form[] = { { "id", .label = "Id" }, { 0 } };

static const struct iop_route routes[] = {
    { "/", "/api/filesystems", iop_front_parameters, iop_front_form, .answer = answer_front },
    { "/alerts", "/api/alerts", iop_alerts_parameters, iop_alerts_form, .answer = answer_alerts },
    { "/incidents", "/api/incidents", iop_incidents_parameters, iop_incidents_form,
      .answer = answer_incidents },
    { "/incident", "/api/incident", incident_parameters, id_form, .required = "id",
      .answer = answer_incident },
    { "/jobs", "/api/jobs", iop_jobs_parameters, iop_jobs_form, .answer = answer_jobs },
    { "/job", "/api/job", job_parameters, id_form, .required = "id", .answer = answer_job },
    { "/users", "/api/users", iop_users_parameters, iop_users_form, .is_slow = true,
      .answer = answer_users },
    { "/user", "/api/user", iop_history_parameters, iop_history_form, .answer = answer_user },
    { "/account", "/api/account", iop_history_parameters, iop_history_form, .required = "name",
      .is_slow = true, .answer = answer_account },
    { "/survey", "/api/survey", survey_parameters, iop_survey_form, .is_slow = true,
      .answer = answer_survey },
    { "/trends", "/api/trends", trends_parameters, iop_trends_form, .is_slow = true,
      .answer = answer_trends },
};

void iop_route_refuse_path(struct iop_error *err) {
    struct iop_buffer pages = { 0 }, records = { 0 };
    for (size_t i = 0; i < IOP_COUNT_OF(routes); i++) {
        iop_buffer_printf(&pages, "%s%s", i ? ", " : "", routes[i].path);
        iop_buffer_printf(&records, "%s%s", i ? ", " : "", routes[i].api_path);
    }
    iop_error_set(err, "there is no such page; there are %s, and as JSON %s",
                  iop_buffer_text(&pages), iop_buffer_text(&records));
    iop_buffer_free(&pages);
    iop_buffer_free(&records);
}

bool iop_route_find(struct iop_visit *visit, const char *path) {
    visit->as_json = iop_starts_with(path, "/api/");
    for (size_t i = 0; i < IOP_COUNT_OF(routes); i++)
        if (strcmp(path, visit->as_json ? routes[i].api_path : routes[i].path) == 0)
            visit->route = &routes[i];
    return visit->route;
}

static int refuse_unknown(const struct iop_option *options, const char *name,
                          struct iop_error *err) {
    struct iop_buffer known = { 0 };
    for (; options->name; options++)
        iop_buffer_printf(&known, "%s%s", known.size ? ", " : "", options->name);
    iop_error_set(err, "there is no parameter \"%.60s\" here; there are: %s", name,
                  iop_buffer_text(&known));
    iop_buffer_free(&known);
    return -1;
}

static void set_defaults(const struct iop_option *option, void *base) {
    for (; option->name; option++) {
        if (option->type == IOP_OPT_TIME)
            *(iop_time *)((char *)base + option->offset) = IOP_NO_TIME;
        if (option->fallback)
            iop_option_parse(option, option->fallback, base, &(struct iop_error){ "" });
    }
}

static iop_time time_named(const struct iop_visit *visit, const char *name) {
    const struct iop_option *option = iop_option_named(visit->route->parameters, name);
    return option ? *(const iop_time *)((const char *)&visit->asked + option->offset) : IOP_NO_TIME;
}

int iop_route_read_parameters(struct iop_visit *visit, const struct iop_http_request *request,
                              struct iop_error *err) {
    const struct iop_route *route = visit->route;
    bool is_complete = !route->required;
    memset(&visit->asked, 0, sizeof visit->asked);
    set_defaults(route->parameters, &visit->asked);
    IOP_EACH (given, request->parameters) {
        const struct iop_option *option = iop_option_named(route->parameters, given->name);
        const char *value = given->value;
        if (!option && *given->name)
            return refuse_unknown(route->parameters, given->name, err);
        if (!option || !*value) /* forms send their empty fields too */
            continue;
        if (strlen(value) > LONGEST_VALUE)
            return iop_fail(err, "%s: longer than %d bytes", option->name, LONGEST_VALUE);
        if (iop_option_parse(option, value, &visit->asked, err) != 0 ||
            (option->type == IOP_OPT_TIME &&
             iop_refuse_short_number(value, time_named(visit, option->name), err) != 0))
            return iop_fail_at(err, "%s", option->name);
        is_complete = is_complete || strcmp(option->name, route->required) == 0;
    }
    iop_time until = time_named(visit, "until");
    if (until != IOP_NO_TIME && time_named(visit, "since") >= until)
        return iop_fail(err, "since must be before until");
    return is_complete ? 0 : iop_fail(err, "the parameter %s is missing", route->required);
}
