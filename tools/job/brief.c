#include "tools/job/brief.h"

#include "runtime/base/calendar.h"
#include "runtime/output/best_view.h"
#include "runtime/output/ranking.h"
#include "schemas/records/metadata.h"
#include "tools/job/list_page.h"
#include "tools/job/report.h"
#include "tools/job/verdict.h"
#include "tools/job/waiting.h"

enum { FILE_SYSTEMS_SHOWN = 3, PROBLEMS_SHOWN = 2 };

struct problem {
    unsigned severity;
    size_t place;
    char *text, *advice;
};

struct brief {
    struct iop_document doc;
    struct iop_buffer line;
    IOP_VECTOR(struct problem) problems;
    bool is_fine;
};

static void end_field(struct brief *brief, const char *label) {
    iop_doc_field(&brief->doc, label, iop_buffer_text(&brief->line));
    brief->line.size = 0;
}

static void add_if_known(struct brief *brief, const char *before, const char *text) {
    if (text && strcmp(text, "-") != 0)
        iop_buffer_printf(&brief->line, "%s%s", before, text);
}

static void write_facts(struct brief *brief, const struct iop_job_data *job) {
    const struct iop_run_facts *run = &job->run->run;
    iop_buffer_puts(&brief->line, run->alias ? run->alias : run->job);
    add_if_known(brief, ", name ", run->name);
    add_if_known(brief, ", user ", run->user);
    add_if_known(brief, ", account ", run->account);
    add_if_known(brief, ", ", job->stale_since ? NULL : run->state);
    end_field(brief, "Job:");
    iop_describe_span(&brief->line, job);
    end_field(brief, "Ran on:");
    if (!job->stale_since)
        return;
    iop_buffer_printf(&brief->line, "Nothing has been stored since %s, so it may have done more.",
                      iop_zoned_time_label(job->stale_since).text);
    end_field(brief, "Stale:");
}

static void describe_io(struct brief *brief, const struct iop_fs_view *view) {
    const struct iop_profile *profile = view->profile;
    bool is_estimate = !iop_profile_is_exact(profile) || profile->shared_nodes;
    double requests = iop_add_known(iop_count_as_real(profile->transfer[IOP_READ].ops),
                                    iop_count_as_real(profile->transfer[IOP_WRITE].ops));
    double metadata = iop_metadata_count(&profile->counters, iop_side_of(profile->side));
    iop_buffer_printf(&brief->line, "%s%s%s", view->fs,
                      iop_side_of(profile->side) == IOP_SERVER ? " (servers)" : "",
                      profile->final ? "" : " so far");
    add_if_known(brief, ", read ", iop_bytes_label(profile, IOP_READ).text);
    add_if_known(brief, ", written ", iop_bytes_label(profile, IOP_WRITE).text);
    add_if_known(brief, ", requests ",
                 iop_marked_label(iop_count_label(requests), is_estimate).text);
    add_if_known(brief, ", metadata operations ",
                 iop_marked_label(iop_count_label(metadata), is_estimate).text);
    if (profile->observed < 0.9)
        iop_buffer_printf(&brief->line, " (only %s of the run was observed)",
                          iop_percent_label(profile->observed).text);
}

static void write_io(struct brief *brief, const struct iop_job_data *job) {
    size_t count = 0;
    IOP_EACH (view, job->fs_views) {
        if (view->repeats || ++count > FILE_SYSTEMS_SHOWN)
            continue;
        describe_io(brief, view);
        end_field(brief, count == 1 ? "I/O:" : "");
    }
    if (count == 0)
        iop_buffer_printf(&brief->line, "The job %s.", iop_explain_no_io(job->run, job->fs));
    else if (count > FILE_SYSTEMS_SHOWN)
        iop_buffer_printf(&brief->line, "and less on %zu more", count - FILE_SYSTEMS_SHOWN);
    if (brief->line.size > 0)
        end_field(brief, count == 0 ? "I/O:" : "");
}

/* Of the file system for which it waited longest. */
static void write_waiting(struct brief *brief, const struct iop_job_data *job) {
    const struct iop_profile *longest = NULL;
    const char *fs = NULL;
    size_t timed = 0;
    IOP_EACH (view, job->fs_views) {
        const struct iop_profile *own = view->repeats ? NULL : iop_waiting_profile(job, view);
        timed += own != NULL;
        if (own && (!longest || iop_wait_seconds(&own->wait) > iop_wait_seconds(&longest->wait))) {
            longest = own;
            fs = view->fs;
        }
    }
    if (!longest) {
        iop_buffer_puts(&brief->line, "not known, since no source there times the calls");
    } else {
        iop_buffer_printf(&brief->line, "%s for %s, summed over threads and nodes",
                          iop_wait_label(longest).text, fs);
        if (longest->wait.threads > 0)
            iop_buffer_printf(&brief->line, ", which is %s of one thread's time on each node",
                              iop_percent_label(longest->wait.threads).text);
        if (longest->wait.gpu_hours >= 0.01)
            iop_buffer_printf(&brief->line, ", and up to %s GPU-hours",
                              iop_count_label(longest->wait.gpu_hours).text);
        iop_buffer_puts(&brief->line, timed > 1 ? "; less elsewhere" : "");
    }
    end_field(brief, "Waited:");
}

static void take_finding(void *context, const char *tone, const char *rule, const char *text,
                         const char *advice) {
    struct brief *brief = context;
    brief->is_fine |= iop_compare_text(tone, "fine") == 0;
    for (unsigned severity = 0; tone && text && iop_severities[severity]; severity++) {
        if (strcmp(tone, iop_severities[severity]) != 0)
            continue;
        const char *raised = strstr(text, " (Raised ");
        struct problem problem = {
            severity, brief->problems.count,
            iop_format("%s%s%.*s", rule ? rule : "", rule ? ": " : "",
                       (int)(raised ? (size_t)(raised - text) : strlen(text)), text),
            iop_strdup(advice)
        };
        *IOP_PUSH(brief->problems) = problem;
    }
}

