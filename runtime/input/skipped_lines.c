#include "runtime/input/skipped_lines.h"

#include <inttypes.h>
#include <string.h>

void iop_skip_line(struct iop_skipped_lines *skipped_lines, const char *file, uint64_t line,
                   const char *cause) {
    skipped_lines->count++;
    if (skipped_lines->told == IOP_SKIPPED_LINES_TOLD)
        return;
    struct iop_error *message = &skipped_lines->first[skipped_lines->told];
    if (line > 0)
        iop_error_set(message, "%s:%" PRIu64 ": skipped: %s", file, line, cause);
    else
        iop_error_set(message, "%s: skipped: %s", file, cause);
    for (size_t i = 0; i < skipped_lines->told; i++)
        if (strcmp(skipped_lines->first[i].text, message->text) == 0)
            return;
    skipped_lines->told++;
    iop_log("%s", message->text);
}

void iop_refuse_input(struct iop_skipped_lines *skipped_lines, const char *file, uint64_t line,
                      const char *cause) {
    if (*skipped_lines->refusal.text)
        return;
    if (line > 0)
        iop_error_set(&skipped_lines->refusal, "%s:%" PRIu64 ": %s", file, line, cause);
    else
        iop_error_set(&skipped_lines->refusal, "%s: %s", file, cause);
}

int iop_skipped_lines_check(const struct iop_skipped_lines *skipped_lines, struct iop_error *err) {
    return *skipped_lines->refusal.text ? iop_fail(err, "%s", skipped_lines->refusal.text) : 0;
}

void iop_skipped_lines_finish(const struct iop_skipped_lines *skipped_lines) {
    if (skipped_lines->count > skipped_lines->told)
        iop_log("%" PRIu64 " more lines or files were skipped, %" PRIu64 " in all",
                skipped_lines->count - skipped_lines->told, skipped_lines->count);
}
