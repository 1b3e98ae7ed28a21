#include "tools/replay/darshan_profiles.h"

#include "processors/profile/activity.h"
#include "processors/profile/timeline.h"
#include "runtime/base/map.h"
#include "runtime/base/units.h"
#include "runtime/parsing/benchmarks.h"
#include "schemas/fields/field.h"

#include <math.h>

enum { FILES_SHOWN = 10, SIZE_BUCKETS = 64 };

/* A timeline is called an estimate if more than this share of its bytes may be misplaced. */
static const double tolerated_share = 0.01;

struct joined_file {
    struct iop_file_totals totals; /* first, for sorting */
    uint64_t short_lists;          /* of those that had no room for all files, how many have it */
};

/* One file system's sums over the logs. */
struct joined_fs {
    char *name;
    struct iop_counters counters;
    uint64_t by_bucket[IOP_DIRECTIONS][SIZE_BUCKETS];
    double unsure_bytes;
    bool has_mean_sizes, has_mappings, lacks_bins;
    iop_time interval;
    struct iop_bins bins;
    struct iop_map by_path;
    IOP_VECTOR(struct joined_file *) files;
    uint64_t short_lists;
};

struct joined_run {
    const struct iop_run_facts *facts;
    struct iop_benchmark_settings naming;
    uint64_t threshold, small, logs;
    bool is_incomplete;
    IOP_VECTOR(struct joined_fs) file_systems;
};

static double bytes_of(const struct iop_darshan_log *log) {
    const struct iop_darshan_mount *mounts = log->mounts.items;
    double bytes = 0;
    for (size_t i = 0; i < log->mounts.count; i++)
        bytes += (double)mounts[i].transfer[IOP_READ].bytes +
                 (double)mounts[i].transfer[IOP_WRITE].bytes;
    return bytes;
}

/* A log tells its processes, but not their nodes. */
struct iop_run_facts iop_darshan_run_of(struct iop_darshan_logs logs) {
    const struct iop_darshan_log *first = logs.item->darshan_log;
    struct iop_run_facts run = { IOP_DARSHAN,           first->job,
                                 .user = first->user,   .start = first->start,
                                 .nodes = IOP_NO_COUNT, .gpus = IOP_NO_COUNT };
    double most = -1;
    IOP_EACH (record, logs) {
        const struct iop_darshan_log *log = record->darshan_log;
        run.end = IOP_MAX(run.end, log->end);
        run.name = bytes_of(log) > most ? log->name : run.name;
        most = fmax(most, bytes_of(log));
    }
    return run;
}

static struct joined_fs *fs_of(struct joined_run *run, const char *mount) {
    char *given = iop_benchmark_fs(&run->naming, mount, mount);
    char *name = iop_format(IOP_DARSHAN ":%s", given);
    free(given);
    IOP_EACH (fs, run->file_systems)
        if (strcmp(fs->name, name) == 0) {
            free(name);
            return fs;
        }
    struct joined_fs *fs = IOP_PUSH(run->file_systems);
    fs->name = name;
    fs->by_path.borrows_keys = true;
    return fs;
}

static void raise_count(uint64_t *sum, uint64_t more) {
    *sum = IOP_MIN(*sum + IOP_MIN(more, (uint64_t)INT64_MAX), (uint64_t)INT64_MAX);
}

static void add_files(struct joined_fs *fs, const struct iop_darshan_mount *mount) {
    const struct iop_file_totals *files = mount->files.items;
    fs->short_lists += !mount->has_all_files;
    for (size_t i = 0; i < mount->files.count && files[i].path; i++) {
        const char *path = files[i].path;
        struct joined_file *file = iop_map_get(&fs->by_path, path, strlen(path));
        if (!file) {
            file = *IOP_PUSH(fs->files) = iop_alloc(sizeof *file);
            file->totals.path = path;
            iop_map_put(&fs->by_path, path, strlen(path), file);
        }
        for (size_t d = 0; d < IOP_DIRECTIONS; d++) {
            raise_count(&file->totals.bytes[d], files[i].bytes[d]);
            raise_count(&file->totals.ops[d], files[i].ops[d]);
        }
        raise_count(&file->totals.microseconds, files[i].microseconds);
        file->short_lists += !mount->has_all_files;
    }
}

