/* Job tables, as sacct prints them, a spreadsheet saves them, or a site's own script makes them. */
#include "producers/sacct/free_text.h"
#include "runtime/base/scan.h"
#include "runtime/plugin/contract.h"

struct sacct {
    struct iop_table_reader table_reader;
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

static bool has_start(const struct iop_table_header *layout) {
    return layout->place[IOP_COLUMN_START] || layout->place[IOP_COLUMN_START_DATE];
}

static bool has_end(const struct iop_table_header *layout) {
    return layout->place[IOP_COLUMN_END] || layout->place[IOP_COLUMN_END_DATE];
}

/* With only blanks between the titles it takes more, because a sentence could pass for them. */
static bool suffices(const struct iop_table_header *layout) {
    const size_t *place = layout->place;
    bool from_slurm = place[IOP_COLUMN_SLURM_ID] || place[IOP_COLUMN_RAW_ID];
    bool has_times = has_start(layout) && has_end(layout);
    if (*layout->delimiter == ' ' && 2 * layout->known <= layout->width &&
        !(from_slurm && has_times) && (place[IOP_COLUMN_SLURM_ID] != 1 || layout->known < 3))
        return false;
    return from_slurm ? layout->known > 1 : place[IOP_COLUMN_JOB] && has_times;
}

static const struct iop_table_form form = { { iop_job_titles }, .suffices = suffices };

static bool recognise(const void *self, const char *line) {
    return iop_table_reader_recognise(self, &form, line, iop_sacct_has_an_id);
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
    const struct iop_table_header *layout = &self->table_reader.layout;
    if (!self->job.id || layout->place[IOP_COLUMN_NAME] != layout->width)
        return 0;
    if (self->long_name.size > IOP_BROKEN_ROW_LIMIT)
        return iop_fail(err, "the name of job %.40s is longer than 4 MiB", self->job.id);
    if (self->long_name.size == 0 && self->job.name)
        iop_buffer_puts(&self->long_name, self->job.name);
    iop_buffer_printf(&self->long_name, "\n%s", line);
    return 0;
}

static int take_row(struct sacct *self, struct iop_names *names, struct iop_error *err) {
    struct iop_table_reader *table_reader = &self->table_reader;
    if (!has_start(&table_reader->layout) || !has_end(&table_reader->layout))
        self->lacking = has_start(&table_reader->layout) ? "End" : "Start";
    if (iop_sacct_absorb_surplus(table_reader, err) != 0 ||
        iop_table_reader_check_width(table_reader, err) != 0)
        return -1;
    self->rows++;
    self->steps += iop_job_row_is_step(table_reader);
    return iop_job_row_read(table_reader, names, &self->hosts, &self->job, err);
}

static int parse(void *instance, const struct iop_producer_host *host, struct iop_line *line,
                 struct iop_error *err) {
    struct sacct *self = instance;
    bool has_row = false, is_cut_id = line->unterminated && iop_is_digit(*line->text);
    if (!is_cut_id && iop_table_reader_continues(&self->table_reader, &form, line->text))
        return continue_text(self, line->text, err);
    give_job(self, host);
    int rc = iop_table_reader_read(&self->table_reader, &form, host, line->text, &has_row, err);
    return has_row && take_row(self, host->names, err) != 0
               ? iop_table_reader_fault(&self->table_reader)
               : rc;
}

static int finish(void *instance, const struct iop_producer_host *host, struct iop_error *err) {
    struct sacct *self = instance;
    give_job(self, host);
    if (self->rows > 0 && self->steps == self->rows)
        return iop_fail(err, "every id has a dot, as a step's has, so there is no job; a "
                             "spreadsheet may have taken the ids for numbers");
    return iop_table_reader_finish(&self->table_reader, err);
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
    iop_table_reader_free(&self->table_reader);
    iop_buffer_free(&self->long_name);
    free(self->hosts.item);
}

const struct iop_producer iop_producer_sacct = {
    .plugin = { .abi = IOP_PLUGIN_ABI,
                .name = "sacct",
                .summary = "Job tables: from Slurm's sacct, or any CSV or TSV with such columns.",
                .options = options,
                .borrows = "tables",
                .size = sizeof(struct sacct),
                .release = release },
    .yields = IOP_JOB,
    .recognise = recognise,
    .parse = parse,
    .finish = finish,
    .check = check_columns,
};
