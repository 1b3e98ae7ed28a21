#include "tools/simulate/text.h"

#include "runtime/output/paragraph.h"
#include "runtime/output/text_table.h"
#include "tools/simulate/tables.h"

enum { NAME_WIDTH = 36 };

static void write_words(struct iop_buffer *out, char *words) {
    if (out->size > 0)
        iop_buffer_putc(out, '\n');
    iop_write_paragraph(out, words);
    free(words);
}

static void write_report_table(struct iop_buffer *out, struct iop_report_table report_table) {
    struct iop_grid grid = { 0 };
    if (report_table.cells.count > 0) {
        iop_buffer_puts(out, out->size > 0 ? "\n" : "");
        if (report_table.title)
            iop_buffer_printf(out, "== %s ==\n", report_table.title);
        if (report_table.note)
            iop_write_paragraph(out, report_table.note);
        iop_grid_start(&grid, report_table.titles);
        IOP_EACH (cell, report_table.cells)
            iop_grid_add_short(&grid, *cell, NAME_WIDTH);
        iop_grid_flush(&grid, out);
    }
    iop_grid_free(&grid);
    iop_report_table_free(&report_table);
}

/* The advice comes last, where a terminal leaves it in sight. */
static void write_overview(struct iop_buffer *out, struct iop_comparison *comparison) {
    iop_compare_machines(comparison, (struct iop_change_watcher){ 0 });
    const struct iop_machine_verdict *best = iop_best_verdict(comparison);
    write_words(out, iop_simulation_scope(comparison));
    write_report_table(out, iop_fit_report_table(comparison));
    write_report_table(out, iop_verification_report_table(comparison));
    if (comparison->verdicts.count > 1)
        write_report_table(out, iop_machines_report_table(comparison, false));
    if (best && best->jobs > 0 && iop_model_has_changes(&comparison->settings)) {
        write_report_table(out, iop_summary_report_table(best));
        write_report_table(out, iop_worst_jobs_report_table(best));
        write_report_table(out, iop_best_jobs_report_table(best));
    }
    write_words(out, iop_simulation_advice(comparison));
    if (best && best->jobs > 0)
        iop_buffer_puts(out,
                        "--records simulation lists all jobs; --format json gives everything.\n");
}

struct job_list {
    struct iop_report_table report_table;
    bool names_machines;
};

static void list_job(void *context, const struct iop_model_change *change,
                     const struct iop_job_change *job) {
    struct job_list *list = context;
    iop_add_simulated_job(&list->report_table, list->names_machines ? change : NULL, job);
}

static void write_chosen(struct iop_buffer *out, struct iop_comparison *comparison,
                         uint64_t types) {
    struct iop_model_changes changes = iop_model_changes(&comparison->settings);
    struct job_list list = { .names_machines = changes.count > 1 };
    iop_compare_machines(comparison,
                         (struct iop_change_watcher){
                             types & IOP_BIT(IOP_SIMULATION_JOB) ? list_job : NULL, &list });
    if (types & IOP_BIT(IOP_SIMULATION_FIT))
        write_report_table(out, iop_fit_report_table(comparison));
    if (types & IOP_BIT(IOP_SIMULATION_VERIFICATION))
        write_report_table(out, iop_verification_report_table(comparison));
    write_report_table(out, list.report_table);
    IOP_EACH (verdict, comparison->verdicts)
        if (types & IOP_BIT(IOP_SIMULATION_SUMMARY))
            write_report_table(out, iop_summary_report_table(verdict));
    free(changes.item);
}

void iop_print_simulation(FILE *file, struct iop_comparison *comparison, uint64_t types) {
    struct iop_buffer out = { 0 };
    if (types)
        write_chosen(&out, comparison, types);
    else
        write_overview(&out, comparison);
    fputs(iop_buffer_text(&out), file);
    iop_buffer_free(&out);
}
