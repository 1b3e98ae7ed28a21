/* Made-up histories go on until the file system is full. A forecast is made from their beginning,
 * and is compared with that day. */
#include "runtime/trends/forecast.h"
#include "tests/unit/unit.h"
#include "tools/synth/random.h"

#include <math.h>

#define START (19000 * IOP_DAY)

enum { HISTORIES = 200, LAST_DAY = 1600, SEED = 2027 };

/* Amounts are in percent of the capacity. */
enum purging { NO_PURGES, ONE_PURGE, REGULAR, IRREGULAR, TO_A_LEVEL, BY_FRACTION };

struct kind {
    const char *name;
    enum purging purging;
    bool grows;
    double walk,
        noise; /* the highest deviations of a day: those that last, and those that do not */
    bool speeds_up;
};

static double between(struct iop_random *random, double low, double high) {
    return low + (high - low) * (double)iop_random_between(random, 0, 1000000) / 1e6;
}

static double normal(struct iop_random *random) {
    double sum = 0;
    for (int i = 0; i < 12; i++)
        sum += between(random, -0.5, 0.5);
    return sum;
}

static void add(struct iop_usage_history *history, int day, double used, double capacity) {
    struct iop_counters levels = { 0 };
    iop_counters_set(&levels, IOP_BYTES_USED, (uint64_t)(fmax(used, 0) * 1e12));
    iop_counters_set(&levels, IOP_BYTES_TOTAL, (uint64_t)(capacity * 1e12));
    iop_usage_add(history, START + day * IOP_DAY + 23 * IOP_HOUR, &levels);
}

/* Gives the day on which it is full, or LAST_DAY. One day in twenty has no gauge. */
static int play(const struct kind *kind, struct iop_random *random, int known_days,
                struct iop_usage_history *history) {
    double net = kind->grows ? between(random, 0.08, 0.25) : 0;
    double used = between(random, 50, 80) - net * known_days / 1.5;
    double purged = kind->purging >= REGULAR ? between(random, 0.1, 0.4) : 0, level = used;
    double walk = between(random, 0, kind->walk), noise = between(random, 0, kind->noise);
    int period = (int)iop_random_between(random, 7, 35);
    int last = 0,
        next = (int)iop_random_between(random, 1, kind->purging == ONE_PURGE ? known_days : period);
    int change = kind->speeds_up ? known_days - (int)iop_random_between(random, 45, 90) : 0;
    used += kind->speeds_up ? net * change / 1.5 : 0;
    for (int day = 0; day < LAST_DAY; day++) {
        used += (day < change ? 0 : net) + purged + walk * normal(random);
        if (day == next && kind->purging != NO_PURGES) {
            used -= kind->purging == ONE_PURGE     ? used * between(random, 0.1, 0.4)
                    : kind->purging == TO_A_LEVEL  ? used - level
                    : kind->purging == BY_FRACTION ? used * purged * (day - last) / level
                                                   : purged * period * between(random, 0.7, 1.3);
            last = day;
            next += kind->purging == ONE_PURGE ? LAST_DAY
                    : kind->purging == REGULAR ? period
                                               : (int)lround(period * between(random, 0.5, 1.5));
        }
        double seen = used + noise * normal(random) + (day % 7 < 2 ? -noise : 0);
        if (seen >= 100)
            return day;
        if (day < known_days && !iop_random_one_in(random, 20))
            add(history, day, seen, 100);
    }
    return LAST_DAY;
}

struct score {
    int histories, dated, in_range, narrow;
};

static struct score score_of(const struct kind *kind) {
    struct iop_random random = { SEED };
    struct score score = { 0 };
    while (score.histories < HISTORIES) {
        struct iop_usage_history history = { 0 };
        int known_days = (int)iop_random_between(&random, 120, 300);
        int full = play(kind, &random, known_days, &history);
        struct iop_forecast forecast = iop_forecast_of(&history, IOP_SPACE);
        iop_time truth = START + full * IOP_DAY + 23 * IOP_HOUR;
        iop_usage_free(&history);
        if (full < known_days)
            continue;
        score.histories++;
        if (forecast.outlook != IOP_WILL_FILL)
            continue;
        bool is_open = forecast.latest == IOP_NO_TIME;
        score.dated++;
        score.in_range += truth >= forecast.earliest && (is_open || truth <= forecast.latest);
        score.narrow +=
            !is_open && forecast.latest - forecast.earliest <= 2 * (truth - forecast.time);
    }
    print_message("%s: %d of %d have a date, %d in range, %d narrow\n", kind->name, score.dated,
                  score.histories, score.in_range, score.narrow);
    return score;
}

/* A forecast that seldom gave a date, or gave a very wide range, would be right and of no use. */
TEST(test_the_true_date_is_in_the_range_nine_times_in_ten) {
    static const struct kind kinds[] = {
        { "steady", NO_PURGES, true, 0, 0.5, false },
        { "wandering", NO_PURGES, true, 0.3, 0.3, false },
        { "speeding up", NO_PURGES, true, 0.1, 0.1, true },
        { "one purge", ONE_PURGE, true, 0.2, 0.3, false },
        { "regular purges", REGULAR, true, 0.2, 0.2, false },
        { "irregular purges", IRREGULAR, true, 0.2, 0.2, false },
    };
    for (const struct kind *kind = kinds; kind < kinds + IOP_COUNT_OF(kinds); kind++) {
        struct score score = score_of(kind);
        assert_true(score.dated >= 0.6 * HISTORIES);
        assert_true(score.in_range >= 0.9 * score.dated);
        assert_true(kind->purging == ONE_PURGE || score.narrow >= score.dated / 2);
    }
}

TEST(test_flat_usage_gives_no_date) {
    static const struct kind kinds[] = {
        { "constant", NO_PURGES, false, 0, 0, false },
        { "noisy", NO_PURGES, false, 0, 2, false },
        { "purged once", ONE_PURGE, false, 0, 1, false },
        { "purged to a level", TO_A_LEVEL, false, 0.2, 0.3, false },
        { "purged by a fraction", BY_FRACTION, false, 0.2, 0.3, false },
    };
    for (const struct kind *kind = kinds; kind < kinds + IOP_COUNT_OF(kinds); kind++)
        assert_true(score_of(kind).dated <= (kind->purging > ONE_PURGE ? HISTORIES / 100 : 0));
    /* A random walk does rise for months now and then. */
    assert_true(
        score_of(&(struct kind){ "random walk", NO_PURGES, false, 0.5, 0.3, false }).dated <=
        HISTORIES / 40);
}

TEST(test_missing_targets_are_no_purge_and_new_ones_add_room) {
    struct iop_usage_history history = { 0 };
    for (int day = 0; day <= 100; day++) {
        double heard = day % 20 == 0 && day > 0 ? 0.5 : 1;
        add(&history, day, heard * (10 + 0.5 * day), heard * (day < 90 ? 100 : 200));
        if (day == 27)
            assert_int_equal(iop_forecast_of(&history, IOP_SPACE).outlook, IOP_TOO_SHORT);
    }
    struct iop_forecast forecast = iop_forecast_of(&history, IOP_SPACE);
    assert_int_equal(forecast.outlook, IOP_WILL_FILL);
    assert_in_range((forecast.date - START) / IOP_DAY, 377, 383);
    assert_int_equal(iop_forecast_of(&history, IOP_INODES).time, IOP_NO_TIME);
    iop_usage_free(&history);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_the_true_date_is_in_the_range_nine_times_in_ten),
        cmocka_unit_test(test_flat_usage_gives_no_date),
        cmocka_unit_test(test_missing_targets_are_no_purge_and_new_ones_add_room),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
