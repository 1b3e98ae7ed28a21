#include "sinks/table/rows.h"

#include "runtime/base/calendar.h"
#include "runtime/base/names.h"
#include "runtime/output/best_view.h"
#include "runtime/output/incident_labels.h"
#include "schemas/records/levels.h"
#include "schemas/records/metadata.h"

#include <math.h>
#include <stdio.h>

enum { NAME_WIDTH = 20 };

static void add_label(struct iop_text_table *grid, struct iop_label label) {
    iop_text_cell(grid, label.text);
}

static void add_size(struct iop_text_table *grid, uint64_t bytes) {
    add_label(grid, iop_size_label(iop_count_as_real(bytes)));
}

static void add_count(struct iop_text_table *grid, uint64_t count) {
    add_label(grid, iop_count_label(iop_count_as_real(count)));
}

static void add_exact(struct iop_text_table *grid, uint64_t count) {
    char text[24];
    snprintf(text, sizeof text, "%llu", (unsigned long long)count);
    iop_text_cell(grid, count == IOP_NO_COUNT ? NULL : text);
}

static void add_fs(struct iop_text_table *grid, const char *fs, const char *side) {
    char *text = iop_format("%s%s", fs, strcmp(side, "server") == 0 ? " (server)" : "");
    iop_text_cell(grid, text);
    free(text);
}

#define COUNTER_TITLES ">READ", ">WRITTEN", ">READS", ">WRITES", ">OPENS", ">META"

static void add_counters(struct iop_text_table *grid, const struct iop_counters *counters,
                         enum iop_side side) {
    add_size(grid, iop_counters_get(counters, IOP_READ_BYTES, IOP_NO_COUNT));
    add_size(grid, iop_counters_get(counters, IOP_WRITE_BYTES, IOP_NO_COUNT));
    add_count(grid, iop_counters_get(counters, IOP_READ_OPS, IOP_NO_COUNT));
    add_count(grid, iop_counters_get(counters, IOP_WRITE_OPS, IOP_NO_COUNT));
    add_count(grid, iop_counters_get(counters, IOP_OPENS, IOP_NO_COUNT));
    add_label(grid, iop_count_label(iop_metadata_count(counters, side)));
}

static void add_reading(struct iop_text_table *grid, const struct iop_record *record) {
    const struct iop_reading *reading = record->reading;
    add_label(grid, iop_time_label(reading->time));
    iop_text_cell(grid, reading->node ? reading->node->text : NULL);
    const char *fs = reading->fs ? reading->fs->text : NULL;
    char *both = fs && reading->part && reading->part != reading->fs
                     ? iop_format("%s (%s)", fs, reading->part->text)
                     : NULL;
    iop_text_cell(grid, reading->kind == IOP_READING_RESET ? "(reset)" : both ? both : fs);
    free(both);
    iop_text_cell(grid, reading->job);
    add_counters(grid, &reading->counters, reading->side);
}

static void add_sample(struct iop_text_table *grid, const struct iop_record *record) {
    const struct iop_sample *sample = record->sample;
    add_label(grid, iop_time_label(sample->t1));
    add_label(grid, iop_duration_label(iop_seconds(sample->t1 - sample->t0)));
    iop_text_cell(grid, sample->node->text);
    add_fs(grid, sample->fs->text, iop_side_name(sample->side));
    add_counters(grid, &sample->counters, sample->side);
}

#define LEVEL_TITLES ">SIZE", ">USED", ">AVAILABLE", ">FULL", ">FILES", ">FILES USED"

static void add_levels(struct iop_text_table *grid, const struct iop_counters *levels) {
    add_size(grid, iop_counters_get(levels, IOP_BYTES_TOTAL, IOP_NO_COUNT));
    add_size(grid, iop_counters_get(levels, IOP_BYTES_USED, IOP_NO_COUNT));
    add_size(grid, iop_counters_get(levels, IOP_BYTES_AVAILABLE, IOP_NO_COUNT));
    add_label(grid, iop_percent_label(iop_bytes_share(levels)));
    add_count(grid, iop_counters_get(levels, IOP_FILES_TOTAL, IOP_NO_COUNT));
    add_count(grid, iop_counters_get(levels, IOP_FILES_USED, IOP_NO_COUNT));
}

