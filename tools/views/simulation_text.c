#include "tools/views/simulation_text.h"

#include "runtime/util/grid.h"
#include "tools/views/paragraph.h"
#include "tools/views/simulation_exhibits.h"

enum { NAME_WIDTH = 36 };

static void write_words(struct iop_buffer *out, char *words) {
    if (out->size > 0)
        iop_buffer_putc(out, '\n');
    iop_write_paragraph(out, words);
    free(words);
}

static void write_exhibit(struct iop_buffer *out, struct iop_exhibit exhibit) {
    struct iop_grid grid = { 0 };
    if (exhibit.cells.count > 0) {
        iop_buffer_puts(out, out->size > 0 ? "\n" : "");
        if (exhibit.title)
            iop_buffer_printf(out, "== %s ==\n", exhibit.title);
        if (exhibit.note)
            iop_write_paragraph(out, exhibit.note);
        iop_grid_start(&grid, exhibit.titles);
        IOP_EACH (cell, exhibit.cells)
            iop_grid_add_short(&grid, *cell, NAME_WIDTH);
        iop_grid_flush(&grid, out);
    }
    iop_grid_free(&grid);
    iop_exhibit_free(&exhibit);
}

/* The advice comes last, where a terminal leaves it in sight. */
static void write_overview(struct iop_buffer *out, struct iop_comparison *comparison) {
    iop_compare_machines(comparison, (struct iop_change_watcher){ 0 });
    const struct iop_verdict *best = iop_best_verdict(comparison);
    write_words(out, iop_simulation_scope(comparison));
    write_exhibit(out, iop_fit_exhibit(comparison));
    write_exhibit(out, iop_verification_exhibit(comparison));
    if (comparison->verdicts.count > 1)
        write_exhibit(out, iop_machines_exhibit(comparison, false));
    if (best && best->jobs > 0 && iop_model_has_changes(&comparison->settings)) {
        write_exhibit(out, iop_summary_exhibit(best));
        write_exhibit(out, iop_worst_jobs_exhibit(best));
        write_exhibit(out, iop_best_jobs_exhibit(best));
    }
    write_words(out, iop_simulation_advice(comparison));
    if (best && best->jobs > 0)
        iop_buffer_puts(out,
                        "--records simulation lists all jobs; --format json gives everything.\n");
}

struct job_list {
    struct iop_exhibit exhibit;
    bool names_machines;
};

static void list_job(void *context, const struct iop_model_change *change,
                     const struct iop_job_change *job) {
    struct job_list *list = context;
    iop_add_simulated_job(&list->exhibit, list->names_machines ? change : NULL, job);
}

static void write_chosen(struct iop_buffer *out, struct iop_comparison *comparison,
                         uint64_t types) {
    struct iop_model_changes changes = iop_model_changes(&comparison->settings);
    struct job_list list = { .names_machines = changes.count > 1 };
    iop_compare_machines(comparison,
                         (struct iop_change_watcher){
                             types & IOP_BIT(IOP_SIMULATION_JOB) ? list_job : NULL, &list });
    if (types & IOP_BIT(IOP_SIMULATION_FIT))
        write_exhibit(out, iop_fit_exhibit(comparison));
    if (types & IOP_BIT(IOP_SIMULATION_VERIFICATION))
        write_exhibit(out, iop_verification_exhibit(comparison));
    write_exhibit(out, list.exhibit);
    IOP_EACH (verdict, comparison->verdicts)
        if (types & IOP_BIT(IOP_SIMULATION_SUMMARY))
            write_exhibit(out, iop_summary_exhibit(verdict));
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
