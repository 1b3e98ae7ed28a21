/* Reads how full Lustre's targets are from `lfs df` and `lfs df -i`. These run on a client, so they
 * need no access to the servers. */
#include "runtime/base/map.h"
#include "runtime/base/scan.h"
#include "runtime/plugin/contract.h"

enum { KIB = 1024 };
enum { TOTAL, USED, AVAILABLE, AMOUNTS };

struct lfs_df {
    const char *program, *mount;
    iop_time interval, deadline;
    char *found;
    enum { NO_TABLE, BLOCKS, INODES, ROUNDED } table;
    /* One for each target, so that its bytes and its files travel together. */
    IOP_VECTOR(struct iop_gauge *) gauges;
    struct iop_map by_target;
};

static const struct iop_option options[] = {
    { IOP_OPTION(lfs_df, program, TEXT),
      .help = "The lfs program. By default it is looked for in /usr/bin and PATH." },
    { IOP_OPTION(lfs_df, mount, TEXT),
      .help = "The mount point to ask about. By default, all of Lustre's." },
    { IOP_OPTION(lfs_df, interval, DURATION), .fallback = "5m", .min = IOP_SECOND / 10,
      .max = IOP_DAY, .help = "The time between runs. Each asks every target twice." },
    { IOP_OPTION(lfs_df, deadline, DURATION), .fallback = "1m", .min = IOP_SECOND / 10,
      .max = IOP_DAY, .help = "How long a run may take." },
    { 0 },
};

static bool is_header(const char *line) {
    line = iop_skip_blanks(line);
    return iop_starts_with(line, "UUID") && iop_is_blank(line[4]) && strstr(line, "Use%") &&
           strstr(line, "Mounted on");
}

static int rounded(struct lfs_df *self, struct iop_error *err) {
    self->table = ROUNDED;
    return iop_fail(err,
                    "this table is left out, as its values are rounded: run lfs df without -h");
}

static int take_header(struct lfs_df *self, char *rest, struct iop_error *err) {
    iop_next_word(&rest);
    const char *unit = iop_next_word(&rest);
    self->table = strcmp(unit, "Inodes") == 0 ? INODES : BLOCKS;
    return self->table == INODES || strcmp(unit, "1K-blocks") == 0 ? 0 : rounded(self, err);
}

static int take_amounts(struct lfs_df *self, const char *target, char **rest, uint64_t *amount,
                        struct iop_error *err) {
    for (size_t i = 0; i < AMOUNTS; i++) {
        const char *word = iop_next_word(rest), *end = iop_scan_digits(word, &amount[i]);
        if (end && (*end == '.' || *end == ',') && strpbrk(end, "KMGTPE"))
            return rounded(self, err);
        if (!*word)
            return iop_fail(err, "the row of %.80s is cut short", target);
        if (!end || *end || amount[i] > INT64_MAX / (self->table == BLOCKS ? KIB : 1))
            return iop_fail(err, "column %zu of %.80s is not a count: \"%.40s\"", i + 2, target,
                            word);
    }
    return 0;
}

/* `where` is "/scratch[OST:10] R", and `uuid` "fs-OST000a_UUID". The oldest targets have names of
 * any shape, and then the mount point has to do for the file system's. */
static int take_names(const struct iop_producer_host *host, char *uuid, char *where,
                      struct iop_gauge *gauge, struct iop_error *err) {
    char *kind = strrchr(where, '['), *suffix = strstr(uuid, "_UUID");
    if (!kind || !strchr(kind, ']'))
        return iop_fail(err, "the row of %.80s does not end in [OST:n] or [MDT:n]", uuid);
    gauge->metadata_target = iop_starts_with(kind, "[MDT");
    *kind = '\0';
    if (suffix)
        *suffix = '\0';
    if (iop_intern_checked(host->names, uuid, &gauge->node, err) != 0)
        return -1;
    char *dash = strrchr(uuid, '-');
    bool names_fs = dash && (iop_starts_with(dash, "-OST") || iop_starts_with(dash, "-MDT"));
    if (names_fs)
        *dash = '\0';
    return iop_intern_checked(host->names, names_fs ? uuid : iop_trim(where), &gauge->fs, err);
}

static void keep(struct lfs_df *self, const struct iop_producer_host *host,
                 const struct iop_gauge *row) {
    const struct iop_name *key[] = { row->fs, row->node };
    struct iop_gauge *gauge = iop_map_get(&self->by_target, key, sizeof key);
    if (!gauge) {
        gauge = *IOP_PUSH(self->gauges) = iop_alloc(sizeof *gauge);
        iop_map_put(&self->by_target, key, sizeof key, gauge);
        *gauge = *row;
    } else if (!(gauge->levels.present & row->levels.present)) {
        iop_counters_add(&gauge->levels, &row->levels);
    } else if (!host->is_live) { /* there it is only a second mount of the file system */
        iop_emit(&host->out, IOP_GAUGE, gauge);
        *gauge = *row;
    }
}

