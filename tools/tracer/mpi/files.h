/* Keeps the open files of MPI-IO and their views, which say where in a file a transfer lands. */
#ifndef IOP_TOOLS_TRACER_MPI_FILES_H
#define IOP_TOOLS_TRACER_MPI_FILES_H

#include "tools/tracer/mpi/layout.h"
#include "tools/tracer/recorder.h"

/* A transfer, in the terms of the view. */
struct transfer {
    struct iop_event event;
    int64_t position; /* in elementary types; below 0 if it is not known */
    int64_t size;
};

struct file {
    struct file *next;
    word handle; /* 0 once it is closed, and this may serve another */
    uint32_t slot;
    ino_t inode;
    bool is_traced, is_sequential;
    int64_t displacement, unit; /* the latter is the size of the elementary type */
    struct layout view;         /* zeroed for the first view, which is all bytes */
    struct transfer begun;      /* of a split collective call */
    bool begun_counts_back;     /* its position is found at its end, by all ranks together */
    union room peers;           /* a communicator of those who opened it, if one was needed */
};

/* `name` is as MPI_File_open takes it. */
bool file_exists(const char *name);

/* NULL if there is no memory. */
struct file *file_add(word handle, const char *name);

/* NULL if it is not known. */
struct file *file_of(word handle);
void file_remove(struct file *file);

void file_set_view(struct file *file, int64_t displacement, word element, word type);

/* The position, up to `latest`, that the view puts at this offset in the file. -1 if none. */
int64_t file_position_at(const struct file *file, int64_t offset, int64_t latest);

/* Records the stretches of the file that it covers. A seek has no size. */
void file_record(const struct file *file, const struct transfer *transfer);

#endif
