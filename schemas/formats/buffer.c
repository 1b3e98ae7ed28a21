#include "schemas/formats/buffer.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

void iop_out_of_memory(void) {
    fputs("iopulse: out of memory\n", stderr);
    _Exit(1);
}

void iop_buffer_grow(struct iop_buffer *buffer, size_t extra) {
    size_t needed = buffer->size + extra + 1;
    buffer->capacity = needed > 2 * buffer->capacity ? needed + 63 : 2 * buffer->capacity;
    char *data = realloc(buffer->data, buffer->capacity);
    if (!data)
        iop_out_of_memory();
    buffer->data = data;
}

void iop_buffer_free(struct iop_buffer *buffer) {
    free(buffer->data);
    *buffer = (struct iop_buffer){ 0 };
}

void iop_buffer_printf(struct iop_buffer *buffer, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    size_t length = (size_t)vsnprintf(NULL, 0, format, arguments);
    va_end(arguments);
    va_start(arguments, format);
    vsnprintf(iop_buffer_room(buffer, length + 1), length + 1, format, arguments);
    va_end(arguments);
    buffer->size += length;
}

char *iop_buffer_text(struct iop_buffer *buffer) {
    *iop_buffer_room(buffer, 1) = '\0';
    return buffer->data;
}
