#include "tests/unit/unit.h"

#include "runtime/files/sorter.h"
#include "runtime/util/checksum.h"
#include "runtime/util/heap.h"
#include "runtime/util/map.h"
#include "runtime/util/names.h"
#include "tools/synth/random.h"

TEST(map_agrees_with_an_array) {
    enum { KEYS = 300 };
    struct iop_random random = { 1 };
    struct iop_map map = { 0 };
    bool present[KEYS] = { 0 };
    for (int step = 0; step < 20000; step++) {
        int64_t key = iop_random_between(&random, 0, KEYS - 1);
        assert_ptr_equal(iop_map_get(&map, &key, sizeof key), present[key] ? &present[key] : NULL);
        present[key] = iop_random_one_in(&random, 2);
        if (present[key])
            iop_map_put(&map, &key, sizeof key, &present[key]);
        else
            iop_map_remove(&map, &key, sizeof key);
    }
    iop_map_free(&map);
}

TEST(heap_gives_the_least_first) {
    struct iop_random random = { 2 };
    struct iop_heap heap = { 0 };
    size_t popped = 0;
    for (int i = 0; i < 1000; i++)
        iop_heap_push(&heap, (struct iop_heap_entry){ .key = iop_random_between(&random, 0, 500) });
    for (int64_t last = 0; heap.count > 0;) {
        assert_true(iop_heap_least(&heap) >= last);
        last = iop_heap_least(&heap);
        if (iop_random_one_in(&random, 2))
            iop_heap_postpone(&heap, last + iop_random_between(&random, 0, 99));
        else
            popped += iop_heap_pop(&heap).key == last;
    }
    assert_int_equal(popped, 1000);
    free(heap.item);
}

TEST(checksum_is_that_of_zlib) {
    assert_int_equal(iop_checksum("123456789", 9), 0xcbf43926);
}

struct seen {
    iop_time last;
    uint64_t count;
};

static int check_order(void *context, const struct iop_found *found, struct iop_error *err) {
    struct seen *seen = context;
    const struct iop_reading *reading = found->reading;
    (void)err;
    assert_true(reading->time >= seen->last);
    assert_int_equal(reading->counters.value[IOP_OPENS], reading->time * 3);
    assert_int_equal(reading->job ? strlen(reading->job) : 20, found->line % 21);
    seen->last = reading->time;
    seen->count++;
    return 0;
}

/* Enough for many runs, most of them in the temporary file. */
TEST(sorter_merges_runs_from_disk) {
    enum { READINGS = 40000 };
    struct iop_random random = { 3 };
    struct iop_sorter *sorter = iop_sorter_create(50000);
    struct iop_error err;
    for (uint64_t line = 0; line < READINGS; line++) {
        struct iop_reading reading;
        iop_reading_init(&reading, false);
        reading.time = iop_random_between(&random, 0, 9999);
        reading.job = line % 21 == 20 ? NULL : &"12345678901234567890"[20 - line % 21];
        iop_counters_set(&reading.counters, IOP_OPENS, (uint64_t)reading.time * 3);
        assert_int_equal(
            iop_sorter_add(sorter, &(struct iop_found){ &reading, NULL, "f", line }, &err), 0);
    }
    for (int pass = 0; pass < 2; pass++) {
        struct seen seen = { 0 };
        assert_int_equal(iop_sorter_read(sorter, check_order, &seen, &err), 0);
        assert_int_equal(seen.count, READINGS);
    }
    iop_sorter_destroy(sorter);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(map_agrees_with_an_array),
        cmocka_unit_test(heap_gives_the_least_first),
        cmocka_unit_test(checksum_is_that_of_zlib),
        cmocka_unit_test(sorter_merges_runs_from_disk),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
