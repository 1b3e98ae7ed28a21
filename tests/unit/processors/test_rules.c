/* Each rule fires for what it is about, and not for a little less. A row is a made-up stretch of
 * four hours, which goes through the real processors. */
#include "runtime/alerts/rules.h"
#include "runtime/plugin/pipeline.h"
#include "tests/unit/unit.h"

#define START (20000 * IOP_DAY)
#define KIB 1024.0
#define MIB (1024 * KIB)

enum { MINUTES = 240, NODES = 4, PARTS = 3 };

extern const struct iop_processor iop_processor_attribute, iop_processor_profile,
    iop_processor_detect;

/* From one minute up to another, and then again `every` so many minutes until `last`. Rates are
 * for each of the nodes in the mask, and per second. */
struct activity {
    int from, to;
    unsigned nodes;
    double written, requests, creates, latency;
    int every, last;
    double opens;
};

struct row {
    const char *rule;
    int fires_at; /* in minutes, or 0 if it must not */
    struct activity activity[PARTS];
    enum iop_side side;
    int run_minutes; /* the job runs again and again for so long; by default, once */
    uint64_t percent_used;
    double daily_growth; /* in percent, of the four weeks before */
};

/* What a file system does all the time, so that it has a baseline. */
#define USUAL { 0, MINUTES, 0xf, 10 * MIB, 10, .latency = 0.001 }

static const struct row rows[] = {
    { "metadata_storm", 61, .activity = { { 60, 70, 1, .creates = 3000 } } },
    { "metadata_storm", 0, .activity = { { 60, 70, 1, .creates = 1900 } } },
    { "small_io", 63, .activity = { { 60, 70, 1, 3000 * KIB, .requests = 3000 } } },
    { "small_io", 0, .activity = { { 60, 70, 1, 3000 * 8 * KIB, .requests = 3000 } } },
    { "small_io", 0, .activity = { { 60, 62, 1, 3000 * KIB, .requests = 3000 } } },
    { "heavy_io", 65, .activity = { USUAL, { 60, 70, 1, 500 * MIB, .requests = 500 } } },
    { "heavy_io", 0, .activity = { USUAL, { 60, 70, 1, 100 * MIB, .requests = 100 } } },
    { "heavy_io", 0, .activity = { { 0, MINUTES, 1, 500 * MIB, .requests = 500 } } },
    { "load_spike", 65, .activity = { USUAL, { 60, 70, 0xf, 125 * MIB, .requests = 125 } } },
    { "load_spike", 0, .activity = { USUAL, { 60, 64, 0xf, 125 * MIB, .requests = 125 } } },
    { "hot_target", 65, { USUAL, { 60, 70, 1, 150 * MIB, .requests = 150 } }, .side = IOP_SERVER },
    { "hot_target", 0, { USUAL, { 60, 70, 0xf, 150 * MIB, .requests = 150 } }, .side = IOP_SERVER },
    { "slow_server", 63, { USUAL, { 60, 70, 1, MIB, 1, .latency = 1 } }, .side = IOP_SERVER },
    { "slow_server", 0, { USUAL, { 60, 70, 1, MIB, 1, .latency = 0.01 } }, .side = IOP_SERVER },
    { "serial_io", 66, .activity = { { 60, 70, 1, 160 * MIB, .requests = 160 } } },
    /* It has moved exactly the floor after three minutes, and the rest takes five. */
    { "serial_io", 67, .activity = { { 60, 63, 1, 10240 * MIB / 180, .requests = 60 } } },
    { "serial_io", 0, .activity = { { 60, 70, 3, 160 * MIB, .requests = 160 } } },
    { "stalled", 91, .activity = { { 10, 11, 0xf, 9 * MIB, 9, .every = 10, .last = 60 } } },
    { "stalled", 0, .activity = { { 10, 11, 0xf, 9 * MIB, 9, .every = 10, .last = MINUTES } } },
    { "io_bound", MINUTES, .activity = { { 0, 150, 0xf, 9 * MIB, .requests = 9 } } },
    { "io_bound", 0, .activity = { { 0, 100, 0xf, 9 * MIB, .requests = 9 } } },
    { "io_bound", 10, .activity = { { 0, 150, 0xf, 9 * MIB, 9, .latency = 0.06 } } },
    { "io_bound", 0, .activity = { { 0, MINUTES, 0xf, 9 * MIB, 9, .latency = 0.05 } } },
    { "small_files", 70, .activity = { { 60, 80, 1, 11 * MIB, 100, .opens = 100 } } },
    { "small_files", 0, .activity = { { 60, 80, 1, 110 * MIB, 100, .opens = 100 } } },
    { "bursty", MINUTES, .activity = { { 10, 11, 0xf, 50 * MIB, 9, .every = 50, .last = 200 } } },
    { "bursty", 0, .activity = { { 10, 11, 0xf, 10 * MIB, 9, .every = 50, .last = 200 } } },
    { "unusual_run",
      200,
      { USUAL, { 160, 200, 0xf, 200 * MIB, .requests = 9 } },
      .run_minutes = 40 },
    { "unusual_run", 0, { USUAL, { 160, 200, 0xf, 50 * MIB, .requests = 9 } }, .run_minutes = 40 },
    { "nearly_full", 1, { USUAL }, .percent_used = 91 },
    { "nearly_full", 0, { USUAL }, .percent_used = 89 },
    { "filling_up", 1, { USUAL }, .percent_used = 80, .daily_growth = 0.5 },
    { "filling_up", 0, { USUAL }, .percent_used = 80, .daily_growth = 0.4 },
};

