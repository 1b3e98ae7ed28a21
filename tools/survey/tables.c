#include "tools/survey/tables.h"

#include "tools/survey/jobs.h"

static const struct iop_figure counts = { .unit = IOP_UNIT_COUNT };
static const struct iop_figure sizes = { .unit = IOP_UNIT_BYTES };
static const struct iop_figure shares = { .unit = IOP_UNIT_SHARE };
static const char *const directions[] = { "read", "write" };

static void add_text(struct iop_survey_table *table, enum iop_cell_kind kind, const char *text) {
    *IOP_PUSH(table->cells) = (struct iop_survey_cell){ .kind = kind, .text = text };
}

static void add_number(struct iop_survey_table *table, const struct iop_figure *figure,
                       double value, double previous) {
    *IOP_PUSH(table->cells) =
        (struct iop_survey_cell){ IOP_CELL_NUMBER, NULL, *figure, value, previous, false };
}

/* The number that was added last is made of these amounts. */
static void mark(struct iop_survey_table *table, const struct iop_survey_amounts *amounts,
                 enum iop_rank_by rank_by) {
    struct iop_survey_cell *cell = &table->cells.item[table->cells.count - 1];
    cell->is_estimate = !isnan(cell->value) && iop_rank_by_is_estimate(amounts, rank_by);
}

static void add_bar(struct iop_survey_table *table, double share) {
    *IOP_PUSH(table->cells) =
        (struct iop_survey_cell){ IOP_CELL_BAR, NULL, shares, share, NAN, false };
}

static void add_percentile(struct iop_survey_table *table, const struct iop_survey *survey,
                           const struct iop_figure *figure, size_t direction, size_t criterion,
                           unsigned percent) {
    const struct iop_survey_tally *now = survey->tally, *before = &now[IOP_BEFORE];
    add_number(table, figure, iop_spread_percentile(&now->spread[direction][criterion], percent),
               iop_spread_percentile(&before->spread[direction][criterion], percent));
}

static double small_fraction(const struct iop_survey_amounts *amounts) {
    return iop_share_of(
        iop_rank_by_of(amounts, IOP_MOST_SMALL),
        iop_add_known(amounts->of[IOP_AMOUNT_READ_OPS], amounts->of[IOP_AMOUNT_WRITE_OPS]));
}

static struct iop_survey_table small_users(const struct iop_survey *survey) {
    struct iop_survey_table table = {
        .title = "Users by small requests",
        .titles = { "User", ">Small requests", ">Share of all", ">Of their own", ">Small reads",
                    ">Small writes", ">Jobs", "Worst job", "Its name" },
    };
    struct iop_survey_rank_entry places[IOP_SURVEY_LONGEST_TOP];
    size_t count = iop_survey_rank(survey, IOP_USERS, IOP_MOST_SMALL, places);
    for (size_t i = 0; i < count; i++) {
        const struct iop_ranked_item *user = places[i].ranked_item;
        const struct iop_survey_amounts *now = user->amounts, *before = &now[IOP_BEFORE];
        add_text(&table, IOP_CELL_USER, user->key);
        add_number(&table, &counts, places[i].value, places[i].previous);
        mark(&table, now, IOP_MOST_SMALL);
        add_bar(&table, places[i].share);
        add_number(&table, &shares, small_fraction(now), small_fraction(before));
        add_number(&table, &counts, now->of[IOP_AMOUNT_SMALL_READS], NAN);
        add_number(&table, &counts, now->of[IOP_AMOUNT_SMALL_WRITES], NAN);
        add_number(&table, &counts, now->of[IOP_AMOUNT_JOBS], NAN);
        add_text(&table, IOP_CELL_JOB, user->job);
        add_text(&table, IOP_CELL_TEXT, user->name);
    }
    return table;
}

static struct iop_survey_table small_sizes(const struct iop_survey *survey) {
    struct iop_survey_table table = {
        .title = "Requests up to each size",
        .note = "Unless the source has a histogram, a request's size is the mean of its sample.",
        .titles = { "Direction", ">4 KiB", ">8 KiB", ">64 KiB", ">128 KiB", ">512 KiB", ">1 MiB",
                    ">4 MiB" },
    };
    for (enum iop_direction direction = 0; direction < IOP_DIRECTIONS; direction++) {
        if (isnan(iop_survey_small_share(survey->tally, direction, 0)))
            continue;
        add_text(&table, IOP_CELL_TEXT, directions[direction]);
        for (size_t i = 0; i < IOP_SURVEY_SIZES; i++)
            add_number(&table, &shares, iop_survey_small_share(survey->tally, direction, i),
                       iop_survey_small_share(&survey->tally[IOP_BEFORE], direction, i));
    }
    return table;
}

