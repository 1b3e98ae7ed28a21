#include "tools/users/records.h"

#include "runtime/output/row_writer.h"

#include <math.h>

static void set(struct iop_row_writer *rows, const char *name, struct iop_value value) {
    iop_row_writer_set(rows, iop_row_writer_column(rows, name), value);
}

static void set_real(struct iop_row_writer *rows, const char *name, double real) {
    set(rows, name, isfinite(real) ? iop_real_value(real) : iop_text_value(NULL));
}

static void write_period(struct iop_row_writer *rows, const struct iop_history_period *period,
                         iop_time end, const char *type) {
    static const char *const names[IOP_USES][2] = {
        { "bytes_per_node_hour", "bytes_estimate" },
        { "small_requests_per_node_hour", "small_requests_estimate" },
        { "metadata_per_node_hour", "metadata_estimate" },
        { "wait_seconds_per_node_hour", "wait_estimate" },
    };
    set(rows, "start", iop_time_value(period->start));
    set(rows, "end", iop_time_value(end));
    set(rows, "jobs", iop_count_value(period->jobs));
    set(rows, "flagged_jobs", iop_count_value(period->flagged));
    set(rows, "alerts", iop_count_value(period->alerts));
    set_real(rows, "node_hours", period->node_hours);
    for (enum iop_history_figure use = 0; use < IOP_USES; use++) {
        set_real(rows, names[use][0], iop_use_rate(&period->use[use]));
        set(rows, names[use][1],
            (struct iop_value){ .kind = IOP_BOOL, .truth = period->use[use].is_estimate });
    }
    set_real(rows, "outside_bytes", period->outside_bytes);
    set_real(rows, "outside_metadata", period->outside_metadata);
    iop_row_writer_end_row(rows, type);
}

static void write_outside(struct iop_row_writer *rows, const struct iop_outside_io *place) {
    set(rows, "fs", iop_text_value(place->fs));
    set(rows, "side", iop_text_value(place->side));
    set(rows, "host", iop_text_value(place->host));
    set(rows, "start", iop_time_value(place->first));
    set(rows, "end", iop_time_value(place->last));
    set_real(rows, "read_bytes", place->bytes[IOP_READ]);
    set_real(rows, "write_bytes", place->bytes[IOP_WRITE]);
    set_real(rows, "metadata", place->metadata);
    iop_row_writer_end_row(rows, "outside_jobs");
}

void iop_history_json(struct iop_buffer *out, const struct iop_history *history) {
    struct iop_row_writer *rows = iop_row_writer_create(IOP_FORMAT_JSON, NULL, out);
    set(rows, "name",
        iop_text_value(history->is_account ? history->query.account : history->query.user));
    write_period(rows, &history->total, history->query.until,
                 history->is_account ? "account" : "user");
    for (size_t i = 0; i < history->periods.count; i++)
        write_period(rows, &history->periods.item[i],
                     i + 1 < history->periods.count ? history->periods.item[i + 1].start
                                                    : history->query.until,
                     "period");
    IOP_EACH (place, history->outside)
        write_outside(rows, place);
    iop_row_writer_destroy(rows);
    iop_record_list_json(out, &history->alerts);
}

void iop_user_ranking_json(struct iop_buffer *out, const struct iop_user_ranking *ranking,
                           size_t limit) {
    struct iop_row_writer *rows = iop_row_writer_create(IOP_FORMAT_JSON, NULL, out);
    for (size_t i = 0; i < IOP_MIN(ranking->count, limit); i++) {
        const struct iop_ranked_user *user = ranking->item[i];
        set(rows, "user", iop_text_value(user->user));
        set(rows, "rank", iop_count_value(i + 1));
        set(rows, "urgency", iop_text_value(iop_severities[user->urgency]));
        set(rows, "alerts", iop_count_value(user->alerts));
        set(rows, "flagged_jobs", iop_count_value(user->flagged_jobs));
        set_real(rows, "flagged_node_hours", user->flagged_node_hours);
        set(rows, "incidents", iop_count_value(user->incidents));
        set_real(rows, "lost_node_hours", user->lost_node_hours);
        set(rows, "last", iop_time_value(user->last));
        iop_row_writer_end_row(rows, "ranked_user");
        IOP_EACH (count, user->rules) {
            set(rows, "user", iop_text_value(user->user));
            set(rows, "rule", iop_text_value(count->rule));
            set(rows, "alerts", iop_count_value(count->alerts));
            iop_row_writer_end_row(rows, "user_rule");
        }
    }
    iop_row_writer_destroy(rows);
}
