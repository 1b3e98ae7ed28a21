#include "tools/survey/profiles.h"

#include "schemas/records/metadata.h"

_Static_assert(IOP_CRITERION_OPENS - IOP_CRITERION_PERIOD == IOP_SURVEY_PATTERN_FIGURES,
               "each figure of a pattern is a criterion");

/* Reads [{"upto":4096,"ops":7},...] as the writer spells it. A JSON parser would take longer than
 * all the rest of the survey. */
static void add_sizes(double *sized_ops, const char *histogram) {
    for (const char *at = histogram; at && (at = strchr(at, ':'));) {
        char *end = NULL;
        uint64_t upto = strtoull(at + 1, &end, 10);
        size_t size = 0;
        at = strchr(end, ':');
        if (!at)
            return;
        while (size < IOP_SURVEY_SIZES && upto > iop_survey_sizes[size])
            size++;
        sized_ops[size] += (double)strtoull(++at, NULL, 10);
    }
}

void iop_surveyed_profile_read(struct iop_surveyed_profile *profile,
                               const struct iop_survey_row *row) {
    const char *fs = row->fs;
    profile->fs = iop_strdup(fs ? fs : "");
    profile->kind = iop_view_kind_of(row->cluster, profile->fs, row->side);
    profile->figures = row->figures;
    profile->start = row->start;
    for (size_t d = 0; d < IOP_DIRECTIONS; d++)
        add_sizes(profile->sized_ops[d], row->size_histogram[d]);
}

/* As iop_profile_is_exact. */
static bool is_exact(const struct iop_survey_figures *figures) {
    const struct iop_survey_transfers *read = &figures->transfers[IOP_READ],
                                      *write = &figures->transfers[IOP_WRITE];
    if (!isnan(figures->exact))
        return figures->exact > 0;
    return !(figures->shared_nodes > 0) && figures->observed >= IOP_FULLY_OBSERVED &&
           !(read->bytes_low < read->bytes_high) && !(write->bytes_low < write->bytes_high);
}

static double metadata_of(const struct iop_surveyed_profile *profile) {
    const struct iop_survey_figures *figures = &profile->figures;
    return iop_metadata_of_sums(figures->opens, figures->closes, figures->meta_ops,
                                figures->getxattr,
                                profile->kind == IOP_VIEW_SERVER ? IOP_SERVER : IOP_CLIENT);
}

/* As iop_view_of. */
static struct iop_view view_of(const struct iop_surveyed_profile *profile) {
    const struct iop_survey_figures *figures = &profile->figures;
    double bytes =
        iop_add_known(figures->transfers[IOP_READ].bytes, figures->transfers[IOP_WRITE].bytes);
    return (struct iop_view){
        .fs = profile->fs,
        .kind = profile->kind,
        .is_exact = is_exact(figures),
        .is_shared = figures->shared_nodes > 0,
        .lacks_figure = isnan(bytes),
        .bytes = fmax(bytes, 0),
        .seconds = figures->seconds,
        .metadata = fmax(metadata_of(profile), 0),
        .wait = fmax(iop_wait_seconds(&figures->wait), 0),
    };
}

