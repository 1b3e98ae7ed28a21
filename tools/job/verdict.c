#include "tools/job/verdict.h"

#include "runtime/alerts/advice.h"
#include "runtime/base/calendar.h"
#include "runtime/base/names.h"
#include "runtime/base/units.h"
#include "runtime/output/best_view.h"
#include "schemas/records/metadata.h"
#include "tools/job/involvement.h"
#include "tools/job/waiting.h"

#include <inttypes.h>
#include <math.h>

/* Hints are for what is worth a word to the owner, though it was too little for a rule. */
static const double many_requests = 1e6, many_bytes = 1e10, slower = 3, felt_share = 0.01;
static const double many_operations = 1e7, operations_per_second = 1000, well_observed = 0.9;
static const double many_files = 1e4, files_per_second = 10, much_waiting = 0.5, felt_seconds = 30;

/* Frees the text. */
static void tell(const struct iop_document *doc, const char *tone, char *text, const char *advice) {
    iop_doc_finding(doc, tone, NULL, text, advice);
    free(text);
}

const char *iop_explain_no_io(const struct iop_run_result *run, const char *fs) {
    if (fs)
        return "has no profile on that file system";
    if (run->run.end == IOP_NO_TIME)
        return "has shown no I/O so far";
    return run->samples > 0 ? "did no I/O"
                            : "was not observed: no sample covers its nodes while it ran";
}

/* To follow "because". NULL if there is no such doubt. The caller frees it. */
static char *explain_doubts(const struct iop_profile *profile) {
    static const char *const reasons[][2] = {
        /* in the order of IOP_DOUBT_LIST */
        { "shared_node", "it shared nodes with other jobs" },
        { "edge_samples", "some readings reach beyond its start or end" },
        { "ambiguous_id", "some of its I/O may belong to another run with the same id" },
        { "job_feed_behind", "the list of jobs was not up to date" },
        { "not_observed", "a part of the run was not observed" },
        { "reset", "counters restarted" },
        { "lower_bound", "the source is known to miss some of it" },
        { "late_data", "some data came too late for the rates" },
        { "after_end", "some I/O came after its end, or after a reboot of its node" },
        { "shared_heat_map", "its timeline is cut out of one heat map for all file systems" },
    };
    const char *const *doubts = profile->doubts.items;
    struct iop_buffer text = { 0 };
    if (!doubts && !iop_profile_is_exact(profile))
        return iop_strdup(
            reasons[profile->shared_nodes                    ? IOP_DOUBT_NUMBER_SHARED_NODE
                    : profile->observed < IOP_FULLY_OBSERVED ? IOP_DOUBT_NUMBER_NOT_OBSERVED
                                                             : IOP_DOUBT_NUMBER_EDGE_SAMPLES][1]);
    for (size_t i = 0; doubts && i < profile->doubts.count; i++) {
        const char *reason = doubts[i] ? doubts[i] : "of an unknown doubt";
        for (size_t k = 0; k < IOP_COUNT_OF(reasons); k++)
            reason = iop_compare_text(doubts[i], reasons[k][0]) == 0 ? reasons[k][1] : reason;
        iop_buffer_printf(&text, "%s%s",
                          i == 0                          ? ""
                          : i + 1 < profile->doubts.count ? ", "
                                                          : ", and ",
                          reason);
    }
    return text.size ? iop_buffer_text(&text) : NULL;
}

/* Where the bounds are far apart, the figure between them says little. */
static void write_amount(struct iop_buffer *text, const struct iop_profile *profile,
                         enum iop_direction direction) {
    const struct iop_transfer *transfer = &profile->transfer[direction];
    double bytes = iop_count_as_real(transfer->bytes), low = iop_count_as_real(transfer->bytes_low),
           high = iop_count_as_real(transfer->bytes_high);
    if (isnan(bytes))
        iop_buffer_puts(text, "an unknown amount");
    else if (!iop_bytes_are_estimate(profile, direction))
        iop_buffer_puts(text, bytes > 0 ? iop_size_label(bytes).text : "nothing");
    else if (bytes == 0 && !(high > 0))
        iop_buffer_puts(text, "nothing that was seen");
    else if (isnan(high) && low == bytes)
        iop_buffer_printf(text, "at least %s", iop_size_label(bytes).text);
    else if (high > 1.5 * low)
        iop_buffer_printf(text, "between %s and %s", iop_size_label(low).text,
                          iop_size_label(high).text);
    else
        iop_buffer_printf(text, "about %s", iop_size_label(bytes).text);
}

