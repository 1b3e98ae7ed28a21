#include "runtime/trends/forecast.h"

#include "runtime/base/calendar.h"
#include "runtime/trends/statistics.h"
#include "schemas/formats/buffer.h"
#include "schemas/records/levels.h"

const char *const iop_resource_names[] = { "space", "inodes" };
const char *const iop_outlook_names[] = { "will_fill",   "full",           "too_short",
                                          "not_growing", "held_by_purges", "far_off" };

enum { WEEK = 7, FEWEST_WEEKS = 4, MOST_WEEKS = 26, FUTURES = 800 };

/* In days: the latest date that is given, and how far a future is followed. */
static const double farthest_date = 730, horizon = 1095;

/* The history. */

static void add_day(struct iop_usage_history *history, enum iop_resource resource, iop_time time,
                    double used, double capacity) {
    __typeof__(history->days[0]) *days = &history->days[resource];
    int64_t number = time / IOP_DAY;
    if (isnan(iop_share_of(used, capacity)) ||
        (days->count > 0 && number < days->item[days->count - 1].day))
        return;
    if (days->count == 0 || number > days->item[days->count - 1].day) {
        while (days->count > 0 && days->item[0].day <= number - IOP_USAGE_DAYS)
            memmove(days->item, days->item + 1, --days->count * sizeof *days->item);
        *IOP_PUSH(*days) = (struct iop_usage_day){ .day = number };
    }
    struct iop_usage_day *day = &days->item[days->count - 1];
    day->used = fmax(day->used, used);
    day->capacity = fmax(day->capacity, capacity);
    history->latest[resource] = IOP_MAX(history->latest[resource], time);
}

void iop_usage_add(struct iop_usage_history *history, iop_time time,
                   const struct iop_counters *levels) {
    add_day(history, IOP_SPACE, time, iop_level(levels, IOP_BYTES_USED),
            iop_bytes_capacity(levels));
    add_day(history, IOP_INODES, time, iop_level(levels, IOP_FILES_USED),
            iop_level(levels, IOP_FILES_TOTAL));
}

void iop_usage_persist(struct iop_usage_history *history, struct iop_state *state) {
    for (size_t resource = 0; resource < IOP_RESOURCES; resource++) {
        int64_t before = -1;
        iop_state_i64(state, &history->latest[resource]);
        IOP_STATE_LENGTH(state, history->days[resource]);
        IOP_EACH (day, history->days[resource]) {
            iop_state_i64(state, &day->day);
            iop_state_reals(state, &day->used, 1);
            iop_state_reals(state, &day->capacity, 1);
            iop_state_require(state, day->day > before);
            before = day->day;
        }
        iop_state_require(state, history->days[resource].count <= IOP_USAGE_DAYS);
    }
}

void iop_usage_free(struct iop_usage_history *history) {
    for (size_t resource = 0; resource < IOP_RESOURCES; resource++)
        free(history->days[resource].item);
}

/* Growth and purges. */

struct purge {
    double day, size;
};

struct usage_model {
    struct iop_usage_day days[IOP_USAGE_DAYS];
    size_t count;
    double grown[IOP_USAGE_DAYS]; /* since the first day, without the purges */
    double daily_noise;
    struct purge purges[IOP_USAGE_DAYS];
    size_t purge_count;
    /* Per day. `wander` is the deviation of one day's growth that lasts. */
    double growth, growth_error, wander, freedom;
    /* Of purges that recur; else the first is 0. */
    double purge_rate, purge_rate_error;
};

static double last_day(const struct usage_model *model) {
    return (double)model->days[model->count - 1].day;
}

/* While a server is down its targets are missing from the sums, which looks like a purge. A
 * capacity that stays lower for a week is believed. */
static void take_whole_days(struct usage_model *model, const struct iop_usage_day *days,
                            size_t count) {
    for (const struct iop_usage_day *day = days; day < days + count; day++) {
        const struct iop_usage_day *before = model->count ? &model->days[model->count - 1] : NULL;
        if (!before || day->capacity >= 0.99 * before->capacity || day->used >= before->used ||
            day->day - before->day > WEEK)
            model->days[model->count++] = *day;
    }
}

static double days_before(const struct usage_model *model, size_t i) {
    return (double)(model->days[i].day - model->days[i - 1].day);
}

static double rise_to(const struct usage_model *model, size_t i) {
    return model->days[i].used - model->days[i - 1].used;
}

/* A purge is a fall far beyond the daily noise, and not dwarfed by the largest. One that takes
 * several days counts once. */
