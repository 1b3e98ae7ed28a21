#include "tools/month/figures.h"

#include "runtime/base/calendar.h"
#include "runtime/base/names.h"
#include "runtime/base/scan.h"
#include "runtime/database/load_query.h"
#include "runtime/database/migration.h"
#include "runtime/output/fs_totals.h"
#include "schemas/records/levels.h"

#include <time.h>

static const struct iop_month_traffic no_traffic = { { NAN, NAN }, NAN, false };

/* The beginning of the month that is `months` after that of `time`. */
static iop_time month_start(iop_time time, int months) {
    struct tm fields;
    gmtime_r(&(time_t){ time / IOP_SECOND }, &fields);
    return IOP_SECOND * timegm(&(struct tm){ .tm_year = fields.tm_year,
                                             .tm_mon = fields.tm_mon + months,
                                             .tm_mday = 1 });
}

int iop_parse_month(const char *text, iop_time now, iop_time *start, struct iop_error *err) {
    uint64_t year = 0, number = 0;
    const char *rest = iop_scan_digits(text, &year);
    if (strcmp(text, "last") == 0)
        *start = month_start(now, -1);
    else if (rest && *rest == '-' && iop_scan_count(rest + 1, &number) && year > 1970 &&
             year < 2200 && number >= 1 && number <= 12)
        *start = month_start(0, (int)((year - 1970) * 12 + number - 1));
    else
        return iop_fail(err, "expected a month such as 2026-12, or \"last\", got \"%.40s\"", text);
    return 0;
}

struct iop_label iop_utc_label(iop_time time, const char *format) {
    struct iop_label label = { "" };
    struct tm fields;
    if (gmtime_r(&(time_t){ time / IOP_SECOND }, &fields))
        strftime(label.text, sizeof label.text, format, &fields);
    return label;
}

static void add_traffic(struct iop_month_traffic *sum, const struct iop_month_traffic *more) {
    for (size_t d = 0; d < IOP_DIRECTIONS; d++)
        sum->bytes[d] = iop_add_known(sum->bytes[d], more->bytes[d]);
    sum->metadata = iop_add_known(sum->metadata, more->metadata);
    sum->is_estimate |= more->is_estimate;
}

/* The file systems. */

static struct iop_month_fs *find_fs(const struct iop_month *month, const char *name) {
    IOP_EACH (fs, month->file_systems)
        if (iop_compare_text(fs->name, name) == 0)
            return fs;
    return NULL;
}

static struct iop_month_fs *fs_named(struct iop_month *month, const char *name) {
    struct iop_month_fs *fs = find_fs(month, name);
    if (fs)
        return fs;
    fs = IOP_PUSH(month->file_systems);
    fs->name = iop_strdup(name);
    fs->heard[IOP_CLIENT] = fs->heard[IOP_SERVER] = NAN;
    for (size_t i = 0; i < IOP_MONTHS; i++) {
        fs->totals[IOP_CLIENT][i] = fs->totals[IOP_SERVER][i] =
            (struct iop_month_totals){ no_traffic, NAN, 0, 0 };
        fs->of_account[i] = no_traffic;
    }
    return fs;
}

/* The rows of a day's several streams come in order of their first readings. The sample after a gap
 * has the gap's bytes. No job got those, and they may be an earlier month's. */
static void count_time(struct iop_month_fs *fs, enum iop_side side, struct iop_month_totals *sum,
                       iop_time start, const struct iop_totals *day) {
    iop_time since =
        IOP_MAX(day->since == IOP_NO_TIME ? day->first : day->since, fs->counted[side]);
    fs->is_read_often[side] |= day->last - day->first > IOP_HOUR;
    if (fs->is_read_often[side] && day->first - since > IOP_GAP_IN_TOTALS) {
        sum->traffic.is_estimate |= start - since > IOP_GAP_IN_TOTALS;
        since = day->first;
    }
    sum->seconds += iop_seconds(IOP_MAX(day->last, since) - since);
    fs->counted[side] = IOP_MAX(fs->counted[side], day->last);
}