static void add_gauge(struct iop_text_table *grid, const struct iop_record *record) {
    const struct iop_gauge *gauge = record->gauge;
    add_label(grid, iop_time_label(gauge->time));
    iop_text_cell(grid, gauge->node ? gauge->node->text : NULL);
    iop_text_cell(grid, gauge->fs ? gauge->fs->text : NULL);
    add_levels(grid, &gauge->levels);
    add_label(grid, iop_percent_label(iop_level(&gauge->levels, IOP_CPU_PPM) / 1e6));
}

static void add_fullness(struct iop_text_table *grid, const struct iop_record *record) {
    const struct iop_fullness *fullness = record->fullness;
    const struct iop_target_fullness *targets = fullness->targets.items, *fullest = targets;
    for (size_t i = 0; i < fullness->targets.count; i++)
        if (targets[i].bytes_share > fullest->bytes_share || isnan(fullest->bytes_share))
            fullest = &targets[i];
    iop_text_cell(grid, fullness->fs);
    add_label(grid, iop_time_label(fullness->time));
    add_levels(grid, &fullness->levels);
    char *text = fullness->targets.count ? iop_format("%s (%s)", fullest->target,
                                                      iop_percent_label(fullest->bytes_share).text)
                                         : NULL;
    iop_text_cell(grid, text);
    free(text);
}

static void add_access(struct iop_text_table *grid, const struct iop_record *record) {
    const struct iop_access *access = record->access;
    bool has_end = access->end != IOP_NO_TIME;
    add_label(grid, iop_time_label(access->start));
    add_exact(grid, has_end ? (uint64_t)(access->end - access->start) : IOP_NO_COUNT);
    iop_text_cell(grid, access->job);
    add_exact(grid, access->rank);
    add_exact(grid, access->process);
    iop_text_cell(grid, iop_layer_names[access->layer]);
    iop_text_cell(grid, iop_access_op_names[access->op]);
    add_exact(grid, access->offset);
    add_exact(grid, access->size);
    iop_text_cell(grid, access->routine);
    iop_text_cell(grid, access->file);
}

#define RUN_TITLES "JOB", "USER", "NAME", ">NODES", "START"

static void add_run_facts(struct iop_text_table *grid, const struct iop_run_facts *run) {
    iop_text_cell(grid, run->job);
    iop_text_short_cell(grid, run->user, NAME_WIDTH);
    iop_text_short_cell(grid, run->name, NAME_WIDTH);
    add_exact(grid, run->nodes);
    add_label(grid, iop_time_label(run->start));
}

static void add_whole_run(struct iop_text_table *grid, const struct iop_run_facts *run) {
    add_run_facts(grid, run);
    add_label(grid, iop_time_label(run->end));
    iop_text_cell(grid, run->state);
}

static void add_job(struct iop_text_table *grid, const struct iop_record *record) {
    const struct iop_job *job = record->job;
    add_whole_run(grid, &(struct iop_run_facts){ .job = job->id,
                                                 .user = job->user,
                                                 .name = job->name,
                                                 .state = job->state,
                                                 .start = job->start,
                                                 .end = job->end,
                                                 .nodes = job->nodes.items ? job->nodes.count
                                                                           : IOP_NO_COUNT });
}

static void add_run(struct iop_text_table *grid, const struct iop_record *record) {
    add_whole_run(grid, &record->run->run);
}

static void add_notes(struct iop_text_table *grid, const struct iop_profile *profile) {
    struct iop_buffer notes = { 0 };
    if (!profile->final)
        iop_buffer_puts(&notes, ", running");
    for (size_t i = 0; i < profile->flags.count; i++)
        iop_buffer_printf(&notes, ", %s", ((const char *const *)profile->flags.items)[i]);
    if (profile->wait.gpu_hours > 0)
        iop_buffer_printf(&notes, ", ~%s GPU-hours waiting",
                          iop_count_label(profile->wait.gpu_hours).text);
    if (profile->shared_nodes)
        iop_buffer_puts(&notes, ", shared nodes");
    if (profile->observed < 0.95)
        iop_buffer_printf(&notes, ", %s observed", iop_percent_label(profile->observed).text);
    iop_text_cell(grid, notes.size ? iop_buffer_text(&notes) + 2 : "");
    iop_buffer_free(&notes);
}

