#include "tools/month/page.h"

#include "runtime/base/calendar.h"
#include "runtime/base/names.h"
#include "runtime/output/best_view.h"
#include "schemas/records/levels.h"
#include "tools/month/incidents.h"

#include <stdio.h>

enum { OWNERS_LISTED = 15 };

/* A forecast is among the headlines if its date is as near as this. */
#define SOON (183 * IOP_DAY)

static const char *const side_names[] = { "clients", "servers" };

/* Whether a file system's totals are those of the whole month, and of no other. */
static bool has_whole_totals(const struct iop_month *month, const struct iop_month_fs *fs,
                             size_t which) {
    return iop_month_share_with_data(month, fs, fs->side, which) >= IOP_WHOLE_MONTH &&
           !fs->totals[fs->side][which].traffic.is_estimate;
}

static bool is_complete(const struct iop_month *month, const struct iop_month_fs *fs,
                        size_t which) {
    if (!month->account)
        return has_whole_totals(month, fs, which);
    enum iop_side side = iop_month_side_of_jobs(fs, which);
    return iop_month_has_all_jobs(month, which) &&
           iop_month_is_traced(month, fs, which, iop_month_bytes(&fs->totals[side][which].traffic));
}

static bool has_changed_side(const struct iop_month_fs *fs, size_t which) {
    return iop_month_side_of_jobs(fs, which) != iop_month_side_of_jobs(fs, which - 1);
}

/* The whole file system's, or the account's part. An incomplete month is an estimate. */
static struct iop_month_traffic traffic_of(const struct iop_month *month,
                                           const struct iop_month_fs *fs, size_t which) {
    const struct iop_month_traffic *all = &fs->totals[fs->side][which].traffic;
    struct iop_month_traffic traffic = month->account ? fs->of_account[which] : *all;
    if (!is_complete(month, fs, which)) {
        traffic.is_estimate = true;
    } else if (isnan(iop_add_known(iop_month_bytes(&traffic), traffic.metadata))) {
        /* Where all was traced to jobs, an account without a profile did nothing. */
        for (size_t d = 0; d < IOP_DIRECTIONS; d++)
            traffic.bytes[d] = 0 * all->bytes[d];
        traffic.metadata = 0 * all->metadata;
    }
    return traffic;
}

static bool is_listed(const struct iop_month *month, const struct iop_month_fs *fs) {
    bool is_used = !month->account;
    for (size_t i = 0; i < IOP_MONTHS; i++)
        is_used |=
            !isnan(iop_add_known(iop_month_bytes(&fs->of_account[i]), fs->of_account[i].metadata));
    return is_used;
}

/* The highest share that was used on a day of the period. */
static double peak_share(const struct iop_month_fs *fs, enum iop_resource resource,
                         struct iop_report_period period) {
    double peak = NAN;
    if (!fs->usage)
        return peak;
    IOP_EACH (day, fs->usage->days[resource])
        if (day->day >= period.start / IOP_DAY && day->day < period.end / IOP_DAY)
            peak = fmax(peak, iop_share_of(day->used, day->capacity));
    return peak;
}

static void add_volumes(struct iop_doc_table *table, const struct iop_month_traffic *traffic) {
    for (size_t d = 0; d < IOP_DIRECTIONS; d++)
        iop_doc_add_number(table, IOP_UNIT_BYTES, traffic->bytes[d], traffic->is_estimate);
}

static void add_change(struct iop_doc_table *table, double now, double before, bool is_comparable) {
    struct iop_label label;
    double ratio = now / before;
    snprintf(label.text, sizeof label.text, ratio >= 10 ? "%.0f times" : "%+.0f%%",
             ratio >= 10 ? ratio : round(100 * (ratio - 1)) + 0.0);
    iop_doc_add_text(table, !is_comparable || isnan(ratio) ? NULL
                            : isinf(ratio)                 ? "new"
                                                           : label.text);
}

/* The file systems. */

