#include "runtime/files/complaints.h"

#include <inttypes.h>
#include <string.h>

void iop_complain(struct iop_complaints *complaints, const char *file, uint64_t line,
                  const char *cause) {
    complaints->count++;
    if (complaints->told == IOP_COMPLAINTS_TOLD)
        return;
    struct iop_error *message = &complaints->first[complaints->told];
    if (line > 0)
        iop_error_set(message, "%s:%" PRIu64 ": skipped: %s", file, line, cause);
    else
        iop_error_set(message, "%s: skipped: %s", file, cause);
    for (size_t i = 0; i < complaints->told; i++)
        if (strcmp(complaints->first[i].text, message->text) == 0)
            return;
    complaints->told++;
    iop_say("%s", message->text);
}

void iop_refuse_input(struct iop_complaints *complaints, const char *file, uint64_t line,
                      const char *cause) {
    if (*complaints->refusal.text)
        return;
    if (line > 0)
        iop_error_set(&complaints->refusal, "%s:%" PRIu64 ": %s", file, line, cause);
    else
        iop_error_set(&complaints->refusal, "%s: %s", file, cause);
}

int iop_complaints_check(const struct iop_complaints *complaints, struct iop_error *err) {
    return *complaints->refusal.text ? iop_fail(err, "%s", complaints->refusal.text) : 0;
}

void iop_complaints_finish(const struct iop_complaints *complaints) {
    if (complaints->count > complaints->told)
        iop_say("%" PRIu64 " more lines or files were skipped, %" PRIu64 " in all",
                complaints->count - complaints->told, complaints->count);
}
