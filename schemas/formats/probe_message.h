/* Encodes and decodes a probe as MessagePack, for the input topic and for saved state. */
#ifndef IOP_SCHEMAS_FORMATS_PROBE_MESSAGE_H
#define IOP_SCHEMAS_FORMATS_PROBE_MESSAGE_H

#include "schemas/formats/msgpack_tree.h"
#include "schemas/records/probe.h"

/* As a map with the same fields as in JSON. */
void iop_probe_pack(struct iop_buffer *out, const struct iop_probe *probe);

/* Returns NULL and fills *probe with memory from `zone`, or returns why not. */
const char *iop_probe_unpack(const msgpack_object *object, msgpack_zone *zone,
                             struct iop_probe *probe);

#endif
