/* Reading and writing single values. */
#include "tests/unit/unit.h"

#include "runtime/base/calendar.h"
#include "runtime/hpc/hostlist.h"
#include "runtime/output/text_table.h"
#include "schemas/formats/json.h"
#include "schemas/formats/text.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

TEST(sizes_take_units) {
    static const struct {
        const char *text;
        uint64_t bytes;
    } cases[] = { { "0", 0 },
                  { "4096", 4096 },
                  { "1MiB", 1048576 },
                  { "1M", 1048576 },
                  { "1MB", 1000000 },
                  { "1.5 KiB", 1536 },
                  { "128KiB/s", 131072 },
                  { "4Gbit", 500000000 },
                  { "10Gbit/s", 1250000000 } };
    static const char *const bad[] = { "",     "-1",    "1XB",        "MiB",    "1e9",
                                       "0x10", "1.2.3", "9999999PiB", "5 Gb/s", "5Mib/s" };
    struct iop_error err;
    uint64_t bytes = 0;
    for (size_t i = 0; i < IOP_COUNT_OF(cases); i++) {
        assert_int_equal(iop_parse_size(cases[i].text, &bytes, &err), 0);
        assert_int_equal(bytes, cases[i].bytes);
    }
    for (size_t i = 0; i < IOP_COUNT_OF(bad); i++)
        assert_int_equal(iop_parse_size(bad[i], &bytes, &err), -1);
}

TEST(durations_take_units) {
    static const struct {
        const char *text;
        iop_time length;
    } cases[] = { { "0", 0 },         { "200ms", 200000 },          { "90", 90 * IOP_SECOND },
                  { "0.5s", 500000 }, { "1h30m", 90 * IOP_MINUTE }, { "14d", 14 * IOP_DAY } };
    static const char *const bad[] = { "", "-5s", "5x", "s", "1h30", "99999999d" };
    struct iop_error err;
    iop_time length = 0;
    for (size_t i = 0; i < IOP_COUNT_OF(cases); i++) {
        assert_int_equal(iop_parse_duration(cases[i].text, &length, &err), 0);
        assert_int_equal(length, cases[i].length);
    }
    for (size_t i = 0; i < IOP_COUNT_OF(bad); i++)
        assert_int_equal(iop_parse_duration(bad[i], &length, &err), -1);
}

TEST(local_times_have_one_meaning_or_two_or_none) {
    static const struct {
        const char *text;
        int64_t earlier, later;
    } cases[] = { { "1700000000", 1700000000, 1700000000 },
                  { "2024-01-15T12:00:00", 1705316400, 1705316400 },
                  { "2024-07-15 12:00", 1721037600, 1721037600 },
                  { "15.07.2024 12:00:00", 1721037600, 1721037600 },
                  { "2024-07-15T12:00:00Z", 1721044800, 1721044800 },
                  { "2024-07-15T12:00:00-0500", 1721062800, 1721062800 },
                  { "2024-10-27T02:30:00", 1729989000, 1729992600 } };
    static const char *const bad[] = { "2024-03-31T02:30:00", "2024-02-30T00:00:00", "01/02/2024",
                                       "2024-07-15T25:00:00", "1700000000000",       "soon" };
    struct iop_error err;
    struct iop_moment moment;
    assert_int_equal(iop_set_timezone("Europe/Berlin", &err), 0);
    for (size_t i = 0; i < IOP_COUNT_OF(cases); i++) {
        assert_int_equal(iop_parse_moment(cases[i].text, &moment, &err), 0);
        assert_int_equal(moment.earlier, cases[i].earlier * IOP_SECOND);
        assert_int_equal(moment.later, cases[i].later * IOP_SECOND);
    }
    for (size_t i = 0; i < IOP_COUNT_OF(bad); i++)
        assert_int_equal(iop_parse_moment(bad[i], &moment, &err), -1);
    assert_int_equal(iop_set_timezone("-05:30", &err), 0);
    assert_string_equal(iop_zoned_time_label(IOP_DAY).text, "1970-01-01 18:30:00 -0530");
    assert_int_equal(iop_set_timezone("Europe/Atlantis", &err), -1);
}

TEST(host_lists_expand) {
    static const struct {
        const char *list, *result;
    } cases[] = {
        { "n[8-10]", "n8 n9 n10 " },
        { "n[098-100],gpu3", "n098 n099 n100 gpu3 " },
        { "r[1-2]n[01,07]-ib", "r1n01-ib r1n07-ib r2n01-ib r2n07-ib " },
        { "None assigned", "" },
        { "(null)", "" },
        { "a, b c", "a b c " },
        { "n[1,3-4]x[9]", "n1x9 n3x9 n4x9 " },
        { "n[1,a]", "bad host list \"n[1,a]\": brackets hold only numbers and ranges" },
        { "n[1-", "bad host list \"n[1-\": a bracket is not closed" },
        { "n1]", "bad host list \"n1]\": a bracket is not opened" },
        { "n[5-2]", "bad host list \"n[5-2]\": a range runs backward" },
        { "n[]", "bad host list \"n[]\": brackets hold only numbers and ranges" },
        { "n[0-999][0-999]", "bad host list \"n[0-999][0-999]\": it has more than 500000 hosts" },
    };
    struct iop_names *names = iop_names_create();
    struct iop_hosts hosts = { 0 };
    struct iop_error err;
    for (size_t i = 0; i < IOP_COUNT_OF(cases); i++) {
        struct iop_buffer result = { 0 };
        if (iop_expand_hostlist(cases[i].list, names, &hosts, &err) != 0)
            iop_buffer_puts(&result, err.text);
        IOP_EACH (host, hosts)
            iop_buffer_printf(&result, "%s ", (*host)->text);
        assert_string_equal(iop_buffer_text(&result), cases[i].result);
        iop_buffer_free(&result);
    }
    free(hosts.item);
    iop_names_destroy(names);
}