static void find_purges(struct usage_model *model) {
    double values[IOP_USAGE_DAYS], largest = 0;
    size_t steps = model->count - 1;
    for (size_t i = 1; i <= steps; i++)
        values[i - 1] = rise_to(model, i) / days_before(model, i);
    double usual = iop_median(values, steps);
    for (size_t i = 1; i <= steps; i++) {
        values[i - 1] =
            fabs(rise_to(model, i) - usual * days_before(model, i)) / sqrt(days_before(model, i));
        largest = fmax(largest, -rise_to(model, i));
    }
    model->daily_noise = 1.4826 * iop_median(values, steps);
    double least = fmax(0.002 * model->days[steps].capacity, largest / 10);
    bool was_purged = false;
    for (size_t i = 1; i <= steps; i++) {
        double span = days_before(model, i), size = usual * span - rise_to(model, i);
        bool is_purge =
            rise_to(model, i) < 0 && size > fmax(least, 4.5 * model->daily_noise * sqrt(span));
        model->grown[i] = model->grown[i - 1] + rise_to(model, i) + (is_purge ? size : 0);
        if (is_purge && (!was_purged || span > 1))
            model->purges[model->purge_count++] = (struct purge){ (double)model->days[i].day, 0 };
        if (is_purge)
            model->purges[model->purge_count - 1].size += size;
        was_purged = is_purge;
    }
}

/* Days about a week apart, the latest first, so that weekdays do not matter. */
struct weeks {
    struct iop_point mark[MOST_WEEKS + 1];
    size_t count; /* of the weeks between them */
};

static struct weeks weeks_of(const struct usage_model *model) {
    struct weeks weeks = { { { last_day(model), model->grown[model->count - 1] } }, 0 };
    for (size_t i = model->count; i-- > 0 && weeks.count < MOST_WEEKS;)
        if ((double)model->days[i].day <= weeks.mark[weeks.count].x - WEEK)
            weeks.mark[++weeks.count] =
                (struct iop_point){ (double)model->days[i].day, model->grown[i] };
    return weeks;
}

static double growth_over(const struct weeks *weeks, size_t first, size_t count) {
    const struct iop_point *later = &weeks->mark[first], *earlier = later + count;
    return (later->y - earlier->y) / (later->x - earlier->x);
}

/* The most weeks whose growth agrees with that of each shorter time. The noise is taken from the
 * differences between neighbours, which one change of the growth hardly raises. */
static size_t steady_weeks(const struct weeks *weeks) {
    const size_t choices[] = { FEWEST_WEEKS, 6, 9, 13, 18, MOST_WEEKS };
    double squares = 0;
    for (size_t i = 1; i < weeks->count; i++)
        squares += pow(growth_over(weeks, i, 1) - growth_over(weeks, i - 1, 1), 2);
    double noise = sqrt(squares / 2 / (double)(weeks->count - 1));
    size_t chosen = 1;
    for (; chosen < IOP_COUNT_OF(choices) && choices[chosen - 1] < weeks->count; chosen++) {
        double growth = growth_over(weeks, 0, IOP_MIN(choices[chosen], weeks->count));
        for (size_t i = 0; i < chosen; i++) {
            double recent = growth_over(weeks, 0, choices[i]);
            if (fabs(growth - recent) > 3 * noise / sqrt((double)choices[i]) + 0.05 * fabs(recent))
                return choices[chosen - 1];
        }
    }
    return IOP_MIN(choices[chosen - 1], weeks->count);
}

/* The wander is measured over as many weeks as the history allows, because files that come and go
 * within days say nothing about the coming months. */
static void fit_growth(struct usage_model *model, const struct weeks *weeks) {
    size_t count = steady_weeks(weeks), lag = count >= 16 ? 4 : count >= 8 ? 2 : 1;
    double squares = 0, parts = (double)count / (double)lag;
    model->growth = growth_over(weeks, 0, count);
    for (size_t i = 0; i + lag <= count; i++)
        squares += pow(growth_over(weeks, i, lag) - model->growth, 2) *
                   (weeks->mark[i].x - weeks->mark[i + lag].x);
    model->wander = sqrt(squares / (double)(count - lag + 1) / (1 - 1 / parts));
    model->growth_error = model->wander / sqrt(weeks->mark[0].x - weeks->mark[count].x);
    model->freedom = floor((parts - 1) * (lag > 1 ? 1.3 : 1));
}

static bool is_growing(const struct usage_model *model) {
    const double chance = 0.005;
    if (!(model->growth > 0) || model->growth_error == 0)
        return model->growth > 0;
    double t = model->growth / model->growth_error, n = model->freedom;
    return iop_incomplete_beta(n / (n + t * t), n / 2, 0.5) / 2 < chance;
}

static double gap_before(const struct usage_model *model, size_t purge) {
    return model->purges[purge].day - model->purges[purge - 1].day;
}

static void keep_last_purges(struct usage_model *model, size_t count) {
    memmove(model->purges, model->purges + model->purge_count - count,
            count * sizeof *model->purges);
    model->purge_count = count;
}

