/* Bytes as a short text, so that both databases hold them in an ordinary column. */
#ifndef IOP_SINKS_DATABASE_ARMOR_H
#define IOP_SINKS_DATABASE_ARMOR_H

#include "schemas/buffer.h"

#include <stdbool.h>

/* Compressed, with a checksum, in Base64. The caller frees it. */
char *iop_armor(const struct iop_buffer *bytes);

/* Replaces the contents of `bytes`. Returns false if the text is damaged. */
bool iop_unarmor(const char *text, struct iop_buffer *bytes);

#endif
