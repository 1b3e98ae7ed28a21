#include "schemas/records/metadata.h"
#include "tools/survey/jobs.h"

/* Those who together make this share of the small requests are advised, unless they make few. */
#define ADVISED_SHARE 0.8
#define FEWEST_ADVISED 100000

const struct iop_figure iop_criteria[IOP_CRITERIA] = {
    [IOP_CRITERION_BYTES] = { "bytes", "Bytes", IOP_UNIT_BYTES, .mapped = true },
    [IOP_CRITERION_OPS] = { "ops", "Requests", IOP_UNIT_COUNT, .mapped = true },
    [IOP_CRITERION_BANDWIDTH_AVG] = { "bandwidth_avg", "Mean bandwidth", IOP_UNIT_BYTE_RATE,
                                      .mapped = true },
    [IOP_CRITERION_BANDWIDTH_MAX] = { "bandwidth_max", "Peak bandwidth", IOP_UNIT_BYTE_RATE,
                                      .mapped = true },
    [IOP_CRITERION_IOPS_AVG] = { "iops_avg", "Mean request rate", IOP_UNIT_COUNT_RATE },
    [IOP_CRITERION_IOPS_MAX] = { "iops_max", "Peak request rate", IOP_UNIT_COUNT_RATE,
                                 .mapped = true },
    [IOP_CRITERION_REQUEST_SIZE] = { "request_size", "Mean request size", IOP_UNIT_BYTES,
                                     .mapped = true },
    [IOP_CRITERION_SMALL_FRACTION] = { "small_fraction", "Small requests", IOP_UNIT_SHARE,
                                       .mapped = true },
    [IOP_CRITERION_BYTES_FRACTION] = { "bytes_fraction", "Share of its bytes", IOP_UNIT_SHARE },
    [IOP_CRITERION_PERIOD] = { "period", "Period of bursts", IOP_UNIT_SECONDS },
    [IOP_CRITERION_INTENSITY] = { "intensity", "Intensity", IOP_UNIT_SHARE, true, true },
    [IOP_CRITERION_BURSTINESS] = { "burstiness", "Burstiness", IOP_UNIT_SHARE, true },
    [IOP_CRITERION_PARALLEL] = { "parallel", "Parallel intensity", IOP_UNIT_SHARE, true, true },
    [IOP_CRITERION_OPENS] = { "opens", "Opens", IOP_UNIT_COUNT },
    [IOP_CRITERION_CLOSES] = { "closes", "Closes", IOP_UNIT_COUNT },
    [IOP_CRITERION_META_OPS] = { "meta_ops", "Other operations", IOP_UNIT_COUNT },
    [IOP_CRITERION_METADATA] = { "metadata_ops", "Metadata operations", IOP_UNIT_COUNT },
    [IOP_CRITERION_SECONDS] = { "seconds", "Duration", IOP_UNIT_SECONDS },
    [IOP_CRITERION_NODES] = { "nodes", "Nodes", IOP_UNIT_COUNT },
    [IOP_CRITERION_OBSERVED] = { "observed", "Observed", IOP_UNIT_SHARE },
};

const struct iop_figure iop_amount_figures[IOP_AMOUNTS] = {
    { "jobs", "Jobs", .unit = IOP_UNIT_COUNT },
    { "read_bytes", "Read", .unit = IOP_UNIT_BYTES },
    { "write_bytes", "Written", .unit = IOP_UNIT_BYTES },
    { "read_ops", "Read requests", .unit = IOP_UNIT_COUNT },
    { "write_ops", "Write requests", .unit = IOP_UNIT_COUNT },
    { "small_read_ops", "Small reads", .unit = IOP_UNIT_COUNT },
    { "small_write_ops", "Small writes", .unit = IOP_UNIT_COUNT },
    { "opens", "Opens", .unit = IOP_UNIT_COUNT },
    { "closes", "Closes", .unit = IOP_UNIT_COUNT },
    { "meta_ops", "Other operations", .unit = IOP_UNIT_COUNT },
    { "metadata_ops", "Metadata operations", .unit = IOP_UNIT_COUNT },
    { "jobs_estimated", "Jobs whose figures are estimates", .unit = IOP_UNIT_COUNT },
    { "jobs_with_mean_sizes", "Jobs whose request sizes are means", .unit = IOP_UNIT_COUNT },
};

const uint64_t iop_survey_sizes[] = { 4 << 10,   8 << 10, 64 << 10, 128 << 10,
                                      512 << 10, 1 << 20, 4 << 20 };
