/* Writes the front page's tables of one moment: who loads a file system, how busy its targets are,
 * and how full they are. */
#include "runtime/alerts/advice.h"
#include "runtime/base/calendar.h"
#include "schemas/records/metadata.h"
#include "tools/dashboard/front_page.h"

enum { LOADER_ROWS = 8, TARGET_ROWS = 12 };

/* What counts as equally heavy, as for load_spike. By shares, all of a trickle would beat a storm.
 */
static const double heavy[IOP_RANKINGS] = { 200 << 20, 5000, 5000 };

struct loader {
    const struct iop_contributor *listed;
    bool unknown;
    double rate[IOP_RANKINGS], share[IOP_RANKINGS], weight;
};

struct loaders {
    struct loader *item;
    size_t count, capacity;
};

static double seconds_of(const struct iop_load *load) {
    return iop_load_seconds(load);
}

static int compare_loaders(const void *a, const void *b) {
    const struct loader *left = a, *right = b;
    int order = IOP_COMPARE(right->weight, left->weight);
    return order ? order : iop_compare_text(left->listed->job, right->listed->job);
}

static struct loaders loaders_of(const struct iop_load *load) {
    struct loaders all = { 0 };
    const struct iop_contributor *jobs = load->jobs.items, *ids = load->unknown_ids.items;
    for (size_t i = 0; i < load->jobs.count + load->unknown_ids.count; i++) {
        struct loader *row = IOP_PUSH(all);
        row->unknown = i >= load->jobs.count;
        row->listed = row->unknown ? &ids[i - load->jobs.count] : &jobs[i];
        for (enum iop_ranking by = 0; by < IOP_RANKINGS; by++) {
            double whole = iop_ranked_rate(&load->rates, load->side, by);
            row->rate[by] =
                iop_ranked_count(&row->listed->counters, load->side, by) / seconds_of(load);
            row->share[by] = row->rate[by] > 0 ? fmin(row->rate[by] / whole, 1) : row->rate[by];
            row->weight = fmax(row->weight, row->rate[by] / heavy[by]);
        }
    }
    IOP_SORT(all, compare_loaders);
    return all;
}

static void show_main_operation(struct iop_page *page, const struct iop_load *load,
                                const struct iop_counters *counters) {
    enum iop_side side = iop_side_of(load->side);
    iop_html(page, "<b>%s</b>",
             iop_metadata_count(counters, side) > 0
                 ? iop_operation_name(iop_main_operation_of(counters, side))
                 : NULL);
}

void iop_front_loader(struct iop_page *page, const char *id, bool unknown, const char *user,
                      double share, bool is_estimate) {
    if (unknown || !id)
        iop_html(page, "<span title=\"The scheduler knows no job with this id\">%s (no job)</span>",
                 id);
    else
        iop_html_job(page, id);
    if (user && !unknown)
        iop_html(page, " %s", user);
    if (!isnan(share))
        iop_html(page, ", %s", iop_percent_label(fmin(share, 1)).text);
    if (is_estimate)
        iop_html(page, " <span class=\"note\" title=\"It may be another job's I/O, as on a shared "
                       "node\">(estimate)</span>");
}

void iop_front_leader_cell(struct iop_page *page, const struct iop_load *load,
                           enum iop_ranking by) {
    struct loaders all = loaders_of(load);
    const struct loader *best = NULL;
    IOP_EACH (row, all)
        best = row->share[by] > (best ? best->share[by] : 0) ? row : best;
    double whole = iop_ranked_rate(&load->rates, load->side, by);
    iop_html(page, "<td>");
    if (best) {
        iop_front_loader(page, best->listed->job, best->unknown, best->listed->user,
                         best->share[by], best->listed->estimate);
    } else {
        iop_html(page, "<span class=\"note\">%s</span>",
                 whole > 0 && page->viewer ? "none among the busiest"
                 : whole > 0               ? "no known job"
                 : whole == 0              ? "idle"
                                           : "not counted");
    }
    if (best && by == IOP_BY_META) {
        iop_html(page, ", ");
        show_main_operation(page, load, &best->listed->counters);
    }
    iop_html(page, "</td>");
    free(all.item);
}

static double rate_of(const struct iop_load *load, const struct loader *row, uint64_t counter) {
    return iop_count_as_real(iop_counters_get(&row->listed->counters, counter, IOP_NO_COUNT)) /
           seconds_of(load);
}

static void show_loader(struct iop_page *page, const struct iop_load *load,
                        const struct loader *row) {
    const struct iop_contributor *listed = row->listed;
    iop_html(page, "<tr><td>");
    iop_front_loader(page, listed->job, row->unknown, NULL, NAN, listed->estimate);
    iop_html(page, "</td><td>%s</td>", listed->user);
    iop_html_marked_cell(page, IOP_UNIT_BYTE_RATE, rate_of(load, row, IOP_READ_BYTES),
                         listed->estimate);
    iop_html_marked_cell(page, IOP_UNIT_BYTE_RATE, rate_of(load, row, IOP_WRITE_BYTES),
                         listed->estimate);
    iop_html_share_cell(page, row->share[IOP_BY_BYTES], IOP_COLOUR_READ);
    iop_html_marked_cell(page, IOP_UNIT_COUNT_RATE, row->rate[IOP_BY_OPS], listed->estimate);
    iop_html_share_cell(page, row->share[IOP_BY_OPS], IOP_COLOUR_WRITE);
    iop_html_marked_cell(page, IOP_UNIT_COUNT_RATE, row->rate[IOP_BY_META], listed->estimate);
    iop_html_share_cell(page, row->share[IOP_BY_META], IOP_COLOUR_META);
    iop_html(page, "<td>");
    show_main_operation(page, load, &listed->counters);
    iop_html(page, "</td></tr>\n");
}

