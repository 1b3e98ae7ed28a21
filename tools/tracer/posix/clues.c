#include "tools/tracer/posix/clues.h"

#include "tools/tracer/recorder.h"

#include <string.h>
#include <sys/stat.h>

static _Thread_local struct iop_clues *wanted;

void iop_tracer_gather(struct iop_clues *clues) {
    wanted = clues;
}

void clues_note_offset(int fd, off_t offset) {
    struct stat status;
    if (wanted && wanted->offset < 0 && fstat(fd, &status) == 0 && status.st_ino == wanted->inode)
        wanted->offset = offset;
}

void clues_note_written(const void *bytes, ssize_t size) {
    if (wanted && wanted->word < 0 && size == sizeof wanted->word)
        memcpy(&wanted->word, bytes, sizeof wanted->word);
}
