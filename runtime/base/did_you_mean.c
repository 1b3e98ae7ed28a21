#include "runtime/base/did_you_mean.h"

#include "runtime/base/memory.h"

#include <ctype.h>

/* Levenshtein's, without regard to case, on the first 63 bytes. */
static size_t edit_distance(const char *a, const char *b) {
    size_t row[64], length = strnlen(b, IOP_COUNT_OF(row) - 1);
    for (size_t j = 0; j <= length; j++)
        row[j] = j;
    for (; *a; a++) {
        size_t diagonal = row[0]++;
        for (size_t j = 1; j <= length; j++) {
            size_t replace =
                diagonal + (tolower((unsigned char)*a) != tolower((unsigned char)b[j - 1]));
            size_t insert = IOP_MIN(row[j], row[j - 1]) + 1;
            diagonal = row[j];
            row[j] = IOP_MIN(replace, insert);
        }
    }
    return row[length];
}

void iop_suggestion_offer(struct iop_suggestion *nearest, const char *candidate) {
    size_t distance = edit_distance(nearest->word, candidate);
    if (strlen(nearest->word) > 2 && strstr(candidate, nearest->word))
        distance = IOP_MIN(distance, 2);
    if (!nearest->best || distance < nearest->distance) {
        nearest->best = candidate;
        nearest->distance = distance;
    }
}

/* Two swapped letters count as two edits. */
bool iop_suggestion_is_near(const struct iop_suggestion *nearest) {
    size_t length = strlen(nearest->word);
    return nearest->best && (nearest->distance <= (length < 4 ? 1 : IOP_MAX(2, length / 3)) ||
                             (length > 2 && strstr(nearest->best, nearest->word)));
}
