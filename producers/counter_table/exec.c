/* Runs a site's program at each tick, and reads the table of counters that it prints. A table
 * counts as a whole or not at all: each line is checked as it comes, and if all were sound, they
 * are read once more for the agent. The counters are cumulative, so the next good run makes up for
 * one that was dropped. */
#include "producers/counter_table/counter_table.h"
#include "runtime/base/map.h"
#include "runtime/base/scan.h"

/* What the rows so far have told of one node, file system and side. */
struct exec_place {
    const struct iop_name *fs;
    bool has_entries, has_listing, has_counters;
};

struct exec {
    const char *program, *arguments;
    iop_time deadline;
    uint64_t output_limit;

    const struct iop_name *node; /* the agent's */
    struct iop_counter_table table;
    struct iop_buffer lines; /* each ends with a NUL */
    IOP_VECTOR(struct exec_place *) places;
    struct iop_map by_place, series;
    uint64_t records;
    struct iop_error objection; /* to a record of the line at hand */
    bool has_bad_line;
};

static int check_program(const char *path, struct iop_error *err) {
    return *path == '/' ? 0 : iop_fail(err, "expected a path from /, got \"%.200s\"", path);
}

static const struct iop_option options[] = {
    { IOP_OPTION(exec, program, TEXT), .check = check_program,
      .help = "The full path of the program that prints the table. It is run without a shell." },
    { IOP_OPTION(exec, arguments, TEXT), .fallback = "",
      .help = "The program's arguments, with blanks between. Quotes, $ and * have no special "
              "meaning." },
    { IOP_OPTION(exec, deadline, DURATION), .min = IOP_SECOND / 100, .max = IOP_HOUR,
      .help = "How long a run may take before it is killed. By default, agent.deadline." },
    { IOP_OPTION(exec, output_limit, SIZE), .fallback = "1MiB", .min = 1024, .max = 16 << 20,
      .help = "The most that a run may print before it is killed." },
    { 0 },
};

static struct exec_place *place_of(struct exec *self, const struct iop_reading *reading) {
    const uint32_t key[] = { reading->node->id, reading->fs->id, reading->side };
    struct exec_place *place = iop_map_get(&self->by_place, key, sizeof key);
    if (!place) {
        place = *IOP_PUSH(self->places) = iop_alloc(sizeof *place);
        place->fs = reading->fs;
        iop_map_put(&self->by_place, key, sizeof key, place);
    }
    return place;
}

static bool is_repeated(struct exec *self, const struct iop_reading *reading) {
    char *key = iop_format("%u %u %d %d %ld %s", reading->node->id, reading->fs->id, reading->side,
                           reading->kind, reading->part ? (long)reading->part->id : -1,
                           reading->job ? reading->job : "");
    bool is_known = iop_map_get(&self->series, key, strlen(key));
    if (!is_known)
        iop_map_put(&self->series, key, strlen(key), self);
    free(key);
    return is_known;
}

/* In any other order, the jobs' counts could not be taken off the total. */
static int check_order(struct exec_place *place, const struct iop_reading *reading,
                       struct iop_error *err) {
    bool is_plain = reading->kind == IOP_READING_PLAIN;
    if (is_plain ? place->has_listing && reading->part : place->has_listing || place->has_counters)
        return iop_fail(err,
                        "expected the jobs of %s first, then its listing, and then at most one "
                        "total, which has no device",
                        place->fs->text);
    place->has_entries |= reading->kind == IOP_READING_ENTRY;
    place->has_listing |= reading->kind == IOP_READING_LISTING;
    place->has_counters |= is_plain;
    return 0;
}

static int check_reading(struct exec *self, const struct iop_reading *reading,
                         struct iop_error *err) {
    bool is_entry = reading->kind == IOP_READING_ENTRY;
    bool is_listing = reading->kind == IOP_READING_LISTING;
    if (!is_entry && !is_listing && reading->kind != IOP_READING_PLAIN)
        return iop_fail(err, "mark: expected entry, listing or nothing");
    if (reading->side == IOP_CLIENT && reading->node != self->node)
        return iop_fail(err,
                        "the row is of the client %s, but an agent counts only its own node, %s",
                        reading->node->text, self->node->text);
    if (reading->job && !is_entry)
        return iop_fail(err, "a row with a job needs the mark entry");
    if (is_listing && iop_counters_nonzero(&reading->counters))
        return iop_fail(err, "the counts of a listing must be 0");
    if (is_repeated(self, reading))
        return iop_fail(err, "a row above has the same node, fs, side, job and device");
    return check_order(place_of(self, reading), reading, err);
}

static void check_record(void *context, const struct iop_record *record) {
    struct exec *self = context;
    if (record->type == IOP_READING)
        check_reading(self, record->reading, &self->objection);
    self->records += record->type == IOP_READING || record->type == IOP_GAUGE;
}