static void add_profile(struct iop_text_table *grid, const struct iop_record *record) {
    const struct iop_profile *profile = record->profile;
    const struct iop_transfer *read = &profile->transfer[IOP_READ];
    const struct iop_transfer *write = &profile->transfer[IOP_WRITE];
    add_run_facts(grid, &profile->run);
    add_label(grid, iop_duration_label(profile->seconds));
    add_fs(grid, profile->fs, profile->side);
    add_label(grid, iop_bytes_label(profile, IOP_READ));
    add_label(grid, iop_bytes_label(profile, IOP_WRITE));
    add_label(grid, iop_rate_label(fmax(read->bandwidth_max, write->bandwidth_max)));
    add_count(grid, read->ops == IOP_NO_COUNT || write->ops == IOP_NO_COUNT
                        ? IOP_MIN(read->ops, write->ops)
                        : read->ops + write->ops);
    add_label(grid,
              iop_count_label(iop_metadata_count(&profile->counters, iop_side_of(profile->side))));
    add_label(grid, iop_percent_label(profile->pattern.activity.intensity));
    add_label(grid, iop_wait_label(profile));
    add_count(grid, profile->pattern.bursts);
    add_label(grid, iop_ratio_label(profile->pattern.activity.parallel));
    add_notes(grid, profile);
}

static void add_darshan_mount(struct iop_text_table *grid, const struct iop_darshan_log *log,
                              const struct iop_darshan_mount *mount) {
    iop_text_cell(grid, log->job);
    iop_text_short_cell(grid, log->user, NAME_WIDTH);
    iop_text_short_cell(grid, log->name, NAME_WIDTH);
    add_exact(grid, log->processes);
    add_label(grid, iop_time_label(log->start));
    add_label(grid, iop_duration_label(iop_seconds(log->end - log->start)));
    iop_text_cell(grid, mount->mount);
    for (size_t d = 0; d < IOP_DIRECTIONS; d++)
        add_label(grid, iop_marked_label(iop_size_label((double)mount->transfer[d].bytes),
                                         log->incomplete || mount->has_mappings));
    add_count(grid, mount->opens);
}

static void add_darshan_log(struct iop_text_table *grid, const struct iop_record *record) {
    const struct iop_darshan_log *log = record->darshan_log;
    const struct iop_darshan_mount *mounts = log->mounts.items;
    for (size_t i = 0; i < log->mounts.count; i++)
        add_darshan_mount(grid, log, &mounts[i]);
    if (log->mounts.count == 0)
        add_darshan_mount(grid, log, &(struct iop_darshan_mount){ 0 });
}

static void add_load(struct iop_text_table *grid, const struct iop_record *record) {
    const struct iop_load *load = record->load;
    const struct iop_contributor *top = load->jobs.count ? load->jobs.items : NULL;
    add_label(grid, iop_time_label(load->start));
    add_fs(grid, load->fs, load->side);
    add_label(grid, iop_rate_label(load->rates.bytes[IOP_READ]));
    add_label(grid, iop_rate_label(load->rates.bytes[IOP_WRITE]));
    add_label(grid, iop_count_label(load->rates.ops[IOP_READ] + load->rates.ops[IOP_WRITE]));
    add_label(grid, iop_count_label(iop_metadata_rate(&load->rates, iop_side_of(load->side))));
    add_label(grid, iop_percent_label(load->heard));
    char *job =
        top && top->job ? iop_format("%s%s", top->job, top->estimate ? " (estimate)" : "") : NULL;
    iop_text_cell(grid, job);
    free(job);
}