void iop_front_loaders(struct iop_page *page, const struct iop_load *load) {
    struct loaders all = loaders_of(load);
    iop_html(page, "<div class=\"dense\">");
    iop_html_table(page, (const char *[]){ "Job", "User", ">Read", ">Write", ">Of all data",
                                           ">Requests", ">Of all requests", ">Metadata",
                                           ">Of all metadata", "Main operation", NULL });
    for (size_t i = 0; i < IOP_MIN(all.count, LOADER_ROWS); i++)
        show_loader(page, load, &all.item[i]);
    iop_html(page, "<tr><td colspan=\"2\"><b>Everyone</b></td>");
    iop_html_cell(page, IOP_UNIT_BYTE_RATE, load->rates.bytes[IOP_READ]);
    iop_html_cell(page, IOP_UNIT_BYTE_RATE, load->rates.bytes[IOP_WRITE]);
    for (enum iop_ranking by = IOP_BY_OPS; by < IOP_RANKINGS; by++) {
        iop_html(page, "<td></td>");
        iop_html_cell(page, IOP_UNIT_COUNT_RATE, iop_ranked_rate(&load->rates, load->side, by));
    }
    iop_html(page, "<td></td><td></td></tr>\n");
    iop_html_table_end(page);
    iop_html(page, "</div>");
    free(all.item);
}

struct scored {
    size_t index;
    double score;
};

static int compare_scores(const void *a, const void *b) {
    const struct scored *left = a, *right = b;
    int order = IOP_COMPARE(right->score, left->score);
    return order ? order : IOP_COMPARE(left->index, right->index);
}

/* Sorts the targets, opens a table that is folded away, and returns its number of rows. */
static size_t begin_targets(struct iop_page *page, const char *order, struct scored *scores,
                            size_t count, const char *const *titles) {
    size_t rows = IOP_MIN(count, TARGET_ROWS);
    qsort(scores, count, sizeof *scores, compare_scores);
    iop_html(page, "<details><summary>The %s targets (%zu of %zu)</summary>", order, rows, count);
    iop_html_table(page, titles);
    return rows;
}

static void end_targets(struct iop_page *page, struct scored *scores) {
    iop_html_table_end(page);
    iop_html(page, "</details>\n");
    free(scores);
}

void iop_front_targets(struct iop_page *page, const struct iop_load *load) {
    static const char *const titles[] = {
        "Target",        ">Data",          ">Requests",         ">Metadata",
        ">Read latency", ">Write latency", ">Metadata latency", NULL
    };
    const struct iop_target_load *targets = load->targets.items;
    if (load->targets.count == 0)
        return;
    struct scored *scores = iop_alloc(load->targets.count * sizeof *scores);
    for (size_t i = 0; i < load->targets.count; i++) {
        scores[i].index = i;
        for (enum iop_ranking by = 0; by < IOP_RANKINGS; by++)
            scores[i].score =
                fmax(scores[i].score, iop_ranked_rate(&targets[i].rates, load->side, by) /
                                          iop_ranked_rate(&load->rates, load->side, by));
    }
    size_t rows = begin_targets(page, "busiest", scores, load->targets.count, titles);
    for (size_t i = 0; i < rows; i++) {
        const struct iop_target_load *target = &targets[scores[i].index];
        iop_html(page, "<tr><td>%s</td>", target->target);
        for (enum iop_ranking by = 0; by < IOP_RANKINGS; by++)
            iop_html_cell(page, iop_ranking_unit(by),
                          iop_ranked_rate(&target->rates, load->side, by));
        iop_html_cell(page, IOP_UNIT_SECONDS, target->latency.read);
        iop_html_cell(page, IOP_UNIT_SECONDS, target->latency.write);
        iop_html_cell(page, IOP_UNIT_SECONDS,
                      iop_metadata_latency(&target->rates, &target->latency));
        iop_html(page, "</tr>\n");
    }
    end_targets(page, scores);
}

void iop_front_fullest(struct iop_page *page, const struct iop_fullness *fullness) {
    static const char *const titles[] = { "Target", ">Space used", ">Inodes used", NULL };
    const struct iop_target_fullness *targets = fullness->targets.items;
    iop_html(page,
             "<p>Space used: <b>%s</b>. Inodes used: <b>%s</b>. <span class=\"note\">At "
             "%s.</span></p>\n",
             iop_percent_label(fullness->bytes_share).text,
             iop_percent_label(fullness->files_share).text,
             iop_zoned_time_label(fullness->time).text);
    if (fullness->targets.count < 2)
        return;
    struct scored *scores = iop_alloc(fullness->targets.count * sizeof *scores);
    for (size_t i = 0; i < fullness->targets.count; i++)
        scores[i] =
            (struct scored){ i, fmax(fmax(targets[i].bytes_share, targets[i].files_share), 0) };
    size_t rows = begin_targets(page, "fullest", scores, fullness->targets.count, titles);
    for (size_t i = 0; i < rows; i++) {
        const struct iop_target_fullness *target = &targets[scores[i].index];
        iop_html(page, "<tr><td>%s</td>", target->target);
        iop_html_share_cell(page, target->bytes_share, IOP_COLOUR_READ);
        iop_html_share_cell(page, target->files_share, IOP_COLOUR_META);
        iop_html(page, "</tr>\n");
    }
    end_targets(page, scores);
}
