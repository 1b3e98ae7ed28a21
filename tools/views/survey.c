#include "schemas/metadata.h"
#include "tools/views/survey_jobs.h"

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

double iop_merit_of(const struct iop_amounts *amounts, enum iop_merit merit) {
    const double *of = amounts->of;
    if (merit == IOP_MOST_SMALL)
        return iop_add_known(of[IOP_AMOUNT_SMALL_READS], of[IOP_AMOUNT_SMALL_WRITES]);
    if (merit == IOP_MOST_BYTES)
        return iop_add_known(of[IOP_AMOUNT_READ_BYTES], of[IOP_AMOUNT_WRITE_BYTES]);
    return of[IOP_AMOUNT_METADATA];
}

bool iop_merit_is_estimate(const struct iop_amounts *amounts, enum iop_merit merit) {
    return amounts->of[IOP_AMOUNT_ESTIMATES] > 0 ||
           (merit == IOP_MOST_SMALL && amounts->of[IOP_AMOUNT_MEAN_SIZES] > 0);
}

static struct iop_entrant *entrant_create(const char *key) {
    struct iop_entrant *entrant = iop_alloc(sizeof *entrant);
    entrant->key = iop_strdup(key);
    entrant->start = IOP_NO_TIME;
    for (size_t epoch = 0; epoch < IOP_EPOCHS; epoch++)
        iop_amounts_clear(&entrant->amounts[epoch]);
    return entrant;
}

static void forget_job(struct iop_entrant *entrant) {
    free((char *)entrant->job);
    free((char *)entrant->name);
    free((char *)entrant->user);
    free((char *)entrant->cluster);
}

static void entrant_destroy(struct iop_entrant *entrant) {
    forget_job(entrant);
    free((char *)entrant->key);
    free(entrant);
}

static void note_job(struct iop_entrant *entrant, const struct iop_surveyed_job *job) {
    forget_job(entrant);
    entrant->job = iop_strdup(job->job);
    entrant->name = iop_strdup(job->name);
    entrant->user = iop_strdup(job->user);
    entrant->cluster = iop_strdup(job->cluster);
    entrant->start = llround(job->start * 1e6);
}

static void credit(struct iop_study *study, enum iop_league league, const char *key,
                   const struct iop_surveyed_job *job, const struct iop_amounts *amounts) {
    /* With its NUL, so that an empty name is not the unknown one. */
    size_t size = key ? strlen(key) + 1 : 0;
    struct iop_entrant *entrant = iop_map_get(&study->by_key[league], key ? key : "", size);
    if (!entrant) {
        entrant = *IOP_PUSH(study->entrants[league]) = entrant_create(key);
        iop_map_put(&study->by_key[league], key ? key : "", size, entrant);
    }
    iop_amounts_add(&entrant->amounts[job->epoch], amounts);
    double small = iop_merit_of(amounts, IOP_MOST_SMALL);
    if (job->epoch == IOP_PRESENT && small > entrant->most_small) {
        entrant->most_small = small;
        note_job(entrant, job);
    }
}

/* A top job's amounts stand under IOP_PRESENT, whichever its period. Of equals, the first stays. */
static void enter_job(struct iop_entrants *top, size_t most, enum iop_merit merit,
                      const struct iop_surveyed_job *job, const struct iop_amounts *amounts) {
    double value = iop_merit_of(amounts, merit);
    size_t place = top->count;
    while (place > 0 && value > iop_merit_of(top->item[place - 1]->amounts, merit))
        place--;
    if (!(value > 0) || place == most)
        return;
    if (top->count == most)
        entrant_destroy(top->item[most - 1]);
    else
        IOP_EXTEND(*top, top->count + 1);
    for (size_t i = top->count - 1; i > place; i--)
        top->item[i] = top->item[i - 1];
    top->item[place] = entrant_create(job->job);
    top->item[place]->amounts[IOP_PRESENT] = *amounts;
    note_job(top->item[place], job);
}

static void add_criteria(struct iop_tally *tally, const struct iop_job_io *io) {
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
    struct iop_study *study = &survey->study;
    struct iop_tally *tally = &study->tally[job->epoch];
    if (!io) {
        tally->elsewhere++;
        return;
    }
    tally->running += io->running;
    iop_amounts_add(&tally->amounts, &io->amounts);
    iop_spread_add(&study->small, io->small);
    add_criteria(tally, io);
    credit(study, IOP_USERS, job->user, job, &io->amounts);
    credit(study, IOP_ACCOUNTS, job->account, job, &io->amounts);
    for (enum iop_merit merit = 0; merit < IOP_MERITS; merit++)
        enter_job(&tally->top_jobs[merit], survey->query.limit, merit, job, &io->amounts);
}

static void take_profile(struct iop_survey *survey, const struct iop_surveyed_job *job,
                         const char *fs, const struct iop_amounts *amounts) {
    credit(&survey->study, IOP_FILE_SYSTEMS, fs, job, amounts);
}

