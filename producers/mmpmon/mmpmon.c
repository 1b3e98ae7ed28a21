/* GPFS: the answers of `mmpmon -p` to fs_io_s and reset. */
#include "producers/mmpmon/usual.h"
#include "runtime/util/scan.h"

struct mmpmon {
    const char *program;
    char *found;
};

static const struct iop_option options[] = {
    { IOP_OPTION(mmpmon, program, TEXT),
      .help = "The mmpmon program. By default it is looked for in /usr/lpp/mmfs/bin and PATH." },
    { 0 },
};

/* In the order in which mmpmon prints them. */
enum key { ADDRESS, NODE, RC, SECONDS, MICROSECONDS, CLUSTER, FS, DISKS, FIRST_COUNTER, KEYS = 16 };

static const char key_names[KEYS][8] = { "_n_",   "_nn_", "_rc_",  "_t_",  "_tu_", "_cl_",
                                         "_fs_",  "_d_",  "_br_",  "_bw_", "_oc_", "_cc_",
                                         "_rdc_", "_wc_", "_dir_", "_iu_" };

static const enum iop_counter counters[KEYS - FIRST_COUNTER] = {
    IOP_READ_BYTES, IOP_WRITE_BYTES, IOP_OPENS,   IOP_CLOSES,
    IOP_READ_OPS,   IOP_WRITE_OPS,   IOP_READDIR, IOP_INODE_UPDATE,
};

enum { RC_NOTHING_MOUNTED = 1 };

static bool same_word(const char *a, const char *b) {
    return strcmp(a, b) == 0;
}

/* Sets value[key] for each key that is known. */
static int split_pairs(char *rest, char **value, struct iop_error *err) {
    size_t key = 0;
    for (const char *word = iop_next_word(&rest); *word; word = iop_next_word(&rest), key++) {
        if (key >= KEYS || !same_word(word, key_names[key]))
            for (key = 0; key < KEYS && !same_word(word, key_names[key]);)
                key++;
        char *text = iop_next_word(&rest);
        if (*word != '_')
            return iop_fail(err, "expected a key such as _br_, got \"%.40s\"", word);
        if (key < KEYS && value[key])
            return iop_fail(err, "%s appears twice, as if two lines had run together", word);
        if (key < KEYS && *text)
            value[key] = text;
    }
    return 0;
}

static int missing(size_t key, struct iop_error *err) {
    return iop_fail(err, "%s is missing, as if the line had been cut short", key_names[key]);
}

static int take_number(char *const *value, size_t key, uint64_t limit, uint64_t *number,
                       struct iop_error *err) {
    if (!value[key])
        return missing(key, err);
    if (!iop_scan_count(value[key], number))
        return iop_fail(err, "%s is not a count: \"%.40s\"", key_names[key], value[key]);
    if (*number >= limit)
        return iop_fail(err, "%s is out of range: %s", key_names[key], value[key]);
    return 0;
}

static int take_name(char *const *value, size_t key, const struct iop_producer_host *host,
                     const struct iop_name **name, struct iop_error *err) {
    return value[key] ? iop_intern_checked(host->names, value[key], name, err) : missing(key, err);
}

static int take_counters(char *const *value, struct iop_reading *reading, struct iop_error *err) {
    for (size_t key = FIRST_COUNTER; key < KEYS; key++) {
        uint64_t count = 0;
        if (take_number(value, key, UINT64_MAX, &count, err) != 0)
            return -1;
        iop_counters_set(&reading->counters, counters[key - FIRST_COUNTER], count);
    }
    return 0;
}

