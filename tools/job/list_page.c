#include "tools/job/list_page.h"

#include "runtime/base/calendar.h"
#include "runtime/base/scan.h"
#include "runtime/output/best_view.h"
#include "runtime/output/ranking.h"
#include "schemas/formats/json.h"
#include "schemas/records/metadata.h"
#include "tools/html/chart.h"
#include "tools/query/query_flags.h"

#define FILTER(member, kind)                 \
    .name = #member, .type = IOP_OPT_##kind, \
    .offset = offsetof(struct iop_jobs_request, query.member)

const struct iop_option iop_jobs_parameters[] = {
    { IOP_OPTION(iop_jobs_request, q, TEXT) },
    { FILTER(user, TEXT) },
    { FILTER(account, TEXT) },
    { FILTER(name, TEXT) },
    { FILTER(cluster, TEXT) },
    { FILTER(fs, TEXT) },
    { FILTER(side, TEXT), .check = iop_check_side },
    { FILTER(flag, TEXT) },
    { FILTER(since, TIME) },
    { FILTER(until, TIME) },
    { FILTER(began, FLAG) },
    { FILTER(min_duration, DURATION) },
    { FILTER(running, FLAG) },
    { FILTER(best_views, FLAG) },
    { FILTER(detail, FLAG) },
    { .name = "sort",
      .type = IOP_OPT_CHOICE,
      .offset = offsetof(struct iop_jobs_request, query.order),
      .choices = iop_query_orders },
    { FILTER(limit, COUNT), .fallback = "50", .min = 1, .max = 1000 },
    { IOP_OPTION(iop_jobs_request, page, COUNT), .fallback = "1", .min = 1, .max = 1000000 },
    { 0 },
};

const struct iop_form_field iop_jobs_form[] = {
    { "q", "Search", .hint = "id, user, account or name" },
    { "user", .label = "User" },
    { "account", .label = "Account" },
    { "name", .label = "Name" },
    { "cluster", .label = "Cluster" },
    { "fs", .label = "File system" },
    { "side", "Side", "best view", IOP_INPUT_CHOICE,
      (const char *const[]){ "client", "server", NULL } },
    { "flag", "Flag", .hint = "any, small_io" },
    { "since", "From", .hint = "7d, or a date", IOP_INPUT_TIME },
    { "until", "Until", .input = IOP_INPUT_TIME },
    { "began", "Began in this period", .input = IOP_INPUT_CHECKBOX },
    { "min_duration", "Ran for at least", .hint = "1h" },
    { "running", "Running", .input = IOP_INPUT_CHECKBOX },
    { "sort", "Sort by", .input = IOP_INPUT_HIDDEN },
    { "limit", "Rows on a page", .input = IOP_INPUT_HIDDEN },
    { 0 },
};

struct listing {
    struct iop_query query;
    const char *meaning; /* what the search was taken for, or NULL */
    char *search;        /* without the blanks of a pasted text */
    bool is_job;
    struct iop_record_list profiles;
    bool has_more;
    uint64_t began; /* how many jobs began in the period, if only those are asked for */
};

static int has_any(const struct iop_database *db, enum iop_record_type type, struct iop_query query,
                   bool *found, struct iop_error *err) {
    struct iop_record_list first = { 0 };
    query.limit = 1;
    int rc = iop_record_list_read(&first, db, type, &query, err);
    *found = first.count > 0;
    iop_record_list_free(&first);
    return rc;
}

/* Whole words come first, since indexes find them. A job without I/O has a run, but no profile. */
static int interpret(struct listing *list, const struct iop_database *db, const char *text,
                     struct iop_error *err) {
    struct iop_query *query = &list->query;
    const struct {
        const char **filter, *meaning;
    } tries[] = { { &query->user, "of the user" },
                  { &query->account, "of the account" },
                  { &query->name, "named" } };
    const struct iop_query by_id = { .known_as = text, .since = IOP_NO_TIME, .until = IOP_NO_TIME };
    int rc = has_any(db, IOP_RUN, by_id, &list->is_job, err);
    if (list->is_job) {
        query->known_as = text;
        list->meaning = "with the id";
    }
    for (size_t i = 0; rc == 0 && !list->meaning && i < IOP_COUNT_OF(tries); i++) {
        bool found = false;
        if (*tries[i].filter)
            continue;
        *tries[i].filter = text;
        rc = has_any(db, IOP_PROFILE, *query, &found, err);
        *tries[i].filter = found ? text : NULL;
        list->meaning = found ? tries[i].meaning : NULL;
    }
    if (!list->meaning) {
        query->containing = text;
        list->meaning = "whose id, user, account or name has";
    }
    return rc;
}

