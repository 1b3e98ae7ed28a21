/* A buffer is a growing run of bytes. Every encoder writes to one, so none of them does I/O or can
 * fail. */
#ifndef IOP_SCHEMAS_FORMATS_BUFFER_H
#define IOP_SCHEMAS_FORMATS_BUFFER_H

#include <stddef.h>
#include <string.h>

/* Starts out zeroed. */
struct iop_buffer {
    char *data;
    size_t size, capacity;
};

/* Ends the program: no part of iopulse could go on correctly without the memory it asked for. */
_Noreturn void iop_out_of_memory(void);

void iop_buffer_grow(struct iop_buffer *buffer, size_t extra);
void iop_buffer_free(struct iop_buffer *buffer);
void iop_buffer_printf(struct iop_buffer *buffer, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* The contents as a C string, valid until the next change. */
char *iop_buffer_text(struct iop_buffer *buffer);

/* Room for `extra` bytes at the end. The caller adds what it used to `size`. */
static inline char *iop_buffer_room(struct iop_buffer *buffer, size_t extra) {
    if (buffer->capacity - buffer->size <= extra)
        iop_buffer_grow(buffer, extra);
    return buffer->data + buffer->size;
}

/* The room has been used up to `end`. */
static inline void iop_buffer_use(struct iop_buffer *buffer, const char *end) {
    buffer->size = (size_t)(end - buffer->data);
}

static inline void iop_buffer_add(struct iop_buffer *buffer, const void *bytes, size_t size) {
    if (size == 0)
        return;
    memcpy(iop_buffer_room(buffer, size), bytes, size);
    buffer->size += size;
}

static inline void iop_buffer_puts(struct iop_buffer *buffer, const char *text) {
    iop_buffer_add(buffer, text, strlen(text));
}

static inline void iop_buffer_putc(struct iop_buffer *buffer, char byte) {
    iop_buffer_add(buffer, &byte, 1);
}

#endif
