/* Reads Lustre's counters and fullness, as single files or as `lctl get_param` prints them. It has
 * two producers, one for servers and one for clients. */
#include "producers/lustre/job_stats.h"
#include "producers/lustre/parameter.h"
#include "producers/lustre/stats.h"
#include "runtime/base/scan.h"
#include "runtime/hpc/mounts.h"
#include "runtime/plugin/read_plan.h"

/* What is kept of each target or mount until the end of a snapshot. */

/* Starts out zeroed. */
struct lustre_devices {
    IOP_VECTOR(struct lustre_device) all;
    iop_time time; /* the latest that Lustre gave, for gauges; or 0 */
};

/* Far above the targets of a server. A dump of more gives them in several goes. */
enum { MOST_KEPT = 2048, KIB = 1024 };

struct lustre_device {
    struct iop_lustre_parameter parameter;
    uint64_t contents; /* a bit for each that has been seen */
    uint64_t level[IOP_LUSTRE_CONTENTS];
    bool has_total;
    struct iop_reading total;
};

static bool has(const struct lustre_device *device, enum iop_lustre_content content) {
    return device->contents & IOP_BIT(content);
}

static void set_pair(const struct lustre_device *device, enum iop_lustre_content total,
                     uint64_t first_level, struct iop_counters *levels) {
    if (has(device, total))
        iop_counters_set(levels, first_level, device->level[total]);
    /* The two files are not read at one instant, and on ZFS the total is an estimate. */
    if (has(device, total) && has(device, total + 1))
        iop_counters_set(levels, first_level + 1,
                         device->level[total] -
                             IOP_MIN(device->level[total], device->level[total + 1]));
}

/* Gives the totals and gauges. */
static void give_all(struct lustre_devices *self, const struct iop_output *out) {
    IOP_EACH (device, self->all)
        if (device->has_total)
            iop_emit(out, IOP_READING, &device->total);
    IOP_EACH (device, self->all) {
        struct iop_gauge gauge = { device->parameter.device, device->parameter.fs,
                                   self->time ? self->time : IOP_NO_TIME,
                                   .metadata_target = device->parameter.role == IOP_LUSTRE_MDT };
        set_pair(device, IOP_LUSTRE_KBYTES_TOTAL, IOP_BYTES_TOTAL, &gauge.levels);
        set_pair(device, IOP_LUSTRE_FILES_TOTAL, IOP_FILES_TOTAL, &gauge.levels);
        if (has(device, IOP_LUSTRE_KBYTES_AVAILABLE))
            iop_counters_set(&gauge.levels, IOP_BYTES_AVAILABLE,
                             device->level[IOP_LUSTRE_KBYTES_AVAILABLE]);
        if (gauge.levels.present)
            iop_emit(out, IOP_GAUGE, &gauge);
    }
    self->all.count = 0;
}

static struct lustre_device *find(const struct lustre_devices *self, const struct iop_name *name) {
    IOP_EACH (device, self->all)
        if (device->parameter.device == name)
            return device;
    return NULL;
}

/* With `again`, a log without stamps has come to its next snapshot. */
static struct lustre_device *get(struct lustre_devices *self,
                                 const struct iop_lustre_parameter *parameter, bool again,
                                 const struct iop_output *out) {
    if (again || self->all.count == MOST_KEPT)
        give_all(self, out);
    struct lustre_device *device = find(self, parameter->device);
    if (!device) {
        device = IOP_PUSH(self->all);
        device->parameter = *parameter;
    }
    device->contents |= IOP_BIT(parameter->content);
    return device;
}

/* Notes that it is there, and whether its counters are. */
static void lustre_note(struct lustre_devices *self, const struct iop_lustre_parameter *parameter,
                        const struct iop_output *out) {
    get(self, parameter, false, out);
}

/* A target's total must come after its job_stats, which may still follow. */
static void keep_total(struct lustre_devices *self, const struct iop_lustre_parameter *parameter,
                       const struct iop_reading *total, const struct iop_output *out) {
    struct lustre_device *device = find(self, parameter->device);
    device = get(self, parameter, device && device->has_total, out);
    device->has_total = true;
    iop_reading_copy(&device->total, total);
    self->time = IOP_MAX(self->time, total->time);
}

