/* Reads how full the disks of a GPFS file system are from the output of `mmdf`. */
#include "runtime/base/cells.h"
#include "runtime/base/error.h"
#include "runtime/base/scan.h"
#include "runtime/plugin/contract.h"

#include <stdio.h>
#include <strings.h>

/* The two forms of mmdf's output: the ordinary table, and the fields of -Y. */

enum mmdf_field {
    MMDF_DISK,
    MMDF_SIZE,
    HOLDS_METADATA,
    HOLDS_DATA,
    MMDF_FREE,
    MMDF_CLOSED, /* "*" if it takes no new blocks; the only one that may be missing */
    INODES_USED,
    INODES_MOST,
    MMDF_FIELDS
};

/* Starts out zeroed. Free `cells.item` when done. */
struct mmdf_form {
    size_t column[MMDF_FIELDS]; /* by the headers of -Y; 0 until they are seen */
    struct iop_cells cells;
    enum { NO_TABLE, IN_KB, MMDF_ROUNDED } table;
    char inodes_used[32];
};

static const char *const titles[MMDF_FIELDS] = {
    "nsdName",    "diskSize",  "metadata", "data", "freeBlocks", "diskAvailableForAlloc",
    "usedInodes", "maxInodes",
};

static void take_titles(struct mmdf_form *form, size_t first, size_t last) {
    for (size_t field = first; field <= last; field++) {
        form->column[field] = 0;
        for (size_t i = 0; i < form->cells.count; i++)
            if (strcmp(form->cells.item[i], titles[field]) == 0)
                form->column[field] = i;
    }
}

/* "mmdf:nsd:HEADER:version:..." names the fields of each "mmdf:nsd:0:1:...". */
static int split_fields(struct mmdf_form *form, char *line, const char **field,
                        struct iop_error *err) {
    bool of_disk = iop_starts_with(line, "mmdf:nsd:");
    if (!of_disk && !iop_starts_with(line, "mmdf:inode:"))
        return 0;
    size_t first = of_disk ? MMDF_DISK : INODES_USED;
    size_t last = of_disk ? MMDF_CLOSED : INODES_MOST;
    iop_split_cells(line, ":", false, &form->cells);
    if (form->cells.count > 2 && strcmp(form->cells.item[2], "HEADER") == 0) {
        take_titles(form, first, last);
        return 0;
    }
    for (size_t i = first; i <= last; i++) {
        size_t column = form->column[i];
        if (column == 0 && i != MMDF_CLOSED)
            return iop_fail(err, "no HEADER line has named the field %s", titles[i]);
        if (column + 1 >= form->cells.count) /* a colon ends every field */
            return iop_fail(err, "%s is missing, as if the line had been cut short", titles[i]);
        field[i] = column ? form->cells.item[column] : "";
    }
    return 0;
}

/* "Number of used inodes: 4014", or "Total number of used inodes in all Inode spaces: 4014". */
static void split_inodes(struct mmdf_form *form, char *line, const char **field) {
    const char *value = iop_trim(strrchr(line, ':') + 1);
    if (strstr(line, "umber of used inodes")) {
        snprintf(form->inodes_used, sizeof form->inodes_used, "%s", value);
    } else if (strstr(line, "Maximum number of inodes")) {
        field[INODES_USED] = form->inodes_used;
        field[INODES_MOST] = value;
    }
}

/* "nsd1  1048576  1 Yes  Yes  229376 ( 22%)  11384 ( 1%) *" */
static int split_row(char *rest, const char **field, struct iop_error *err) {
    if (!strstr(rest, "%)"))
        return iop_fail(err, "not a whole line of mmdf: \"%.40s\"", rest);
    field[MMDF_CLOSED] = strchr(rest, '*') ? "*" : "";
    field[MMDF_DISK] = iop_next_word(&rest);
    field[MMDF_SIZE] = iop_next_word(&rest);
    iop_next_word(&rest); /* the failure group */
    field[HOLDS_METADATA] = iop_next_word(&rest);
    field[HOLDS_DATA] = iop_next_word(&rest);
    field[MMDF_FREE] = iop_next_word(&rest);
    return 0;
}

static bool is_first_title_line(const char *line) {
    return iop_starts_with(line, "disk ") && strstr(line, "disk size") && strstr(line, "failure");
}

