#include "tools/html/page.h"

#include "runtime/base/calendar.h"
#include "runtime/base/memory.h"
#include "schemas/formats/text.h"
#include "tools/html/style.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>

static void write_text(struct iop_buffer *out, const char *text) {
    struct iop_buffer printable = { 0 };
    iop_write_printable(&printable, text ? text : "–");
    for (const char *at = iop_buffer_text(&printable); *at; at++) {
        if (strchr("<>&\"'", *at))
            iop_buffer_printf(out, "&#%d;", *at);
        else
            iop_buffer_putc(out, *at);
    }
    iop_buffer_free(&printable);
}

/* Returns the conversion's last letter. */
static const char *write_value(struct iop_buffer *out, const char *spec, va_list *values) {
    char *letter = (char *)spec;
    int precision = *spec == '.' ? (int)strtol(spec + 1, &letter, 10) : 6;
    if (*letter == 's')
        write_text(out, va_arg(*values, const char *));
    else if (*letter == 'd')
        iop_buffer_printf(out, "%d", va_arg(*values, int));
    else if (*letter == 'u')
        iop_buffer_printf(out, "%u", va_arg(*values, unsigned));
    else if (*letter == 'z')
        iop_buffer_printf(out, "%zu", va_arg(*values, size_t));
    else if (*letter == 'f' || *letter == 'g')
        iop_buffer_printf(out, *letter == 'f' ? "%.*f" : "%.*g", precision,
                          va_arg(*values, double));
    else if (*letter == '%')
        iop_buffer_putc(out, '%');
    else
        abort(); /* the values after it could not be found */
    return letter + (*letter == 'z');
}

void iop_html(struct iop_page *page, const char *format, ...) {
    va_list values;
    va_start(values, format);
    for (const char *at = format; *at; at++) {
        if (*at == '%')
            at = write_value(&page->html, at + 1, &values);
        else
            iop_buffer_putc(&page->html, *at);
    }
    va_end(values);
}

static void write_encoded(struct iop_buffer *out, const char *text, char escape) {
    for (; *text; text++) {
        unsigned char byte = (unsigned char)*text;
        if (byte < 0x80 && (isalnum(byte) || strchr("-_.", byte)))
            iop_buffer_putc(out, *text);
        else
            iop_buffer_printf(out, "%c%02X", escape, byte);
    }
}

void iop_html_parameter(struct iop_page *page, const char *text) {
    write_encoded(&page->html, text, '%');
}

void iop_page_begin(struct iop_page *page, const char *title) {
    iop_html(page,
             "<!DOCTYPE html>\n<html lang=\"en\"><head><meta charset=\"utf-8\">"
             "<meta name=\"viewport\" content=\"width=device-width,initial-scale=1\">"
             "<link rel=\"icon\" href=\"data:,\"><title>%s · iopulse</title>\n<style>",
             title);
    iop_buffer_puts(&page->html, iop_page_style);
    iop_html(page,
             "</style></head>\n<body><svg class=\"defs\" aria-hidden=\"true\">"
             "<pattern id=\"hatch\" width=\"6\" height=\"6\" patternUnits=\"userSpaceOnUse\" "
             "patternTransform=\"rotate(45)\"><line y2=\"6\" x1=\"1\" x2=\"1\"/></pattern></svg>\n"
             "<header><nav><b>iopulse</b>");
    bool is_served = page->links == IOP_SERVED_LINKS;
    const char *ending = is_served ? "" : ".html";
    if (page->links != IOP_NO_LINKS)
        iop_html(page,
                 "<a href=\"%s\">File systems</a><a href=\"jobs%s\">Jobs</a><a "
                 "href=\"survey%s\">Survey</a><a href=\"trends%s\">Trends</a>",
                 is_served ? "./" : "index.html", ending, ending, ending);
    if (page->links == IOP_FILE_LINKS)
        iop_html(page, "<a href=\"simulation.html\">Simulation</a>");
    if (is_served)
        iop_html(page, "<form action=\"jobs\" role=\"search\"><input name=\"q\" type=\"search\" "
                       "placeholder=\"Job, user or name\" aria-label=\"Find a job\"></form>");
    iop_html(page, "</nav></header>\n<main>\n");
}