static void begin_tally(struct iop_tally *tally) {
    iop_amounts_clear(&tally->amounts);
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
    survey->compares = iop_survey_census(survey, IOP_BEFORE, IOP_ALL_JOBS) > 0;
    return survey;
}

static void free_entrants(struct iop_entrants *entrants) {
    for (size_t i = 0; i < entrants->count; i++)
        entrant_destroy(entrants->item[i]);
    free(entrants->item);
}

static void free_tally(struct iop_tally *tally) {
    for (size_t i = 0; i < IOP_CRITERIA; i++) {
        iop_spread_free(&tally->spread[IOP_READ][i]);
        iop_spread_free(&tally->spread[IOP_WRITE][i]);
        free(tally->heat[i]);
    }
    for (size_t merit = 0; merit < IOP_MERITS; merit++)
        free_entrants(&tally->top_jobs[merit]);
}

void iop_survey_destroy(struct iop_survey *survey) {
    if (!survey)
        return;
    struct iop_study *study = &survey->study;
    for (size_t epoch = 0; epoch < IOP_EPOCHS; epoch++)
        free_tally(&study->tally[epoch]);
    for (size_t league = 0; league < IOP_JOBS; league++) {
        free_entrants(&study->entrants[league]);
        iop_map_free(&study->by_key[league]);
    }
    iop_spread_free(&study->small);
    free(survey);
}

double iop_survey_census(const struct iop_survey *survey, enum iop_epoch epoch,
                         enum iop_census census) {
    const struct iop_tally *tally = &survey->tally[epoch];
    double count[IOP_CENSUSES] = { [IOP_WITH_IO] = tally->amounts.of[IOP_AMOUNT_JOBS],
                                   [IOP_ELSEWHERE] = (double)tally->elsewhere,
                                   [IOP_IDLE] = (double)survey->idle[epoch],
                                   [IOP_UNOBSERVED] = (double)survey->unobserved[epoch],
                                   [IOP_RUNNING] = (double)tally->running };
    for (size_t i = IOP_WITH_IO; i <= IOP_UNOBSERVED; i++)
        count[IOP_ALL_JOBS] += count[i];
    return epoch == IOP_BEFORE && count[IOP_ALL_JOBS] == 0 ? NAN : count[census];
}

double iop_survey_small_share(const struct iop_tally *tally, enum iop_direction direction,
                              size_t size) {
    double small = 0, all = 0;
    for (size_t i = 0; i <= IOP_SURVEY_SIZES; i++) {
        all += tally->sized_ops[direction][i];
        small += i <= size ? tally->sized_ops[direction][i] : 0;
    }
    return iop_share_of(small, all);
}

static int compare_places(const void *a, const void *b) {
    const struct iop_place *left = a, *right = b;
    return left->value != right->value ? IOP_COMPARE(right->value, left->value)
                                       : iop_compare_text(left->entrant->key, right->entrant->key);
}

static double previous_of(const struct iop_survey *survey, enum iop_league league,
                          enum iop_merit merit, const struct iop_entrant *entrant, size_t place) {
    const struct iop_tally *before = &survey->tally[IOP_BEFORE];
    const struct iop_entrants *jobs = &before->top_jobs[merit];
    if (league == IOP_JOBS)
        return place < jobs->count ? iop_merit_of(jobs->item[place]->amounts, merit) : NAN;
    /* A newcomer had none, if anybody's was measured. */
    if (entrant->amounts[IOP_BEFORE].of[IOP_AMOUNT_JOBS] == 0 && league != IOP_FILE_SYSTEMS)
        return isnan(iop_merit_of(&before->amounts, merit)) ? NAN : 0;
    return iop_merit_of(&entrant->amounts[IOP_BEFORE], merit);
}

size_t iop_survey_rank(const struct iop_survey *survey, enum iop_league league,
                       enum iop_merit merit, struct iop_place *places) {
    const struct iop_entrants *entrants =
        league == IOP_JOBS ? &survey->tally->top_jobs[merit] : &survey->study.entrants[league];
    double all = iop_merit_of(&survey->tally->amounts, merit);
    IOP_VECTOR(struct iop_place) ranked = { 0 };
    for (size_t i = 0; i < entrants->count; i++) {
        const struct iop_entrant *entrant = entrants->item[i];
        double value = iop_merit_of(entrant->amounts, merit);
        if (value > 0)
            *IOP_PUSH(ranked) = (struct iop_place){ entrant, value, NAN, value / all };
    }
    if (league != IOP_JOBS)
        IOP_SORT(ranked, compare_places);
    size_t count = IOP_MIN(ranked.count, survey->query.limit);
    for (size_t i = 0; i < count; i++) {
        places[i] = ranked.item[i];
        places[i].previous = previous_of(survey, league, merit, places[i].entrant, i);
    }
    free(ranked.item);
    return count;
}

size_t iop_survey_count_advised(const struct iop_place *places, size_t count) {
    size_t advised = 0;
    double share = 0;
    while (advised < count && share < ADVISED_SHARE && places[advised].value >= FEWEST_ADVISED)
        share += places[advised++].share;
    return advised;
}