static void take_totals(void *context, const struct iop_record *record) {
    struct iop_month *month = context;
    const struct iop_totals *day = record->totals;
    size_t which = 0;
    while (which < IOP_MONTHS && day->day >= month->months[which].end)
        which++;
    if (which == IOP_MONTHS || day->day < month->months[0].start ||
        iop_starts_with(day->fs, "posix:") || iop_starts_with(day->fs, "mpiio:"))
        return;
    enum iop_side side = iop_side_of(day->side);
    struct iop_month_fs *fs = fs_named(month, day->fs);
    struct iop_month_totals *sum = &fs->totals[side][which];
    add_traffic(&sum->traffic,
                &(struct iop_month_traffic){
                    { iop_level(&day->all, IOP_READ_BYTES), iop_level(&day->all, IOP_WRITE_BYTES) },
                    iop_metadata_count(&day->all, side),
                    false });
    double bytes =
        iop_add_known(iop_level(&day->all, IOP_READ_BYTES), iop_level(&day->all, IOP_WRITE_BYTES));
    double unattributed = iop_add_known(iop_level(&day->unattributed, IOP_READ_BYTES),
                                        iop_level(&day->unattributed, IOP_WRITE_BYTES));
    sum->unattributed_bytes = iop_add_known(sum->unattributed_bytes, unattributed);
    sum->blind_bytes += unattributed >= bytes ? bytes : 0;
    count_time(fs, side, sum, month->months[which].start, day);
    if (which == IOP_THIS_MONTH)
        month->newest = IOP_MAX(month->newest, day->last);
}

/* The servers have no cache hits in their figures, so they lead unless the clients have clearly
 * more of this month, or else of the year. */
static enum iop_side side_for(const struct iop_month_fs *fs) {
    const double clearly = 1.1;
    double now[2], year[2] = { 0, 0 };
    for (size_t side = 0; side < 2; side++) {
        now[side] = fs->totals[side][IOP_THIS_MONTH].seconds;
        for (size_t i = 0; i < IOP_MONTHS; i++)
            year[side] += fs->totals[side][i].seconds;
    }
    if (now[IOP_CLIENT] > clearly * now[IOP_SERVER] || now[IOP_SERVER] > clearly * now[IOP_CLIENT])
        return now[IOP_CLIENT] > now[IOP_SERVER] ? IOP_CLIENT : IOP_SERVER;
    return year[IOP_CLIENT] > clearly * year[IOP_SERVER] ? IOP_CLIENT : IOP_SERVER;
}

static int compare_file_systems(const void *a, const void *b) {
    return strverscmp(((const struct iop_month_fs *)a)->name,
                      ((const struct iop_month_fs *)b)->name);
}

static int read_file_systems(struct iop_month *month, const struct iop_database *db,
                             struct iop_error *err) {
    const struct iop_query year = { .fs = month->fs,
                                    .since = month->months[0].start,
                                    .until = month->months[IOP_THIS_MONTH].end };
    int rc = iop_database_query(db, IOP_TOTALS, &year, &(struct iop_output){ take_totals, month },
                                &(uint64_t){ 0 }, err);
    rc = rc ? rc : iop_fs_usages_read(&month->usages, db, month->fs, year.until, err);
    IOP_EACH (usage, month->usages) {
        const iop_time *latest = usage->history.latest;
        iop_time last = IOP_MAX(latest[IOP_SPACE], latest[IOP_INODES]);
        if (last >= year.since)
            fs_named(month, usage->fs)->usage = &usage->history;
        if (last >= month->start)
            month->newest = IOP_MAX(month->newest, last);
    }
    IOP_SORT(month->file_systems, compare_file_systems);
    IOP_EACH (fs, month->file_systems)
        fs->side = side_for(fs);
    return rc;
}

/* Load is often kept for a shorter time than the totals, and what was deleted was no outage. */
static int read_coverage(struct iop_month *month, const struct iop_database *db,
                         struct iop_error *err) {
    double first = NAN;
    int rc = iop_load_first_start(db, &first, err);
    month->load.end = IOP_MIN(month->months[IOP_THIS_MONTH].end, iop_wall_clock());
    month->load.start =
        isnan(first) ? month->load.end : IOP_MAX(month->start, iop_time_from_seconds(first));
    double length = iop_seconds(month->load.end - month->load.start);
    IOP_EACH (fs, month->file_systems) {
        for (enum iop_side side = IOP_CLIENT; side <= IOP_SERVER && length > 0; side++) {
            double seconds = NAN;
            if (rc == 0 && fs->totals[side][IOP_THIS_MONTH].seconds > 0)
                rc = iop_seconds_heard(db, month->load, fs->name, iop_side_name(side), &seconds,
                                       err);
            fs->heard[side] = seconds > length ? 1 : seconds / length;
        }
    }
    return rc;
}

/* Accounts and users. */

double iop_month_share_with_data(const struct iop_month *month, const struct iop_month_fs *fs,
                                 enum iop_side side, size_t which) {
    const struct iop_report_period *period = &month->months[which];
    return fmin(fs->totals[side][which].seconds / iop_seconds(period->end - period->start), 1);
}

