#include "runtime/input/skipped_lines.h"

#include <inttypes.h>
#include <string.h>

void iop_skip_line(struct iop_skipped_lines *skipped, const char *file, uint64_t line,
                   const char *cause) {
    skipped->count++;
    if (skipped->told == IOP_SKIPPED_LINES_TOLD)
        return;
    struct iop_error *message = &skipped->first[skipped->told];
    if (line > 0)
        iop_error_set(message, "%s:%" PRIu64 ": skipped: %s", file, line, cause);
    else
        iop_error_set(message, "%s: skipped: %s", file, cause);
    for (size_t i = 0; i < skipped->told; i++)
        if (strcmp(skipped->first[i].text, message->text) == 0)
            return;
    skipped->told++;
    iop_log("%s", message->text);
}

void iop_refuse_input(struct iop_skipped_lines *skipped, const char *file, uint64_t line,
                      const char *cause) {
    if (*skipped->refusal.text)
        return;
    if (line > 0)
        iop_error_set(&skipped->refusal, "%s:%" PRIu64 ": %s", file, line, cause);
    else
        iop_error_set(&skipped->refusal, "%s: %s", file, cause);
}

int iop_skipped_lines_check(const struct iop_skipped_lines *skipped, struct iop_error *err) {
    return *skipped->refusal.text ? iop_fail(err, "%s", skipped->refusal.text) : 0;
}

void iop_skipped_lines_finish(const struct iop_skipped_lines *skipped) {
    if (skipped->count > skipped->told)
        iop_log("%" PRIu64 " more lines or files were skipped, %" PRIu64 " in all",
                skipped->count - skipped->told, skipped->count);
}
