/* The tests of significance, and the state of the live processor. */
#include "tests/unit/unit.h"

#include "runtime/plugin/pipeline.h"
#include "runtime/trends/statistics.h"
#include "schemas/formats/json.h"
#include "tools/synth/random.h"

#include <math.h>

extern const struct iop_processor iop_processor_trends;

#define BEGINNING (1700000000 * IOP_SECOND)

static bool is_near(double value, double expected) {
    return fabs(value - expected) <= 1e-10 * expected;
}

TEST(the_beta_function_has_its_known_values) {
    assert_true(is_near(iop_incomplete_beta(0.75, 0.5, 0.5), 2.0 / 3));
    assert_true(is_near(iop_incomplete_beta(0.75, 746.5, 0.5), 2.22963299196e-95));
    assert_true(is_near(iop_incomplete_beta(0.3, 4, 1), pow(0.3, 4)));
    assert_true(is_near(iop_incomplete_beta(0.5, 5000, 5000), 0.5));
    assert_true(iop_incomplete_beta(0, 2, 3) == 0 && iop_incomplete_beta(1, 2, 3) == 1);
    assert_true(is_near(iop_binomial_tail(1, 10, 0.1), 1 - pow(0.9, 10)));
    assert_true(is_near(iop_binomial_tail(10, 10, 0.1), 1e-10));
    assert_true(iop_binomial_tail(0, 0, 0.1) == 1);
}

struct trial {
    struct iop_config *config;
    struct iop_pipeline_plan plan;
    struct iop_pipeline *pipeline;
    struct iop_names *names;
    struct iop_buffer results, saved;
};

static void keep_result(void *results, const struct iop_record *record) {
    iop_json_record(results, record, true);
}

static bool load(struct trial *trial, size_t size) {
    iop_pipeline_destroy(trial->pipeline);
    trial->pipeline = iop_pipeline_create(&trial->plan, NULL);
    struct iop_state loader = iop_state_loader(trial->saved.data, size, trial->names);
    iop_pipeline_persist(trial->pipeline, &loader);
    return iop_state_finish(&loader);
}

static void save(struct trial *trial) {
    trial->saved.size = 0;
    struct iop_state saver = iop_state_saver(&trial->saved);
    iop_pipeline_persist(trial->pipeline, &saver);
}

/* Slow for three weeks in ten. One motif and one attribute get a new name each month. */
static void probe_a_day(struct trial *trial, int day, struct iop_random *random) {
    char *passing = iop_format("month%03d", day / 30), *kernel = iop_format("6.%02d", day / 50);
    struct iop_output input = iop_pipeline_input(trial->pipeline);
    for (int i = 0; i < 3; i++) {
        bool is_crowded = iop_random_one_in(random, 20);
        const struct iop_attribute attributes[] = {
            { passing, .value = day % 7 },
            { "cf_bandwidth", is_crowded ? 0.2 : 1 - day % 5 / 100.0, .low_is_bad = true },
        };
        const struct iop_competitor rival = { .job = "77", .user = "bob", .bytes_share = 0.8 };
        struct iop_observed_probe observed = {
            .probe = { "scratch", i ? "fpp" : passing, i == 1 ? "read" : "write",
                       .start = BEGINNING + day * IOP_DAY + i * IOP_MINUTE,
                       .rate = attributes[1].value * (day % 70 >= 49 ? 5e8 : 1e9),
                       .versions = { .kernel = kernel }, .attributes = { attributes, 2 } },
            .competitors = { &rival, is_crowded },
        };
        iop_pipeline_locate(trial->pipeline, 3 * (uint64_t)day + (uint64_t)i + 1,
                            observed.probe.start);
        iop_emit(&input, IOP_OBSERVATION, &observed);
    }
    free(passing);
    free(kernel);
}

static void run_trial(struct trial *trial, int days, bool restarts) {
    static const struct iop_processor *const processors[] = { &iop_processor_trends, NULL };
    struct iop_random random = { 1 };
    struct iop_error err;
    *trial = (struct trial){ .config = iop_config_create(), .names = iop_names_create() };
    iop_config_declare(trial->config, (struct iop_section){
                                          "trends", iop_processor_trends.plugin.options, false });
    assert_int_equal(iop_config_set(trial->config, "trends", "history", "150d", "", &err), 0);
    trial->plan =
        (struct iop_pipeline_plan){ .processors = processors,
                                    .config = trial->config,
                                    .needs = { IOP_TREND_TYPES | IOP_BIT(IOP_ALERT), true },
                                    .results = { keep_result, &trial->results } };
    trial->pipeline = iop_pipeline_create(&trial->plan, NULL);
    for (int day = 0; day < days; day++) {
        probe_a_day(trial, day, &random);
        if (restarts || day == days - 1) {
            save(trial);
            assert_true(load(trial, trial->saved.size));
        }
    }
}

static void end_trial(struct trial *trial) {
    iop_pipeline_destroy(trial->pipeline);
    iop_names_destroy(trial->names);
    iop_config_destroy(trial->config);
    iop_buffer_free(&trial->results);
    iop_buffer_free(&trial->saved);
}

TEST(a_restart_each_day_changes_nothing) {
    static const char *const wanted[] = { "\"slow_period\",\"state\":\"resolved\"",
                                          "slow_probe",
                                          "beside job 77",
                                          "version_change",
                                          "\"transient\"",
                                          "\"correlation\"" };
    struct trial steady, restarted;
    run_trial(&steady, 300, false);
    run_trial(&restarted, 300, true);
    for (size_t i = 0; i < IOP_COUNT_OF(wanted); i++)
        assert_non_null(strstr(iop_buffer_text(&steady.results), wanted[i]));
    assert_true(strcmp(iop_buffer_text(&steady.results), iop_buffer_text(&restarted.results)) == 0);
    for (size_t size = 0; size < steady.saved.size; size += 499)
        assert_false(load(&steady, size));
    end_trial(&steady);
    end_trial(&restarted);
}

TEST(the_state_stops_growing) {
    struct trial young, old;
    run_trial(&young, 420, false);
    run_trial(&old, 1260, false);
    assert_in_range(old.saved.size, 1, young.saved.size * 11 / 10);
    end_trial(&young);
    end_trial(&old);
}

TEST(alerts_resolve_when_all_probes_stop) {
    struct trial trial;
    run_trial(&trial, 60, false);
    assert_null(strstr(iop_buffer_text(&trial.results), "\"slow_period\",\"state\":\"resolved\""));
    struct iop_output input = iop_pipeline_input(trial.pipeline);
    iop_time later = BEGINNING + 500 * IOP_DAY;
    iop_pipeline_locate(trial.pipeline, 1000, later);
    iop_emit(&input, IOP_WATERMARK, &(struct iop_watermark){ .time = later });
    assert_non_null(
        strstr(iop_buffer_text(&trial.results), "\"slow_period\",\"state\":\"resolved\""));
    save(&trial);
    assert_in_range(trial.saved.size, 1, 400);
    end_trial(&trial);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_beta_function_has_its_known_values),
        cmocka_unit_test(a_restart_each_day_changes_nothing),
        cmocka_unit_test(the_state_stops_growing),
        cmocka_unit_test(alerts_resolve_when_all_probes_stop),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
