/* Writes the front page's data as JSON lines. A history has arrays of bins and of jobs, so it is
 * written here, and all else is a stored record. */
#include "schemas/formats/json.h"
#include "schemas/formats/text.h"
#include "tools/dashboard/front_page_data.h"

static void add_text(struct iop_buffer *out, const char *name, const char *text) {
    iop_buffer_printf(out, "\"%s\":", name);
    if (text)
        iop_json_string(out, text);
    else
        iop_buffer_puts(out, "null");
    iop_buffer_putc(out, ',');
}

static void add_time(struct iop_buffer *out, const char *name, iop_time time) {
    iop_buffer_printf(out, "\"%s\":", name);
    iop_write_literal(out, iop_time_value(time));
    iop_buffer_putc(out, ',');
}

static void add_series(struct iop_buffer *out, const char *name, const double *values,
                       size_t count) {
    iop_buffer_printf(out, "\"%s\":[", name);
    for (size_t i = 0; i < count; i++) {
        iop_buffer_puts(out, i ? "," : "");
        if (isfinite(values[i]))
            iop_write_real(out, values[i]);
        else
            iop_buffer_puts(out, "null");
    }
    iop_buffer_puts(out, "],");
}

static void add_rates(struct iop_buffer *out, const double (*rate)[IOP_MOST_BINS], size_t count) {
    for (size_t by = 0; by < IOP_RANKINGS; by++)
        add_series(out, iop_front_rankings[by], rate[by], count);
}

static void add_history(struct iop_buffer *out, const struct iop_load_history *history,
                        const struct iop_chart_bins *bins) {
    static const char *const latencies[] = { "read_latency", "write_latency", "meta_latency" };
    iop_buffer_puts(out, "{\"type\":\"history\",");
    add_text(out, "fs", history->fs);
    add_text(out, "side", history->side);
    add_time(out, "newest", history->newest);
    add_time(out, "start", bins->start);
    add_time(out, "bin_seconds", bins->width);
    add_rates(out, history->rate, bins->count);
    for (size_t i = 0; i < IOP_LATENCIES; i++)
        add_series(out, latencies[i], history->latency[i], bins->count);
    add_series(out, "heard", history->heard, bins->count);
    iop_buffer_printf(out, "\"sampled\":%s,\"top\":[", history->sampled ? "true" : "false");
    for (size_t i = 0; i < history->stacked_count; i++) {
        const struct iop_loader_rates *stacked = &history->stacked[i];
        bool is_estimate = false;
        for (enum iop_ranking by = 0; by < IOP_RANKINGS; by++)
            is_estimate |= iop_loader_is_estimate(stacked->who, by);
        iop_buffer_puts(out, i ? ",{" : "{");
        add_text(out, "job", stacked->who->job);
        add_text(out, "user", stacked->who->user);
        add_rates(out, stacked->rate, bins->count);
        iop_buffer_printf(out, "\"unknown_id\":%s,\"estimate\":%s}",
                          stacked->who->unknown ? "true" : "false", is_estimate ? "true" : "false");
    }
    iop_buffer_puts(out, "]}\n");
}

void iop_front_json(struct iop_buffer *out, const struct iop_front *front) {
    IOP_EACH (history, front->histories)
        add_history(out, *history, &front->histories.bins);
    iop_record_list_json(out, &front->moments);
    iop_record_list_json(out, &front->fullness);
    iop_record_list_json(out, &front->incidents);
    IOP_EACH (record, front->firing)
        if (iop_front_has_alert(front, record->alert))
            iop_json_record(out, record, true);
    IOP_EACH (record, front->changes)
        if (iop_front_has_alert(front, record->alert) &&
            iop_compare_text(record->alert->state, "resolved") == 0)
            iop_json_record(out, record, true);
}
