/* Processors that are saved and loaded between any two records give the same results. */
#include "tests/unit/unit.h"

#include "runtime/alerts/rules.h"
#include "runtime/plugin/pipeline.h"
#include "schemas/formats/json.h"
#include "schemas/formats/record_copy.h"
#include "tools/synth/random.h"

#include <stdio.h>

extern const struct iop_processor iop_processor_attribute, iop_processor_profile,
    iop_processor_load, iop_processor_fullness, iop_processor_detect, iop_processor_totals,
    iop_processor_health;

static const struct iop_processor *const processors[] = {
    &iop_processor_attribute, &iop_processor_profile, &iop_processor_load,   &iop_processor_totals,
    &iop_processor_fullness,  &iop_processor_detect,  &iop_processor_health, NULL
};

enum { NODES = 6, TICKS = 150 };

#define BEGINNING (1700000000 * IOP_SECOND)
#define INTERVAL (10 * IOP_SECOND)

struct trial {
    struct iop_config *config;
    struct iop_pipeline_plan plan;
    struct iop_pipeline *pipeline;
    struct iop_names *names;
    struct iop_random random;
    bool restarts;
    iop_time now;
    uint64_t position;
    struct iop_buffer results, flat, saved;
};

static void keep_result(void *context, const struct iop_record *record) {
    struct trial *trial = context;
    iop_json_record(&trial->results, record, true);
    iop_record_copy_write(&trial->flat, record, true);
}

static bool load(struct trial *trial, size_t size) {
    iop_pipeline_destroy(trial->pipeline);
    iop_names_destroy(trial->names);
    trial->names = iop_names_create();
    trial->pipeline = iop_pipeline_create(&trial->plan, NULL);
    struct iop_state loader = iop_state_loader(trial->saved.data, size, trial->names);
    iop_pipeline_persist(trial->pipeline, &loader);
    return iop_state_finish(&loader);
}

static void give(struct trial *trial, enum iop_record_type type, const void *body) {
    struct iop_output input = iop_pipeline_input(trial->pipeline);
    iop_pipeline_locate(trial->pipeline, ++trial->position, trial->now);
    iop_emit(&input, type, body);
    if (!trial->restarts || type == IOP_END)
        return;
    struct iop_state saver = iop_state_saver(&trial->saved);
    trial->saved.size = 0;
    iop_pipeline_persist(trial->pipeline, &saver);
    assert_true(load(trial, trial->saved.size));
}

static const struct iop_name *node_named(struct trial *trial, int64_t number) {
    char name[] = { 'n', (char)('0' + number), '\0' };
    return iop_intern_text(trial->names, name);
}

static void tell_job(struct trial *trial, int64_t tick) {
    char id[24];
    bool ends = iop_random_one_in(&trial->random, 2);
    const struct iop_name *nodes[] = { node_named(trial, tick % NODES),
                                       node_named(trial, (tick + 1) % NODES) };
    snprintf(id, sizeof id, "%d", (int)iop_random_between(&trial->random, 1, 5));
    give(trial, IOP_JOB,
         &(struct iop_job){ .id = id,
                            .user = id,
                            .start = ends ? IOP_NO_TIME : trial->now - IOP_SECOND,
                            .end = ends ? trial->now - IOP_SECOND : IOP_NO_TIME,
                            .nodes = { nodes, 2 },
                            .partial = iop_random_one_in(&trial->random, 4) });
}

