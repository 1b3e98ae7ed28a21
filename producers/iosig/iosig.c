/* Reads the trace files of IOSIG. A row's form shows in where its operation stands:
 *
 *     [PID] RANK FILE POSITION BYTES TIME OPERATION [END]
 *     OPERATION FILE POSITION BYTES TIME END [PATH] */
#include "runtime/base/map.h"
#include "runtime/base/scan.h"
#include "runtime/plugin/contract.h"

#include <inttypes.h>
#include <stdio.h>

struct iosig {
    struct iop_map places; /* from a file's number to its place in `paths` */
    IOP_VECTOR(char **) paths;
};

struct iosig_row {
    const char *process, *rank, *number, *position, *bytes, *start, *end, *routine, *path;
};

static bool is_capital(char c) {
    return c >= 'A' && c <= 'Z';
}

/* Returns whether it has one of the forms. */
static bool split(char *rest, struct iosig_row *row) {
    enum { MOST_NUMBERS = 6 };
    const char *word[MOST_NUMBERS + 1];
    size_t count = 0;
    while (!is_capital(*(word[count] = iop_next_word(&rest))))
        if (!*word[count] || ++count > MOST_NUMBERS)
            return false;
    *row = (struct iosig_row){ .routine = word[count] };
    if (count == 0) {
        for (size_t i = 0; i < 5; i++)
            word[i] = iop_next_word(&rest);
        row->end = word[4];
        row->path = iop_trim(rest);
    } else if (count >= MOST_NUMBERS - 1) {
        row->process = count == MOST_NUMBERS ? word[0] : NULL;
        row->rank = word[count - 5];
        row->end = *iop_skip_blanks(rest) ? iop_trim(rest) : NULL;
    } else {
        return false;
    }
    const char **common = count ? &word[count - 4] : word;
    row->number = common[0];
    row->position = common[1];
    row->bytes = common[2];
    row->start = common[3];
    return true;
}

/* IOP_ACCESS_OPS if it is none. */
static enum iop_access_op op_of(const char *routine) {
    static const char *const stems[IOP_ACCESS_OPS] = {
        [IOP_ACCESS_READ] = "READ",   [IOP_ACCESS_WRITE] = "WRITE", [IOP_ACCESS_OPEN] = "OPEN",
        [IOP_ACCESS_CLOSE] = "CLOSE", [IOP_ACCESS_SEEK] = "SEEK",   [IOP_ACCESS_SYNC] = "SYNC",
    };
    enum iop_access_op op = 0;
    while (op < IOP_ACCESS_OPS && !(stems[op] && strstr(routine, stems[op])))
        op++;
    return op;
}

static int take_count(const char *word, const char *name, uint64_t *count, struct iop_error *err) {
    *count = IOP_NO_COUNT;
    return !word || iop_scan_count(word, count)
               ? 0
               : iop_fail(err, "expected %s, got \"%.40s\"", name, word);
}

static int take_time(const char *word, iop_time *time, struct iop_error *err) {
    *time = IOP_NO_TIME;
    return !word || (iop_scan_seconds(word, time) && *time < IOP_TIME_LIMIT)
               ? 0
               : iop_fail(err, "expected a time in seconds, got \"%.40s\"", word);
}

