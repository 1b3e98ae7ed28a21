#include "runtime/parsing/job_row.h"

#include "runtime/base/scan.h"
#include "runtime/parsing/job_times.h"
#include "runtime/parsing/node_list.h"

#include <inttypes.h>
#include <stdio.h>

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
    FREE_TEXT("comment", UNUSED), FREE_TEXT("admincomment", UNUSED),
    FREE_TEXT("systemcomment", UNUSED), FREE_TEXT("constraints", UNUSED),
    FREE_TEXT("submitline", UNUSED), FREE_TEXT("workdir", UNUSED), FREE_TEXT("extra", UNUSED),
    FREE_TEXT("stdout", UNUSED), FREE_TEXT("stderr", UNUSED), FREE_TEXT("stdin", UNUSED),
    { 0 },
};
/* clang-format on */

/* Where the comma marks decimals, spreadsheets put semicolons between the cells. */
static bool has_thousands_point(const struct iop_table_reader *table_reader, const char *id,
                                const char *rest) {
    const struct iop_cell_format *spelling = &table_reader->spelling;
    unsigned mark =
        spelling->given.decimal_mark ? spelling->given.decimal_mark : spelling->seen.decimal_mark;
    return *rest == '.' && iop_mark_is_in_doubt(&(struct iop_cell_format){ 0 }, id) &&
           (mark ? mark == IOP_DECIMAL_COMMA : strcmp(table_reader->layout.delimiter, ";") == 0);
}

/* A spreadsheet takes ids for numbers, and may save 70061 as 70,061 or 7.0061E+04. With one point,
 * an id can be a step's or a task's, so only another scheduler's 70061.0 or 70.061 is changed. */
static const char *id_in(const struct iop_table_reader *table_reader, unsigned column) {
    char *id = iop_table_reader_cell(table_reader, column);
    const char *rest = id ? id + strspn(id, "0123456789") : "";
    struct iop_cell_format spelling = { .seen.decimal_mark = IOP_DECIMAL_POINT };
    uint64_t number = 0;
    if (column == IOP_COLUMN_JOB && has_thousands_point(table_reader, id, rest))
        spelling.seen.decimal_mark = IOP_DECIMAL_COMMA;
    else if (!*rest || strchr("_+eE", *rest) || strcmp(rest, ",0") == 0 ||
             (*rest == '.' && !strpbrk(rest + 1, ".,E") &&
              (column != IOP_COLUMN_JOB || strcmp(rest, ".0") != 0)))
        return id;
    if (iop_read_count(&spelling, id, &number, &(struct iop_error){ "" }) == 0)
        snprintf(id, strlen(id) + 1, "%" PRIu64, number);
    return id;
}

const char *iop_job_row_id(const struct iop_table_reader *table_reader) {
    const char *id = id_in(table_reader, IOP_COLUMN_RAW_ID);
    id = id ? id : id_in(table_reader, IOP_COLUMN_SLURM_ID);
    return id ? id : id_in(table_reader, IOP_COLUMN_JOB);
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

bool iop_job_row_is_step(const struct iop_table_reader *table_reader) {
    return is_step(id_in(table_reader, IOP_COLUMN_SLURM_ID)) ||
           is_step(id_in(table_reader, IOP_COLUMN_RAW_ID));
}

/* sacct ends a value that is too wide for its column with a plus sign. The texts that
 * attribution does not need are kept that way. */
static int check_whole(struct iop_table_reader *table_reader, const struct iop_job *job,
                       struct iop_error *err) {
    const char *const texts[] = { job->id, job->cluster,
                                  iop_table_reader_cell(table_reader, IOP_COLUMN_NODES) };
    for (size_t i = 0; i < IOP_COUNT_OF(texts); i++) {
        if (!is_cut(texts[i]))
            continue;
        table_reader->spelling.is_unclear = true;
        return iop_fail(err, "sacct has cut \"%.60s\" to its column's width; use sacct -P",
                        texts[i]);
    }
    return 0;
}

static int read_nodes(const struct iop_table_reader *table_reader, struct iop_names *names,
                      struct iop_hosts *hosts, struct iop_job *job, struct iop_error *err) {
    char *list = iop_table_reader_cell(table_reader, IOP_COLUMN_NODES);
    if (!list || iop_spells_nothing(list))
        return 0;
    if (iop_read_node_list(list, names, hosts, err) != 0)
        return -1;
    job->nodes = (struct iop_list){ hosts->item, hosts->count };
    return 0;
}

int iop_job_row_read(struct iop_table_reader *table_reader, struct iop_names *names,
                     struct iop_hosts *hosts, struct iop_job *job, struct iop_error *err) {
    const char *known_as = id_in(table_reader, IOP_COLUMN_SLURM_ID);
    const char *partial = iop_table_reader_cell(table_reader, IOP_COLUMN_PARTIAL);
    struct iop_job found = { .id = iop_job_row_id(table_reader),
                             .alias = iop_table_reader_cell(table_reader, IOP_COLUMN_ALIAS),
                             .cluster = iop_table_reader_cell(table_reader, IOP_COLUMN_CLUSTER),
                             .user = iop_table_reader_cell(table_reader, IOP_COLUMN_USER),
                             .account = iop_table_reader_cell(table_reader, IOP_COLUMN_ACCOUNT),
                             .name = iop_table_reader_cell(table_reader, IOP_COLUMN_NAME),
                             .state = iop_table_reader_cell(table_reader, IOP_COLUMN_STATE),
                             .partial = partial && strcasecmp(partial, "true") == 0 };
    *job = (struct iop_job){ 0 };
    if (!found.id)
        return iop_fail(err, "the row has no job id");
    if (strlen(found.id) > IOP_NAME_LIMIT && !strchr(found.id, '['))
        return iop_fail(err, "the job id is longer than %d bytes", IOP_NAME_LIMIT);
    if (*found.id == '#')
        return iop_fail(err, "the job id is a spreadsheet's error, %.40s", found.id);
    if (iop_job_row_is_step(table_reader)) /* its I/O is its job's */
        return 0;
    if (known_as && strcmp(known_as, found.id) != 0 && !is_cut(known_as))
        found.alias = known_as;
    if (iop_job_times(table_reader, &found, err) != 0)
        return iop_fail_at(err, "job %.40s", found.id);
    if (found.start == IOP_NO_TIME && known_as && strstr(known_as, "_["))
        return 0;
    if (check_whole(table_reader, &found, err) != 0 ||
        read_nodes(table_reader, names, hosts, &found, err) != 0)
        return iop_fail_at(err, "job %.40s", found.id);
    *job = found;
    return 0;
}