static int read_listing(struct listing *list, const struct iop_database *db,
                        const struct iop_jobs_request *request, struct iop_error *err) {
    *list = (struct listing){ .query = request->query };
    char *copy = iop_strdup(request->q);
    list->search = copy ? iop_strdup(iop_trim(copy)) : NULL;
    free(copy);
    if (list->search && interpret(list, db, list->search, err) != 0)
        return -1;
    list->query.offset = (request->page - 1) * request->query.limit;
    list->query.limit++;
    int rc = iop_record_list_read(&list->profiles, db, IOP_PROFILE, &list->query, err);
    list->has_more = list->profiles.count > request->query.limit;
    list->profiles.count -= list->has_more;
    return rc;
}

int iop_jobs_json(struct iop_buffer *out, const struct iop_database *db,
                  const struct iop_jobs_request *request, struct iop_error *err) {
    struct listing list;
    int rc = read_listing(&list, db, request, err);
    IOP_EACH (record, list.profiles)
        iop_json_record(out, record, request->query.detail);
    iop_record_list_free(&list.profiles);
    free(list.search);
    return rc;
}

static void show_orders(struct iop_page *page, const struct iop_jobs_request *request) {
    static const char *const orders[][2] = {
        { "start", "latest" },         { "bytes", "data" },     { "read", "read" },
        { "write", "written" },        { "peak", "peak rate" }, { "ops", "requests" },
        { "small", "small requests" }, { "meta", "metadata" },  { "intensity", "I/O intensity" },
        { "duration", "duration" },    { "wait", "waiting" },   { "gpu_wait", "GPU-hours waiting" },
    };
    iop_html(page, "<p>Sort by ");
    for (size_t i = 0; i < IOP_COUNT_OF(orders); i++) {
        unsigned order = iop_order_named(orders[i][0]);
        iop_html(page, "%s", i ? " · " : "");
        if (order == request->query.order)
            iop_html(page, "<b>%s</b>", orders[i][1]);
        else
            iop_html_link_with(page, "sort", orders[i][0], orders[i][1]);
    }
    iop_html(page, " &nbsp;|&nbsp; ");
    iop_html_link_with(page, "flag", request->query.flag ? NULL : "any",
                       request->query.flag ? "Flagged or not" : "Only flagged jobs");
    iop_html(page, "</p>\n");
}

static void show_listing(struct iop_page *page, const struct iop_jobs_request *request,
                         const struct listing *list) {
    iop_html(page, "<section class=\"card\" id=\"list\">");
    if (list->meaning)
        iop_html(page, "<h2>Jobs %s “%s”</h2>\n", list->meaning, list->search);
    if (request->query.began)
        iop_html(page, "<p id=\"extent\">%zu job%s with I/O began in this period.</p>\n",
                 (size_t)list->began, list->began == 1 ? "" : "s");
    show_orders(page, request);
    if (iop_query_remark(&list->query))
        iop_html(page, "<p class=\"note\">%s</p>\n", iop_query_remark(&list->query));
    if (list->is_job && list->profiles.count == 0) {
        iop_html(page, "<p>No profile matches, but the job is known: ");
        iop_html_job(page, list->search);
        iop_html(page, "</p>\n");
    } else {
        iop_profiles_table(page, list->profiles.item, list->profiles.count);
    }
    iop_html_pager(page, request->page, list->has_more);
    iop_html(page, "</section>\n");
}

int iop_jobs_page(struct iop_page *page, const struct iop_database *db,
                  const struct iop_jobs_request *request, struct iop_error *err) {
    struct listing list;
    struct iop_jobs_request shown = *request;
    shown.query.best_views = true;
    shown.query.detail = false;
    int rc = read_listing(&list, db, &shown, err);
    if (rc == 0 && request->query.began)
        rc = iop_database_count(db, IOP_PROFILE, &list.query, &list.began, err);
    iop_page_begin(page, "Jobs");
    iop_html(page, "<h1>Jobs</h1>\n");
    iop_html_form(page, iop_jobs_form);
    if (rc == 0 && request->page == 1 && request->query.order == iop_order_named("small"))
        rc = iop_small_io_users(page, db, &list.query, err);
    show_listing(page, request, &list);
    iop_page_end(page);
    iop_record_list_free(&list.profiles);
    free(list.search);
    return rc;
}

enum { SMALL_PROFILES = 500, SMALL_USERS = 10 };

unsigned iop_order_named(const char *name) {
    unsigned order = 0;
    while (iop_query_orders[order + 1] && strcmp(iop_query_orders[order], name) != 0)
        order++;
    return order;
}