static int read_row(const struct iosig_row *row, struct iop_access *access, uint64_t *number,
                    struct iop_error *err) {
    /* POSIX calls have the rank -1. */
    const char *rank = row->process && strcmp(row->rank, "-1") == 0 ? NULL : row->rank;
    access->routine = row->routine;
    access->layer = iop_starts_with(row->routine, "MPI") ? IOP_LAYER_MPIIO : IOP_LAYER_POSIX;
    access->op = op_of(row->routine);
    if (access->op == IOP_ACCESS_OPS)
        return iop_fail(err, "unknown operation \"%.40s\"", row->routine);
    if (take_count(row->process, "a process id", &access->process, err) != 0 ||
        take_count(rank, "a rank", &access->rank, err) != 0 ||
        take_count(row->number, "a file's number", number, err) != 0 ||
        take_count(row->position, "a position", &access->offset, err) != 0 ||
        take_count(row->bytes, "a number of bytes", &access->size, err) != 0 ||
        take_time(row->start, &access->start, err) != 0 ||
        take_time(row->end, &access->end, err) != 0)
        return -1;
    if (row->end)
        access->end = IOP_MAX(access->end, access->start);
    if (iop_is_transfer(access->op))
        return iop_access_fits(access) ? 0 : iop_fail(err, "the request ends beyond any file");
    if (access->op != IOP_ACCESS_SEEK)
        access->offset = IOP_NO_COUNT;
    else if (strcmp(row->routine, "LSEEK") == 0) /* it has the old position, and then the new */
        access->offset = access->size;
    access->size = 0;
    return 0;
}

/* The path that this number was last opened with, or NULL. */
static const char *path_of(struct iosig *self, uint64_t number, const char *given) {
    char **path = iop_map_get(&self->places, &number, sizeof number);
    if (!*given || strcmp(given, "-") == 0)
        return path ? *path : NULL;
    if (!path) {
        path = *IOP_PUSH(self->paths) = iop_alloc(sizeof *path);
        iop_map_put(&self->places, &number, sizeof number, path);
    }
    iop_update_text((const char **)path, given);
    return *path;
}

/* Rows of the newer form name no process. Their file does, with the last number in its name. */
static uint64_t rank_in_name(const char *path) {
    const char *slash = strrchr(path, '/');
    uint64_t rank = 0, number = 0;
    for (const char *at = slash ? slash : path; *at; at++)
        if (!iop_is_digit(at[0]) && iop_scan_digits(at + 1, &number))
            rank = number;
    return rank;
}

static bool is_heading(const char *line) {
    line = iop_skip_blanks(line);
    return (iop_starts_with(line, "Proc ID") || iop_starts_with(line, "MPI_Rank")) &&
           strstr(line, "File Pos");
}

static int parse(void *instance, const struct iop_producer_host *host, struct iop_line *line,
                 struct iop_error *err) {
    char *text = iop_skip_blanks(line->text), numbered[24];
    struct iop_access access = { 0 };
    struct iosig_row row;
    uint64_t number = 0;
    if (*text == '#' || *text == '=' || is_heading(text) || iop_starts_with(text, "End of trace"))
        return 0;
    if (!split(text, &row))
        return iop_fail(err, "expected five or six numbers and an operation");
    if (read_row(&row, &access, &number, err) != 0)
        return -1;
    if (row.path) {
        access.file = path_of(instance, number, row.path);
        access.rank = rank_in_name(host->path);
    }
    if (!access.file) {
        snprintf(numbered, sizeof numbered, "#%" PRIu64, number);
        access.file = numbered;
    }
    iop_emit(&host->out, IOP_ACCESS, &access);
    return 0;
}

static bool recognise(const void *self, const char *line) {
    char *copy = iop_strdup(line);
    struct iosig_row row;
    struct iop_error ignored;
    (void)self;
    bool is_row = split(copy, &row) && strchr(row.start, '.') &&
                  read_row(&row, &(struct iop_access){ 0 }, &(uint64_t){ 0 }, &ignored) == 0;
    free(copy);
    return is_row || is_heading(line);
}

static void release(void *instance) {
    struct iosig *self = instance;
    IOP_EACH (path, self->paths) {
        free(**path);
        free(*path);
    }
    free(self->paths.item);
    iop_map_free(&self->places);
}

const struct iop_producer iop_producer_iosig = {
    .plugin = { .name = "iosig",
                .summary = "Traced operations, from the files of IOSIG's trace collector.",
                .size = sizeof(struct iosig),
                .release = release },
    .yields = IOP_ACCESS,
    .recognise = recognise,
    .parse = parse,
};
