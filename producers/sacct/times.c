#include "producers/sacct/times.h"

#include "runtime/util/calendar.h"
#include "runtime/util/scan.h"

static int parse_time(const char *column, const char *text, struct iop_moment *moment,
                      struct iop_error *err) {
    *moment = (struct iop_moment){ IOP_NO_TIME, IOP_NO_TIME };
    if (!text || strcasecmp(text, "Unknown") == 0 || strcasecmp(text, "None") == 0 ||
        strcmp(text, "0") == 0)
        return 0;
    return iop_parse_moment(text, moment, err) == 0 ? 0 : iop_fail_at(err, "%s", column);
}

/* "[D-]hh:mm:ss", "mm:ss" or seconds. Gives IOP_NO_TIME for anything else. */
static iop_time parse_elapsed(const char *text) {
    uint64_t days = 0, seconds = 0, part = 0;
    const char *rest = text ? iop_scan_digits(text, &seconds) : NULL;
    if (rest && *rest == '-') {
        days = seconds;
        rest = iop_scan_digits(rest + 1, &seconds);
    }
    while (rest && *rest == ':') {
        rest = iop_scan_digits(rest + 1, &part);
        seconds = seconds * 60 + part;
    }
    seconds += days * 86400;
    return rest && !*rest && seconds < UINT32_MAX ? (iop_time)seconds * IOP_SECOND : IOP_NO_TIME;
}

/* Counts the meanings that are in order and, if it is known, of the right length. */
static size_t choose(struct iop_moment start, struct iop_moment end, iop_time elapsed,
                     struct iop_job *job) {
    const iop_time starts[] = { start.earlier, start.later }, ends[] = { end.earlier, end.later };
    size_t meanings = 0;
    for (size_t s = 0; s < 1U + (starts[0] != starts[1]); s++) {
        for (size_t e = 0; e < 1U + (ends[0] != ends[1]); e++) {
            bool both = starts[s] != IOP_NO_TIME && ends[e] != IOP_NO_TIME;
            if (both &&
                (ends[e] < starts[s] || (elapsed != IOP_NO_TIME && ends[e] - starts[s] != elapsed)))
                continue;
            job->start = starts[s];
            job->end = ends[e];
            meanings++;
        }
    }
    return meanings;
}

int iop_sacct_times(const char *start, const char *end, const char *elapsed, struct iop_job *job,
                    struct iop_error *err) {
    struct iop_moment first, last;
    if (parse_time("Start", start, &first, err) != 0 || parse_time("End", end, &last, err) != 0)
        return -1;
    size_t meanings = choose(first, last, IOP_NO_TIME, job);
    if (meanings == 0)
        return iop_fail(err, "it ends (%s) before it starts (%s)", end, start);
    if (meanings > 1 && choose(first, last, parse_elapsed(elapsed), job) != 1)
        return iop_fail(err,
                        "%s is ambiguous, because that hour repeats when clocks go back; "
                        "run sacct with SLURM_TIME_FORMAT=%%s",
                        first.earlier != first.later ? start : end);
    return 0;
}
