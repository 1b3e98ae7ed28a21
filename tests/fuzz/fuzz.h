/* The targets of the one fuzzing program. */
#ifndef IOP_TESTS_FUZZ_FUZZ_H
#define IOP_TESTS_FUZZ_FUZZ_H

#include "schemas/formats/buffer.h"
#include "tools/cli/command.h"

struct fuzz_input {
    const char *bytes; /* with nothing readable after them */
    size_t size;
    const char *path; /* of a file with the same bytes */
    const struct iop_program *program;
    const struct iop_config *defaults;
    struct iop_names *names;
};

/* Prints a record as JSON, checks it, and drops the text. */
void fuzz_print(const struct iop_record *record);

/* Ends the program with a finding unless the condition holds. */
void fuzz_require(bool holds, const char *what);

/* Takes the place of iop_main in the program's main.c, and so learns of its plugins. */
int fuzz_take_program(const struct iop_program *program, int argc, char **argv);
int fuzz_program_main(int argc, char **argv);

void fuzz_producer(const struct fuzz_input *input, const struct iop_producer *producer);
void fuzz_any_file(const struct fuzz_input *input);
void fuzz_input_message(const struct fuzz_input *input);
void fuzz_result_message(const struct fuzz_input *input);
void fuzz_alert_message(const struct fuzz_input *input);
void fuzz_hostlist(const struct fuzz_input *input);
void fuzz_prefetch_plan(const struct fuzz_input *input);
void fuzz_trace_samples(const struct fuzz_input *input);
void fuzz_times(const struct fuzz_input *input);
void fuzz_settings(const struct fuzz_input *input);

#endif
