#include "tools/simulate/records.h"

#include "schemas/fields/field_macros.h"
#include "schemas/formats/json.h"
#include "schemas/formats/text.h"

struct fit_row {
    const char *part, *op, *source;
    struct iop_fitted_rate fitted;
};

struct verification_row {
    struct iop_demand demand;
    struct iop_model_machine today;
    struct iop_verification found;
    double bytes_error[IOP_DIRECTIONS], ops_error[IOP_DIRECTIONS];
};

struct job_row {
    struct iop_demand_job job;
    struct iop_model_change change;
    struct iop_job_change found;
};

/* clang-format off */
#define CHANGE_FIELDS                                     \
    { FIELD("new_link", REAL, change.link) },             \
    { FIELD("new_storage", REAL, change.storage) },       \
    { FIELD("burst_buffer", REAL, change.burst_buffer) }, \
    { FIELD("buffer_rate", REAL, change.buffer_rate) },   \
    { FIELD("growth", REAL, change.growth) }

#define DIRECTION_FIELDS(op, d)                                    \
    { FIELD(op "_link", REAL, today.link[d]) },                    \
    { FIELD(op "_storage", REAL, today.storage[d]) },              \
    { FIELD(op "_bytes", COUNT, demand.bytes[d]) },                \
    { FIELD(op "_bytes_wrong", COUNT, found.bytes[d].wrong) },     \
    { FIELD(op "_bytes_error", REAL, bytes_error[d]) },            \
    { FIELD(op "_ops_wrong", COUNT, found.ops[d].wrong) },         \
    { FIELD(op "_ops_error", REAL, ops_error[d]) }
/* clang-format on */

#define SELF struct fit_row
static const struct iop_field fit_fields[] = {
    { FIELD("part", TEXT, part) },           { FIELD("op", TEXT, op) },
    { FIELD("rate", REAL, fitted.rate) },    { FIELD("source", TEXT, source) },
    { FIELD("basis", COUNT, fitted.basis) }, { FIELD("lower_bound", BOOL, fitted.is_bound) },
    { FIELD("used", BOOL, fitted.is_used) }, IOP_FIELDS_END,
};
#undef SELF

#define SELF struct verification_row
static const struct iop_field verification_fields[] = {
    { FIELD("start", TIME, demand.first) },         { FIELD("end", TIME, demand.last) },
    { FIELD("nodes", COUNT, demand.nodes) },        { FIELD("intervals", COUNT, found.intervals) },
    { FIELD("late_intervals", COUNT, found.late) }, DIRECTION_FIELDS("read", IOP_READ),
    DIRECTION_FIELDS("write", IOP_WRITE),           IOP_FIELDS_END,
};
#undef SELF

#define SELF struct job_row
static const struct iop_field job_fields[] = {
    { FIELD("cluster", TEXT, job.facts.cluster) },
    { FIELD("job", TEXT, job.facts.job) },
    { FIELD("user", TEXT, job.facts.user) },
    { FIELD("name", TEXT, job.facts.name) },
    { FIELD("start", TIME, job.facts.start) },
    { FIELD("end", TIME, job.facts.end) },
    { FIELD("nodes", COUNT, job.facts.nodes) },
    { FIELD("read_bytes", COUNT, job.bytes[IOP_READ]) },
    { FIELD("write_bytes", COUNT, job.bytes[IOP_WRITE]) },
    CHANGE_FIELDS,
    { FIELD("io_seconds", REAL, found.io_seconds) },
    { FIELD("new_io_seconds", REAL, found.new_io_seconds) },
    { FIELD("io_ratio", REAL, found.io_ratio) },
    { FIELD("runtime_seconds", REAL, found.runtime) },
    { FIELD("new_runtime_seconds", REAL, found.new_runtime) },
    { FIELD("runtime_ratio", REAL, found.runtime_ratio) },
    { FIELD("shift_seconds", REAL, found.shift) },
    IOP_FIELDS_END,
};
#undef SELF

#define SELF struct iop_machine_verdict
static const struct iop_field summary_fields[] = {
    CHANGE_FIELDS,
    { FIELD("jobs", COUNT, jobs) },
    { FIELD("io_ratio_mean", REAL, io.mean) },
    { FIELD("io_ratio_deviation", REAL, io.deviation) },
    { FIELD("io_ratio_median", REAL, io.median) },
    { FIELD("io_ratio_max", REAL, io.max) },
    { FIELD("io_slowed_share", REAL, io.notable) },
    { FIELD("runtime_ratio_mean", REAL, runtime.mean) },
    { FIELD("runtime_ratio_deviation", REAL, runtime.deviation) },
    { FIELD("runtime_ratio_median", REAL, runtime.median) },
    { FIELD("runtime_ratio_max", REAL, runtime.max) },
    { FIELD("runtime_slowed_share", REAL, runtime.notable) },
    { FIELD("node_time_ratio", REAL, node_time_ratio) },
    { FIELD("served_read_bytes", REAL, moved[IOP_READ]) },
    { FIELD("served_write_bytes", REAL, moved[IOP_WRITE]) },
    { FIELD("jobs_over_limit", COUNT, over_limit) },
    { FIELD("within_limit", BOOL, is_within_limit) },
    { FIELD("cost", REAL, cost) },
    { FIELD("cheapest", BOOL, is_cheapest) },
    IOP_FIELDS_END,
};
#undef SELF