static void add_direction(struct iop_job_io *io, size_t direction,
                          const struct iop_surveyed_profile *profile,
                          struct iop_survey_amounts *amounts) {
    const struct iop_survey_transfers *transfers = &profile->figures.transfers[direction];
    double *criterion = io->criterion[direction];
    double bytes = transfers->bytes, ops = transfers->ops;
    amounts->of[IOP_AMOUNT_READ_BYTES + direction] = bytes;
    amounts->of[IOP_AMOUNT_READ_OPS + direction] = ops;
    amounts->of[IOP_AMOUNT_SMALL_READS + direction] =
        ops == 0 ? 0 : round(ops * transfers->small_fraction);
    if (ops > 0 && !(profile->figures.exact_sizes > 0) &&
        (profile->kind == IOP_VIEW_DARSHAN || !iop_view_is_trace(profile->kind)))
        amounts->of[IOP_AMOUNT_MEAN_SIZES] = 1;
    if (!isnan(ops))
        io->counted_bytes[direction] = iop_add_known(io->counted_bytes[direction], bytes);
    criterion[IOP_CRITERION_BANDWIDTH_MAX] =
        fmax(criterion[IOP_CRITERION_BANDWIDTH_MAX], transfers->bandwidth_max);
    criterion[IOP_CRITERION_IOPS_MAX] =
        fmax(criterion[IOP_CRITERION_IOPS_MAX], transfers->iops_max);
    for (size_t i = 0; i <= IOP_SURVEY_SIZES; i++)
        io->sized_ops[direction][i] += profile->sized_ops[direction][i];
    if (!(bytes > io->leading_bytes[direction]))
        return;
    io->leading_bytes[direction] = bytes;
    for (size_t i = 0; i < IOP_SURVEY_PATTERN_FIGURES; i++)
        criterion[IOP_CRITERION_PERIOD + i] = transfers->pattern[i];
}

static void add_transfers(struct iop_job_io *io, const struct iop_surveyed_profile *profile,
                          struct iop_survey_amounts *amounts) {
    const struct iop_survey_figures *figures = &profile->figures;
    double *whole = io->criterion[IOP_READ];
    amounts->of[IOP_AMOUNT_JOBS] = 1;
    amounts->of[IOP_AMOUNT_MEAN_SIZES] = 0;
    io->running |= figures->final == 0;
    io->small = figures->small;
    whole[IOP_CRITERION_OBSERVED] = fmin(whole[IOP_CRITERION_OBSERVED], figures->observed);
    for (size_t direction = 0; direction < IOP_DIRECTIONS; direction++)
        add_direction(io, direction, profile, amounts);
}

static void add_metadata(const struct iop_surveyed_profile *profile,
                         struct iop_survey_amounts *amounts) {
    const struct iop_survey_figures *figures = &profile->figures;
    amounts->of[IOP_AMOUNT_OPENS] = figures->opens;
    amounts->of[IOP_AMOUNT_CLOSES] = figures->closes;
    amounts->of[IOP_AMOUNT_META_OPS] = figures->meta_ops;
    amounts->of[IOP_AMOUNT_METADATA] = metadata_of(profile);
}

/* A trace's run is that of one command, and its nodes are ranks. */
static void begin_io(struct iop_job_io *io, const struct iop_surveyed_profiles *profiles) {
    *io = (struct iop_job_io){ .counted_bytes = { NAN, NAN }, .leading_bytes = { -1, -1 } };
    iop_survey_amounts_clear(&io->amounts);
    for (size_t i = 0; i < IOP_CRITERIA; i++)
        io->criterion[IOP_READ][i] = io->criterion[IOP_WRITE][i] = NAN;
    double *whole = io->criterion[IOP_READ];
    IOP_EACH (profile, *profiles) {
        if (iop_view_is_trace(profile->kind) != iop_view_is_trace(profiles->item->kind))
            continue;
        whole[IOP_CRITERION_SECONDS] = fmax(whole[IOP_CRITERION_SECONDS], profile->figures.seconds);
        whole[IOP_CRITERION_NODES] = fmax(whole[IOP_CRITERION_NODES], profile->figures.nodes);
    }
}