struct outcome {
    const char *rule;
    int fired, resolved;
    iop_time time;
};

static void take_alert(void *context, const struct iop_record *record) {
    struct outcome *outcome = context;
    if (strcmp(record->alert->rule, outcome->rule) != 0)
        return;
    if (strcmp(record->alert->state, "firing") != 0)
        outcome->resolved++;
    else if (outcome->fired++ == 0)
        outcome->time = record->alert->time;
}

static bool is_active(const struct activity *activity, int minute) {
    if (activity->every && minute >= activity->from && minute <= activity->last)
        minute = activity->from + (minute - activity->from) % activity->every;
    return minute >= activity->from && minute < activity->to;
}

static void count(const struct row *row, int minute, unsigned node, struct iop_counters *counters) {
    for (const struct activity *part = row->activity; part < row->activity + PARTS; part++) {
        double seconds = is_active(part, minute) && part->nodes >> node & 1 ? 10 : 0;
        iop_counters_raise(counters, IOP_WRITE_BYTES, (uint64_t)(seconds * part->written));
        iop_counters_raise(counters, IOP_WRITE_OPS, (uint64_t)(seconds * part->requests));
        iop_counters_raise(counters, IOP_CREATE, (uint64_t)(seconds * part->creates));
        iop_counters_raise(counters, IOP_OPENS, (uint64_t)(seconds * part->opens));
        if (part->latency > 0)
            iop_counters_raise(counters, IOP_WRITE_TIME,
                               (uint64_t)(seconds * part->requests * part->latency * 1e6));
    }
}

static void send_gauge(const struct iop_output *input, struct iop_gauge gauge, double percent) {
    iop_counters_set(&gauge.levels, IOP_BYTES_TOTAL, 100000);
    iop_counters_set(&gauge.levels, IOP_BYTES_USED, (uint64_t)(1000 * percent));
    iop_emit(input, IOP_GAUGE, &gauge);
}

