#include "producers/sacct/free_text.h"

#include "runtime/base/scan.h"

#include <ctype.h>

static bool looks_like_an_id(const char *text) {
    const char *rest = iop_scan_digits(iop_skip_blanks(text), &(uint64_t){ 0 });
    return rest && (strchr("_+.", *rest) || !*iop_skip_blanks(rest));
}

/* Durations look much like times, but have no year. */
static bool looks_like_a_time(const char *text) {
    struct iop_moment moment;
    return iop_spells_nothing(text) ||
           iop_parse_moment(text, &moment, &(struct iop_error){ "" }) == 0;
}

static bool looks_like_hosts(const char *text) {
    return isalpha((unsigned char)*text) && !strpbrk(text, ":=/");
}

static const struct {
    unsigned column;
    bool (*fits)(const char *text);
} shapes[] = {
    { IOP_COLUMN_SLURM_ID, looks_like_an_id }, { IOP_COLUMN_RAW_ID, looks_like_an_id },
    { IOP_COLUMN_SUBMIT, looks_like_a_time },  { IOP_COLUMN_START, looks_like_a_time },
    { IOP_COLUMN_END, looks_like_a_time },     { IOP_COLUMN_NODES, looks_like_hosts },
};

/* Whether the other cells make sense if the one at `owner` takes the surplus. */
static bool could_own(const struct iop_table_reader *table_reader, size_t owner, size_t surplus) {
    for (size_t i = 0; i < IOP_COUNT_OF(shapes); i++) {
        size_t place = table_reader->layout.place[shapes[i].column];
        if (place &&
            !shapes[i].fits(table_reader->cells.item[place - 1 + (place > owner ? surplus : 0)]))
            return false;
    }
    return true;
}

static bool reads_between(const struct iop_table_header *layout, size_t left, size_t right) {
    for (unsigned column = 0; column < IOP_COLUMN_UNUSED; column++)
        if (column != IOP_COLUMN_NAME && layout->place[column] > left &&
            layout->place[column] < right)
            return true;
    return false;
}

/* The place of the free text that has the surplus, or 0. Of neighbours, the name is taken. */
static size_t find_owner(const struct iop_table_reader *table_reader, size_t surplus) {
    const struct iop_table_header *layout = &table_reader->layout;
    size_t owner = 0;
    if (layout->free_texts == 1)
        return layout->free_text[0];
    for (size_t i = 0; i < layout->free_texts; i++) {
        size_t place = layout->free_text[i];
        if (!could_own(table_reader, place, surplus))
            continue;
        if (owner && reads_between(layout, owner, place))
            return 0;
        if (!owner || place == layout->place[IOP_COLUMN_NAME])
            owner = place;
    }
    return owner;
}

int iop_sacct_absorb_surplus(struct iop_table_reader *table_reader, struct iop_error *err) {
    const struct iop_table_header *layout = &table_reader->layout;
    /* Commas and blanks are in many other cells too, such as lists of nodes and states. */
    if (table_reader->cells.count <= layout->width || layout->free_texts == 0 ||
        (!layout->delimiter[1] && strchr(", ", *layout->delimiter)))
        return 0;
    size_t surplus = table_reader->cells.count - layout->width,
           owner = find_owner(table_reader, surplus);
    if (!owner)
        return iop_fail(err, "several cells could hold the delimiters that the row has too many; "
                             "ask sacct for no free text but JobName, or for another --delimiter");
    iop_rejoin_cells(&table_reader->cells, owner - 1, surplus, layout->delimiter);
    return 0;
}

bool iop_sacct_has_an_id(struct iop_table_reader *table_reader) {
    iop_sacct_absorb_surplus(table_reader, &(struct iop_error){ "" });
    const char *id = iop_job_row_id(table_reader);
    return id && looks_like_an_id(id) &&
           (*table_reader->layout.delimiter != ' ' ||
            table_reader->cells.count == table_reader->layout.width);
}
