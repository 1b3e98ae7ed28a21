#include "sinks/table/probe_rows.h"

#include "runtime/base/calendar.h"

#include <math.h>

#define PROBE_TITLES "START", "FS", "MOTIF", "OP", ">SIZE", ">TIME", ">RATE"

const char *const iop_probe_titles[] = { PROBE_TITLES, ">PROCESSES", "BENCHMARK", NULL };
const char *const iop_observation_titles[] = { PROBE_TITLES, ">COVERAGE", "TOP COMPETITOR", NULL };

static void add_result(struct iop_grid *grid, const struct iop_probe *probe) {
    double seconds =
        probe->end == IOP_NO_TIME ? (double)NAN : iop_seconds(probe->end - probe->start);
    iop_grid_add(grid, iop_time_label(probe->start).text);
    iop_grid_add(grid, probe->fs);
    iop_grid_add(grid, probe->motif);
    iop_grid_add(grid, probe->op);
    iop_grid_add(grid, iop_size_label(iop_count_as_real(probe->bytes)).text);
    iop_grid_add(grid, iop_duration_label(seconds).text);
    iop_grid_add(grid, iop_rate_label(probe->rate).text);
}

void iop_add_probe_row(struct iop_grid *grid, const struct iop_record *record) {
    add_result(grid, record->probe);
    iop_grid_add(grid, iop_count_label(iop_count_as_real(record->probe->processes)).text);
    iop_grid_add(grid, record->probe->benchmark);
}

void iop_add_observation_row(struct iop_grid *grid, const struct iop_record *record) {
    const struct iop_observed_probe *observation = record->observation;
    const struct iop_attribute *coverage = iop_probe_attribute(&observation->probe, "cf_bandwidth");
    const struct iop_competitor *top = observation->competitors.items;
    add_result(grid, &observation->probe);
    iop_grid_add(grid, iop_percent_label(coverage ? coverage->value : (double)NAN).text);
    iop_grid_add(grid, observation->competitors.count > 0 ? top->job : NULL);
}
