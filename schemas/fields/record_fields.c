/* Lists the fields of the input and of the main results, and has the table of all types of record.
 * Names are public: add, but never rename or remove. */
#include "schemas/fields/field_macros.h"

#define COUNTER(id, label) { .name = #label, .type = IOP_FIELD_COUNTER, .counter = IOP_##id },
#define SKIP IOP_COUNTER_SKIP
#define SPENT(id, label) \
    { .name = #label, .type = IOP_FIELD_COUNTER, .counter = IOP_TIME_OF(IOP_##id) },
#define BUCKET(direction, k, label) \
    { .name = #label, .type = IOP_FIELD_COUNTER, .counter = IOP_SIZE_BUCKET(direction, k) },
#define FEW (IOP_SPARSE | IOP_ONE_CELL)

static const struct iop_field text_item = { .type = IOP_FIELD_TEXT };
static const struct iop_field name_item = { .type = IOP_FIELD_NAME };
static const struct iop_field real_item = { .type = IOP_FIELD_REAL };
static const char *const sides[] = { "client", "server" };

/* clang-format off */
static const struct iop_field by_operation[] = {
    IOP_COUNTER_LIST(SKIP, SKIP, COUNTER)
    IOP_FIELDS_END,
};

static const struct iop_field metadata[] = {
    { .name = "meta_ops", .type = IOP_FIELD_META_SUM },
    { .name = "meta", .type = IOP_FIELD_OBJECT, .inner = by_operation, .flags = FEW },
    IOP_FIELDS_END,
};

static const struct iop_field counts[] = {
    IOP_COUNTER_LIST(COUNTER, SKIP, SKIP)
    { .type = IOP_FIELD_OBJECT, .inner = metadata },
    IOP_FIELDS_END,
};

static const struct iop_field time_by_operation[] = {
    IOP_OPERATION_LIST(SPENT)
    IOP_FIELDS_END,
};

static const struct iop_field counts_and_times[] = {
    { .type = IOP_FIELD_OBJECT, .inner = counts },
    IOP_COUNTER_LIST(SKIP, COUNTER, SKIP)
    { .name = "operation_time_us", .type = IOP_FIELD_OBJECT, .inner = time_by_operation,
      .flags = FEW },
    IOP_FIELDS_END,
};

static const struct iop_field read_sizes[] = { IOP_SIZE_LIST(BUCKET, IOP_READ) IOP_FIELDS_END };
static const struct iop_field write_sizes[] = { IOP_SIZE_LIST(BUCKET, IOP_WRITE) IOP_FIELDS_END };
static const struct iop_field levels_of_fullness[] = { IOP_GAUGE_LIST(COUNTER) IOP_FIELDS_END };

static const struct iop_field file_operations[] = {
    COUNTER(OPENS, opens)
    COUNTER(CLOSES, closes)
    { .type = IOP_FIELD_OBJECT, .inner = metadata },
    IOP_FIELDS_END,
};
/* clang-format on */

#define SELF struct iop_reading
static const char *const reading_kinds[IOP_READING_GAUGE + 1] = { [IOP_READING_ENTRY] = "entry",
                                                                  [IOP_READING_LISTING] = "listing",
                                                                  [IOP_READING_JOB_END] = "end",
                                                                  [IOP_READING_JOB_BEGIN] = "begin",
                                                                  [IOP_READING_RESET] = "reset" };
static const struct iop_field reading[] = {
    { FIELD("node", NAME, node) },
    { FIELD("fs", NAME, fs) },
    { FIELD("side", CHOICE, side), .choices = sides },
    { FIELD("device", NAME, part) },
    { FIELD("job", TEXT, job) },
    { FIELD("mark", CHOICE, kind), .choices = reading_kinds },
    { FIELD("time", TIME, time) },
    { IN_LINE(counters, counts_and_times) },
    { OBJECT("read_sizes", sizes, read_sizes), .flags = FEW },
    { OBJECT("write_sizes", sizes, write_sizes), .flags = FEW },
    IOP_FIELDS_END,
};
#undef SELF

#define SELF struct iop_sample
static const struct iop_field sample[] = {
    { FIELD("node", NAME, node) },
    { FIELD("fs", NAME, fs) },
    { FIELD("side", CHOICE, side), .choices = sides },
    { FIELD("job", TEXT, job) },
    { FIELD("t0", TIME, t0) },
    { FIELD("t1", TIME, t1) },
    { FIELD("interval", TIME, interval) },
    { FIELD("reset", BOOL, reset) },
    { FIELD("lower_bound", BOOL, lower_bound), .flags = IOP_RARE },
    { FIELD("booted", TIME, booted), .flags = IOP_RARE },
    { FIELD("metadata_target", BOOL, metadata_target) },
    { IN_LINE(counters, counts_and_times) },
    { OBJECT("read_sizes", sizes, read_sizes), .flags = FEW },
    { OBJECT("write_sizes", sizes, write_sizes), .flags = FEW },
    IOP_FIELDS_END,
};
#undef SELF

#define SELF struct iop_gauge
static const struct iop_field gauge[] = {
    { FIELD("node", NAME, node) },
    { FIELD("fs", NAME, fs) },
    { FIELD("time", TIME, time) },
    { FIELD("metadata_target", BOOL, metadata_target) },
    { IN_LINE(levels, levels_of_fullness) },
    { FIELD("cpu_ppm", COUNTER, levels), .counter = IOP_CPU_PPM },
    { FIELD("server", NAME, server) },
    IOP_FIELDS_END,
};
#undef SELF

#define SELF struct iop_job
static const struct iop_field job[] = {
    { FIELD("cluster", TEXT, cluster) },
    { FIELD("job", TEXT, id) },
    { FIELD("alias", TEXT, alias) },
    { FIELD("user", TEXT, user) },
    { FIELD("account", TEXT, account) },
    { FIELD("name", TEXT, name) },
    { FIELD("state", TEXT, state) },
    { FIELD("start", TIME, start) },
    { FIELD("end", TIME, end) },
    { LIST("nodes", nodes, &name_item, const struct iop_name *) },
    { FIELD("partial", BOOL, partial) },
    { FIELD("seen", TIME, seen), .flags = IOP_RARE },
    { FIELD("clock_error", TIME, clock_error), .flags = IOP_RARE },
    { FIELD("partition", TEXT, partition) },
    { FIELD("qos", TEXT, qos) },
    { FIELD("gpus", COUNT, gpus) },
    IOP_FIELDS_END,
};
#undef SELF

#define SELF struct iop_progress
static const char *const reporter_states[] = { "up", "down", "leaving" };
static const struct iop_field progress[] = {
    { FIELD("reporter", NAME, reporter) },
    { FIELD("fs", NAME, fs) },
    { FIELD("side", CHOICE, side), .choices = sides },
    { FIELD("time", TIME, time) },
    { FIELD("state", CHOICE, state), .choices = reporter_states },
    { FIELD("reason", TEXT, reason) },
    IOP_FIELDS_END,
};
#undef SELF

#define SELF struct iop_run_facts
static const struct iop_field run_facts[] = {
    { FIELD("cluster", TEXT, cluster) },
    { FIELD("job", TEXT, job) },
    { FIELD("alias", TEXT, alias) },
    { FIELD("user", TEXT, user) },
    { FIELD("account", TEXT, account) },
    { FIELD("name", TEXT, name) },
    { FIELD("state", TEXT, state) },
    { FIELD("start", TIME, start) },
    { FIELD("end", TIME, end) },
    { FIELD("nodes", COUNT, nodes) },
    IOP_FIELDS_END,
};

/* Apart from the other facts, so that the columns of CSV keep their places. */
static const struct iop_field allocation[] = {
    { FIELD("partition", TEXT, partition) },
    { FIELD("qos", TEXT, qos) },
    { FIELD("gpus", COUNT, gpus) },
    IOP_FIELDS_END,
};
#undef SELF

#define SELF struct iop_run_result
static const struct iop_field run[] = {
    { IN_LINE(run, run_facts) },          { FIELD("revision", COUNT, revision) },
    { FIELD("samples", COUNT, samples) }, { LIST("hosts", hosts, &text_item, const char *) },
    { IN_LINE(run, allocation) },         IOP_FIELDS_END,
};
#undef SELF

#define SELF struct iop_activity
static const struct iop_field activity[] = {
    { FIELD("intensity", REAL, intensity) },
    { FIELD("burstiness", REAL, burstiness) },
    { FIELD("parallel", REAL, parallel) },
    IOP_FIELDS_END,
};
#undef SELF

#define SELF struct iop_pattern
static const struct iop_field levels[] = {
    { OBJECT("0", by_threshold[IOP_LEVEL_ZERO], activity) },
    { OBJECT("128KiB", by_threshold[IOP_LEVEL_128KIB], activity) },
    { OBJECT("1MiB", by_threshold[IOP_LEVEL_1MIB], activity) },
    { OBJECT("any_op", by_threshold[IOP_LEVEL_ANY_OP], activity) },
    IOP_FIELDS_END,
};
static const struct iop_field pattern[] = {
    { IN_LINE(activity, activity) },
    { FIELD("bursts", COUNT, bursts) },
    { FIELD("burst_seconds", REAL, burst_seconds) },
    { FIELD("burst_bytes", REAL, burst_bytes) },
    { FIELD("burst_bytes_max", REAL, burst_bytes_max) },
    { FIELD("period", REAL, period) },
    { FIELD("period_confidence", REAL, period_confidence) },
    { .name = "by_threshold", .type = IOP_FIELD_OBJECT, .inner = levels },
    IOP_FIELDS_END,
};
#undef SELF

#define SELF struct iop_size_bucket
const struct iop_field iop_size_bucket_fields[] = {
    { FIELD("upto", COUNT, upto) },
    { FIELD("ops", COUNT, ops) },
    IOP_FIELDS_END,
};
#undef SELF

#define SELF struct iop_transfer
static const struct iop_field transfer[] = {
    { FIELD("bytes", COUNT, bytes) },
    { FIELD("ops", COUNT, ops) },
    { FIELD("bytes_low", COUNT, bytes_low) },
    { FIELD("bytes_high", COUNT, bytes_high) },
    { FIELD("bandwidth_avg", REAL, bandwidth_avg) },
    { FIELD("bandwidth_max", REAL, bandwidth_max) },
    { FIELD("iops_avg", REAL, iops_avg) },
    { FIELD("iops_max", REAL, iops_max) },
    { FIELD("small_fraction", REAL, small_fraction) },
    { FIELD("ops_fraction", REAL, ops_fraction) },
    { FIELD("bytes_fraction", REAL, bytes_fraction) },
    { IN_LINE(pattern, pattern) },
    { LIST("size_histogram", size_histogram, ITEM(iop_size_bucket_fields),
           struct iop_size_bucket) },
    IOP_FIELDS_END,
};
#undef SELF

#define SELF struct iop_latency
#define MEAN_TIME(id, label) { FIELD(#label, REAL, by_operation[IOP_##id]) },
static const struct iop_field latency_by_operation[] = { IOP_OPERATION_LIST(MEAN_TIME)
                                                             IOP_FIELDS_END };
static const struct iop_field latency[] = {
    { FIELD("read", REAL, read) },
    { FIELD("write", REAL, write) },
    { FIELD("meta", REAL, meta) },
    { .name = "by_operation",
      .type = IOP_FIELD_OBJECT,
      .inner = latency_by_operation,
      .flags = FEW },
    IOP_FIELDS_END,
};
#undef SELF

#define SELF struct iop_wait
static const struct iop_field wait[] = {
    { FIELD("read", REAL, read) },           { FIELD("write", REAL, write) },
    { FIELD("meta", REAL, meta) },           { FIELD("threads", REAL, threads) },
    { FIELD("gpu_hours", REAL, gpu_hours) }, IOP_FIELDS_END,
};
#undef SELF

#define SELF struct iop_coverage
static const struct iop_field coverage[] = {
    { FIELD("bytes", REAL, bytes) },
    { FIELD("ops", REAL, ops) },
    { FIELD("opens", REAL, opens) },
    IOP_FIELDS_END,
};
#undef SELF

#define SELF struct iop_timeline
#define SERIES(id, label) { LIST(#label, series[IOP_SERIES_##id], &real_item, double) },
static const struct iop_field timeline[] = {
    { FIELD("start", TIME, start) },
    { FIELD("bin_seconds", REAL, bin_seconds) },
    IOP_TIMELINE_SERIES(SERIES) IOP_FIELDS_END,
};
#undef SELF

#define SELF struct iop_node_totals
static const struct iop_field node_totals[] = {
    { FIELD("node", TEXT, node) },
    { FIELD("read_bytes", COUNT, bytes[IOP_READ]) },
    { FIELD("write_bytes", COUNT, bytes[IOP_WRITE]) },
    { FIELD("read_ops", COUNT, ops[IOP_READ]) },
    { FIELD("write_ops", COUNT, ops[IOP_WRITE]) },
    { FIELD("opens", COUNT, opens) },
    { FIELD("closes", COUNT, closes) },
    { FIELD("meta_ops", COUNT, meta_ops) },
    { FIELD("metadata", COUNT, metadata) },
    IOP_FIELDS_END,
};
#undef SELF

#define SELF struct iop_profile
static const struct iop_field profile[] = {
    { IN_LINE(run, run_facts) },
    { FIELD("fs", TEXT, fs) },
    { FIELD("side", TEXT, side) },
    { FIELD("final", BOOL, final) },
    { FIELD("revision", COUNT, revision) },
    { FIELD("seconds", REAL, seconds) },
    { FIELD("observed", REAL, observed) },
    { FIELD("shared_nodes", BOOL, shared_nodes) },
    { FIELD("interval", REAL, interval) },
    { FIELD("attribution", TEXT, attribution) },
    { FIELD("threshold", COUNT, threshold) },
    { FIELD("small", COUNT, small) },
    { IN_LINE(counters, file_operations) },
    { IN_LINE(pattern, pattern) },
    { OBJECT("latency", latency, latency) },
    { OBJECT("coverage", coverage, coverage) },
    { LIST("flags", flags, &text_item, const char *) },
    { OBJECT("read", transfer[IOP_READ], transfer) },
    { OBJECT("write", transfer[IOP_WRITE], transfer) },
    { OBJECT("timeline", timeline, timeline), .flags = IOP_DETAIL | IOP_ONE_CELL },
    { LIST("by_node", by_node, ITEM(node_totals), struct iop_node_totals), .flags = IOP_DETAIL },
    { FIELD("exact", BOOL, exact) },
    { LIST("doubts", doubts, &text_item, const char *) },
    { FIELD("exact_sizes", BOOL, exact_sizes) },
    { IN_LINE(run, allocation) },
    { OBJECT("wait", wait, wait) },
    { LIST("files", files, ITEM(iop_file_totals_fields), struct iop_file_totals),
      .flags = IOP_DETAIL },
    IOP_FIELDS_END,
};
#undef SELF

#define SELF struct iop_rates
#define RATE(id, label) { FIELD(#label, REAL, meta[IOP_##id]) },
static const struct iop_field rate_by_operation[] = { IOP_COUNTER_LIST(SKIP, SKIP, RATE)
                                                          IOP_FIELDS_END };
static const struct iop_field rates[] = {
    { FIELD("read_bytes", REAL, bytes[IOP_READ]) },
    { FIELD("write_bytes", REAL, bytes[IOP_WRITE]) },
    { FIELD("read_ops", REAL, ops[IOP_READ]) },
    { FIELD("write_ops", REAL, ops[IOP_WRITE]) },
    { FIELD("opens", REAL, opens) },
    { FIELD("closes", REAL, closes) },
    { FIELD("meta_ops", REAL, meta_ops) },
    { .name = "meta", .type = IOP_FIELD_OBJECT, .inner = rate_by_operation, .flags = FEW },
    IOP_FIELDS_END,
};
#undef SELF

#define SELF struct iop_target_load
static const struct iop_field target_load[] = {
    { FIELD("target", TEXT, target) },
    { OBJECT("rate", rates, rates) },
    { OBJECT("latency", latency, latency) },
    IOP_FIELDS_END,
};
#undef SELF

#define SELF struct iop_contributor
static const struct iop_field contribution[] = {
    { FIELD("rank_bytes", COUNT, rank[IOP_BY_BYTES]) },
    { FIELD("rank_ops", COUNT, rank[IOP_BY_OPS]) },
    { FIELD("rank_meta", COUNT, rank[IOP_BY_META]) },
    { FIELD("estimate", BOOL, estimate) },
    { IN_LINE(counters, counts) },
    IOP_FIELDS_END,
};

static const struct iop_field contributor[] = {
    { FIELD("cluster", TEXT, cluster) },
    { FIELD("job", TEXT, job) },
    { FIELD("user", TEXT, user) },
    { FIELD("host", TEXT, host) },
    { FIELD("program", TEXT, program) },
    { .type = IOP_FIELD_OBJECT, .inner = contribution },
    IOP_FIELDS_END,
};

static const struct iop_field job_load[] = {
    { .type = IOP_FIELD_OBJECT, .inner = contributor },
    { FIELD("alias", TEXT, alias) },
    { FIELD("account", TEXT, account) },
    { FIELD("name", TEXT, name) },
    { FIELD("start", TIME, start) },
    IOP_FIELDS_END,
};

static const struct iop_field account_load[] = {
    { FIELD("account", TEXT, account) },
    { .type = IOP_FIELD_OBJECT, .inner = contribution },
    IOP_FIELDS_END,
};

static const struct iop_field program_load[] = {
    { FIELD("program", TEXT, program) },
    { .type = IOP_FIELD_OBJECT, .inner = contribution },
    IOP_FIELDS_END,
};
#undef SELF

#define SELF struct iop_node_totals
static const struct iop_field node_load[] = {
    { FIELD("node", TEXT, node) },
    { FIELD("read_bytes", COUNT, bytes[IOP_READ]) },
    { FIELD("write_bytes", COUNT, bytes[IOP_WRITE]) },
    { FIELD("read_ops", COUNT, ops[IOP_READ]) },
    { FIELD("write_ops", COUNT, ops[IOP_WRITE]) },
    { FIELD("metadata", COUNT, metadata) },
    IOP_FIELDS_END,
};
#undef SELF

#define SELF struct iop_load
static const struct iop_field load[] = {
    { FIELD("fs", TEXT, fs) },
    { FIELD("side", TEXT, side) },
    { FIELD("start", TIME, start) },
    { FIELD("end", TIME, end) },
    { FIELD("revision", COUNT, revision) },
    { FIELD("heard", REAL, heard) },
    { FIELD("nodes", REAL, nodes) },
    { OBJECT("rate", rates, rates) },
    { OBJECT("latency", latency, latency) },
    { LIST("targets", targets, ITEM(target_load), struct iop_target_load) },
    { LIST("jobs", jobs, ITEM(job_load), struct iop_contributor) },
    { LIST("users", users, ITEM(contributor), struct iop_contributor) },
    { LIST("unknown_ids", unknown_ids, ITEM(contributor), struct iop_contributor) },
    { LIST("accounts", accounts, ITEM(account_load), struct iop_contributor) },
    { LIST("programs", programs, ITEM(program_load), struct iop_contributor) },
    { OBJECT("unattributed", unattributed, rates) },
    { FIELD("seconds", REAL, seconds) },
    { LIST("by_node", by_node, ITEM(node_load), struct iop_node_totals) },
    IOP_FIELDS_END,
};
#undef SELF

#define SELF struct iop_totals
static const struct iop_field totals[] = {
    { FIELD("fs", TEXT, fs) },
    { FIELD("side", TEXT, side) },
    { FIELD("day", TIME, day) },
    { FIELD("first", TIME, first) },
    { FIELD("last", TIME, last) },
    { FIELD("revision", COUNT, revision) },
    { FIELD("samples", COUNT, samples) },
    { FIELD("resets", COUNT, resets) },
    { OBJECT("all", all, counts) },
    { OBJECT("unattributed", unattributed, counts) },
    { FIELD("since", TIME, since) },
    IOP_FIELDS_END,
};
#undef SELF

#define SELF struct iop_target_fullness
static const struct iop_field target_fullness[] = {
    { FIELD("target", TEXT, target) },
    { FIELD("metadata_target", BOOL, metadata_target) },
    { FIELD("bytes_share", REAL, bytes_share) },
    { FIELD("files_share", REAL, files_share) },
    { IN_LINE(levels, levels_of_fullness) },
    IOP_FIELDS_END,
};
#undef SELF

#define SELF struct iop_fullness
static const struct iop_field fullness[] = {
    { FIELD("fs", TEXT, fs) },
    { FIELD("start", TIME, start) },
    { FIELD("time", TIME, time) },
    { FIELD("revision", COUNT, revision) },
    { FIELD("bytes_share", REAL, bytes_share) },
    { FIELD("files_share", REAL, files_share) },
    { IN_LINE(levels, levels_of_fullness) },
    { LIST("targets", targets, ITEM(target_fullness), struct iop_target_fullness) },
    IOP_FIELDS_END,
};
#undef SELF

#define SELF struct iop_party
static const struct iop_field party[] = {
    { FIELD("job", TEXT, job) },
    { FIELD("user", TEXT, user) },
    { FIELD("share", REAL, share) },
    IOP_FIELDS_END,
};
#undef SELF

#define SELF struct iop_alert
static const struct iop_field alert[] = {
    { FIELD("id", TEXT, id) },
    { FIELD("rule", TEXT, rule) },
    { FIELD("state", TEXT, state) },
    { FIELD("severity", TEXT, severity) },
    { FIELD("time", TIME, time) },
    { FIELD("since", TIME, since) },
    { FIELD("revision", COUNT, revision) },
    { FIELD("replayed", BOOL, replayed) },
    { FIELD("fs", TEXT, fs) },
    { FIELD("side", TEXT, side) },
    { FIELD("cluster", TEXT, cluster) },
    { FIELD("job", TEXT, job) },
    { FIELD("user", TEXT, user) },
    { FIELD("name", TEXT, name) },
    { FIELD("node", TEXT, node) },
    { FIELD("operation", TEXT, operation) },
    { FIELD("value", REAL, value) },
    { FIELD("threshold", REAL, threshold) },
    { FIELD("unit", TEXT, unit) },
    { FIELD("share", REAL, share) },
    { FIELD("summary", TEXT, summary) },
    { FIELD("advice", TEXT, advice) },
    { LIST("candidates", candidates, &text_item, const char *) },
    { LIST("contributors", contributors, ITEM(party), struct iop_party) },
    { LIST("nodes", nodes, &text_item, const char *) },
    { FIELD("motif", TEXT, motif) },
    { LIST("causes", causes, &text_item, const char *) },
    { FIELD("account", TEXT, account) },
    { FIELD("link", TEXT, link) },
    { FIELD("lustre_id", TEXT, lustre_id) },
    { FIELD("until", TIME, until) },
    IOP_FIELDS_END,
};
#undef SELF

#define SELF struct iop_fs_side_health
static const struct iop_field fs_side_health[] = {
    { FIELD("fs", TEXT, fs) },
    { FIELD("side", TEXT, side) },
    { FIELD("watermark", TIME, watermark) },
    { FIELD("interval", REAL, interval) },
    { FIELD("nodes", COUNT, nodes) },
    { FIELD("silent", COUNT, silent) },
    { FIELD("down", COUNT, down) },
    { FIELD("skewed", COUNT, skewed) },
    { FIELD("late_samples", COUNT, late_samples) },
    IOP_FIELDS_END,
};
#undef SELF

#define SELF struct iop_alert_count
static const struct iop_field alert_count[] = {
    { FIELD("rule", TEXT, rule) },
    { FIELD("severity", TEXT, severity) },
    { FIELD("fs", TEXT, fs) },
    { FIELD("count", COUNT, count) },
    IOP_FIELDS_END,
};
#undef SELF

#define SELF struct iop_health
static const struct iop_field health[] = {
    { FIELD("partition", COUNT, partition) },
    { FIELD("time", TIME, time) },
    { FIELD("revision", COUNT, revision) },
    { FIELD("rejects", COUNT, rejects) },
    { LIST("file_systems", file_systems, ITEM(fs_side_health), struct iop_fs_side_health) },
    { LIST("firing", firing, ITEM(alert_count), struct iop_alert_count) },
    { FIELD("interval", REAL, interval) },
    IOP_FIELDS_END,
};
#undef SELF

const struct iop_record_info *iop_record_info_of(enum iop_record_type type) {
    static const struct iop_record_info shapes[IOP_RECORD_TYPES] = {
        [IOP_READING] = { "reading", sizeof(struct iop_reading), reading },
        [IOP_SAMPLE] = { "sample", sizeof(struct iop_sample), sample },
        [IOP_JOB] = { "job", sizeof(struct iop_job), job },
        [IOP_PROGRESS] = { "progress", sizeof(struct iop_progress), progress },
        [IOP_GAUGE] = { "gauge", sizeof(struct iop_gauge), gauge },
        [IOP_ACCESS] = { "access", sizeof(struct iop_access), iop_access_fields },
        [IOP_PROBE] = { "probe", sizeof(struct iop_probe), iop_probe_fields },
        [IOP_RUN] = { "run", sizeof(struct iop_run_result), run },
        [IOP_PROFILE] = { "profile", sizeof(struct iop_profile), profile },
        [IOP_LOAD] = { "load", sizeof(struct iop_load), load },
        [IOP_TOTALS] = { "totals", sizeof(struct iop_totals), totals },
        [IOP_FULLNESS] = { "fullness", sizeof(struct iop_fullness), fullness },
        [IOP_ALERT] = { "alert", sizeof(struct iop_alert), alert },
        [IOP_INCIDENT] = { "incident", sizeof(struct iop_incident), iop_incident_fields },
        [IOP_HEALTH] = { "health", sizeof(struct iop_health), health },
        [IOP_OBSERVATION] = { "observation", sizeof(struct iop_observed_probe),
                              iop_observation_fields },
        [IOP_TREND] = { "trend", sizeof(struct iop_trend), iop_trend_fields },
        [IOP_SHIFT] = { "shift", sizeof(struct iop_shift), iop_shift_fields },
        [IOP_REGION] = { "region", sizeof(struct iop_region), iop_region_fields },
        [IOP_CORRELATION] = { "correlation", sizeof(struct iop_correlation),
                              iop_correlation_fields },
        [IOP_TRANSIENT] = { "transient", sizeof(struct iop_transient), iop_transient_fields },
        [IOP_CAUSE] = { "cause", sizeof(struct iop_cause), iop_cause_fields },
        [IOP_SIGNATURE] = { "signature", sizeof(struct iop_signature), iop_signature_fields },
        [IOP_LAYOUT] = { "layout", sizeof(struct iop_layout_advice), iop_layout_fields },
        [IOP_TRACE] = { "trace", sizeof(struct iop_trace_summary), iop_trace_fields },
        [IOP_DARSHAN_LOG] = { "darshan_log", sizeof(struct iop_darshan_log),
                              iop_darshan_log_fields },
    };
    return shapes[type].name ? &shapes[type] : NULL;
}
