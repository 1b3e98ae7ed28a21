#include "schemas/formats/probe_message.h"

#include "schemas/formats/result_message.h"

static struct iop_field whole_probe(void) {
    return (struct iop_field){ .type = IOP_FIELD_OBJECT,
                               .inner = iop_record_info_of(IOP_PROBE)->fields };
}

void iop_probe_pack(struct iop_buffer *out, const struct iop_probe *probe) {
    struct iop_field whole = whole_probe();
    iop_field_pack(out, &whole, probe);
}

const char *iop_probe_unpack(const msgpack_object *object, msgpack_zone *zone,
                             struct iop_probe *probe) {
    struct iop_field whole = whole_probe();
    if (!iop_field_unpack(&whole, probe, object, zone))
        return "a field of a probe has the wrong type";
    return iop_probe_fault(probe);
}
