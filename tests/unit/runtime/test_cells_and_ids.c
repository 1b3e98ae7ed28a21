/* What the parsers share: counts and times in the cells of tables, and job-id templates. */
#include "tests/unit/unit.h"

#include "runtime/hpc/job_id_templates.h"
#include "runtime/parsing/cell_formats.h"

#include <inttypes.h>
#include <stdio.h>

/* `before` is an earlier cell of the same table, or NULL. */
struct cell_case {
    const char *before, *text, *result;
};

TEST(counts_are_exact_or_refused) {
    static const struct cell_case cases[] = {
        { NULL, "0", "0" },
        { NULL, "9223372036854775807", "9223372036854775807" },
        { NULL, "1,234,567", "1234567" },
        { NULL, "1.234.567,00", "1234567" },
        { NULL, "1 234 567", "1234567" },
        { NULL, "1'234", "1234" },
        { NULL, "12.0", "12" },
        { NULL, "1.234567E+06", "1234567" },
        { "1,000,000", "1,234", "1234" },
        { "1.000.000", "1.234", "1234" },
        { NULL, "1,234", "the , in 1,234 could mark decimals or thousands; give --decimal-mark" },
        { NULL, "12.5",
          "12.5 is not a whole number; save exact counts, or add -o tables.rounded=true" },
        { NULL, "1.2E+09",
          "1.2E+09 may have lost its last digits; save exact counts, or add -o "
          "tables.rounded=true" },
        { NULL, "9223372036854775808", "9223372036854775808 is not below 2^63" },
        { NULL, "12,34,567", "expected a count, got \"12,34,567\"" },
        { NULL, "-1", "expected a count, got \"-1\"" },
        { NULL, "8k", "expected a count, got \"8k\"" },
    };
    for (size_t i = 0; i < IOP_COUNT_OF(cases); i++) {
        struct iop_cell_format format = { 0 };
        struct iop_error result = { "" };
        uint64_t count = 0;
        if (cases[i].before)
            assert_int_equal(iop_read_count(&format, cases[i].before, &count, &result), 0);
        if (iop_read_count(&format, cases[i].text, &count, &result) == 0)
            snprintf(result.text, sizeof result.text, "%" PRIu64, count);
        assert_string_equal(result.text, cases[i].result);
    }
}

TEST(reals_take_either_decimal_mark) {
    static const struct cell_case cases[] = {
        { NULL, "1.5", "1.5" },        { NULL, "-1,5", "-1.5" }, { NULL, "1,234", "1.234" },
        { "2.5", "1,234", "1234" },    { NULL, "12 %", "12" },   { NULL, "1e-3", "0.001" },
        { NULL, "1.234,5", "1234.5" }, { NULL, "inf", "none" },  { NULL, "1e999", "none" },
        { NULL, "0x10", "none" },      { NULL, "", "none" },
    };
    for (size_t i = 0; i < IOP_COUNT_OF(cases); i++) {
        struct iop_cell_format format = { 0 };
        char result[32] = "none";
        double real = 0;
        if (cases[i].before)
            assert_true(iop_read_real(&format, cases[i].before, &real));
        if (iop_read_real(&format, cases[i].text, &real))
            snprintf(result, sizeof result, "%g", real);
        assert_string_equal(result, cases[i].result);
    }
}