static void add_month_cells(struct iop_doc_table *table, const struct iop_month *month,
                            const struct iop_month_fs *fs, size_t which) {
    struct iop_month_traffic traffic = traffic_of(month, fs, which);
    struct iop_month_traffic before = traffic_of(month, fs, which - (which > 0));
    add_volumes(table, &traffic);
    add_change(table, iop_month_bytes(&traffic), iop_month_bytes(&before),
               which > 0 && is_complete(month, fs, which) && is_complete(month, fs, which - 1) &&
                   !(month->account && has_changed_side(fs, which)));
    iop_doc_add_number(table, IOP_UNIT_COUNT, traffic.metadata, traffic.is_estimate);
    for (enum iop_resource resource = 0; resource < IOP_RESOURCES; resource++)
        iop_doc_add_number(table, IOP_UNIT_SHARE, peak_share(fs, resource, month->months[which]),
                           false);
}

#define MONTH_TITLES ">Read", ">Written", ">Change", ">Metadata", ">Space", ">Inodes"

static void write_overview(const struct iop_document *doc, const struct iop_month *month) {
    struct iop_doc_table *table =
        iop_doc_table_create((const char *[]){ "File system", "Counted by", MONTH_TITLES, NULL });
    IOP_EACH (fs, month->file_systems) {
        if (!is_listed(month, fs))
            continue;
        iop_doc_add(table, (struct iop_doc_cell){ IOP_DOC_HEADING, .text = fs->name });
        enum iop_side side = month->account ? iop_month_side_of_jobs(fs, IOP_THIS_MONTH) : fs->side;
        iop_doc_add_text(table, isnan(iop_month_bytes(&fs->totals[side][IOP_THIS_MONTH].traffic))
                                    ? NULL
                                    : side_names[side]);
        add_month_cells(table, month, fs, IOP_THIS_MONTH);
    }
    iop_doc_table_section(
        doc, "File systems",
        "The change is that of the bytes against the month before. Metadata counts "
        "operations such as opening a file. Space and inodes are the most that all "
        "users together had in use. Clients also count what their caches answered.",
        table);
}

static void write_forecasts(const struct iop_document *doc, const struct iop_month *month,
                            const struct iop_month_fs *fs, bool are_headlines) {
    for (enum iop_resource resource = 0; fs->usage && resource < IOP_RESOURCES; resource++) {
        struct iop_forecast forecast = iop_forecast_of(fs->usage, resource);
        bool is_urgent =
            forecast.time >= month->start &&
            (forecast.outlook == IOP_IS_FULL ||
             (forecast.outlook == IOP_WILL_FILL && forecast.date - forecast.time <= SOON));
        if (forecast.time == IOP_NO_TIME || (are_headlines && !is_urgent))
            continue;
        char *text = iop_forecast_text(&forecast, fs->name);
        iop_doc_finding(doc, are_headlines ? "warning" : NULL, NULL, text, NULL);
        free(text);
    }
}

static void draw_traffic(struct iop_page *page, const struct iop_month *month,
                         const struct iop_month_fs *fs) {
    double bytes[IOP_DIRECTIONS][IOP_MONTHS];
    struct iop_label names[IOP_MONTHS];
    const char *labels[IOP_MONTHS];
    for (size_t i = 0; i < IOP_MONTHS; i++) {
        struct iop_month_traffic traffic = traffic_of(month, fs, i);
        bytes[IOP_READ][i] = traffic.bytes[IOP_READ];
        bytes[IOP_WRITE][i] = traffic.bytes[IOP_WRITE];
        names[i] = iop_utc_label(month->months[i].start, "%b");
        labels[i] = names[i].text;
    }
    const struct iop_chart_series series[] = {
        { "read", bytes[IOP_READ], .colour = IOP_COLOUR_READ },
        { "written", bytes[IOP_WRITE], .colour = IOP_COLOUR_WRITE },
    };
    char *axis = iop_format("%s to %s", iop_utc_label(month->months[0].start, "%B %Y").text,
                            iop_utc_label(month->start, "%B %Y").text);
    iop_draw_columns(page,
                     &(struct iop_chart){ month->account ? "This account's traffic" : "Traffic",
                                          .unit = IOP_UNIT_BYTES, .points = IOP_MONTHS,
                                          .series = series, .count = IOP_COUNT_OF(series) },
                     axis, labels);
    free(axis);
}