static struct iop_survey_table census(const struct iop_survey *survey) {
    static const char *const kinds[] = { "All",
                                         "With I/O, which the figures are of",
                                         "With I/O on the other side only",
                                         "Observed, without I/O",
                                         "Not observed",
                                         "With I/O, and still running" };
    struct iop_survey_table table = { .title = "Jobs", .titles = { "Kind", ">Jobs" } };
    for (enum iop_survey_counts i = 0; i < IOP_CENSUSES; i++) {
        add_text(&table, IOP_CELL_TEXT, kinds[i]);
        add_number(&table, &counts, iop_survey_counts_of(survey, IOP_PRESENT, i),
                   iop_survey_counts_of(survey, IOP_BEFORE, i));
    }
    return table;
}

static struct iop_survey_table totals(const struct iop_survey *survey) {
    struct iop_survey_table table = { .title = "Totals", .titles = { "Figure", ">Total" } };
    for (size_t i = IOP_AMOUNT_READ_BYTES; i < IOP_AMOUNTS; i++) {
        add_text(&table, IOP_CELL_TEXT, iop_amount_figures[i].title);
        add_number(&table, &iop_amount_figures[i], survey->tally->amounts.of[i],
                   survey->tally[IOP_BEFORE].amounts.of[i]);
        bool is_small = i == IOP_AMOUNT_SMALL_READS || i == IOP_AMOUNT_SMALL_WRITES;
        if (i < IOP_AMOUNT_ESTIMATES)
            mark(&table, &survey->tally->amounts, is_small ? IOP_MOST_SMALL : IOP_MOST_BYTES);
    }
    return table;
}

static struct iop_survey_table activity(const struct iop_survey *survey) {
    struct iop_survey_table table = {
        .title = "Intensity, burstiness and parallel intensity",
        .note = "80% of the jobs are at or below these values. A node is active above the rate "
                "that heads the column.",
        .titles = { "Criterion", "Direction", ">0 B/s", ">128 KiB/s", ">1 MiB/s" },
    };
    for (size_t i = 0; i < IOP_SURVEY_ACTIVITIES; i++) {
        const struct iop_figure *figure = &iop_criteria[IOP_CRITERION_INTENSITY + i];
        for (size_t direction = 0; direction < IOP_DIRECTIONS; direction++) {
            add_text(&table, IOP_CELL_TEXT, figure->title);
            add_text(&table, IOP_CELL_TEXT, directions[direction]);
            for (size_t level = 0; level < IOP_SURVEY_THRESHOLDS; level++)
                add_percentile(&table, survey, figure, direction,
                               IOP_CRITERION_BY_THRESHOLD + level * IOP_SURVEY_ACTIVITIES + i,
                               IOP_SURVEY_MOST_PERCENT);
        }
    }
    return table;
}

static struct iop_survey_table top_share(const struct iop_survey *survey) {
    struct iop_survey_table table = { .title = "The share of the top 20% of jobs",
                                      .note = "The jobs are ranked anew for each figure.",
                                      .titles = { "Figure", ">Read", ">Write" } };
    const struct iop_survey_tally *now = survey->tally, *before = &now[IOP_BEFORE];
    for (size_t i = IOP_CRITERION_BYTES; i <= IOP_CRITERION_OPS; i++) {
        add_text(&table, IOP_CELL_TEXT, iop_criteria[i].title);
        for (size_t direction = 0; direction < IOP_DIRECTIONS; direction++)
            add_number(&table, &shares,
                       iop_spread_top_share(&now->spread[direction][i], IOP_SURVEY_TOP_PERCENT),
                       iop_spread_top_share(&before->spread[direction][i], IOP_SURVEY_TOP_PERCENT));
    }
    return table;
}

