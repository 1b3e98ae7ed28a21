/* Holds the board, which is what `top` knows at one moment: each file system's latest load, and the
 * open alerts. Every feed fills one, so the rest of `top` need not know where the data came from.
 * */
#ifndef IOP_TOOLS_TOP_SNAPSHOT_H
#define IOP_TOOLS_TOP_SNAPSHOT_H

#include "runtime/base/error.h"
#include "runtime/base/memory.h"
#include "schemas/formats/msgpack_tree.h"
#include "schemas/records/record.h"

/* A record with memory of its own. */
struct iop_top_entry {
    struct iop_record record;
    msgpack_zone *zone;
};

struct iop_top_entries {
    struct iop_top_entry *item;
    size_t count, capacity;
};

struct iop_top_board {
    const char *fs;     /* the only one of interest, or NULL */
    const char *origin; /* "Kafka", say */
    iop_time time;      /* that it is about */
    bool is_past;
    iop_time patience;             /* how much later than the next is due a load is still current */
    struct iop_top_entries loads;  /* by file system and side */
    struct iop_top_entries alerts; /* the worst first */
    struct iop_error trouble;      /* why it may be out of date; empty if all is well */
};

/* Takes loads and alerts, and passes over the rest. It is fit for a struct iop_output. */
void iop_top_board_take(void *board, const struct iop_record *record);

/* Lists a file system as being without data, until its first load comes. */
void iop_top_board_expect(struct iop_top_board *board, const char *fs, const char *side);

/* NULL if there is none. */
const struct iop_load *iop_top_board_find(const struct iop_top_board *board, const char *fs,
                                          const char *side);

/* Drops the file systems whose last load is a day older than the latest of all. */
void iop_top_board_prune(struct iop_top_board *board);

/* Whether the load tells of the board's time. One that is only expected has no `end`. */
bool iop_top_is_current(const struct iop_top_board *board, const struct iop_load *load);

/* What a replay left open is no news beside live data. */
bool iop_top_shows_alert(const struct iop_top_board *board, const struct iop_alert *alert);

void iop_top_board_copy(struct iop_top_board *to, const struct iop_top_board *from);

/* Frees the records. The board can be used again. */
void iop_top_board_clear(struct iop_top_board *board);

#endif
