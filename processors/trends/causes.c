#include "processors/trends/causes.h"

#include "runtime/base/patterns.h"
#include "runtime/base/units.h"
#include "runtime/trends/statistics.h"
#include "runtime/trends/versions.h"

#include <stdio.h>

enum { FEWEST_TO_COMPARE = 10, MOST_JOBS = 5, MOST_JOBS_IN_WORDS = 2, MOST_CAUSES_IN_WORDS = 4 };

/* How far a suspect must be off its course: in standard deviations, and as a part of itself. */
#define UNUSUAL_DEVIATIONS 2
#define UNUSUAL_PART 0.05
/* Fullness creeps up, so it is never off its course. From here on, it is known to hurt. */
#define FULLNESS "fullest_*_pct"
#define FULL_PERCENT 90
/* A job with less had no part in it. */
#define LEAST_SHARE 0.01

static const struct iop_past_probe *first_of(struct iop_slow_probes slow) {
    return iop_latest_probe(slow.series) + 1 - IOP_MIN(slow.count, slow.series->probes.count);
}

static double value_while_slow(struct iop_slow_probes slow, size_t attribute) {
    double values[IOP_RECENT_PROBES];
    size_t count = 0;
    for (const struct iop_past_probe *past = first_of(slow); past <= iop_latest_probe(slow.series);
         past++)
        if (past->rate < slow.limit && !isnan(iop_past_value(past, attribute)))
            values[count++] = iop_past_value(past, attribute);
    return iop_median(values, count);
}

/* Worse than nine in ten of the earlier values, and than their line leads one to expect. Without
 * the line, whatever rises steadily would be at its worst on every new probe. */
static bool stands_out(const struct iop_point *earlier, size_t count, double value, double sign) {
    struct iop_fit line;
    double squares = 0;
    size_t as_bad = 0;
    if (count < FEWEST_TO_COMPARE)
        return false;
    iop_fit_points(earlier, count, &line);
    double expected = line.mean.y - line.slope * line.mean.x;
    for (size_t i = 0; i < count; i++) {
        squares += pow(earlier[i].y - (expected + line.slope * earlier[i].x), 2);
        as_bad += sign * earlier[i].y >= sign * value;
    }
    double excess = sign * (value - expected);
    return 10 * as_bad < count && excess > UNUSUAL_PART * fabs(value) &&
           excess > UNUSUAL_DEVIATIONS * sqrt(squares / (double)count);
}

static void examine(struct iop_suspects *suspects, struct iop_slow_probes slow, iop_time memory,
                    size_t attribute) {
    const struct iop_known_attribute *known = &suspects->history->attributes.item[attribute];
    const struct iop_past_probe *first = first_of(slow);
    IOP_VECTOR(struct iop_point) earlier = { 0 };
    IOP_VECTOR(double) values = { 0 };
    for (const struct iop_past_probe *past = first;
         past > slow.series->probes.item && first->time - past[-1].time <= memory; past--) {
        double value = iop_past_value(past - 1, attribute);
        /* Other slow probes would make a cause that recurs look usual. */
        if (isnan(value) || past[-1].rate < slow.limit)
            continue;
        iop_time time = past[-1].time - iop_latest_probe(slow.series)->time;
        *IOP_PUSH(earlier) = (struct iop_point){ iop_seconds(time), value };
        *IOP_PUSH(values) = value;
    }
    double value = value_while_slow(slow, attribute);
    if (stands_out(earlier.item, earlier.count, value, iop_bad_sign(known)) ||
        (value >= FULL_PERCENT && iop_fits_any(FULLNESS, known->name))) {
        struct iop_suspect *suspect = &IOP_AT(suspects->by_attribute, attribute);
        *suspect = (struct iop_suspect){ suspect->votes + 1, value,
                                         iop_median(values.item, values.count) };
    }
    free(earlier.item);
    free(values.item);
}

static void add_job(struct iop_suspects *suspects, const struct iop_party *party) {
    IOP_EACH (job, suspects->jobs) {
        if (strcmp(job->job, party->job) == 0) {
            job->share += party->share;
            return;
        }
    }
    *IOP_PUSH(suspects->jobs) = *party;
}

