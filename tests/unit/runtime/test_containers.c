#include "tests/unit/unit.h"

#include "runtime/base/heap.h"
#include "runtime/base/map.h"
#include "runtime/base/names.h"
#include "runtime/base/queue.h"
#include "runtime/input/reading_sort.h"
#include "runtime/series/varint.h"
#include "runtime/system/checksum.h"
#include "runtime/system/external_sort.h"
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

TEST(queue_gives_the_least_first_however_orderly_its_input) {
    enum { ITEMS = 200 };
    struct iop_random random = { 4 };
    for (int64_t disorder = 0; disorder < 1000; disorder = 10 * disorder + 1) {
        struct item {
            struct iop_link link;
            int64_t key; /* 0 while it is not queued */
        } items[ITEMS] = { 0 };
        struct iop_queue queue = { 0 };
        for (int64_t step = 1; step < 20000; step++) {
            struct item *item = &items[iop_random_between(&random, 0, ITEMS - 1)];
            int64_t least = INT64_MAX, unseen = 0;
            for (size_t i = 0; i < ITEMS; i++) {
                least = items[i].key ? IOP_MIN(least, items[i].key) : least;
                unseen += items[i].key;
            }
            IOP_EACH_QUEUED (link, queue)
                unseen -= ((struct item *)link)->key;
            assert_int_equal(unseen, 0);
            assert_int_equal(iop_queue_least(&queue), least);
            if (item->key == 0) {
                item->key = step + iop_random_between(&random, 0, disorder);
                iop_queue_add(&queue, (size_t)step % IOP_QUEUE_DOORS, &item->link, item->key);
            } else {
                item = iop_queue_take(&queue, sizeof *item);
                assert_int_equal(item->key, least);
                item->key = 0;
            }
            assert_true(disorder > 0 || queue.runs.count <= IOP_QUEUE_DOORS);
        }
        free(queue.runs.item);
    }
}

TEST(a_text_has_one_name_whatever_came_before_it) {
    enum { TEXTS = 3000 };
    static const struct iop_name *known[TEXTS];
    struct iop_random random = { 5 };
    struct iop_names *names = iop_names_create();
    uint32_t count = 0;
    for (int64_t step = 0, number = 0; step < 50000; step++) {
        number = iop_random_one_in(&random, 9) ? iop_random_between(&random, 0, TEXTS - 1)
                                               : (number + 1) % TEXTS;
        char *text = iop_format("%0*d", (int)(number % IOP_NAME_LIMIT), (int)number);
        const struct iop_name *name = iop_intern_text(names, text);
        assert_string_equal(name->text, text);
        if (known[number])
            assert_ptr_equal(name, known[number]);
        else
            assert_int_equal(name->id, count++);
        known[number] = name;
        free(text);
    }
    iop_names_destroy(names);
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
    struct iop_reading_sort *sorter = iop_reading_sort_create(50000);
    struct iop_error err;
    for (uint64_t line = 0; line < READINGS; line++) {
        struct iop_reading reading;
        iop_reading_init(&reading, false);
        reading.time = iop_random_between(&random, 0, 9999);
        reading.job = line % 21 == 20 ? NULL : &"12345678901234567890"[20 - line % 21];
        iop_counters_set(&reading.counters, IOP_OPENS, (uint64_t)reading.time * 3);
        assert_int_equal(
            iop_reading_sort_add(sorter, &(struct iop_found){ &reading, NULL, "f", line }, &err),
            0);
    }
    for (int pass = 0; pass < 2; pass++) {
        struct seen seen = { 0 };
        assert_int_equal(iop_reading_sort_read(sorter, check_order, &seen, &err), 0);
        assert_int_equal(seen.count, READINGS);
    }
    iop_reading_sort_destroy(sorter);
}

struct parcel {
    int64_t key, number, length;
    unsigned char fill[20000];
};

