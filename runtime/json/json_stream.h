/* Picks records out of JSON of any size, one at a time, and goes on after damage.
 *
 * An item is an object that stands alone, in an array, or as Elasticsearch's "_source". It is taken
 * out of whatever holds it, so no list of objects is ever in memory. A record is an item that has
 * one of the wanted keys. Only the other items of one named list stay where they are. */
#ifndef IOP_RUNTIME_JSON_JSON_STREAM_H
#define IOP_RUNTIME_JSON_JSON_STREAM_H

#include "runtime/base/error.h"
#include "schemas/formats/buffer.h"

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

/* Slurm nests a dozen deep, and by default takes job scripts of up to 4 MiB. */
enum { IOP_JSON_DEPTH_LIMIT = 64, IOP_JSON_RECORD_LIMIT = 16 << 20 };

struct iop_json_taker {
    const char *const *keys; /* ends with NULL */
    /* All numbers are reals, and bytes that are not UTF-8 are spelled \xHH. */
    int (*take)(void *context, const json_t *record, struct iop_error *err);
    void *context;
    const char *kept_list; /* its key in quotes and with the colon, or NULL */
};

struct iop_json_level {
    size_t start; /* in the stream's text */
    bool is_object, is_item, is_record;
};

/* Starts out zeroed. Free `text` when done. */
struct iop_json_stream {
    struct iop_buffer text; /* of all that is open, without blanks and finished items */
    struct iop_json_level levels[IOP_JSON_DEPTH_LIMIT];
    size_t depth, string_start;
    size_t since_item; /* about how many bytes have come since one was complete */
    bool in_string, escaped, in_line, has_begun;
    bool is_lost; /* after damage, until a document begins: leftovers are no further fault */
};

/* Takes a line or a piece of one. Reads all of it, and then fails with the first fault. */
int iop_json_stream_feed(struct iop_json_stream *stream, const char *text, bool ends_line,
                         const struct iop_json_taker *taker, struct iop_error *err);

/* Fails if something is still open. */
int iop_json_stream_finish(const struct iop_json_stream *stream, struct iop_error *err);

/* Whether a line looks like JSON and has one of the keys, which end with NULL. */
bool iop_json_mentions(const char *line, const char *const *keys);

/* NULL unless the member is a text that is not empty. */
const char *iop_json_text(const json_t *object, const char *key);

/* Whether the value is a whole number from 0 to 2^53, in quotes or not. */
bool iop_json_count(const json_t *value, uint64_t *count);

#endif
