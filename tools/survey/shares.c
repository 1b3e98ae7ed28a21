#include "tools/survey/shares.h"

#include "runtime/base/map.h"
#include "runtime/base/names.h"

/* Jobs that are this many seconds apart may still have shares of one sample. */
enum { LONG_SAMPLE = 15 * 60 };

enum figure {
    BYTES,                        /* + direction */
    OPS = BYTES + IOP_DIRECTIONS, /* + direction */
    OPENS = OPS + IOP_DIRECTIONS,
    CLOSES,
    META_OPS,
    FIGURES
};

/* The shares of one file system on one node. Those that begin after the share at hand are in order
 * of their start. */
struct node {
    IOP_VECTOR(struct share *) shares;
    size_t ended; /* so many were too early for a share, and so for all after it, and are dropped */
};

/* One job's client view of one file system, where that is an estimate. */
struct share {
    char *cluster, *fs;
    double start, end;
    double excess[FIGURES]; /* what its better view has beyond it */
    double spare[FIGURES];  /* what of it may still be a neighbour's */
    double taken[FIGURES];  /* what has been found to be a neighbour's */
    IOP_VECTOR(struct node *) nodes;
    struct share *next;               /* another of this job id */
    const struct share *neighbour_of; /* the last that found it, so that it is found once */
};

struct iop_survey_shares {
    IOP_VECTOR(struct share *) all;
    IOP_VECTOR(struct node *) nodes;
    struct iop_map by_job, nodes_by_name;
    bool has_excess;
};

struct iop_survey_shares *iop_survey_shares_create(void) {
    return iop_alloc(sizeof(struct iop_survey_shares));
}

void iop_survey_shares_destroy(struct iop_survey_shares *shares) {
    if (!shares)
        return;
    IOP_EACH (share, shares->all) {
        free((*share)->cluster);
        free((*share)->fs);
        free((void *)(*share)->nodes.item);
        free(*share);
    }
    IOP_EACH (node, shares->nodes) {
        free((void *)(*node)->shares.item);
        free(*node);
    }
    free((void *)shares->all.item);
    free((void *)shares->nodes.item);
    iop_map_free(&shares->by_job);
    iop_map_free(&shares->nodes_by_name);
    free(shares);
}

static bool is_share(const struct iop_view *view) {
    return view->kind == IOP_VIEW_CLIENT && (view->is_shared || !view->is_exact);
}

bool iop_survey_counts_a_share(const struct iop_surveyed_profiles *profiles) {
    for (size_t i = 0; i < profiles->count; i++) {
        const struct iop_view *bytes = &profiles->of_bytes[i],
                              *metadata = &profiles->of_metadata[i];
        if (is_share(bytes) && (bytes->best == bytes || metadata->best == metadata))
            return true;
    }
    return false;
}

/* Zero if it is unknown. */
static double figure_of(const struct iop_surveyed_profile *profile, enum figure figure) {
    const struct iop_survey_figures *of = &profile->figures;
    double cached = profile->kind == IOP_VIEW_SERVER ? 0 : fmax(of->getxattr, 0);
    return fmax(figure < OPS       ? of->transfers[figure - BYTES].bytes
                : figure < OPENS   ? of->transfers[figure - OPS].ops
                : figure == OPENS  ? of->opens
                : figure == CLOSES ? of->closes
                                   : of->meta_ops - cached,
                0);
}

/* A cgroup stands for all of a node's disks, so it is compared with the sum of their shares. */
static double sum_replaced(const struct iop_surveyed_profiles *profiles,
                           const struct iop_view *views, const struct iop_view *best,
                           enum figure figure) {
    double sum = 0;
    for (size_t i = 0; i < profiles->count; i++)
        if (views[i].kind == IOP_VIEW_CLIENT && views[i].best == best)
            sum += figure_of(&profiles->item[i], figure);
    return sum;
}

/* Only bytes have bounds. What a better view has above them, such as read-ahead, is nobody else's.
 */