const uint64_t iop_survey_thresholds[] = { 0, 128 << 10, 1 << 20 };
const unsigned iop_survey_percentiles[] = { 20, 50, 80, 95, 99, 100 };

double iop_rank_by_of(const struct iop_survey_amounts *amounts, enum iop_rank_by rank_by) {
    const double *of = amounts->of;
    if (rank_by == IOP_MOST_SMALL)
        return iop_add_known(of[IOP_AMOUNT_SMALL_READS], of[IOP_AMOUNT_SMALL_WRITES]);
    if (rank_by == IOP_MOST_BYTES)
        return iop_add_known(of[IOP_AMOUNT_READ_BYTES], of[IOP_AMOUNT_WRITE_BYTES]);
    return of[IOP_AMOUNT_METADATA];
}

bool iop_rank_by_is_estimate(const struct iop_survey_amounts *amounts, enum iop_rank_by rank_by) {
    return amounts->of[IOP_AMOUNT_ESTIMATES] > 0 ||
           (rank_by == IOP_MOST_SMALL && amounts->of[IOP_AMOUNT_MEAN_SIZES] > 0);
}

static struct iop_ranked_item *ranked_item_create(const char *key) {
    struct iop_ranked_item *ranked_item = iop_alloc(sizeof *ranked_item);
    ranked_item->key = iop_strdup(key);
    ranked_item->start = IOP_NO_TIME;
    for (size_t epoch = 0; epoch < IOP_EPOCHS; epoch++)
        iop_survey_amounts_clear(&ranked_item->amounts[epoch]);
    return ranked_item;
}

static void forget_job(struct iop_ranked_item *ranked_item) {
    free((char *)ranked_item->job);
    free((char *)ranked_item->name);
    free((char *)ranked_item->user);
    free((char *)ranked_item->cluster);
}

static void ranked_item_destroy(struct iop_ranked_item *ranked_item) {
    forget_job(ranked_item);
    free((char *)ranked_item->key);
    free(ranked_item);
}

static void note_job(struct iop_ranked_item *ranked_item, const struct iop_surveyed_job *job) {
    forget_job(ranked_item);
    ranked_item->job = iop_strdup(job->job);
    ranked_item->name = iop_strdup(job->name);
    ranked_item->user = iop_strdup(job->user);
    ranked_item->cluster = iop_strdup(job->cluster);
    ranked_item->start = llround(job->start * 1e6);
}

static void credit(struct iop_analyse_probes *study, enum iop_group_by group_by, const char *key,
                   const struct iop_surveyed_job *job, const struct iop_survey_amounts *amounts) {
    /* With its NUL, so that an empty name is not the unknown one. */
    size_t size = key ? strlen(key) + 1 : 0;
    struct iop_ranked_item *ranked_item =
        iop_map_get(&study->by_key[group_by], key ? key : "", size);
    if (!ranked_item) {
        ranked_item = *IOP_PUSH(study->ranked_items[group_by]) = ranked_item_create(key);
        iop_map_put(&study->by_key[group_by], key ? key : "", size, ranked_item);
    }
    iop_survey_amounts_add(&ranked_item->amounts[job->epoch], amounts);
    double small = iop_rank_by_of(amounts, IOP_MOST_SMALL);
    if (job->epoch == IOP_PRESENT && small > ranked_item->most_small) {
        ranked_item->most_small = small;
        note_job(ranked_item, job);
    }
}

/* A top job's amounts stand under IOP_PRESENT, whichever its period. Of equals, the first stays. */
static void enter_job(struct iop_ranked_items *top, size_t most, enum iop_rank_by rank_by,
                      const struct iop_surveyed_job *job,
                      const struct iop_survey_amounts *amounts) {
    double value = iop_rank_by_of(amounts, rank_by);
    size_t place = top->count;
    while (place > 0 && value > iop_rank_by_of(top->item[place - 1]->amounts, rank_by))
        place--;
    if (!(value > 0) || place == most)
        return;
    if (top->count == most)
        ranked_item_destroy(top->item[most - 1]);
    else
        IOP_EXTEND(*top, top->count + 1);
    for (size_t i = top->count - 1; i > place; i--)
        top->item[i] = top->item[i - 1];
    top->item[place] = ranked_item_create(job->job);
    top->item[place]->amounts[IOP_PRESENT] = *amounts;
    note_job(top->item[place], job);
}