static double bytes_of(const struct iop_counters *counters) {
    return (double)iop_counters_get(counters, IOP_READ_BYTES, 0) +
           (double)iop_counters_get(counters, IOP_WRITE_BYTES, 0);
}

static void add_totals(struct iop_text_table *grid, const struct iop_record *record) {
    const struct iop_totals *totals = record->totals;
    double bytes = bytes_of(&totals->all);
    add_fs(grid, totals->fs, totals->side);
    add_label(grid, iop_time_label(totals->since == IOP_NO_TIME ? totals->first : totals->since));
    add_label(grid, iop_time_label(totals->last));
    add_counters(grid, &totals->all, iop_side_of(totals->side));
    add_label(grid,
              iop_percent_label(bytes > 0 ? bytes_of(&totals->unattributed) / bytes : (double)NAN));
}

static void add_alert(struct iop_text_table *grid, const struct iop_record *record) {
    const struct iop_alert *alert = record->alert;
    add_label(grid, iop_time_label(alert->time));
    iop_text_cell(grid, alert->replayed ? "replay" : "live");
    iop_text_cell(grid, alert->state);
    iop_text_cell(grid, alert->severity);
    iop_text_cell(grid, alert->rule);
    iop_text_cell(grid, alert->fs);
    iop_text_cell(grid, alert->job);
    iop_text_short_cell(grid, alert->user, NAME_WIDTH);
    iop_text_cell(grid, alert->summary);
}

static void add_incident(struct iop_text_table *grid, const struct iop_record *record) {
    const struct iop_incident *incident = record->incident;
    struct iop_buffer rules = { 0 };
    char *culprits = iop_culprits_label(incident), *lost = iop_cost_label(incident);
    for (size_t i = 0; i < incident->rules.count; i++)
        iop_buffer_printf(&rules, "%s%s", i ? "," : "",
                          ((const char *const *)incident->rules.items)[i]);
    iop_text_cell(grid, incident->id);
    iop_text_cell(grid, incident->fs);
    add_label(grid, iop_time_label(incident->start));
    add_label(grid, iop_duration_label(iop_seconds(incident->end - incident->start)));
    iop_text_cell(grid, incident->final ? "over" : "open");
    add_exact(grid, incident->affected.items ? incident->affected.count : IOP_NO_COUNT);
    iop_text_cell(grid, lost);
    iop_text_cell(grid, culprits);
    iop_text_cell(grid, iop_buffer_text(&rules));
    iop_buffer_free(&rules);
    free(culprits);
    free(lost);
}

#define PROBE_TITLES "START", "FS", "MOTIF", "OP", ">SIZE", ">TIME", ">RATE"

static const char *const probe_titles[] = { PROBE_TITLES, ">PROCESSES", "BENCHMARK", NULL };
static const char *const observation_titles[] = { PROBE_TITLES, ">COVERAGE", "TOP COMPETITOR",
                                                  NULL };

static void add_result(struct iop_text_table *grid, const struct iop_probe *probe) {
    double seconds =
        probe->end == IOP_NO_TIME ? (double)NAN : iop_seconds(probe->end - probe->start);
    iop_text_cell(grid, iop_time_label(probe->start).text);
    iop_text_cell(grid, probe->fs);
    iop_text_cell(grid, probe->motif);
    iop_text_cell(grid, probe->op);
    iop_text_cell(grid, iop_size_label(iop_count_as_real(probe->bytes)).text);
    iop_text_cell(grid, iop_duration_label(seconds).text);
    iop_text_cell(grid, iop_probe_rate_label(probe->op, probe->rate).text);
}

static void add_probe_row(struct iop_text_table *grid, const struct iop_record *record) {
    add_result(grid, record->probe);
    iop_text_cell(grid, iop_count_label(iop_count_as_real(record->probe->processes)).text);
    iop_text_cell(grid, record->probe->benchmark);
}

static void add_observation_row(struct iop_text_table *grid, const struct iop_record *record) {
    const struct iop_observed_probe *observation = record->observation;
    const struct iop_attribute *coverage = iop_probe_attribute(&observation->probe, "cf_bandwidth");
    const struct iop_competitor *top = observation->competitors.items;
    add_result(grid, &observation->probe);
    iop_text_cell(grid, iop_percent_label(coverage ? coverage->value : (double)NAN).text);
    iop_text_cell(grid, observation->competitors.count > 0 ? top->job : NULL);
}

