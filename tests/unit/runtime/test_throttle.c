#include "tests/unit/unit.h"

#include "runtime/hpc/lustre_throttle.h"

TEST(a_pattern_matches_one_job_or_user_or_there_is_none) {
    static const struct {
        const char *raw, *job, *pattern;
    } cases[] = {
        { "12", "12", "12" },
        { "12:1001:n1", "12", "12:*" },
        { "12.1001", "12", "12.*" },
        { "12:1001:$(id)", "12", "12:*" },
        { ":1001:login1", NULL, ":1001:*" },
        { "dd.1001", NULL, "dd.1001" },
        { "7.1001", NULL, "7.1001" }, /* a program named 7, and not job 7 */
        { "123:1001:n1", "12", "" },
        { "n1-12", "12", "" },
        { "12[3].head", "12[3]", "" },
        { "*.1001", NULL, "" },
        { "a b.1001", NULL, "" },
        { "a} rate=1 {.1001", NULL, "" },
        { "", NULL, "" },
    };
    for (size_t i = 0; i < IOP_COUNT_OF(cases); i++)
        assert_string_equal(iop_lustre_id_of(cases[i].raw, cases[i].job).text, cases[i].pattern);
}

TEST(an_unsafe_pattern_from_elsewhere_gets_no_lines) {
    static const char *const unsafe[] = { NULL,    "",    "*",    "12*",  ":*",   "::*", "a:*",
                                          "12:*x", "1 2", "12\n", "12';", "$(x)", "{1}" };
    for (size_t i = 0; i < IOP_COUNT_OF(unsafe); i++)
        assert_int_equal(iop_throttle_of(unsafe[i], IOP_ON_ALL_SERVERS).count, 0);
}

TEST(a_rule_has_a_name_that_lustre_takes) {
    static const char *const patterns[] = { "1234567890:*", "123456789012345:*", "dd.1001" };
    for (size_t i = 0; i < IOP_COUNT_OF(patterns); i++) {
        struct iop_throttle throttle = iop_throttle_of(patterns[i], IOP_ON_OSS);
        const char *name = strstr(throttle.item[1].lines, "ost_io.nrs_tbf_rule='start ");
        assert_non_null(name);
        name = strchr(name, ' ') + 1;
        size_t length = strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789_");
        assert_in_range(length, 1, 15);
        assert_int_equal(name[length], ' ');
        iop_throttle_free(&throttle);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_pattern_matches_one_job_or_user_or_there_is_none),
        cmocka_unit_test(an_unsafe_pattern_from_elsewhere_gets_no_lines),
        cmocka_unit_test(a_rule_has_a_name_that_lustre_takes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