static double requests_of(const struct iop_profile *profile) {
    return iop_add_known(iop_count_as_real(profile->transfer[IOP_READ].ops),
                         iop_count_as_real(profile->transfer[IOP_WRITE].ops));
}

static double small_requests_of(const struct iop_profile *profile) {
    double sum = NAN;
    for (size_t i = 0; i < IOP_DIRECTIONS; i++)
        sum = iop_add_known(sum, iop_count_as_real(profile->transfer[i].ops) *
                                     profile->transfer[i].small_fraction);
    return sum;
}

/* The columns that only some sources and schedulers fill. */
struct wait_columns {
    bool time, gpu_hours;
};

static void show_profile(struct iop_page *page, const struct iop_profile *profile,
                         struct wait_columns has) {
    const struct iop_run_facts *run = &profile->run;
    const char *const *flags = profile->flags.items;
    iop_html(page, "<tr><td>");
    iop_html_job(page, run->job);
    if (run->alias)
        iop_html(page, " <span class=\"note\">%s</span>", run->alias);
    iop_html(page, "</td><td>");
    iop_html_user(page, run->user);
    iop_html(page,
             "</td><td class=\"clip\" title=\"%s\">%s</td><td class=\"wrap\">%s%s</td>"
             "<td class=\"wrap\" title=\"%s\">%s</td>",
             run->name, run->name, profile->fs, strcmp(profile->side, "server") ? "" : " (servers)",
             iop_zoned_time_label(run->start).text, iop_time_label(run->start).text);
    iop_html_cell(page, IOP_UNIT_SECONDS, profile->seconds);
    iop_html_cell(page, IOP_UNIT_COUNT, iop_count_as_real(run->nodes));
    bool is_estimate = !iop_profile_is_exact(profile) || profile->shared_nodes;
    for (enum iop_direction d = 0; d < IOP_DIRECTIONS; d++)
        iop_html_marked_cell(page, IOP_UNIT_BYTES, iop_count_as_real(profile->transfer[d].bytes),
                             iop_bytes_are_estimate(profile, d));
    iop_html_marked_cell(page, IOP_UNIT_COUNT, requests_of(profile), is_estimate);
    iop_html_marked_cell(page, IOP_UNIT_SHARE, small_requests_of(profile) / requests_of(profile),
                         is_estimate || iop_sizes_are_estimate(profile));
    iop_html_marked_cell(page, IOP_UNIT_COUNT,
                         iop_metadata_count(&profile->counters, iop_side_of(profile->side)),
                         is_estimate);
    if (has.time)
        iop_html(page, "<td class=\"n\">%s</td>", iop_wait_label(profile).text);
    if (has.gpu_hours)
        iop_html_marked_cell(page, IOP_UNIT_COUNT, profile->wait.gpu_hours, true);
    iop_html(page, "<td class=\"wrap\">");
    for (size_t i = 0; i < profile->flags.count; i++)
        iop_html(page, "<span class=\"tag warning\">%s</span> ", flags[i]);
    if (!profile->final && page->stale_since)
        iop_html(page, "<span class=\"tag critical\">stale</span> ");
    else if (!profile->final)
        iop_html(page, "<span class=\"note\">running</span> ");
    if (profile->shared_nodes)
        iop_html(page, "<span class=\"note\">shared nodes</span> ");
    if (profile->observed < 0.9)
        iop_html(page, "<span class=\"note\">%s observed</span>",
                 iop_percent_label(profile->observed).text);
    iop_html(page, "</td></tr>\n");
}

void iop_profiles_table(struct iop_page *page, const struct iop_record *profiles, size_t count) {
    if (count == 0) {
        iop_html(page, "<p>No job matches.</p>\n");
        return;
    }
    struct wait_columns has = { false, false };
    for (size_t i = 0; i < count; i++) {
        has.time |= iop_wait_certainty_of(profiles[i].profile) != IOP_WAIT_UNKNOWN;
        has.gpu_hours |= has.time && !isnan(profiles[i].profile->wait.gpu_hours);
    }
    iop_html(page, "<div class=\"dense\">");
    iop_html_table(page, (const char *[]){ "Job", "User", "Name", "File system", "Start",
                                           ">Duration", ">Nodes", ">Read", ">Written", ">Requests",
                                           ">Small", ">Metadata", has.time ? ">Waited" : "Flags",
                                           has.gpu_hours ? ">GPU-hours waiting"
                                           : has.time    ? "Flags"
                                                         : NULL,
                                           has.gpu_hours ? "Flags" : NULL, NULL });
    for (size_t i = 0; i < count; i++)
        show_profile(page, profiles[i].profile, has);
    iop_html_table_end(page);
    iop_html(page,
             "</div><p class=\"note\">A row is one job on one file system, from its best view. "
             "Client figures include "
             "cache hits. A ~ marks an estimate, and &gt;= a lower bound. "
             "A dash means that the source does not count it. Times are in the zone of %s.</p>\n",
             iop_zoned_time_label(profiles[0].profile->run.start).text);
}

