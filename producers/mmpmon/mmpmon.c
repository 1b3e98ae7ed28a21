/* Reads GPFS's counters from the answers of `mmpmon` to fs_io_s, io_s and reset. Nearly every line
 * is as `mmpmon -p` prints it and takes the fast path of usual_line.c. The rest go to a general
 * parser, or to that of the form for people. */
#include "producers/mmpmon/usual_line.h"
#include "runtime/base/name_index.h"
#include "runtime/base/scan.h"
#include "runtime/hpc/mounts.h"
#include "runtime/plugin/contract.h"

#include <stdio.h>

/* One answer of mmpmon about one file system, whichever form it was printed in. */

/* In the order in which mmpmon prints them. */
enum mmpmon_key {
    MMPMON_ADDRESS,
    MMPMON_NODE,
    MMPMON_RC,
    MMPMON_SECONDS,
    MMPMON_MICROSECONDS,
    MMPMON_CLUSTER,
    MMPMON_FS,
    MMPMON_DISKS,
    FIRST_COUNTER,
    MMPMON_KEYS = 16
};

struct mmpmon_answer {
    const char *const *names;       /* of the keys, as this form spells them */
    const char *value[MMPMON_KEYS]; /* NULL where it is missing */
    bool is_sum;                    /* to io_s, which names no file system */
};

static const enum iop_counter counters[MMPMON_KEYS - FIRST_COUNTER] = {
    IOP_READ_BYTES, IOP_WRITE_BYTES, IOP_OPENS,   IOP_CLOSES,
    IOP_READ_OPS,   IOP_WRITE_OPS,   IOP_READDIR, IOP_INODE_UPDATE,
};

enum { RC_OK, RC_NOTHING_MOUNTED };

static const char *meaning_of(uint64_t code) {
    static const struct {
        uint64_t code;
        const char *meaning;
    } codes[] = {
        { 2, "it does not know a node of the node list" },
        { 13, "a node of the node list is in another cluster" },
        { 16, "the histograms are busy" },
        { 17, "a node is in the node list already" },
        { 22, "the histogram's ranges are wrong" },
        { 233, "a node of the node list has not joined the cluster" },
        { 668, "the cluster has lost its quorum" },
    };
    for (size_t i = 0; i < IOP_COUNT_OF(codes); i++)
        if (codes[i].code == code)
            return codes[i].meaning;
    return "its meaning is not documented";
}

static int missing(const struct mmpmon_answer *answer, size_t key, struct iop_error *err) {
    return iop_fail(err, "%s is missing, as if the line had been cut short", answer->names[key]);
}

static int take_number(const struct mmpmon_answer *answer, size_t key, uint64_t limit,
                       uint64_t *number, struct iop_error *err) {
    const char *text = answer->value[key];
    if (!text)
        return missing(answer, key, err);
    if (!iop_scan_count(text, number))
        return iop_fail(err, "%s is not a count: \"%.40s\"", answer->names[key], text);
    if (*number >= limit)
        return iop_fail(err, "%s is out of range: %s", answer->names[key], text);
    return 0;
}

static int take_name(const struct mmpmon_answer *answer, size_t key, struct iop_names *names,
                     const struct iop_name **name, struct iop_error *err) {
    return answer->value[key] ? iop_intern_checked(names, answer->value[key], name, err)
                              : missing(answer, key, err);
}

static int take_counters(const struct mmpmon_answer *answer, struct iop_reading *reading,
                         struct iop_error *err) {
    for (size_t key = FIRST_COUNTER; key < MMPMON_KEYS; key++) {
        uint64_t count = 0;
        if (take_number(answer, key, UINT64_MAX, &count, err) != 0)
            return -1;
        iop_counters_set(&reading->counters, counters[key - FIRST_COUNTER], count);
    }
    return 0;
}

static int take_fs(const struct mmpmon_answer *answer, struct iop_names *names,
                   struct iop_reading *reading, struct iop_error *err) {
    if (answer->is_sum) {
        reading->fs = iop_intern_text(names, IOP_ALL_GPFS);
        return 0;
    }
    if (answer->value[MMPMON_CLUSTER] &&
        take_name(answer, MMPMON_CLUSTER, names, &reading->cluster, err) != 0)
        return -1;
    return take_name(answer, MMPMON_FS, names, &reading->fs, err);
}

/* 1 if the return code promises values, 0 if nothing is mounted, or -1 with the code's meaning. */
static int check_code(const struct mmpmon_answer *answer, struct iop_error *err) {
    uint64_t code = 0;
    if (take_number(answer, MMPMON_RC, UINT64_MAX, &code, err) != 0)
        return -1;
    if (code == RC_OK || code == RC_NOTHING_MOUNTED)
        return code == RC_OK;
    return iop_fail(err, "mmpmon answered with error code %s: %s", answer->value[MMPMON_RC],
                    meaning_of(code));
}

