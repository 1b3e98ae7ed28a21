/* Writes the results of a simulation as records for programs, in JSON or CSV. The field tables here
 * are the reference for their names and order. */
#include "schemas/fields/field_macros.h"
#include "tools/simulate/report.h"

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

/* CSV is one table for all types. In JSON each type keeps its own order of fields, and so has its
 * own writer. */
struct simulation_writer {
    uint64_t types;
    bool is_csv;
    struct iop_row_writer *rows[IOP_SIMULATION_TYPES];
};

static struct iop_row_writer *rows_of(const struct simulation_writer *writer, size_t type) {
    return writer->rows[writer->is_csv ? 0 : type];
}

static void write_row(struct simulation_writer *writer, enum iop_simulation_type type,
                      const void *row) {
    struct iop_row_writer *rows = rows_of(writer, type);
    if (!(writer->types & IOP_BIT(type)))
        return;
    for (const struct iop_field *field = shapes[type].fields; !field->last; field++)
        iop_row_writer_set(rows, iop_row_writer_column(rows, field->name),
                           iop_field_get(field, row));
    iop_row_writer_end_row(rows, shapes[type].name);
}

/* The jobs' columns come first. */
static void write_header(const struct simulation_writer *writer) {
    for (size_t i = 0; i < IOP_SIMULATION_TYPES; i++) {
        size_t type = (IOP_SIMULATION_JOB + i) % IOP_SIMULATION_TYPES;
        for (const struct iop_field *field = shapes[type].fields;
             writer->types & IOP_BIT(type) && !field->last; field++)
            iop_row_writer_column(rows_of(writer, type), field->name);
    }
    iop_row_writer_header(writer->rows[0]);
}

static void write_fit(struct simulation_writer *writer, const struct iop_model_fit *fit) {
    const char *source = fit->is_from_probes ? "probes" : "archive";
    for (size_t d = 0; d < IOP_DIRECTIONS; d++) {
        const char *op = d == IOP_READ ? "read" : "write";
        write_row(writer, IOP_SIMULATION_FIT,
                  &(struct fit_row){ "link", op, source, fit->link[d] });
        write_row(writer, IOP_SIMULATION_FIT,
                  &(struct fit_row){ "storage", op, source, fit->storage[d] });
    }
}

static void write_verification(struct simulation_writer *writer,
                               const struct iop_comparison *comparison) {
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

void iop_print_simulation_records(struct iop_comparison *comparison, uint64_t types,
                                  enum iop_format format) {
    struct simulation_writer writer = { types, .is_csv = format == IOP_FORMAT_CSV };
    for (size_t type = 0; type < IOP_SIMULATION_TYPES; type++)
        writer.rows[type] = iop_row_writer_create(format, NULL, NULL);
    if (!comparison->settings.fit)
        writer.types &= ~IOP_BIT(IOP_SIMULATION_FIT);
    write_header(&writer);
    write_fit(&writer, &comparison->fit);
    if (comparison->demand.samples > 0)
        write_verification(&writer, comparison);
    iop_compare_machines(comparison, (struct iop_change_watcher){ write_job, &writer });
    IOP_EACH (verdict, comparison->verdicts)
        write_row(&writer, IOP_SIMULATION_SUMMARY, verdict);
    for (size_t type = 0; type < IOP_SIMULATION_TYPES; type++)
        iop_row_writer_destroy(writer.rows[type]);
}
