/* Reads one file with the producer that knows its format. The reader finds that format, and gives
 * each record the time and node that a stamp or the path tells, so that a producer parses live and
 * archived text alike. */
#ifndef IOP_RUNTIME_INPUT_READER_H
#define IOP_RUNTIME_INPUT_READER_H

#include "runtime/input/converter.h"
#include "runtime/input/decompress.h"
#include "runtime/input/lookahead.h"
#include "runtime/input/pdsh_output.h"
#include "runtime/input/skipped_lines.h"
#include "runtime/input/snapshot_stamp.h"
#include "runtime/plugin/contract.h"

/* The section [input]. */
struct iop_input_settings {
    const char *format, *jobs_format, *other_filesystems;
    bool lenient;
};

extern const struct iop_option iop_input_options[];

struct iop_input_settings iop_input_settings_of(const struct iop_config *config);

/* What all readers of one command share. */
struct iop_input_context {
    const struct iop_producer *const *producers;
    const struct iop_config *config;
    struct iop_names *names;
    struct iop_skipped_lines skipped_lines;
    uint64_t empty_files;        /* among the skipped lines */
    const struct iop_name *node; /* of snapshots that name none; may be NULL */
    bool reads_jobs;             /* the files at hand were given as job tables */
    bool only_shows;             /* nothing is computed, so an unclear line is merely skipped */
    bool wants_traces;           /* and nothing else of a binary file that has more */
};

struct iop_reader {
    struct iop_input_context *input_context;
    struct iop_stream *stream;
    struct iop_lines lines;
    struct iop_converter *converter; /* of a binary file */
    struct iop_lookahead *lookahead;
    struct iop_pdsh *pdsh;         /* of the output of pdsh */
    const struct iop_name *prefix; /* the node of its lines at hand */
    const struct iop_producer *producer;
    void *self;
    const struct iop_name *node;   /* of this file's snapshots that name none; may be NULL */
    struct iop_stamp stamp;        /* of the snapshot at hand */
    struct iop_stamp shared_stamp; /* the last one without a prefix, which is for all nodes */
    struct iop_stamp_order stamp_order;
    const char *part;     /* its path, once it has begun */
    uint64_t part_line;   /* where it began */
    bool has_loose_stamp; /* a time in the path, which may be that of a log or an export */
    bool keeps_own_clock;
    bool has_stamp_lines, has_bare_stamps, is_cut, has_ended;
};

/* For input that a result needs, and that cannot be read as it is. That is a refusal, unless the
 * user has asked to skip it. */
void iop_report_unclear(struct iop_input_context *input_context, const char *file, uint64_t line,
                        const char *cause);

/* The error's text for a file without any. */
extern const char iop_empty_file[];

/* Fails if [input] names a format that none of the producers reads. */
int iop_check_formats(const struct iop_config *config, const struct iop_producer *const *producers,
                      struct iop_error *err);

/* Starts on the stream's present file. Fails, without naming it, if it is empty or of no known
 * format. Close the reader either way; that leaves the stream open. */
int iop_reader_open(struct iop_reader *reader, struct iop_input_context *input_context,
                    struct iop_stream *stream, struct iop_error *err);
void iop_reader_close(struct iop_reader *reader);

/* Before the first step: another producer for which this binary file has something, or NULL. */
const struct iop_producer *iop_reader_announced(struct iop_reader *reader);

/* Begins the file again, with that producer. Fails without naming the file. */
int iop_reader_restart(struct iop_reader *reader, const struct iop_producer *producer,
                       struct iop_error *err);

/* Passes on what the next line holds. Returns false at the end, or once any input is refused. */
bool iop_reader_step(struct iop_reader *reader, const struct iop_output *out);

#endif