static bool has_doubt(const struct iop_profile *profile, const char *doubt) {
    const char *const *doubts = profile->doubts.items;
    for (size_t i = 0; doubts && i < profile->doubts.count; i++)
        if (iop_compare_text(doubts[i], doubt) == 0)
            return true;
    return false;
}

/* Lustre's servers get a mapped file's I/O without the job's id, so their figure can lack it. */
static void tell_uncounted(const struct iop_fs_view *best, const struct iop_fs_view *other,
                           const struct iop_document *doc) {
    if (iop_side_of(best->profile->side) == IOP_SERVER && !other->profile->shared_nodes &&
        has_doubt(other->profile, "lower_bound"))
        tell(doc, NULL,
             iop_format("Its nodes could not count the bytes of all its I/O on %s. If it maps "
                        "files into memory, it may have moved more than the servers saw of it.",
                        best->fs),
             NULL);
}

static void tell_gist(const struct iop_job_data *job_data, const struct iop_fs_view *fs_view,
                      const struct iop_document *doc) {
    static const char *const verbs[] = { "read", "wrote" };
    const struct iop_profile *profile = fs_view->profile;
    struct iop_buffer text = { 0 };
    iop_buffer_printf(&text, "On %s%s it", fs_view->fs,
                      iop_side_of(profile->side) == IOP_SERVER        ? ", as the servers saw it,"
                      : strcmp(fs_view->fs, profile->fs) == 0         ? ""
                      : iop_view_of(profile).kind == IOP_VIEW_DARSHAN ? ", by its Darshan logs,"
                                                                      : ", by its trace,");
    for (enum iop_direction d = 0; d < IOP_DIRECTIONS; d++) {
        const struct iop_pattern *pattern = &profile->transfer[d].pattern;
        iop_buffer_printf(&text, "%s %s ", d ? " and" : "", verbs[d]);
        write_amount(&text, profile, d);
        if (isfinite(pattern->period))
            iop_buffer_printf(&text, " (on average %s every %s)",
                              iop_size_label(pattern->burst_bytes).text,
                              iop_duration_label(pattern->period).text);
    }
    if (profile->pattern.activity.intensity > 0)
        iop_buffer_printf(&text, ", and was busy with that for %s of its time",
                          iop_percent_label(profile->pattern.activity.intensity).text);
    iop_buffer_puts(&text, profile->final ? "." : ", so far.");
    iop_describe_waiting(&text, job_data, fs_view);
    if (profile->observed < well_observed)
        iop_buffer_printf(&text, " Only %s of the run was observed, so it may have done more.",
                          iop_percent_label(profile->observed).text);
    if (profile->doubts.items ? has_doubt(profile, "shared_node") : profile->shared_nodes)
        iop_buffer_puts(&text, " It shared nodes, so these are estimates.");
    tell(doc, NULL, iop_buffer_text(&text), NULL);
}

static bool is_own(const struct iop_job_data *job_data, const struct iop_alert *alert) {
    iop_time end = job_data->run->run.end;
    return strcmp(alert->state, "firing") == 0 && (end == IOP_NO_TIME || alert->since <= end);
}

static bool has_fired(const struct iop_job_data *job_data, const char *fs, const char *rule) {
    IOP_EACH (record, job_data->alerts)
        if (is_own(job_data, record->alert) && strcmp(record->alert->rule, rule) == 0 &&
            iop_compare_text(record->alert->fs, fs) == 0)
            return true;
    return false;
}

