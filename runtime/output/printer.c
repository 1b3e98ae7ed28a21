#include "runtime/output/printer.h"

#include "runtime/base/units.h"
#include "runtime/system/disk.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

const struct iop_option iop_printer_options[] = {
    { IOP_OPTION(iop_printer, path, TEXT),
      .help = "The file to append to, or - for standard output." },
    { 0 },
};

static bool is_stdout(const struct iop_printer *printer) {
    return !printer->path || strcmp(printer->path, "-") == 0;
}

static int failed(const struct iop_printer *printer, struct iop_error *err) {
    return iop_fail(err, "%s: %s", is_stdout(printer) ? "standard output" : printer->path,
                    strerror(errno));
}

/* Without it the results are only written again. */
static void read_tail(struct iop_printer *printer, uint64_t size) {
    enum { LONGEST_TAIL = 256 << 20 };
    if (size == 0 || size > LONGEST_TAIL || size > (uint64_t)printer->committed)
        return;
    uint64_t start = (uint64_t)printer->committed - size;
    int fd = open(printer->path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return;
    if (iop_read_at(fd, iop_buffer_room(&printer->tail, size), size, start) == 0)
        printer->tail.size = size;
    close(fd);
}

/* Returns how much of the text the file has already: whole lines, and one that a kill cut short. */
static size_t skip_repeated(struct iop_printer *printer) {
    size_t done = 0;
    while (printer->repeated < printer->tail.size && done < printer->text.size) {
        const char *old = printer->tail.data + printer->repeated;
        size_t left = printer->tail.size - printer->repeated;
        const char *line_end = memchr(old, '\n', left);
        size_t length = line_end ? (size_t)(line_end + 1 - old) : left;
        bool is_same = length <= printer->text.size - done &&
                       memcmp(old, printer->text.data + done, length) == 0;
        bool may_be_header = printer->repeated == 0;
        printer->repeated += is_same || may_be_header ? length : left;
        done += is_same ? length : 0;
    }
    if (printer->repeated == printer->tail.size) {
        iop_buffer_free(&printer->tail);
        printer->repeated = 0;
    }
    return done;
}

int iop_printer_open(void *self, const struct iop_sink_host *host, struct iop_sink_needs *needs,
                     struct iop_error *err) {
    struct iop_printer *printer = self;
    struct stat status;
    printer->host = *host;
    *needs = (struct iop_sink_needs){ host->types, host->detail };
    printer->fd = STDOUT_FILENO;
    if (is_stdout(printer))
        return 0;
    printer->fd = open(printer->path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0644);
    if (printer->fd < 0 || fstat(printer->fd, &status) != 0)
        return failed(printer, err);
    printer->is_file = S_ISREG(status.st_mode);
    printer->committed = status.st_size;
    read_tail(printer, host->unconfirmed);
    return 0;
}

bool iop_printer_shows(const struct iop_printer *printer, const struct iop_record *record) {
    return record->type != IOP_PROFILE ||
           !(record->profile->seconds < iop_seconds(printer->host.min_duration));
}

static int write_out(struct iop_printer *printer, struct iop_error *err) {
    for (size_t done = skip_repeated(printer); done < printer->text.size;) {
        ssize_t more = write(printer->fd, printer->text.data + done, printer->text.size - done);
        if (more < 0 && errno != EINTR)
            return failed(printer, err);
        done += more > 0 ? (size_t)more : 0;
    }
    printer->text.size = 0;
    return 0;
}

int iop_printer_settle(struct iop_printer *printer, struct iop_error *err) {
    return printer->text.size < (size_t)64 * 1024 ? 0 : write_out(printer, err);
}

int iop_printer_commit(void *self, const struct iop_position *positions, size_t count,
                       struct iop_error *err) {
    struct iop_printer *printer = self;
    (void)positions;
    (void)count;
    if (write_out(printer, err) != 0)
        return -1;
    if (!printer->is_file)
        return 0;
    if (fdatasync(printer->fd) != 0)
        return failed(printer, err);
    printer->committed = lseek(printer->fd, 0, SEEK_END);
    return 0;
}

void iop_printer_release(void *self) {
    struct iop_printer *printer = self;
    if (printer->is_file && lseek(printer->fd, 0, SEEK_END) > printer->committed &&
        ftruncate(printer->fd, printer->committed) != 0)
        printer->is_file = false; /* nothing more can be done for it */
    if (printer->fd > STDERR_FILENO)
        close(printer->fd);
    iop_buffer_free(&printer->text);
    iop_buffer_free(&printer->tail);
}