/* A heat map may reach a little beyond its log's end. */
static void add_bins(struct joined_fs *fs, const struct iop_darshan_log *log, iop_time origin,
                     struct iop_list list, enum iop_direction d) {
    const uint64_t *bytes = list.items;
    iop_time width = (iop_time)log->bin_microseconds, length = log->end - log->start;
    fs->interval = IOP_MAX(fs->interval, width);
    iop_bins_widen(&fs->bins, width);
    for (size_t i = 0; i < list.count; i++) {
        iop_time to = IOP_MIN((iop_time)(i + 1) * width, length), from = (iop_time)i * width;
        struct iop_bin level = { 0 };
        from = from < to ? from : IOP_MAX(to - width, 0);
        level.value[IOP_FLOW_BYTES + d] = (double)bytes[i] / iop_seconds(to - from);
        iop_bins_add(&fs->bins, log->start - origin + from, log->start - origin + to, &level);
    }
}

static bool has_bins(const struct iop_darshan_log *log, struct iop_list bins) {
    return bins.items && log->bin_microseconds > 0 && log->end > log->start &&
           log->bin_microseconds < (uint64_t)IOP_TIME_LIMIT / (bins.count + 1);
}

static void add_mount(struct joined_run *run, const struct iop_darshan_log *log,
                      const struct iop_darshan_mount *mount) {
    struct joined_fs *fs = fs_of(run, mount->mount ? mount->mount : "unknown");
    for (enum iop_direction d = 0; d < IOP_DIRECTIONS; d++) {
        const struct iop_darshan_transfer *transfer = &mount->transfer[d];
        const struct iop_size_bucket *bucket = transfer->size_histogram.items;
        iop_counters_raise(&fs->counters, IOP_READ_BYTES + d, transfer->bytes);
        iop_counters_raise(&fs->counters, IOP_READ_OPS + d, transfer->ops);
        iop_counters_raise(&fs->counters, IOP_READ_TIME + d, transfer->microseconds);
        for (size_t i = 0; i < transfer->size_histogram.count; i++)
            raise_count(&fs->by_bucket[d][63 - __builtin_clzll(bucket[i].upto | 1)], bucket[i].ops);
        if (has_bins(log, transfer->bins))
            add_bins(fs, log, run->facts->start, transfer->bins, d);
        else
            fs->lacks_bins |= transfer->bytes > 0;
    }
    iop_counters_raise(&fs->counters, IOP_OPENS, mount->opens);
    iop_counters_raise(&fs->counters, IOP_STAT, mount->stats);
    iop_counters_raise(&fs->counters, IOP_SYNC, mount->syncs);
    iop_counters_raise(&fs->counters, IOP_RENAME, mount->renames);
    iop_counters_raise(&fs->counters, IOP_META_TIME, mount->meta_microseconds);
    fs->unsure_bytes += (double)mount->unsure_bytes;
    fs->has_mean_sizes |= !mount->exact_sizes;
    fs->has_mappings |= mount->has_mappings;
    add_files(fs, mount);
}

static double ratio(double part, double whole) {
    return whole > 0 ? part / whole : (double)NAN;
}

static double share_of_both(const uint64_t *pair, size_t d) {
    return ratio((double)pair[d], (double)pair[IOP_READ] + (double)pair[IOP_WRITE]);
}