static int check_line(struct exec *self, struct iop_producer_host host, struct iop_line *line,
                      struct iop_error *err) {
    const struct iop_table_reader *reader = &self->table.reader;
    uint64_t rows = reader->rows, records = self->records;
    self->node = host.node;
    host.out = (struct iop_output){ check_record, self };
    if (line->unterminated)
        return iop_fail(err, "the line has no end, as if the table had been cut short");
    if (iop_counter_table_parse(&self->table, &host, line, err) != 0)
        return -1;
    if (reader->is_open)
        return iop_fail(err, "the row is cut short, or has a quote that is not closed");
    if (reader->rows > rows && self->records == records)
        return iop_fail(err, "the row has no count");
    return *self->objection.text ? iop_fail(err, "%s", self->objection.text) : 0;
}

static int parse(void *instance, const struct iop_producer_host *host, struct iop_line *line,
                 struct iop_error *err) {
    struct exec *self = instance;
    if (self->has_bad_line)
        return 0;
    iop_buffer_add(&self->lines, line->text, strlen(line->text) + 1);
    self->has_bad_line = check_line(self, *host, line, err) != 0;
    return self->has_bad_line ? -1 : 0;
}

static int check_whole(const struct exec *self, bool is_cut, struct iop_error *err) {
    if (is_cut)
        return iop_fail(err, "it printed a line that is cut short or is not text");
    if (self->lines.size == 0)
        return iop_fail(err, "it printed nothing");
    if (!self->table.reader.has_header)
        return iop_fail(err,
                        "it printed no header with fs and a count, such as fs,read_bytes; its "
                        "first line is \"%.60s\"",
                        self->lines.data);
    IOP_EACH (place, self->places)
        if ((*place)->has_entries && !(*place)->has_listing)
            return iop_fail(err,
                            "no row with the mark listing follows the jobs of %s, so some may be "
                            "missing",
                            (*place)->fs->text);
    return 0;
}

/* A job's counters go with the job, and do not expire while it rests as Lustre's do. */
static void give_record(void *out, const struct iop_record *record) {
    if (record->type != IOP_READING) {
        iop_emit(out, record->type, record->gauge);
        return;
    }
    struct iop_reading reading;
    iop_reading_copy(&reading, record->reading);
    reading.lasting = true;
    iop_emit(out, IOP_READING, &reading);
}

static void give_table(const struct exec *self, struct iop_producer_host host) {
    struct iop_counter_table table = { 0 };
    struct iop_output out = host.out;
    host.out = (struct iop_output){ give_record, &out };
    for (size_t at = 0; at < self->lines.size;) {
        struct iop_line line = { .text = self->lines.data + at };
        line.length = strlen(line.text);
        at += line.length + 1;
        iop_counter_table_parse(&table, &host, &line, &(struct iop_error){ "" });
    }
    iop_counter_table_release(&table);
}

/* A read with a bad line and no records is down, with that line for its reason. */
static int finish(void *instance, const struct iop_producer_host *host, struct iop_error *err) {
    const struct exec *self = instance;
    if (self->has_bad_line)
        return 0;
    if (check_whole(self, host->is_cut, err) != 0)
        return self->program ? iop_fail_at(err, "%s", self->program) : -1;
    give_table(self, *host);
    return 0;
}

/* A program that is missing fails each read, so that the agent starts and the others go on. */
static int locate(void *instance, const char *root, struct iop_error *err) {
    (void)root;
    return ((const struct exec *)instance)->program ? 0 : iop_fail(err, "exec.program is not set");
}

static void plan_read(void *instance, struct iop_plan *plan) {
    const struct exec *self = instance;
    IOP_VECTOR(const char *) words = { 0 };
    char *arguments = iop_strdup(self->arguments), *rest = arguments;
    for (const char *word = self->program; *word; word = iop_next_word(&rest))
        *IOP_PUSH(words) = word;
    *IOP_PUSH(words) = NULL;
    plan->deadline = self->deadline;
    plan->size_limit = self->output_limit;
    iop_plan_program(plan, self->program, words.item, (const char *[]){ "LC_ALL=C", NULL }, NULL);
    free(words.item);
    free(arguments);
}

static void release(void *instance) {
    struct exec *self = instance;
    iop_counter_table_release(&self->table);
    iop_buffer_free(&self->lines);
    IOP_EACH (place, self->places)
        free(*place);
    free(self->places.item);
    iop_map_free(&self->by_place);
    iop_map_free(&self->series);
}

const struct iop_producer iop_producer_exec = {
    .plugin = { .name = "exec",
                .summary = "Counters or fullness from a site's own program, which prints a table.",
                .options = options,
                .size = sizeof(struct exec),
                .release = release },
    .yields = IOP_READING,
    .parse = parse,
    .finish = finish,
    .live = { locate, plan_read, .on_request = true, .at_boundaries = true, .omits_targets = true },
};