static void draw_fullness(struct iop_page *page, const struct iop_month *month,
                          const struct iop_month_fs *fs) {
    static const unsigned colours[] = { IOP_COLOUR_INK, IOP_COLOUR_META };
    double shares[IOP_RESOURCES][IOP_USAGE_DAYS];
    struct iop_chart_series series[IOP_RESOURCES];
    iop_time start = month->months[0].start;
    size_t days = (size_t)((month->months[IOP_THIS_MONTH].end - start) / IOP_DAY);
    for (enum iop_resource resource = 0; resource < IOP_RESOURCES; resource++) {
        for (size_t i = 0; i < days; i++) {
            iop_time day = start + (iop_time)i * IOP_DAY;
            shares[resource][i] =
                peak_share(fs, resource, (struct iop_report_period){ day, day + IOP_DAY });
        }
        series[resource] =
            (struct iop_chart_series){ iop_resource_names[resource], shares[resource],
                                       colours[resource], IOP_MARK_LINE, NULL };
    }
    iop_draw_times(page,
                   &(struct iop_chart){ "Fullness", .unit = IOP_UNIT_SHARE, .top = 1,
                                        .points = days, .series = series, .count = IOP_RESOURCES,
                                        .cut = 0.01, /* or the next month gets a label */
                                        .axis_title = "the highest of each day" },
                   start, IOP_DAY, NULL);
}

/* A missing column would pass for a month without traffic. */
static void note_incomplete_months(struct iop_page *page, const struct iop_month *month,
                                   const struct iop_month_fs *fs) {
    for (int has_some = 0; has_some < 2; has_some++) {
        size_t named = 0;
        for (size_t i = 0; i < IOP_MONTHS; i++) {
            struct iop_month_traffic traffic = traffic_of(month, fs, i);
            if (is_complete(month, fs, i) || isnan(iop_month_bytes(&traffic)) == has_some)
                continue;
            if (named++ == 0)
                iop_html(page, "<p class=\"note\">%s ",
                         has_some ? "Traffic is known only in part for"
                                  : "No traffic is known for");
            iop_html(page, "%s%s", named > 1 ? ", " : "",
                     iop_utc_label(month->months[i].start, "%b").text);
        }
        if (named > 0)
            iop_html(page, ".</p>\n");
    }
}

static void write_file_system(const struct iop_document *doc, const struct iop_month *month,
                              const struct iop_month_fs *fs) {
    struct iop_doc_table *table =
        iop_doc_table_create((const char *[]){ "Month", MONTH_TITLES, NULL });
    iop_doc_section(doc, fs->name, NULL);
    write_forecasts(doc, month, fs, false);
    iop_doc_group(doc, fs->usage ? "pair" : "");
    draw_traffic(doc->page, month, fs);
    if (fs->usage)
        draw_fullness(doc->page, month, fs);
    iop_doc_group_end(doc);
    note_incomplete_months(doc->page, month, fs);
    for (size_t i = 0; i < IOP_MONTHS; i++) {
        iop_doc_add_text(table, iop_utc_label(month->months[i].start, "%Y-%m").text);
        add_month_cells(table, month, fs, i);
    }
    iop_html(doc->page, "<details><summary class=\"note\">The figures by month</summary>");
    iop_doc_write_table(doc, table);
    iop_html(doc->page, "</details>");
    iop_doc_section_end(doc);
}

/* Accounts and users. */

