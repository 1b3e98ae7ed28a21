#include "tools/html/form.h"

#include "runtime/base/calendar.h"
#include "runtime/config/option.h"
#include "runtime/http/server.h"

#include <inttypes.h>
#include <stdio.h>
#include <strings.h>
#include <time.h>

enum { NARROWEST = 8, TIME_WIDTH = 21 };

/* The last of a name counts. */
static const char *typed_value(const struct iop_page *page, const char *name) {
    const char *value = "";
    IOP_EACH (given, page->request->parameters)
        value = strcmp(given->name, name) == 0 && *given->value ? given->value : value;
    return value;
}

/* Relative, so that it holds under a session and behind a proxy. */
static const char *own_address(const struct iop_page *page) {
    const char *name = strrchr(page->request->path, '/');
    return name && name[1] ? name + 1 : "./";
}

static void write_input(struct iop_page *page, const struct iop_form_field *field,
                        const char *value) {
    const char *hint = field->hint ? field->hint : "";
    bool is_time = field->input == IOP_INPUT_TIME || field->input == IOP_INPUT_QUESTION;
    struct iop_moment moment;
    bool is_seconds = is_time && !value[strspn(value, "0123456789.")] &&
                      iop_parse_moment(value, &moment, &(struct iop_error){ "" }) == 0 &&
                      moment.earlier >= IOP_PLAUSIBLE_TIME;
    iop_html(page, "<input name=\"%s\" size=\"%zu\" placeholder=\"%s\" value=\"%s\">", field->name,
             IOP_MAX(strlen(hint), (size_t)(is_time && *value ? TIME_WIDTH : NARROWEST)), hint,
             is_seconds ? iop_zoned_time_label(moment.earlier).text : value);
}

static void write_choice(struct iop_page *page, const struct iop_form_field *field,
                         const char *value) {
    iop_html(page, "<select name=\"%s\"><option value=\"\">%s</option>", field->name, field->hint);
    for (const char *const *choice = field->choices; *choice; choice++)
        iop_html(page, "<option%s>%s</option>", strcasecmp(value, *choice) ? "" : " selected",
                 *choice);
    iop_html(page, "</select>");
}

static void write_checkbox(struct iop_page *page, const struct iop_form_field *field,
                           const char *value) {
    bool is_set = false;
    iop_option_parse(&(struct iop_option){ .type = IOP_OPT_FLAG }, value, &is_set,
                     &(struct iop_error){ "" });
    iop_html(page, "<input type=\"checkbox\" name=\"%s\" value=\"true\"%s>", field->name,
             is_set ? " checked" : "");
}

static void write_form(struct iop_page *page, const struct iop_form_field *field, bool is_refused) {
    if (!page->request)
        return;
    iop_html(page, "<form class=\"filters\" action=\"%s\">", own_address(page));
    for (; field->name; field++) {
        const char *value = typed_value(page, field->name);
        if (field->input == IOP_INPUT_QUESTION && !is_refused)
            value = "";
        if (field->input == IOP_INPUT_HIDDEN && !(is_refused && *value)) {
            if (*value)
                iop_html(page, "<input type=\"hidden\" name=\"%s\" value=\"%s\">", field->name,
                         value);
            continue;
        }
        iop_html(page, "<label>%s ", field->label);
        if (field->input == IOP_INPUT_CHOICE)
            write_choice(page, field, value);
        else if (field->input == IOP_INPUT_CHECKBOX)
            write_checkbox(page, field, value);
        else
            write_input(page, field, value);
        iop_html(page, "</label>");
    }
    iop_html(page, "<button>Show</button></form>\n");
}

void iop_html_form(struct iop_page *page, const struct iop_form_field *fields) {
    write_form(page, fields, false);
}

void iop_html_refused_form(struct iop_page *page, const struct iop_form_field *fields) {
    write_form(page, fields, true);
}

static void write_parameter(struct iop_page *page, const char *name, const char *value,
                            bool *is_first) {
    iop_html(page, "%s%s=", *is_first ? "?" : "&", name);
    iop_html_parameter(page, value);
    *is_first = false;
}

void iop_html_link_with(struct iop_page *page, const char *name, const char *value,
                        const char *text) {
    bool is_first = true;
    iop_html(page, "<a href=\"%s", own_address(page));
    IOP_EACH (given, page->request->parameters)
        if (*given->name && *given->value && strcmp(given->name, name) != 0 &&
            strcmp(given->name, "page") != 0)
            write_parameter(page, given->name, given->value, &is_first);
    if (value)
        write_parameter(page, name, value, &is_first);
    iop_html(page, "\">%s</a>", text);
}

static void link_to_page(struct iop_page *page, uint64_t number, const char *text) {
    char *value = iop_format("%" PRIu64, number);
    iop_html_link_with(page, "page", value, text);
    free(value);
}

void iop_html_pager(struct iop_page *page, uint64_t number, bool has_more) {
    if (!page->request || (number == 1 && !has_more))
        return;
    iop_html(page, "<p>");
    if (number > 1)
        link_to_page(page, number - 1, "Previous");
    iop_html(page, " Page %zu ", (size_t)number);
    if (has_more)
        link_to_page(page, number + 1, "Next");
    iop_html(page, "</p>\n");
}

void iop_json_more(struct iop_buffer *out, uint64_t limit, uint64_t number) {
    iop_buffer_printf(out, "{\"type\":\"more\",\"limit\":%" PRIu64 ",\"page\":%" PRIu64 "}\n",
                      limit, number + 1);
}

/* A short number would be refused, as a time of day that was mistyped. */
struct iop_label iop_time_parameter(iop_time time) {
    struct iop_label label = { "" };
    if (time < IOP_PLAUSIBLE_TIME)
        strftime(label.text, sizeof label.text, "%FT%TZ",
                 gmtime_r(&(time_t){ IOP_MAX(time, 0) / IOP_SECOND }, &(struct tm){ 0 }));
    else
        snprintf(label.text, sizeof label.text, "%.*f", time % IOP_SECOND ? 6 : 0,
                 iop_seconds(time));
    return label;
}