/* Takes the value of kbytestotal or the like. */
static int keep_level(struct lustre_devices *self, const struct iop_lustre_parameter *parameter,
                      char *text, const struct iop_output *out, struct iop_error *err) {
    uint64_t value = 0, unit = parameter->content < IOP_LUSTRE_FILES_TOTAL ? KIB : 1;
    if (!iop_scan_count(iop_trim(text), &value) || value > INT64_MAX / unit)
        return iop_fail(err, "a size or count of %s is not one: \"%.40s\"", parameter->device->text,
                        text);
    struct lustre_device *device = find(self, parameter->device);
    device = get(self, parameter, device && has(device, parameter->content), out);
    device->level[parameter->content] = value * unit;
    return 0;
}

/* One that is there but whose counters are not, or NULL. */
static const struct iop_name *find_mute(const struct lustre_devices *self) {
    IOP_EACH (device, self->all)
        if (has(device, IOP_LUSTRE_UUID) && !has(device, IOP_LUSTRE_COUNTERS))
            return device->parameter.device;
    return NULL;
}

/* Where Lustre keeps its counters. They have moved between proc, sys and debugfs over the years. */

#define IN_PLAIN_SIGHT "/{proc,sys}/fs/lustre/"
#define IN_DEBUGFS "/sys/kernel/debug/lustre/"

static bool has_type(const char *root, const char *type, struct iop_error *err) {
    static const char *const folders[] = { IN_DEBUGFS, "/proc/fs/lustre/", "/sys/fs/lustre/" };
    bool is_there = false;
    for (size_t i = 0; i < IOP_COUNT_OF(folders) && !is_there; i++) {
        char *path = iop_format("%s%s", folders[i], type);
        is_there = iop_locate_file(root, path, err) == 0;
        free(path);
    }
    return is_there;
}

static int locate_server(void *self, const char *root, struct iop_error *err) {
    (void)self;
    if (has_type(root, "obdfilter", err) || has_type(root, "mdt", err))
        return 0;
    return iop_fail(err, "this node has no Lustre targets (a client's source is llite)");
}

/* The totals come first, so that what they have beyond job_stats is nobody's. */
static void plan_server(void *self, struct iop_plan *plan) {
    (void)self;
    plan->skips_unreadable = true;
    iop_plan_files(plan, "/sys/fs/lustre/{obdfilter,mdt}/*/uuid", IOP_MAY_BE_ABSENT);
    iop_plan_files(plan, IN_PLAIN_SIGHT "{obdfilter/*/stats,mdt/*/md_stats}", IOP_MAY_BE_ABSENT);
    iop_plan_files(plan, IN_DEBUGFS "{obdfilter/*/stats,mdt/*/md_stats}", IOP_MAY_BE_HIDDEN);
    iop_plan_files(plan, IN_PLAIN_SIGHT "{obdfilter,mdt}/*/job_stats", IOP_MAY_BE_ABSENT);
    iop_plan_files(plan, IN_DEBUGFS "{obdfilter,mdt}/*/job_stats", IOP_MAY_BE_HIDDEN);
    /* Asking for a target's size can reach its disk, and it changes slowly. */
    if (plan->now / IOP_MINUTE != plan->last_read / IOP_MINUTE)
        iop_plan_files(
            plan,
            IN_PLAIN_SIGHT
            "osd-*/*-{OST,MDT}*/{kbytestotal,kbytesfree,kbytesavail,filestotal,filesfree}",
            IOP_MAY_BE_ABSENT);
}

static int locate_client(void *self, const char *root, struct iop_error *err) {
    (void)self;
    if (has_type(root, "llite", err))
        return 0;
    return iop_fail(err, "this node has no Lustre client (a server's source is lustre)");
}

/* Never kbytesfree and its like, which on a client ask every server. */
static void plan_client(void *self, struct iop_plan *plan) {
    (void)self;
    plan->skips_unreadable = true;
    iop_plan_files(plan, "/sys/fs/lustre/llite/*/uuid", IOP_MAY_BE_ABSENT);
    iop_plan_files(plan, IN_PLAIN_SIGHT "llite/*/stats", IOP_MAY_BE_ABSENT);
    iop_plan_files(plan, IN_DEBUGFS "llite/*/stats", IOP_MAY_BE_ABSENT);
}

