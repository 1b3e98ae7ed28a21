/* Fills in the clues that the MPI-IO library has asked this thread for, if any. */
#ifndef IOP_TOOLS_TRACER_POSIX_CLUES_H
#define IOP_TOOLS_TRACER_POSIX_CLUES_H

#include <sys/types.h>

/* It may change errno. */
void clues_note_offset(int fd, off_t offset);

void clues_note_written(const void *bytes, ssize_t size);

#endif
