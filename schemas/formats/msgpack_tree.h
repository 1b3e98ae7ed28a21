/* Has what the MessagePack forms of input, results and state share, for reading a message that
 * msgpack-c has made into a tree. */
#ifndef IOP_SCHEMAS_FORMATS_MSGPACK_TREE_H
#define IOP_SCHEMAS_FORMATS_MSGPACK_TREE_H

#include "schemas/formats/msgpack_writer.h"
#include "schemas/records/input.h"

#include <msgpack.h>

/* The first element of every message. It rises only for a change that old readers would misread. */
enum { IOP_WIRE_VERSION = 1 };

/* The most that one Kafka message holds, safely below the brokers' default limit. */
enum { IOP_MESSAGE_LIMIT = 512 * 1024 };

/* Zones hold what was decoded until they are cleared. */
msgpack_zone *iop_zone_create(void);
void *iop_zone_alloc(msgpack_zone *zone, size_t size);
char *iop_zone_text(msgpack_zone *zone, const char *text, size_t length);

/* The bytes of a str or a bin; false for anything else. */
bool iop_unpack_bytes(const msgpack_object *object, const char **bytes, size_t *size);

/* A str or bin without NUL bytes as a C string in `zone`, or nil as NULL. */
bool iop_unpack_text(const msgpack_object *object, msgpack_zone *zone, const char **text);

/* Opens a message: an array of this version with at least `least` elements. Returns NULL and
 * sets *elements, or returns why not. */
const char *iop_unpack_message(const char *data, size_t size, msgpack_zone *zone, size_t least,
                               msgpack_object_array *elements);

#endif