static void compare_with_best(struct share *share, const struct iop_surveyed_profiles *profiles,
                              size_t index, enum figure figure) {
    const struct iop_surveyed_profile *profile = &profiles->item[index];
    const struct iop_view *views = figure < OPENS ? profiles->of_bytes : profiles->of_metadata;
    const struct iop_view *best = views[index].best;
    double given = figure_of(profile, figure), own = 0, low = 0, high = NAN;
    if (figure < OPS) {
        low = profile->figures.transfers[figure - BYTES].bytes_low;
        high = profile->figures.transfers[figure - BYTES].bytes_high;
    }
    if (best != &views[index] && given > 0)
        own = figure_of(&profiles->item[best - views], figure) *
              (given / sum_replaced(profiles, views, best, figure));
    share->excess[figure] = fmax(fmin(own, high) - given, 0);
    share->spare[figure] = fmax(given - fmax(own, low), 0);
}

static struct share *shares_of(const struct iop_survey_shares *shares, const char *job) {
    return iop_map_get(&shares->by_job, job, strlen(job));
}

void iop_survey_shares_add(struct iop_survey_shares *shares, const struct iop_surveyed_job *job,
                           const struct iop_surveyed_profiles *profiles) {
    for (size_t i = 0; i < profiles->count; i++) {
        const struct iop_surveyed_profile *profile = &profiles->item[i];
        if (!is_share(&profiles->of_bytes[i]))
            continue;
        struct share *share = *IOP_PUSH(shares->all) = iop_alloc(sizeof *share);
        *share = (struct share){ iop_strdup(job->cluster), iop_strdup(profile->fs), profile->start,
                                 profile->start + fmax(profile->figures.seconds, 0),
                                 .next = shares_of(shares, job->job) };
        iop_map_put(&shares->by_job, job->job, strlen(job->job), share);
        for (enum figure figure = 0; figure < FIGURES; figure++) {
            compare_with_best(share, profiles, i, figure);
            shares->has_excess |= share->excess[figure] > 0;
        }
    }
}

static bool may_be_on(const struct share *share, const char *cluster) {
    return !cluster || !share->cluster || strcmp(cluster, share->cluster) == 0;
}

static struct node *node_named(struct iop_survey_shares *shares, const char *host, const char *fs) {
    char *key = iop_format("%s %s", host, fs);
    struct node *node = iop_map_get(&shares->nodes_by_name, key, strlen(key));
    if (!node) {
        node = *IOP_PUSH(shares->nodes) = iop_alloc(sizeof *node);
        iop_map_put(&shares->nodes_by_name, key, strlen(key), node);
    }
    free(key);
    return node;
}

static void take_hosts(void *shares, const struct iop_record *record) {
    const struct iop_run_facts *run = &record->run->run;
    const char *const *hosts = record->run->hosts.items;
    for (struct share *share = shares_of(shares, run->job); share; share = share->next) {
        if (!may_be_on(share, run->cluster) || iop_seconds(run->start) >= share->end ||
            (run->end != IOP_NO_TIME && iop_seconds(run->end) <= share->start))
            continue;
        for (size_t i = 0; i < record->run->hosts.count; i++)
            if (hosts[i])
                *IOP_PUSH(share->nodes) = node_named(shares, hosts[i], share->fs);
    }
}

struct neighbours {
    struct share **item;
    size_t count, capacity;
};

static void find_neighbours(const struct share *share, struct node *node,
                            struct neighbours *found) {
    for (size_t i = node->ended; i < node->shares.count; i++) {
        struct share *other = node->shares.item[i];
        if (other->start > share->end + LONG_SAMPLE)
            return;
        if (other->end + LONG_SAMPLE < share->start) {
            node->shares.item[i] = node->shares.item[node->ended++];
        } else if (other != share && other->neighbour_of != share) {
            other->neighbour_of = share;
            *IOP_PUSH(*found) = other;
        }
    }
}

static bool overlap(const struct share *a, const struct share *b) {
    return a->start < b->end && b->start < a->end;
}

/* From those that ran at the same time, or else from those before and after it. Each gives the
 * same part of what it can spare. */