static bool counts_for_owners(const struct iop_month *month, const struct iop_month_fs *fs) {
    double seconds = 0;
    for (enum iop_side side = IOP_CLIENT; side <= IOP_SERVER; side++)
        seconds +=
            fs->totals[side][IOP_THIS_MONTH].seconds + fs->totals[side][IOP_MONTH_BEFORE].seconds;
    return seconds > 0 && iop_is_shared_fs(fs->name) && is_listed(month, fs);
}

/* All of a month's traffic on the shared file systems, in jobs or not. */
static struct iop_month_traffic shared_traffic(const struct iop_month *month, size_t which) {
    struct iop_month_traffic sum = iop_month_nobody().traffic;
    IOP_EACH (fs, month->file_systems) {
        if (!counts_for_owners(month, fs))
            continue;
        for (size_t d = 0; d < IOP_DIRECTIONS; d++)
            sum.bytes[d] =
                iop_add_known(sum.bytes[d], fs->totals[fs->side][which].traffic.bytes[d]);
        sum.is_estimate |= !has_whole_totals(month, fs, which);
    }
    return sum;
}

/* A small file system that jobs seldom use does not make the sums of all incomplete. */
static bool are_owners_complete(const struct iop_month *month, size_t which) {
    struct iop_month_traffic all = shared_traffic(month, which);
    bool are = iop_month_has_all_jobs(month, which);
    IOP_EACH (fs, month->file_systems)
        are &= !counts_for_owners(month, fs) ||
               iop_month_is_traced(month, fs, which, iop_month_bytes(&all));
    return are;
}

/* Whether the two months differ in what the jobs did, and not in what was stored of them. */
static bool are_comparable(const struct iop_month *month) {
    bool are =
        are_owners_complete(month, IOP_THIS_MONTH) && are_owners_complete(month, IOP_MONTH_BEFORE);
    IOP_EACH (fs, month->file_systems)
        are &= !counts_for_owners(month, fs) || !has_changed_side(fs, IOP_THIS_MONTH);
    return are;
}

/* Where all was traced to jobs and others have bytes, an owner without a profile moved none. */
static double bytes_or_none(const struct iop_month *month, const struct iop_month_traffic *own,
                            size_t which) {
    const struct iop_month_traffic *all =
        which == IOP_THIS_MONTH ? &month->all.traffic : &month->all.before;
    double none = are_owners_complete(month, which) ? 0 * iop_month_bytes(all) : (double)NAN;
    return iop_add_known(iop_month_bytes(own), none);
}

static void add_owner(struct iop_doc_table *table, const struct iop_month *month,
                      struct iop_doc_cell name, const struct iop_month_owner *owner) {
    double bytes = bytes_or_none(month, &owner->traffic, IOP_THIS_MONTH);
    double before = bytes_or_none(month, &owner->before, IOP_MONTH_BEFORE);
    struct iop_month_traffic traffic = owner->traffic;
    traffic.is_estimate |= !are_owners_complete(month, IOP_THIS_MONTH);
    iop_doc_add(table, name);
    iop_doc_add_number(table, IOP_UNIT_COUNT, owner->jobs, false);
    iop_doc_add_number(table, IOP_UNIT_COUNT, owner->node_hours, false);
    add_volumes(table, &traffic);
    iop_doc_add_number(table, IOP_UNIT_SHARE, bytes / iop_month_bytes(&month->all.traffic),
                       traffic.is_estimate);
    iop_doc_add_number(table, IOP_UNIT_BYTES, before,
                       owner->before.is_estimate || !are_owners_complete(month, IOP_MONTH_BEFORE));
    add_change(table, bytes, before, are_comparable(month));
    if (month->all.gpu_hours_waiting > 0)
        iop_doc_add_number(table, IOP_UNIT_COUNT, owner->gpu_hours_waiting, true);
}

