/* Running text for a terminal. */
#ifndef IOP_RUNTIME_OUTPUT_PARAGRAPH_H
#define IOP_RUNTIME_OUTPUT_PARAGRAPH_H

#include "schemas/formats/buffer.h"

/* Made safe, and broken into lines. */
void iop_write_paragraph(struct iop_buffer *out, const char *text);

#endif
