/* What mmpmon prints without -p: a heading, and then one line for each value. */
#ifndef IOP_PRODUCERS_MMPMON_HUMAN_FORMAT_H
#define IOP_PRODUCERS_MMPMON_HUMAN_FORMAT_H

#include "producers/mmpmon/answer.h"
#include "runtime/base/name_index.h"

/* Starts out zeroed. */
struct iop_mmpmon_human {
    enum { IOP_MMPMON_NO_HEADING, IOP_MMPMON_IN_VALUES, IOP_MMPMON_IN_OTHER } state;
    const struct iop_name *node;
    bool is_sum;
    bool is_due; /* a heading or some values have come, and the last value has not */
    char value[IOP_MMPMON_KEYS][IOP_NAME_LIMIT + 1];
    struct iop_name_index nodes;
    IOP_VECTOR(iop_time) latest; /* of each node's readings */
};

/* Where "mmpmon node ..." starts in the line, or NULL. */
char *iop_mmpmon_find_heading(const char *line);

int iop_mmpmon_take_heading(struct iop_mmpmon_human *human, const struct iop_producer_host *host,
                            char *heading, struct iop_error *err);
int iop_mmpmon_take_value(struct iop_mmpmon_human *human, const struct iop_producer_host *host,
                          struct iop_line *line, struct iop_error *err);

/* Fails if an answer was left unfinished. */
int iop_mmpmon_end_answer(struct iop_mmpmon_human *human, struct iop_error *err);

void iop_mmpmon_human_free(struct iop_mmpmon_human *human);

#endif
