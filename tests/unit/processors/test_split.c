/* How one sample of 100 seconds is divided among the runs that overlap it. */
#include "processors/attribute/split.h"
#include "tests/unit/unit.h"

enum { MOST = 3 };

static const struct row {
    enum iop_strategy strategy;
    uint64_t bytes;
    struct {
        iop_time begin, end;
        uint64_t gets;
    } run[MOST];
    uint64_t unattributed;
} rows[] = {
    { IOP_WEIGHTED, 1000, { { 0 } }, 1000 },
    { IOP_WEIGHTED, 1000, { { 0, 100, 1000 } }, 0 },
    { IOP_WEIGHTED, 1000, { { 90, 100, 1000 } }, 0 },
    { IOP_WEIGHTED, 1000, { { 0, 10, 250 }, { 70, 100, 750 } }, 0 },
    { IOP_WEIGHTED, 1000, { { 0, 100, 333 }, { 0, 100, 334 }, { 0, 100, 333 } }, 0 },
    { IOP_WEIGHTED, 1, { { 0, 100, 1 }, { 0, 100, 0 } }, 0 },
    { IOP_WEIGHTED, INT64_MAX, { { 0, 50, UINT64_C(1) << 62 }, { 50, 100, INT64_MAX / 2 } }, 0 },
    { IOP_LINEAR, 1000, { { 90, 100, 100 } }, 900 },
    { IOP_LINEAR, 1000, { { 0, 10, 100 }, { 70, 100, 300 } }, 600 },
    { IOP_LINEAR, 900, { { 0, 100, 600 }, { 50, 100, 300 } }, 0 },
    { IOP_SIMPLE, 1000, { { 0, 99, 0 } }, 1000 },
    { IOP_SIMPLE, 1000, { { 0, 90, 0 }, { 90, 100, 1000 } }, 0 },
    { IOP_SIMPLE, 1000, { { 0, 100, 500 }, { 90, 100, 500 } }, 0 },
    { IOP_DISCARD, 1000, { { 90, 100, 1000 } }, 0 },
    { IOP_DISCARD, 1000, { { 0, 10, 0 }, { 70, 100, 0 } }, 1000 },
    { IOP_DOUBLE, 1000, { { 0, 10, 1000 }, { 70, 100, 1000 } }, 0 },
};

TEST(test_each_row) {
    for (const struct row *row = rows; row < rows + IOP_COUNT_OF(rows); row++) {
        struct iop_sample sample = { .t1 = 100 };
        struct iop_share shares[MOST];
        struct iop_counters parts[MOST + 1];
        size_t count = 0;
        iop_counters_set(&sample.counters, IOP_WRITE_BYTES, row->bytes);
        for (; count < MOST && row->run[count].end; count++)
            shares[count] =
                (struct iop_share){ .begin = row->run[count].begin, .end = row->run[count].end };
        const struct iop_counters *rest = iop_split(row->strategy, &sample, shares, count, parts);
        if ((rest ? rest->value[IOP_WRITE_BYTES] : 0) != row->unattributed)
            fail_msg("row %td: the unattributed part is wrong", row - rows);
        for (size_t i = 0; i < count; i++) {
            if (shares[i].counters->value[IOP_WRITE_BYTES] != row->run[i].gets)
                fail_msg("row %td: the part of run %zu is wrong", row - rows, i);
            assert_false(iop_counters_has(shares[i].counters, IOP_READ_BYTES));
        }
    }
}

int main(void) {
    const struct CMUnitTest tests[] = { cmocka_unit_test(test_each_row) };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