struct lustre {
    const char *device;
    struct iop_lustre_parameter parameter; /* at hand */
    const char *path; /* the latest, which a file of many snapshots has again and again */
    struct iop_lustre_parameter of_path;
    struct iop_job_stats job_stats;
    struct iop_lustre_stats stats;
    struct lustre_devices devices;
    bool is_live, was_unterminated;
    bool is_part_empty; /* so far */
};

static const struct iop_option options[] = {
    { IOP_OPTION(lustre, device, TEXT),
      .help = "Whose counters saved files hold, if they do not say: a target such as "
              "scratch-OST0003, or for a client the file system's name." },
    { 0 },
};

static void close_stats(struct lustre *self, const struct iop_output *out) {
    struct iop_reading reading;
    if (!iop_lustre_stats_close(&self->stats, self->is_live, &reading))
        return;
    if (reading.node)
        keep_total(&self->devices, &self->stats.owner, &reading, out);
    else
        iop_emit(out, IOP_READING, &reading);
}

static void close_parameter(struct lustre *self, const struct iop_output *out, bool is_cut) {
    self->stats.is_damaged |= is_cut;
    close_stats(self, out);
    iop_job_stats_close(&self->job_stats, &self->parameter, out, is_cut);
}

static struct iop_lustre_parameter given_device(const char *text, struct iop_names *names) {
    struct iop_lustre_parameter parameter = iop_lustre_parameter_at(text, names);
    if (!parameter.device &&
        iop_intern_checked(names, text, &parameter.fs, &(struct iop_error){ "" }) == 0) {
        parameter.device = parameter.fs;
        parameter.role = IOP_LUSTRE_CLIENT;
    }
    return parameter;
}

static void begin(void *instance, const struct iop_producer_host *host) {
    struct lustre *self = instance;
    struct iop_lustre_parameter *parameter = &self->parameter;
    self->is_live = host->is_live;
    close_parameter(self, &host->out, false);
    if (!self->path || strcmp(self->path, host->path) != 0) {
        iop_update_text(&self->path, host->path);
        self->of_path = iop_lustre_parameter_at(host->path, host->names);
    }
    *parameter = self->of_path;
    bool is_job_stats = parameter->is_job_stats;
    if (parameter->content == IOP_LUSTRE_COUNTERS && !parameter->device && self->device)
        *parameter = given_device(self->device, host->names);
    /* From 2.17, the job_stats of a target without entries lack even their header. */
    self->job_stats.is_open = is_job_stats && parameter->device;
    self->is_part_empty = true;
    if (!host->is_live || !parameter->device || parameter->content > IOP_LUSTRE_UUID)
        return;
    lustre_note(&self->devices, parameter, &host->out);
    if (parameter->content == IOP_LUSTRE_UUID)
        iop_emit(&host->out, IOP_PROGRESS,
                 &(struct iop_progress){
                     .fs = parameter->fs,
                     .side = parameter->role == IOP_LUSTRE_CLIENT ? IOP_CLIENT : IOP_SERVER });
}

/* `has_given` if the line may have ended another parameter already. */
static int parse_counters(struct lustre *self, const struct iop_output *out, struct iop_line *line,
                          bool has_given, struct iop_error *err) {
    if (iop_lustre_stats_begins(line->text)) {
        self->job_stats.is_open &= self->job_stats.has_text; /* the name was misleading */
        has_given |= self->stats.is_open || self->job_stats.is_open;
        close_parameter(self, out, false);
        iop_lustre_stats_open(&self->stats, &self->parameter, line);
        if (!has_given)
            iop_lustre_stats_read_on(&self->stats, line->source);
        return 0;
    }
    if (iop_job_stats_begins(line->text))
        close_stats(self, out);
    else if (self->stats.is_open)
        return iop_lustre_stats_parse(&self->stats, line, err);
    else if (!self->job_stats.is_open)
        return iop_fail(err, "neither snapshot_time nor job_stats comes before this line");
    return iop_job_stats_parse(&self->job_stats, &self->parameter, out, line, err);
}

/* Nearly all lines of a server are such, and need none of the other tests. */
static bool is_member_of_entry(const struct lustre *self, const char *line) {
    return *line == ' ' && self->job_stats.is_open && !self->stats.is_open &&
           *iop_skip_blanks(line);
}

