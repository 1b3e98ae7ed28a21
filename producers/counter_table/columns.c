#include "producers/counter_table/columns.h"

#include "runtime/base/scan.h"
#include "schemas/records/results.h"

#include <jansson.h>

_Static_assert(IOP_LAYOUT_COLUMNS - IOP_TABLE_COLUMNS >= 0, "a layout has room for every column");

#define TITLE(text, column) { text, IOP_COLUMN_##column, false }
#define COUNTER(id, name) { #name, IOP_FIRST_COUNTER_COLUMN + IOP_##id, false },
#define SPENT(id, name) \
    { #name "_time_us", IOP_FIRST_COUNTER_COLUMN + IOP_TIME_OF(IOP_##id), false },
#define LDMS(text, id) { text, IOP_FIRST_COUNTER_COLUMN + IOP_##id, false }
#define LEVEL(id, name) { #name, IOP_FIRST_LEVEL_COLUMN + IOP_##id, false },

/* clang-format off */
const struct iop_title iop_table_titles[] = {
    TITLE("type", TYPE),
    TITLE("node", NODE), TITLE("target", NODE), TITLE("host", NODE), TITLE("hostname", NODE),
    TITLE("fs", FS), TITLE("filesystem", FS),
    TITLE("side", SIDE), TITLE("device", DEVICE), TITLE("mark", MARK),
    TITLE("time", TIME), TITLE("timestamp", TIME), TITLE("datetime", TIME), TITLE("date", DATE),
    TITLE("t0", T0), TITLE("t1", T1), TITLE("interval", INTERVAL),
    TITLE("reset", RESET), TITLE("metadata_target", METADATA_TARGET),
    TITLE("meta", META), TITLE("operation_time_us", OPERATION_TIMES),
    TITLE("read_sizes", READ_SIZES), TITLE("write_sizes", WRITE_SIZES),
    IOP_GAUGE_LIST(LEVEL)
    IOP_COUNTER_LIST(COUNTER, COUNTER, COUNTER)
    IOP_OPERATION_LIST(SPENT)
    TITLE("producer_name", PRODUCER), TITLE("fs_name", FS), TITLE("llite", DEVICE),
    TITLE("ost", SERVER_TARGET), TITLE("mdt", SERVER_TARGET),
    LDMS("read_bytes.sum", READ_BYTES), LDMS("write_bytes.sum", WRITE_BYTES), LDMS("open", OPENS),
    LDMS("close", CLOSES), LDMS("getattr", STAT), LDMS("fsync", SYNC),
    TITLE("mknod", MKNOD), TITLE("symlink", SYMLINK), TITLE("listxattr", LISTXATTR),
    TITLE("removexattr", REMOVEXATTR),
    { 0 },
};
/* clang-format on */

static const char *title_of(unsigned column) {
    const struct iop_title *title = iop_table_titles;
    while (title->column != column)
        title++;
    return title->text;
}

/* The counter that a key of the column's JSON object stands for, or -1. */
static int counter_for(unsigned column, const char *key) {
    uint64_t size = 0;
    if (column < IOP_COLUMN_READ_SIZES) {
        for (int i = 0; i < IOP_COUNTER_COUNT; i++)
            if (iop_compare_text(iop_operation_name((uint64_t)i), key) == 0)
                return column == IOP_COLUMN_META ? i : IOP_TIME_OF(i);
    } else if (iop_scan_count(key, &size)) {
        for (int k = 0; k < IOP_SIZE_BUCKETS; k++)
            if (size == IOP_BIT(k))
                return IOP_SIZE_BUCKET(column == IOP_COLUMN_READ_SIZES ? IOP_READ : IOP_WRITE, k);
    }
    return -1;
}

static int read_object(unsigned column, const char *text, struct iop_counters *counters,
                       struct iop_error *err) {
    json_t *object = json_loads(text, 0, NULL), *value = NULL;
    const char *key = NULL;
    bool good = json_is_object(object);
    json_object_foreach(object, key, value) {
        int counter = counter_for(column, key);
        good &= counter >= 0 && json_is_integer(value) && json_integer_value(value) >= 0;
        if (good)
            iop_counters_set(counters, (uint64_t)counter, (uint64_t)json_integer_value(value));
    }
    json_decref(object);
    return good ? 0 : iop_fail(err, "expected a JSON object of known counts, got \"%.60s\"", text);
}

/* A Lustre client counts each create as a mknod too. */
static void add_other_name(unsigned column, uint64_t count, struct iop_counters *counters) {
    static const enum iop_counter names[] = { IOP_CREATE, IOP_LINK, IOP_GETXATTR, IOP_SETXATTR };
    enum iop_counter counter = names[column - IOP_COLUMN_MKNOD];
    if (column == IOP_COLUMN_MKNOD)
        iop_counters_set(counters, counter, IOP_MAX(count, iop_counters_get(counters, counter, 0)));
    else
        iop_counters_raise(counters, counter, count);
}

static int read_cell(struct iop_table_reader *table_reader, unsigned column,
                     struct iop_row_counts *counts, struct iop_error *err) {
    const char *text = iop_table_reader_cell(table_reader, column);
    uint64_t count = 0;
    if (!text || iop_spells_nothing(text))
        return 0;
    if (column < IOP_FIRST_LEVEL_COLUMN)
        return read_object(
            column, text, column < IOP_COLUMN_READ_SIZES ? &counts->counters : &counts->sizes, err);
    iop_table_reader_settle_mark(table_reader, text);
    if (iop_read_count(&table_reader->spelling, text, &count, err) != 0)
        return -1;
    if (column < IOP_FIRST_COUNTER_COLUMN)
        iop_counters_set(&counts->levels, column - IOP_FIRST_LEVEL_COLUMN, count);
    else if (column >= IOP_COLUMN_MKNOD)
        add_other_name(column, count, &counts->counters);
    else
        iop_counters_set(&counts->counters, column - IOP_FIRST_COUNTER_COLUMN, count);
    return 0;
}

static int read_cells(struct iop_table_reader *table_reader, struct iop_row_counts *counts,
                      struct iop_error *err) {
    int rc = 0;
    counts->counters.present = counts->sizes.present = counts->levels.present = 0;
    for (unsigned column = IOP_COLUMN_META; column < IOP_TABLE_COLUMNS; column++)
        if (table_reader->layout.place[column] && read_cell(table_reader, column, counts, err) != 0)
            rc = iop_fail_at(err, "%s", title_of(column));
    return rc;
}

int iop_read_row_counts(struct iop_table_reader *table_reader, struct iop_row_counts *counts,
                        struct iop_error *err) {
    struct iop_counters *counters = &counts->counters;
    int rc = read_cells(table_reader, counts, err);
    if (!iop_counters_has(counters, IOP_META_TIME))
        IOP_EACH_BIT (i, counters->present & IOP_META_COUNTERS << IOP_TIME_OF(0))
            iop_counters_raise(counters, IOP_META_TIME, counters->value[i]);
    return rc;
}