/* Three purges make a rhythm, unless the next is long overdue. */
static void fit_purges(struct usage_model *model) {
    enum { ENOUGH = 7 };
    while (model->purge_count > ENOUGH &&
           model->purges[1].day < last_day(model) - MOST_WEEKS * WEEK)
        keep_last_purges(model, model->purge_count - 1);
    if (model->purge_count < 3)
        return;
    size_t last = model->purge_count - 1;
    double removed = 0, longest = 0, squares = 0;
    double span = model->purges[last].day - model->purges[0].day;
    for (size_t i = 1; i <= last; i++) {
        removed += model->purges[i].size;
        longest = fmax(longest, gap_before(model, i));
    }
    if (last_day(model) - model->purges[last].day > 2 * longest) {
        keep_last_purges(model, 1);
        return;
    }
    model->purge_rate = removed / span;
    for (size_t i = 1; i <= last; i++)
        squares += pow(model->purges[i].size - model->purge_rate * gap_before(model, i), 2);
    model->purge_rate_error = sqrt(squares / (double)(last - 1) * (double)last) / span;
}

/* The futures. */

struct future {
    const struct usage_model *model;
    unsigned short *seed;
    double growth, purge_rate, purges_per_day;
};

static double draw_exponential(unsigned short *seed) {
    return -log(1 - erand48(seed));
}

static double draw_normal(unsigned short *seed) {
    double radius = sqrt(2 * draw_exponential(seed));
    return radius * cos(2 * M_PI * erand48(seed));
}

/* What a deviation that was estimated with so many degrees of freedom must be multiplied by. */
static double draw_scale(unsigned short *seed, double freedom) {
    double squares = 0;
    for (size_t i = 0; i < (size_t)freedom; i++)
        squares += pow(draw_normal(seed), 2);
    return sqrt(freedom / fmax(squares, 1e-12));
}

static size_t draw_index(unsigned short *seed, size_t count) {
    return (size_t)(erand48(seed) * (double)count);
}

/* Its `day` counts from now. `waited` days have passed since the last. */
static struct purge draw_purge(const struct future *future, double waited) {
    const struct usage_model *model = future->model;
    if (model->purge_count == 0)
        return (struct purge){ INFINITY, 0 };
    if (model->purge_rate == 0) {
        double size = model->purges[draw_index(future->seed, model->purge_count)].size;
        return (struct purge){ draw_exponential(future->seed) / future->purges_per_day, size };
    }
    size_t like = 1 + draw_index(future->seed, model->purge_count - 1);
    for (size_t tries = 0; tries < 20 && gap_before(model, like) <= waited; tries++)
        like = 1 + draw_index(future->seed, model->purge_count - 1);
    double gap = gap_before(model, like);
    double surplus = model->purges[like].size - model->purge_rate * gap;
    gap = gap > waited ? gap : waited + gap * erand48(future->seed);
    return (struct purge){ gap - waited, fmax(future->purge_rate * gap + surplus, 0) };
}

/* INFINITY if it is not full within the horizon. */
static double days_until_full(const struct usage_model *model, unsigned short *seed) {
    const double drift = 0.05; /* however steady the past was, users change */
    const struct iop_usage_day *today = &model->days[model->count - 1];
    double net = model->growth - model->purge_rate;
    double ahead =
        net > 0 ? fmin(fmax((today->capacity - today->used) / net, 1), horizon) : horizon;
    double spread =
        sqrt(pow(model->growth_error, 2) + pow(model->wander, 2) / ahead + pow(drift * net, 2));
    struct future future = { model, seed, model->growth, model->purge_rate, 0 };
    spread *= draw_scale(seed, model->freedom);
    future.growth += spread * draw_normal(seed);
    if (model->purge_rate > 0) {
        double error = model->purge_rate_error * draw_scale(seed, (double)model->purge_count - 2);
        future.purge_rate += error * draw_normal(seed);
    }
    for (size_t i = 0; model->purge_rate == 0 && i < model->purge_count; i++)
        future.purges_per_day +=
            draw_exponential(seed) / (last_day(model) - (double)model->days[0].day);

    double used = today->used + model->daily_noise * draw_normal(seed);
    double waited =
        model->purge_count ? last_day(model) - model->purges[model->purge_count - 1].day : 0;
    double day = 0;
    while (day < horizon && future.growth > 0) {
        struct purge next = draw_purge(&future, waited);
        double left = fmax(today->capacity - used, 0) / future.growth;
        if (left <= next.day)
            return day + left <= horizon ? day + left : (double)INFINITY;
        used = fmax(used + future.growth * next.day - next.size, 0);
        day += next.day;
        waited = 0;
    }
    return INFINITY;
}

