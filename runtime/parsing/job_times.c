#include "runtime/parsing/job_times.h"

#include "runtime/base/scan.h"

struct times {
    struct iop_moment start, end;
    iop_time submit, elapsed; /* IOP_NO_TIME unless they are needed and known */
};

/* Slurm's own sign for no time is 0. */
static int read_time(struct iop_table_reader *table_reader, unsigned date_column, unsigned column,
                     struct iop_moment *moment, struct iop_error *err) {
    int rc = iop_table_reader_moment(table_reader, date_column, column, moment, err);
    if (moment->earlier == 0)
        *moment = (struct iop_moment){ IOP_NO_TIME, IOP_NO_TIME };
    return rc;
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

static bool agrees(const struct times *times, iop_time start, iop_time end) {
    if (start == IOP_NO_TIME || end == IOP_NO_TIME)
        return start >= times->submit;
    return start >= times->submit && end >= start &&
           (times->elapsed == IOP_NO_TIME || end - start == times->elapsed);
}

/* Counts the meanings that agree with all that is known. */
static size_t choose(const struct times *times, struct iop_job *job) {
    const iop_time starts[] = { times->start.earlier, times->start.later };
    const iop_time ends[] = { times->end.earlier, times->end.later };
    size_t meanings = 0;
    for (size_t s = 0; s < 1U + (starts[0] != starts[1]); s++) {
        for (size_t e = 0; e < 1U + (ends[0] != ends[1]); e++) {
            if (!agrees(times, starts[s], ends[e]))
                continue;
            job->start = starts[s];
            job->end = ends[e];
            meanings++;
        }
    }
    return meanings;
}

static const char *as_written(const struct iop_table_reader *table_reader, bool start) {
    const char *text =
        iop_table_reader_cell(table_reader, start ? IOP_COLUMN_START : IOP_COLUMN_END);
    return text ? text
                : iop_table_reader_cell(table_reader,
                                        start ? IOP_COLUMN_START_DATE : IOP_COLUMN_END_DATE);
}

static int settle_repeated_hour(struct iop_table_reader *table_reader, struct times *times,
                                struct iop_job *job, struct iop_error *err) {
    struct iop_moment submit;
    if (read_time(table_reader, IOP_COLUMN_SUBMIT, IOP_COLUMN_SUBMIT, &submit, err) == 0)
        times->submit = submit.earlier;
    if (choose(times, job) == 1)
        return 0;
    times->elapsed = parse_elapsed(iop_table_reader_cell(table_reader, IOP_COLUMN_ELAPSED));
    if (choose(times, job) == 1)
        return 0;
    table_reader->spelling.is_unclear = true;
    return iop_fail(err,
                    "%s is ambiguous, because that hour repeats when clocks go back; "
                    "run sacct with SLURM_TIME_FORMAT=%%s",
                    as_written(table_reader, times->start.earlier != times->start.later));
}

int iop_job_times(struct iop_table_reader *table_reader, struct iop_job *job,
                  struct iop_error *err) {
    struct times times = { .submit = IOP_NO_TIME, .elapsed = IOP_NO_TIME };
    job->start = job->end = IOP_NO_TIME;
    if (read_time(table_reader, IOP_COLUMN_START_DATE, IOP_COLUMN_START, &times.start, err) != 0)
        return iop_fail_at(err, "Start");
    if (times.start.earlier == IOP_NO_TIME && !job->partial) /* it has not run */
        return 0;
    if (read_time(table_reader, IOP_COLUMN_END_DATE, IOP_COLUMN_END, &times.end, err) != 0)
        return iop_fail_at(err, "End");
    size_t meanings = choose(&times, job);
    if (meanings == 0)
        return iop_fail(err, "it ends (%s) before it starts (%s)", as_written(table_reader, false),
                        as_written(table_reader, true));
    return meanings == 1 ? 0 : settle_repeated_hour(table_reader, &times, job, err);
}