static void describe_transfer(const struct joined_fs *fs, size_t d, struct iop_size_bucket *buckets,
                              struct iop_profile *profile) {
    const uint64_t *total = fs->counters.value;
    struct iop_transfer *out = &profile->transfer[d];
    double small = 0;
    size_t count = 0;
    out->bytes = out->bytes_low = total[IOP_READ_BYTES + d];
    out->bytes_high = profile->exact ? out->bytes : IOP_NO_COUNT;
    out->ops = total[IOP_READ_OPS + d];
    out->bandwidth_avg = ratio((double)out->bytes, profile->seconds);
    out->iops_avg = ratio((double)out->ops, profile->seconds);
    out->bytes_fraction = share_of_both(total + IOP_READ_BYTES, d);
    out->ops_fraction = share_of_both(total + IOP_READ_OPS, d);
    for (size_t k = 0; k < SIZE_BUCKETS; k++) {
        if (fs->by_bucket[d][k] > 0)
            buckets[count++] = (struct iop_size_bucket){ IOP_BIT(k), fs->by_bucket[d][k] };
        small += IOP_BIT(k) <= profile->small ? (double)fs->by_bucket[d][k] : 0;
    }
    out->size_histogram = iop_known_list(buckets, count);
    out->small_fraction = ratio(small, (double)out->ops);
}

/* The time of metadata has that of closes and seeks too, so it gives no latency. */
static void describe_wait(const struct joined_fs *fs, struct iop_profile *profile) {
    const uint64_t *total = fs->counters.value;
    profile->wait.read = (double)total[IOP_READ_TIME] / 1e6;
    profile->wait.write = (double)total[IOP_WRITE_TIME] / 1e6;
    profile->wait.meta = (double)total[IOP_META_TIME] / 1e6;
    profile->latency.read = ratio(profile->wait.read, (double)total[IOP_READ_OPS]);
    profile->latency.write = ratio(profile->wait.write, (double)total[IOP_WRITE_OPS]);
}

/* Without its nodes, the job is busy while its summed rate is above the threshold. */
static void describe_activity(const struct iop_bins *bins, iop_time duration, iop_time interval,
                              struct iop_profile *profile) {
    static const struct iop_active_nodes unknown;
    struct iop_tracks tracks = { 0 };
    IOP_EACH (bin, *bins) {
        iop_time length = IOP_MIN(bins->width, duration - tracks.elapsed);
        const double rate[] = { bin->value[IOP_FLOW_BYTES + IOP_READ] / (double)length,
                                bin->value[IOP_FLOW_BYTES + IOP_WRITE] / (double)length };
        uint32_t busy = iop_tracks_above((iop_pair){ rate[IOP_READ], rate[IOP_WRITE] },
                                         (iop_pair){ 0, 0 }, (double)profile->threshold, 1);
        iop_tracks_advance(&tracks, busy, &unknown, length, rate);
    }
    for (size_t d = 0; d < IOP_DIRECTIONS; d++) {
        struct iop_transfer *transfer = &profile->transfer[d];
        transfer->bandwidth_max =
            fmax(iop_bins_highest(bins, 0, duration, IOP_FLOW_BYTES + d), transfer->bandwidth_avg);
        iop_tracks_report(&tracks, d, 1, interval, false, &transfer->pattern);
    }
    iop_tracks_report(&tracks, IOP_EITHER, 1, interval, false, &profile->pattern);
    iop_tracks_free(&tracks);
}

static void describe_timeline(struct joined_fs *fs, struct iop_series_room *room,
                              struct iop_profile *profile) {
    iop_time duration = profile->run.end - profile->run.start;
    iop_bins_add(&fs->bins, 0, duration, &(struct iop_bin){ .value[IOP_BIN_OBSERVED] = 1 });
    iop_bins_report(&fs->bins, duration, 1, IOP_BIT(IOP_READ_BYTES) | IOP_BIT(IOP_WRITE_BYTES),
                    room, &profile->timeline);
    for (size_t series = IOP_SERIES_READ_NODE_MIN; series <= IOP_SERIES_ACTIVE; series++)
        profile->timeline.series[series] = (struct iop_list){ 0 };
    profile->timeline.start = profile->run.start;
    profile->interval = iop_seconds(fs->interval);
    describe_activity(&fs->bins, duration, IOP_MAX(fs->interval, fs->bins.width), profile);
}

