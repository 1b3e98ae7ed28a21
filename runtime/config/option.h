/* An option table says once what a setting is called, what it takes, its default and its meaning.
 * The host validates, fills in and documents from it. */
#ifndef IOP_RUNTIME_CONFIG_OPTION_H
#define IOP_RUNTIME_CONFIG_OPTION_H

#include "runtime/base/error.h"
#include "schemas/records/input.h"

#include <stddef.h>
#include <stdint.h>

/* In March 1973, when seconds since 1970 got their ninth digit. */
#define IOP_PLAUSIBLE_TIME ((iop_time)100000000 * 1000000)

enum iop_option_type {
    IOP_OPT_TEXT,     /* const char *, which outlives the instance */
    IOP_OPT_FLAG,     /* bool */
    IOP_OPT_COUNT,    /* uint64_t */
    IOP_OPT_SIZE,     /* uint64_t, in bytes */
    IOP_OPT_DURATION, /* iop_time */
    IOP_OPT_TIME,     /* iop_time; IOP_NO_TIME if it is not given */
    IOP_OPT_REAL,     /* double, above zero */
    IOP_OPT_AMOUNT,   /* double: a number, share, size or rate, or a duration in seconds */
    IOP_OPT_CHOICE,   /* unsigned, an index into `choices` */
};

/* A table ends with an entry without a name. */
struct iop_option {
    const char *name;
    enum iop_option_type type;
    size_t offset;
    const char *fallback; /* the default, as a user would write it; without one, zero */
    const char *help;
    uint64_t min, max;          /* of a count, size or duration; a max of 0 is no limit */
    const char *const *choices; /* ends with NULL */
    int (*check)(const char *text, struct iop_error *err); /* of a text; may be NULL */
    bool is_secret;                                        /* though its name does not say so */
};

/* The usual start of an entry: the option is named after its member. */
#define IOP_OPTION(owner, member, kind) \
    .name = #member, .type = IOP_OPT_##kind, .offset = offsetof(struct owner, member)

/* Sets the option in the struct at `base`. */
int iop_option_parse(const struct iop_option *option, const char *text, void *base,
                     struct iop_error *err);

/* The value of an IOP_OPT_TIME: a date, or else a time of day or a duration back from `now`. */
int iop_parse_time(const char *text, iop_time now, iop_time *time, struct iop_error *err);

/* Fails if a time was written as a number that is too short to be meant as seconds since 1970. */
int iop_refuse_short_number(const char *text, iop_time time, struct iop_error *err);

/* For the question who it was at some moment. Here 1320 is a time of day too. */
int iop_parse_typed_moment(const char *text, iop_time now, iop_time *time, struct iop_error *err);

/* NULL if there is none. */
const struct iop_option *iop_option_named(const struct iop_option *options, const char *name);

/* A placeholder for help texts, such as "DURATION". */
const char *iop_option_kind(const struct iop_option *option);

#endif