static int compare_days(const void *a, const void *b) {
    return IOP_COMPARE(*(const double *)a, *(const double *)b);
}

static iop_time days_after(iop_time time, double days) {
    return isfinite(days) ? time + llround(days * 86400) * IOP_SECOND : IOP_NO_TIME;
}

/* The more purges there were, the surer it must be that they do not keep up. */
static enum iop_outlook draw_futures(const struct usage_model *model,
                                     struct iop_forecast *forecast) {
    static const double needed[] = { 0.5, 0.6, 0.75, 0.9 };
    unsigned short seed[3] = { 0x1f2e, 0x3d4c, 0x5b6a };
    double days[FUTURES];
    for (size_t i = 0; i < FUTURES; i++)
        days[i] = days_until_full(model, seed);
    qsort(days, FUTURES, sizeof *days, compare_days);
    double unpurged = (forecast->capacity - forecast->used) / model->growth;
    if (isinf(days[(size_t)(FUTURES * needed[IOP_MIN(model->purge_count, 3)])]))
        return model->purge_count > 0 && unpurged <= farthest_date ? IOP_HELD_BY_PURGES
                                                                   : IOP_FAR_OFF;
    if (days[FUTURES / 2] > farthest_date)
        return IOP_FAR_OFF;
    forecast->growth = model->growth - model->purge_rate;
    forecast->date = days_after(forecast->time, days[FUTURES / 2]);
    forecast->earliest = days_after(forecast->time, fmax(days[FUTURES / 40] - 1, 0));
    forecast->latest = days_after(forecast->time, days[FUTURES - FUTURES / 40] + 1);
    return IOP_WILL_FILL;
}

static enum iop_outlook outlook_of(struct usage_model *model, struct iop_forecast *forecast) {
    const double full = 0.995;
    struct weeks weeks = weeks_of(model);
    if (forecast->used > 0 && forecast->used >= full * forecast->capacity)
        return IOP_IS_FULL;
    if (weeks.count < FEWEST_WEEKS)
        return IOP_TOO_SHORT;
    find_purges(model);
    weeks = weeks_of(model);
    fit_growth(model, &weeks);
    if (!is_growing(model))
        return IOP_NOT_GROWING;
    fit_purges(model);
    return draw_futures(model, forecast);
}

struct iop_forecast iop_forecast_of(const struct iop_usage_history *history,
                                    enum iop_resource resource) {
    struct iop_forecast forecast = { resource, IOP_TOO_SHORT, IOP_NO_TIME, NAN,        NAN,
                                     NAN,      IOP_NO_TIME,   IOP_NO_TIME, IOP_NO_TIME };
    if (history->days[resource].count == 0)
        return forecast;
    struct usage_model *model = iop_alloc(sizeof *model);
    take_whole_days(model, history->days[resource].item, history->days[resource].count);
    const struct iop_usage_day *today = &model->days[model->count - 1];
    forecast.time = IOP_MIN(history->latest[resource], (today->day + 1) * IOP_DAY - IOP_SECOND);
    forecast.used = today->used;
    forecast.capacity = today->capacity;
    forecast.outlook = outlook_of(model, &forecast);
    free(model);
    return forecast;
}

char *iop_forecast_text(const struct iop_forecast *forecast, const char *fs) {
    static const char *const reasons[IOP_OUTLOOKS] = {
        [IOP_IS_FULL] = "That leaves no room.",
        [IOP_TOO_SHORT] = "A forecast needs four weeks of history.",
        [IOP_NOT_GROWING] = "There is no steady growth, so no date can be given.",
        [IOP_HELD_BY_PURGES] = "Purges may keep up with the growth, so no date can be given.",
        [IOP_FAR_OFF] = "At the present growth, that lasts for more than two years.",
    };
    struct iop_buffer text = { 0 };
    iop_buffer_printf(&text, "%s had used %s of its %s at its peak on %s. ", fs,
                      iop_percent_label(iop_share_of(forecast->used, forecast->capacity)).text,
                      iop_resource_names[forecast->resource], iop_date_label(forecast->time).text);
    if (forecast->outlook != IOP_WILL_FILL)
        iop_buffer_puts(&text, reasons[forecast->outlook]);
    else if (forecast->latest == IOP_NO_TIME)
        iop_buffer_printf(
            &text, "It is expected to run out around %s: perhaps by %s, or not for years.",
            iop_date_label(forecast->date).text, iop_date_label(forecast->earliest).text);
    else
        iop_buffer_printf(&text, "It is expected to run out around %s, between %s and %s.",
                          iop_date_label(forecast->date).text,
                          iop_date_label(forecast->earliest).text,
                          iop_date_label(forecast->latest).text);
    return iop_buffer_text(&text);
}
