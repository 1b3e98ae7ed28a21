#include "sinks/webhook/message.h"

#include "runtime/alerts/link.h"
#include "runtime/alerts/severity.h"
#include "runtime/base/memory.h"
#include "schemas/formats/json.h"
#include "schemas/formats/text.h"

#include <ctype.h>

enum { LONGEST_TEXT = 600, DIGEST_LINES = 10, URGENCIES = IOP_CRITICAL + 2 };

#define ZERO_WIDTH_SPACE "\xe2\x80\x8b"

/* Chat programs find mentions and links in plain text too: @all, #room, ~room, a.org, x://y and
 * [a](b). A number's point is left alone, unless it has more of them, as an address has. */
static bool could_activate(const char *at) {
    if (!at[1] || at[1] == ' ')
        return false;
    if (*at == '.' && isdigit((unsigned char)at[1]))
        return at[1 + strspn(at + 1, "0123456789")] == '.';
    return strchr("@#~].", *at) || (*at == ':' && !isdigit((unsigned char)at[1]));
}

static void write_inert(struct iop_buffer *out, const char *text) {
    struct iop_buffer printable = { 0 };
    iop_write_printable(&printable, text);
    const char *at = iop_buffer_text(&printable);
    for (size_t count = 0; *at && count < LONGEST_TEXT; count++, at += iop_utf8_length(at)) {
        if (strchr("&<>", *at))
            iop_buffer_puts(out, *at == '&' ? "&amp;" : *at == '<' ? "&lt;" : "&gt;");
        else
            iop_buffer_add(out, at, iop_utf8_length(at));
        if (could_activate(at))
            iop_buffer_puts(out, ZERO_WIDTH_SPACE);
    }
    if (*at)
        iop_buffer_puts(out, "...");
    iop_buffer_free(&printable);
}

static void write_part(struct iop_buffer *out, const char *before, const char *text) {
    if (!text)
        return;
    iop_buffer_puts(out, before);
    write_inert(out, text);
}

struct iop_notice iop_notice_of(const struct iop_alert *alert) {
    struct iop_buffer rule = { 0 }, line = { 0 }, advice = { 0 }, json = { 0 };
    bool fires = iop_alert_is_firing(alert);
    write_inert(&rule, alert->rule);
    iop_buffer_printf(&line, "[%s%s] %s", alert->replayed ? "replayed, " : "",
                      fires ? iop_severities[iop_severity_rank(alert)] : "resolved",
                      iop_buffer_text(&rule));
    write_part(&line, " on ", alert->fs);
    write_part(&line, ", job ", alert->job);
    write_part(&line, ", user ", alert->user);
    write_part(&line, ", account ", alert->account);
    write_part(&line, ", name ", alert->name);
    write_part(&line, ": ", alert->summary);
    if (iop_is_plain_link(alert->link))
        iop_buffer_printf(&line, " %s", alert->link);
    write_part(&advice, "\n", fires ? alert->advice : NULL);
    iop_json_record(&json, &(struct iop_record){ .type = IOP_ALERT, .alert = alert }, true);
    json.size--; /* its line end */
    return (struct iop_notice){ iop_strdup(alert->id),  iop_buffer_text(&rule),
                                iop_buffer_text(&line), iop_buffer_text(&advice),
                                iop_buffer_text(&json), fires ? 1 + iop_severity_rank(alert) : 0 };
}

void iop_notice_free(struct iop_notice *notice) {
    free(notice->id);
    free(notice->rule);
    free(notice->line);
    free(notice->advice);
    free(notice->json);
}

static void write_counts(struct iop_buffer *text, const struct iop_notice *notices, size_t count) {
    const char *separator = " (";
    for (size_t i = 0; i < count; i++) {
        size_t before = 0, all = 0;
        for (size_t other = 0; other < count && !before; other++) {
            bool is_same = strcmp(notices[i].rule, notices[other].rule) == 0;
            before += is_same && other < i;
            all += is_same;
        }
        if (before)
            continue;
        iop_buffer_printf(text, "%s%zu %s", separator, all, notices[i].rule);
        separator = ", ";
    }
    iop_buffer_putc(text, ')');
}

static void write_digest(struct iop_buffer *text, const struct iop_notice *notices, size_t count) {
    size_t resolved = 0, shown = 0;
    for (size_t i = 0; i < count; i++)
        resolved += notices[i].urgency == 0;
    iop_buffer_printf(text, "Alerts: %zu fired, %zu resolved", count - resolved, resolved);
    write_counts(text, notices, count);
    for (unsigned urgency = URGENCIES; urgency-- > 0;)
        for (size_t i = 0; i < count; i++)
            if (notices[i].urgency == urgency && shown++ < DIGEST_LINES)
                iop_buffer_printf(text, "\n%s", notices[i].line);
    if (count > DIGEST_LINES)
        iop_buffer_printf(text, "\nand %zu more, which \"iopulse alerts\" shows",
                          count - DIGEST_LINES);
}

void iop_webhook_message(struct iop_buffer *body, const struct iop_notice *notices, size_t count) {
    struct iop_buffer text = { 0 };
    if (count == 1)
        iop_buffer_printf(&text, "%s%s", notices->line, notices->advice);
    else
        write_digest(&text, notices, count);
    iop_buffer_puts(body, "{\"text\":");
    iop_json_string(body, iop_buffer_text(&text));
    iop_buffer_puts(body, ",\"mrkdwn\":false,\"unfurl_links\":false,\"unfurl_media\":false,"
                          "\"alerts\":[");
    for (size_t i = 0; i < count; i++)
        iop_buffer_printf(body, "%s%s", i ? "," : "", notices[i].json);
    iop_buffer_puts(body, "]}");
    iop_buffer_free(&text);
}
