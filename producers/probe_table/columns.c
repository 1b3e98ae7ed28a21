#include "producers/probe_table/columns.h"

#define TITLE(title, name) { .text = (title), .column = IOP_PROBE_##name }

/* clang-format off */
#define MEASURED_IN(word, unit, name) \
    TITLE(word "(" unit "/s)", name), TITLE(word "[" unit "/s]", name), \
    TITLE(word unit "/s", name)
/* Not "gbps" or "mbps", which often are bits. */
#define RATES(word) \
    MEASURED_IN(word, "gib", GIBPS), MEASURED_IN(word, "mib", MIBPS), \
    MEASURED_IN(word, "gb", GBPS), MEASURED_IN(word, "mb", MBPS), \
    TITLE(word "gibps", GIBPS), TITLE(word "mibps", MIBPS)

static const struct iop_title titles[] = {
    TITLE("date", DATE), TITLE("day", DATE),
    TITLE("start", START), TITLE("start_time", START), TITLE("time", START),
    TITLE("timestamp", START), TITLE("datetime", START),
    TITLE("end", END), TITLE("end_time", END),
    TITLE("fs", FS), TITLE("filesystem", FS),
    TITLE("motif", MOTIF), TITLE("pattern", MOTIF),
    TITLE("op", OP), TITLE("operation", OP), TITLE("access", OP),
    TITLE("benchmark", BENCHMARK),
    TITLE("cluster", CLUSTER), TITLE("system", CLUSTER),
    TITLE("job", JOB), TITLE("job_id", JOB),
    TITLE("node", NODE), TITLE("host", NODE),
    TITLE("kernel", KERNEL), TITLE("kernel_version", KERNEL), TITLE("versions_kernel", KERNEL),
    TITLE("os", OS), TITLE("os_version", OS), TITLE("versions_os", OS),
    TITLE("fs_version", FS_VERSION), TITLE("versions_fs", FS_VERSION),
    TITLE("filesystem_version", FS_VERSION), TITLE("lustre_version", FS_VERSION),
    TITLE("gpfs_version", FS_VERSION), TITLE("version", FS_VERSION),
    TITLE("bytes", BYTES), TITLE("ops", OPS), TITLE("opens", OPENS), TITLE("stats", STATS),
    TITLE("transfer", TRANSFER), TITLE("processes", PROCESSES), TITLE("nodes", NODES),
    TITLE("unit", UNIT), TITLE("units", UNIT),
    TITLE("type", TYPE), TITLE("partial", PARTIAL), TITLE("revision", REVISION),
    TITLE("attributes", ATTRIBUTES),
    RATES(""), RATES("rate"), RATES("bandwidth"), RATES("bw"), RATES("throughput"),
    TITLE("rate", RATE), TITLE("bandwidth", RATE), TITLE("bw", RATE), TITLE("throughput", RATE),
    { 0 },
};
/* clang-format on */

unsigned iop_rate_column(const struct iop_table_header *layout) {
    unsigned column = IOP_PROBE_GIBPS;
    while (column < IOP_PROBE_COLUMNS && !layout->place[column])
        column++;
    return column;
}

double iop_rate_unit(unsigned column) {
    static const double units[] = { 1 << 30, 1 << 20, 1e9, 1e6, 1 };
    return units[column - IOP_PROBE_GIBPS];
}

/* The CSV of `iopulse parse` has these columns too, and is read for its counters. */
static bool suffices(const struct iop_table_header *layout) {
    const size_t *place = layout->place;
    return (place[IOP_PROBE_START] || place[IOP_PROBE_DATE]) && place[IOP_PROBE_OP] &&
           iop_rate_column(layout) < IOP_PROBE_COLUMNS && !place[IOP_PROBE_PARTIAL] &&
           (*layout->delimiter != ' ' || 3 * layout->known > layout->width);
}

const struct iop_table_form iop_probe_form = { { titles, NULL }, suffices, IOP_PROBE_GIBPS, false };