static void add_criteria(struct iop_survey_tally *tally, const struct iop_job_io *io) {
    for (size_t direction = 0; direction < IOP_DIRECTIONS; direction++) {
        for (size_t i = 0; i < IOP_CRITERIA; i++)
            iop_spread_add(&tally->spread[direction][i], io->criterion[direction][i]);
        for (size_t i = 0; i <= IOP_SURVEY_SIZES; i++)
            tally->sized_ops[direction][i] += io->sized_ops[direction][i];
    }
    for (size_t i = 0; i < IOP_CRITERIA; i++)
        if (tally->heat[i])
            iop_heat_add(tally->heat[i], io->criterion[IOP_READ][i], io->criterion[IOP_WRITE][i]);
}

static void take_job(struct iop_survey *survey, const struct iop_surveyed_job *job,
                     const struct iop_job_io *io) {
    struct iop_analyse_probes *study = &survey->study;
    struct iop_survey_tally *tally = &study->tally[job->epoch];
    if (!io) {
        tally->elsewhere++;
        return;
    }
    tally->running += io->running;
    iop_survey_amounts_add(&tally->amounts, &io->amounts);
    iop_spread_add(&study->small, io->small);
    add_criteria(tally, io);
    credit(study, IOP_USERS, job->user, job, &io->amounts);
    credit(study, IOP_ACCOUNTS, job->account, job, &io->amounts);
    for (enum iop_rank_by rank_by = 0; rank_by < IOP_RANK_BYS; rank_by++)
        enter_job(&tally->top_jobs[rank_by], survey->query.limit, rank_by, job, &io->amounts);
}

static void take_profile(struct iop_survey *survey, const struct iop_surveyed_job *job,
                         const char *fs, const struct iop_survey_amounts *amounts) {
    credit(&survey->study, IOP_FILE_SYSTEMS, fs, job, amounts);
}

static void begin_tally(struct iop_survey_tally *tally) {
    iop_survey_amounts_clear(&tally->amounts);
    for (size_t i = 0; i < IOP_CRITERIA; i++)
        if (iop_criteria[i].mapped)
            tally->heat[i] = iop_heat_create(iop_criteria[i].unit);
}

static const char *side_of(const struct iop_survey *survey) {
    const bool *uses = survey->uses_side;
    if (uses[IOP_CLIENT] && uses[IOP_SERVER])
        return "both";
    return iop_survey_sides[uses[IOP_SERVER] || iop_side_of(survey->query.side) == IOP_SERVER];
}

int iop_survey_check(const struct iop_query *query, struct iop_error *err) {
    if (query->side && strcmp(query->side, iop_survey_sides[0]) != 0 &&
        strcmp(query->side, iop_survey_sides[1]) != 0)
        return iop_fail(err, "side: expected client or server, got \"%s\"", query->side);
    if (query->since != IOP_NO_TIME && query->until != IOP_NO_TIME && query->until <= query->since)
        return iop_fail(err, "the period is empty: until must be later than since");
    return 0;
}

struct iop_survey *iop_survey_create(const struct iop_database *db, const struct iop_query *query,
                                     struct iop_error *err) {
    static const struct iop_survey_takers take = { take_job, take_profile };
    struct iop_survey *survey = iop_alloc(sizeof *survey);
    survey->query = *query;
    survey->query.limit =
        query->limit ? IOP_MIN(query->limit, IOP_SURVEY_LONGEST_TOP) : IOP_SURVEY_USUAL_TOP;
    survey->tally = survey->study.tally;
    for (size_t epoch = 0; epoch < IOP_EPOCHS; epoch++)
        begin_tally(&survey->study.tally[epoch]);
    if (iop_survey_check(query, err) != 0 || iop_survey_read(survey, db, &take, err) != 0) {
        iop_survey_destroy(survey);
        return NULL;
    }
    survey->side = side_of(survey);
    survey->compares = iop_survey_counts_of(survey, IOP_BEFORE, IOP_ALL_JOBS) > 0;
    return survey;
}

static void free_ranked_items(struct iop_ranked_items *ranked_items) {
    for (size_t i = 0; i < ranked_items->count; i++)
        ranked_item_destroy(ranked_items->item[i]);
    free(ranked_items->item);
}

static void free_tally(struct iop_survey_tally *tally) {
    for (size_t i = 0; i < IOP_CRITERIA; i++) {
        iop_spread_free(&tally->spread[IOP_READ][i]);
        iop_spread_free(&tally->spread[IOP_WRITE][i]);
        free(tally->heat[i]);
    }
    for (size_t rank_by = 0; rank_by < IOP_RANK_BYS; rank_by++)
        free_ranked_items(&tally->top_jobs[rank_by]);
}

