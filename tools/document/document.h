/* A document is a report for people, which is described once and written either as text for a
 * terminal or as a web page. The reports of a job, a survey and a simulation are made of its
 * sections, paragraphs and tables, so a figure that is added to one of them shows in both forms.
 * Every text may be a user's own, and is made safe for the form that it goes to. What only a page
 * can show, such as a chart or a form, is drawn straight onto `page`. */
#ifndef IOP_TOOLS_DOCUMENT_DOCUMENT_H
#define IOP_TOOLS_DOCUMENT_DOCUMENT_H

#include "tools/html/chart.h"

struct iop_document {
    struct iop_page *page;   /* NULL for text */
    struct iop_buffer *text; /* NULL for a page */
    bool is_nested;          /* its sections stand below another heading, and text indents them */
    /* If it is set, it gets the arguments of each iop_doc_finding, and they are not written. */
    void (*take_finding)(void *context, const char *tone, const char *rule, const char *text,
                         const char *advice);
    void *context;
};

/* A section is a card on a page. The note may be NULL, and in text the title too. */
void iop_doc_section(const struct iop_document *doc, const char *title, const char *note);
void iop_doc_section_end(const struct iop_document *doc);

/* On a page, what stands between these is laid out by a class of the style, such as "pair". */
void iop_doc_group(const struct iop_document *doc, const char *style);
void iop_doc_group_end(const struct iop_document *doc);

void iop_doc_paragraph(const struct iop_document *doc, const char *text);

/* Only for text: a label, and the text in a column beside it. */
void iop_doc_field(const struct iop_document *doc, const char *label, const char *text);

/* A paragraph that stands out. `tone` is an alert's severity, or "fine"; with NULL it is a plain
 * paragraph. `rule` and `advice` may be NULL. */
void iop_doc_finding(const struct iop_document *doc, const char *tone, const char *rule,
                     const char *text, const char *advice);

enum iop_doc_cell_kind {
    IOP_DOC_TEXT,
    IOP_DOC_JOB,     /* a text that links to the job's page, if there is one */
    IOP_DOC_HEADING, /* a text that heads its row */
    IOP_DOC_NUMBER,  /* rounded, and on a page exact on hover */
    IOP_DOC_SHARE,   /* from 0 to 1; on a page it has a bar */
};

struct iop_doc_cell {
    enum iop_doc_cell_kind kind;
    const char *text;   /* NULL is unknown */
    const char *change; /* after the text, such as "+12%" */
    const char *hover;
    const char *link; /* an address that the text is appended to, as the last parameter's value */
    bool is_whole;    /* it is never cut short */
    enum iop_unit unit;
    double value; /* NAN is unknown */
    bool is_estimate;
    unsigned colour;
};

/* The titles end with NULL, and one that begins with ">" is aligned right. They may be NULL if
 * iop_doc_column gives them. The table keeps each title, and copies the texts of its cells. */
struct iop_doc_table *iop_doc_table_create(const char *const *titles);

/* Adds a column unless it is there. This suits a first row that decides which columns there are. */
void iop_doc_column(struct iop_doc_table *table, const char *title);

/* Each adds the next cell. A row ends when it has one for every column. */
void iop_doc_add(struct iop_doc_table *table, struct iop_doc_cell cell);
void iop_doc_add_text(struct iop_doc_table *table, const char *text);
void iop_doc_add_job(struct iop_doc_table *table, const char *job);
void iop_doc_add_number(struct iop_doc_table *table, enum iop_unit unit, double value,
                        bool is_estimate);
void iop_doc_add_share(struct iop_doc_table *table, double share, unsigned colour);

/* These write a table and destroy it. The second gives it a section of its own. Neither writes
 * anything for a table without rows. */
void iop_doc_write_table(const struct iop_document *doc, struct iop_doc_table *table);
void iop_doc_table_section(const struct iop_document *doc, const char *title, const char *note,
                           struct iop_doc_table *table);

#endif