/* An alert speaks of its moment, and of a side that may not be the one that the gist is of. */
static void tell_alert(const struct iop_alert *alert, const struct iop_document *doc) {
    bool is_of_servers = iop_compare_text(alert->side, "server") == 0;
    char *text =
        iop_format("%s (Raised %s%s.)", alert->summary, iop_zoned_time_label(alert->time).text,
                   is_of_servers ? ", from what reached the servers" : "");
    iop_doc_finding(doc, alert->severity, alert->rule, text, alert->advice);
    free(text);
}

static bool hint_at_metadata(const struct iop_profile *profile, const struct iop_document *doc) {
    const uint64_t *count = profile->counters.value;
    enum iop_side side = iop_side_of(profile->side);
    double all = iop_metadata_count(&profile->counters, side);
    if (isnan(all) || all < many_operations || all < operations_per_second * profile->seconds)
        return false;
    struct iop_io_mix mix = iop_io_mix_of(profile);
    uint64_t most = iop_main_operation_of(&profile->counters, side);
    tell(doc, "info",
         iop_format("It made %s%s metadata operations on %s, %s of them %s.",
                    iop_profile_is_exact(profile) ? "" : "about ", iop_count_label(all).text,
                    profile->fs, iop_percent_label((double)count[most] / all).text,
                    iop_operation_name(most)),
         iop_advice_on_metadata(&mix, iop_operation_name(most)));
    return true;
}

static bool hint_at_small_requests(const struct iop_profile *profile,
                                   const struct iop_document *doc) {
    double small = 0, all = 0;
    for (size_t d = 0; d < IOP_DIRECTIONS; d++) {
        double ops = fmax(0, iop_count_as_real(profile->transfer[d].ops));
        small += fmax(0, ops * profile->transfer[d].small_fraction);
        all += ops;
    }
    if (small < many_requests || small < all / 2)
        return false;
    struct iop_io_mix mix = iop_io_mix_of(profile);
    tell(doc, "info",
         iop_format("%s%s of its %s requests on %s were of %s or less.",
                    iop_sizes_are_estimate(profile) ? "An estimated " : "",
                    iop_percent_label(small / all).text, iop_count_label(all).text, profile->fs,
                    iop_size_label((double)profile->small).text),
         iop_advice_on_small_requests(&mix));
    return true;
}

static bool hint_at_one_node(const struct iop_profile *profile, const struct iop_document *doc) {
    if (profile->run.nodes < 4 || profile->by_node.count == 0 ||
        strcmp(profile->side, "client") != 0 || !(profile->observed >= well_observed) ||
        profile->shared_nodes)
        return false;
    struct iop_node_totals *nodes = iop_busiest_nodes(profile);
    double all = iop_volume_of(
        (uint64_t[]){ profile->transfer[IOP_READ].bytes, profile->transfer[IOP_WRITE].bytes });
    double share = iop_volume_of(nodes->bytes) / all;
    bool applies = all >= many_bytes && share >= 0.9;
    if (applies)
        tell(doc, "info",
             iop_format("%s of its bytes on %s went through %s, one of its %" PRIu64 " nodes.",
                        iop_percent_label(share).text, profile->fs, nodes->node,
                        profile->run.nodes),
             "If the other nodes wait meanwhile, let them take part in the I/O.");
    free(nodes);
    return applies;
}

