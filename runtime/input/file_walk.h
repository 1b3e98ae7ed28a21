/* Visits the files that a path on the command line stands for: itself, those below a folder, or
 * those inside an archive. A binary file that a program must print waits its turn while the next
 * ones are opened, so that several such programs run at once. */
#ifndef IOP_RUNTIME_INPUT_FILE_WALK_H
#define IOP_RUNTIME_INPUT_FILE_WALK_H

#include "runtime/input/reader.h"

typedef int (*iop_file_visitor)(void *context, struct iop_reader *reader, struct iop_error *err);

/* Visits each known file at, below or inside `path`, in order of name. One that is not known is
 * an error if `path` names it, and is otherwise skipped with a complaint. An empty one is always
 * skipped. */
int iop_visit_files(struct iop_input_context *input_context, const char *path,
                    iop_file_visitor visit, void *context, struct iop_error *err);

/* The same for each of several. */
int iop_visit_paths(struct iop_input_context *input_context, const char *const *paths, size_t count,
                    iop_file_visitor visit, void *context, struct iop_error *err);

#endif
