/* Matches a name against the lists of patterns that settings have, such as "rsync, dsmc*". */
#ifndef IOP_RUNTIME_BASE_PATTERNS_H
#define IOP_RUNTIME_BASE_PATTERNS_H

#include <stdbool.h>
#include <stddef.h>

/* Whether the text fits the pattern of that length, in which only * and ? are special. */
bool iop_fits(const char *pattern, size_t length, const char *text);

/* Whether the text fits one of the list's patterns. Either may be NULL, and then it does not. */
bool iop_fits_any(const char *list, const char *text);

#endif
