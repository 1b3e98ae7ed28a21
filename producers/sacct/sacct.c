/* Reads job tables, as sacct prints them, a spreadsheet saves them, or a site's own script makes
 * them. */
#include "runtime/base/scan.h"
#include "runtime/parsing/job_row.h"
#include "runtime/plugin/contract.h"

#include <ctype.h>

/* sacct escapes nothing, so a delimiter in a job's name or comment makes a cell too many. */

static bool looks_like_an_id(const char *text) {
    const char *rest = iop_scan_digits(iop_skip_blanks(text), &(uint64_t){ 0 });
    return rest && (strchr("_+.", *rest) || !*iop_skip_blanks(rest));
}

/* Durations look much like times, but have no year. */
static bool looks_like_a_time(const char *text) {
    struct iop_moment moment;
    return iop_spells_nothing(text) ||
           iop_parse_moment(text, &moment, &(struct iop_error){ "" }) == 0;
}

static bool looks_like_hosts(const char *text) {
    return isalpha((unsigned char)*text) && !strpbrk(text, ":=/");
}

static const struct {
    unsigned column;
    bool (*fits)(const char *text);
} shapes[] = {
    { IOP_COLUMN_SLURM_ID, looks_like_an_id }, { IOP_COLUMN_RAW_ID, looks_like_an_id },
    { IOP_COLUMN_SUBMIT, looks_like_a_time },  { IOP_COLUMN_START, looks_like_a_time },
    { IOP_COLUMN_END, looks_like_a_time },     { IOP_COLUMN_NODES, looks_like_hosts },
};

/* Whether the other cells make sense if the one at `owner` takes the surplus. */
static bool could_own(const struct iop_table_reader *reader, size_t owner, size_t surplus) {
    for (size_t i = 0; i < IOP_COUNT_OF(shapes); i++) {
        size_t place = reader->header.place[shapes[i].column];
        if (place && !shapes[i].fits(reader->cells.item[place - 1 + (place > owner ? surplus : 0)]))
            return false;
    }
    return true;
}

static bool reads_between(const struct iop_table_header *header, size_t left, size_t right) {
    for (unsigned column = 0; column < IOP_COLUMN_PARTITION; column++)
        if (column != IOP_COLUMN_NAME && header->place[column] > left &&
            header->place[column] < right)
            return true;
    return false;
}

/* The place of the free text that has the surplus, or 0. Of neighbours, the name is taken. */
static size_t find_owner(const struct iop_table_reader *reader, size_t surplus) {
    const struct iop_table_header *header = &reader->header;
    size_t owner = 0;
    if (header->free_texts == 1)
        return header->free_text[0];
    for (size_t i = 0; i < header->free_texts; i++) {
        size_t place = header->free_text[i];
        if (!could_own(reader, place, surplus))
            continue;
        if (owner && reads_between(header, owner, place))
            return 0;
        if (!owner || place == header->place[IOP_COLUMN_NAME])
            owner = place;
    }
    return owner;
}

/* Between two free texts a cell may be a neighbour's. These are not worth refusing the row for. */
static void forget_doubtful_cells(struct iop_table_reader *reader) {
    const struct iop_table_header *header = &reader->header;
    for (unsigned column = IOP_COLUMN_PARTITION; column < IOP_COLUMN_UNUSED; column++) {
        size_t place = header->place[column];
        if (place > header->free_text[0] && place < header->free_text[header->free_texts - 1])
            *reader->cells.item[place - 1] = '\0';
    }
}

/* Joins such cells again. Fails if it matters which text they belong to, and that is unclear. */
static int absorb_surplus(struct iop_table_reader *reader, struct iop_error *err) {
    const struct iop_table_header *header = &reader->header;
    /* Commas and blanks are in many other cells too, such as lists of nodes and states. */
    if (reader->cells.count <= header->width || header->free_texts == 0 ||
        (!header->delimiter[1] && strchr(", ", *header->delimiter)))
        return 0;
    size_t surplus = reader->cells.count - header->width, owner = find_owner(reader, surplus);
    if (!owner)
        return iop_fail(err, "several cells could hold the delimiters that the row has too many; "
                             "ask sacct for no free text but JobName, or for another --delimiter");
    iop_rejoin_cells(&reader->cells, owner - 1, surplus, header->delimiter);
    forget_doubtful_cells(reader);
    return 0;
}

/* Whether the row has what looks like one of Slurm's ids in its place. */
static bool has_an_id(struct iop_table_reader *reader) {
    absorb_surplus(reader, &(struct iop_error){ "" });
    const char *id = iop_job_row_id(reader);
    return id && looks_like_an_id(id) &&
           (*reader->header.delimiter != ' ' || reader->cells.count == reader->header.width);
}

struct sacct {
    struct iop_table_reader reader;
    const char *cluster;
    struct iop_hosts hosts;
    struct iop_job job; /* waits, if it has an id, since its name may go on in the next line */
    struct iop_buffer long_name;
    const char *lacking; /* a column that a replay needs */
    size_t rows, steps;
};

