#include "tools/job/page_parts.h"

#include "runtime/base/calendar.h"
#include "runtime/output/best_view.h"
#include "schemas/records/metadata.h"

#include <math.h>

static void begin_card(struct iop_page *page, const char *title, const char *note) {
    iop_html(page, "<section class=\"card\"><h3>%s <span class=\"note\">%s</span></h3>", title,
             note);
}

static void end_card(struct iop_page *page) {
    iop_html_table_end(page);
    iop_html(page, "</section>\n");
}

static void begin_row(struct iop_page *page, const char *number, const char *title) {
    iop_html(page, "<tr><td class=\"wrap\"><span class=\"note\">%s</span> %s</td>", number, title);
}

static void add_row(struct iop_page *page, const char *number, const char *title,
                    enum iop_unit unit, const double value[3], bool has_either) {
    begin_row(page, number, title);
    for (size_t i = 0; i < 2 + (size_t)has_either; i++)
        iop_html_cell(page, unit, value[i]);
    iop_html(page, has_either ? "</tr>\n" : "<td></td></tr>\n");
}

#define AS_IS(value) (value)
#define ROW(number, title, unit, convert, member)                        \
    add_row(page, number, title, IOP_UNIT_##unit,                        \
            (double[3]){ convert(profile->transfer[IOP_READ].member),    \
                         convert(profile->transfer[IOP_WRITE].member) }, \
            false)
#define PATTERN_ROW(number, title, unit, convert, member)                      \
    add_row(page, number, title, IOP_UNIT_##unit,                              \
            (double[3]){ convert(profile->transfer[IOP_READ].pattern.member),  \
                         convert(profile->transfer[IOP_WRITE].pattern.member), \
                         convert(profile->pattern.member) },                   \
            true)

static void add_file_commands(struct iop_page *page, const char *title,
                              const struct iop_profile *profile, enum iop_counter counter) {
    iop_html(page, "<tr><td><span class=\"note\">1.5</span> %s</td><td></td><td></td>", title);
    iop_html_cell(page, IOP_UNIT_COUNT,
                  iop_count_as_real(iop_counters_get(&profile->counters, counter, IOP_NO_COUNT)));
    iop_html(page, "</tr>\n");
}

/* Table 4.10 of El Sayed's thesis, with its numbers. */
void iop_html_analysis_map(struct iop_page *page, const struct iop_profile *profile) {
    const struct iop_transfer *read = &profile->transfer[IOP_READ],
                              *write = &profile->transfer[IOP_WRITE];
    begin_card(page, "Analysis map", "");
    iop_html_table(page, (const char *[]){ "criterion", ">read", ">write", ">either", NULL });
    begin_row(page, "1.1", "Volume");
    iop_html_bytes_cell(page, profile, IOP_READ);
    iop_html_bytes_cell(page, profile, IOP_WRITE);
    iop_html(page, "<td></td></tr>\n");
    if (read->bytes_low != read->bytes_high || write->bytes_low != write->bytes_high) {
        ROW("1.1", "Volume, at least", BYTES, iop_count_as_real, bytes_low);
        ROW("1.1", "Volume, at most", BYTES, iop_count_as_real, bytes_high);
    }
    ROW("1.2", "Requests", COUNT, iop_count_as_real, ops);
    ROW("1.3", "Bandwidth, peak", BYTE_RATE, AS_IS, bandwidth_max);
    ROW("1.3", "Bandwidth, mean", BYTE_RATE, AS_IS, bandwidth_avg);
    ROW("1.4", "Requests, peak", COUNT_RATE, AS_IS, iops_max);
    ROW("1.4", "Requests, mean", COUNT_RATE, AS_IS, iops_avg);
    add_file_commands(page, "Opens", profile, IOP_OPENS);
    add_file_commands(page, "Closes", profile, IOP_CLOSES);
    PATTERN_ROW("1.6", "Intensity (time busy)", SHARE, AS_IS, activity.intensity);
    ROW("2.2", iop_sizes_are_estimate(profile) ? "Small requests (estimate)" : "Small requests",
        SHARE, AS_IS, small_fraction);
    ROW("2.4", "Share of requests", SHARE, AS_IS, ops_fraction);
    ROW("2.4", "Share of bytes", SHARE, AS_IS, bytes_fraction);
    PATTERN_ROW("2.9", "Burstiness", RATIO, AS_IS, activity.burstiness);
    PATTERN_ROW("3.1", "Parallel intensity", RATIO, AS_IS, activity.parallel);
    end_card(page);
}

void iop_html_bursts(struct iop_page *page, const struct iop_profile *profile) {
    if (profile->pattern.bursts == 0 || profile->pattern.bursts == IOP_NO_COUNT)
        return;
    begin_card(page, "Bursts", "");
    iop_html_table(page, (const char *[]){ "", ">read", ">write", ">either", NULL });
    PATTERN_ROW("", "Number", COUNT, iop_count_as_real, bursts);
    PATTERN_ROW("", "Mean length", SECONDS, AS_IS, burst_seconds);
    PATTERN_ROW("", "Mean volume", BYTES, AS_IS, burst_bytes);
    PATTERN_ROW("", "Largest volume", BYTES, AS_IS, burst_bytes_max);
    PATTERN_ROW("", "Period", SECONDS, AS_IS, period);
    PATTERN_ROW("", "Confidence in the period", SHARE, AS_IS, period_confidence);
    end_card(page);
}

