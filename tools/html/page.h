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

struct iop_http_request;

/* Set all but `html`, and free that when done. */
struct iop_page {
    enum iop_links links;
    const struct iop_map *job_pages;        /* among files, the ids that have one */
    const struct iop_map *incident_pages;   /* the same of incidents */
    const struct iop_http_request *request; /* of a served page, for its form and its links */
    iop_time stale_since;                   /* the end of live data that has stopped, or 0 */
    const char *viewer; /* the login of a visitor who does not see all jobs, or NULL */
    bool viewer_leads;  /* any account */
    struct iop_buffer html;
};

/* Like printf, but each %s is a text, and is made safe in an element or a quoted attribute; NULL
 * is shown as a dash. It knows %s, %d, %u, %zu, %%, and %f and %g with a precision. */
void iop_html(struct iop_page *page, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* A text as one value of a link's query. */
void iop_html_parameter(struct iop_page *page, const char *text);

/* Up to <main>, with the links to the other pages, the search for a job if it is served, and a
 * warning if the data is stale. */
void iop_page_begin(struct iop_page *page, const char *title);
void iop_page_end(struct iop_page *page);

int iop_page_save(const struct iop_page *page, const char *path, struct iop_error *err);

/* The file name of a job's or an incident's page. The caller frees it. */
char *iop_job_page_name(const char *job);
char *iop_incident_page_name(const char *id);

/* The id, as a link if the job has a page. */
void iop_html_job(struct iop_page *page, const char *job);

/* The name, as a link to the user's or the account's page if this one is served. */
void iop_html_user(struct iop_page *page, const char *user);
void iop_html_account(struct iop_page *page, const char *account);

/* The text, as a link if the incident has a page. */
void iop_html_incident(struct iop_page *page, const char *id, const char *text);
bool iop_has_incident_page(const struct iop_page *page, const char *id);

/* A row of figures is <div class="tiles"> around these. `note` may be NULL. */
void iop_html_tile(struct iop_page *page, const char *title, const char *value, const char *note);

/* Up to <tbody>. The titles end with NULL; one that begins with ">" is of numbers, whose cells are
 * <td class="n">. */
void iop_html_table(struct iop_page *page, const char *const *titles);
void iop_html_table_end(struct iop_page *page);

/* A cell with a bar of this share of its width, and the share in words. */
void iop_html_share_cell(struct iop_page *page, double share, unsigned colour);

/* One alert: its severity, rule, times and summary, and with `advises` its advice. `resolved` is
 * IOP_NO_TIME while it fires. More paragraphs can follow before its end. */
void iop_html_alert(struct iop_page *page, const struct iop_alert *alert, iop_time resolved,
                    bool advises);
void iop_html_alert_end(struct iop_page *page);

/* Other classes of the style: "card" (a section with a border), "pair" (a grid of two that become
 * one column on a phone), "note" (small, grey), "filters" (a form in a row), "missing" (hatched),
 * and "c0" to "c9", which set the colour var(--c) of marks. */

#endif
