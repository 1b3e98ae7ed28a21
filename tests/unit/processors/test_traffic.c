/* The running totals of a file system, held against adding up every span at each time. */
#include "processors/profile/traffic.h"
#include "tests/unit/unit.h"
#include "tools/synth/random.h"

enum { SPANS = 400, ASKED = 60, ROUNDS = 5 };

#define ROUND (100 * IOP_SECOND)

static double bytes_between(const struct iop_traffic_span *spans, iop_time from, iop_time to) {
    double bytes = 0;
    for (const struct iop_traffic_span *span = spans; span < spans + SPANS; span++) {
        iop_time inside = IOP_MIN(span->end, to) - IOP_MAX(span->begin, from);
        bytes += span->rate[IOP_TRAFFIC_BYTES] * (double)IOP_MAX(inside, 0) / 1e6;
    }
    return bytes;
}

static double bytes_since(const struct iop_traffic_totals *now,
                          const struct iop_traffic_totals *before) {
    return iop_sum_since(now->sum[IOP_TRAFFIC_BYTES], before->sum[IOP_TRAFFIC_BYTES]);
}

/* Terabytes in the first round must not blur the single bytes of the later ones. */
static void make_spans(struct iop_random *random, struct iop_traffic_span *spans) {
    for (size_t i = 0; i < SPANS; i++) {
        iop_time begin = iop_random_between(random, 0, ROUNDS * ROUND);
        iop_time end = begin + iop_random_scale(random, 1000, 17);
        const double amount[IOP_FLOWS] = { (double)iop_random_scale(random, 1,
                                                                    end < ROUND ? 42 : 4) };
        spans[i] = iop_traffic_span_of(amount, begin, end);
    }
}

TEST(totals_are_right_at_every_time_that_is_asked_for) {
    struct iop_random random = { 7 };
    struct iop_traffic traffic = { 0 };
    struct iop_traffic_span spans[SPANS];
    make_spans(&random, spans);
    for (size_t i = 0; i < SPANS; i++)
        iop_traffic_note(&traffic, spans[i]);
    for (iop_time from = 0; from < ROUNDS * ROUND; from += ROUND) {
        struct iop_traffic_totals before, answers[ASKED];
        iop_time times[ASKED];
        iop_traffic_ask(&traffic, from, &before);
        for (size_t i = 0; i < ASKED; i++) { /* some are asked for twice */
            times[i] = from + iop_random_between(&random, 1, 100) * IOP_SECOND;
            iop_traffic_ask(&traffic, times[i], &answers[i]);
        }
        iop_traffic_advance(&traffic, from + ROUND);
        for (size_t i = 0; i < ASKED; i++) {
            double expected = bytes_between(spans, from, times[i]);
            assert_true(expected > 0);
            assert_true(fabs(bytes_since(&answers[i], &before) / expected - 1) < 1e-11);
        }
    }
    iop_traffic_free(&traffic);
}

TEST(it_knows_when_there_last_was_traffic) {
    struct iop_traffic traffic = { 0 };
    iop_traffic_note(&traffic, iop_traffic_span_of((double[IOP_FLOWS]){ 5 }, 10, 20));
    iop_traffic_note(&traffic, iop_traffic_span_of((double[IOP_FLOWS]){ 0 }, 20, 30));
    iop_traffic_advance(&traffic, 15);
    assert_int_equal(traffic.latest, 15);
    iop_traffic_advance(&traffic, 40);
    assert_int_equal(traffic.latest, 20);
    assert_int_equal(traffic.spans.count, 0);
    iop_traffic_free(&traffic);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(totals_are_right_at_every_time_that_is_asked_for),
        cmocka_unit_test(it_knows_when_there_last_was_traffic),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