static const struct iop_record_info shapes[IOP_SIMULATION_TYPES] = {
    { "simulation_fit", .fields = fit_fields },
    { "simulation_verification", .fields = verification_fields },
    { "simulation", .fields = job_fields },
    { "simulation_summary", .fields = summary_fields },
};

int iop_simulation_types(const char *list, uint64_t *types, struct iop_error *err) {
    *types = 0;
    for (; list && *list; list += strspn(list, ", ")) {
        size_t length = strcspn(list, ", "), type = 0;
        while (type < IOP_SIMULATION_TYPES && (strlen(shapes[type].name) != length ||
                                               strncmp(shapes[type].name, list, length) != 0))
            type++;
        if (type == IOP_SIMULATION_TYPES)
            return iop_fail(err,
                            "--records: expected simulation, simulation_summary, "
                            "simulation_verification or simulation_fit, got \"%.*s\"",
                            (int)length, list);
        *types |= IOP_BIT(type);
        list += length;
    }
    return 0;
}

struct heading {
    const char *name;
    const struct iop_field *of_type[IOP_SIMULATION_TYPES];
};

struct writer {
    FILE *file;
    uint64_t types;
    bool csv;
    IOP_VECTOR(struct heading) headings;
    struct iop_buffer line;
};

static struct heading *heading_named(struct writer *writer, const char *name) {
    IOP_EACH (heading, writer->headings)
        if (strcmp(heading->name, name) == 0)
            return heading;
    fprintf(writer->file, ",%s", name);
    struct heading *heading = IOP_PUSH(writer->headings);
    heading->name = name;
    return heading;
}

/* The jobs' columns come first. */
static void write_header(struct writer *writer) {
    fputs("type", writer->file);
    for (size_t i = 0; i < IOP_SIMULATION_TYPES; i++) {
        size_t type = (IOP_SIMULATION_JOB + i) % IOP_SIMULATION_TYPES;
        for (const struct iop_field *field = shapes[type].fields;
             writer->types & IOP_BIT(type) && !field->last; field++)
            heading_named(writer, field->name)->of_type[type] = field;
    }
    fputc('\n', writer->file);
}

static void write_row(struct writer *writer, enum iop_simulation_type type, const void *row) {
    struct iop_buffer *line = &writer->line;
    if (!(writer->types & IOP_BIT(type)))
        return;
    line->size = 0;
    iop_buffer_printf(line, writer->csv ? "%s" : "{\"type\":\"%s\"", shapes[type].name);
    IOP_EACH (heading, writer->headings) {
        iop_buffer_putc(line, ',');
        if (heading->of_type[type])
            iop_write_csv(line, iop_field_get(heading->of_type[type], row));
    }
    for (const struct iop_field *field = shapes[type].fields; !writer->csv && !field->last;
         field++) {
        iop_buffer_printf(line, ",\"%s\":", field->name);
        iop_json_field(line, field, row);
    }
    iop_buffer_puts(line, writer->csv ? "\n" : "}\n");
    fwrite(line->data, 1, line->size, writer->file);
}

static void write_fit(struct writer *writer, const struct iop_model_fit *fit) {
    const char *source = fit->is_from_probes ? "probes" : "archive";
    for (size_t d = 0; d < IOP_DIRECTIONS; d++) {
        const char *op = d == IOP_READ ? "read" : "write";
        write_row(writer, IOP_SIMULATION_FIT,
                  &(struct fit_row){ "link", op, source, fit->link[d] });
        write_row(writer, IOP_SIMULATION_FIT,
                  &(struct fit_row){ "storage", op, source, fit->storage[d] });
    }
}

static void write_verification(struct writer *writer, const struct iop_comparison *comparison) {
    struct verification_row row = { comparison->demand, comparison->today,
                                    .found = comparison->verification };
    for (size_t d = 0; d < IOP_DIRECTIONS; d++) {
        row.demand.bytes[d] = iop_demand_bytes(&comparison->demand, d);
        row.bytes_error[d] = iop_mean_error(&row.found.bytes[d]);
        row.ops_error[d] = iop_mean_error(&row.found.ops[d]);
        if (row.found.bytes[d].intervals == 0)
            row.found.bytes[d].wrong = IOP_NO_COUNT;
        if (row.found.ops[d].intervals == 0)
            row.found.ops[d].wrong = IOP_NO_COUNT;
    }
    write_row(writer, IOP_SIMULATION_VERIFICATION, &row);
}

static void write_job(void *writer, const struct iop_model_change *change,
                      const struct iop_job_change *job) {
    struct job_row row = { *job->job, *change, *job };
    for (size_t d = 0; d < IOP_DIRECTIONS; d++)
        row.job.bytes[d] = iop_job_bytes(job->job, d);
    write_row(writer, IOP_SIMULATION_JOB, &row);
}

void iop_print_simulation_records(FILE *file, struct iop_comparison *comparison, uint64_t types,
                                  bool csv) {
    struct writer writer = { file, types, .csv = csv };
    if (!comparison->settings.fit)
        writer.types &= ~IOP_BIT(IOP_SIMULATION_FIT);
    if (csv)
        write_header(&writer);
    write_fit(&writer, &comparison->fit);
    if (comparison->demand.samples > 0)
        write_verification(&writer, comparison);
    iop_compare_machines(comparison, (struct iop_change_watcher){ write_job, &writer });
    IOP_EACH (verdict, comparison->verdicts)
        write_row(&writer, IOP_SIMULATION_SUMMARY, verdict);
    free(writer.headings.item);
    iop_buffer_free(&writer.line);
}
