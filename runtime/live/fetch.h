/* One read of a live source. A thread takes the plan's steps, so that the loop never blocks, and
 * hands over the text in hauls of bounded size. */
#ifndef IOP_RUNTIME_LIVE_FETCH_H
#define IOP_RUNTIME_LIVE_FETCH_H

#include "runtime/plugin/plugin.h"

#include <uv.h>

/* Whole lines of one file or program, but for the last of its text. A spare byte follows. */
struct iop_piece {
    const char *path; /* set if the part begins here */
    uint64_t inode;
    size_t offset, size;
};

struct iop_haul {
    struct iop_buffer text;
    IOP_VECTOR(struct iop_piece) pieces;
    bool is_last;
    struct iop_error failure; /* what ended the read, after these pieces */
    struct iop_error skipped; /* the first file that it went on without */
};

struct iop_fetch;

/* Called on the loop. After the last haul the fetch is gone; after another, it waits. */
typedef void (*iop_haul_taker)(void *context, struct iop_haul *haul);

/* Takes the plan's memory. */
struct iop_fetch *iop_fetch_start(uv_loop_t *loop, struct iop_plan *plan, iop_haul_taker take,
                                  void *context);

/* The haul has been used, so it may go on. */
void iop_fetch_resume(struct iop_fetch *fetch);

/* The file or program that it is at. The caller frees it. */
char *iop_fetch_whereabouts(struct iop_fetch *fetch);

/* Makes it end soon. That kills a program, but a read of a file cannot be interrupted. */
void iop_fetch_interrupt(struct iop_fetch *fetch);

/* Interrupts it, and leaves it to itself: there are no more hauls. */
void iop_fetch_abandon(struct iop_fetch *fetch);

#endif
