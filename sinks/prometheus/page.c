#include "sinks/prometheus/page.h"

#include "schemas/formats/text.h"

#include <math.h>

/* A byte that is no printable UTF-8 is spelled \xHH. So is a backslash before an x, or two names
 * could make one series. */
static void write_value(struct iop_buffer *out, const char *text) {
    while (*text) {
        unsigned char byte = (unsigned char)*text;
        size_t length = iop_utf8_length(text);
        if (byte == '\n')
            iop_buffer_puts(out, "\\n");
        else if (!length || byte < ' ' || byte == 0x7f || (byte == '\\' && text[1] == 'x'))
            iop_buffer_printf(out, "\\\\x%02x", byte);
        else if (byte == '"' || byte == '\\')
            iop_buffer_printf(out, "\\%c", byte);
        else
            iop_buffer_add(out, text, length);
        text += IOP_MAX(length, 1);
    }
}

size_t iop_scrape_label(struct iop_scrape *page, const char *name, const char *value) {
    size_t size = page->labels.size;
    if (value) {
        iop_buffer_printf(&page->labels, "%s%s=\"", size ? "," : "", name);
        write_value(&page->labels, value);
        iop_buffer_putc(&page->labels, '"');
    }
    return size;
}

static struct iop_scrape_metric *metric_named(struct iop_scrape *page, const char *scope,
                                              const char *name, const char *help) {
    char *whole = iop_format("iopulse_%s%s", scope, name);
    IOP_EACH (metric, page->metrics) {
        if (strcmp(metric->name, whole) == 0) {
            free(whole);
            return metric;
        }
    }
    struct iop_scrape_metric *metric = IOP_PUSH(page->metrics);
    metric->name = whole;
    iop_buffer_printf(&metric->text, "# HELP %s %s\n# TYPE %s %s\n", whole, help, whole,
                      strcmp(strrchr(whole, '_'), "_total") == 0 ? "counter" : "gauge");
    return metric;
}

void iop_scrape_add(struct iop_scrape *page, const char *scope, const char *name, const char *help,
                    double value) {
    if (!isfinite(value))
        return;
    struct iop_scrape_metric *metric = metric_named(page, scope, name, help);
    iop_buffer_printf(&metric->text, "%s{%s} %.16g\n", metric->name, iop_buffer_text(&page->labels),
                      value);
}

void iop_scrape_finish(struct iop_scrape *page, struct iop_buffer *out) {
    IOP_EACH (metric, page->metrics) {
        iop_buffer_add(out, metric->text.data, metric->text.size);
        iop_buffer_free(&metric->text);
        free(metric->name);
    }
    free(page->metrics.item);
    iop_buffer_free(&page->labels);
}