/* The last two nodes are servers, whose samples carry job ids. */
static void tell_node(struct trial *trial, int64_t node, iop_time *last_read) {
    static const char *const ids[] = { NULL, "1", "2", "77", "rsync.0" };
    struct iop_random *random = &trial->random;
    bool is_server = node >= NODES - 2;
    struct iop_sample sample = { .node = node_named(trial, node),
                                 .fs = iop_intern_text(trial->names, "work"),
                                 .job = is_server ? ids[iop_random_between(random, 0, 4)] : NULL,
                                 .t0 = *last_read,
                                 .t1 = trial->now - node * 1000,
                                 .interval = INTERVAL,
                                 .side = is_server ? IOP_SERVER : IOP_CLIENT };
    int64_t scale = iop_random_between(random, 0, 1);
    for (uint64_t counter = 0; counter <= IOP_CREATE; counter++)
        iop_counters_set(&sample.counters, counter,
                         (uint64_t)(scale * iop_random_scale(random, 1, counter < 2 ? 30 : 10)));
    iop_counters_set(&sample.sizes, (uint64_t)iop_random_between(random, 0, 63), (uint64_t)scale);
    give(trial, IOP_SAMPLE, &sample);
    if (is_server && iop_random_one_in(random, 9))
        give(trial, IOP_GAUGE,
             &(struct iop_gauge){ node_named(trial, node),
                                  iop_intern_text(trial->names, "work"),
                                  sample.t1,
                                  false,
                                  { IOP_BIT(IOP_BYTES_TOTAL) | IOP_BIT(IOP_BYTES_USED),
                                    { 100, (uint64_t)iop_random_between(random, 80, 99) } } });
    *last_read = sample.t1;
    give(trial, IOP_PROGRESS,
         &(struct iop_progress){ node_named(trial, node), iop_intern_text(trial->names, "work"),
                                 sample.side, IOP_REPORTER_UP, sample.t1, INTERVAL, NULL });
}

/* Some end in the future, so that they have to wait. */
static void tell_probe(struct trial *trial) {
    struct iop_probe probe;
    iop_probe_clear(&probe);
    probe.fs = "work";
    probe.motif = "fpp_small";
    probe.op = "write";
    probe.start = trial->now - 3 * INTERVAL;
    probe.end = probe.start + iop_random_between(&trial->random, 1, 5) * INTERVAL;
    probe.rate = (double)iop_random_between(&trial->random, 1, 1000);
    give(trial, IOP_PROBE, &probe);
}

/* One node is cut off for a while, and a job feed that lags joins half way. */
static void play(struct trial *trial) {
    iop_time last_read[NODES];
    for (int64_t node = 0; node < NODES; node++)
        last_read[node] = BEGINNING;
    for (int64_t tick = 1; tick <= TICKS; tick++) {
        trial->now = BEGINNING + tick * INTERVAL;
        if (iop_random_one_in(&trial->random, 3))
            tell_job(trial, tick);
        if (tick % 7 == 0)
            tell_probe(trial);
        for (int64_t node = 0; node < NODES; node++)
            if (node != 1 || tick % 50 < 35)
                tell_node(trial, node, &last_read[node]);
        if (tick > TICKS / 2 && tick % 3 == 0)
            give(trial, IOP_PROGRESS,
                 &(struct iop_progress){ .reporter = iop_intern_text(trial->names, "feed"),
                                         .time = trial->now - INTERVAL,
                                         .interval = 3 * INTERVAL });
    }
    give(trial, IOP_END, NULL);
}

/* So that the random samples trouble every kind of rule. */
static void make_rules_touchy(struct iop_config *config) {
    static const char *const settings[][3] = {
        { "detect", "warmup", "2m" },
        { "detect.metadata_storm", "threshold", "20" },
        { "detect.metadata_storm", "duration", "10s" },
        { "detect.metadata_storm", "calm", "20s" },
        { "detect.load_spike", "threshold", "1" },
        { "detect.load_spike", "floor", "1" },
        { "detect.load_spike", "duration", "0" },
        { "detect.serial_io", "count", "2" },
        { "detect.serial_io", "floor", "1" },
        { "detect.serial_io", "duration", "0" },
        { "detect.io_bound", "threshold", "0" },
        { "detect.io_bound", "floor", "1" },
        { "detect.io_bound", "duration", "0" },
        { "detect.own", "field", "profile.opens" },
        { "detect.own", "above", "9" },
    };
    struct iop_error err;
    iop_config_declare(config, (struct iop_section){ IOP_RULE_FAMILY, iop_rule_options, false });
    for (size_t i = 0; i < IOP_COUNT_OF(settings); i++)
        assert_int_equal(
            iop_config_set(config, settings[i][0], settings[i][1], settings[i][2], "", &err), 0);
}