static int parse_answer(const struct iop_producer_host *host, char *pairs,
                        struct iop_reading *reading, struct iop_error *err) {
    char *value[KEYS] = { 0 };
    uint64_t rc = 0, seconds = 0, microseconds = 0;
    if (split_pairs(pairs, value, err) != 0 || take_number(value, RC, UINT64_MAX, &rc, err) != 0)
        return -1;
    if (rc == RC_NOTHING_MOUNTED)
        return 0;
    if (rc != 0)
        return iop_fail(err, "mmpmon answered with error code %s", value[RC]);
    if (take_number(value, SECONDS, IOP_TIME_LIMIT / IOP_SECOND, &seconds, err) != 0 ||
        take_number(value, MICROSECONDS, IOP_SECOND, &microseconds, err) != 0)
        return -1;
    reading->time = (iop_time)seconds * IOP_SECOND + (iop_time)microseconds;
    if (reading->kind != IOP_READING_RESET && (take_counters(value, reading, err) != 0 ||
                                               take_name(value, FS, host, &reading->fs, err) != 0))
        return -1;
    if (take_name(value, NODE, host, &reading->node, err) != 0)
        return -1;
    iop_emit(&host->out, IOP_READING, reading);
    return 0;
}

/* The tag without its underscore and the "mmpmon::" of some versions. What pdsh, a logger or
 * mmpmon's prompt put before it is passed over. */
static char *find_tag(const char *line) {
    const char *tag = *line == '_' ? line : strstr(line, " _");
    tag = tag ? tag : strstr(line, "\t_");
    if (!tag)
        return NULL;
    tag += *tag == '_' ? 1 : 2;
    return (char *)(*tag == 'm' && iop_starts_with(tag, "mmpmon::") ? tag + 8 : tag);
}

static bool is_other_answer(const char *tag) {
    static const char *const tags[] = { "io_s_", "response_", "ver_",   "nlist_",  "rhist_", "R_",
                                        "L_",    "end_",      "rpc_s_", "nsd_ds_", "vio_s_" };
    for (size_t i = 0; i < IOP_COUNT_OF(tags); i++)
        if (strcmp(tag, tags[i]) == 0)
            return true;
    return false;
}

static int parse(void *self, const struct iop_producer_host *host, struct iop_line *line,
                 struct iop_error *err) {
    struct iop_reading reading;
    (void)self;
    iop_reading_init(&reading, line->unterminated);
    reading.narrow = ~(IOP_BIT(IOP_READ_BYTES) | IOP_BIT(IOP_WRITE_BYTES));
    if (iop_mmpmon_read_usual(line, host->names, &reading)) {
        iop_emit(&host->out, IOP_READING, &reading);
        return 0;
    }
    char *start = iop_skip_blanks(line->text), *rest = find_tag(start);
    if (*start == '#' || (!rest && iop_starts_with(start, "mmpmon>")))
        return 0;
    const char *tag = rest ? iop_next_word(&rest) : "";
    if (same_word(tag, "reset_"))
        reading.kind = IOP_READING_RESET;
    else if (!same_word(tag, "fs_io_s_"))
        return is_other_answer(tag) ? 0
                                    : iop_fail(err, "not a line of mmpmon -p: \"%.40s\"", start);
    return parse_answer(host, rest, &reading, err);
}

static bool recognise(const void *self, const char *line) {
    (void)self;
    const char *tag = find_tag(line);
    return tag && (iop_starts_with(tag, "fs_io_s_") || iop_starts_with(tag, "reset_")) &&
           strstr(tag, "_nn_");
}

static int locate(void *instance, const char *root, struct iop_error *err) {
    struct mmpmon *self = instance;
    self->found = iop_locate_program(self->program, "mmpmon", root, "/usr/lpp/mmfs/bin");
    return self->found
               ? 0
               : iop_fail(err, "no mmpmon in /usr/lpp/mmfs/bin or PATH; set mmpmon.program");
}

static void plan_read(void *instance, struct iop_plan *plan) {
    const struct mmpmon *self = instance;
    iop_plan_program(plan, "mmpmon", (const char *[]){ self->found, "-p", "-s", NULL }, NULL,
                     "fs_io_s\n");
}

static void release(void *self) {
    free(((struct mmpmon *)self)->found);
}

const struct iop_producer iop_producer_mmpmon = {
    .plugin = { .abi = IOP_PLUGIN_ABI,
                .name = "mmpmon",
                .summary = "GPFS client counters from mmpmon -p, live or logged.",
                .options = options,
                .size = sizeof(struct mmpmon),
                .release = release },
    .yields = IOP_READING,
    .recognise = recognise,
    .parse = parse,
    .live = { locate, plan_read, .at_boundaries = true },
};
