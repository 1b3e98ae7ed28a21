/* Running text for a terminal. */
#ifndef IOP_TOOLS_VIEWS_PARAGRAPH_H
#define IOP_TOOLS_VIEWS_PARAGRAPH_H

#include "schemas/buffer.h"

/* Made safe, and broken into lines. */
void iop_write_paragraph(struct iop_buffer *out, const char *text);

#endif
