#include "runtime/parsing/job_row.h"

#include "runtime/base/map.h"
#include "runtime/base/scan.h"
#include "runtime/hpc/hostlist.h"
#include "runtime/parsing/slurm_job.h"

#include <inttypes.h>
#include <stdio.h>

/* A job's start and end, from its row. */

struct times {
    struct iop_moment start, end;
    iop_time submit, elapsed; /* IOP_NO_TIME unless they are needed and known */
};

/* Slurm's own sign for no time is 0. */
static int read_time(struct iop_table_reader *reader, unsigned date_column, unsigned column,
                     struct iop_moment *moment, struct iop_error *err) {
    int rc = iop_table_reader_moment(reader, date_column, column, moment, err);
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

static const char *as_written(const struct iop_table_reader *reader, bool start) {
    const char *text = iop_table_reader_cell(reader, start ? IOP_COLUMN_START : IOP_COLUMN_END);
    return text
               ? text
               : iop_table_reader_cell(reader, start ? IOP_COLUMN_START_DATE : IOP_COLUMN_END_DATE);
}

static int settle_repeated_hour(struct iop_table_reader *reader, struct times *times,
                                struct iop_job *job, struct iop_error *err) {
    struct iop_moment submit;
    if (read_time(reader, IOP_COLUMN_SUBMIT, IOP_COLUMN_SUBMIT, &submit, err) == 0)
        times->submit = submit.earlier;
    if (choose(times, job) == 1)
        return 0;
    times->elapsed = parse_elapsed(iop_table_reader_cell(reader, IOP_COLUMN_ELAPSED));
    if (choose(times, job) == 1)
        return 0;
    reader->spelling.is_unclear = true;
    return iop_fail(err,
                    "%s is ambiguous, because that hour repeats when clocks go back; "
                    "run sacct with SLURM_TIME_FORMAT=%%s",
                    as_written(reader, times->start.earlier != times->start.later));
}

/* The times of submission and elapsed tell which of the two autumn hours a local time means. */
static int job_times(struct iop_table_reader *reader, struct iop_job *job, struct iop_error *err) {
    struct times times = { .submit = IOP_NO_TIME, .elapsed = IOP_NO_TIME };
    job->start = job->end = IOP_NO_TIME;
    if (read_time(reader, IOP_COLUMN_START_DATE, IOP_COLUMN_START, &times.start, err) != 0)
        return iop_fail_at(err, "Start");
    if (times.start.earlier == IOP_NO_TIME && !job->partial) /* it has not run */
        return 0;
    if (read_time(reader, IOP_COLUMN_END_DATE, IOP_COLUMN_END, &times.end, err) != 0)
        return iop_fail_at(err, "End");
    size_t meanings = choose(&times, job);
    if (meanings == 0)
        return iop_fail(err, "it ends (%s) before it starts (%s)", as_written(reader, false),
                        as_written(reader, true));
    return meanings == 1 ? 0 : settle_repeated_hour(reader, &times, job, err);
}

/* A job's nodes in one cell, as schedulers, databases and scripts write them. */

/* Each form is made into one of Slurm's host lists, by blanking out all but the names:
 *
 *   n1;n2  ["n1","n2"]  ('n1', 'n2')       scripts
 *   {n1,n2}  {"n[1-2]"}                    PostgreSQL
 *   n1/0*4+n2/0-3,6  (n1:ncpus=4)+(n2:...) PBS's exec_host and exec_vnode
 *   4*n1:4*n2  n1*4 n2*4  n1 4 n2 4        LSF
 */
static void blank_out(char *from, const char *to) {
    memset(from, ' ', (size_t)(to - from));
}

/* A host list cannot begin with a bracket and a letter, or with one that holds a quote. */
static void drop_wrapping(char *list) {
    size_t length = strlen(list);
    if (strcmp(list, "{NULL}") == 0)
        blank_out(list, list + length);
    if (list[0] == '[' && list[length - 1] == ']' && !iop_is_digit(list[1]))
        list[0] = list[length - 1] = ' ';
    for (; *list; list++)
        if (strchr("\"';\n\t{}()", *list))
            *list = ' ';
}

/* In exec_vnode, n1[0] is a part of n1, and no range. */
static void drop_pbs_details(char *list) {
    bool has_vnodes = strchr(list, '=');
    for (char *at = list; *at;) {
        at += strcspn(at, has_vnodes ? "[:+" : "/+");
        char *end = *at == '+' ? at + 1 : at + strcspn(at, "+ ");
        blank_out(at, end);
        at = end;
    }
}

/* A number is a count of slots if a star joins it to a name, or if every name has one after it. */
static void drop_lsf_slots(char *list) {
    for (char *colon = list; (colon = strchr(colon, ':'));)
        *colon = ' ';
    for (char *star = list; (star = strchr(star, '*'));) {
        char *start = star, *end = star + 1 + strspn(star + 1, "0123456789");
        while (start > list && iop_is_digit(start[-1]))
            start--;
        if (start < star && (start == list || strchr(" ,", start[-1])))
            blank_out(start, star + 1);
        else
            blank_out(star, strchr(" ,", *end) ? end : star + 1);
    }
    for (int is_erasing = 0; is_erasing < 2; is_erasing++) {
        size_t words = 0;
        for (char *at = iop_skip_blanks(list); *at; words++) {
            char *end = strchrnul(at, ' ');
            bool is_number = at + strspn(at, "0123456789") == end;
            if (is_number != (words % 2 == 1))
                return;
            if (is_erasing && is_number)
                blank_out(at, end);
            at = iop_skip_blanks(end);
        }
    }
}

static void drop_repeats(struct iop_hosts *hosts) {
    struct iop_map seen = { .borrows_keys = true };
    size_t count = 0;
    IOP_EACH (host, *hosts) {
        if (iop_map_get(&seen, (*host)->text, (*host)->length))
            continue;
        iop_map_put(&seen, (*host)->text, (*host)->length, hosts);
        hosts->item[count++] = *host;
    }
    hosts->count = count;
    iop_map_free(&seen);
}

/* Replaces the contents of `hosts`, which has each node once. It changes the text. */
static int read_node_list(char *list, struct iop_names *names, struct iop_hosts *hosts,
                          struct iop_error *err) {
    bool is_slurms = !strpbrk(list, "\"';\n\t{(/+:* ") && *list != '[';
    if (is_slurms || strcasecmp(list, "None assigned") == 0 || strcmp(list, "(null)") == 0)
        return iop_expand_hostlist(list, names, hosts, err);
    drop_wrapping(list);
    drop_pbs_details(list);
    drop_lsf_slots(list);
    if (iop_expand_hostlist(list, names, hosts, err) != 0)
        return -1;
    drop_repeats(hosts);
    return 0;
}

#define TITLE(text, column) { text, IOP_COLUMN_##column, false }
#define FREE_TEXT(text, column) { text, IOP_COLUMN_##column, true }

/* clang-format off */
const struct iop_title iop_job_titles[] = {
    TITLE("job", JOB), TITLE("id_job", JOB), TITLE("id", JOB),
    TITLE("jobid", SLURM_ID), TITLE("jobidraw", RAW_ID),
    TITLE("alias", ALIAS),
    TITLE("cluster", CLUSTER),
    TITLE("user", USER), TITLE("username", USER), TITLE("id_user", USER),
    TITLE("account", ACCOUNT), TITLE("project", ACCOUNT),
    FREE_TEXT("jobname", NAME), FREE_TEXT("name", NAME),
    TITLE("state", STATE), TITLE("status", STATE),
    TITLE("submit", SUBMIT), TITLE("time_submit", SUBMIT),
    TITLE("start", START), TITLE("starttime", START), TITLE("startdate", START_DATE),
    TITLE("time_start", START),
    TITLE("end", END), TITLE("endtime", END), TITLE("enddate", END_DATE),
    TITLE("time_end", END),
    TITLE("elapsedraw", ELAPSED), TITLE("elapsed", ELAPSED),
    TITLE("nodelist", NODES), TITLE("hosts", NODES), TITLE("exec_host", NODES),
    TITLE("exec_hosts", NODES), TITLE("exec_vnode", NODES), TITLE("nodes", NODES),
    TITLE("node", NODES),
    TITLE("partial", PARTIAL),
    TITLE("partition", PARTITION), TITLE("queue", PARTITION),
    TITLE("qos", QOS),
    TITLE("gpus", GPUS), TITLE("ngpus", GPUS),
    TITLE("alloctres", TRES), TITLE("tres_alloc", TRES),
    FREE_TEXT("comment", UNUSED), FREE_TEXT("admincomment", UNUSED),
    FREE_TEXT("systemcomment", UNUSED), FREE_TEXT("constraints", UNUSED),
    FREE_TEXT("submitline", UNUSED), FREE_TEXT("workdir", UNUSED), FREE_TEXT("extra", UNUSED),
    FREE_TEXT("stdout", UNUSED), FREE_TEXT("stderr", UNUSED), FREE_TEXT("stdin", UNUSED),
    { 0 },
};
/* clang-format on */

/* Where the comma marks decimals, spreadsheets put semicolons between the cells. */
static bool has_thousands_point(const struct iop_table_reader *reader, const char *id,
                                const char *rest) {
    const struct iop_cell_format *spelling = &reader->spelling;
    unsigned mark =
        spelling->given.decimal_mark ? spelling->given.decimal_mark : spelling->seen.decimal_mark;
    return *rest == '.' && iop_mark_is_in_doubt(&(struct iop_cell_format){ 0 }, id) &&
           (mark ? mark == IOP_DECIMAL_COMMA : strcmp(reader->header.delimiter, ";") == 0);
}

/* A spreadsheet takes ids for numbers, and may save 70061 as 70,061 or 7.0061E+04. With one point,
 * an id can be a step's or a task's, so only another scheduler's 70061.0 or 70.061 is changed. */
static const char *id_in(const struct iop_table_reader *reader, unsigned column) {
    char *id = iop_table_reader_cell(reader, column);
    const char *rest = id ? id + strspn(id, "0123456789") : "";
    struct iop_cell_format spelling = { .seen.decimal_mark = IOP_DECIMAL_POINT };
    uint64_t number = 0;
    if (column == IOP_COLUMN_JOB && has_thousands_point(reader, id, rest))
        spelling.seen.decimal_mark = IOP_DECIMAL_COMMA;
    else if (!*rest || strchr("_+eE", *rest) || strcmp(rest, ",0") == 0 ||
             (*rest == '.' && !strpbrk(rest + 1, ".,E") &&
              (column != IOP_COLUMN_JOB || strcmp(rest, ".0") != 0)))
        return id;
    if (iop_read_count(&spelling, id, &number, &(struct iop_error){ "" }) == 0)
        snprintf(id, strlen(id) + 1, "%" PRIu64, number);
    return id;
}

const char *iop_job_row_id(const struct iop_table_reader *reader) {
    const char *id = id_in(reader, IOP_COLUMN_RAW_ID);
    id = id ? id : id_in(reader, IOP_COLUMN_SLURM_ID);
    return id ? id : id_in(reader, IOP_COLUMN_JOB);
}

static bool is_cut(const char *text) {
    return text && text[strlen(text) - 1] == '+';
}

/* Not every dot marks one: PBS has ids such as 17.server. */
static bool is_step(const char *id) {
    static const char *const names[] = { "batch", "extern", "interactive", "TBD" };
    const char *dot = id ? strpbrk(id, ".,") : NULL;
    if (!dot || strchr(id, '['))
        return false;
    for (size_t i = 0; i < IOP_COUNT_OF(names); i++)
        if (strcasecmp(dot + 1, names[i]) == 0)
            return true;
    return is_cut(id) || dot[1 + strspn(dot + 1, "0123456789+")] == '\0';
}

bool iop_job_row_is_step(const struct iop_table_reader *reader) {
    return is_step(id_in(reader, IOP_COLUMN_SLURM_ID)) || is_step(id_in(reader, IOP_COLUMN_RAW_ID));
}

/* sacct ends a value that is too wide for its column with a plus sign. The texts that
 * attribution does not need are kept that way. */
static int check_whole(struct iop_table_reader *reader, const struct iop_job *job,
                       struct iop_error *err) {
    const char *const texts[] = { job->id, job->cluster,
                                  iop_table_reader_cell(reader, IOP_COLUMN_NODES) };
    for (size_t i = 0; i < IOP_COUNT_OF(texts); i++) {
        if (!is_cut(texts[i]))
            continue;
        reader->spelling.is_unclear = true;
        return iop_fail(err, "sacct has cut \"%.60s\" to its column's width; use sacct -P",
                        texts[i]);
    }
    return 0;
}

static int read_nodes(const struct iop_table_reader *reader, struct iop_names *names,
                      struct iop_hosts *hosts, struct iop_job *job, struct iop_error *err) {
    char *list = iop_table_reader_cell(reader, IOP_COLUMN_NODES);
    if (!list || iop_spells_nothing(list))
        return 0;
    if (read_node_list(list, names, hosts, err) != 0)
        return -1;
    job->nodes = (struct iop_list){ hosts->item, hosts->count };
    return 0;
}

/* A site's own column of that title may hold anything, such as the GPUs' type. */
static uint64_t read_gpus(struct iop_table_reader *reader) {
    const char *text = iop_table_reader_cell(reader, IOP_COLUMN_GPUS);
    struct iop_cell_format spelling = reader->spelling;
    uint64_t gpus = 0;
    if (text && iop_read_count(&spelling, text, &gpus, &(struct iop_error){ "" }) == 0 &&
        gpus <= UINT32_MAX)
        return gpus;
    return iop_gpus_in_tres(iop_table_reader_cell(reader, IOP_COLUMN_TRES));
}

int iop_job_row_read(struct iop_table_reader *reader, struct iop_names *names,
                     struct iop_hosts *hosts, struct iop_job *job, struct iop_error *err) {
    const char *known_as = id_in(reader, IOP_COLUMN_SLURM_ID);
    const char *partial = iop_table_reader_cell(reader, IOP_COLUMN_PARTIAL);
    struct iop_job found = { .id = iop_job_row_id(reader),
                             .alias = iop_table_reader_cell(reader, IOP_COLUMN_ALIAS),
                             .cluster = iop_table_reader_cell(reader, IOP_COLUMN_CLUSTER),
                             .user = iop_table_reader_cell(reader, IOP_COLUMN_USER),
                             .account = iop_table_reader_cell(reader, IOP_COLUMN_ACCOUNT),
                             .name = iop_table_reader_cell(reader, IOP_COLUMN_NAME),
                             .state = iop_table_reader_cell(reader, IOP_COLUMN_STATE),
                             .partition = iop_table_reader_cell(reader, IOP_COLUMN_PARTITION),
                             .qos = iop_table_reader_cell(reader, IOP_COLUMN_QOS),
                             .gpus = read_gpus(reader),
                             .partial = partial && strcasecmp(partial, "true") == 0 };
    *job = (struct iop_job){ 0 };
    if (!found.id)
        return iop_fail(err, "the row has no job id");
    if (strlen(found.id) > IOP_NAME_LIMIT && !strchr(found.id, '['))
        return iop_fail(err, "the job id is longer than %d bytes", IOP_NAME_LIMIT);
    if (*found.id == '#')
        return iop_fail(err, "the job id is a spreadsheet's error, %.40s", found.id);
    if (iop_job_row_is_step(reader)) /* its I/O is its job's */
        return 0;
    if (known_as && strcmp(known_as, found.id) != 0 && !is_cut(known_as))
        found.alias = known_as;
    if (job_times(reader, &found, err) != 0)
        return iop_fail_at(err, "job %.40s", found.id);
    if (found.start == IOP_NO_TIME && known_as && strstr(known_as, "_["))
        return 0;
    if (check_whole(reader, &found, err) != 0 || read_nodes(reader, names, hosts, &found, err) != 0)
        return iop_fail_at(err, "job %.40s", found.id);
    *job = found;
    return 0;
}
