/* Agents send their input to the processors as MessagePack. README.md in this folder gives the
 * layout. */
#ifndef IOP_SCHEMAS_FORMATS_INPUT_MESSAGE_H
#define IOP_SCHEMAS_FORMATS_INPUT_MESSAGE_H

#include "schemas/formats/msgpack_tree.h"
#include "schemas/records/record.h"

enum { IOP_WIRE_ENDS_STREAM = 1 };                         /* flags of a message */
enum { IOP_WIRE_PARTIAL = 1 };                             /* of a job */
enum { IOP_WIRE_RESET = 1, IOP_WIRE_METADATA_TARGET = 2 }; /* of a sample or a gauge */
enum { IOP_WIRE_LOWER_BOUND = 4 };                         /* of a sample */
enum { IOP_WIRE_SAME_CALL = 1 };                           /* of an access */

/* Who sent a message, and what it is about. */
struct iop_envelope {
    const char *stream; /* names a replay; NULL for live data */
    const struct iop_name *reporter;
    uint64_t spool;            /* sequence numbers count within one reporter's spool */
    uint64_t sequence;         /* 0 if the sender never repeats a message */
    const struct iop_name *fs; /* NULL in a job feed's messages */
    enum iop_side side;
};

/* The records of one message while it is being filled. Starts out zeroed. */
struct iop_batch {
    struct iop_buffer jobs, samples, gauges, probes, accesses, progress;
    size_t job_count, sample_count, gauge_count, probe_count, access_count;
    bool ends_stream;
};

/* Takes a job, a sample, a gauge, a probe, an access, a progress or an end. */
void iop_batch_add(struct iop_batch *batch, const struct iop_record *record);
size_t iop_batch_size(const struct iop_batch *batch);

/* Appends the message to `out`, and empties the batch. */
void iop_batch_encode(struct iop_batch *batch, const struct iop_envelope *envelope,
                      struct iop_buffer *out);
void iop_batch_free(struct iop_batch *batch);

/* So many values, which begin the bytes. */
struct iop_packed_list {
    const void *bytes;
    size_t size, count;
};

struct iop_input_message {
    struct iop_envelope envelope;
    struct iop_job *jobs;
    size_t job_count;
    struct iop_decoded_sample *samples; /* the first of a list */
    struct iop_packed_list gauges, accesses;
    struct iop_probe *probes;
    size_t probe_count;
    struct iop_progress *progress; /* or NULL */
    bool ends_stream;
    const char *implausible; /* the node of a sample that is left out for that, or NULL */
    iop_time clock_error;    /* for the caller to set: by so much all times are moved back */
};

/* What decoding needs from its caller. */
struct iop_input_decoder {
    msgpack_zone *zone;
    const struct iop_name *(*intern)(void *names, const char *text, size_t length);
    void *names;
};

/* Checks the whole message, so that a bad one has no effect at all. Returns NULL, or why it
 * cannot be read. The result lies in the decoder's zone and in `data`. */
const char *iop_input_decode(const struct iop_input_decoder *decoder, const char *data, size_t size,
                             struct iop_input_message *message);

struct iop_raw_name {
    const char *text; /* without a NUL at its end; NULL if it is bad */
    size_t length;
};

/* Whom a message is from, and the node of its first sample. */
struct iop_input_subject {
    struct iop_raw_name reporter, fs, node;
    enum iop_side side;
};

/* Reads only so far. Returns false unless it is live, and has samples and no jobs. */
bool iop_input_peek(const char *data, size_t size, struct iop_input_subject *subject);

/* Passes on a decoded message's records in the order above, and then its end. */
void iop_input_emit(const struct iop_input_decoder *decoder,
                    const struct iop_input_message *message, const struct iop_output *out);

#endif
