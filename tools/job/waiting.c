#include "tools/job/waiting.h"

#include "runtime/output/best_view.h"
#include "schemas/records/metadata.h"

const struct iop_profile *iop_waiting_profile(const struct iop_job_data *job_data,
                                              const struct iop_fs_view *best) {
    const struct iop_fs_view *end = job_data->fs_views.item + job_data->fs_views.count;
    const struct iop_profile *chosen = best->profile;
    for (const struct iop_fs_view *view = best + 1; view < end && view->repeats; view++)
        if (!view->is_left_out &&
            iop_wait_certainty_of(view->profile) < iop_wait_certainty_of(chosen))
            chosen = view->profile;
    return iop_wait_certainty_of(chosen) == IOP_WAIT_UNKNOWN ? NULL : chosen;
}

static const char *main_kind(const struct iop_wait *wait) {
    double half = iop_wait_seconds(wait) / 2;
    return wait->read > half    ? ", mostly for reads"
           : wait->write > half ? ", mostly for writes"
           : wait->meta > half  ? ", mostly for metadata"
                                : "";
}

static const char *name_source(const struct iop_profile *profile, const struct iop_profile *best) {
    if (iop_side_of(profile->side) == IOP_SERVER)
        return "By the servers' times, it";
    if (profile == best)
        return "It";
    return iop_view_is_trace(iop_view_of(profile).kind) ? "By the program's own times, it"
                                                        : "By its nodes' times, it";
}

void iop_describe_waiting(struct iop_buffer *text, const struct iop_job_data *job_data,
                          const struct iop_fs_view *best) {
    const struct iop_profile *profile = iop_waiting_profile(job_data, best);
    if (!profile || iop_wait_seconds(&profile->wait) == 0)
        return;
    const struct iop_wait *wait = &profile->wait;
    enum iop_wait_certainty certainty = iop_wait_certainty_of(profile);
    iop_buffer_printf(text, " %s waited %s%s%s", name_source(profile, best->profile),
                      certainty == IOP_WAIT_AT_LEAST  ? "at least "
                      : iop_profile_is_exact(profile) ? ""
                                                      : "about ",
                      iop_duration_label(iop_wait_seconds(wait)).text, main_kind(wait));
    if (wait->threads > 1)
        iop_buffer_printf(text, ": on average %s threads on each node",
                          iop_ratio_label(wait->threads).text);
    else if (wait->threads > 0)
        iop_buffer_printf(text, ": %s of the time of one thread on each node",
                          iop_percent_label(wait->threads).text);
    iop_buffer_putc(text, '.');
    if (wait->gpu_hours >= 0.01)
        iop_buffer_printf(text, " If its GPUs were idle meanwhile, that cost about %s GPU-hours.",
                          iop_count_label(wait->gpu_hours).text);
}

void iop_write_waiting(const struct iop_document *doc, const struct iop_profile *profile) {
    static const char *const names[] = { "read", "write", "metadata" };
    const double seconds[] = { profile->wait.read, profile->wait.write, profile->wait.meta };
    enum iop_wait_certainty certainty = iop_wait_certainty_of(profile);
    if (certainty == IOP_WAIT_UNKNOWN)
        return;
    struct iop_doc_table *table =
        iop_doc_table_create((const char *[]){ "Waited for", ">Time", ">Share", NULL });
    for (size_t kind = 0; kind < IOP_COUNT_OF(names); kind++) {
        iop_doc_add_text(table, names[kind]);
        iop_doc_add_number(table, IOP_UNIT_SECONDS, seconds[kind], !iop_profile_is_exact(profile));
        iop_doc_add_share(table, seconds[kind] / iop_wait_seconds(&profile->wait), IOP_COLOUR_REST);
    }
    iop_doc_table_section(doc, "Waiting",
                          certainty == IOP_WAIT_AT_LEAST
                              ? "the servers' service time, which is a lower bound"
                              : "the time inside calls, summed over all threads",
                          table);
}