static int compare_parcels(const void *a, const void *b) {
    return IOP_COMPARE(((const struct parcel *)a)->key, ((const struct parcel *)b)->key);
}

static void add_parcels(struct iop_external_sort *external_sort, struct iop_random *random,
                        int64_t count) {
    static struct parcel parcel;
    for (int64_t i = 0; i < count; i++) {
        parcel.key = iop_random_between(random, 0, 99);
        parcel.number = (int64_t)external_sort->count;
        parcel.length = iop_random_between(random, 1, i % 50 ? 40 : (int64_t)sizeof parcel.fill);
        memset(parcel.fill, (unsigned char)parcel.number, (size_t)parcel.length);
        iop_external_sort_add(external_sort, &parcel,
                              offsetof(struct parcel, fill) + (size_t)parcel.length);
    }
}

static uint64_t count_in_order(struct iop_external_sort_reader *reader) {
    int64_t key = 0, number = -1;
    uint64_t count = 0;
    for (const int64_t *word = NULL; (word = iop_external_sort_next(reader)); count++) {
        assert_true(word[0] > key || (word[0] == key && word[1] > number));
        key = word[0];
        number = word[1];
        assert_int_equal(((const unsigned char *)(word + 3))[word[2] - 1], number % 256);
    }
    iop_external_sort_close(reader);
    return count;
}

/* Some items are larger than a block, and some larger than the memory. */
TEST(external_sort_keeps_equals_in_order_and_has_any_number_of_readers) {
    struct iop_random random = { 4 };
    struct iop_external_sort external_sort = { .compare = compare_parcels, .memory = 15000 };
    struct iop_external_sort_reader none, early, late;
    iop_external_sort_open(&none, &external_sort);
    add_parcels(&external_sort, &random, 10000);
    iop_external_sort_open(&early, &external_sort);
    add_parcels(&external_sort, &random, 5000);
    iop_external_sort_open(&late, &external_sort);
    assert_true(external_sort.scratch.written > 0);
    assert_int_equal(count_in_order(&none), 0);
    assert_int_equal(count_in_order(&late), 15000);
    assert_int_equal(count_in_order(&early), 10000);
    iop_external_sort_free(&external_sort);
}

/* Saved baselines have this form: seven bits to a byte, the lowest first. */
static void check_packed_number(uint64_t number) {
    uint8_t packed[IOP_PACKED_NUMBER] = { 0 };
    const uint8_t *end = iop_pack_number(packed, number), *at = packed;
    uint64_t rest = number;
    for (; rest >= 0x80; rest >>= 7)
        assert_int_equal(*at++, (rest & 0x7f) | 0x80);
    assert_int_equal(*at++, rest);
    assert_ptr_equal(at, end);
    for (const uint8_t *limit = packed; limit <= packed + sizeof packed; limit++) {
        struct iop_unpacker in = { packed, limit };
        assert_int_equal(iop_unpack_number(&in), limit < end ? 0 : number);
        assert_ptr_equal(in.at, limit < end ? NULL : end);
    }
}

TEST(numbers_of_every_length_are_packed) {
    for (unsigned bits = 0; bits < 64; bits++) {
        check_packed_number(IOP_BIT(bits));
        check_packed_number(UINT64_MAX >> bits);
        check_packed_number(UINT64_C(0x9e3779b97f4a7c15) >> bits);
    }
    check_packed_number(0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(map_agrees_with_an_array),
        cmocka_unit_test(heap_gives_the_least_first),
        cmocka_unit_test(queue_gives_the_least_first_however_orderly_its_input),
        cmocka_unit_test(a_text_has_one_name_whatever_came_before_it),
        cmocka_unit_test(checksum_is_that_of_zlib),
        cmocka_unit_test(external_sort_keeps_equals_in_order_and_has_any_number_of_readers),
        cmocka_unit_test(sorter_merges_runs_from_disk),
        cmocka_unit_test(numbers_of_every_length_are_packed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
