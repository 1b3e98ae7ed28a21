#include "runtime/base/memory.h"

#include "schemas/formats/buffer.h"

#include <stdarg.h>
#include <stdio.h>

/* glibc's calloc goes past the thread's cache of small blocks, and the compiler would make one of a
 * malloc and a memset. */
void *iop_alloc(size_t size) {
    enum { SMALL = 1024 };
    void *memory = size > SMALL ? calloc(1, size) : malloc(size ? size : 1);
    if (!memory)
        iop_out_of_memory();
    if (size <= SMALL)
        explicit_bzero(memory, size);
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

/* Out of line, which leaves its callers small enough to go in line. */
__attribute__((noinline)) static void *grow(void *items, size_t *capacity, size_t least,
                                            size_t item_size) {
    *capacity = IOP_MAX(least, *capacity + *capacity / 2 + 1);
    items = reallocarray(items, *capacity, item_size);
    if (!items)
        iop_out_of_memory();
    return items;
}

void *iop_vector_push(void *items, size_t *count, size_t *capacity, size_t item_size) {
    if (*count >= *capacity)
        items = grow(items, capacity, *count + 1, item_size);
    memset((char *)items + (*count)++ * item_size, 0, item_size);
    return items;
}

void *iop_vector_extend(void *items, size_t *count, size_t *capacity, size_t new_count,
                        size_t item_size) {
    if (new_count > *capacity || !items)
        items = grow(items, capacity, new_count, item_size);
    if (new_count > *count) {
        memset((char *)items + *count * item_size, 0, (new_count - *count) * item_size);
        *count = new_count;
    }
    return items;
}

int iop_compare_versions(const void *a, const void *b) {
    return strverscmp(*(const char *const *)a, *(const char *const *)b);
}