static void add_signature(struct iop_text_table *grid, const struct iop_record *record) {
    const struct iop_signature *signature = record->signature;
    char *rank = iop_format("%llu", (unsigned long long)signature->rank);
    iop_text_cell(grid, signature->job);
    iop_text_cell(grid, signature->layer);
    iop_text_cell(grid, signature->traits.scope);
    iop_text_short_cell(grid, signature->rank == IOP_NO_COUNT ? signature->ranks : rank, 16);
    iop_text_cell(grid, signature->traits.pattern);
    add_count(grid, signature->traits.requests);
    add_size(grid, signature->traits.bytes);
    iop_text_cell(grid, signature->traits.notation);
    free(rank);
}

static void add_layout(struct iop_text_table *grid, const struct iop_record *record) {
    const struct iop_layout_advice *advice = record->layout;
    iop_text_cell(grid, advice->job);
    add_count(grid, advice->files);
    add_size(grid, advice->bytes);
    iop_text_cell(grid, iop_ratio_label(advice->balance_before).text);
    iop_text_cell(grid, iop_ratio_label(advice->balance_after).text);
    iop_text_cell(grid, advice->command);
}

static void add_trace(struct iop_text_table *grid, const struct iop_record *record) {
    const struct iop_trace_summary *trace = record->trace;
    iop_text_cell(grid, trace->job);
    iop_text_cell(grid, trace->layer);
    add_count(grid, trace->processes);
    add_size(grid, trace->transfer[IOP_READ].bytes);
    add_size(grid, trace->transfer[IOP_WRITE].bytes);
    add_count(grid, trace->task_local_files);
    add_count(grid, trace->shared_files);
    add_count(grid, trace->files_created);
}

static const struct iop_row_layout *trace_row_layout_of(enum iop_record_type type) {
    static const char *const signature[] = { "JOB",       "LAYER",  "SCOPE",    "RANKS", "PATTERN",
                                             ">REQUESTS", ">BYTES", "NOTATION", NULL };
    static const char *const layout[] = { "JOB",   ">FILES",  ">BYTES", ">BALANCE",
                                          ">THEN", "COMMAND", NULL };
    static const char *const trace[] = { "JOB",     "LAYER",    ">PROCESSES",
                                         ">READ",   ">WRITTEN", ">TASK-LOCAL",
                                         ">SHARED", ">CREATED", NULL };
    static const struct iop_row_layout layouts[] = { { signature, add_signature, NULL },
                                                     { layout, add_layout, NULL },
                                                     { trace, add_trace, NULL } };
    return &layouts[type - IOP_SIGNATURE];
}

#define SERIES_TITLES "FS", "MOTIF", "OP"

static void add_number(struct iop_text_table *grid, bool is_probability, double number) {
    struct iop_label label;
    snprintf(label.text, sizeof label.text, is_probability ? "%.2g" : "%+.3f", number);
    add_label(grid, label);
}

static void add_series(struct iop_text_table *grid, const struct iop_series_name *series) {
    iop_text_cell(grid, series->fs);
    iop_text_cell(grid, series->motif);
    iop_text_cell(grid, series->op);
}

static void add_trend(struct iop_text_table *grid, const struct iop_record *record) {
    const struct iop_trend *trend = record->trend;
    add_series(grid, &trend->series);
    add_label(grid, iop_date_label(trend->start));
    add_label(grid, iop_date_label(trend->end));
    add_exact(grid, trend->rows);
    add_label(grid, iop_probe_rate_label(trend->series.op, trend->peak));
    add_label(grid, iop_probe_rate_label(trend->series.op, trend->mean));
    add_label(grid, iop_percent_label(trend->recent));
    add_exact(grid, trend->regions);
    add_exact(grid, trend->transients);
}