/* Completes the reading, which may be a reset, and emits it. */
static int mmpmon_give(const struct mmpmon_answer *answer, const struct iop_producer_host *host,
                       struct iop_reading *reading, struct iop_error *err) {
    uint64_t seconds = 0, microseconds = 0;
    if (take_number(answer, MMPMON_SECONDS, IOP_TIME_LIMIT / IOP_SECOND, &seconds, err) != 0 ||
        take_number(answer, MMPMON_MICROSECONDS, IOP_SECOND, &microseconds, err) != 0)
        return -1;
    reading->time = (iop_time)seconds * IOP_SECOND + (iop_time)microseconds;
    if (reading->kind != IOP_READING_RESET && (take_counters(answer, reading, err) != 0 ||
                                               take_fs(answer, host->names, reading, err) != 0))
        return -1;
    if (take_name(answer, MMPMON_NODE, host->names, &reading->node, err) != 0)
        return -1;
    iop_emit(&host->out, IOP_READING, reading);
    return 0;
}

/* What mmpmon prints without -p: a heading, and then one line for each value. */

/* Starts out zeroed. */
struct mmpmon_human {
    enum { NO_HEADING, IN_VALUES, IN_OTHER } state;
    const struct iop_name *node;
    bool is_sum;
    bool is_due; /* a heading or some values have come, and the last value has not */
    char value[MMPMON_KEYS][IOP_NAME_LIMIT + 1];
    struct iop_name_index nodes;
    IOP_VECTOR(iop_time) latest; /* of each node's readings */
};

static const char *const labels[MMPMON_KEYS] = {
    "node",       "name",   "status",     "timestamp",     "timestamp", "cluster",
    "filesystem", "disks",  "bytes read", "bytes written", "opens",     "closes",
    "reads",      "writes", "readdir",    "inode updates",
};

/* Where "mmpmon node ..." starts in the line, or NULL. */
static char *find_heading(const char *line) {
    while (iop_starts_with(line = iop_skip_blanks(line), "mmpmon>"))
        line += strlen("mmpmon>");
    return iop_starts_with(line, "mmpmon node ") ? (char *)line : NULL;
}

static void forget_values(struct mmpmon_human *human) {
    human->is_due = false;
    for (size_t key = 0; key < MMPMON_KEYS; key++)
        human->value[key][0] = '\0';
}

/* Fails if an answer was left unfinished. */
static int end_answer(struct mmpmon_human *human, struct iop_error *err) {
    bool was_due = human->is_due;
    forget_values(human);
    human->state = IN_OTHER;
    return was_due
               ? iop_fail(err, "the answer of %s before this point breaks off", human->node->text)
               : 0;
}

/* This form gives a reset no time, so it is put right after the node's last reading. */
static void give_reset(const struct mmpmon_human *human, const struct iop_producer_host *host) {
    struct iop_reading reset;
    if (!iop_name_index_has(&human->nodes, human->node))
        return;
    iop_mmpmon_start_reading(&reset, false);
    reset.kind = IOP_READING_RESET;
    reset.node = human->node;
    reset.time = human->latest.item[iop_name_index_find(&human->nodes, human->node)] + 1;
    iop_emit(&host->out, IOP_READING, &reset);
}

/* "mmpmon node ADDRESS name NODE REQUEST OK", or "... REQUEST status CODE" and a line of text. */
static int take_heading(struct mmpmon_human *human, const struct iop_producer_host *host,
                        char *heading, struct iop_error *err) {
    enum { NODE = 4, REQUEST, OUTCOME, CODE, WORDS };
    const char *word[WORDS];
    int rc = end_answer(human, err);
    for (size_t i = 0; i < WORDS; i++)
        word[i] = iop_next_word(&heading);
    bool is_reset = strcmp(word[REQUEST], "reset") == 0;
    human->is_sum = strcmp(word[REQUEST], "io_s") == 0;
    if (*word[OUTCOME] && !is_reset && !human->is_sum && strcmp(word[REQUEST], "fs_io_s") != 0)
        return rc;
    struct mmpmon_answer answer = { .names = labels };
    answer.value[MMPMON_RC] = strcmp(word[OUTCOME], "OK") == 0 ? "0"
                              : *word[CODE]                    ? word[CODE]
                                                               : NULL;
    int has_values = check_code(&answer, err);
    if (has_values < 0 || iop_intern_checked(host->names, word[NODE], &human->node, err) != 0)
        return -1;
    if (has_values && is_reset)
        give_reset(human, host);
    human->is_due = has_values && !is_reset;
    human->state = human->is_due ? IN_VALUES : IN_OTHER;
    return rc;
}

static int give(struct mmpmon_human *human, const struct iop_producer_host *host, bool unsure,
                struct iop_error *err) {
    struct mmpmon_answer answer = { .names = labels, .is_sum = human->is_sum };
    struct iop_reading reading;
    for (size_t key = 0; key < MMPMON_KEYS; key++)
        answer.value[key] = *human->value[key] ? human->value[key] : NULL;
    answer.value[MMPMON_NODE] = human->node->text;
    char *slash = strchr(human->value[MMPMON_SECONDS], '/');
    if (slash) {
        *slash = '\0';
        answer.value[MMPMON_MICROSECONDS] = slash + 1;
    }
    iop_mmpmon_start_reading(&reading, unsure);
    int rc = mmpmon_give(&answer, host, &reading, err);
    forget_values(human);
    if (rc != 0)
        return -1;
    uint32_t number = iop_name_index_number(&human->nodes, human->node);
    IOP_AT(human->latest, number) = reading.time;
    return 0;
}

