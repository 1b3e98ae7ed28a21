#include "runtime/agent/file_finder.h"

#include "schemas/formats/buffer.h"

#include <dirent.h>
#include <errno.h>
#include <sys/stat.h>

/* The callbacks of glob take no context. */
static _Thread_local const struct iop_plan_step *step_at_hand;
static _Thread_local struct iop_error *trouble;
static _Thread_local size_t folders_opened;

static int note_folder(const char *path, int code) {
    if (code == ENOENT || code == ENOTDIR)
        return 0;
    iop_error_set(trouble, "%s: %s", path, strerror(code));
    return 1;
}

static void *open_folder(const char *path) {
    folders_opened++;
    return opendir(path);
}

static struct dirent *read_folder(void *folder) {
    struct dirent *entry = readdir(folder);
    while (entry && folders_opened == 1 && step_at_hand->ignores(entry->d_name))
        entry = readdir(folder);
    return entry;
}

static void close_folder(void *folder) {
    closedir(folder);
}

int iop_find_files(const struct iop_plan_step *step, glob_t *found, struct iop_error *err) {
    *found = (glob_t){ .gl_opendir = open_folder,
                       .gl_readdir = read_folder,
                       .gl_closedir = close_folder,
                       .gl_lstat = lstat,
                       .gl_stat = stat };
    step_at_hand = step;
    trouble = err;
    folders_opened = 0;
    int outcome = glob(step->pattern, GLOB_BRACE | (step->ignores ? GLOB_ALTDIRFUNC : 0),
                       step->absence == IOP_MAY_BE_HIDDEN ? NULL : note_folder, found);
    if (outcome == GLOB_NOSPACE)
        iop_out_of_memory();
    if (outcome == GLOB_NOMATCH && step->absence == IOP_MUST_EXIST)
        return iop_fail(err, "%s: %s", step->pattern, strerror(ENOENT));
    return outcome == GLOB_ABORTED ? -1 : 0;
}
