/* Bytes as a short text, so that both databases hold them in an ordinary column. */
#ifndef IOP_RUNTIME_DATABASE_TEXT_ENCODING_H
#define IOP_RUNTIME_DATABASE_TEXT_ENCODING_H

#include "schemas/formats/buffer.h"

#include <stdbool.h>

/* Compressed, with a checksum, in Base64. The caller frees it. */
char *iop_bytes_to_text(const struct iop_buffer *bytes);

/* Replaces the contents of `bytes`. Returns false if the text is damaged. */
bool iop_text_to_bytes(const char *text, struct iop_buffer *bytes);

#endif
