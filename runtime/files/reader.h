/* One file, read by the producer that knows its format. */
#ifndef IOP_RUNTIME_FILES_READER_H
#define IOP_RUNTIME_FILES_READER_H

#include "runtime/files/complaints.h"
#include "runtime/files/lines.h"
#include "runtime/files/stream.h"
#include "runtime/plugin/config.h"

/* What all readers of one command share. */
struct iop_reading_room {
    const struct iop_producer *const *producers;
    const struct iop_config *config;
    struct iop_names *names;
    struct iop_complaints complaints;
};

struct iop_reader {
    struct iop_reading_room *room;
    struct iop_stream *stream;
    struct iop_lines lines;
    const struct iop_producer *producer;
    void *self;
};

/* Starts on the stream's present file. Fails, without naming it, if it is empty or of no known
 * format. Close the reader either way; that leaves the stream open. */
int iop_reader_open(struct iop_reader *reader, struct iop_reading_room *room,
                    struct iop_stream *stream, struct iop_error *err);
void iop_reader_close(struct iop_reader *reader);

/* Passes on what the next line holds. Returns false at the end. */
bool iop_reader_step(struct iop_reader *reader, const struct iop_output *out);

typedef int (*iop_file_visitor)(void *context, struct iop_reader *reader, struct iop_error *err);

/* Visits each known file at, below or inside `path`, in order of name. One that is not known is
 * an error if `path` names it, and is otherwise skipped with a complaint. An empty one is always
 * skipped. */
int iop_visit_files(struct iop_reading_room *room, const char *path, iop_file_visitor visit,
                    void *context, struct iop_error *err);

#endif
