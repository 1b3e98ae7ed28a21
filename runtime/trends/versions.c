#include "runtime/trends/versions.h"

struct change {
    const char *before, *after;
};

/* Probes may run on nodes that differ. Going back and forth between their versions is no change, so
 * the new one must not have been seen in a while before, nor the old one at the end. */
static struct change change_in(const struct iop_probe_series *series, size_t kind, iop_time from,
                               iop_time to) {
    struct change change = { NULL, NULL };
    IOP_EACH (past, series->probes) {
        if (past->version[kind] && past->time <= to) {
            change.after = past->version[kind];
            change.before = past->time < from || !change.before ? change.after : change.before;
        }
    }
    IOP_EACH (past, series->probes)
        if (past->time < from && past->time >= from - (to - from) && past->version[kind] &&
            iop_compare_text(past->version[kind], change.after) == 0)
            change.before = change.after;
    return change;
}

char *iop_version_changes(const struct iop_probe_history *history,
                          const struct iop_probe_series *series, iop_time from, iop_time to) {
    static const char *const names[IOP_VERSION_KINDS] = { "kernel", "OS", "file system" };
    struct iop_buffer text = { 0 };
    for (size_t kind = 0; kind < IOP_VERSION_KINDS; kind++) {
        IOP_EACH (each, history->series) {
            if (series && each != series)
                continue;
            struct change change = change_in(each, kind, from, to);
            if (iop_compare_text(change.before, change.after) != 0) {
                iop_buffer_printf(&text, "%s%s %s to %s", text.size ? ", " : "", names[kind],
                                  change.before, change.after);
                break;
            }
        }
    }
    return text.size ? iop_buffer_text(&text) : NULL;
}