void iop_page_end(struct iop_page *page) {
    iop_html(page,
             "</main>\n<footer>Hatching marks missing data, and a dash a value that is not known. "
             "Point at a figure or a chart for exact values.</footer></body></html>\n");
}

int iop_page_save(const struct iop_page *page, const char *path, struct iop_error *err) {
    FILE *file = fopen(path, "we");
    bool is_written = file && fwrite(page->html.data, 1, page->html.size, file) == page->html.size;
    if (!file || fclose(file) != 0 || !is_written)
        return iop_fail(err, "cannot write %s: %s", path, strerror(errno));
    return 0;
}

/* A long id, or one that would meet another where case does not count, is told apart by its hash.
 */
char *iop_job_page_name(const char *job) {
    enum { LONGEST = 80 };
    struct iop_buffer name = { 0 };
    iop_buffer_puts(&name, "job-");
    write_encoded(&name, job, '~');
    if (name.size > LONGEST || job[strcspn(job, "ABCDEFGHIJKLMNOPQRSTUVWXYZ")]) {
        name.size = IOP_MIN(name.size, LONGEST);
        iop_buffer_printf(&name, "-%016" PRIx64, iop_hash(job, strlen(job)));
    }
    iop_buffer_puts(&name, ".html");
    return iop_buffer_text(&name);
}

void iop_html_job(struct iop_page *page, const char *job) {
    bool has_file = job && page->links == IOP_FILE_LINKS && page->job_pages &&
                    iop_map_get(page->job_pages, job, strlen(job));
    if (has_file) {
        char *name = iop_job_page_name(job);
        iop_html(page, "<a href=\"%s\">%s</a>", name, job);
        free(name);
    } else if (job && page->links == IOP_SERVED_LINKS) {
        iop_html(page, "<a href=\"job?id=");
        iop_html_parameter(page, job);
        iop_html(page, "\">%s</a>", job);
    } else {
        iop_html(page, "%s", job);
    }
}

void iop_html_tile(struct iop_page *page, const char *title, const char *value, const char *note) {
    iop_html(page, "<div class=\"tile\"><span class=\"note\">%s</span><b>%s</b>", title,
             value && strcmp(value, "-") != 0 ? value : NULL);
    if (note)
        iop_html(page, "<span class=\"note\">%s</span>", note);
    iop_html(page, "</div>");
}

void iop_html_table(struct iop_page *page, const char *const *titles) {
    iop_html(page, "<div class=\"scroll\"><table><thead><tr>");
    for (; *titles; titles++) {
        if (**titles == '>')
            iop_html(page, "<th class=\"n\">%s</th>", *titles + 1);
        else
            iop_html(page, "<th>%s</th>", *titles);
    }
    iop_html(page, "</tr></thead>\n<tbody>");
}

void iop_html_table_end(struct iop_page *page) {
    iop_html(page, "</tbody></table></div>\n");
}

void iop_html_share_cell(struct iop_page *page, double share, unsigned colour) {
    if (!isfinite(share)) {
        iop_html(page, "<td class=\"n\">–</td>");
        return;
    }
    iop_html(page,
             "<td class=\"n share\" title=\"%.2f%%\"><svg class=\"bar c%u\" aria-hidden=\"true\">"
             "<rect class=\"track\" width=\"100%%\" height=\"10\"/><rect width=\"%.1f%%\" "
             "height=\"10\"/></svg><span>%s</span></td>",
             100 * share, colour, 100 * fmax(0, fmin(share, 1)), iop_percent_label(share).text);
}

void iop_html_alert(struct iop_page *page, const struct iop_alert *alert, iop_time resolved,
                    bool advises) {
    iop_html(page,
             "<div class=\"alert %s\"><p><span class=\"tag\">%s</span> <b>%s</b> <span "
             "class=\"note\">%s %s",
             alert->severity, alert->severity, alert->rule,
             resolved == IOP_NO_TIME ? "since" : "from", iop_zoned_time_label(alert->since).text);
    if (resolved != IOP_NO_TIME)
        iop_html(page, ", over after %s",
                 iop_duration_label(iop_seconds(resolved - alert->since)).text);
    iop_html(page, "</span></p><p>%s</p>", alert->summary);
    if (advises && alert->advice)
        iop_html(page, "<p><i>%s</i></p>", alert->advice);
    iop_html(page, "</div>\n");
}