TEST(times_have_one_meaning_or_are_refused) {
    static const struct cell_case cases[] = {
        { NULL, "1700000000", "1700000000.000" },
        { NULL, "1700000000.25", "1700000000.250" },
        { NULL, "1700000000250", "1700000000.250" },
        { NULL, "1700000000250000", "1700000000.250" },
        { NULL, "1700000000250000000", "1700000000.250" },
        { NULL, "1,700,000,000", "1700000000.000" },
        { NULL, "2023-11-14T23:13:20+01:00", "1700000000.000" },
        { NULL, "14/11/2023 22:13:20", "1700000000.000" },
        { NULL, "11/14/2023 22:13:20", "1700000000.000" },
        { NULL, "45244.5", "1699963200.000" }, /* a spreadsheet's day */
        { "600", "45244", "45244.000" },       /* but not where seconds count from 0 */
        { NULL, "02/02/2024", "1706832000.000" },
        { "13/01/2024", "01/02/2024", "1706745600.000" },
        { "01/13/2024", "01/02/2024", "1704153600.000" },
        { NULL, "01/02/2024",
          "in 01/02/2024, day and month could be either way round; give --date-order dmy or mdy" },
        { NULL, "14/11/23",
          "in 14/11/23, day and month could be either way round; give --date-order dmy or mdy" },
    };
    assert_int_equal(iop_set_timezone("UTC", &(struct iop_error){ "" }), 0);
    for (size_t i = 0; i < IOP_COUNT_OF(cases); i++) {
        struct iop_cell_format format = { 0 };
        struct iop_error result = { "" };
        struct iop_moment moment;
        if (cases[i].before)
            assert_int_equal(iop_read_moment(&format, cases[i].before, &moment, &result), 0);
        if (iop_read_moment(&format, cases[i].text, &moment, &result) == 0) {
            assert_int_equal(moment.earlier, moment.later);
            snprintf(result.text, sizeof result.text, "%.3f", (double)moment.later / IOP_SECOND);
        }
        assert_string_equal(result.text, cases[i].result);
    }
}

static const char *or_dash(const char *text) {
    return text ? text : "-";
}

TEST(templates_find_job_user_host_and_program) {
    static const struct {
        const char *templates, *id, *result;
    } cases[] = {
        { "%j", "4711", "4711 - - -" },
        { "%j", "cp.1000", "- - - -" },
        { "%j,%e.%u", "cp.1000", "- 1000 - cp" },
        { "%e.%u", "python3.11.1000", "- 1000 - python3.11" },
        { "%j:%u:%H", "4711:1000:c1", "4711 1000 c1 -" },
        { "%j:%u:%H", ":1000:login1", "- 1000 login1 -" },
        { "%j:%u:%H", "4711:1000:c1.example.org", "- - - -" },
        { "%j:%u:%h", "4711:1000:c1.example.org", "4711 1000 c1.example.org -" },
        { "%j.%g.%p", "4711.50.999", "4711 - - -" },
        { "%j%%%*", "4711%anything", "4711 - - -" },
        /* PBS adds its server to the id. */
        { "%j", "4711[3].head", "4711[3] - - -" },
        { "%j.%h", "4711.c1", "4711 - c1 -" },
        /* Lustre cuts ids at 31 bytes, and a number that was cut is another number. */
        { "%e.%u", "a_program_with_a_long_name.1000", "- - - a_program_with_a_long_name" },
        { "%j:%e:%u", "4711:a_program_with_a_very_long", "4711 - - a_program_with_a_very_long" },
    };
    for (size_t i = 0; i < IOP_COUNT_OF(cases); i++) {
        struct iop_origin_texts texts;
        struct iop_origin origin = iop_templates_match(cases[i].templates, cases[i].id, &texts);
        char *result = iop_format("%s %s %s %s", or_dash(origin.job), or_dash(origin.user),
                                  or_dash(origin.host), or_dash(origin.program));
        assert_string_equal(result, cases[i].result);
        free(result);
    }
}

TEST(an_unknown_code_in_a_template_is_named) {
    static const struct {
        const char *templates, *message;
    } cases[] = {
        { "%j:%u:%H, %e.%u, 100%%", "" },
        { "%j.%x", "expected %j, %u, %h, %H, %e, %g, %p or %*, got \"%x\"" },
        { "%j%", "expected %j, %u, %h, %H, %e, %g, %p or %*, got \"%\"" },
    };
    for (size_t i = 0; i < IOP_COUNT_OF(cases); i++) {
        struct iop_error err = { "" };
        int rc = iop_templates_check(cases[i].templates, &err);
        assert_string_equal(err.text, cases[i].message);
        assert_int_equal(rc, *cases[i].message ? -1 : 0);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(counts_are_exact_or_refused),
        cmocka_unit_test(reals_take_either_decimal_mark),
        cmocka_unit_test(times_have_one_meaning_or_are_refused),
        cmocka_unit_test(templates_find_job_user_host_and_program),
        cmocka_unit_test(an_unknown_code_in_a_template_is_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
