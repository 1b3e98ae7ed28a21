/* Allocates memory, and grows typed vectors. A lack of memory ends the program, so callers need not
 * check for it. */
#ifndef IOP_RUNTIME_BASE_MEMORY_H
#define IOP_RUNTIME_BASE_MEMORY_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#define IOP_COUNT_OF(array) (sizeof(array) / sizeof(array)[0])
#define IOP_MIN(a, b) ((a) < (b) ? (a) : (b))
#define IOP_MAX(a, b) ((a) > (b) ? (a) : (b))

/* Zeroed. */
void *iop_alloc(size_t size) __attribute__((returns_nonnull));
char *iop_format(const char *format, ...) __attribute__((format(printf, 1, 2), returns_nonnull));

static inline void iop_prefetch(const void *memory, size_t size) {
    for (size_t at = 0; at < size; at += 64) /* by number, since `memory` may be NULL */
        __builtin_prefetch((const void *)((uintptr_t)memory + at)); /* NOLINT(*-no-int-to-ptr) */
}

/* NULL for NULL. */
char *iop_strdup(const char *text);

/* Makes the owned *text a copy of `value`, unless that is NULL. Returns whether it changed. */
bool iop_update_text(const char **text, const char *value);

/* Orders like strcmp, with NULL first. */
int iop_compare_text(const char *a, const char *b);

/* For sorting an array of texts, with the numbers in them in order of value. */
int iop_compare_versions(const void *a, const void *b);

/* Starts out zeroed. Free `item` when done. */
#define IOP_VECTOR(type)        \
    struct {                    \
        type *item;             \
        size_t count, capacity; \
    }

void *iop_vector_extend(void *items, size_t *count, size_t *capacity, size_t new_count,
                        size_t item_size) __attribute__((returns_nonnull));
void *iop_vector_push(void *items, size_t *count, size_t *capacity, size_t item_size)
    __attribute__((returns_nonnull));

/* Adds zeroed items until there are `new_count`. */
#define IOP_EXTEND(vector, new_count)                                                      \
    ((vector).item = iop_vector_extend((vector).item, &(vector).count, &(vector).capacity, \
                                       (new_count), sizeof(__typeof__(*(vector).item))))

/* The item at `index`, which is added, zeroed, if it is not there yet. */
#define IOP_AT(vector, index) \
    ((index) < (vector).count ? (vector).item : IOP_EXTEND(vector, (size_t)(index) + 1))[index]

/* The address of a new, zeroed last item. */
#define IOP_PUSH(vector)                                                                 \
    ((vector).item = iop_vector_push((vector).item, &(vector).count, &(vector).capacity, \
                                     sizeof(__typeof__(*(vector).item))),                \
     &(vector).item[(vector).count - 1])

/* The same for a hot path, whose caller sets all of the item. */
#define IOP_APPEND(vector) \
    ((vector).count < (vector).capacity ? &(vector).item[(vector).count++] : IOP_PUSH(vector))

#define IOP_EACH(pointer, vector)                               \
    for (__typeof__(*(vector).item) *(pointer) = (vector).item; \
         (pointer) && (pointer) < (vector).item + (vector).count; (pointer)++)

/* The same for a search. It begins at `cursor`, a size_t that it leaves at the item at hand, and
 * goes round. So items that are always wanted in the same order are found at once. */
/* NOLINTBEGIN(bugprone-macro-parentheses): `pointer` is declared here */
#define IOP_EACH_FROM(pointer, vector, cursor)                                                    \
    for (__typeof__((vector).item) pointer = (vector).item, pointer##_turn = pointer;             \
         pointer##_turn && pointer##_turn < (vector).item + (vector).count &&                     \
         ((pointer) = &(vector).item[(cursor) = (cursor) < (vector).count ? (cursor) : 0], true); \
         pointer##_turn++, (cursor)++)
/* NOLINTEND(bugprone-macro-parentheses) */

#define IOP_SORT(vector, compare)                                                              \
    ((vector).count > 1                                                                        \
         ? qsort((vector).item, (vector).count, sizeof(__typeof__(*(vector).item)), (compare)) \
         : (void)0)

/* -1, 0 or 1. */
#define IOP_COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

#endif