static bool hint_at_latency(const struct iop_fs_view *fs_view, const struct iop_document *doc) {
    const struct iop_profile *profile = fs_view->profile;
    const uint64_t ops[IOP_TIMED_KINDS] = { profile->transfer[IOP_READ].ops,
                                            profile->transfer[IOP_WRITE].ops,
                                            iop_counters_get(&profile->counters, IOP_OPENS, 0),
                                            iop_counters_get(&profile->counters, IOP_CLOSES, 0),
                                            iop_counters_meta(&profile->counters, 0) };
    for (size_t kind = 0; kind < IOP_TIMED_KINDS; kind++) {
        double own = fs_view->latency[kind], usual = fs_view->usual_latency[kind];
        if (usual > 0 && own > slower * usual &&
            own * iop_count_as_real(ops[kind]) >
                felt_share * profile->seconds * (double)profile->run.nodes) {
            tell(doc, "info",
                 iop_format("Its %s requests on %s took %s each, where %s is usual.",
                            iop_timed_names[kind], profile->fs, iop_duration_label(own).text,
                            iop_duration_label(usual).text),
                 kind > IOP_TIMED_WRITE ? "The file system was slow for this job, or many of its "
                                          "processes used the same file or folder at once."
                                        : "Large requests take longer by nature; if these were not "
                                          "large, the file system was slow for this job.");
            return true;
        }
    }
    return false;
}

static bool hint_at_small_files(const struct iop_profile *profile, const struct iop_document *doc) {
    struct iop_io_mix mix = iop_io_mix_of(profile);
    if (mix.opens < many_files || mix.opens < files_per_second * profile->seconds ||
        !iop_has_small_files(&mix, IOP_SMALL_FILE))
        return false;
    tell(doc, "info",
         iop_format("It opened %s%s files on %s, and moved %s for each.",
                    iop_profile_is_exact(profile) ? "" : "about ", iop_count_label(mix.opens).text,
                    profile->fs, iop_size_label(mix.bytes / mix.opens).text),
         iop_small_files_advice);
    return true;
}

/* A share of a node's waiting may be all another job's. */
static bool hint_at_waiting(const struct iop_profile *profile, const struct iop_document *doc) {
    struct iop_io_mix mix = iop_io_mix_of(profile);
    if (!(profile->wait.threads > much_waiting) || mix.waited < felt_seconds ||
        iop_wait_certainty_of(profile) == IOP_WAIT_SHARED)
        return false;
    tell(doc, "info",
         iop_format(
             "It waited a long time for %s. Unless it has many threads on each node, or computes "
             "meanwhile, faster I/O would shorten it.",
             profile->fs),
         iop_advice_on_waiting(&mix, profile->fs));
    return true;
}

enum {
    SMALL_REQUESTS = 1,
    ONE_NODE = 2,
    METADATA = 4,
    LATENCY = 8,
    SMALL_FILES = 16,
    WAITING = 32
};

/* Returns `given` with the hints that it adds. */
static unsigned give_hints(const struct iop_job_data *job_data, const struct iop_fs_view *fs_view,
                           unsigned given, const struct iop_document *doc) {
    const struct iop_profile *profile = fs_view->profile;
    if (!(given & SMALL_REQUESTS) && !has_fired(job_data, fs_view->fs, "small_io") &&
        hint_at_small_requests(profile, doc))
        given |= SMALL_REQUESTS;
    if (!(given & ONE_NODE) && !has_fired(job_data, fs_view->fs, "serial_io") &&
        hint_at_one_node(profile, doc))
        given |= ONE_NODE;
    if (!(given & METADATA) && !has_fired(job_data, fs_view->fs, "metadata_storm") &&
        hint_at_metadata(profile, doc))
        given |= METADATA;
    if (!(given & SMALL_FILES) && !has_fired(job_data, fs_view->fs, "small_files") &&
        hint_at_small_files(profile, doc))
        given |= SMALL_FILES;
    if (!(given & WAITING) && !has_fired(job_data, fs_view->fs, "io_bound") &&
        hint_at_waiting(profile, doc))
        given |= WAITING;
    if (!(given & LATENCY) && hint_at_latency(fs_view, doc))
        given |= LATENCY;
    return given;
}