static void take_excess(struct share *share, const struct neighbours *neighbours,
                        enum figure figure, bool at_same_time) {
    double spare = 0;
    if (share->excess[figure] == 0)
        return;
    IOP_EACH (other, *neighbours)
        spare += overlap(share, *other) == at_same_time ? (*other)->spare[figure] : 0;
    if (!(spare > 0))
        return;
    double part = fmin(share->excess[figure] / spare, 1);
    share->excess[figure] = fmax(share->excess[figure] - spare, 0);
    IOP_EACH (other, *neighbours) {
        double amount = overlap(share, *other) == at_same_time ? part * (*other)->spare[figure] : 0;
        (*other)->spare[figure] -= amount;
        (*other)->taken[figure] += amount;
    }
}

static int compare_starts(const void *a, const void *b) {
    return IOP_COMPARE((*(struct share *const *)a)->start, (*(struct share *const *)b)->start);
}

int iop_survey_shares_settle(struct iop_survey_shares *shares, const struct iop_database *db,
                             const struct iop_query *period, struct iop_error *err) {
    const struct iop_query runs = { .since = period->since,
                                    .until = period->until,
                                    .detail = true };
    struct neighbours neighbours = { 0 };
    if (!shares->has_excess)
        return 0;
    if (iop_database_query(db, IOP_RUN, &runs, &(struct iop_output){ take_hosts, shares },
                           &(uint64_t){ 0 }, err) != 0)
        return -1;
    IOP_SORT(shares->all, compare_starts);
    IOP_EACH (share, shares->all)
        IOP_EACH (node, (*share)->nodes)
            *IOP_PUSH((*node)->shares) = *share;
    IOP_EACH (share, shares->all) {
        neighbours.count = 0;
        IOP_EACH (node, (*share)->nodes)
            find_neighbours(*share, *node, &neighbours);
        for (enum figure figure = 0; figure < FIGURES; figure++) {
            take_excess(*share, &neighbours, figure, true);
            take_excess(*share, &neighbours, figure, false);
        }
    }
    free((void *)neighbours.item);
    return 0;
}

static double part_left(const struct share *share, const struct iop_surveyed_profile *profile,
                        enum figure figure) {
    return share->taken[figure] > 0 ? fmax(1 - share->taken[figure] / figure_of(profile, figure), 0)
                                    : 1;
}

/* Requests go with their bytes. A job that keeps no bytes had no pattern of its own. */
static void reduce_transfers(struct iop_surveyed_profile *profile, const struct share *share,
                             enum iop_direction d) {
    struct iop_survey_transfers *transfers = &profile->figures.transfers[d];
    double bytes = part_left(share, profile, BYTES + d);
    double ops = fmin(part_left(share, profile, OPS + d), bytes);
    transfers->bytes = round(transfers->bytes * bytes);
    transfers->ops = round(transfers->ops * ops);
    transfers->bandwidth_max *= bytes;
    transfers->iops_max *= ops;
    for (size_t i = 0; i <= IOP_SURVEY_SIZES; i++)
        profile->sized_ops[d][i] *= ops;
    for (size_t i = 0; bytes < 1 && transfers->bytes == 0 && i < IOP_SURVEY_PATTERN_FIGURES; i++)
        transfers->pattern[i] = NAN;
}

static void reduce(struct iop_surveyed_profile *profile, const struct share *share) {
    struct iop_survey_figures *figures = &profile->figures;
    double meta_ops = part_left(share, profile, META_OPS);
    for (enum iop_direction d = 0; d < IOP_DIRECTIONS; d++)
        reduce_transfers(profile, share, d);
    figures->opens = round(figures->opens * part_left(share, profile, OPENS));
    figures->closes = round(figures->closes * part_left(share, profile, CLOSES));
    figures->meta_ops = round(figures->meta_ops * meta_ops);
    figures->getxattr = round(figures->getxattr * meta_ops);
}

void iop_survey_shares_correct(const struct iop_survey_shares *shares,
                               const struct iop_surveyed_job *job,
                               struct iop_surveyed_profiles *profiles) {
    for (const struct share *share = shares_of(shares, job->job); share; share = share->next)
        IOP_EACH (profile, *profiles)
            if (profile->kind == IOP_VIEW_CLIENT && profile->start == share->start &&
                strcmp(profile->fs, share->fs) == 0 && may_be_on(share, job->cluster))
                reduce(profile, share);
}