static bool traces_jobs(const struct iop_month_totals *totals, double bytes) {
    return totals->seconds > 0 && !(totals->blind_bytes > (1 - IOP_WHOLE_MONTH) * bytes);
}

enum iop_side iop_month_side_of_jobs(const struct iop_month_fs *fs, size_t which) {
    enum iop_side other = fs->side == IOP_SERVER ? IOP_CLIENT : IOP_SERVER;
    const struct iop_month_totals *own = &fs->totals[fs->side][which],
                                  *others = &fs->totals[other][which];
    return !traces_jobs(own, iop_month_bytes(&own->traffic)) &&
                   traces_jobs(others, iop_month_bytes(&others->traffic))
               ? other
               : fs->side;
}

bool iop_month_is_traced(const struct iop_month *month, const struct iop_month_fs *fs, size_t which,
                         double bytes) {
    enum iop_side side = iop_month_side_of_jobs(fs, which);
    return iop_month_share_with_data(month, fs, side, which) >= IOP_WHOLE_MONTH &&
           traces_jobs(&fs->totals[side][which], bytes);
}

struct iop_month_owner iop_month_nobody(void) {
    return (struct iop_month_owner){ NULL, 0, NAN, NAN, no_traffic, no_traffic };
}

void iop_month_owner_add(struct iop_month_owner *sum, const struct iop_month_owner *more) {
    sum->jobs += more->jobs;
    sum->node_hours = iop_add_known(sum->node_hours, more->node_hours);
    sum->gpu_hours_waiting = iop_add_known(sum->gpu_hours_waiting, more->gpu_hours_waiting);
    add_traffic(&sum->traffic, &more->traffic);
    add_traffic(&sum->before, &more->before);
}

static struct iop_month_owner *owner_named(struct iop_month_owners *owners, const char *name) {
    const char *key = name ? name : "";
    struct iop_month_owner *owner = iop_map_get(&owners->by_name, key, strlen(key));
    if (owner)
        return owner;
    owner = *IOP_PUSH(*owners) = iop_alloc(sizeof *owner);
    *owner = iop_month_nobody();
    owner->name = *key ? iop_strdup(key) : NULL;
    iop_map_put(&owners->by_name, key, strlen(key), owner);
    return owner;
}

struct sums_reader {
    struct iop_month *month;
    size_t which;
    bool has_any;
};

static bool is_best_side(const struct iop_owner_sums *sums, const struct iop_month_fs *fs,
                         size_t which) {
    return sums->standing == IOP_HAS_MORE ||
           (sums->standing == IOP_HAS_AS_MUCH &&
            iop_side_of(sums->side) == iop_month_side_of_jobs(fs, which));
}

/* Figures from another side than the file system's differ from its by what the caches answered. */
static bool is_uncertain(const struct iop_month *month, const struct iop_owner_sums *sums,
                         const struct iop_month_fs *fs, size_t which) {
    return sums->is_estimate || iop_side_of(sums->side) != fs->side ||
           iop_month_side_of_jobs(fs, which) != fs->side ||
           !iop_month_is_traced(month, fs, which,
                                iop_month_bytes(&fs->totals[fs->side][which].traffic));
}

/* Where the servers have each job's bytes, a share of a node would count its neighbours' again. */
static const double *bytes_of(const struct iop_month *month, const struct iop_owner_sums *sums,
                              const struct iop_month_fs *fs, size_t which) {
    if (!fs)
        return sums->bytes;
    double served = iop_month_bytes(&fs->totals[IOP_SERVER][which].traffic);
    return served > 0 && iop_month_side_of_jobs(fs, which) == IOP_SERVER &&
                   iop_side_of(sums->side) == IOP_CLIENT &&
                   iop_month_is_traced(month, fs, which, served)
               ? sums->own_bytes
               : sums->bytes;
}

