#include "tools/html/page.h"

#include "runtime/base/calendar.h"
#include "runtime/base/memory.h"
#include "schemas/formats/text.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>

/* The first six colours are those of Okabe and Ito, for colour-blind readers. */
static const char style[] =
    ":root{color-scheme:light dark;--back:#f5f6f8;--card:#fff;--ink:#1b2129;--soft:#5a6472;"
    "--rule:#dde1e7;"
    "--link:#0b63a8;--warn:#9a5200;--bad:#b3261e;--good:#1c7c54}"
    ".c0{--c:#0072b2}.c1{--c:#d55e00}.c2{--c:#009e73}.c3{--c:#cc79a7}.c4{--c:#e69f00}"
    ".c5{--c:#56b4e9}"
    ".c6{--c:#4b2e83}.c7{--c:#c9bb1d}.c8{--c:#aab1bb}.c9{--c:var(--ink)}"
    "@media(prefers-color-scheme:dark){:root{--back:#12161c;--card:#1b212a;--ink:#e4e8ee;"
    "--soft:#9aa5b4;"
    "--rule:#323b48;--link:#7cc0f5;--warn:#f2b24f;--bad:#ff8a80;--good:#5fd0a0}"
    ".c0{--c:#3d9be0}.c1{--c:#f0782a}.c2{--c:#1fb88c}.c5{--c:#a5dcfa}.c6{--c:#9b83e0}"
    ".c7{--c:#f0e442}"
    ".c8{--c:#5d6877}}"
    "*{box-sizing:border-box}"
    "body{margin:0;background:var(--back);color:var(--ink);"
    "font:15px/1.45 system-ui,-apple-system,'Segoe UI',Roboto,'Liberation Sans',sans-serif}"
    "a{color:var(--link);text-decoration:none}a:hover{text-decoration:underline}"
    "header{background:var(--card);border-bottom:1px solid var(--rule)}"
    "nav,main,footer{max-width:1180px;margin:0 auto;padding:0 16px}"
    "nav{display:flex;flex-wrap:wrap;gap:6px 20px;align-items:center;padding:10px 16px}"
    "nav b{font-size:18px;letter-spacing:-.02em}nav form{margin-left:auto}"
    "footer{padding:12px 16px 28px;color:var(--soft);font-size:13px}"
    "h1{font-size:26px;line-height:1.2;margin:22px 0 4px;letter-spacing:-.01em}"
    "h2{font-size:19px;margin:26px 0 8px}h3{font-size:15px;margin:18px 0 6px}"
    ".card>h2:first-child,.card>h3:first-child{margin-top:0}"
    "h1,h2,h3,p,li,figcaption,.legend{overflow-wrap:anywhere}p{margin:6px 0}"
    ".note{color:var(--soft);font-size:13px;font-weight:400}"
    ".card{background:var(--card);border:1px solid var(--rule);border-radius:8px;padding:16px;"
    "margin:12px 0;min-width:0}"
    ".pair{display:grid;grid-template-columns:1fr 1fr;gap:0 12px}.pair>*{min-width:0}"
    ".pair>.card{margin:0 0 12px}.card .pair{gap:0 28px}"
    ".tiles{display:grid;grid-template-columns:repeat(auto-fit,minmax(150px,1fr));gap:12px;"
    "margin:12px 0}"
    ".tile{background:var(--card);border:1px solid var(--rule);border-radius:8px;"
    "padding:10px 14px;min-width:0}"
    ".tile>*{display:block;overflow-wrap:anywhere}.tile b{font-size:22px;font-weight:600}"
    ".columns{columns:440px 2;column-gap:12px}.columns>.card{break-inside:avoid;margin:0 0 12px}"
    ".aligned figure:not(:last-child){margin-bottom:-8px}td.wrap{white-space:normal}"
    ".aligned figure:not(:last-child) .plot>text:last-child{display:none}"
    "summary{cursor:pointer;margin:8px 0}summary h2{display:inline}.legend i.pale{opacity:.3}"
    ".scroll{overflow-x:auto}table{border-collapse:collapse;width:100%;font-size:14px}"
    "th,td{padding:5px 10px;text-align:left;border-bottom:1px solid var(--rule);"
    "white-space:nowrap}"
    "td{max-width:24em;overflow:hidden;text-overflow:ellipsis}"
    "thead th{color:var(--soft);font-weight:500;font-size:13px}tbody th{font-weight:600}"
    "tbody tr:last-child>*{border-bottom:0}tr>:first-child{padding-left:0}"
    "tr>:last-child{padding-right:0}"
    ".n{text-align:right;font-variant-numeric:tabular-nums}"
    ".bar{width:90px;height:10px;margin-right:8px}.bar rect{fill:var(--c)}"
    ".bar .track{fill:var(--rule)}"
    ".share span{display:inline-block;width:3em}"
    ".alert{border-left:4px solid var(--soft);padding:2px 0 2px 12px;margin:10px 0}"
    ".alert p{margin:2px 0}.alert.warning{border-color:var(--warn)}"
    ".alert.critical{border-color:var(--bad)}"
    ".alert.fine{border-color:var(--good)}"
    ".tag{border:1px solid;border-radius:10px;padding:0 8px;font-size:12px;color:var(--soft);"
    "white-space:nowrap}"
    ".warning .tag,.tag.warning{color:var(--warn)}.critical .tag,.tag.critical{color:var(--bad)}"
    ".filters{display:flex;flex-wrap:wrap;gap:8px 12px;align-items:end;margin:12px 0}"
    ".controls{display:flex;flex-wrap:wrap;gap:0 "
    "24px;align-items:end;justify-content:space-between}"
    ".controls>*{margin:0}.low .tile{padding:4px 14px;display:flex;flex-wrap:wrap;"
    "gap:0 8px;align-items:baseline}.low .tile b{font-size:16px}.low .tile b+*{width:100%}"
    ".filters label{display:flex;flex-direction:column;color:var(--soft);font-size:13px}"
    "input,select,button{font:inherit;font-size:14px;color:var(--ink);background:var(--card);"
    "max-width:100%;"
    "border:1px solid var(--rule);border-radius:6px;padding:4px 8px}button{cursor:pointer;"
    "color:var(--link)}"
    "figure{margin:0 0 14px}figcaption{font-weight:600;font-size:14px}"
    ".legend{display:flex;flex-wrap:wrap;gap:0 14px;font-size:13px;color:var(--soft)}"
    ".legend i{display:inline-block;width:10px;height:10px;margin-right:5px;border-radius:2px;"
    "background:var(--c)}"
    ".missing,.legend i.missing{background:repeating-linear-gradient(135deg,var(--soft) 0 1px,"
    "transparent 1px 4px)}"
    ".plot{display:block;overflow:visible;width:calc(100% - 84px);margin:12px 10px 22px 74px}"
    ".plot.rows{width:calc(100% - 150px);margin-left:140px;margin-top:4px}"
    ".plot.titled{margin-bottom:40px}.plot svg{overflow:visible}"
    ".plot text{font-size:12px;fill:var(--soft)}.plot line{stroke:var(--rule)}"
    ".plot .axis{stroke:var(--soft)}"
    ".plot path{vector-effect:non-scaling-stroke;stroke:var(--c);fill:var(--c);"
    "stroke-linejoin:round}"
    ".plot .area{stroke-width:.6}.plot .faint{fill-opacity:.22;stroke:none}.plot .line{fill:none;"
    "stroke-width:1.6}"
    ".plot .column{fill:var(--c)}.gap{fill:url(#hatch)}#hatch line{stroke:var(--soft);opacity:.6}"
    ".hover rect{fill:transparent}.hover rect:hover{fill:var(--ink);fill-opacity:.14}"
    ".defs{position:absolute;width:0;height:0}"
    "@media(max-width:760px){.pair{grid-template-columns:1fr}.card{padding:12px}"
    ".minor{display:none}"
    "h1{font-size:22px}nav form{margin-left:0}.bar{width:48px}}"
    ".pair .minor{display:none}.legend i.pale{opacity:.35}"
    ".change{display:inline-block;min-width:3.3em;text-align:left;color:var(--soft);font-size:12px}"
    ".heats{display:grid;grid-template-columns:repeat(auto-fill,minmax(min(100%,340px),1fr));"
    "gap:0 24px}.heat{display:block;max-width:520px}.heat text{font-size:13px;fill:var(--soft)}"
    "p.missing,td.missing{padding:6px 10px;"
    "background:repeating-linear-gradient(135deg,var(--rule) 0 2px,transparent 2px 7px)}"
    "td.clip{max-width:9em}.dense th,.dense td{padding:5px 6px}"
    ".dense thead th{white-space:normal;vertical-align:bottom}.dense .note{white-space:nowrap}"
    ".dense table{font-size:13px}.dense td.wrap{min-width:7.6em}"
    "body:has(#list>.dense) :is(nav,main,footer){max-width:1440px}"
    "summary{cursor:pointer;color:var(--link);margin:6px 0}"
    ".stale{background:var(--bad);color:var(--card)}"
    ".stale p{max-width:1180px;margin:0 auto;padding:10px 16px}"
    ".links>*+*:before{content:'·';margin:0 7px;color:var(--soft);display:inline-block}"
    ".shade{fill:var(--warn);opacity:.16}.legend i.shaded{background:var(--warn);opacity:.3}"
    "td.prose{white-space:normal;width:100%;max-width:none;overflow-wrap:anywhere}"
    "@media(max-width:760px){table:has(.prose) thead{display:none}tr:has(>.prose),td.prose"
    "{display:block}tr:has(>.prose)>td:not(.prose){display:inline-block;border:0;"
    "padding-bottom:0;color:var(--soft)}td.prose{padding:0 0 5px}}"
    "td.causes{min-width:16em}#error{color:var(--bad)}"
    "@media print{*{print-color-adjust:exact}body{background:none;font-size:12px}"
    "header,footer,summary.note{display:none}main{padding:0}h1{margin-top:0}"
    ".card,.tile,.alert{break-inside:avoid}.pair{grid-template-columns:1fr 1fr}"
    ".tiles{grid-template-columns:repeat(auto-fit,minmax(110px,1fr))}.scroll{overflow:visible}"
    "table,thead th,.note{font-size:11px}th,td{padding:3px 6px}th,td:not(.n){white-space:normal;"
    "overflow-wrap:anywhere}thead th{overflow-wrap:normal}}"
    "tr:target{outline:2px solid var(--link);outline-offset:-2px;scroll-margin:40vh}";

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