static void play(const struct row *row, struct iop_names *names, const struct iop_output *input) {
    const struct iop_name *fs = iop_intern_text(names, "work"), *nodes[NODES];
    int length = row->run_minutes ? row->run_minutes : MINUTES;
    for (size_t i = 0; i < NODES; i++)
        nodes[i] = iop_intern_text(names, (char[]){ 'n', (char)('0' + i), '\0' });
    for (int days = 29; days > 0 && row->daily_growth > 0; days--)
        send_gauge(input, (struct iop_gauge){ nodes[0], fs, .time = START - days * IOP_DAY },
                   (double)row->percent_used - days * row->daily_growth);
    for (int minute = 0; minute < MINUTES; minute += length)
        iop_emit(input, IOP_JOB,
                 &(struct iop_job){ .id = (char[]){ (char)('1' + minute / length), '\0' },
                                    .user = "ada",
                                    .name = "solver",
                                    .start = START + minute * IOP_MINUTE,
                                    .end = START + (minute + length) * IOP_MINUTE,
                                    .nodes = { (const void *)nodes, NODES } });
    for (iop_time t0 = START; t0 < START + MINUTES * IOP_MINUTE; t0 += 10 * IOP_SECOND) {
        iop_time t1 = t0 + 10 * IOP_SECOND;
        for (unsigned i = 0; i < NODES; i++) {
            struct iop_sample sample = {
                nodes[i], fs, .t0 = t0, .t1 = t1, .interval = t1 - t0, .side = row->side
            };
            count(row, (int)((t0 - START) / IOP_MINUTE), i, &sample.counters);
            iop_emit(input, IOP_SAMPLE, &sample);
        }
        if (t1 % IOP_MINUTE == 0)
            send_gauge(input, (struct iop_gauge){ nodes[0], fs, .time = t1 },
                       (double)row->percent_used);
        iop_emit(input, IOP_PROGRESS, &(struct iop_progress){ fs, fs, row->side, .time = t1 });
    }
    iop_emit(input, IOP_END, NULL);
}

static struct outcome outcome_of(const struct row *row) {
    static const struct iop_processor *const processors[] = { &iop_processor_attribute,
                                                              &iop_processor_profile,
                                                              &iop_processor_detect, NULL };
    struct outcome outcome = { row->rule, .time = START };
    struct iop_names *names = iop_names_create();
    struct iop_config *config = iop_config_create();
    for (const struct iop_processor *const *each = processors; *each; each++)
        iop_config_declare(
            config, (struct iop_section){ (*each)->plugin.name, (*each)->plugin.options, false });
    struct iop_pipeline *pipeline =
        iop_pipeline_create(&(struct iop_pipeline_plan){ .processors = processors,
                                                         .config = config,
                                                         .needs.types = IOP_BIT(IOP_ALERT),
                                                         .results = { take_alert, &outcome } },
                            "replay");
    struct iop_output input = iop_pipeline_input(pipeline);
    play(row, names, &input);
    iop_pipeline_destroy(pipeline);
    iop_config_destroy(config);
    iop_names_destroy(names);
    return outcome;
}

TEST(test_each_row) {
    for (const struct row *row = rows; row < rows + IOP_COUNT_OF(rows); row++) {
        struct outcome outcome = outcome_of(row);
        int minute = (int)((outcome.time - START) / IOP_MINUTE), times = row->fires_at > 0;
        if (minute != row->fires_at || outcome.fired != times || outcome.resolved != times)
            fail_msg("row %td: %s fired %d times, first at minute %d, and resolved %d times",
                     row - rows, row->rule, outcome.fired, minute, outcome.resolved);
    }
}

TEST(test_each_rule_has_rows_of_both_kinds) {
    for (const struct iop_rule_kind *const *kind = iop_processor_detect.rules; *kind; kind++) {
        bool has[2] = { false, false };
        for (size_t i = 0; i < IOP_COUNT_OF(rows); i++)
            has[rows[i].fires_at > 0] |= strcmp(rows[i].rule, (*kind)->name) == 0;
        if (!has[0] || !has[1])
            fail_msg("%s needs a row in which it fires, and one in which it does not",
                     (*kind)->name);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_each_row),
        cmocka_unit_test(test_each_rule_has_rows_of_both_kinds),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
