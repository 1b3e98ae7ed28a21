/* How readings become samples, which runtime/series/series.c describes. */
#include "tests/unit/unit.h"

#include "runtime/series/series.h"

#define TWO_TO_32 (UINT64_C(1) << 32)

struct step {
    iop_time time;
    uint64_t bytes, ops; /* a 64-bit and a 32-bit counter */
    enum iop_reading_kind kind;
    bool unsure;
    enum iop_step outcome;
    iop_time t0;
    uint64_t more_bytes, more_ops;
    bool reset;
};

#define READ(time, bytes, ops) time, bytes, ops, IOP_READING_PLAIN, false
#define CUT(time, bytes, ops) time, bytes, ops, IOP_READING_PLAIN, true
#define RESET(time) time, 0, 0, IOP_READING_RESET, false

static void follow(const struct step *steps, size_t count) {
    struct iop_names *names = iop_names_create();
    struct iop_series_set *set = iop_series_create();
    for (const struct step *step = steps; step < steps + count; step++) {
        struct iop_reading reading;
        struct iop_sample sample;
        iop_reading_init(&reading, step->unsure);
        reading.node = iop_intern_text(names, "n1");
        reading.fs = iop_intern_text(names, "work");
        reading.kind = step->kind;
        reading.time = step->time;
        reading.narrow = IOP_BIT(IOP_READ_OPS);
        iop_counters_set(&reading.counters, IOP_READ_BYTES, step->bytes);
        iop_counters_set(&reading.counters, IOP_READ_OPS, step->ops);
        assert_int_equal(iop_series_step(set, &reading, &sample), step->outcome);
        if (step->outcome != IOP_STEP_SAMPLE)
            continue;
        assert_int_equal(sample.t0, step->t0);
        assert_int_equal(sample.counters.value[IOP_READ_BYTES], step->more_bytes);
        assert_int_equal(sample.counters.value[IOP_READ_OPS], step->more_ops);
        assert_int_equal(sample.reset, step->reset);
    }
    iop_series_destroy(set);
    iop_names_destroy(names);
}

TEST(wraps_and_restarts) {
    static const struct step steps[] = {
        { READ(10, 100, TWO_TO_32 - 5), IOP_STEP_NOTHING },
        { READ(20, 150, 3), IOP_STEP_SAMPLE, 10, 50, 8, false },
        { READ(30, 160, 1), IOP_STEP_SAMPLE, 20, 160, 1, true },
        { READ(40, 170, TWO_TO_32 - 1), IOP_STEP_SAMPLE, 30, 10, TWO_TO_32 - 2, false },
        { READ(50, 20, 2), IOP_STEP_SAMPLE, 40, 20, 2, true },
    };
    follow(steps, IOP_COUNT_OF(steps));
}

TEST(a_logged_reset_is_a_reading_of_zero) {
    static const struct step steps[] = {
        { RESET(5), IOP_STEP_NOTHING },   { READ(10, 100, 1), IOP_STEP_SAMPLE, 5, 100, 1, false },
        { RESET(12), IOP_STEP_NOTHING },  { READ(20, 500, 7), IOP_STEP_SAMPLE, 12, 500, 7, false },
        { RESET(15), IOP_STEP_DISORDER },
    };
    follow(steps, IOP_COUNT_OF(steps));
}

TEST(doubtful_readings_change_no_baseline) {
    static const struct step steps[] = {
        { READ(10, 100, 10), IOP_STEP_NOTHING },
        { READ(10, 100, 10), IOP_STEP_NOTHING },
        { READ(10, 90, 10), IOP_STEP_CONFLICT },
        { READ(10, 110, 10), IOP_STEP_DISORDER },
        { READ(9, 80, 8), IOP_STEP_DISORDER },
        { CUT(20, 200, 2), IOP_STEP_CUT },
        { CUT(30, 300, 30), IOP_STEP_SAMPLE, 10, 200, 20, false },
    };
    follow(steps, IOP_COUNT_OF(steps));
}

static enum iop_step step_with_short_cut(struct iop_series_set *set,
                                         const struct iop_reading *reading,
                                         struct iop_sample *sample, int *short_cuts) {
    bool has_risen = false;
    if (!iop_series_step_steady(set, reading, sample, &has_risen))
        return iop_series_step(set, reading, sample);
    assert_int_equal(has_risen, iop_counters_nonzero(&sample->counters) != 0);
    ++*short_cuts;
    return IOP_STEP_SAMPLE;
}

/* A value that is not present means nothing. */
static void clear_absent(struct iop_counters *counters) {
    IOP_EACH_BIT (i, ~counters->present)
        counters->value[i] = 0;
}

TEST(steady_readings_give_what_the_general_path_does) {
    struct iop_names *names = iop_names_create();
    struct iop_series_set *fast = iop_series_create(), *general = iop_series_create();
    struct iop_reading reading = { .node = iop_intern_text(names, "n1"),
                                   .fs = iop_intern_text(names, "work"),
                                   .narrow = IOP_BIT(IOP_READ_OPS),
                                   .time_step = 1 };
    unsigned short seed[3] = { 1 };
    int short_cuts = 0;
    for (int round = 0; round < 20000; round++) {
        struct iop_sample ours = { 0 }, theirs = { 0 };
        uint64_t *value = &reading.counters.value[nrand48(seed) % 8];
        long event = nrand48(seed) % 40;
        *value = event < 15 ? *value + (uint64_t)nrand48(seed) : event < 18 ? *value / 2 : *value;
        *value ^= event == 22 && round % 8 == 0 ? UINT64_MAX << 50 : 0;
        *value &= event > 22 ? IOP_BIT(50) - 1 : UINT64_MAX;
        reading.time += nrand48(seed) % 5 ? 1000 + nrand48(seed) % 60 : nrand48(seed) % 2 * 2500;
        reading.counters.present = nrand48(seed) % 20 ? 0xff : nrand48(seed) % 2 ? 0xfd : 0x3f;
        reading.kind = event == 20   ? IOP_READING_RESET
                       : event == 21 ? IOP_READING_JOB_END
                                     : IOP_READING_PLAIN;
        reading.job = nrand48(seed) % 9 ? NULL : "7";
        reading.unsure = nrand48(seed) % 20 == 0;
        enum iop_step step = step_with_short_cut(fast, &reading, &ours, &short_cuts);
        assert_int_equal(step, iop_series_step(general, &reading, &theirs));
        clear_absent(&ours.counters);
        clear_absent(&theirs.counters);
        if (step == IOP_STEP_SAMPLE)
            assert_memory_equal(&ours, &theirs, sizeof ours);
    }
    assert_in_range(short_cuts, 5000, 19000);
    iop_series_destroy(fast);
    iop_series_destroy(general);
    iop_names_destroy(names);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(wraps_and_restarts),
        cmocka_unit_test(a_logged_reset_is_a_reading_of_zero),
        cmocka_unit_test(doubtful_readings_change_no_baseline),
        cmocka_unit_test(steady_readings_give_what_the_general_path_does),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
