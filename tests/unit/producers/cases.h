/* Rows of input text, each with what a producer must make of it. test_parsers.c runs them.
 *
 * `gives` has one line for each record and each failure, in order. A record's line has its type and
 * those of its JSON fields that matter, as in "reading fs=work meta.mkdir=3". A failure's line has
 * its kind, the number of the input's line or "end", and the whole message, as in "skip 2: why". */
#ifndef IOP_TESTS_UNIT_PRODUCERS_CASES_H
#define IOP_TESTS_UNIT_PRODUCERS_CASES_H

struct parser_case {
    const char *producer, *name;
    /* A line "==> PATH <==" begins another part, and a line "---" another live read. */
    const char *text;
    const char *gives;
    const char *setting; /* "SECTION.KEY=VALUE", or NULL */
};

/* Each ends with a row of zeros. */
extern const struct parser_case counter_cases[], job_cases[], trace_and_probe_cases[];

#endif