static void write_navigation(struct iop_page *page) {
    static const char *const pages[][2] = { { "alerts", "Alerts" },
                                            { "incidents", "Incidents" },
                                            { "jobs", "Jobs" },
                                            { "survey", "Survey" },
                                            { "trends", "Trends" } };
    bool is_served = page->links == IOP_SERVED_LINKS;
    if (page->links == IOP_NO_LINKS)
        return;
    iop_html(page, "<a href=\"%s\">File systems</a>", is_served ? "./" : "index.html");
    for (size_t i = 0; i < IOP_COUNT_OF(pages); i++)
        iop_html(page, "<a href=\"%s%s\">%s</a>", pages[i][0], is_served ? "" : ".html",
                 pages[i][1]);
    if (is_served && page->viewer)
        iop_html(page, "<a href=\"user\">Your I/O</a>");
    if (is_served && (!page->viewer || page->viewer_leads))
        iop_html(page, "<a href=\"users\">Users</a>");
    if (is_served)
        iop_html(page, "<form action=\"jobs\" role=\"search\"><input name=\"q\" type=\"search\" "
                       "placeholder=\"Job, user or name\" aria-label=\"Find a job\"></form>");
    else
        iop_html(page, "<a href=\"simulation.html\">Simulation</a>");
}

static void warn_of_stale_data(struct iop_page *page) {
    iop_html(page,
             "<div class=\"stale\" role=\"alert\"><p><b>This data is stale.</b> Nothing has been "
             "stored since %s, %s %s. What jobs and alerts did after that is not known. Check the "
             "agents, the brokers and <code>iopulse run</code>.</p></div>\n",
             iop_zoned_time_label(page->stale_since).text,
             iop_duration_label(iop_seconds(iop_wall_clock() - page->stale_since)).text,
             page->links == IOP_SERVED_LINKS ? "ago" : "before this page was written");
}

