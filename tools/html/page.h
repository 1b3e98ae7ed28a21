/* Writes web pages that stand alone: the style is in each, and there is no script, so a page can be
 * mailed. All markup goes through iop_html, which escapes every text, because names of jobs and
 * users can be anything. */
#ifndef IOP_TOOLS_HTML_PAGE_H
#define IOP_TOOLS_HTML_PAGE_H

#include "runtime/base/error.h"
#include "runtime/base/map.h"
#include "schemas/formats/buffer.h"
#include "schemas/records/results.h"

enum iop_links {
    IOP_NO_LINKS,     /* for mailing */
    IOP_FILE_LINKS,   /* index.html, jobs.html, and so on, in one folder */
    IOP_SERVED_LINKS, /* ./, jobs, survey, trends and job?id=ID */
};

/* Set the first two, and leave the rest zero. Free `html` when done. */
struct iop_page {
    enum iop_links links;
    const struct iop_map *job_pages; /* among files, the ids that have one */
    struct iop_buffer html;
};

/* Like printf, but each %s is a text, and is made safe in an element or a quoted attribute; NULL
 * is shown as a dash. It knows %s, %d, %u, %zu, %%, and %f and %g with a precision. */
void iop_html(struct iop_page *page, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* A text as one value of a link's query. */
void iop_html_parameter(struct iop_page *page, const char *text);

/* Up to <main>, with the links to the other pages and, if served, the search for a job. */
void iop_page_begin(struct iop_page *page, const char *title);
void iop_page_end(struct iop_page *page);

int iop_page_save(const struct iop_page *page, const char *path, struct iop_error *err);

/* The file name of a job's page. The caller frees it. */
char *iop_job_page_name(const char *job);

/* The id, as a link if the job has a page. */
void iop_html_job(struct iop_page *page, const char *job);

/* A row of figures is <div class="tiles"> around these. `note` may be NULL. */
void iop_html_tile(struct iop_page *page, const char *title, const char *value, const char *note);

/* Up to <tbody>. The titles end with NULL; one that begins with ">" is of numbers, whose cells are
 * <td class="n">. */
void iop_html_table(struct iop_page *page, const char *const *titles);
void iop_html_table_end(struct iop_page *page);

/* A cell with a bar of this share of its width, and the share in words. */
void iop_html_share_cell(struct iop_page *page, double share, unsigned colour);

/* One alert: its severity, rule, times and summary, and with `advises` its advice. `resolved` is
 * IOP_NO_TIME while it fires. */
void iop_html_alert(struct iop_page *page, const struct iop_alert *alert, iop_time resolved,
                    bool advises);

/* Other classes of the style: "card" (a section with a border), "pair" (a grid of two that become
 * one column on a phone), "note" (small, grey), "filters" (a form in a row), "missing" (hatched),
 * and "c0" to "c9", which set the colour var(--c) of marks. */

#endif