static void derive(struct iop_job_io *io) {
    double *of = io->amounts.of, *whole = io->criterion[IOP_READ];
    of[IOP_AMOUNT_JOBS] = 1;
    of[IOP_AMOUNT_ESTIMATES] = of[IOP_AMOUNT_ESTIMATES] > 0;
    of[IOP_AMOUNT_MEAN_SIZES] = of[IOP_AMOUNT_MEAN_SIZES] > 0;
    whole[IOP_CRITERION_METADATA] = of[IOP_AMOUNT_METADATA];
    whole[IOP_CRITERION_OPENS] = of[IOP_AMOUNT_OPENS];
    whole[IOP_CRITERION_CLOSES] = of[IOP_AMOUNT_CLOSES];
    whole[IOP_CRITERION_META_OPS] = of[IOP_AMOUNT_META_OPS];
    for (size_t direction = 0; direction < IOP_DIRECTIONS; direction++) {
        double *criterion = io->criterion[direction];
        double bytes = criterion[IOP_CRITERION_BYTES] = of[IOP_AMOUNT_READ_BYTES + direction];
        double ops = criterion[IOP_CRITERION_OPS] = of[IOP_AMOUNT_READ_OPS + direction];
        criterion[IOP_CRITERION_BANDWIDTH_AVG] = iop_share_of(bytes, whole[IOP_CRITERION_SECONDS]);
        criterion[IOP_CRITERION_IOPS_AVG] = iop_share_of(ops, whole[IOP_CRITERION_SECONDS]);
        criterion[IOP_CRITERION_REQUEST_SIZE] = iop_share_of(io->counted_bytes[direction], ops);
        criterion[IOP_CRITERION_SMALL_FRACTION] =
            iop_share_of(of[IOP_AMOUNT_SMALL_READS + direction], ops);
        criterion[IOP_CRITERION_BYTES_FRACTION] =
            iop_share_of(bytes, of[IOP_AMOUNT_READ_BYTES] + of[IOP_AMOUNT_WRITE_BYTES]);
    }
}

/* Metadata may come from another view than the bytes: a site may watch only its data servers, and a
 * trace has few kinds of operation. */
void iop_surveyed_profiles_choose(struct iop_surveyed_profiles *profiles) {
    size_t count = profiles->count;
    if (count == 0)
        return;
    struct iop_view *of_bytes = profiles->of_bytes = iop_alloc(2 * count * sizeof *of_bytes);
    struct iop_view *of_metadata = profiles->of_metadata = of_bytes + count;
    for (size_t i = 0; i < count; i++) {
        const struct iop_survey_figures *figures = &profiles->item[i].figures;
        of_bytes[i] = of_metadata[i] = view_of(&profiles->item[i]);
        of_metadata[i].lacks_figure = iop_view_is_trace(of_bytes[i].kind) ||
                                      (isnan(figures->meta_ops) && isnan(figures->opens));
    }
    iop_choose_views(of_bytes, count);
    iop_choose_views(of_metadata, count);
}

void iop_surveyed_profiles_free(struct iop_surveyed_profiles *profiles) {
    IOP_EACH (profile, *profiles)
        free(profile->fs);
    free(profiles->item);
    free(profiles->of_bytes);
}

void iop_survey_add_up(struct iop_survey *survey, const struct iop_survey_takers *take,
                       const struct iop_surveyed_job *job,
                       const struct iop_surveyed_profiles *profiles) {
    size_t count = profiles->count;
    if (count == 0) {
        take->job(survey, job, NULL);
        return;
    }
    struct iop_job_io io;
    const struct iop_view *of_bytes = profiles->of_bytes, *of_metadata = profiles->of_metadata;
    begin_io(&io, profiles);
    for (size_t i = 0; i < count; i++) {
        const struct iop_view *view = &of_bytes[i];
        bool gives_bytes = view->best == view,
             gives_metadata = of_metadata[i].best == &of_metadata[i];
        struct iop_survey_amounts amounts;
        if (!gives_bytes && !gives_metadata)
            continue;
        iop_survey_amounts_clear(&amounts);
        amounts.of[IOP_AMOUNT_ESTIMATES] = !view->is_exact && (gives_bytes || view->best->is_exact);
        if (gives_bytes)
            add_transfers(&io, &profiles->item[i], &amounts);
        if (gives_metadata)
            add_metadata(&profiles->item[i], &amounts);
        survey->uses_side[view->kind == IOP_VIEW_SERVER] = true;
        iop_survey_amounts_add(&io.amounts, &amounts);
        take->profile(survey, job, view->place, &amounts);
    }
    derive(&io);
    take->job(survey, job, &io);
}
