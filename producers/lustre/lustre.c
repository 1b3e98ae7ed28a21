/* Lustre's counters and fullness, as single files or as `lctl get_param` prints them. */
#include "producers/lustre/devices.h"
#include "producers/lustre/job_stats.h"
#include "producers/lustre/live.h"
#include "producers/lustre/stats.h"
#include "runtime/base/scan.h"
#include "runtime/hpc/mounts.h"

struct lustre {
    const char *device;
    struct iop_lustre_parameter parameter; /* at hand */
    struct iop_job_stats job_stats;
    struct iop_lustre_stats stats;
    struct iop_lustre_devices devices;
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
        iop_lustre_keep_total(&self->devices, &self->stats.owner, &reading, out);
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
    *parameter = iop_lustre_parameter_at(host->path, host->names);
    bool is_job_stats = parameter->is_job_stats;
    if (parameter->content == IOP_LUSTRE_COUNTERS && !parameter->device && self->device)
        *parameter = given_device(self->device, host->names);
    /* From 2.17, the job_stats of a target without entries lack even their header. */
    self->job_stats.is_open = is_job_stats && parameter->device;
    self->is_part_empty = true;
    if (!host->is_live || !parameter->device || parameter->content > IOP_LUSTRE_UUID)
        return;
    iop_lustre_note(&self->devices, parameter, &host->out);
    if (parameter->content == IOP_LUSTRE_UUID)
        iop_emit(&host->out, IOP_PROGRESS,
                 &(struct iop_progress){
                     .fs = parameter->fs,
                     .side = parameter->role == IOP_LUSTRE_CLIENT ? IOP_CLIENT : IOP_SERVER });
}

static int parse_counters(struct lustre *self, const struct iop_output *out, struct iop_line *line,
                          struct iop_error *err) {
    if (iop_lustre_stats_begins(line->text)) {
        self->job_stats.is_open &= self->job_stats.has_text; /* the name was misleading */
        close_parameter(self, out, false);
        iop_lustre_stats_open(&self->stats, &self->parameter, line);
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
    if (iop_starts_with(line->text, "error: ")) {
        self->job_stats.is_damaged = self->job_stats.is_open;
        return iop_fail(err, "lctl failed: %.200s", line->text + strlen("error: "));
    }
    if (self->parameter.content == IOP_LUSTRE_COUNTERS)
        return parse_counters(self, &host->out, line, err);
    if (self->parameter.content >= IOP_LUSTRE_KBYTES_TOTAL)
        return iop_lustre_keep_level(&self->devices, &self->parameter, line->text, &host->out, err);
    return 0;
}

static int finish(void *instance, const struct iop_producer_host *host, struct iop_error *err) {
    struct lustre *self = instance;
    /* A last line without an end has been judged by its own form. */
    close_parameter(self, &host->out, host->is_cut && !host->is_live && !self->was_unterminated);
    const struct iop_name *mute = iop_lustre_find_mute(&self->devices);
    iop_lustre_give_all(&self->devices, &host->out);
    if (mute)
        return iop_fail(err,
                        "the stats of %s are not in /proc, and /sys/kernel/debug needs root and a "
                        "mounted debugfs",
                        mute->text);
    return 0;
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

static void release(void *self) {
    free(((struct lustre *)self)->devices.all.item);
}

const struct iop_producer iop_producer_lustre = {
    .plugin = { .abi = IOP_PLUGIN_ABI,
                .name = "lustre",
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
    .live = { iop_lustre_locate_server, iop_lustre_plan_server, .may_appear = true,
              .backs_off = true },
};

const struct iop_producer iop_producer_llite = {
    .plugin = { .abi = IOP_PLUGIN_ABI,
                .name = "llite",
                .summary = "A Lustre client's mounts, live.",
                .size = sizeof(struct lustre),
                .release = release },
    .yields = IOP_READING,
    .saves_snapshots = true,
    .begin = begin,
    .parse = parse,
    .finish = finish,
    .live = { iop_lustre_locate_client, iop_lustre_plan_client, .counts = IOP_MOUNT_LUSTRE,
              .may_appear = true, .at_boundaries = true },
};