static int parse(void *instance, const struct iop_producer_host *host, struct iop_line *line,
                 struct iop_error *err) {
    struct lustre *self = instance;
    self->was_unterminated = line->unterminated;
    if (self->is_part_empty && *iop_skip_blanks(line->text)) /* the text counts, not the path */
        self->is_part_empty = self->job_stats.is_open = false;
    if (is_member_of_entry(self, line->text))
        return iop_job_stats_parse(&self->job_stats, &self->parameter, &host->out, line, err);
    size_t name_length = iop_lustre_name_length(line->text);
    if (name_length > 0) { /* the value follows on this line, or on the next ones */
        close_parameter(self, &host->out, false);
        self->parameter = iop_lustre_parameter_named(line->text, name_length, host->names);
        self->job_stats.is_open = self->parameter.is_job_stats;
        line->text += name_length;
        line->length -= name_length;
    }
    self->job_stats.is_damaged |= self->job_stats.is_open && line->unterminated && !*line->text;
    if (!*iop_skip_blanks(line->text) || *line->text == '#')
        return 0;
    if (iop_lustre_past(line->text, "error: ")) {
        self->job_stats.is_damaged = self->job_stats.is_open;
        return iop_fail(err, "lctl failed: %.200s", line->text + strlen("error: "));
    }
    if (self->parameter.content == IOP_LUSTRE_COUNTERS)
        return parse_counters(self, &host->out, line, name_length > 0, err);
    if (self->parameter.content >= IOP_LUSTRE_KBYTES_TOTAL)
        return keep_level(&self->devices, &self->parameter, line->text, &host->out, err);
    return 0;
}

static int finish(void *instance, const struct iop_producer_host *host, struct iop_error *err) {
    struct lustre *self = instance;
    /* A last line without an end has been judged by its own form. */
    close_parameter(self, &host->out, host->is_cut && !host->is_live && !self->was_unterminated);
    const struct iop_name *mute = find_mute(&self->devices);
    give_all(&self->devices, &host->out);
    if (mute)
        return iop_fail(err,
                        "the stats of %s are not in /proc, and /sys/kernel/debug needs root and a "
                        "mounted debugfs",
                        mute->text);
    return 0;
}

/* `finish` has closed and given all else. */
static void restart(void *instance) {
    struct lustre *self = instance;
    self->was_unterminated = self->job_stats.is_damaged = false;
    self->devices.time = 0;
}

static bool recognise(const void *self, const char *line) {
    size_t name_length = iop_lustre_name_length(line);
    if (name_length > 0)
        return iop_lustre_parameter_named(line, name_length, NULL).content != IOP_LUSTRE_OTHER;
    if (!iop_starts_with(line, "==> "))
        return iop_job_stats_begins(line) || iop_lustre_stats_begins(line);
    const char *name = line + strlen("==> "), *end = strstr(name, " <==");
    char *path = iop_format("%.*s", end ? (int)(end - name) : 0, name);
    struct iop_lustre_parameter parameter = iop_lustre_parameter_at(path, NULL);
    free(path);
    return strstr(line, "/lustre/osd-") ||
           (parameter.is_job_stats &&
            (parameter.role != IOP_LUSTRE_ANYONE || ((const struct lustre *)self)->device));
}

static void release(void *instance) {
    struct lustre *self = instance;
    iop_job_stats_free(&self->job_stats);
    free(self->devices.all.item);
    free((char *)self->path);
}

const struct iop_producer iop_producer_lustre = {
    .plugin = { .name = "lustre",
                .summary =
                    "Lustre servers' job_stats, stats and fullness; in files also clients' stats.",
                .options = options,
                .size = sizeof(struct lustre),
                .release = release },
    .yields = IOP_READING,
    .saves_snapshots = true,
    .recognise = recognise,
    .begin = begin,
    .parse = parse,
    .finish = finish,
    .restart = restart,
    .live = { locate_server, plan_server, .may_appear = true, .backs_off = true },
};

const struct iop_producer iop_producer_llite = {
    .plugin = { .name = "llite",
                .summary = "A Lustre client's mounts, live.",
                .size = sizeof(struct lustre),
                .release = release },
    .yields = IOP_READING,
    .saves_snapshots = true,
    .begin = begin,
    .parse = parse,
    .finish = finish,
    .live = { locate_client, plan_client, .counts = IOP_MOUNT_LUSTRE, .may_appear = true,
              .at_boundaries = true },
};
