#include "tools/doctor/findings.h"

#include "runtime/output/text_table.h"
#include "runtime/system/disk.h"

#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

/* Of findings in a row that have the same fix, such as a rack of silent nodes. */
enum { MOST_SHOWN = 10 };

static const char *const statuses[] = { "ok", "skipped", "warning", "fault" };
static const char *const titles[] = { "STATUS", "CHECK", "SUBJECT", "SUMMARY", "FIX", NULL };

void iop_find(const struct iop_check_group *check_group, enum iop_status status, const char *fix,
              const char *format, ...) {
    struct iop_doctor_finding finding = { .status = status };
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(finding.summary, sizeof finding.summary, format, arguments);
    va_end(arguments);
    snprintf(finding.check, sizeof finding.check, "%s", check_group->check);
    snprintf(finding.subject, sizeof finding.subject, "%s",
             check_group->subject ? check_group->subject : "");
    snprintf(finding.fix, sizeof finding.fix, "%s", fix ? fix : "");
    uint64_t size = (uint64_t)lseek(check_group->findings, 0, SEEK_END);
    /* Over the piece that a killed process may have left. */
    if (iop_write_at(check_group->findings, &finding, sizeof finding,
                     size - size % sizeof finding) != 0)
        iop_out_of_memory();
}

void iop_doctor_findings_collect(struct iop_doctor_findings *diagnosis, int file) {
    struct iop_doctor_finding finding;
    for (uint64_t at = 0; iop_read_at(file, &finding, sizeof finding, at) == 0;
         at += sizeof finding) {
        *IOP_PUSH(diagnosis->all) = finding;
        diagnosis->with[finding.status]++;
    }
}

static void add_note(struct iop_grid *grid, char *note) {
    for (size_t i = 0; i < 3; i++)
        iop_grid_add(grid, "");
    iop_grid_add(grid, note);
    free(note);
}

static void print_table(const struct iop_doctor_findings *diagnosis) {
    enum { WIDEST_SUBJECT = 32 };
    const char *const columns[] = { titles[0], titles[1], titles[2], titles[3], NULL };
    struct iop_grid grid = { 0 };
    struct iop_buffer text = { 0 };
    size_t alike = 0;
    iop_grid_start(&grid, columns);
    IOP_EACH (finding, diagnosis->all) {
        if (++alike <= MOST_SHOWN) {
            iop_grid_add(&grid, statuses[finding->status]);
            iop_grid_add(&grid, finding->check);
            iop_grid_add_short(&grid, *finding->subject ? finding->subject : NULL, WIDEST_SUBJECT);
            iop_grid_add(&grid, finding->summary);
        }
        bool is_last = finding == &diagnosis->all.item[diagnosis->all.count - 1];
        if (!is_last && *finding->fix && strcmp(finding->fix, finding[1].fix) == 0)
            continue;
        if (alike > MOST_SHOWN)
            add_note(&grid, iop_format("and %zu more; --format json has all", alike - MOST_SHOWN));
        if (*finding->fix)
            add_note(&grid, iop_format("-> %s", finding->fix));
        alike = 0;
    }
    iop_grid_flush(&grid, &text);
    size_t faults = diagnosis->with[IOP_FAULT], warnings = diagnosis->with[IOP_WARNING];
    printf("%s\n%zu fault%s, %zu warning%s\n", iop_buffer_text(&text), faults,
           faults == 1 ? "" : "s", warnings, warnings == 1 ? "" : "s");
    iop_buffer_free(&text);
    iop_grid_free(&grid);
}

static struct iop_value value_of(const char *text) {
    return iop_text_value(*text ? text : NULL);
}

void iop_doctor_findings_print(const struct iop_doctor_findings *diagnosis,
                               enum iop_format format) {
    if (format == IOP_FORMAT_TABLE) {
        print_table(diagnosis);
        return;
    }
    struct iop_row_writer *rows = iop_row_writer_create(format, titles, NULL);
    IOP_EACH (finding, diagnosis->all)
        iop_row_writer_add(
            rows, "finding",
            (struct iop_value[]){ value_of(statuses[finding->status]), value_of(finding->check),
                                  value_of(finding->subject), value_of(finding->summary),
                                  value_of(finding->fix) });
    iop_row_writer_destroy(rows);
}

void iop_doctor_findings_free(struct iop_doctor_findings *diagnosis) {
    free(diagnosis->all.item);
}
