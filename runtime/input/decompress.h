/* Gives the bytes of a file, or of each file in a tar archive, whether it is compressed or not. So
 * an archive can be replayed as the site keeps it. */
#ifndef IOP_RUNTIME_INPUT_DECOMPRESS_H
#define IOP_RUNTIME_INPUT_DECOMPRESS_H

#include "runtime/base/error.h"

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct iop_stream;

/* "-" is standard input. */
struct iop_stream *iop_stream_open(const char *path, struct iop_error *err);
void iop_stream_close(struct iop_stream *stream);

/* Moves to the next file in it: returns 1, or 0 if there is none, or -1. */
int iop_stream_next(struct iop_stream *stream, struct iop_error *err);

const char *iop_stream_name(const struct iop_stream *stream);
bool iop_stream_is_tar(const struct iop_stream *stream);

/* Whether opening the path again gives this file, and only it. */
bool iop_stream_can_reopen(const struct iop_stream *stream);

/* As stored, so before decompression. The size of a pipe is 0. */
uint64_t iop_stream_size(const struct iop_stream *stream);
uint64_t iop_stream_consumed(const struct iop_stream *stream);

/* Whether the present file is compressed, or lies in an archive that is. */
bool iop_stream_is_packed(const struct iop_stream *stream);

/* Whether reading has failed. What was read before may then be wrong, and not only incomplete. */
bool iop_stream_has_failed(const struct iop_stream *stream);

/* An iop_block_reader. */
ssize_t iop_stream_read(void *source, const void **block, struct iop_error *err);

/* For the member `offer` of struct iop_lines. */
void iop_stream_offer(void *source, char *room);

#endif
