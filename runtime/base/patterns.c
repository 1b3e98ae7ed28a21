#include "runtime/base/patterns.h"

#include "schemas/formats/buffer.h"

#include <fnmatch.h>

/* Only * and ? are special, since brackets are those of host lists. */
bool iop_fits(const char *pattern, size_t length, const char *text) {
    struct iop_buffer plain = { 0 };
    for (; length > 0 && pattern[length - 1] == ' ';)
        length--;
    for (size_t i = 0; i < length; i++) {
        if (pattern[i] == '[' || pattern[i] == '\\')
            iop_buffer_putc(&plain, '\\');
        iop_buffer_putc(&plain, pattern[i]);
    }
    bool matches = fnmatch(iop_buffer_text(&plain), text, 0) == 0;
    iop_buffer_free(&plain);
    return matches;
}

bool iop_fits_any(const char *list, const char *text) {
    for (const char *item = list; item && text && *(item += strspn(item, ", "));
         item += strcspn(item, ","))
        if (iop_fits(item, strcspn(item, ","), text))
            return true;
    return false;
}
