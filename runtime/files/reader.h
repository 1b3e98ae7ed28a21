/* One file, read by the producer that knows its format. */
#ifndef IOP_RUNTIME_FILES_READER_H
#define IOP_RUNTIME_FILES_READER_H

#include "runtime/files/complaints.h"
#include "runtime/files/converter.h"
#include "runtime/files/stamp.h"
#include "runtime/files/stream.h"
#include "runtime/plugin/config.h"

/* What all readers of one command share. */
struct iop_reading_room {
    const struct iop_producer *const *producers;
    const struct iop_config *config;
    struct iop_names *names;
    struct iop_complaints complaints;
    uint64_t empty_files;        /* among the complaints */
    const struct iop_name *node; /* of snapshots that name none; may be NULL */
};

struct iop_reader {
    struct iop_reading_room *room;
    struct iop_stream *stream;
    struct iop_lines lines;
    struct iop_converter *converter; /* of a binary file */
    const struct iop_producer *producer;
    void *self;
    const struct iop_name *node; /* of this file's snapshots that name none; may be NULL */
    struct iop_stamp stamp;      /* of the snapshot at hand */
    const char *part;            /* its path, once it has begun */
    uint64_t part_line;          /* where it began */
    bool has_loose_stamp;        /* a time in the path, which may be that of a log or an export */
    bool keeps_own_clock;
    bool has_bare_stamps, is_cut, has_ended;
};

/* The error's text for a file without any. */
extern const char iop_empty_file[];

/* Starts on the stream's present file. Fails, without naming it, if it is empty or of no known
 * format. Close the reader either way; that leaves the stream open. */
int iop_reader_open(struct iop_reader *reader, struct iop_reading_room *room,
                    struct iop_stream *stream, struct iop_error *err);
void iop_reader_close(struct iop_reader *reader);

/* Passes on what the next line holds. Returns false at the end. */
bool iop_reader_step(struct iop_reader *reader, const struct iop_output *out);

#endif