/* One user, as one kind of view sees it. */
struct small_user {
    const struct iop_profile *worst;
    double small, all;
    bool flagged, is_estimate;
};

struct small_users {
    struct small_user *item;
    size_t count, capacity;
};

/* The profiles come with the worst first. */
static void add_to_user(struct small_users *users, const struct iop_profile *profile) {
    const char *const *flags = profile->flags.items;
    struct small_user *found = NULL;
    IOP_EACH (user, *users)
        if (iop_compare_text(user->worst->run.user, profile->run.user) == 0 &&
            iop_view_of(user->worst).kind == iop_view_of(profile).kind)
            found = user;
    if (!found) {
        found = IOP_PUSH(*users);
        found->worst = profile;
    }
    found->small += small_requests_of(profile);
    found->all += requests_of(profile);
    found->is_estimate |= !iop_profile_is_exact(profile) || iop_sizes_are_estimate(profile);
    for (size_t i = 0; i < profile->flags.count; i++)
        found->flagged |= iop_compare_text(flags[i], "small_io") == 0;
}

static int compare_users(const void *a, const void *b) {
    const struct small_user *left = a, *right = b;
    int order = IOP_COMPARE(right->small, left->small);
    order = order ? order : iop_compare_text(left->worst->run.user, right->worst->run.user);
    return order ? order : strcmp(left->worst->side, right->worst->side);
}

/* Each stays only with the view that saw more. They are in order. */
static void keep_one_side(struct small_users *users) {
    size_t kept = 0;
    IOP_EACH (user, *users) {
        size_t i = 0;
        while (i < kept &&
               iop_compare_text(users->item[i].worst->run.user, user->worst->run.user) != 0)
            i++;
        if (i == kept)
            users->item[kept++] = *user;
    }
    users->count = kept;
}

static void show_users(struct iop_page *page, const struct small_users *users) {
    iop_html_table(page, (const char *[]){ "User", "Seen by", ">Small requests",
                                           ">Of those jobs' requests", "Worst job", "Its name",
                                           "Flags", NULL });
    for (size_t i = 0; i < IOP_MIN(users->count, SMALL_USERS); i++) {
        const struct small_user *user = &users->item[i];
        iop_html(page, "<tr><td>%s</td><td>%ss</td>", user->worst->run.user, user->worst->side);
        iop_html_marked_cell(page, IOP_UNIT_COUNT, round(user->small), user->is_estimate);
        iop_html_share_cell(page, user->small / user->all, IOP_COLOUR_WRITE);
        iop_html(page, "<td>");
        iop_html_job(page, user->worst->run.job);
        iop_html(page, "</td><td class=\"clip\">%s</td><td>", user->worst->run.name);
        if (user->flagged)
            iop_html(page, "<span class=\"tag warning\">small_io</span>");
        iop_html(page, "</td></tr>\n");
    }
    iop_html_table_end(page);
    iop_html(page,
             "<p class=\"note\">Small is at most %s, and a ~ marks an estimate. Summed over the %d "
             "profiles, at most, that "
             "have the "
             "most small requests.</p>\n",
             iop_size_label(iop_count_as_real(users->item[0].worst->small)).text, SMALL_PROFILES);
}

int iop_small_io_users(struct iop_page *page, const struct iop_database *db,
                       const struct iop_query *query, struct iop_error *err) {
    struct iop_query smallest = *query;
    struct iop_record_list profiles = { 0 };
    struct small_users users = { 0 };
    smallest.order = iop_order_named("small");
    smallest.limit = SMALL_PROFILES;
    smallest.offset = 0;
    smallest.best_views = false; /* a user's sum is of one kind of view */
    int rc = iop_record_list_read(&profiles, db, IOP_PROFILE, &smallest, err);
    IOP_EACH (record, profiles)
        if (small_requests_of(record->profile) >= 1)
            add_to_user(&users, record->profile);
    IOP_SORT(users, compare_users);
    keep_one_side(&users);
    iop_html(page,
             "<section class=\"card\" id=\"small\"><h2>Who makes the most small requests</h2>\n");
    if (users.count > 0)
        show_users(page, &users);
    else
        iop_html(page, "<p>No job is known to have made small requests. Some sources count no "
                       "requests.</p>\n");
    iop_html(page, "</section>\n");
    free(users.item);
    iop_record_list_free(&profiles);
    return rc;
}