static void add_traffic_row(struct iop_doc_table *table, const struct iop_month *month,
                            const char *name, const struct iop_month_traffic *traffic) {
    iop_doc_add(table, (struct iop_doc_cell){ IOP_DOC_HEADING, .text = name });
    iop_doc_add_text(table, "");
    iop_doc_add_text(table, "");
    add_volumes(table, traffic);
    for (int i = 0; i < 3 + (month->all.gpu_hours_waiting > 0); i++)
        iop_doc_add_text(table, "");
}

/* Jobs can have more than the month, by its edges or by their caches. The rest is then unknown. */
static void add_rest_of_traffic(struct iop_doc_table *table, const struct iop_month *month) {
    struct iop_month_traffic all = shared_traffic(month, IOP_THIS_MONTH), rest = all;
    rest.is_estimate |=
        month->all.traffic.is_estimate || !are_owners_complete(month, IOP_THIS_MONTH);
    for (size_t d = 0; d < IOP_DIRECTIONS; d++) {
        rest.bytes[d] -= month->all.traffic.bytes[d];
        rest.bytes[d] = rest.bytes[d] < 0 ? (double)NAN : rest.bytes[d];
    }
    add_traffic_row(table, month, "Outside these jobs", &rest);
    add_traffic_row(table, month, "File systems", &all);
}

static void write_owners(const struct iop_document *doc, const struct iop_month *month,
                         const struct iop_month_owners *owners, const char *kind,
                         const char *note) {
    struct iop_doc_table *table = iop_doc_table_create((const char *[]){
        kind, ">Jobs", ">Node-hours", ">Read", ">Written", ">Share", ">Month before", ">Change",
        month->all.gpu_hours_waiting > 0 ? ">GPU-hours waiting" : NULL, NULL });
    struct iop_month_owner rest = iop_month_nobody();
    size_t listed = owners->count <= OWNERS_LISTED + 1 ? owners->count : OWNERS_LISTED;
    for (size_t i = 0; i < owners->count; i++) {
        const struct iop_month_owner *owner = owners->item[i];
        if (i < listed)
            add_owner(table, month,
                      (struct iop_doc_cell){ .text = owner->name ? owner->name : "(not known)" },
                      owner);
        else
            iop_month_owner_add(&rest, owner);
    }
    char *more = iop_format("%zu more", owners->count - listed), *title = iop_format("%ss", kind);
    if (listed < owners->count)
        add_owner(table, month, (struct iop_doc_cell){ IOP_DOC_HEADING, .text = more }, &rest);
    if (listed > 0)
        add_owner(table, month, (struct iop_doc_cell){ IOP_DOC_HEADING, .text = "All" },
                  &month->all);
    if (listed > 0 && owners == &month->accounts)
        add_rest_of_traffic(table, month);
    iop_doc_table_section(doc, title, note, table);
    free(more);
    free(title);
}

static void write_accounts_and_users(const struct iop_document *doc,
                                     const struct iop_month *month) {
    char *note = iop_format(
        "Jobs count in the month in which they ended, with their I/O on the shared file systems. "
        "The share, the month before and the change are of the bytes read and written.%s%s",
        month->account ? ""
                       : " Outside these jobs is the rest of the month's traffic, such as that of "
                         "login nodes and of jobs that ended later.",
        are_comparable(month)
            ? ""
            : " A month is incomplete or was counted differently, so no change is given.");
    if (!month->account)
        write_owners(doc, month, &month->accounts, "Account", note);
    write_owners(doc, month, &month->users, "User", month->account ? note : NULL);
    free(note);
}

/* The monitoring itself. */