TEST(reals_have_twelve_digits) {
    static const struct {
        double real;
        const char *text;
    } cases[] = { { 0, "0" },
                  { 1, "1" },
                  { 0.25, "0.25" },
                  { 1 / 3.0, "0.333333333333" },
                  { 1 - 1e-15, "1" },
                  { 0.000123, "0.000123" },
                  { 1.5e-9, "1.5e-09" },
                  { 123456789012345.0, "123456789012345" },
                  { -2.5, "-2.5" } };
    for (size_t i = 0; i < IOP_COUNT_OF(cases); i++) {
        struct iop_buffer out = { 0 };
        iop_write_real(&out, cases[i].real);
        assert_string_equal(iop_buffer_text(&out), cases[i].text);
        iop_buffer_free(&out);
    }
}

static void check_count(uint64_t count) {
    char ours[IOP_NUMBER_ROOM], theirs[IOP_NUMBER_ROOM];
    *iop_spell_count(ours, count) = '\0';
    snprintf(theirs, sizeof theirs, "%" PRIu64, count);
    assert_string_equal(ours, theirs);
}

TEST(counts_are_spelled_as_printf_does) {
    for (uint64_t part = 0; part < 10000; part++)
        check_count(part * 10000 + (9999 - part));
    for (uint64_t power = 1; power <= UINT64_MAX / 10; power *= 10) {
        check_count(power - 1);
        check_count(power * 10);
        check_count(power * 10 + 1);
    }
    check_count(UINT64_MAX);
}

/* The numbers have at most twelve digits, so nothing depends on how a half is rounded. */
TEST(reals_are_spelled_as_printf_does) {
    static const double digits[] = { 1, 1.00000000001, 1.00000001, 1.0203, 9.87654321098, 9.9999 };
    for (int exponent = -6; exponent < 12; exponent++) {
        for (size_t i = 0; i < IOP_COUNT_OF(digits); i++) {
            char ours[IOP_NUMBER_ROOM], theirs[IOP_NUMBER_ROOM];
            double real = digits[i] * pow(10, exponent);
            *iop_spell_real(ours, real) = '\0';
            int end = snprintf(theirs, sizeof theirs, "%#.*f", 11 - exponent, real);
            while (theirs[end - 1] == '0')
                end--;
            theirs[end - (theirs[end - 1] == '.')] = '\0';
            assert_string_equal(ours, theirs);
        }
    }
}

TEST(text_stays_text) {
    static const struct {
        const char *text, *json, *csv;
    } cases[] = {
        { "caf\xc3\xa9", "\"caf\xc3\xa9\"", "caf\xc3\xa9" },
        { "caf\xc3", "\"caf\\\\xc3\"", "caf\\xc3" },
        { "\xed\xa0\x80", "\"\\\\xed\\\\xa0\\\\x80\"", "\\xed\\xa0\\x80" },
        { "a,\"b\"", "\"a,\\\"b\\\"\"", "\"a,\"\"b\"\"\"" },
        { "\x1b[2J\n", "\"\\u001b[2J\\u000a\"", "\\x1b[2J\\x0a" },
        { "\xc2\x9b", "\"\\u009b\"", "\\xc2\\x9b" },
        { "\xe2\x80\xae\xe2\x80\xac", "\"\xe2\x80\xae\xe2\x80\xac\"",
          "\\xe2\\x80\\xae\\xe2\\x80\\xac" },
        { "=1+1", "\"=1+1\"", "'=1+1" },
    };
    for (size_t i = 0; i < IOP_COUNT_OF(cases); i++) {
        struct iop_buffer json = { 0 }, csv = { 0 };
        iop_json_string(&json, cases[i].text);
        iop_write_csv(&csv, iop_text_value(cases[i].text));
        assert_string_equal(iop_buffer_text(&json), cases[i].json);
        assert_string_equal(iop_buffer_text(&csv), cases[i].csv);
        iop_buffer_free(&json);
        iop_buffer_free(&csv);
    }
}

TEST(a_table_goes_by_the_columns_of_a_terminal) {
    struct iop_text_table table = { 0 };
    struct iop_buffer out = { 0 };
    iop_text_table_start(&table, (const char *[]){ "NAME", "N", NULL });
    static const char *const names[] = { "日本", "e\u0301", "日本語ジョブ" };
    for (size_t i = 0; i < IOP_COUNT_OF(names); i++) {
        iop_text_short_cell(&table, names[i], 6);
        iop_text_cell(&table, "1");
    }
    iop_text_table_flush(&table, &out);
    assert_string_equal(iop_buffer_text(&out), "NAME   N\n日本   1\ne\u0301      1\n日本~  1\n");
    iop_text_table_free(&table);
    iop_buffer_free(&out);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(sizes_take_units),
        cmocka_unit_test(durations_take_units),
        cmocka_unit_test(local_times_have_one_meaning_or_two_or_none),
        cmocka_unit_test(host_lists_expand),
        cmocka_unit_test(reals_have_twelve_digits),
        cmocka_unit_test(counts_are_spelled_as_printf_does),
        cmocka_unit_test(reals_are_spelled_as_printf_does),
        cmocka_unit_test(text_stays_text),
        cmocka_unit_test(a_table_goes_by_the_columns_of_a_terminal),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
