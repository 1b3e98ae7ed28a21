#include "producers/mmpmon/human_format.h"

#include "runtime/base/scan.h"

#include <stdio.h>

static const char *const labels[IOP_MMPMON_KEYS] = {
    "node",       "name",   "status",     "timestamp",     "timestamp", "cluster",
    "filesystem", "disks",  "bytes read", "bytes written", "opens",     "closes",
    "reads",      "writes", "readdir",    "inode updates",
};

char *iop_mmpmon_find_heading(const char *line) {
    while (iop_starts_with(line = iop_skip_blanks(line), "mmpmon>"))
        line += strlen("mmpmon>");
    return iop_starts_with(line, "mmpmon node ") ? (char *)line : NULL;
}

static void forget_values(struct iop_mmpmon_human *human) {
    human->is_due = false;
    for (size_t key = 0; key < IOP_MMPMON_KEYS; key++)
        human->value[key][0] = '\0';
}

int iop_mmpmon_end_answer(struct iop_mmpmon_human *human, struct iop_error *err) {
    bool was_due = human->is_due;
    forget_values(human);
    human->state = IOP_MMPMON_IN_OTHER;
    return was_due
               ? iop_fail(err, "the answer of %s before this point breaks off", human->node->text)
               : 0;
}

/* This form gives a reset no time, so it is put right after the node's last reading. */
static void give_reset(const struct iop_mmpmon_human *human, const struct iop_producer_host *host) {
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
int iop_mmpmon_take_heading(struct iop_mmpmon_human *human, const struct iop_producer_host *host,
                            char *heading, struct iop_error *err) {
    enum { NODE = 4, REQUEST, OUTCOME, CODE, WORDS };
    const char *word[WORDS];
    int rc = iop_mmpmon_end_answer(human, err);
    for (size_t i = 0; i < WORDS; i++)
        word[i] = iop_next_word(&heading);
    bool is_reset = strcmp(word[REQUEST], "reset") == 0;
    human->is_sum = strcmp(word[REQUEST], "io_s") == 0;
    if (*word[OUTCOME] && !is_reset && !human->is_sum && strcmp(word[REQUEST], "fs_io_s") != 0)
        return rc;
    struct iop_mmpmon_answer answer = { .names = labels };
    answer.value[IOP_MMPMON_RC] = strcmp(word[OUTCOME], "OK") == 0 ? "0"
                                  : *word[CODE]                    ? word[CODE]
                                                                   : NULL;
    int has_values = iop_mmpmon_check_code(&answer, err);
    if (has_values < 0 || iop_intern_checked(host->names, word[NODE], &human->node, err) != 0)
        return -1;
    if (has_values && is_reset)
        give_reset(human, host);
    human->is_due = has_values && !is_reset;
    human->state = human->is_due ? IOP_MMPMON_IN_VALUES : IOP_MMPMON_IN_OTHER;
    return rc;
}

static int give(struct iop_mmpmon_human *human, const struct iop_producer_host *host, bool unsure,
                struct iop_error *err) {
    struct iop_mmpmon_answer answer = { .names = labels, .is_sum = human->is_sum };
    struct iop_reading reading;
    for (size_t key = 0; key < IOP_MMPMON_KEYS; key++)
        answer.value[key] = *human->value[key] ? human->value[key] : NULL;
    answer.value[IOP_MMPMON_NODE] = human->node->text;
    char *slash = strchr(human->value[IOP_MMPMON_SECONDS], '/');
    if (slash) {
        *slash = '\0';
        answer.value[IOP_MMPMON_MICROSECONDS] = slash + 1;
    }
    iop_mmpmon_start_reading(&reading, unsure);
    int rc = iop_mmpmon_give(&answer, host, &reading, err);
    forget_values(human);
    if (rc != 0)
        return -1;
    uint32_t number = iop_name_index_number(&human->nodes, human->node);
    IOP_AT(human->latest, number) = reading.time;
    return 0;
}

int iop_mmpmon_take_value(struct iop_mmpmon_human *human, const struct iop_producer_host *host,
                          struct iop_line *line, struct iop_error *err) {
    if (human->state == IOP_MMPMON_IN_OTHER)
        return 0;
    char *label = iop_skip_blanks(line->text), *colon = strchr(label, ':');
    if (!colon)
        return iop_fail(err, "not a line of mmpmon: \"%.40s\"", label);
    *colon = '\0';
    const char *text = iop_trim(colon + 1);
    size_t key = IOP_MMPMON_SECONDS;
    while (key < IOP_MMPMON_KEYS && strcmp(label, labels[key]) != 0)
        key++;
    if (key == IOP_MMPMON_KEYS)
        return 0;
    if (*human->value[key] || strlen(text) > IOP_NAME_LIMIT) {
        const char *fault = *human->value[key] ? "appears twice in one answer" : "is too long";
        forget_values(human);
        human->state = IOP_MMPMON_IN_OTHER;
        return iop_fail(err, "%s %s", label, fault);
    }
    human->is_due = true;
    snprintf(human->value[key], sizeof human->value[key], "%s", text);
    return key == IOP_MMPMON_KEYS - 1 ? give(human, host, line->unterminated, err) : 0;
}

void iop_mmpmon_human_free(struct iop_mmpmon_human *human) {
    iop_name_index_free(&human->nodes);
    free(human->latest.item);
}