static void write_coverage(const struct iop_document *doc, const struct iop_month *month) {
    struct iop_doc_table *table = iop_doc_table_create(
        (const char *[]){ "File system", "Counted by", ">Time with data", ">Nodes reporting",
                          ">Bytes traced to a job", NULL });
    bool lacks_load = month->load.start > month->start + IOP_HOUR;
    IOP_EACH (fs, month->file_systems) {
        for (enum iop_side side = IOP_CLIENT; side <= IOP_SERVER && is_listed(month, fs); side++) {
            const struct iop_month_totals *totals = fs->totals[side];
            if (totals[IOP_THIS_MONTH].seconds + totals[IOP_MONTH_BEFORE].seconds == 0)
                continue;
            totals += IOP_THIS_MONTH;
            iop_doc_add_text(table, fs->name);
            iop_doc_add_text(table, side_names[side]);
            iop_doc_add_number(table, IOP_UNIT_SHARE,
                               iop_month_share_with_data(month, fs, side, IOP_THIS_MONTH), false);
            iop_doc_add_number(table, IOP_UNIT_SHARE, fs->heard[side], lacks_load);
            iop_doc_add_number(table, IOP_UNIT_SHARE,
                               1 - totals->unattributed_bytes / iop_month_bytes(&totals->traffic),
                               false);
        }
    }
    iop_doc_table_section(
        doc, "Coverage of the monitoring",
        lacks_load
            ? "The time with data runs from each day's first reading to its last. Which nodes "
              "reported is stored for only a part of the month, or for none of it."
            : "The time with data runs from each day's first reading to its last. The nodes "
              "reporting are a mean over the month, in which an outage counts as none.",
        table);
}

static void write_headlines(const struct iop_document *doc, const struct iop_month *month) {
    struct iop_page *page = doc->page;
    struct iop_incident_cost cost = iop_month_cost(month);
    bool has_jobs =
        month->jobs_since != IOP_NO_TIME && month->jobs_since < month->months[IOP_THIS_MONTH].end;
    iop_html(page, "<p class=\"note\">Times are in UTC. A ~ marks an estimate or an incomplete "
                   "month, and &gt;= a lower bound.");
    if (month->newest < month->months[IOP_THIS_MONTH].end - IOP_DAY)
        iop_html(page, " <b>The data ends on %s.</b>", iop_utc_label(month->newest, "%F").text);
    if (!has_jobs)
        iop_html(page, " <b>No job of this month is stored.</b>");
    else if (!iop_month_has_all_jobs(month, IOP_THIS_MONTH))
        iop_html(page, " <b>Jobs are stored only from %s.</b>",
                 iop_utc_label(month->jobs_since, "%F").text);
    iop_html(page, "</p>\n<div class=\"tiles\">");
    iop_html_tile(page, "Jobs",
                  has_jobs ? iop_exact_label(IOP_UNIT_COUNT, month->all.jobs).text : NULL,
                  "that ended");
    iop_html_tile(page, "Node-hours", iop_unit_label(IOP_UNIT_COUNT, month->all.node_hours).text,
                  "of those jobs");
    iop_html_tile(page, "Incidents",
                  month->knows_incidents
                      ? iop_exact_label(IOP_UNIT_COUNT, (double)cost.incidents).text
                      : NULL,
                  month->account ? "that involved its jobs" : "of overload or slowness");
    iop_html_tile(page, "Node-hours lost", iop_hours_lost_label(&cost, cost.node_hours).text,
                  "in those incidents");
    iop_html(page, "</div>\n");
    IOP_EACH (fs, month->file_systems)
        if (is_listed(month, fs))
            write_forecasts(doc, month, fs, true);
}

void iop_month_page(struct iop_page *page, const struct iop_month *month) {
    const struct iop_document doc = { .page = page };
    char *title = iop_format("I/O%s%s%s%s in %s", month->account ? " of " : "",
                             month->account ? month->account : "", month->fs ? " on " : "",
                             month->fs ? month->fs : "", iop_utc_label(month->start, "%B %Y").text);
    iop_page_begin(page, title);
    iop_html(page, "<h1>%s</h1>\n", title);
    write_headlines(&doc, month);
    write_overview(&doc, month);
    IOP_EACH (fs, month->file_systems)
        if (is_listed(month, fs))
            write_file_system(&doc, month, fs);
    write_accounts_and_users(&doc, month);
    iop_write_month_incidents(&doc, month);
    write_coverage(&doc, month);
    iop_page_end(page);
    free(title);
}