void iop_tell_verdict(const struct iop_job_data *job_data, const struct iop_document *doc) {
    bool stands_out = false, is_well_observed = true;
    if (job_data->fs_views.count == 0)
        tell(doc, NULL, iop_format("The job %s.", iop_explain_no_io(job_data->run, job_data->fs)),
             NULL);
    const struct iop_fs_view *best = job_data->fs_views.item;
    IOP_EACH (fs_view, job_data->fs_views) {
        best = fs_view->repeats ? best : fs_view;
        if (!fs_view->repeats)
            tell_gist(job_data, fs_view, doc);
        else if (!fs_view->is_left_out)
            tell_uncounted(best, fs_view, doc);
    }
    IOP_EACH (record, job_data->alerts) {
        const struct iop_alert *alert = record->alert;
        if (!is_own(job_data, alert))
            continue;
        tell_alert(alert, doc);
        stands_out = true;
    }
    stands_out |= iop_tell_involvements(job_data, doc);
    /* Another view can show what the best one does not, unless it is only a share of a node. */
    unsigned hints = 0;
    IOP_EACH (fs_view, job_data->fs_views) {
        const struct iop_profile *profile = fs_view->profile;
        if (!iop_is_shared_fs(fs_view->fs) || (fs_view->repeats && profile->shared_nodes))
            continue;
        hints = give_hints(job_data, fs_view, fs_view->repeats ? hints : 0, doc);
        stands_out |= hints != 0;
        is_well_observed &= fs_view->repeats || profile->observed >= well_observed;
    }
    bool is_judged = iop_compare_text(job_data->run->run.cluster, IOP_DARSHAN) != 0;
    if (!stands_out && is_judged && job_data->fs_views.count > 0)
        tell(doc, is_well_observed ? "fine" : NULL,
             iop_strdup(is_well_observed ? "Nothing stands out: no rule fired for this job."
                                         : "No rule fired for the part that was observed."),
             NULL);
}

void iop_tell_trust(const struct iop_profile *profile, const struct iop_document *doc) {
    if (isfinite(profile->coverage.bytes))
        tell(doc, NULL,
             iop_format("It moved %s of the bytes seen on this file system while it ran.",
                        iop_percent_label(profile->coverage.bytes).text),
             NULL);
    if (iop_view_of(profile).kind == IOP_VIEW_DARSHAN)
        tell(doc, NULL,
             iop_format(
                 "These are the sums of %" PRIu64 " Darshan log%s, so programs that ran without "
                 "Darshan are missing. No rule is applied to them.%s",
                 profile->revision, profile->revision == 1 ? "" : "s",
                 isnan(profile->interval) ? " A timeline needs a heat map in each log." : ""),
             NULL);
    else
        tell(doc, NULL,
             iop_format("Observed %s of the time, with a reading every %s. Busy means above %s.",
                        iop_percent_label(profile->observed).text,
                        iop_duration_label(profile->interval).text,
                        iop_rate_label((double)profile->threshold).text),
             NULL);
    if (profile->seconds < 5 * profile->interval)
        tell(doc, NULL,
             iop_strdup("The run is only a few readings long, so its peaks and bursts say little."),
             NULL);
    char *doubts = explain_doubts(profile);
    if (doubts)
        tell(doc, NULL,
             iop_format("Its %s here are estimates, because %s.",
                        profile->exact && has_doubt(profile, "shared_heat_map") ? "peaks and bursts"
                                                                                : "figures",
                        doubts),
             NULL);
    else if (profile->shared_nodes)
        tell(
            doc, NULL,
            iop_strdup("It shared nodes with other jobs, so its metadata counts may be estimates."),
            NULL);
    free(doubts);
    if (iop_sizes_are_estimate(profile) && (isfinite(profile->transfer[IOP_READ].small_fraction) ||
                                            isfinite(profile->transfer[IOP_WRITE].small_fraction)))
        tell(doc, NULL,
             iop_strdup(
                 iop_view_of(profile).kind == IOP_VIEW_DARSHAN
                     ? "Request sizes are estimates: Darshan keeps only ranges for all but the "
                       "commonest."
                     : "Request sizes are estimates: each counts at the mean size of its sample, "
                       "so a few large ones can hide many small ones."),
             NULL);
    if (strcmp(profile->side, "client") == 0 && !iop_is_local_fs(profile->fs))
        tell(doc, NULL,
             iop_strdup("Client counters include cache hits: less may have reached the servers."),
             NULL);
}
