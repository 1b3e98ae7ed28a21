/* Advice as a command for Lustre. */
#ifndef IOP_PROCESSORS_SIGNATURE_SETSTRIPE_H
#define IOP_PROCESSORS_SIGNATURE_SETSTRIPE_H

#include "schemas/formats/buffer.h"
#include "schemas/records/signature.h"

/* One printable line, in which a shell takes the path for one word, whatever is in it. */
void iop_write_setstripe(struct iop_buffer *out, const struct iop_layout_advice *advice);

#endif
