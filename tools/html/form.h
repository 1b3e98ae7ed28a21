/* Writes the form of a served page, and its links to itself with other parameters. Both hold the
 * request's parameters as they were typed, so a request that is refused gets the same form back. */
#ifndef IOP_TOOLS_HTML_FORM_H
#define IOP_TOOLS_HTML_FORM_H

#include "runtime/base/units.h"
#include "tools/html/page.h"

enum iop_input {
    IOP_INPUT_TEXT,
    IOP_INPUT_TIME,     /* seconds since 1970, which links have, are shown as a date */
    IOP_INPUT_QUESTION, /* a time that is empty again on the page that answers it */
    IOP_INPUT_CHECKBOX,
    IOP_INPUT_CHOICE,
    IOP_INPUT_HIDDEN,
};

/* A form's fields end with one without a name. */
struct iop_form_field {
    const char *name, *label;
    const char *hint; /* what is shown while it is empty; may be NULL */
    enum iop_input input;
    const char *const *choices; /* ends with NULL */
};

/* Writes nothing unless the page is served. */
void iop_html_form(struct iop_page *page, const struct iop_form_field *fields);

/* The same with every field that has a value in sight, so that any mistake can be mended. */
void iop_html_refused_form(struct iop_page *page, const struct iop_form_field *fields);

/* A link to the first page of this list, with one parameter set, or taken away by NULL. */
void iop_html_link_with(struct iop_page *page, const char *name, const char *value,
                        const char *text);

/* The links to the pages before and after this one of a list, if there are any. */
void iop_html_pager(struct iop_page *page, uint64_t number, bool has_more);

/* The record that ends a page of JSON if there is another. */
void iop_json_more(struct iop_buffer *out, uint64_t limit, uint64_t number);

/* A time as the value of a link's parameter. It needs no encoding. */
struct iop_label iop_time_parameter(iop_time time);

#endif