static const struct iop_option options[] = {
    { IOP_OPTION(sacct, cluster, TEXT),
      .help = "The cluster's name, if the table has no Cluster." },
    { 0 },
};

static bool has_start(const struct iop_table_header *header) {
    return header->place[IOP_COLUMN_START] || header->place[IOP_COLUMN_START_DATE];
}

static bool has_end(const struct iop_table_header *header) {
    return header->place[IOP_COLUMN_END] || header->place[IOP_COLUMN_END_DATE];
}

/* With only blanks between the titles it takes more, because a sentence could pass for them. */
static bool suffices(const struct iop_table_header *header) {
    const size_t *place = header->place;
    bool from_slurm = place[IOP_COLUMN_SLURM_ID] || place[IOP_COLUMN_RAW_ID];
    bool has_times = has_start(header) && has_end(header);
    if (*header->delimiter == ' ' && 2 * header->known <= header->width &&
        !(from_slurm && has_times) && (place[IOP_COLUMN_SLURM_ID] != 1 || header->known < 3))
        return false;
    return from_slurm ? header->known > 1 : place[IOP_COLUMN_JOB] && has_times;
}

static const struct iop_table_form form = { { iop_job_titles }, .suffices = suffices };

static bool recognise(const void *self, const char *line) {
    return iop_table_reader_recognise(self, &form, line, has_an_id);
}

static void give_job(struct sacct *self, const struct iop_producer_host *host) {
    if (self->long_name.size > 0)
        self->job.name = iop_buffer_text(&self->long_name);
    if (!self->job.cluster)
        self->job.cluster = self->cluster;
    if (self->job.id)
        iop_emit(&host->out, IOP_JOB, &self->job);
    self->job.id = NULL;
    self->long_name.size = 0;
}

static int continue_text(struct sacct *self, const char *line, struct iop_error *err) {
    const struct iop_table_header *header = &self->reader.header;
    if (!self->job.id || header->place[IOP_COLUMN_NAME] != header->width)
        return 0;
    if (self->long_name.size > IOP_BROKEN_ROW_LIMIT)
        return iop_fail(err, "the name of job %.40s is longer than 4 MiB", self->job.id);
    if (self->long_name.size == 0 && self->job.name)
        iop_buffer_puts(&self->long_name, self->job.name);
    iop_buffer_printf(&self->long_name, "\n%s", line);
    return 0;
}

static int take_row(struct sacct *self, struct iop_names *names, struct iop_error *err) {
    struct iop_table_reader *reader = &self->reader;
    if (!has_start(&reader->header) || !has_end(&reader->header))
        self->lacking = has_start(&reader->header) ? "End" : "Start";
    if (absorb_surplus(reader, err) != 0 || iop_table_reader_check_width(reader, err) != 0)
        return -1;
    self->rows++;
    self->steps += iop_job_row_is_step(reader);
    return iop_job_row_read(reader, names, &self->hosts, &self->job, err);
}

static int parse(void *instance, const struct iop_producer_host *host, struct iop_line *line,
                 struct iop_error *err) {
    struct sacct *self = instance;
    bool has_row = false, is_cut_id = line->unterminated && iop_is_digit(*line->text);
    if (!is_cut_id && iop_table_reader_continues(&self->reader, &form, line->text))
        return continue_text(self, line->text, err);
    give_job(self, host);
    int rc = iop_table_reader_read(&self->reader, &form, host, line->text, &has_row, err);
    return has_row && take_row(self, host->names, err) != 0 ? iop_table_reader_fault(&self->reader)
                                                            : rc;
}

static int finish(void *instance, const struct iop_producer_host *host, struct iop_error *err) {
    struct sacct *self = instance;
    give_job(self, host);
    if (self->rows > 0 && self->steps == self->rows)
        return iop_fail(err, "every id has a dot, as a step's has, so there is no job; a "
                             "spreadsheet may have taken the ids for numbers");
    return iop_table_reader_finish(&self->reader, err);
}

static int check_columns(const void *instance, struct iop_error *err) {
    const struct sacct *self = instance;
    if (!self->lacking)
        return 0;
    return iop_fail(err,
                    "the job table has no %s column; make it with sacct -P -X -D -a "
                    "--format=JobIDRaw,JobID,User,Account,Start,End,State,NodeList",
                    self->lacking);
}

static void release(void *instance) {
    struct sacct *self = instance;
    iop_table_reader_free(&self->reader);
    iop_buffer_free(&self->long_name);
    free(self->hosts.item);
}

const struct iop_producer iop_producer_sacct = {
    .plugin = { .name = "sacct",
                .summary = "Job tables: from Slurm's sacct, or any CSV or TSV with such columns.",
                .options = options,
                .borrows = "tables",
                .size = sizeof(struct sacct),
                .release = release },
    .yields = IOP_JOB,
    .repeats_running_jobs = true,
    .recognise = recognise,
    .parse = parse,
    .finish = finish,
    .check = check_columns,
};
