/* An input decoder that interns into a table of names. */
#ifndef IOP_RUNTIME_PLUGIN_DECODER_H
#define IOP_RUNTIME_PLUGIN_DECODER_H

#include "runtime/base/names.h"
#include "schemas/formats/input_message.h"

static inline const struct iop_name *iop_decoder_intern(void *names, const char *text,
                                                        size_t length) {
    return iop_intern(names, text, length);
}

/* Free its zone when done. */
static inline struct iop_input_decoder iop_decoder_for(struct iop_names *names) {
    return (struct iop_input_decoder){ iop_zone_create(), iop_decoder_intern, names };
}

#endif
