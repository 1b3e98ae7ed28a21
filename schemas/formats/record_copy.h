/* Copies a record and all that it points to into one run of bytes that can be moved. It is much
 * faster than a message, but only for this process: the layout is the compiler's, and names stay
 * pointers. */
#ifndef IOP_SCHEMAS_FORMATS_RECORD_COPY_H
#define IOP_SCHEMAS_FORMATS_RECORD_COPY_H

#include "schemas/formats/buffer.h"
#include "schemas/records/record.h"

/* Appends a multiple of eight bytes. Of any record but an attribution or a notice. */
void iop_record_copy_write(struct iop_buffer *out, const struct iop_record *record, bool detail);

/* Makes them a record again where they are, which is aligned to eight. Returns their end. */
void *iop_record_copy_read(void *bytes, struct iop_record *record);

#endif
