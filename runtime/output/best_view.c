#include "runtime/output/best_view.h"

#include "runtime/base/memory.h"
#include "runtime/base/names.h"
#include "schemas/records/darshan.h"
#include "schemas/records/metadata.h"

#include <stdio.h>

enum iop_view_kind iop_view_kind_of(const char *cluster, const char *fs, const char *side) {
    if (iop_side_of(side) == IOP_SERVER)
        return IOP_VIEW_SERVER;
    if (iop_compare_text(cluster, "trace-posix") == 0)
        return IOP_VIEW_POSIX;
    if (iop_compare_text(cluster, IOP_DARSHAN) == 0)
        return IOP_VIEW_DARSHAN;
    if (iop_compare_text(cluster, "trace-mpiio") == 0)
        return IOP_VIEW_MPIIO;
    return strcmp(fs, "local-cgroup") == 0 ? IOP_VIEW_CGROUP : IOP_VIEW_CLIENT;
}

static bool has_wide_bounds(const struct iop_transfer *transfer) {
    return transfer->bytes_low != transfer->bytes_high;
}

/* For a profile of release 0.1, whose bounds took no account of what was not observed. */
static bool is_old_and_unsure(const struct iop_profile *profile) {
    return !profile->doubts.items &&
           (profile->shared_nodes || !(profile->observed >= IOP_FULLY_OBSERVED));
}

bool iop_profile_is_exact(const struct iop_profile *profile) {
    if (profile->doubts.items)
        return profile->exact;
    return !is_old_and_unsure(profile) && !has_wide_bounds(&profile->transfer[IOP_READ]) &&
           !has_wide_bounds(&profile->transfer[IOP_WRITE]);
}

bool iop_bytes_are_estimate(const struct iop_profile *profile, enum iop_direction direction) {
    const struct iop_transfer *transfer = &profile->transfer[direction];
    return transfer->bytes != IOP_NO_COUNT &&
           (has_wide_bounds(transfer) || is_old_and_unsure(profile));
}

bool iop_sizes_are_estimate(const struct iop_profile *profile) {
    enum iop_view_kind kind = iop_view_of(profile).kind;
    return !profile->exact_sizes && (kind == IOP_VIEW_DARSHAN || !iop_view_is_trace(kind));
}

struct iop_label iop_marked_label(struct iop_label label, bool is_estimate) {
    struct iop_label marked;
    const char *text = strcmp(label.text, "<1%") == 0    ? "0%"
                       : strcmp(label.text, ">99%") == 0 ? "100%"
                                                         : label.text;
    snprintf(marked.text, sizeof marked.text, "~%.46s", text);
    return is_estimate && strcmp(label.text, "-") != 0 ? marked : label;
}

struct iop_label iop_bytes_label(const struct iop_profile *profile, enum iop_direction direction) {
    return iop_marked_label(iop_size_label(iop_count_as_real(profile->transfer[direction].bytes)),
                            iop_bytes_are_estimate(profile, direction));
}

enum iop_wait_certainty iop_wait_certainty_of(const struct iop_profile *profile) {
    const char *const *doubts = profile->doubts.items;
    if (isnan(iop_wait_seconds(&profile->wait)))
        return IOP_WAIT_UNKNOWN;
    for (size_t i = 0; doubts && i < profile->doubts.count; i++)
        if (iop_compare_text(doubts[i], "shared_node") == 0)
            return IOP_WAIT_SHARED;
    return iop_side_of(profile->side) == IOP_SERVER ? IOP_WAIT_AT_LEAST : IOP_WAIT_OWN;
}

struct iop_label iop_wait_label(const struct iop_profile *profile) {
    struct iop_label label = iop_duration_label(iop_wait_seconds(&profile->wait)), bound;
    if (iop_wait_certainty_of(profile) != IOP_WAIT_AT_LEAST)
        return iop_marked_label(label, !iop_profile_is_exact(profile));
    snprintf(bound.text, sizeof bound.text, ">=%.45s", label.text);
    return bound;
}

struct iop_view iop_view_of(const struct iop_profile *profile) {
    double read = iop_count_as_real(profile->transfer[IOP_READ].bytes),
           written = iop_count_as_real(profile->transfer[IOP_WRITE].bytes);
    return (struct iop_view){
        .fs = profile->fs,
        .kind = iop_view_kind_of(profile->run.cluster, profile->fs, profile->side),
        .is_exact = iop_profile_is_exact(profile),
        .is_shared = profile->shared_nodes,
        .lacks_figure = isnan(read) && isnan(written),
        .bytes = fmax(read, 0) + fmax(written, 0),
        .seconds = profile->seconds,
        .metadata = fmax(iop_metadata_count(&profile->counters, iop_side_of(profile->side)), 0),
        .wait = fmax(iop_wait_seconds(&profile->wait), 0),
    };
}

/* A trace's is its layer and its mount point, as in "posix:/lustre/scratch". Darshan's may have a
 * name in place of the mount point. Its "/" is not the node's disk, since Darshan goes by the path
 * as it was spelled, and a link in the root folder may lead anywhere. */