static bool is_header(const char *line) {
    return is_first_title_line(line) ||
           (iop_starts_with(line, "mmdf:") && strstr(line, ":HEADER:"));
}

/* Sets the fields of a disk, or those of the inodes, or none. */
static int mmdf_split(struct mmdf_form *form, char *line, const char **field,
                      struct iop_error *err) {
    line = iop_trim(line);
    if (iop_starts_with(line, "mmdf:") && !iop_is_blank(line[strlen("mmdf:")]))
        return split_fields(form, line, field, err);
    if (is_first_title_line(line)) {
        form->table = strstr(line, " KB") ? IN_KB : MMDF_ROUNDED;
        form->inodes_used[0] = '\0';
        return form->table == IN_KB
                   ? 0
                   : iop_fail(err, "these disks are left out, as their values are rounded: run "
                                   "mmdf without --block-size");
    }
    if (strchr("-=(*#", *line) || strstr(line, "in full blocks") ||
        iop_starts_with(line, "Disks in storage pool") || iop_starts_with(line, "Inode Info"))
        return 0;
    if (strstr(line, " inodes") && strchr(line, ':')) {
        split_inodes(form, line, field);
        return 0;
    }
    if (form->table == NO_TABLE)
        return iop_fail(err, "not a line of mmdf, or before its header: \"%.80s\"", line);
    return form->table == IN_KB ? split_row(line, field, err) : 0;
}

/* mmdf does not say which file system it speaks of, so the name of the part must. */
#define LABEL "mmdf "
#define SEPARATORS ", "

enum { KIB = 1024 };

struct mmdf {
    const char *program, *filesystems;
    iop_time interval, deadline;
    char *found;
    struct mmdf_form form;
};

static const struct iop_option options[] = {
    { IOP_OPTION(mmdf, program, TEXT),
      .help = "The mmdf program. By default it is looked for in /usr/lpp/mmfs/bin and PATH." },
    { IOP_OPTION(mmdf, filesystems, TEXT),
      .help = "The file systems to ask about, with commas between. For a file that does not say "
              "which one it is of, that one." },
    { IOP_OPTION(mmdf, interval, DURATION), .fallback = "1h", .min = IOP_SECOND / 10,
      .max = IOP_DAY, .help = "The time between runs. Each puts load on the metadata disks." },
    { IOP_OPTION(mmdf, deadline, DURATION), .fallback = "10m", .min = IOP_SECOND / 10,
      .max = IOP_DAY, .help = "How long a run over all file systems may take." },
    { 0 },
};

static int take_fs(const struct mmdf *self, const struct iop_producer_host *host,
                   struct iop_gauge *gauge, struct iop_error *err) {
    bool is_labelled = iop_starts_with(host->path, LABEL);
    const char *name =
        is_labelled ? iop_skip_blanks(host->path + strlen(LABEL)) : self->filesystems;
    if (!name || strpbrk(name, SEPARATORS))
        return iop_fail(err, "mmdf does not name its file system: put a line \"==> mmdf NAME <==\" "
                             "before its output, or give -o mmdf.filesystems=NAME");
    name += iop_starts_with(name, "/dev/") ? strlen("/dev/") : 0;
    return iop_intern_checked(host->names, name, &gauge->fs, err);
}

static int take_level(const char *word, const char *what, uint64_t unit, uint64_t *level,
                      struct iop_error *err) {
    if (!iop_scan_count(word, level) || *level > INT64_MAX / unit)
        return iop_fail(err, "%s is not a count: \"%.40s\"", what, word);
    *level *= unit;
    return 0;
}

static int take_answer(const char *word, bool *answer, struct iop_error *err) {
    *answer = strcasecmp(word, "yes") == 0;
    if (!*answer && strcasecmp(word, "no") != 0)
        return iop_fail(err, "expected yes or no, got \"%.40s\": run mmdf with LC_ALL=C", word);
    return 0;
}

