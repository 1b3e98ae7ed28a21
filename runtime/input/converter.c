#include "runtime/input/converter.h"

#include "runtime/system/disk.h"
#include "runtime/system/subprocess.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <unistd.h>

struct iop_converter {
    const struct iop_binary_form *form;
    void *source; /* of a form that needs no program */
    struct iop_subprocess child;
    int copy; /* of the file, for the program */
    bool has_ended;
    char block[64 << 10];
};

/* The file may come from a pipe or an archive, and the program needs one that it can seek in. */
static int copy_bytes(struct iop_lines *lines, int fd, struct iop_error *err) {
    const void *block = lines->text.data;
    uint64_t offset = 0;
    ssize_t size = (ssize_t)lines->text.size;
    while (size > 0) {
        if (iop_write_at(fd, block, (size_t)size, offset) != 0)
            return iop_fail(err, "cannot keep a copy of it: %s", strerror(errno));
        offset += (uint64_t)size;
        size = lines->read ? lines->read(lines->source, &block, &lines->broken) : 0;
    }
    return *lines->broken.text ? iop_fail(err, "%s", lines->broken.text) : 0;
}

static ssize_t read_text(void *source, const void **block, struct iop_error *err) {
    struct iop_converter *converter = source;
    ssize_t size = 0;
    do
        size = iop_subprocess_read(&converter->child, converter->block, sizeof converter->block);
    while (size < 0 && errno == EINTR);
    *block = converter->block;
    if (size > 0)
        return size;
    converter->has_ended = true;
    return iop_subprocess_wait(&converter->child, err)
               ? iop_fail_at(err, "%s", converter->form->program)
               : 0;
}

static int start(struct iop_subprocess *child, const struct iop_binary_form *form, int fd,
                 struct iop_error *err) {
    char *path = iop_format("/proc/self/fd/%d", fd);
    char *arguments[] = { (char *)form->program, (char *)form->flag, path, NULL };
    int rc = iop_subprocess_start(child, arguments, (char *[]){ NULL }, NULL);
    if (rc != 0 && errno == ENOENT)
        iop_error_set(err, "it is %s, and %s is not installed; install that, or give its output",
                      form->name, form->program);
    else if (rc != 0)
        iop_error_set(err, "it is %s, and %s does not start: %s", form->name, form->program,
                      strerror(errno));
    /* So it can print most logs whole while it waits its turn. A smaller pipe is only slower. */
    if (rc == 0)
        fcntl(child->output, F_SETPIPE_SZ, 1 << 20);
    free(path);
    return rc;
}

static int run_program(struct iop_converter *converter, struct iop_lines *lines,
                       struct iop_error *err) {
    int fd = memfd_create(converter->form->program, 0);
    if (fd < 0)
        return iop_fail(err, "cannot keep a copy of it: %s", strerror(errno));
    int rc = copy_bytes(lines, fd, err);
    rc = rc ? rc : start(&converter->child, converter->form, fd, err);
    if (rc != 0)
        close(fd);
    converter->copy = fd;
    return rc;
}

static bool is_uncompressed(const struct iop_binary_form *form, const char *path) {
    char head[64];
    int fd = path ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    if (fd < 0)
        return false;
    ssize_t size = read(fd, head, sizeof head);
    close(fd);
    return size > 0 && form->recognise(head, (size_t)size);
}

/* A library wants a path, and such a file may be larger than the memory. */
static int open_file(struct iop_converter *converter, struct iop_lines *lines, const char *path,
                     struct iop_error *err) {
    if (is_uncompressed(converter->form, path))
        return (converter->source = converter->form->open(path, err)) ? 0 : -1;
    const char *folder = getenv("TMPDIR");
    char *copy = iop_format("%s/iopulse-XXXXXX", folder && *folder ? folder : "/tmp");
    int fd = mkostemp(copy, O_CLOEXEC);
    if (fd < 0) {
        iop_error_set(err, "cannot keep a copy of it in %s: %s", copy, strerror(errno));
    } else {
        if (copy_bytes(lines, fd, err) == 0)
            converter->source = converter->form->open(copy, err);
        unlink(copy);
        close(fd);
    }
    free(copy);
    return converter->source ? 0 : -1;
}

struct iop_converter *iop_converter_start(const struct iop_binary_form *form,
                                          struct iop_lines *lines, const char *path,
                                          struct iop_error *err) {
    struct iop_converter *converter = iop_alloc(sizeof *converter);
    converter->form = form;
    if (form->open ? open_file(converter, lines, path, err) : run_program(converter, lines, err)) {
        free(converter);
        return NULL;
    }
    iop_lines_free(lines);
    *lines = form->open ? (struct iop_lines){ .read = form->read, .source = converter->source }
                        : (struct iop_lines){ .read = read_text, .source = converter };
    return converter;
}

static void end_program(struct iop_converter *converter) {
    if (converter->child.pid == 0)
        return;
    if (!converter->has_ended) {
        kill(-converter->child.pid, SIGKILL);
        iop_subprocess_wait(&converter->child, &(struct iop_error){ "" });
    }
    iop_subprocess_reap(&converter->child);
    converter->child.pid = 0;
}

int iop_converter_restart(struct iop_converter *converter, const struct iop_binary_form *form,
                          struct iop_lines *lines, struct iop_error *err) {
    end_program(converter);
    converter->form = form;
    converter->has_ended = false;
    iop_lines_free(lines);
    *lines = (struct iop_lines){ .read = read_text, .source = converter };
    int rc = start(&converter->child, form, converter->copy, err);
    converter->child.pid = rc == 0 ? converter->child.pid : 0;
    return rc;
}

void iop_converter_destroy(struct iop_converter *converter) {
    if (converter && converter->source) {
        converter->form->close(converter->source);
    } else if (converter) {
        end_program(converter);
        close(converter->copy);
    }
    free(converter);
}