/* Waiting is the clients' wherever they report, since the servers see only a part of it. */
static void take_sums(void *context, const struct iop_owner_sums *sums) {
    struct sums_reader *reader = context;
    struct iop_month *month = reader->month;
    struct iop_month_fs *fs = find_fs(month, sums->fs);
    struct iop_month_owner part = iop_month_nobody();
    const double *bytes = bytes_of(month, sums, fs, reader->which);
    const struct iop_month_traffic traffic = { { bytes[IOP_READ], bytes[IOP_WRITE] },
                                               sums->metadata,
                                               fs && is_uncertain(month, sums, fs, reader->which) };
    bool is_now = reader->which == IOP_THIS_MONTH;
    bool is_counted = fs && is_best_side(sums, fs, reader->which);
    reader->has_any = true;
    if (is_counted && month->account)
        add_traffic(&fs->of_account[reader->which], &traffic);
    if (reader->which < IOP_MONTH_BEFORE || (sums->fs && (!fs || !iop_is_shared_fs(fs->name))))
        return;
    if (is_counted)
        *(is_now ? &part.traffic : &part.before) = traffic;
    if (is_now && !fs) {
        part.jobs = sums->jobs;
        part.node_hours = sums->node_hours;
    } else if (is_now && (iop_side_of(sums->side) == IOP_CLIENT ||
                          fs->totals[IOP_CLIENT][IOP_THIS_MONTH].seconds == 0)) {
        part.gpu_hours_waiting = sums->gpu_hours_waiting;
    }
    iop_month_owner_add(owner_named(&month->accounts, sums->account), &part);
    iop_month_owner_add(owner_named(&month->users, sums->user), &part);
    iop_month_owner_add(&month->all, &part);
}

static int compare_owners(const void *a, const void *b) {
    const struct iop_month_owner *x = *(struct iop_month_owner *const *)a,
                                 *y = *(struct iop_month_owner *const *)b;
    int order =
        IOP_COMPARE(fmax(iop_month_bytes(&y->traffic), 0), fmax(iop_month_bytes(&x->traffic), 0));
    order = order ? order : IOP_COMPARE(y->jobs, x->jobs);
    return order ? order : iop_compare_text(x->name, y->name);
}

static int read_owners(struct iop_month *month, const struct iop_database *db,
                       struct iop_error *err) {
    struct sums_reader reader = { month, month->account ? 0 : IOP_MONTH_BEFORE, false };
    int rc = iop_first_job_end(db, &month->jobs_since, err);
    month->all = iop_month_nobody();
    for (; rc == 0 && reader.which < IOP_MONTHS; reader.which++)
        rc = iop_owner_sums_read(db, month->months[reader.which], month->account, take_sums,
                                 &reader, err);
    IOP_SORT(month->accounts, compare_owners);
    IOP_SORT(month->users, compare_owners);
    if (rc == 0 && month->account && !reader.has_any)
        return iop_fail(err,
                        "no stored job of the account \"%s\" ended in the twelve months up to %s",
                        month->account, iop_utc_label(month->start, "%B %Y").text);
    return rc;
}

bool iop_month_has_all_jobs(const struct iop_month *month, size_t which) {
    return month->jobs_since != IOP_NO_TIME &&
           month->jobs_since <= month->months[which].start + 2 * IOP_DAY;
}

static void take_incident(void *context, const struct iop_record *record) {
    struct iop_month *month = context;
    if (record->incident->start >= month->start)
        iop_record_list_add(&month->incidents, record);
}

int iop_month_read(struct iop_month *month, const struct iop_database *db, struct iop_error *err) {
    for (int i = 0; i < IOP_MONTHS; i++)
        month->months[i] =
            (struct iop_report_period){ month_start(month->start, i - IOP_THIS_MONTH),
                                        month_start(month->start, i - IOP_THIS_MONTH + 1) };
    const struct iop_query incidents = { .fs = month->fs,
                                         .since = month->start - 1,
                                         .until = month->months[IOP_THIS_MONTH].end,
                                         .detail = true };
    if (read_file_systems(month, db, err) != 0)
        return -1;
    if (month->newest == 0)
        return iop_fail(err, "%s has no data of %s; iopulse filesystems shows what it has",
                        db->path, iop_utc_label(month->start, "%B %Y").text);
    if (read_coverage(month, db, err) != 0 || read_owners(month, db, err) != 0)
        return -1;
    month->knows_incidents = !db->outdated || iop_schema_has(db, "incidents", NULL);
    return iop_database_query(db, IOP_INCIDENT, &incidents,
                              &(struct iop_output){ take_incident, month }, &(uint64_t){ 0 }, err);
}

static void free_owners(struct iop_month_owners *owners) {
    IOP_EACH (owner, *owners) {
        free((*owner)->name);
        free(*owner);
    }
    free(owners->item);
    iop_map_free(&owners->by_name);
}

void iop_month_free(struct iop_month *month) {
    IOP_EACH (fs, month->file_systems)
        free(fs->name);
    free(month->file_systems.item);
    iop_fs_usages_free(&month->usages);
    free_owners(&month->accounts);
    free_owners(&month->users);
    iop_record_list_free(&month->incidents);
}
