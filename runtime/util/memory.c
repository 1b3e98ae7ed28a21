#include "runtime/util/memory.h"

#include "schemas/buffer.h"

#include <stdarg.h>
#include <stdio.h>

void *iop_alloc(size_t size) {
    void *memory = calloc(1, size ? size : 1);
    if (!memory)
        iop_out_of_memory();
    return memory;
}

char *iop_format(const char *format, ...) {
    char *text = NULL;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    if (length < 0)
        iop_out_of_memory();
    return text;
}

char *iop_strdup(const char *text) {
    return text ? memcpy(iop_alloc(strlen(text) + 1), text, strlen(text) + 1) : NULL;
}

bool iop_update_text(const char **text, const char *value) {
    if (!value || (*text && strcmp(*text, value) == 0))
        return false;
    free((char *)*text);
    *text = iop_strdup(value);
    return true;
}

int iop_compare_text(const char *a, const char *b) {
    return a && b ? strcmp(a, b) : (a != NULL) - (b != NULL);
}

void *iop_vector_extend(void *items, size_t *count, size_t *capacity, size_t new_count,
                        size_t item_size) {
    if (new_count > *capacity || !items) {
        *capacity = IOP_MAX(new_count, *capacity + *capacity / 2 + 1);
        items = reallocarray(items, *capacity, item_size);
        if (!items)
            iop_out_of_memory();
    }
    if (new_count > *count) {
        memset((char *)items + *count * item_size, 0, (new_count - *count) * item_size);
        *count = new_count;
    }
    return items;
}

int iop_compare_versions(const void *a, const void *b) {
    return strverscmp(*(const char *const *)a, *(const char *const *)b);
}