void iop_survey_destroy(struct iop_survey *survey) {
    if (!survey)
        return;
    struct iop_analyse_probes *study = &survey->study;
    for (size_t epoch = 0; epoch < IOP_EPOCHS; epoch++)
        free_tally(&study->tally[epoch]);
    for (size_t group_by = 0; group_by < IOP_JOBS; group_by++) {
        free_ranked_items(&study->ranked_items[group_by]);
        iop_map_free(&study->by_key[group_by]);
    }
    iop_spread_free(&study->small);
    free(survey);
}

double iop_survey_counts_of(const struct iop_survey *survey, enum iop_epoch epoch,
                            enum iop_survey_counts census) {
    const struct iop_survey_tally *tally = &survey->tally[epoch];
    double count[IOP_CENSUSES] = { [IOP_WITH_IO] = tally->amounts.of[IOP_AMOUNT_JOBS],
                                   [IOP_ELSEWHERE] = (double)tally->elsewhere,
                                   [IOP_IDLE] = (double)survey->idle[epoch],
                                   [IOP_UNOBSERVED] = (double)survey->unobserved[epoch],
                                   [IOP_RUNNING] = (double)tally->running };
    for (size_t i = IOP_WITH_IO; i <= IOP_UNOBSERVED; i++)
        count[IOP_ALL_JOBS] += count[i];
    return epoch == IOP_BEFORE && count[IOP_ALL_JOBS] == 0 ? NAN : count[census];
}

double iop_survey_small_share(const struct iop_survey_tally *tally, enum iop_direction direction,
                              size_t size) {
    double small = 0, all = 0;
    for (size_t i = 0; i <= IOP_SURVEY_SIZES; i++) {
        all += tally->sized_ops[direction][i];
        small += i <= size ? tally->sized_ops[direction][i] : 0;
    }
    return iop_share_of(small, all);
}

static int compare_places(const void *a, const void *b) {
    const struct iop_survey_rank_entry *left = a, *right = b;
    return left->value != right->value
               ? IOP_COMPARE(right->value, left->value)
               : iop_compare_text(left->ranked_item->key, right->ranked_item->key);
}

static double previous_of(const struct iop_survey *survey, enum iop_group_by group_by,
                          enum iop_rank_by rank_by, const struct iop_ranked_item *ranked_item,
                          size_t place) {
    const struct iop_survey_tally *before = &survey->tally[IOP_BEFORE];
    const struct iop_ranked_items *jobs = &before->top_jobs[rank_by];
    if (group_by == IOP_JOBS)
        return place < jobs->count ? iop_rank_by_of(jobs->item[place]->amounts, rank_by) : NAN;
    /* A newcomer had none, if anybody's was measured. */
    if (ranked_item->amounts[IOP_BEFORE].of[IOP_AMOUNT_JOBS] == 0 && group_by != IOP_FILE_SYSTEMS)
        return isnan(iop_rank_by_of(&before->amounts, rank_by)) ? NAN : 0;
    return iop_rank_by_of(&ranked_item->amounts[IOP_BEFORE], rank_by);
}

size_t iop_survey_rank(const struct iop_survey *survey, enum iop_group_by group_by,
                       enum iop_rank_by rank_by, struct iop_survey_rank_entry *places) {
    const struct iop_ranked_items *ranked_items = group_by == IOP_JOBS
                                                      ? &survey->tally->top_jobs[rank_by]
                                                      : &survey->study.ranked_items[group_by];
    double all = iop_rank_by_of(&survey->tally->amounts, rank_by);
    IOP_VECTOR(struct iop_survey_rank_entry) ranked = { 0 };
    for (size_t i = 0; i < ranked_items->count; i++) {
        const struct iop_ranked_item *ranked_item = ranked_items->item[i];
        double value = iop_rank_by_of(ranked_item->amounts, rank_by);
        if (value > 0)
            *IOP_PUSH(ranked) =
                (struct iop_survey_rank_entry){ ranked_item, value, NAN, value / all };
    }
    if (group_by != IOP_JOBS)
        IOP_SORT(ranked, compare_places);
    size_t count = IOP_MIN(ranked.count, survey->query.limit);
    for (size_t i = 0; i < count; i++) {
        places[i] = ranked.item[i];
        places[i].previous = previous_of(survey, group_by, rank_by, places[i].ranked_item, i);
    }
    free(ranked.item);
    return count;
}

size_t iop_survey_count_advised(const struct iop_survey_rank_entry *places, size_t count) {
    size_t advised = 0;
    double share = 0;
    while (advised < count && share < ADVISED_SHARE && places[advised].value >= FEWEST_ADVISED)
        share += places[advised++].share;
    return advised;
}