static int take_value(struct mmpmon_human *human, const struct iop_producer_host *host,
                      struct iop_line *line, struct iop_error *err) {
    if (human->state == IN_OTHER)
        return 0;
    char *label = iop_skip_blanks(line->text), *colon = strchr(label, ':');
    if (!colon)
        return iop_fail(err, "not a line of mmpmon: \"%.40s\"", label);
    *colon = '\0';
    const char *text = iop_trim(colon + 1);
    size_t key = MMPMON_SECONDS;
    while (key < MMPMON_KEYS && strcmp(label, labels[key]) != 0)
        key++;
    if (key == MMPMON_KEYS)
        return 0;
    if (*human->value[key] || strlen(text) > IOP_NAME_LIMIT) {
        const char *fault = *human->value[key] ? "appears twice in one answer" : "is too long";
        forget_values(human);
        human->state = IN_OTHER;
        return iop_fail(err, "%s %s", label, fault);
    }
    human->is_due = true;
    snprintf(human->value[key], sizeof human->value[key], "%s", text);
    return key == MMPMON_KEYS - 1 ? give(human, host, line->unterminated, err) : 0;
}

static void human_free(struct mmpmon_human *human) {
    iop_name_index_free(&human->nodes);
    free(human->latest.item);
}

struct mmpmon {
    const char *program;
    char *found;
    struct mmpmon_human human;
    struct iop_output out; /* the host's */
    bool is_live;
    struct iop_mmpmon_history history;
    IOP_VECTOR(iop_time) last_part; /* by the id of a node's name: its last answer to fs_io_s */
    IOP_VECTOR(struct iop_reading) held; /* of a live read */
};

static const struct iop_option options[] = {
    { IOP_OPTION(mmpmon, program, TEXT),
      .help = "The mmpmon program. By default it is looked for in /usr/lpp/mmfs/bin and PATH." },
    { 0 },
};

enum { KEYS = MMPMON_KEYS };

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
    struct mmpmon_answer answer = { .names = key_names, .is_sum = is_sum };
    if (split_pairs(pairs, answer.value, err) != 0)
        return -1;
    int has_values = check_code(&answer, err);
    return has_values > 0 ? mmpmon_give(&answer, host, reading, err) : has_values;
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

static int read_unusual(struct mmpmon *self, const struct iop_producer_host *host,
                        struct iop_line *line, struct iop_error *err) {
    struct mmpmon_human *human = &self->human;
    struct iop_reading reading;
    iop_mmpmon_start_reading(&reading, line->unterminated);
    char *start = iop_skip_blanks(line->text), *heading = find_heading(start);
    if (heading)
        return take_heading(human, host, heading, err);
    char *rest = find_tag(start);
    if (*start == '#' || (!rest && iop_starts_with(start, "mmpmon>")))
        return 0;
    if (human->state != NO_HEADING && !(rest && strstr(rest, "_nn_")))
        return take_value(human, host, line, err);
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
    const struct iop_output out = { take_reading, self };
    self->out = host->out;
    self->is_live = host->is_live;
    const struct iop_reading *reading = iop_mmpmon_read_usual(&self->history, host->names, line);
    if (!reading)
        return read_unusual(self, &(struct iop_producer_host){ host->names, .out = out }, line,
                            err);
    iop_emit(&out, IOP_READING, reading);
    return 0;
}

/* An expected line's node has been through take_reading, so it has its place in `last_part`. */
static const struct iop_reading *take_usual(void *instance, struct iop_lines *lines) {
    struct mmpmon *self = instance;
    const struct iop_reading *reading = iop_mmpmon_take_expected(&self->history, lines);
    if (reading)
        self->last_part.item[reading->node->id] = reading->time;
    return reading;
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
    return end_answer(&self->human, err);
}

static bool recognise(const void *self, const char *line) {
    const char *tag = find_tag(line);
    (void)self;
    if (find_heading(line))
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
    human_free(&self->human);
    iop_mmpmon_history_free(&self->history);
    free(self->last_part.item);
    free(self->held.item);
    free(self->found);
}

const struct iop_producer iop_producer_mmpmon = {
    .plugin = { .name = "mmpmon",
                .summary = "GPFS client counters from mmpmon, live or logged.",
                .options = options,
                .size = sizeof(struct mmpmon),
                .release = release },
    .yields = IOP_READING,
    .recognise = recognise,
    .parse = parse,
    .finish = finish,
    .take_usual = take_usual,
    .live = { locate, plan_read, .counts = IOP_MOUNT_GPFS, .at_boundaries = true },
};