void iop_page_begin(struct iop_page *page, const char *title) {
    iop_html(page,
             "<!DOCTYPE html>\n<html lang=\"en\"><head><meta charset=\"utf-8\">"
             "<meta name=\"viewport\" content=\"width=device-width,initial-scale=1\">"
             "<link rel=\"icon\" href=\"data:,\"><title>%s · iopulse</title>\n<style>",
             title);
    iop_buffer_puts(&page->html, style);
    iop_html(page,
             "</style></head>\n<body><svg class=\"defs\" aria-hidden=\"true\">"
             "<pattern id=\"hatch\" width=\"6\" height=\"6\" patternUnits=\"userSpaceOnUse\" "
             "patternTransform=\"rotate(45)\"><line y2=\"6\" x1=\"1\" x2=\"1\"/></pattern></svg>\n"
             "<header><nav><b>iopulse</b>");
    write_navigation(page);
    iop_html(page, "</nav></header>\n");
    if (page->stale_since)
        warn_of_stale_data(page);
    iop_html(page, "<main>\n");
    if (page->viewer)
        iop_html(page,
                 "<p class=\"note\" id=\"viewer\">You are %s. You see your own jobs%s and the file "
                 "systems' totals. Other users' jobs and their alerts are left out.</p>\n",
                 page->viewer, page->viewer_leads ? ", those of the accounts that you lead," : "");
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
static char *page_name(const char *kind, const char *id) {
    enum { LONGEST = 80 };
    struct iop_buffer name = { 0 };
    iop_buffer_printf(&name, "%s-", kind);
    write_encoded(&name, id, '~');
    if (name.size > LONGEST || id[strcspn(id, "ABCDEFGHIJKLMNOPQRSTUVWXYZ")]) {
        name.size = IOP_MIN(name.size, LONGEST);
        iop_buffer_printf(&name, "-%016" PRIx64, iop_hash(id, strlen(id)));
    }
    iop_buffer_puts(&name, ".html");
    return iop_buffer_text(&name);
}

char *iop_job_page_name(const char *job) {
    return page_name("job", job);
}

char *iop_incident_page_name(const char *id) {
    return page_name("incident", id);
}

static void write_link(struct iop_page *page, const char *kind, const struct iop_map *files,
                       const char *id, const char *text) {
    if (id && page->links == IOP_FILE_LINKS && files && iop_map_get(files, id, strlen(id))) {
        char *name = page_name(kind, id);
        iop_html(page, "<a href=\"%s\">%s</a>", name, text);
        free(name);
    } else if (id && page->links == IOP_SERVED_LINKS) {
        iop_html(page, "<a href=\"%s?id=", kind);
        iop_html_parameter(page, id);
        iop_html(page, "\">%s</a>", text);
    } else {
        iop_html(page, "%s", text);
    }
}

void iop_html_job(struct iop_page *page, const char *job) {
    write_link(page, "job", page->job_pages, job, job);
}

void iop_html_incident(struct iop_page *page, const char *id, const char *text) {
    write_link(page, "incident", page->incident_pages, id, text);
}

bool iop_has_incident_page(const struct iop_page *page, const char *id) {
    return page->links == IOP_SERVED_LINKS ||
           (page->incident_pages && iop_map_get(page->incident_pages, id, strlen(id)));
}

static void link_to_name(struct iop_page *page, const char *kind, const char *name) {
    if (name && page->links == IOP_SERVED_LINKS) {
        iop_html(page, "<a href=\"%s?name=", kind);
        iop_html_parameter(page, name);
        iop_html(page, "\">%s</a>", name);
    } else {
        iop_html(page, "%s", name);
    }
}

void iop_html_user(struct iop_page *page, const char *user) {
    link_to_name(page, "user", user);
}

void iop_html_account(struct iop_page *page, const char *account) {
    link_to_name(page, "account", account);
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
    if (resolved > alert->since)
        iop_html(page, ", over after %s",
                 iop_duration_label(iop_seconds(resolved - alert->since)).text);
    else if (resolved == IOP_NO_TIME)
        iop_html(page,
                 page->stale_since || alert->replayed ? ", open when the data ended" : ", open");
    iop_html(page, "</span></p><p>%s</p>", alert->summary);
    if (advises && alert->advice)
        iop_html(page, "<p><i>%s</i></p>", alert->advice);
}

void iop_html_alert_end(struct iop_page *page) {
    iop_html(page, "</div>\n");
}
