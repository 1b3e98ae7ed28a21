/* Reads the lines that are exactly as `mmpmon -p` prints them, which nearly all of an archive are.
 * Nodes come round in the same order, and many counters stand still. So most of a line can be
 * compared with the last one of its series, which costs far less than parsing it. */
#ifndef IOP_PRODUCERS_MMPMON_USUAL_LINE_H
#define IOP_PRODUCERS_MMPMON_USUAL_LINE_H

#include "runtime/base/names.h"
#include "runtime/system/line_reader.h"

enum {
    IOP_MMPMON_LONGEST_USUAL = 1024,
    /* What is looked at beside a line's names: ten keys and numbers, and a little beyond. */
    IOP_MMPMON_REACH = 320,
};

/* Starts out zeroed. */
struct iop_mmpmon_history {
    IOP_VECTOR(struct iop_mmpmon_series *) by_node; /* by the id of its name */
    struct iop_mmpmon_series *last;
    char second_text[16]; /* such as "1709550464 _tu_ ", which many nodes' lines share */
    iop_time second;      /* what that says, or 0 */
    struct iop_reading reading;
    char padded_line[IOP_MMPMON_LONGEST_USUAL + IOP_MMPMON_REACH];
};

static inline void iop_mmpmon_start_reading(struct iop_reading *reading, bool unsure) {
    iop_reading_init(reading, unsure);
    reading->narrow = ~(IOP_BIT(IOP_READ_BYTES) | IOP_BIT(IOP_WRITE_BYTES));
}

/* NULL for any other line, which is left to the general parser. A reading lasts until the next. */
const struct iop_reading *iop_mmpmon_read_usual(struct iop_mmpmon_history *history,
                                                struct iop_names *names,
                                                const struct iop_line *line);

/* Takes the next line straight from the block, if it is of the series whose turn it is. */
const struct iop_reading *iop_mmpmon_take_expected(struct iop_mmpmon_history *history,
                                                   struct iop_lines *lines);

void iop_mmpmon_history_free(struct iop_mmpmon_history *history);

#endif
