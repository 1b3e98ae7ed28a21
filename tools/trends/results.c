#include "tools/trends/results.h"

#include "runtime/trends/analysis.h"

#include <stdio.h>

#define NOTABLE_CHANGE 0.1
enum { NOTABLE_ROWS = 5 };

static void note_attributes(struct iop_findings *findings, const struct iop_probe *probe) {
    for (size_t i = 0; i < probe->attributes.count; i++) {
        const char *name = ((const struct iop_attribute *)probe->attributes.items)[i].name;
        if (!name || iop_map_get(&findings->by_name, name, strlen(name)))
            continue;
        *IOP_PUSH(findings->attributes) = iop_strdup(name);
        iop_map_put(&findings->by_name, name, strlen(name), findings);
    }
}

static void take_observation(void *context, const struct iop_record *record) {
    struct iop_findings *findings = context;
    const struct iop_query *query = &findings->query;
    const struct iop_probe *probe = &record->observation->probe;
    note_attributes(findings, probe);
    if ((query->fs && strcmp(query->fs, probe->fs) != 0) || probe->start < query->since ||
        (query->until != IOP_NO_TIME && probe->start >= query->until) || iop_probe_fault(probe))
        findings->passed_over++;
    else
        iop_probe_history_add(iop_probe_history_of(&findings->histories, probe->fs),
                              record->observation, &findings->settings);
}

struct iop_output iop_findings_input(struct iop_findings *findings) {
    return (struct iop_output){ take_observation, findings };
}

int iop_findings_read(struct iop_findings *findings, const struct iop_database *db,
                      struct iop_error *err) {
    const struct iop_query all = { .fs = findings->query.fs,
                                   .since = IOP_NO_TIME,
                                   .until = IOP_NO_TIME };
    struct iop_output input = iop_findings_input(findings);
    return iop_database_query(db, IOP_OBSERVATION, &all, &input, &(uint64_t){ 0 }, err);
}

static void take_finding(void *context, const struct iop_record *record) {
    struct iop_findings *findings = context;
    iop_record_list_add(&findings->records, record);
    if (record->type != IOP_TREND || iop_is_pool(&record->trend->series))
        return;
    findings->series++;
    findings->probes += record->trend->rows;
    findings->regions += record->trend->regions;
    findings->transients += record->trend->transients;
    findings->explained += record->trend->explained;
}

static int compare_causes(const void *a, const void *b) {
    const struct iop_cause *x = a, *y = b;
    int order = IOP_COMPARE(y->hits * x->tests, x->hits * y->tests);
    return order ? order : strcmp(x->attribute, y->attribute);
}

static void add_up_causes(struct iop_findings *findings) {
    IOP_VECTOR(struct iop_cause) sums = { 0 };
    IOP_EACH (record, findings->records) {
        if (record->type != IOP_CAUSE)
            continue;
        size_t at = 0;
        while (at < sums.count && strcmp(sums.item[at].attribute, record->cause->attribute) != 0)
            at++;
        struct iop_cause *sum = &IOP_AT(sums, at);
        sum->attribute = record->cause->attribute;
        sum->end = IOP_MAX(sum->end, record->cause->end);
        sum->tests += record->cause->tests;
        sum->hits += record->cause->hits;
    }
    IOP_SORT(sums, compare_causes);
    IOP_EACH (sum, sums) {
        iop_judge_cause(sum);
        iop_record_list_add(&findings->records, &(struct iop_record){ IOP_CAUSE, .cause = sum });
    }
    free(sums.item);
}

void iop_findings_study(struct iop_findings *findings) {
    IOP_EACH (history, findings->histories)
        iop_analyse_probes(history, &findings->settings,
                           &(struct iop_output){ take_finding, findings });
    add_up_causes(findings);
}

bool iop_shift_is_notable(const struct iop_findings *findings, const struct iop_shift *shift) {
    if (shift->rows < NOTABLE_ROWS || fabs(shift->ratio - 1) < NOTABLE_CHANGE)
        return false;
    double loss = 1 - shift->ratio;
    return shift->start_change ||
           (loss > 0 && (shift->end == IOP_NO_TIME ||
                         loss * (double)(shift->end - shift->start) >=
                             NOTABLE_CHANGE * (double)findings->settings.long_width));
}

struct iop_label iop_days_label(iop_time duration) {
    struct iop_label label = iop_duration_label(iop_seconds(duration));
    if (duration >= 2 * IOP_DAY)
        snprintf(label.text, sizeof label.text, "%.4g days",
                 round(10 * (double)duration / IOP_DAY) / 10);
    return label;
}

char *iop_findings_lack(const struct iop_findings *findings) {
    iop_time span = 0;
    bool has_attributes = false, averages = false;
    IOP_EACH (history, findings->histories) {
        has_attributes |= history->attributes.count > 0;
        IOP_EACH (series, history->series) {
            iop_time own = iop_latest_probe(series)->time - series->probes.item[0].time;
            span = IOP_MAX(span, own);
            averages |=
                own / (iop_time)series->probes.count < findings->settings.short_width && own > 0;
        }
    }
    if (span < findings->settings.long_width)
        return iop_format("Too little history for trends: the longest series spans %s, and the "
                          "long average is %s wide.",
                          iop_days_label(span).text,
                          iop_days_label(findings->settings.long_width).text);
    if (!averages)
        return iop_format("The short average is %s wide, which is less than the time between two "
                          "probes, so it averages nothing. Days are written as in 14d.",
                          iop_days_label(findings->settings.short_width).text);
    if (findings->regions == 0)
        return iop_strdup("There are no regions: in no series does the short average cross the "
                          "long one twice.");
    return has_attributes ? NULL
                          : iop_strdup("The probes have no attributes, so no cause can be found.");
}

void iop_findings_free(struct iop_findings *findings) {
    iop_probe_histories_free(&findings->histories);
    iop_record_list_free(&findings->records);
    IOP_EACH (name, findings->attributes)
        free(*name);
    free(findings->attributes.item);
    iop_map_free(&findings->by_name);
}
