/* A producer's text, as a file and as a live read. */
#include "runtime/input/file_walk.h"
#include "runtime/series/series.h"
#include "tests/fuzz/fuzz.h"

/* What the hosts do with a reading: fill in what it lacks, and make a sample of it. */
struct sampling {
    struct iop_series_set *series;
    const struct iop_name *node;
    iop_time clock;
};

static struct sampling start_sampling(const struct fuzz_input *input) {
    return (struct sampling){ iop_series_create(), iop_intern_text(input->names, "node"), IOP_DAY };
}

static void take_record(void *context, const struct iop_record *record) {
    struct sampling *sampling = context;
    struct iop_reading reading;
    struct iop_sample sample;
    fuzz_print(record);
    if (record->type != IOP_READING)
        return;
    iop_reading_copy(&reading, record->reading);
    reading.time = reading.time == IOP_NO_TIME ? sampling->clock : reading.time;
    reading.node = reading.node || reading.side == IOP_SERVER ? reading.node : sampling->node;
    if (!reading.node || (!reading.fs && reading.kind != IOP_READING_RESET))
        return;
    if (iop_series_step(sampling->series, &reading, &sample) == IOP_STEP_SAMPLE)
        fuzz_print(&(struct iop_record){ .type = IOP_SAMPLE, .sample = &sample });
    while (iop_series_next(sampling->series, &sample))
        fuzz_print(&(struct iop_record){ .type = IOP_SAMPLE, .sample = &sample });
}

static int read_file(void *sampling, struct iop_reader *reader, struct iop_error *err) {
    while (iop_reader_step(reader, &(struct iop_output){ take_record, sampling }))
        ;
    return reader->producer->check ? reader->producer->check(reader->self, err) : 0;
}

static void read_as_file(const struct fuzz_input *input,
                         const struct iop_producer *const *producers) {
    struct iop_input_context input_context = { .producers = producers,
                                               .config = input->defaults,
                                               .names = input->names };
    struct sampling sampling = start_sampling(input);
    struct iop_error err;
    iop_visit_files(&input_context, input->path, read_file, &sampling, &err);
    iop_series_destroy(sampling.series);
}

/* Takes lines up to a stamp, which stands for the next tick. "==> LABEL <==" begins a part.
 * Returns whether there is more. */
static bool read_one_tick(const struct iop_producer *producer, void *self,
                          struct iop_producer_host *host, struct iop_lines *lines) {
    struct iop_line line;
    struct iop_error err;
    int rc = 0;
    while ((rc = iop_lines_next(lines, &line, &err)) != 0) {
        if (rc < 0)
            continue;
        if (iop_find_stamp(line.text))
            break;
        const char *label = iop_part_named_by(line.text, line.length);
        if (label || !host->path) {
            iop_update_text(&host->path, label ? label : producer->plugin.name);
            if (producer->begin)
                producer->begin(self, host);
        }
        host->is_cut |= line.unterminated;
        if (!label)
            producer->parse(self, host, &line, &err);
    }
    if (producer->finish)
        producer->finish(self, host, &err);
    return rc != 0;
}

static void read_as_live(const struct fuzz_input *input, const struct iop_producer *producer) {
    struct sampling sampling = start_sampling(input);
    struct iop_lines lines = { 0 };
    void *planner = iop_instance_create(&producer->plugin, input->defaults);
    iop_buffer_add(&lines.text, input->bytes, input->size);
    for (bool more = true; more; sampling.clock += IOP_MINUTE) {
        struct iop_producer_host host = { .names = input->names,
                                          .out = { take_record, &sampling },
                                          .inode = 1,
                                          .is_live = true,
                                          .node = sampling.node,
                                          .planner = planner };
        void *self = iop_instance_create(&producer->plugin, input->defaults);
        more = read_one_tick(producer, self, &host, &lines);
        iop_instance_destroy(&producer->plugin, self);
        free((char *)host.path);
    }
    iop_instance_destroy(&producer->plugin, planner);
    iop_lines_free(&lines);
    iop_series_destroy(sampling.series);
}

static bool recognise_all(const void *self, const char *line) {
    (void)self;
    (void)line;
    return true;
}

/* A small compressed seed is much text, and changing it only breaks it. Those are for any_file. */
static bool is_compressed(const struct fuzz_input *input) {
    static const char marks[][3] = { "\x1f\x8b", "\x28\xb5", "\xfd\x37", "BZ" };
    for (size_t i = 0; i < IOP_COUNT_OF(marks) && input->size >= 2; i++)
        if (memcmp(input->bytes, marks[i], 2) == 0)
            return true;
    return false;
}

/* A good line anywhere near the top gives a parser all of the file, so it must bear any text. */
void fuzz_producer(const struct fuzz_input *input, const struct iop_producer *producer) {
    struct iop_producer eager = *producer;
    eager.recognise = recognise_all;
    if (producer->recognise && !is_compressed(input))
        read_as_file(input, (const struct iop_producer *[]){ &eager, NULL });
    if (producer->live.plan)
        read_as_live(input, producer);
}

void fuzz_any_file(const struct fuzz_input *input) {
    read_as_file(input, input->program->plugins.producers);
}
