/* Reads from /proc/stat how busy a storage server's processors are, and gives that as a gauge of
 * each of its targets. */
#include "runtime/base/scan.h"
#include "runtime/plugin/contract.h"

/* The columns after these repeat time that is in USER and NICE. */
enum { USER, NICE, SYSTEM, IDLE, IO_WAIT, IRQ, SOFT_IRQ, STOLEN, COLUMNS };

struct ticks {
    uint64_t busy, all;
};

struct cpu {
    const char *fs;
    bool metadata;
    struct ticks ticks; /* of this read; in the planner, of the last one that gave a gauge */
    IOP_VECTOR(struct iop_gauge) targets;
    bool in_stat;
};

static const struct iop_option options[] = {
    { IOP_OPTION(cpu, fs, TEXT),
      .help = "The file systems that this node serves, with commas between. Lustre's are found "
              "without it." },
    { IOP_OPTION(cpu, metadata, FLAG), .help = "The node serves their metadata, and not data." },
    { 0 },
};

/* ".../obdfilter/scratch-OST0003/uuid" */
static void note_target(struct cpu *self, const struct iop_producer_host *host) {
    const char *end = strrchr(host->path, '/');
    const char *slash = end ? memrchr(host->path, '/', (size_t)(end - host->path)) : NULL;
    const char *dash = slash ? memrchr(slash, '-', (size_t)(end - slash)) : NULL;
    if (!dash || dash == slash + 1 || end - slash > IOP_NAME_LIMIT)
        return;
    *IOP_PUSH(self->targets) =
        (struct iop_gauge){ iop_intern(host->names, slash + 1, (size_t)(end - slash - 1)),
                            iop_intern(host->names, slash + 1, (size_t)(dash - slash - 1)),
                            .metadata_target = iop_starts_with(dash, "-MDT") };
}

static void begin(void *instance, const struct iop_producer_host *host) {
    struct cpu *self = instance;
    const char *leaf = strrchr(host->path, '/');
    self->in_stat = !leaf || strcmp(leaf, "/uuid") != 0;
    if (!self->in_stat)
        note_target(self, host);
}

static int parse(void *instance, const struct iop_producer_host *host, struct iop_line *line,
                 struct iop_error *err) {
    struct cpu *self = instance;
    struct ticks sum = { 0 };
    char *rest = line->text;
    (void)host;
    if (!self->in_stat || strcmp(iop_next_word(&rest), "cpu") != 0)
        return 0;
    for (int column = 0; column < COLUMNS; column++) {
        const char *word = iop_next_word(&rest);
        uint64_t count = 0;
        if (!iop_scan_count(word, &count) || count > INT64_MAX / COLUMNS)
            return iop_fail(err, "number %d of \"cpu\" is not a count: \"%.40s\"", column + 1,
                            word);
        sum.all += count;
        sum.busy += column == IDLE || column == IO_WAIT ? 0 : count;
    }
    self->ticks = sum;
    return 0;
}

static int add_given_targets(struct cpu *self, const struct iop_producer_host *host,
                             struct iop_error *err) {
    for (const char *list = self->fs; list && *(list += strspn(list, ", "));) {
        size_t length = strcspn(list, ", ");
        if (length > IOP_NAME_LIMIT)
            return iop_fail(err, "cpu.fs: a name is longer than %d bytes", IOP_NAME_LIMIT);
        *IOP_PUSH(self->targets) =
            (struct iop_gauge){ host->node, iop_intern(host->names, list, length),
                                .metadata_target = self->metadata };
        list += length;
    }
    return 0;
}

static int finish(void *instance, const struct iop_producer_host *host, struct iop_error *err) {
    struct cpu *self = instance, *planner = host->planner;
    struct ticks before = planner->ticks, now = self->ticks;
    if (now.all == 0)
        return iop_fail(err, "/proc/stat has no line \"cpu\" with %d counts", COLUMNS);
    if (add_given_targets(self, host, err) != 0)
        return -1;
    planner->ticks = now;
    if (before.all == 0 || now.all <= before.all || now.busy < before.busy)
        return 0;
    /* The kernel's count of waiting can go back a little. */
    double share = IOP_MIN(1, (double)(now.busy - before.busy) / (double)(now.all - before.all));
    IOP_EACH (gauge, self->targets) {
        gauge->server = host->node;
        iop_counters_set(&gauge->levels, IOP_CPU_PPM, (uint64_t)(share * 1e6 + 0.5));
        iop_emit(&host->out, IOP_GAUGE, gauge);
    }
    return 0;
}

static int locate(void *instance, const char *root, struct iop_error *err) {
    const struct cpu *self = instance;
    if (!self->fs && iop_locate_file(root, "/sys/fs/lustre/obdfilter", err) != 0 &&
        iop_locate_file(root, "/sys/fs/lustre/mdt", err) != 0)
        return iop_fail(err, "this node has no Lustre targets, and cpu.fs names no file system");
    return iop_locate_file(root, "/proc/stat", err);
}

static void plan_read(void *self, struct iop_plan *plan) {
    (void)self;
    iop_plan_files(plan, "/sys/fs/lustre/{obdfilter,mdt}/*/uuid", IOP_MAY_BE_ABSENT);
    iop_plan_files(plan, "/proc/stat", IOP_MUST_EXIST);
}

static void release(void *self) {
    free(((struct cpu *)self)->targets.item);
}

const struct iop_producer iop_producer_cpu = {
    .plugin = { .name = "cpu",
                .summary = "A storage server's CPU load and the targets that it serves, live.",
                .options = options,
                .size = sizeof(struct cpu),
                .release = release },
    .yields = IOP_READING,
    .begin = begin,
    .parse = parse,
    .finish = finish,
    .live = { locate, plan_read, .may_appear = true },
};