static struct iop_survey_table percentiles(const struct iop_survey *survey) {
    struct iop_survey_table table = {
        .title = "Percentiles",
        .note = "So many of the jobs are at or below each value, of those for which it is known.",
        .titles = { "Criterion", "Direction", ">Jobs", ">20%", ">50%", ">80%", ">95%", ">99%",
                    ">Highest" },
    };
    for (size_t i = 0; i < IOP_CRITERIA; i++) {
        size_t ways = !iop_criteria[i].name ? 0 : i < IOP_CRITERION_OPENS ? IOP_DIRECTIONS : 1;
        for (size_t direction = 0; direction < ways; direction++) {
            add_text(&table, IOP_CELL_TEXT, iop_criteria[i].title);
            add_text(&table, IOP_CELL_TEXT, ways > 1 ? directions[direction] : "");
            add_number(&table, &counts, (double)survey->tally->spread[direction][i].count, NAN);
            for (size_t k = 0; k < IOP_SURVEY_PERCENTILES; k++)
                add_percentile(&table, survey, &iop_criteria[i], direction, i,
                               iop_survey_percentiles[k]);
        }
    }
    return table;
}

static struct iop_survey_table begin_top_list(enum iop_group_by group_by,
                                              enum iop_rank_by rank_by) {
    static const char *const titles[IOP_LEAGUES][IOP_RANK_BYS] = {
        { NULL, "Users by bytes", "Users by metadata operations" },
        { "Accounts by small requests", "Accounts by bytes", "Accounts by metadata operations" },
        { "File systems by small requests", "File systems by bytes",
          "File systems by metadata operations" },
        { "Jobs by small requests", "Jobs by bytes", "Jobs by metadata operations" },
    };
    static const char *const keys[] = { "User", "Account", "File system", "Job" };
    static const char *const figures[] = { ">Small requests", ">Bytes", ">Operations" };
    bool jobs = group_by == IOP_JOBS;
    return (struct iop_survey_table){
        .title = titles[group_by][rank_by],
        .titles = { keys[group_by], figures[rank_by], ">Share", jobs ? "User" : ">Jobs",
                    jobs ? "Name" : NULL },
    };
}

static struct iop_survey_table top_list(const struct iop_survey *survey, enum iop_group_by group_by,
                                        enum iop_rank_by rank_by) {
    static const enum iop_cell_kind kinds[] = { IOP_CELL_USER, IOP_CELL_TEXT, IOP_CELL_TEXT,
                                                IOP_CELL_JOB };
    struct iop_survey_table table = begin_top_list(group_by, rank_by);
    struct iop_survey_rank_entry places[IOP_SURVEY_LONGEST_TOP];
    size_t count = iop_survey_rank(survey, group_by, rank_by, places);
    if (group_by == IOP_JOBS && survey->compares)
        table.note = "Each is compared with the job that had its place before.";
    if (group_by != IOP_JOBS && count == 1 && !places->ranked_item->key)
        return table;
    for (size_t i = 0; i < count; i++) {
        const struct iop_ranked_item *ranked_item = places[i].ranked_item;
        add_text(&table, kinds[group_by], ranked_item->key);
        add_number(&table, rank_by == IOP_MOST_BYTES ? &sizes : &counts, places[i].value,
                   places[i].previous);
        mark(&table, ranked_item->amounts, rank_by);
        add_bar(&table, places[i].share);
        if (group_by == IOP_JOBS) {
            add_text(&table, IOP_CELL_USER, ranked_item->user);
            add_text(&table, IOP_CELL_TEXT, ranked_item->name);
        } else {
            add_number(&table, &counts, ranked_item->amounts->of[IOP_AMOUNT_JOBS], NAN);
        }
    }
    return table;
}

struct iop_survey_table iop_survey_table(const struct iop_survey *survey, size_t part) {
    static struct iop_survey_table (*const makers[])(const struct iop_survey *) = {
        small_users, small_sizes, census, totals, activity, top_share, percentiles,
    };
    struct iop_survey_table table = { 0 };
    if (part != IOP_PART_CENSUS && iop_survey_counts_of(survey, IOP_PRESENT, IOP_WITH_IO) == 0)
        return table;
    if (part < IOP_PART_TOP_LISTS) {
        table = makers[part](survey);
    } else {
        size_t list = part - IOP_PART_TOP_LISTS + 1;
        table = top_list(survey, (enum iop_group_by)(list / IOP_RANK_BYS),
                         (enum iop_rank_by)(list % IOP_RANK_BYS));
    }
    while (table.titles[table.columns])
        table.columns++;
    return table;
}