static const char *mount_of(const struct iop_view *trace) {
    return trace->fs + strcspn(trace->fs, ":");
}

static const char *name_of(const struct iop_view *view) {
    if (view->kind == IOP_VIEW_DARSHAN && *mount_of(view) &&
        (mount_of(view)[1] != '/' || !mount_of(view)[2]))
        return mount_of(view) + 1;
    const char *slash = iop_view_is_trace(view->kind) ? strrchr(view->fs, '/') : NULL;
    return !slash ? view->fs : slash[1] ? slash + 1 : "local";
}

/* A cgroup counts all of a node's disks, under whatever names they are watched. */
static bool show_same_io(const struct iop_view *a, const struct iop_view *b) {
    if (iop_view_is_trace(a->kind) && iop_view_is_trace(b->kind))
        return strcmp(mount_of(a), mount_of(b)) == 0;
    if (a->kind == IOP_VIEW_CGROUP || b->kind == IOP_VIEW_CGROUP)
        return iop_is_local_fs(name_of(a)) && iop_is_local_fs(name_of(b));
    return strcmp(name_of(a), name_of(b)) == 0;
}

static bool names_mount_point(const struct iop_view *trace) {
    return strncmp(mount_of(trace), ":/", 2) == 0;
}

/* Servers read ahead, and counters have closes and lookups too. So only a far greater figure there
 * shows that programs ran without Darshan. */
static bool has_far_less(const struct iop_view *darshan, const struct iop_view *other) {
    const double few_operations = 100, few_seconds = 1;
    return darshan->bytes < other->bytes / 2 ||
           darshan->metadata + few_operations < other->metadata / 4 ||
           darshan->wait + few_seconds < other->wait / 2;
}

/* The logs of a requeued job are joined, and then last longer than either of its runs. */
static bool is_unfit_beside(const struct iop_view *darshan, const struct iop_view *other) {
    const double leeway = 60;
    if (iop_view_is_trace(other->kind)) /* it cannot be told whether they are of one mount */
        return !names_mount_point(darshan) || !names_mount_point(other);
    return show_same_io(darshan, other) && (darshan->seconds > other->seconds + leeway ||
                                            (!other->is_shared && has_far_less(darshan, other)));
}

/* Behind a link, Darshan counts another file system's bytes for the mount of the link. */
static bool may_hold_others(const struct iop_view *darshan, const struct iop_view *same,
                            const struct iop_view *views, size_t count) {
    double excess = darshan->bytes - same->bytes;
    for (const struct iop_view *other = views; excess > same->bytes && other < views + count;
         other++) {
        double unexplained = other->bytes;
        if (iop_view_is_trace(other->kind) || show_same_io(darshan, other))
            continue;
        for (const struct iop_view *its = views; its < views + count; its++)
            unexplained -=
                its->kind == IOP_VIEW_DARSHAN && show_same_io(its, other) ? its->bytes : 0;
        if (unexplained > excess / 2)
            return true;
    }
    return false;
}

/* A client counts the same calls as the tracer. If it is sure of more, some were not traced. */
static const char *place_of(const struct iop_view *view, const struct iop_view *views,
                            size_t count) {
    const double rounding = 0.99;
    const char *place = NULL;
    bool is_alone = true;
    for (const struct iop_view *other = views; other < views + count; other++) {
        if (view->kind == IOP_VIEW_DARSHAN && other->kind != view->kind &&
            is_unfit_beside(view, other))
            return NULL;
        if (!iop_view_is_trace(view->kind) || iop_view_is_trace(other->kind))
            continue;
        is_alone = false;
        if (!show_same_io(view, other))
            continue;
        if (other->kind == IOP_VIEW_CLIENT && !other->is_shared &&
            view->bytes < rounding * other->bytes)
            return NULL;
        if (view->kind == IOP_VIEW_DARSHAN && may_hold_others(view, other, views, count))
            return NULL;
        place = other->fs;
    }
    return is_alone ? view->fs : place;
}

enum { KINDS = IOP_VIEW_SERVER + 1 };

static unsigned rank_of(const struct iop_view *view) {
    unsigned doubt = view->is_exact ? 0 : view->is_shared ? 2 : 1;
    return (view->lacks_figure * 3U + doubt) * KINDS + view->kind;
}

void iop_choose_views(struct iop_view *views, size_t count) {
    struct iop_view *end = views + count;
    uint64_t ranks = 0;
    for (struct iop_view *view = views; view < end; view++) {
        view->best = NULL;
        view->place = place_of(view, views, count);
        ranks |= IOP_BIT(rank_of(view));
    }
    IOP_EACH_BIT (rank, ranks) {
        for (struct iop_view *view = views; view < end; view++) {
            if (!view->place || rank_of(view) != rank)
                continue;
            const struct iop_view *best = views;
            while (best < end && !(best->best == best && show_same_io(view, best)))
                best++;
            view->best = best < end ? best : view;
        }
    }
}
