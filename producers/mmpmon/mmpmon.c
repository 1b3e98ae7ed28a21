/* GPFS: the answers of `mmpmon` to fs_io_s, io_s and reset. */
#include "producers/mmpmon/fast_path.h"
#include "producers/mmpmon/human_format.h"
#include "runtime/base/scan.h"
#include "runtime/hpc/mounts.h"

struct mmpmon {
    const char *program;
    char *found;
    struct iop_mmpmon_human human;
    struct iop_output out; /* the host's */
    bool is_live;
    const struct iop_name *last_cluster;
    IOP_VECTOR(iop_time) last_part; /* by the id of a node's name: its last answer to fs_io_s */
    IOP_VECTOR(struct iop_reading) held; /* of a live read */
};

static const struct iop_option options[] = {
    { IOP_OPTION(mmpmon, program, TEXT),
      .help = "The mmpmon program. By default it is looked for in /usr/lpp/mmfs/bin and PATH." },
    { 0 },
};

enum { KEYS = IOP_MMPMON_KEYS };

static const char *const key_names[KEYS] = { "_n_",   "_nn_", "_rc_",  "_t_",  "_tu_", "_cl_",
                                             "_fs_",  "_d_",  "_br_",  "_bw_", "_oc_", "_cc_",
                                             "_rdc_", "_wc_", "_dir_", "_iu_" };

static bool same_word(const char *a, const char *b) {
    return strcmp(a, b) == 0;
}

/* Sets value[key] for each key that is known. */
static int split_pairs(char *rest, const char **value, struct iop_error *err) {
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

static int parse_answer(const struct iop_producer_host *host, char *pairs, bool is_sum,
                        struct iop_reading *reading, struct iop_error *err) {
    struct iop_mmpmon_answer answer = { .names = key_names, .is_sum = is_sum };
    if (split_pairs(pairs, answer.value, err) != 0)
        return -1;
    int has_values = iop_mmpmon_check_code(&answer, err);
    return has_values > 0 ? iop_mmpmon_give(&answer, host, reading, err) : has_values;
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
    static const char *const tags[] = { "response_", "ver_", "nlist_", "rhist_",  "R_",
                                        "L_",        "end_", "rpc_s_", "nsd_ds_", "vio_s_" };
    for (size_t i = 0; i < IOP_COUNT_OF(tags); i++)
        if (strcmp(tag, tags[i]) == 0)
            return true;
    return false;
}

static int read_line(struct mmpmon *self, const struct iop_producer_host *host,
                     struct iop_line *line, struct iop_error *err) {
    struct iop_mmpmon_human *human = &self->human;
    struct iop_reading reading;
    iop_mmpmon_start_reading(&reading, line->unterminated);
    if (iop_mmpmon_read_usual(line, host->names, self->last_cluster, &reading)) {
        iop_emit(&host->out, IOP_READING, &reading);
        return 0;
    }
    char *start = iop_skip_blanks(line->text), *heading = iop_mmpmon_find_heading(start);
    if (heading)
        return iop_mmpmon_take_heading(human, host, heading, err);
    char *rest = find_tag(start);
    if (*start == '#' || (!rest && iop_starts_with(start, "mmpmon>")))
        return 0;
    if (human->state != IOP_MMPMON_NO_HEADING && !(rest && strstr(rest, "_nn_")))
        return iop_mmpmon_take_value(human, host, line, err);
    const char *tag = rest ? iop_next_word(&rest) : "";
    if (same_word(tag, "reset_"))
        reading.kind = IOP_READING_RESET;
    else if (!same_word(tag, "fs_io_s_") && !same_word(tag, "io_s_"))
        return is_other_answer(tag) ? 0
                                    : iop_fail(err, "not a line of mmpmon -p: \"%.40s\"", start);
    return parse_answer(host, rest, same_word(tag, "io_s_"), &reading, err);
}

/* A sum is left out where the log has its parts. A replay does the same across files. */
static void take_reading(void *instance, const struct iop_record *record) {
    struct mmpmon *self = instance;
    const struct iop_reading *reading = record->reading;
    iop_time *last_part = &IOP_AT(self->last_part, reading->node->id);
    if (reading->cluster) {
        self->last_cluster = reading->cluster;
        *last_part = reading->time;
    } else if (reading->fs && strcmp(reading->fs->text, IOP_ALL_GPFS) == 0 &&
               (self->is_live || (*last_part && llabs(reading->time - *last_part) < IOP_HOUR))) {
        return;
    }
    if (self->is_live)
        iop_reading_copy(IOP_PUSH(self->held), reading);
    else
        self->out.take(self->out.context, record);
}

static int parse(void *instance, const struct iop_producer_host *host, struct iop_line *line,
                 struct iop_error *err) {
    struct mmpmon *self = instance;
    const struct iop_producer_host own = { host->names, .out = { take_reading, self } };
    self->out = host->out;
    self->is_live = host->is_live;
    return read_line(self, &own, line, err);
}

static bool shares_its_name(const struct mmpmon *self, const struct iop_reading *reading) {
    IOP_EACH (other, self->held)
        if (other->fs == reading->fs && reading->cluster && other->cluster != reading->cluster)
            return true;
    return false;
}

static int finish(void *instance, const struct iop_producer_host *host, struct iop_error *err) {
    struct mmpmon *self = instance;
    IOP_EACH (held, self->held) {
        struct iop_reading reading;
        iop_reading_copy(&reading, held);
        if (shares_its_name(self, held))
            reading.fs = iop_fs_of_cluster(host->names, held->fs, held->cluster);
        iop_emit(&host->out, IOP_READING, &reading);
    }
    return iop_mmpmon_end_answer(&self->human, err);
}

static bool recognise(const void *self, const char *line) {
    const char *tag = find_tag(line);
    (void)self;
    if (iop_mmpmon_find_heading(line))
        return true;
    return tag &&
           (iop_starts_with(tag, "fs_io_s_") || iop_starts_with(tag, "io_s_") ||
            iop_starts_with(tag, "reset_")) &&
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

static void release(void *instance) {
    struct mmpmon *self = instance;
    iop_mmpmon_human_free(&self->human);
    free(self->last_part.item);
    free(self->held.item);
    free(self->found);
}

const struct iop_producer iop_producer_mmpmon = {
    .plugin = { .abi = IOP_PLUGIN_ABI,
                .name = "mmpmon",
                .summary = "GPFS client counters from mmpmon, live or logged.",
                .options = options,
                .size = sizeof(struct mmpmon),
                .release = release },
    .yields = IOP_READING,
    .recognise = recognise,
    .parse = parse,
    .finish = finish,
    .live = { locate, plan_read, .counts = IOP_MOUNT_GPFS, .at_boundaries = true },
};