static void add_shift(struct iop_text_table *grid, const struct iop_record *record) {
    const struct iop_shift *shift = record->shift;
    add_series(grid, &shift->series);
    iop_text_cell(grid, shift->side);
    add_label(grid, iop_date_label(shift->start));
    iop_text_cell(grid, shift->end == IOP_NO_TIME ? "the end" : iop_date_label(shift->end).text);
    add_label(grid, iop_percent_label(shift->ratio));
    iop_text_cell(grid, shift->start_change);
    iop_text_cell(grid, shift->end_change);
}

static void add_region(struct iop_text_table *grid, const struct iop_record *record) {
    const struct iop_region *region = record->region;
    add_series(grid, &region->series);
    add_label(grid, iop_time_label(region->start));
    add_label(grid, iop_time_label(region->end));
    add_exact(grid, region->rows);
    iop_text_cell(grid, region->side);
    add_label(grid, iop_percent_label(region->fraction));
}

static void add_correlation(struct iop_text_table *grid, const struct iop_record *record) {
    const struct iop_correlation *correlation = record->correlation;
    iop_text_cell(grid, correlation->fs);
    add_label(grid, iop_date_label(correlation->start));
    add_label(grid, iop_date_label(correlation->end));
    iop_text_cell(grid, correlation->association.attribute);
    add_exact(grid, correlation->association.n);
    add_number(grid, false, correlation->association.r);
    add_number(grid, true, correlation->association.p);
}

static void add_transient(struct iop_text_table *grid, const struct iop_record *record) {
    const struct iop_transient *transient = record->transient;
    const char *const *causes = transient->causes.items;
    struct iop_buffer text = { 0 };
    add_series(grid, &transient->series);
    add_label(grid, iop_time_label(transient->time));
    add_label(grid, iop_probe_rate_label(transient->series.op, transient->rate));
    add_label(grid, iop_percent_label(transient->fraction));
    for (size_t i = 0; i < transient->causes.count; i++)
        iop_buffer_printf(&text, "%s%s", i ? ", " : "", causes[i] ? causes[i] : "-");
    iop_text_cell(grid, text.size ? iop_buffer_text(&text) : NULL);
    iop_buffer_free(&text);
}

static void add_cause(struct iop_text_table *grid, const struct iop_record *record) {
    const struct iop_cause *cause = record->cause;
    iop_text_cell(grid, cause->fs ? cause->fs : "(all)");
    iop_text_cell(grid, cause->attribute);
    add_exact(grid, cause->tests);
    add_exact(grid, cause->hits);
    add_label(grid, iop_percent_label((double)cause->hits / (double)cause->tests));
    add_number(grid, true, cause->p);
    iop_text_cell(grid, cause->significant ? "yes" : "no");
}

static const struct iop_row_layout *trend_layout_of(enum iop_record_type type) {
    static const char *const trend[] = { SERIES_TITLES, "FROM",  "TO",        ">PROBES",
                                         ">PEAK",       ">MEAN", ">NOW/MEAN", ">REGIONS",
                                         ">TRANSIENTS", NULL };
    static const char *const shift[] = {
        SERIES_TITLES, "SIDE", "FROM", "TO", ">OF MEAN", "CHANGE AT START", "CHANGE AT END", NULL
    };
    static const char *const region[] = { SERIES_TITLES, "FROM",     "TO", ">PROBES",
                                          "SIDE",        ">OF PEAK", NULL };
    static const char *const correlation[] = { "FS", "FROM", "TO", "ATTRIBUTE",
                                               ">N", ">R",   ">P", NULL };
    static const char *const transient[] = { SERIES_TITLES, "TIME",           ">RATE",
                                             ">OF PEAK",    "COINCIDES WITH", NULL };
    static const char *const cause[] = { "FS",     "ATTRIBUTE", ">TESTS",      ">HITS",
                                         ">SHARE", ">P",        "SIGNIFICANT", NULL };
    static const struct iop_row_layout layouts[IOP_RECORD_TYPES] = {
        [IOP_TREND] = { trend, add_trend, NULL },
        [IOP_SHIFT] = { shift, add_shift, NULL },
        [IOP_REGION] = { region, add_region, NULL },
        [IOP_CORRELATION] = { correlation, add_correlation, NULL },
        [IOP_TRANSIENT] = { transient, add_transient, NULL },
        [IOP_CAUSE] = { cause, add_cause, NULL },
    };
    return &layouts[type];
}

