#include "schemas/formats/json.h"
#include "schemas/formats/text.h"
#include "tests/fuzz/fuzz.h"

static void check_job(const struct iop_job *job) {
    fuzz_require(job->id && *job->id, "a job to have an id");
    fuzz_require(job->end == IOP_NO_TIME || job->start <= job->end, "a start before the end");
}

void fuzz_print(const struct iop_record *record) {
    struct iop_buffer text = { 0 };
    if (record->type == IOP_END)
        return;
    if (record->type == IOP_JOB)
        check_job(record->job);
    iop_json_record(&text, record, true);
    const char *line = iop_buffer_text(&text);
    fuzz_require(strlen(line) == text.size && iop_is_utf8(line) &&
                     strcspn(line, "\n") + 1 >= text.size,
                 "one line of UTF-8");
    iop_buffer_free(&text);
}
