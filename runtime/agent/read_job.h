/* A read job is one read of a live source. Its thread reads the files and runs the programs that
 * the producer's plan names, so that the agent's loop never blocks. It hands the text to the
 * loop in chunks of bounded size, which the poller passes to the source. */
#ifndef IOP_RUNTIME_AGENT_READ_JOB_H
#define IOP_RUNTIME_AGENT_READ_JOB_H

#include "runtime/plugin/contract.h"

#include <uv.h>

/* Whole lines of one file or program, but for the last of its text. A spare byte follows. */
struct iop_chunk_part {
    const char *path; /* set if the part begins here */
    uint64_t inode;
    size_t offset, size;
};

struct iop_chunk {
    struct iop_buffer text;
    IOP_VECTOR(struct iop_chunk_part) pieces;
    bool is_last;
    struct iop_error failure; /* what ended the read, after these pieces */
    struct iop_error skipped; /* the first file that it went on without */
};

struct iop_read_job;

/* Called on the loop. After the last chunk the read job is gone; after another, it waits. */
typedef void (*iop_chunk_taker)(void *context, struct iop_chunk *chunk);

/* Takes the plan's memory. */
struct iop_read_job *iop_read_job_start(uv_loop_t *loop, struct iop_plan *plan,
                                        iop_chunk_taker take, void *context);

/* The chunk has been used, so it may go on. */
void iop_read_job_resume(struct iop_read_job *read_job);

/* The file or program that it is at. The caller frees it. */
char *iop_read_job_whereabouts(struct iop_read_job *read_job);

/* Makes it end soon. That kills a program, but a read of a file cannot be interrupted. */
void iop_read_job_interrupt(struct iop_read_job *read_job);

/* Interrupts it, and leaves it to itself: there are no more chunks. */
void iop_read_job_abandon(struct iop_read_job *read_job);

#endif