const struct iop_row_layout *iop_row_layout_of(enum iop_record_type type) {
    static const char *const reading[] = { "TIME", "NODE", "FS", "JOB", COUNTER_TITLES, NULL };
    static const char *const sample[] = { "UNTIL", ">SPAN", "NODE", "FS", COUNTER_TITLES, NULL };
    static const char *const gauge[] = { "TIME", "TARGET", "FS", LEVEL_TITLES, ">CPU", NULL };
    static const char *const fullness[] = { "FILE SYSTEM", "TIME", LEVEL_TITLES, "FULLEST TARGET",
                                            NULL };
    static const char *const access[] = { "START",    ">MICROSECONDS", "JOB",  ">RANK",
                                          ">PROCESS", "LAYER",         "OP",   ">OFFSET",
                                          ">SIZE",    "ROUTINE",       "FILE", NULL };
    static const char *const run[] = { RUN_TITLES, "END", "STATE", NULL };
    static const char *const profile[] = { RUN_TITLES, ">TIME",     "FS",    ">READ", ">WRITTEN",
                                           ">PEAK",    ">OPS",      ">META", ">BUSY", ">WAIT",
                                           ">BURSTS",  ">PARALLEL", "NOTES", NULL };
    static const char *const load[] = { "FROM",    "FS",     ">READ",   ">WRITE", ">OPS/S",
                                        ">META/S", ">HEARD", "TOP JOB", NULL };
    static const char *const totals[] = { "FILE SYSTEM",  "FROM",          "TO",
                                          COUNTER_TITLES, ">UNATTRIBUTED", NULL };
    static const char *const alert[] = { "TIME", "FROM", "STATE", "SEVERITY", "RULE",
                                         "FS",   "JOB",  "USER",  "SUMMARY",  NULL };
    static const char *const incident[] = {
        "INCIDENT",         "FS",       "START", ">LASTED", "STATE", ">DELAYED",
        ">NODE-HOURS LOST", "CULPRITS", "RULES", NULL
    };
    static const char *const darshan_log[] = { "JOB",      "USER",   "NAME",  ">PROCESSES",
                                               "START",    ">TIME",  "MOUNT", ">READ",
                                               ">WRITTEN", ">OPENS", NULL };
    static const size_t alert_widths[] = { 0, 6, 8, 8, 15, 8, 8, 8, 0 };
    static const struct iop_row_layout layouts[IOP_RECORD_TYPES] = {
        [IOP_READING] = { reading, add_reading, NULL },
        [IOP_SAMPLE] = { sample, add_sample, NULL },
        [IOP_GAUGE] = { gauge, add_gauge, NULL },
        [IOP_ACCESS] = { access, add_access, NULL },
        [IOP_PROBE] = { probe_titles, add_probe_row, NULL },
        [IOP_OBSERVATION] = { observation_titles, add_observation_row, NULL },
        [IOP_JOB] = { run, add_job, NULL },
        [IOP_RUN] = { run, add_run, NULL },
        [IOP_PROFILE] = { profile, add_profile, NULL },
        [IOP_DARSHAN_LOG] = { darshan_log, add_darshan_log, NULL },
        [IOP_LOAD] = { load, add_load, NULL },
        [IOP_TOTALS] = { totals, add_totals, NULL },
        [IOP_FULLNESS] = { fullness, add_fullness, NULL },
        [IOP_ALERT] = { alert, add_alert, alert_widths },
        [IOP_INCIDENT] = { incident, add_incident, NULL },
    };
    if (IOP_BIT(type) & IOP_TREND_TYPES)
        return trend_layout_of(type);
    if (IOP_BIT(type) & IOP_SIGNATURE_TYPES)
        return trace_row_layout_of(type);
    return layouts[type].add ? &layouts[type] : NULL;
}