void iop_suspects_add(struct iop_suspects *suspects, struct iop_slow_probes slow, iop_time memory) {
    const struct iop_past_probe *latest = iop_latest_probe(slow.series);
    suspects->series++;
    for (size_t i = 0; i < suspects->history->attributes.count; i++)
        examine(suspects, slow, memory, i);
    for (const struct iop_past_probe *past = first_of(slow); past <= latest; past++) {
        if (past->rate >= slow.limit)
            continue;
        suspects->probes++;
        IOP_EACH (party, past->competitors)
            add_job(suspects, party);
    }
    if (!suspects->upgrade)
        suspects->upgrade =
            iop_version_changes(suspects->history, slow.series, first_of(slow)->time, latest->time);
}

static struct iop_label label_of(const char *attribute, double value) {
    struct iop_label label;
    if (strcmp(attribute, "other_bandwidth") == 0)
        return iop_rate_label(value);
    snprintf(label.text, sizeof label.text,
             fabs(value) >= 100 && fabs(value) < 1e12 ? "%.0f" : "%.3g", value);
    return label;
}

static void name_causes(struct iop_suspects *suspects, struct iop_buffer *summary) {
    static const char opening[] = " It coincides with ";
    for (size_t i = 0; i < suspects->by_attribute.count; i++) {
        const struct iop_suspect *suspect = &suspects->by_attribute.item[i];
        const char *name = suspects->history->attributes.item[i].name;
        if (2 * suspect->votes < suspects->series)
            continue;
        *IOP_PUSH(suspects->causes) = name;
        if (suspects->causes.count > MOST_CAUSES_IN_WORDS)
            continue;
        iop_buffer_printf(summary, "%s%s at %s", suspects->causes.count > 1 ? ", " : opening, name,
                          label_of(name, suspect->value).text);
        if (!isnan(suspect->usual))
            iop_buffer_printf(summary, " (usually %s)", label_of(name, suspect->usual).text);
    }
    if (suspects->upgrade) {
        iop_buffer_printf(summary, "%sa change of %s", suspects->causes.count ? ", and " : opening,
                          suspects->upgrade);
        *IOP_PUSH(suspects->causes) = "version_change";
    }
    if (suspects->causes.count > 0)
        iop_buffer_puts(summary, ": worth checking, but no proof.");
    else if (suspects->history->attributes.count > 0)
        iop_buffer_puts(summary, " Nothing else that was measured stands out.");
}

static int compare_shares(const void *a, const void *b) {
    const struct iop_party *x = a, *y = b;
    return x->share != y->share ? IOP_COMPARE(y->share, x->share) : strcmp(x->job, y->job);
}

static void name_jobs(struct iop_suspects *suspects, struct iop_buffer *summary) {
    size_t count = 0;
    IOP_EACH (job, suspects->jobs) {
        job->share /= (double)suspects->probes;
        count += job->share >= LEAST_SHARE;
    }
    IOP_SORT(suspects->jobs, compare_shares);
    suspects->jobs.count = IOP_MIN(count, MOST_JOBS);
    for (size_t i = 0; i < IOP_MIN(count, MOST_JOBS_IN_WORDS); i++) {
        const struct iop_party *job = &suspects->jobs.item[i];
        iop_buffer_printf(summary, "%s job %s (%s%s%s of the load)", i ? " and" : " It ran beside",
                          job->job, job->user ? job->user : "", job->user ? ", " : "",
                          iop_percent_label(job->share).text);
    }
    iop_buffer_puts(summary, count ? "." : "");
}

void iop_suspects_name(struct iop_suspects *suspects, struct iop_buffer *summary,
                       struct iop_alert *alert) {
    name_causes(suspects, summary);
    name_jobs(suspects, summary);
    alert->causes = iop_known_list(suspects->causes.item, suspects->causes.count);
    alert->contributors = iop_known_list(suspects->jobs.item, suspects->jobs.count);
}

void iop_suspects_free(struct iop_suspects *suspects) {
    free(suspects->by_attribute.item);
    free(suspects->jobs.item);
    free(suspects->causes.item);
    free(suspects->upgrade);
}