void iop_html_operations(struct iop_page *page, const struct iop_profile *profile) {
    const uint64_t *count = profile->counters.value;
    uint64_t left = iop_counters_nonzero(&profile->counters) & IOP_OPERATIONS;
    enum iop_side side = iop_side_of(profile->side);
    double all = iop_metadata_count(&profile->counters, side);
    if (!left)
        return;
    begin_card(page, "Metadata by operation", "");
    iop_html_table(page, (const char *[]){ "operation", ">count", ">each took", ">share", NULL });
    while (left) {
        uint64_t most = (uint64_t)__builtin_ctzll(left);
        IOP_EACH_BIT (i, left)
            most = count[i] > count[most] ? i : most;
        left &= ~IOP_BIT(most);
        iop_html(page, "<tr><td>%s</td>", iop_operation_name(most));
        iop_html_cell(page, IOP_UNIT_COUNT, (double)count[most]);
        iop_html_cell(page, IOP_UNIT_SECONDS, profile->latency.by_operation[most]);
        if (IOP_BIT(most) & iop_metadata_counters(side))
            iop_html_share_cell(page, (double)count[most] / all, IOP_COLOUR_META);
        else
            iop_html(page, "<td class=\"n note\">cached; not counted</td>");
        iop_html(page, "</tr>\n");
    }
    end_card(page);
}

void iop_html_latency(struct iop_page *page, const struct iop_fs_view *fs_view) {
    if (!isfinite(fmax(fmax(fs_view->latency[0], fs_view->latency[1]), fs_view->latency[2])))
        return;
    begin_card(page, "Latency",
               "against the file system's median, from a day before the run to its end");
    iop_html_table(page, (const char *[]){ "request", ">this job", ">usual", ">ratio", NULL });
    for (size_t kind = 0; kind < IOP_TIMED_KINDS; kind++) {
        double ratio = fs_view->latency[kind] / fs_view->usual_latency[kind];
        iop_html(page, "<tr><td>%s</td>", iop_timed_names[kind]);
        iop_html_cell(page, IOP_UNIT_SECONDS, fs_view->latency[kind]);
        iop_html_cell(page, IOP_UNIT_SECONDS, fs_view->usual_latency[kind]);
        iop_html(page, "<td class=\"n\">%s</td></tr>\n",
                 isfinite(ratio) ? iop_ratio_label(ratio).text : NULL);
    }
    end_card(page);
}

void iop_html_run_table(struct iop_page *page) {
    iop_html_table(page, (const char *[]){ "job", "start", ">nodes", ">time", "file system",
                                           ">read", ">written", ">metadata", ">busy", NULL });
}

void iop_html_run_row(struct iop_page *page, const struct iop_run_facts *run,
                      const struct iop_profile *profile, bool is_this) {
    const char *id = run->alias ? run->alias : run->job;
    if (is_this) {
        iop_html(page, "<tr><th>%s (this run)</th>", id);
    } else {
        iop_html(page, "<tr><td>");
        iop_html_job(page, id);
        iop_html(page, "</td>");
    }
    iop_html(page, "<td>%s</td>", iop_zoned_time_label(run->start).text);
    iop_html_cell(page, IOP_UNIT_COUNT, iop_count_as_real(run->nodes));
    if (!profile) {
        iop_html(page, "<td></td><td colspan=\"5\" class=\"note\">no I/O was seen</td></tr>\n");
        return;
    }
    iop_html_cell(page, IOP_UNIT_SECONDS, profile->seconds);
    iop_html(page, "<td>%s</td>", profile->fs);
    iop_html_bytes_cell(page, profile, IOP_READ);
    iop_html_bytes_cell(page, profile, IOP_WRITE);
    iop_html_marked_cell(page, IOP_UNIT_COUNT,
                         iop_metadata_count(&profile->counters, iop_side_of(profile->side)),
                         !iop_profile_is_exact(profile));
    iop_html_share_cell(page, profile->pattern.activity.intensity, IOP_COLOUR_REST);
    iop_html(page, "</tr>\n");
}

void iop_html_earlier_runs(struct iop_page *page, const struct iop_fs_view *fs_view) {
    if (fs_view->earlier.count == 0)
        return;
    begin_card(page, "Against earlier runs", "of the same user and job name");
    iop_html_run_table(page);
    iop_html_run_row(page, &fs_view->profile->run, fs_view->profile, true);
    IOP_EACH (record, fs_view->earlier)
        iop_html_run_row(page, &record->profile->run, record->profile, false);
    end_card(page);
}

void iop_html_neighbours(struct iop_page *page, const struct iop_fs_view *fs_view) {
    if (fs_view->neighbours.count == 0)
        return;
    begin_card(page, "Who ran beside it",
               "the busiest jobs, with about what they did here meanwhile");
    iop_html_table(page, (const char *[]){ "job", "user", "name", ">together for", ">read",
                                           ">written", ">metadata", NULL });
    IOP_EACH (other, fs_view->neighbours) {
        iop_html(page, "<tr><td>");
        iop_html_job(page, other->job);
        iop_html(page, "</td><td>%s</td><td>%s</td>", other->user, other->name);
        iop_html_cell(page, IOP_UNIT_SECONDS, other->seconds);
        iop_html_marked_cell(page, IOP_UNIT_BYTES, round(other->bytes[IOP_READ]), other->is_shared);
        iop_html_marked_cell(page, IOP_UNIT_BYTES, round(other->bytes[IOP_WRITE]),
                             other->is_shared);
        iop_html_marked_cell(page, IOP_UNIT_COUNT, round(other->metadata), other->is_shared);
        iop_html(page, "</tr>\n");
    }
    end_card(page);
}
