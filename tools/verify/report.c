#include "tools/verify/report.h"

#include "runtime/base/units.h"
#include "runtime/output/text_table.h"
#include "schemas/formats/text.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#define NAME(id, name) #name,
static const char *const counter_names[] = { IOP_COUNTER_LIST(NAME, NAME, NAME) };

/* A job that was given nothing has no profile. One that is still on its way is unknown. */
static uint64_t seen_by(const struct iop_trial *trial,
                        const struct iop_observed_counts *observed_counts, uint64_t counter) {
    const struct iop_observed *sight = iop_observed_of(observed_counts, trial->fs->text);
    if (observed_counts == trial->kafka && !(sight && sight->is_final))
        return IOP_NO_COUNT;
    if (!sight)
        return trial->counted & IOP_BIT(counter) ? 0 : IOP_NO_COUNT;
    return iop_counters_get(&sight->counters, counter, IOP_NO_COUNT);
}

/* In per cent of the truth, as in equations 4.13 and 4.14 of El Sayed's thesis. */
static double error_of(const struct iop_trial *trial,
                       const struct iop_observed_counts *observed_counts, uint64_t counter) {
    double truth = (double)trial->expected.value[counter];
    return 100 * (iop_count_as_real(seen_by(trial, observed_counts, counter)) - truth) / truth;
}

static void add_cell(struct iop_grid *grid, char *text) {
    iop_grid_add(grid, text);
    free(text);
}

static void add_row(struct iop_grid *grid, const struct iop_trial *trial, uint64_t counter) {
    iop_grid_add(grid, counter_names[counter]);
    add_cell(grid, iop_format("%" PRIu64, trial->expected.value[counter]));
    IOP_EACH (observed_counts, trial->sightings) {
        double error = error_of(trial, observed_counts, counter);
        add_cell(grid, isnan(error) ? NULL
                       : error == 0 ? iop_strdup("0")
                                    : iop_format("%+.2f%%", error));
    }
}

static void print_table(const struct iop_trial *trial) {
    const struct iop_verify_settings *settings = &trial->settings;
    IOP_VECTOR(char *) titles = { 0 };
    struct iop_grid grid = { 0 };
    struct iop_buffer text = { 0 };
    *IOP_PUSH(titles) = iop_strdup("COUNTER");
    *IOP_PUSH(titles) = iop_strdup(">TRUE");
    IOP_EACH (observed_counts, trial->sightings)
        *IOP_PUSH(titles) = iop_format(">%s", observed_counts->attribution);
    *IOP_PUSH(titles) = NULL;
    iop_buffer_printf(&text, "Job %s on ", trial->job);
    iop_write_printable(&text, trial->fs->text);
    iop_buffer_printf(&text, ": %s requests of %s, read by %s every %s. Errors:\n\n",
                      trial->is_direct ? "direct" : "buffered",
                      iop_size_label((double)settings->request).text, trial->source->plugin.name,
                      iop_duration_label(iop_seconds(settings->interval)).text);
    iop_grid_start(&grid, (const char *const *)titles.item);
    IOP_EACH_BIT (counter, IOP_VERIFIED_COUNTERS)
        add_row(&grid, trial, counter);
    iop_grid_flush(&grid, &text);
    if (IOP_VERIFIED_COUNTERS & ~trial->counted)
        iop_buffer_printf(&text, "\n-: %s does not count this.\n", trial->source->plugin.name);
    fputs(iop_buffer_text(&text), stdout);
    IOP_EACH (title, titles)
        free(*title);
    free(titles.item);
    iop_grid_free(&grid);
    iop_buffer_free(&text);
}

void iop_outcome_print(const struct iop_trial *trial, enum iop_format format) {
    static const char *const titles[] = { "JOB",     "FS",       "SOURCE", "ATTRIBUTION",
                                          "COUNTER", "EXPECTED", "SEEN",   "ERROR PERCENT",
                                          NULL };
    if (format == IOP_FORMAT_TABLE) {
        print_table(trial);
        return;
    }
    struct iop_row_writer *rows = iop_row_writer_create(format, titles, NULL);
    IOP_EACH (observed_counts, trial->sightings) {
        IOP_EACH_BIT (counter, IOP_VERIFIED_COUNTERS) {
            double error = error_of(trial, observed_counts, counter);
            iop_row_writer_add(rows, "verification",
                               (struct iop_value[]){
                                   iop_text_value(trial->job),
                                   iop_text_value(trial->fs->text),
                                   iop_text_value(trial->source->plugin.name),
                                   iop_text_value(observed_counts->attribution),
                                   iop_text_value(counter_names[counter]),
                                   iop_count_value(trial->expected.value[counter]),
                                   iop_count_value(seen_by(trial, observed_counts, counter)),
                                   { .kind = isnan(error) ? IOP_NULL : IOP_REAL, .real = error } });
        }
    }
    iop_row_writer_destroy(rows);
}

/* Requests are split and merged on their way down, so only bytes have to agree. */
static int judge(const struct iop_trial *trial, const struct iop_observed_counts *observed_counts,
                 struct iop_error *err) {
    IOP_EACH_BIT (counter, IOP_BIT(IOP_READ_BYTES) | IOP_BIT(IOP_WRITE_BYTES)) {
        double error = error_of(trial, observed_counts, counter),
               tolerance = 100 * trial->settings.tolerance;
        if (isnan(error))
            return iop_fail(err, "%s does not count %s", trial->source->plugin.name,
                            counter_names[counter]);
        if (fabs(error) > tolerance)
            return iop_fail(err, "%s is off by %+.2f%% under \"%s\", and %g%% are tolerated; %s",
                            counter_names[counter], error, observed_counts->attribution, tolerance,
                            error > 0 ? "other I/O on this node, or mirroring, counts too"
                            : observed_counts == trial->kafka
                                ? "another job on this node may have got a part"
                                : "the source may not see this folder, so try --source and --fs");
    }
    return 0;
}

int iop_outcome_judge(const struct iop_trial *trial, struct iop_error *err) {
    if (judge(trial, trial->hooks, err) != 0)
        return -1;
    return trial->kafka ? judge(trial, trial->kafka, err) : 0;
}
