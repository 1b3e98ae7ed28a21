#include "tools/month/commands.h"

#include "runtime/base/calendar.h"
#include "schemas/formats/text.h"
#include "tools/month/page.h"
#include "tools/query/query_flags.h"

#include <errno.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

/* In a folder, each month and account has a file of its own. The caller frees the path. */
static char *path_for(const struct iop_month *month, const char *out) {
    struct stat status;
    if (stat(out, &status) != 0 || !S_ISDIR(status.st_mode))
        return iop_strdup(out);
    char *name = month->account ? iop_job_page_name(month->account) : NULL;
    char *path =
        iop_format("%s%s%s%s", out, out[strlen(out) - 1] == '/' ? "" : "/",
                   iop_utc_label(month->start, "%Y-%m").text, name ? strchr(name, '-') : ".html");
    free(name);
    return path;
}

static int write_page(const struct iop_month *month, const char *out, struct iop_error *err) {
    struct iop_page page = { .links = IOP_NO_LINKS };
    char *path = out ? path_for(month, out) : NULL;
    iop_month_page(&page, month);
    int rc = path ? iop_page_save(&page, path, err) : 0;
    if (rc == 0 && (fputs(path ? path : iop_buffer_text(&page.html), stdout) < 0 ||
                    fputs(path ? "\n" : "", stdout) < 0 || fflush(stdout) != 0))
        rc = iop_fail(err, "standard output: %s", strerror(errno));
    iop_buffer_free(&page.html);
    free(path);
    return rc;
}

int iop_report_month(const struct iop_invocation *call, const char *text, const char *out,
                     struct iop_error *err) {
    struct iop_month month = { 0 };
    struct iop_database db;
    struct iop_query query;
    struct iop_error cause;
    if (iop_parse_month(text, iop_wall_clock(), &month.start, &cause) != 0)
        return iop_misuse(err, "--month: %s", cause.text);
    if (iop_config_is_on_command_line(call->config, "query", "since") ||
        iop_config_is_on_command_line(call->config, "query", "until") ||
        iop_config_is_on_command_line(call->config, "general", "min_duration"))
        return iop_misuse(err, "--month has all jobs of its month, so it does not go with --since, "
                               "--until or --min-duration");
    if (out ? !*out : isatty(STDOUT_FILENO))
        return iop_misuse(err, "name the file for the page with --out FILE");
    int rc = iop_open_stored(call, &db, &query, err);
    /* The axes of charts and the dates of forecasts are in the program's zone. */
    rc = rc ? rc : iop_set_timezone("UTC", err);
    month.account = query.account;
    month.fs = query.fs;
    rc = rc ? rc : iop_month_read(&month, &db, err);
    rc = rc ? rc : write_page(&month, out, err);
    iop_month_free(&month);
    iop_database_close(&db);
    return rc;
}

static struct iop_value whole(double number) {
    return iop_count_value(number >= 0 && number < 0x1p63 ? (uint64_t)llround(number)
                                                          : IOP_NO_COUNT);
}

static void add_forecast(struct iop_row_writer *rows, const char *fs,
                         const struct iop_forecast *forecast) {
    iop_row_writer_add(rows, "forecast",
                       (struct iop_value[]){ iop_text_value(fs),
                                             iop_text_value(iop_resource_names[forecast->resource]),
                                             iop_time_value(forecast->time),
                                             whole(forecast->used),
                                             whole(forecast->capacity),
                                             iop_text_value(iop_outlook_names[forecast->outlook]),
                                             { isnan(forecast->growth) ? IOP_NULL : IOP_REAL,
                                               .real = forecast->growth },
                                             iop_time_value(forecast->date),
                                             iop_time_value(forecast->earliest),
                                             iop_time_value(forecast->latest) });
}

static void add_sentence(struct iop_buffer *out, const char *fs,
                         const struct iop_forecast *forecast) {
    char *text = iop_forecast_text(forecast, fs);
    iop_write_printable(out, text);
    iop_buffer_putc(out, '\n');
    free(text);
}

int iop_print_forecasts(const struct iop_invocation *call, bool is_aside, struct iop_error *err) {
    static const char *const fields[] = {
        "fs",   "resource", "time",   "used", "capacity", "outlook", "growth_per_day",
        "date", "earliest", "latest", NULL
    };
    struct iop_fs_usages usages = { 0 };
    struct iop_buffer text = { 0 };
    struct iop_database db;
    struct iop_query query;
    int rc = iop_open_stored(call, &db, &query, err);
    rc = rc ? rc : iop_fs_usages_read(&usages, &db, query.fs, query.until, err);
    iop_database_close(&db);
    struct iop_row_writer *rows = call->general.format == IOP_FORMAT_TABLE
                                      ? NULL
                                      : iop_row_writer_create(call->general.format, fields, NULL);
    for (size_t i = 0; rc == 0 && i < usages.count * IOP_RESOURCES; i++) {
        const struct iop_fs_usage *usage = &usages.item[i / IOP_RESOURCES];
        struct iop_forecast forecast = iop_forecast_of(&usage->history, i % IOP_RESOURCES);
        if (forecast.time == IOP_NO_TIME || (is_aside && forecast.outlook == IOP_TOO_SHORT))
            continue;
        if (rows)
            add_forecast(rows, usage->fs, &forecast);
        else
            add_sentence(&text, usage->fs, &forecast);
    }
    printf("%s%s", is_aside && text.size > 0 ? "\n" : "", iop_buffer_text(&text));
    if (rc == 0 && usages.count == 0 && !is_aside)
        iop_log("no stored fullness matches");
    iop_row_writer_destroy(rows);
    iop_buffer_free(&text);
    iop_fs_usages_free(&usages);
    return rc;
}
