#include "tools/survey/profiles.h"

#include "schemas/records/metadata.h"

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

void iop_surveyed_profile_read(struct iop_surveyed_profile *profile, const struct iop_value *cell) {
    const char *fs = iop_text_of_cell(cell[FS]);
    profile->fs = iop_strdup(fs ? fs : "");
    profile->kind = iop_view_kind_of(iop_text_of_cell(cell[CLUSTER]), profile->fs,
                                     iop_text_of_cell(cell[SIDE]));
    for (size_t i = 0; i < IOP_COUNT_OF(profile->number); i++)
        profile->number[i] = cell[i].kind == IOP_TEXT ? (double)NAN : iop_cell_real(cell[i]);
    profile->number[GETXATTR] = iop_cell_getxattr(cell[GETXATTR]);
    for (size_t d = 0; d < IOP_DIRECTIONS; d++)
        add_sizes(profile->sized_ops[d],
                  iop_text_of_cell(cell[READING + d * PER_DIRECTION + HISTOGRAM]));
}

/* As iop_profile_is_exact. */
static bool is_exact(const double *number) {
    const double *read = number + READING, *write = read + PER_DIRECTION;
    if (!isnan(number[EXACT]))
        return number[EXACT] > 0;
    return !(number[SHARED_NODES] > 0) && number[OBSERVED] >= IOP_FULLY_OBSERVED &&
           !(read[LOW] < read[HIGH]) && !(write[LOW] < write[HIGH]);
}

static struct iop_view view_of(const struct iop_surveyed_profile *profile) {
    const double *number = profile->number;
    double bytes = iop_add_known(number[READING + BYTES], number[READING + PER_DIRECTION + BYTES]);
    return (struct iop_view){
        .fs = profile->fs,
        .kind = profile->kind,
        .is_exact = is_exact(number),
        .is_shared = number[SHARED_NODES] > 0,
        .lacks_figure = isnan(bytes),
        .bytes = fmax(bytes, 0),
    };
}

static void add_direction(struct iop_job_io *io, size_t direction,
                          const struct iop_surveyed_profile *profile,
                          struct iop_survey_amounts *amounts) {
    const double *number = profile->number + READING + direction * PER_DIRECTION;
    double *criterion = io->criterion[direction];
    double bytes = number[BYTES], ops = number[OPS];
    amounts->of[IOP_AMOUNT_READ_BYTES + direction] = bytes;
    amounts->of[IOP_AMOUNT_READ_OPS + direction] = ops;
    amounts->of[IOP_AMOUNT_SMALL_READS + direction] =
        ops == 0 ? 0 : round(ops * number[SMALL_FRACTION]);
    if (ops > 0 && !(profile->number[EXACT_SIZES] > 0) && !iop_view_is_trace(profile->kind))
        amounts->of[IOP_AMOUNT_MEAN_SIZES] = 1;
    if (!isnan(ops))
        io->counted_bytes[direction] = iop_add_known(io->counted_bytes[direction], bytes);
    criterion[IOP_CRITERION_BANDWIDTH_MAX] =
        fmax(criterion[IOP_CRITERION_BANDWIDTH_MAX], number[BANDWIDTH_MAX]);
    criterion[IOP_CRITERION_IOPS_MAX] = fmax(criterion[IOP_CRITERION_IOPS_MAX], number[IOPS_MAX]);
    for (size_t i = 0; i <= IOP_SURVEY_SIZES; i++)
        io->sized_ops[direction][i] += profile->sized_ops[direction][i];
    if (!(bytes > io->leading_bytes[direction]))
        return;
    io->leading_bytes[direction] = bytes;
    for (size_t i = 0; i < PER_DIRECTION - PATTERN; i++)
        criterion[IOP_CRITERION_PERIOD + i] = number[PATTERN + i];
}

static void add_transfers(struct iop_job_io *io, const struct iop_surveyed_profile *profile,
                          struct iop_survey_amounts *amounts) {
    const double *number = profile->number;
    double *whole = io->criterion[IOP_READ];
    amounts->of[IOP_AMOUNT_JOBS] = 1;
    amounts->of[IOP_AMOUNT_MEAN_SIZES] = 0;
    io->running |= number[FINAL] == 0;
    io->small = number[SMALL];
    whole[IOP_CRITERION_OBSERVED] = fmin(whole[IOP_CRITERION_OBSERVED], number[OBSERVED]);
    for (size_t direction = 0; direction < IOP_DIRECTIONS; direction++)
        add_direction(io, direction, profile, amounts);
}

static void add_metadata(const struct iop_surveyed_profile *profile,
                         struct iop_survey_amounts *amounts) {
    const double *number = profile->number;
    amounts->of[IOP_AMOUNT_OPENS] = number[OPENS];
    amounts->of[IOP_AMOUNT_CLOSES] = number[CLOSES];
    amounts->of[IOP_AMOUNT_META_OPS] = number[META_OPS];
    amounts->of[IOP_AMOUNT_METADATA] =
        iop_metadata_of_sums(number[OPENS], number[CLOSES], number[META_OPS], number[GETXATTR],
                             profile->kind == IOP_VIEW_SERVER ? IOP_SERVER : IOP_CLIENT);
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
        whole[IOP_CRITERION_SECONDS] = fmax(whole[IOP_CRITERION_SECONDS], profile->number[SECONDS]);
        whole[IOP_CRITERION_NODES] = fmax(whole[IOP_CRITERION_NODES], profile->number[NODES]);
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
void iop_survey_add_up(struct iop_survey *survey, const struct iop_survey_takers *take,
                       const struct iop_surveyed_job *job,
                       const struct iop_surveyed_profiles *profiles) {
    size_t count = profiles->count;
    if (count == 0) {
        take->job(survey, job, NULL);
        return;
    }
    struct iop_job_io io;
    struct iop_view *of_bytes = iop_alloc(2 * count * sizeof *of_bytes),
                    *of_metadata = of_bytes + count;
    for (size_t i = 0; i < count; i++) {
        const double *number = profiles->item[i].number;
        of_bytes[i] = of_metadata[i] = view_of(&profiles->item[i]);
        of_metadata[i].lacks_figure = iop_view_is_trace(of_bytes[i].kind) ||
                                      (isnan(number[META_OPS]) && isnan(number[OPENS]));
    }
    iop_choose_views(of_bytes, count);
    iop_choose_views(of_metadata, count);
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
    free(of_bytes);
}
