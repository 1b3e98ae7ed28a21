/* Slurm's job table, as `sacct -P` prints it or a spreadsheet saves it. */
#include "producers/sacct/times.h"
#include "runtime/plugin/plugin.h"
#include "runtime/util/cells.h"
#include "runtime/util/scan.h"

#include <ctype.h>

enum column {
    ID,
    RAW_ID,
    CLUSTER,
    USER,
    ACCOUNT,
    NAME,
    STATE,
    START,
    END,
    ELAPSED,
    NODES,
    COLUMNS
};

/* What a header tells. */
struct layout {
    char delimiter;        /* 0 until the header has been read */
    size_t width;          /* the header's number of cells */
    size_t place[COLUMNS]; /* 1 + the index of its cell, or 0 */
    bool quoting;          /* sacct itself quotes nothing */
};

struct sacct {
    const char *cluster;
    struct layout layout;
    struct iop_cells cells;
    struct iop_hosts hosts;
};

static const struct iop_option options[] = {
    { IOP_OPTION(sacct, cluster, TEXT),
      .help = "The cluster's name, if the table has no Cluster." },
    { 0 },
};

/* Without regard to case, spaces or underscores. */
static bool is_titled(const char *cell, size_t length, const char *title) {
    for (const char *end = cell + length; cell < end; cell++)
        if (!strchr(" _-\"", *cell) && tolower((unsigned char)*cell) != *title++)
            return false;
    return *title == '\0';
}

static enum column column_titled(const char *cell, size_t length) {
    static const char *const titles[COLUMNS] = { "jobid",   "jobidraw", "cluster", "user",
                                                 "account", "jobname",  "state",   "start",
                                                 "end",     "elapsed",  "nodelist" };
    size_t column = 0;
    while (column < COLUMNS && !is_titled(cell, length, titles[column]))
        column++;
    return column == COLUMNS && is_titled(cell, length, "elapsedraw") ? ELAPSED
                                                                      : (enum column)column;
}

/* Returns whether the line is a header. */
static bool read_header(const char *line, struct layout *table) {
    size_t known = 0;
    table->delimiter = iop_guess_delimiter(line);
    table->quoting = !strchr("|\x1f", table->delimiter) || strchr(line, '"');
    for (bool more = table->delimiter; more; line++) {
        const char *end = strchrnul(line, table->delimiter);
        enum column column = column_titled(line, (size_t)(end - line));
        table->width++;
        if (column != COLUMNS && !table->place[column]) {
            table->place[column] = table->width;
            known++;
        }
        line = end;
        more = *end;
    }
    return known > 1 && (table->place[ID] || table->place[RAW_ID]);
}

static bool recognise(const void *self, const char *line) {
    (void)self;
    return read_header(line, &(struct layout){ 0 });
}

/* NULL if the table lacks the column or the cell is empty. */
static const char *cell(const struct sacct *self, enum column column) {
    const char *text = self->layout.place[column]
                           ? iop_trim(self->cells.item[self->layout.place[column] - 1])
                           : "";
    return *text ? text : NULL;
}

/* sacct escapes nothing, so a delimiter too many is taken to be part of the job's name. */
static int split_row(struct sacct *self, char *line, struct iop_error *err) {
    struct iop_cells *cells = &self->cells;
    iop_split_cells(line, self->layout.delimiter, self->layout.quoting, cells);
    bool bars = self->layout.delimiter == '|';
    while (!bars && cells->count > self->layout.width && !*cells->item[cells->count - 1])
        cells->count--;
    if (cells->count > self->layout.width && self->layout.place[NAME] &&
        (bars || self->layout.delimiter == '\t'))
        iop_rejoin_cells(cells, self->layout.place[NAME] - 1, cells->count - self->layout.width,
                         self->layout.delimiter);
    if (cells->count != self->layout.width)
        return iop_fail(err, "the row has %zu of the header's %zu columns", cells->count,
                        self->layout.width);
    return 0;
}

static int take_row(struct sacct *self, const struct iop_producer_host *host,
                    struct iop_error *err) {
    struct iop_job job = {
        .cluster = cell(self, CLUSTER) ? cell(self, CLUSTER) : self->cluster,
        /* The raw id is the one that the job's processes, and so the counters, carry. */
        .id = cell(self, RAW_ID) ? cell(self, RAW_ID) : cell(self, ID),
        .user = cell(self, USER),
        .account = cell(self, ACCOUNT),
        .name = cell(self, NAME),
        .state = cell(self, STATE),
    };
    if (!job.id)
        return iop_fail(err, "the row has no job id");
    if (strchr(job.id, '.')) /* a step, whose I/O is its job's */
        return 0;
    if (iop_sacct_times(cell(self, START), cell(self, END), cell(self, ELAPSED), &job, err) != 0)
        return iop_fail_at(err, "job %.40s", job.id);
    if (self->layout.place[START] && job.start == IOP_NO_TIME) /* it never ran */
        return 0;
    if (self->layout.place[NODES]) {
        const char *list = cell(self, NODES);
        if (iop_expand_hostlist(list ? list : "", host->names, &self->hosts, err) != 0)
            return iop_fail_at(err, "job %.40s", job.id);
        job.nodes = (struct iop_list){ self->hosts.item, self->hosts.count };
    }
    iop_emit(&host->out, IOP_JOB, &job);
    return 0;
}

static int parse(void *instance, const struct iop_producer_host *host, struct iop_line *line,
                 struct iop_error *err) {
    struct sacct *self = instance;
    struct layout header = { 0 };
    const char *text = iop_skip_blanks(line->text);
    if (!iop_is_digit(*text) && read_header(line->text, &header)) { /* joined files have several */
        self->layout = header;
        return 0;
    }
    if (!self->layout.delimiter || *text == '#' || text[strspn(text, "|;,\t\" -")] == '\0')
        return 0; /* a title above the header, a comment, or an empty row */
    return split_row(self, line->text, err) == 0 ? take_row(self, host, err) : -1;
}

static int check_columns(const void *instance, struct iop_error *err) {
    const struct sacct *self = instance;
    const char *lacking = !self->layout.place[START] ? "Start"
                          : !self->layout.place[END] ? "End"
                                                     : "NodeList";
    if (self->layout.place[START] && self->layout.place[END] && self->layout.place[NODES])
        return 0;
    return iop_fail(err,
                    "the job table has no %s column; make it with sacct -P -X -D -a "
                    "--format=JobIDRaw,User,Account,Start,End,State,NodeList,JobName",
                    lacking);
}

static void release(void *instance) {
    struct sacct *self = instance;
    free(self->cells.item);
    free(self->hosts.item);
}

const struct iop_producer iop_producer_sacct = {
    .plugin = { .abi = IOP_PLUGIN_ABI,
                .name = "sacct",
                .summary = "Slurm job tables from sacct -P, with a header.",
                .options = options,
                .size = sizeof(struct sacct),
                .release = release },
    .yields = IOP_JOB,
    .recognise = recognise,
    .parse = parse,
    .check = check_columns,
};