static void run_trial(struct trial *trial, uint64_t seed, bool restarts) {
    struct iop_error err;
    *trial = (struct trial){ .config = iop_config_create(),
                             .names = iop_names_create(),
                             .random = { seed },
                             .restarts = restarts };
    for (const struct iop_processor *const *next = processors; *next; next++)
        iop_config_declare(trial->config, (struct iop_section){ (*next)->plugin.name,
                                                                (*next)->plugin.options, false });
    assert_int_equal(iop_config_set(trial->config, "attribute", "linger", "3m", "", &err), 0);
    assert_int_equal(iop_config_set(trial->config, "attribute", "max_gap", "200s", "", &err), 0);
    make_rules_touchy(trial->config);
    assert_int_equal(
        iop_config_set(trial->config, "detect.node_silent", "duration", "1m", "", &err), 0);
    trial->plan = (struct iop_pipeline_plan){
        processors, trial->config, { IOP_RESULT_TYPES, true }, { keep_result, trial }, 0
    };
    trial->pipeline = iop_pipeline_create(&trial->plan, NULL);
    play(trial);
}

static void end_trial(struct trial *trial) {
    iop_pipeline_destroy(trial->pipeline);
    iop_names_destroy(trial->names);
    iop_config_destroy(trial->config);
    iop_buffer_free(&trial->results);
    iop_buffer_free(&trial->flat);
    iop_buffer_free(&trial->saved);
}

TEST(restarts_change_nothing) {
    for (uint64_t seed = 1; seed <= 3; seed++) {
        struct trial steady, restarted;
        run_trial(&steady, seed, false);
        run_trial(&restarted, seed, true);
        const char *expected = iop_buffer_text(&steady.results);
        assert_non_null(strstr(expected, "\"side\":\"server\",\"final\":true"));
        assert_non_null(strstr(expected, "\"side\":\"client\",\"final\":false"));
        assert_non_null(strstr(expected, "\"job\":\"rsync.0\""));
        assert_non_null(strstr(expected, "\"rule\":\"metadata_storm\",\"state\":\"resolved\""));
        assert_non_null(strstr(expected, "\"rule\":\"load_spike\""));
        assert_non_null(strstr(expected, "\"rule\":\"nearly_full\""));
        assert_non_null(strstr(expected, "\"rule\":\"own\""));
        assert_non_null(strstr(expected, "\"node_silent\",\"state\":\"resolved\""));
        assert_true(strcmp(expected, iop_buffer_text(&restarted.results)) == 0);
        end_trial(&steady);
        end_trial(&restarted);
    }
}

/* The restarts have freed all that the results pointed to. */
TEST(flat_results_outlive_their_processors) {
    struct trial trial;
    struct iop_buffer json = { 0 };
    run_trial(&trial, 5, true);
    for (char *next = trial.flat.data; next < trial.flat.data + trial.flat.size;) {
        struct iop_record record;
        next = iop_record_copy_read(next, &record);
        iop_json_record(&json, &record, true);
    }
    assert_true(json.size > 0);
    assert_string_equal(iop_buffer_text(&json), iop_buffer_text(&trial.results));
    iop_buffer_free(&json);
    end_trial(&trial);
}

TEST(state_that_is_cut_short_is_refused) {
    struct trial trial;
    run_trial(&trial, 4, true);
    for (size_t size = 0; size < trial.saved.size; size += 397)
        assert_false(load(&trial, size));
    end_trial(&trial);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(restarts_change_nothing),
        cmocka_unit_test(flat_results_outlive_their_processors),
        cmocka_unit_test(state_that_is_cut_short_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