static int compare_files(const void *a, const void *b) {
    return iop_compare_file_totals(*(const void *const *)a, *(const void *const *)b);
}

static struct iop_list list_files(const struct joined_run *run, struct joined_fs *fs,
                                  struct iop_file_totals *room) {
    size_t count = IOP_MIN(fs->files.count, (size_t)FILES_SHOWN);
    IOP_SORT(fs->files, compare_files);
    for (size_t i = 0; i < count; i++) {
        room[i] = fs->files.item[i]->totals;
        room[i].estimate = run->is_incomplete || fs->has_mappings ||
                           fs->files.item[i]->short_lists < fs->short_lists;
    }
    return iop_known_list(room, count);
}

static void give_profile(const struct joined_run *run, struct joined_fs *fs,
                         const struct iop_output *out) {
    struct iop_profile profile;
    struct iop_size_bucket buckets[IOP_DIRECTIONS][SIZE_BUCKETS];
    struct iop_file_totals files[FILES_SHOWN];
    struct iop_series_room room;
    const char *doubts[2];
    size_t doubt_count = 0;
    iop_record_clear(IOP_PROFILE, &profile);
    profile.run = *run->facts;
    profile.fs = fs->name;
    profile.side = iop_side_name(IOP_CLIENT);
    profile.final = true;
    profile.exact = !run->is_incomplete && !fs->has_mappings;
    profile.exact_sizes = !fs->has_mean_sizes && (run->small & (run->small - 1)) == 0;
    profile.revision = run->logs;
    profile.seconds = iop_seconds(profile.run.end - profile.run.start);
    profile.observed = 1;
    profile.threshold = run->threshold;
    profile.small = run->small;
    profile.flags = iop_known_list(NULL, 0);
    profile.files = list_files(run, fs, files);
    iop_counters_copy(&profile.counters, &fs->counters);
    for (size_t d = 0; d < IOP_DIRECTIONS; d++)
        describe_transfer(fs, d, buckets[d], &profile);
    describe_wait(fs, &profile);
    if (!profile.exact)
        doubts[doubt_count++] = "lower_bound";
    if (!fs->lacks_bins && fs->interval > 0) {
        describe_timeline(fs, &room, &profile);
        if (fs->unsure_bytes > tolerated_share * ((double)profile.transfer[IOP_READ].bytes +
                                                  (double)profile.transfer[IOP_WRITE].bytes))
            doubts[doubt_count++] = "shared_heat_map";
    }
    profile.doubts = iop_known_list(doubts, doubt_count);
    iop_emit(out, IOP_PROFILE, &profile);
}

static void free_fs(struct joined_fs *fs) {
    iop_map_free(&fs->by_path);
    IOP_EACH (file, fs->files)
        free(*file);
    free((void *)fs->files.item);
    free(fs->bins.item);
    free(fs->name);
}

void iop_darshan_give_profiles(struct iop_darshan_logs logs, const struct iop_run_facts *run,
                               const struct iop_config *config, const struct iop_output *out) {
    struct joined_run joined = { run,
                                 { .fs = iop_config_get(config, IOP_DARSHAN, "fs") },
                                 (uint64_t)iop_config_number(config, "profile", "threshold"),
                                 (uint64_t)iop_config_number(config, "profile", "small"),
                                 .logs = logs.count };
    IOP_EACH (record, logs) {
        const struct iop_darshan_log *log = record->darshan_log;
        const struct iop_darshan_mount *mounts = log->mounts.items;
        joined.is_incomplete |= log->incomplete;
        for (size_t i = 0; i < log->mounts.count; i++)
            add_mount(&joined, log, &mounts[i]);
    }
    iop_emit(out, IOP_RUN, &(struct iop_run_result){ *run, logs.count, logs.count, { 0 } });
    IOP_EACH (fs, joined.file_systems) {
        if (iop_counters_nonzero(&fs->counters))
            give_profile(&joined, fs, out);
        free_fs(fs);
    }
    free(joined.file_systems.item);
}