static int take_row(struct lfs_df *self, const struct iop_producer_host *host, char *uuid,
                    char *rest, struct iop_error *err) {
    struct iop_gauge row = { .time = IOP_NO_TIME };
    uint64_t amount[AMOUNTS];
    if (take_amounts(self, uuid, &rest, amount, err) != 0)
        return -1;
    iop_next_word(&rest); /* the percentage */
    if (take_names(host, uuid, rest, &row, err) != 0)
        return -1;
    if (self->table == INODES) {
        iop_counters_set(&row.levels, IOP_FILES_TOTAL, amount[TOTAL]);
        iop_counters_set(&row.levels, IOP_FILES_USED, amount[USED]);
    } else {
        iop_counters_set(&row.levels, IOP_BYTES_TOTAL, amount[TOTAL] * KIB);
        iop_counters_set(&row.levels, IOP_BYTES_USED, amount[USED] * KIB);
        iop_counters_set(&row.levels, IOP_BYTES_AVAILABLE, amount[AVAILABLE] * KIB);
    }
    keep(self, host, &row);
    return 0;
}

static int parse(void *instance, const struct iop_producer_host *host, struct iop_line *line,
                 struct iop_error *err) {
    struct lfs_df *self = instance;
    char *rest = line->text;
    if (is_header(rest))
        return take_header(self, rest, err);
    char *first = iop_next_word(&rest);
    rest = iop_trim(rest);
    if (strcmp(first, "filesystem_summary:") == 0 ||
        (strcmp(first, "filesystem") == 0 && iop_starts_with(rest, "summary:"))) {
        self->table = NO_TABLE; /* the next one may have another unit */
        return 0;
    }
    if (self->table == ROUNDED || *first == '#')
        return 0;
    /* "OST0003  : inactive device", or an error in the same form. */
    if (*rest == ':' || strchr(first, ':')) {
        const char *cause = iop_skip_blanks(rest + (*rest == ':'));
        first[strcspn(first, ":")] = '\0';
        return strcmp(cause, "inactive device") == 0 ? 0
                                                     : iop_fail(err, "%.80s: %.200s", first, cause);
    }
    if (self->table == NO_TABLE)
        return iop_fail(err, "\"%.40s\" comes before the header of lfs df, which gives the unit",
                        first);
    return take_row(self, host, first, rest, err);
}

static int finish(void *instance, const struct iop_producer_host *host, struct iop_error *err) {
    const struct lfs_df *self = instance;
    (void)err;
    IOP_EACH (gauge, self->gauges)
        iop_emit(&host->out, IOP_GAUGE, *gauge);
    return 0;
}

static bool recognise(const void *self, const char *line) {
    (void)self;
    return is_header(line);
}

static int locate(void *instance, const char *root, struct iop_error *err) {
    struct lfs_df *self = instance;
    self->found = iop_locate_program(self->program, "lfs", root, "/usr/bin");
    return self->found ? 0 : iop_fail(err, "no lfs in /usr/bin or PATH; set lfs_df.program");
}

/* With -l it does not wait for targets that are down. */
static void plan_read(void *instance, struct iop_plan *plan) {
    const struct lfs_df *self = instance;
    const char *const environment[] = { "LC_ALL=C", NULL };
    plan->interval = self->interval;
    plan->deadline = self->deadline;
    iop_plan_program(plan, "lfs df", (const char *[]){ self->found, "df", "-l", self->mount, NULL },
                     environment, NULL);
    iop_plan_program(plan, "lfs df -i",
                     (const char *[]){ self->found, "df", "-l", "-i", self->mount, NULL },
                     environment, NULL);
}

static void release(void *instance) {
    struct lfs_df *self = instance;
    IOP_EACH (gauge, self->gauges)
        free(*gauge);
    free(self->gauges.item);
    iop_map_free(&self->by_target);
    free(self->found);
}

const struct iop_producer iop_producer_lfs_df = {
    .plugin = { .name = "lfs_df",
                .summary = "How full Lustre's targets are, from lfs df. Ask for it on one host.",
                .options = options,
                .size = sizeof(struct lfs_df),
                .release = release },
    .yields = IOP_READING,
    .saves_snapshots = true,
    .recognise = recognise,
    .parse = parse,
    .finish = finish,
    .live = { locate, plan_read, .on_request = true },
};
