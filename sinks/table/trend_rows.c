#include "sinks/table/trend_rows.h"

#include "runtime/base/calendar.h"

#include <stdio.h>

#define SERIES_TITLES "FS", "MOTIF", "OP"

static void add_label(struct iop_grid *grid, struct iop_label label) {
    iop_grid_add(grid, label.text);
}

static void add_number(struct iop_grid *grid, bool is_probability, double number) {
    struct iop_label label;
    snprintf(label.text, sizeof label.text, is_probability ? "%.2g" : "%+.3f", number);
    add_label(grid, label);
}

static void add_count(struct iop_grid *grid, uint64_t count) {
    struct iop_label label;
    snprintf(label.text, sizeof label.text, "%llu", (unsigned long long)count);
    add_label(grid, label);
}

static void add_series(struct iop_grid *grid, const struct iop_series_name *series) {
    iop_grid_add(grid, series->fs);
    iop_grid_add(grid, series->motif);
    iop_grid_add(grid, series->op);
}

static void add_trend(struct iop_grid *grid, const struct iop_record *record) {
    const struct iop_trend *trend = record->trend;
    add_series(grid, &trend->series);
    add_label(grid, iop_date_label(trend->start));
    add_label(grid, iop_date_label(trend->end));
    add_count(grid, trend->rows);
    add_label(grid, iop_rate_label(trend->peak));
    add_label(grid, iop_rate_label(trend->mean));
    add_label(grid, iop_percent_label(trend->recent));
    add_count(grid, trend->regions);
    add_count(grid, trend->transients);
}

static void add_shift(struct iop_grid *grid, const struct iop_record *record) {
    const struct iop_shift *shift = record->shift;
    add_series(grid, &shift->series);
    iop_grid_add(grid, shift->side);
    add_label(grid, iop_date_label(shift->start));
    iop_grid_add(grid, shift->end == IOP_NO_TIME ? "the end" : iop_date_label(shift->end).text);
    add_label(grid, iop_percent_label(shift->ratio));
    iop_grid_add(grid, shift->start_change);
    iop_grid_add(grid, shift->end_change);
}

static void add_region(struct iop_grid *grid, const struct iop_record *record) {
    const struct iop_region *region = record->region;
    add_series(grid, &region->series);
    add_label(grid, iop_time_label(region->start));
    add_label(grid, iop_time_label(region->end));
    add_count(grid, region->rows);
    iop_grid_add(grid, region->side);
    add_label(grid, iop_percent_label(region->fraction));
}

static void add_correlation(struct iop_grid *grid, const struct iop_record *record) {
    const struct iop_correlation *correlation = record->correlation;
    iop_grid_add(grid, correlation->fs);
    add_label(grid, iop_date_label(correlation->start));
    add_label(grid, iop_date_label(correlation->end));
    iop_grid_add(grid, correlation->association.attribute);
    add_count(grid, correlation->association.n);
    add_number(grid, false, correlation->association.r);
    add_number(grid, true, correlation->association.p);
}

static void add_transient(struct iop_grid *grid, const struct iop_record *record) {
    const struct iop_transient *transient = record->transient;
    const char *const *causes = transient->causes.items;
    struct iop_buffer text = { 0 };
    add_series(grid, &transient->series);
    add_label(grid, iop_time_label(transient->time));
    add_label(grid, iop_rate_label(transient->rate));
    add_label(grid, iop_percent_label(transient->fraction));
    for (size_t i = 0; i < transient->causes.count; i++)
        iop_buffer_printf(&text, "%s%s", i ? ", " : "", causes[i] ? causes[i] : "-");
    iop_grid_add(grid, text.size ? iop_buffer_text(&text) : NULL);
    iop_buffer_free(&text);
}

static void add_cause(struct iop_grid *grid, const struct iop_record *record) {
    const struct iop_cause *cause = record->cause;
    iop_grid_add(grid, cause->fs ? cause->fs : "(all)");
    iop_grid_add(grid, cause->attribute);
    add_count(grid, cause->tests);
    add_count(grid, cause->hits);
    add_label(grid, iop_percent_label((double)cause->hits / (double)cause->tests));
    add_number(grid, true, cause->p);
    iop_grid_add(grid, cause->significant ? "yes" : "no");
}

const struct iop_row_layout *iop_trend_layout_of(enum iop_record_type type) {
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