static int compare_worst_first(const void *a, const void *b) {
    const struct problem *x = a, *y = b;
    int order = IOP_COMPARE(y->severity, x->severity);
    return order ? order : IOP_COMPARE(x->place, y->place);
}

/* A rule that fired twice, or two with one remedy, would crowd out the next problem. */
static size_t choose_problems(struct brief *brief, const struct problem **chosen) {
    size_t count = 0;
    IOP_SORT(brief->problems, compare_worst_first);
    IOP_EACH (problem, brief->problems) {
        size_t i = 0;
        while (i < count && iop_compare_text(chosen[i]->advice, problem->advice) != 0)
            i++;
        if (i == count && count < PROBLEMS_SHOWN)
            chosen[count++] = problem;
    }
    return count;
}

static void write_problems(struct brief *brief, const struct iop_job_data *job) {
    const struct problem *chosen[PROBLEMS_SHOWN];
    iop_tell_verdict(job, &(struct iop_document){ .take_finding = take_finding, .context = brief });
    size_t count = choose_problems(brief, chosen);
    if (count == 0)
        iop_doc_field(&brief->doc, "Problem:",
                      brief->is_fine ? "none was found" : "none in the part that was observed");
    for (size_t i = 0; i < count; i++) {
        iop_doc_field(&brief->doc, "Problem:", chosen[i]->text);
        if (chosen[i]->advice)
            iop_doc_field(&brief->doc, "Change:", chosen[i]->advice);
    }
    size_t rest = brief->problems.count - count;
    if (rest > 0)
        iop_buffer_printf(&brief->line, "%zu more finding%s in ", rest, rest == 1 ? "" : "s");
}

static void write_reference(struct brief *brief, const char *job, const char *dashboard_url) {
    if (dashboard_url) {
        struct iop_page link = { 0 };
        iop_html_parameter(&link, job);
        iop_buffer_printf(&brief->line, "%s%sjob?id=%s", dashboard_url,
                          dashboard_url[strlen(dashboard_url) - 1] == '/' ? "" : "/",
                          iop_buffer_text(&link.html));
        iop_buffer_free(&link.html);
    } else {
        iop_buffer_printf(&brief->line, "\"iopulse job %s\"", job);
    }
    end_field(brief, "Details:");
}

/* Keeps only the latest, since an array can be large. */
struct runs {
    struct iop_record_list latest;
    bool is_array;
};

static void take_run(void *context, const struct iop_record *record) {
    struct runs *runs = context;
    runs->is_array |= runs->latest.count > 0 &&
                      strcmp(runs->latest.item->run->run.job, record->run->run.job) != 0;
    iop_record_list_free(&runs->latest);
    iop_record_list_add(&runs->latest, record);
}

/* Of an array, the task that moved most takes the latest one's place: among the flagged, if any. */
static int choose_task(struct runs *runs, const struct iop_database *db, struct iop_query query,
                       const char **which, struct iop_error *err) {
    struct iop_record_list top = { 0 };
    query.order = iop_order_named("bytes");
    query.limit = 1;
    query.flag = "any";
    int rc = iop_record_list_read(&top, db, IOP_PROFILE, &query, err);
    bool is_flagged = top.count > 0;
    query.flag = NULL;
    rc = rc || is_flagged ? rc : iop_record_list_read(&top, db, IOP_PROFILE, &query, err);
    if (rc == 0 && top.count > 0) {
        struct iop_query own = iop_query_of_run(&top.item->profile->run);
        own.user = top.item->profile->run.user;
        *which = is_flagged ? "the flagged one that moved most" : "the one that moved most";
        rc = iop_database_query(db, IOP_RUN, &own, &(struct iop_output){ take_run, runs },
                                &(uint64_t){ 0 }, err);
    }
    iop_record_list_free(&top);
    return rc;
}

static void free_brief(struct brief *brief) {
    IOP_EACH (problem, brief->problems) {
        free(problem->text);
        free(problem->advice);
    }
    free(brief->problems.item);
    iop_buffer_free(&brief->line);
}

int iop_job_brief(struct iop_buffer *out, const struct iop_database *db,
                  const struct iop_query *query, const char *dashboard_url, struct iop_error *err) {
    struct brief brief = { .doc.text = out };
    struct runs runs = { 0 };
    struct iop_job_data job = { .fs = query->fs, .for_owner = true };
    const char *which = "the latest";
    uint64_t count = 0;
    int rc = iop_database_query(db, IOP_RUN, query, &(struct iop_output){ take_run, &runs }, &count,
                                err);
    rc = rc ? rc : runs.latest.count == 0;
    rc = rc || !runs.is_array ? rc : choose_task(&runs, db, *query, &which, err);
    job.run = rc == 0 ? runs.latest.item->run : NULL;
    rc = rc ? rc : iop_job_data_read(&job, db, true, err);
    if (rc == 0 && count > 1) {
        iop_buffer_printf(&brief.line, "%s has %zu runs. This is %s.", query->known_as,
                          (size_t)count, which);
        end_field(&brief, "Runs:");
    }
    if (rc == 0) {
        write_facts(&brief, &job);
        write_io(&brief, &job);
        if (job.fs_views.count > 0)
            write_waiting(&brief, &job);
        write_problems(&brief, &job);
        write_reference(&brief, query->known_as, dashboard_url);
    }
    iop_job_data_free(&job);
    iop_record_list_free(&runs.latest);
    free_brief(&brief);
    return rc;
}
