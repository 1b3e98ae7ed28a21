#include "tools/document/throttle_section.h"

#include "runtime/base/memory.h"

/* One by one, since a page would show a line's end within a text as an escape. */
static void show_step(struct iop_page *page, const char *note, const char *lines) {
    char *copy = iop_strdup(lines), *rest = NULL;
    iop_html(page, "<p>%s</p><pre style=\"white-space:pre-wrap\">", note);
    for (char *line = strtok_r(copy, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest))
        iop_html(page, "%s\n", line);
    iop_html(page, "</pre>\n");
    free(copy);
}

void iop_doc_throttle(const struct iop_document *doc, const char *job, const char *lustre_id,
                      enum iop_lustre_servers servers) {
    if (!lustre_id)
        return;
    struct iop_throttle throttle = iop_throttle_of(lustre_id, servers);
    char *title = iop_format("How to throttle %s", job ? job : "the load");
    iop_doc_section(doc, title,
                    throttle.count ? "iopulse does not run these lines. Paste one step at a time."
                                   : "Lustre's servers have no job id for it that a rule could "
                                     "safely match, so there are no lines to paste.");
    IOP_EACH (step, throttle) {
        if (doc->page)
            show_step(doc->page, step->note, step->lines);
        else
            iop_buffer_printf(doc->text, "\n# %s\n%s", step->note, step->lines);
    }
    iop_doc_section_end(doc);
    iop_throttle_free(&throttle);
    free(title);
}
