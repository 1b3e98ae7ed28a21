#include "sinks/mail/letter.h"

#include "runtime/alerts/link.h"
#include "runtime/alerts/severity.h"
#include "runtime/base/calendar.h"
#include "runtime/host/sink_instance.h"
#include "runtime/hpc/lustre_throttle.h"
#include "runtime/system/disk.h"
#include "schemas/formats/text.h"

#include <inttypes.h>
#include <time.h>

#define IN_A_NAME "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-+"

enum { LONGEST_ADDRESS = 254, LONGEST_IN_SUBJECT = 64, LONGEST_LINE = 76, MOST_LISTED = 50 };

bool iop_is_plain_address(const char *address) {
    size_t name = strspn(address, IN_A_NAME);
    const char *domain = address + name + (address[name] == '@');
    return name > 0 && *address != '-' && *address != '.' && strlen(address) <= LONGEST_ADDRESS &&
           (!address[name] || (address[name] == '@' && *domain)) &&
           !domain[strspn(domain, IN_A_NAME)];
}

/* Without "=" and "?" too, with which a subject can encode any text. */
static void add_to_subject(struct iop_buffer *out, const char *before, const char *text) {
    if (!text)
        return;
    iop_buffer_puts(out, before);
    for (size_t i = 0; text[i] && i < LONGEST_IN_SUBJECT; i++)
        iop_buffer_putc(out, (char)(strchr(IN_A_NAME ":[]@/", text[i]) ? text[i] : '_'));
}

static void write_headers(struct iop_buffer *out, const struct iop_alert *alert,
                          const struct iop_addressing *addressing) {
    char date[40];
    struct tm parts;
    strftime(date, sizeof date, "%a, %d %b %Y %T +0000",
             gmtime_r(&(time_t){ iop_wall_clock() / IOP_SECOND }, &parts));
    iop_buffer_printf(out, "Date: %s\r\nFrom: iopulse <%s>\r\nTo: <%s>\r\n", date, addressing->from,
                      addressing->to);
    if (addressing->reply_to)
        iop_buffer_printf(out, "Reply-To: <%s>\r\n", addressing->reply_to);
    iop_buffer_printf(out, "Message-ID: <%016" PRIx64 ".iopulse@%s>\r\n", iop_random_id(),
                      iop_host_name().text);
    iop_buffer_printf(out, "Subject: [iopulse] %s", iop_severities[iop_severity_rank(alert)]);
    add_to_subject(out, ": ", alert->rule);
    add_to_subject(out, " on ", alert->fs);
    add_to_subject(out, addressing->is_for_owner ? ", your job " : ", job ", alert->job);
    add_to_subject(out, ", user ", addressing->is_for_owner ? NULL : alert->user);
    iop_buffer_puts(out, "\r\nAuto-Submitted: auto-generated\r\nMIME-Version: 1.0\r\n"
                         "Content-Type: text/plain; charset=utf-8\r\n"
                         "Content-Transfer-Encoding: quoted-printable\r\n\r\n");
}

static void write_part(struct iop_buffer *out, const char *before, const char *text,
                       const char *after) {
    if (!text)
        return;
    iop_buffer_puts(out, before);
    iop_write_printable(out, text);
    iop_buffer_puts(out, after);
}

static void write_list(struct iop_buffer *out, const char *title, struct iop_list list) {
    const char *const *texts = list.items;
    for (size_t i = 0; i < IOP_MIN(list.count, MOST_LISTED); i++)
        write_part(out, i ? ", " : title, texts[i], "");
    if (list.count > MOST_LISTED)
        iop_buffer_printf(out, " and %zu more", list.count - MOST_LISTED);
    if (list.count > 0)
        iop_buffer_putc(out, '\n');
}

static void write_facts(struct iop_buffer *out, const struct iop_alert *alert) {
    write_part(out, "Rule:        ", alert->rule, "\n");
    write_part(out, "File system: ", alert->fs, "\n");
    if (alert->since != IOP_NO_TIME)
        write_part(out, "Since:       ", iop_zoned_time_label(alert->since).text, "\n");
    write_part(out, "Cluster:     ", alert->cluster, "\n");
    write_part(out, "Job:         ", alert->job, "\n");
    write_part(out, "Job name:    ", alert->name, "\n");
    write_part(out, "User:        ", alert->user, "\n");
    write_part(out, "Account:     ", alert->account, "\n");
    write_part(out, "Node:        ", alert->node, "\n");
    write_part(out, "More:        ", iop_is_plain_link(alert->link) ? alert->link : NULL, "\n");
}

static void write_for_staff(struct iop_buffer *out, const struct iop_alert *alert) {
    write_part(out, "", alert->summary, "\n\n");
    write_part(out, "Advice: ", alert->advice, "\n\n");
    write_facts(out, alert);
    write_list(out, "Candidates:  ", alert->candidates);
    write_list(out, "Nodes:       ", alert->nodes);
    iop_throttle_write(out, alert);
}

/* A summary is written for staff. It speaks of others only where the alert lists some. */
static void write_for_owner(struct iop_buffer *out, const struct iop_alert *alert) {
    bool names_others = alert->contributors.count || alert->candidates.count;
    iop_buffer_printf(out, "The I/O monitor has raised an alert about your %s.\n\n",
                      alert->job ? "job" : "jobs");
    write_part(out, "", names_others ? NULL : alert->summary, "\n\n");
    write_part(out, "What you can do: ", alert->advice, "\n\n");
    write_facts(out, alert);
    if (alert->job)
        iop_buffer_puts(out, "\nYou will get no other mail about this rule for this job.\n");
}

static void write_quoted_printable(struct iop_buffer *out, const char *text) {
    for (size_t column = 0; *text; text++) {
        unsigned char byte = (unsigned char)*text;
        bool is_plain = byte == ' ' ? text[1] != '\n' : byte > ' ' && byte < 127 && byte != '=';
        size_t width = is_plain ? 1 : 3;
        if (byte == '\n' || column + width >= LONGEST_LINE) {
            iop_buffer_puts(out, byte == '\n' ? "\r\n" : "=\r\n");
            column = 0;
        }
        if (byte == '\n')
            continue;
        iop_buffer_printf(out, is_plain ? "%c" : "=%02X", byte);
        column += width;
    }
}

char *iop_letter_write(const struct iop_alert *alert, const struct iop_addressing *addressing) {
    struct iop_buffer letter = { 0 }, body = { 0 };
    write_headers(&letter, alert, addressing);
    (addressing->is_for_owner ? write_for_owner : write_for_staff)(&body, alert);
    write_quoted_printable(&letter, iop_buffer_text(&body));
    iop_buffer_free(&body);
    return iop_buffer_text(&letter);
}