/* As for df, only full blocks are free. */
static int take_disk(const char *const *field, struct iop_gauge *gauge, struct iop_error *err) {
    uint64_t size = 0, unused = 0;
    bool holds_metadata = false, holds_data = false;
    if (take_level(field[MMDF_SIZE], "the size", KIB, &size, err) != 0 ||
        take_level(field[MMDF_FREE], "the free space", KIB, &unused, err) != 0 ||
        take_answer(field[HOLDS_METADATA], &holds_metadata, err) != 0 ||
        take_answer(field[HOLDS_DATA], &holds_data, err) != 0)
        return -1;
    if (unused > size)
        return iop_fail(err, "its free space is more than its size");
    if (!holds_metadata && !holds_data) /* it has only a copy of the descriptor */
        return 0;
    gauge->metadata_target = !holds_data;
    iop_counters_set(&gauge->levels, IOP_BYTES_TOTAL, size);
    iop_counters_set(&gauge->levels, IOP_BYTES_USED, size - unused);
    iop_counters_set(&gauge->levels, IOP_BYTES_AVAILABLE, *field[MMDF_CLOSED] == '*' ? 0 : unused);
    return 0;
}

static int take_inodes(const char *const *field, struct iop_gauge *gauge, struct iop_error *err) {
    uint64_t used = 0, most = 0;
    if (take_level(field[INODES_USED], "the number in use", 1, &used, err) != 0 ||
        take_level(field[INODES_MOST], "the maximum", 1, &most, err) != 0)
        return -1;
    if (used > most)
        return iop_fail(err, "more are in use than the maximum, as if the line had been cut short");
    gauge->metadata_target = true;
    iop_counters_set(&gauge->levels, IOP_FILES_TOTAL, most);
    iop_counters_set(&gauge->levels, IOP_FILES_USED, used);
    return 0;
}

static int parse(void *instance, const struct iop_producer_host *host, struct iop_line *line,
                 struct iop_error *err) {
    struct mmdf *self = instance;
    const char *field[MMDF_FIELDS] = { 0 };
    struct iop_gauge gauge = { .time = IOP_NO_TIME };
    if (mmdf_split(&self->form, line->text, field, err) != 0)
        return -1;
    const char *disk = field[MMDF_DISK];
    if (!disk && !field[INODES_MOST])
        return 0;
    const char *name = disk ? disk : "(inodes)"; /* which are on no one disk */
    if ((disk ? take_disk : take_inodes)(field, &gauge, err) != 0)
        return iop_fail_at(err, "%.80s", name);
    if (take_fs(self, host, &gauge, err) != 0 ||
        iop_intern_checked(host->names, name, &gauge.node, err) != 0)
        return -1;
    if (gauge.levels.present)
        iop_emit(&host->out, IOP_GAUGE, &gauge);
    return 0;
}

static bool recognise(const void *self, const char *line) {
    (void)self;
    return is_header(line);
}

static int locate(void *instance, const char *root, struct iop_error *err) {
    struct mmdf *self = instance;
    if (!self->filesystems || !self->filesystems[strspn(self->filesystems, SEPARATORS)])
        return iop_fail(err, "set mmdf.filesystems to the file systems to ask about");
    self->found = iop_locate_program(self->program, "mmdf", root, "/usr/lpp/mmfs/bin");
    return self->found ? 0
                       : iop_fail(err, "no mmdf in /usr/lpp/mmfs/bin or PATH; set mmdf.program");
}

static void plan_read(void *instance, struct iop_plan *plan) {
    const struct mmdf *self = instance;
    plan->interval = self->interval;
    plan->deadline = self->deadline;
    for (const char *at = self->filesystems; *(at += strspn(at, SEPARATORS));) {
        size_t length = strcspn(at, SEPARATORS);
        char *label = iop_format(LABEL "%.*s", (int)length, at);
        iop_plan_program(plan, label,
                         (const char *[]){ self->found, label + strlen(LABEL), "-Y", NULL },
                         (const char *[]){ "LC_ALL=C", NULL }, NULL);
        free(label);
        at += length;
    }
}

static void release(void *instance) {
    struct mmdf *self = instance;
    free(self->form.cells.item);
    free(self->found);
}

const struct iop_producer iop_producer_mmdf = {
    .plugin = { .name = "mmdf",
                .summary = "How full GPFS's disks are, from mmdf. Ask for it on one host.",
                .options = options,
                .size = sizeof(struct mmdf),
                .release = release },
    .yields = IOP_READING,
    .saves_snapshots = true,
    .recognise = recognise,
    .parse = parse,
    .live = { locate, plan_read, .on_request = true },
};
