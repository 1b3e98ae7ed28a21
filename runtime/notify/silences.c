#include "runtime/notify/silences.h"

#include "runtime/base/patterns.h"
#include "runtime/hpc/hostlist.h"
#include "schemas/formats/buffer.h"

#include <inttypes.h>

#define KEY_PREFIX "silence-"

/* A stored silence has its start, and then a line for each of these. */
#define TEXTS_OF(silence)                                                     \
    { &(silence)->job,  &(silence)->user, &(silence)->node,   &(silence)->fs, \
      &(silence)->rule, &(silence)->by,   &(silence)->reason, &(silence)->id }

int iop_silence_add(struct iop_notify_store *store, const struct iop_silence *silence,
                    struct iop_error *err) {
    const char *const *texts[] = TEXTS_OF(silence);
    struct iop_buffer value = { 0 };
    char *key = iop_format(KEY_PREFIX "%s", silence->id);
    iop_buffer_printf(&value, "%" PRId64 "\n", silence->start);
    for (size_t i = 0; i < IOP_COUNT_OF(texts); i++)
        iop_buffer_printf(&value, "%s\n", *texts[i] ? *texts[i] : "");
    int rc = iop_notify_store_put(store, key, iop_buffer_text(&value), silence->until, err);
    iop_buffer_free(&value);
    free(key);
    return rc;
}

int iop_silence_remove(struct iop_notify_store *store, const char *id, struct iop_error *err) {
    char *key = iop_format(KEY_PREFIX "%s", id);
    int rc = iop_notify_store_get(store, key)
                 ? iop_notify_store_remove(store, key, err)
                 : iop_fail(err, "there is no silence \"%s\"; it may have expired", id);
    free(key);
    return rc;
}

static struct iop_silence parse(const struct iop_notify_entry *entry) {
    struct iop_silence silence = { .until = entry->until, .text = iop_strdup(entry->value) };
    const char **texts[] = TEXTS_OF(&silence);
    char *rest = silence.text;
    silence.start = strtoll(strsep(&rest, "\n"), NULL, 10);
    for (size_t i = 0; i < IOP_COUNT_OF(texts); i++) {
        const char *line = strsep(&rest, "\n");
        *texts[i] = line && *line ? line : NULL;
    }
    return silence;
}

static int compare_starts(const void *a, const void *b) {
    return IOP_COMPARE(((const struct iop_silence *)a)->start,
                       ((const struct iop_silence *)b)->start);
}

struct iop_silences iop_silences_read(const struct iop_notify_store *store) {
    struct iop_silences silences = { 0 };
    const struct iop_notify_entry *entry = NULL;
    for (size_t at = 0; (entry = iop_notify_store_next(store, KEY_PREFIX, &at));) {
        struct iop_silence silence = parse(entry);
        /* The id comes last, so one that was cut short does not silence more than was meant. */
        if (!silence.id) {
            free(silence.text);
            continue;
        }
        if (silence.node)
            iop_hostlist_to_set(silence.node, &silence.hosts, &(struct iop_error){ "" });
        *IOP_PUSH(silences) = silence;
    }
    IOP_SORT(silences, compare_starts);
    return silences;
}

void iop_silences_free(struct iop_silences *silences) {
    IOP_EACH (silence, *silences) {
        iop_map_free(&silence->hosts);
        free(silence->text);
    }
    free(silences->item);
    *silences = (struct iop_silences){ 0 };
}

static bool allows(const char *list, const char *text) {
    return !list || iop_fits_any(list, text);
}

static bool allows_node(const struct iop_silence *silence, const char *node) {
    return allows(silence->node, node) ||
           (node && iop_map_get(&silence->hosts, node, strlen(node)));
}

/* An alert about many nodes is news unless all of them are silenced. */
static bool allows_nodes(const struct iop_silence *silence, const struct iop_alert *alert) {
    const char *const *nodes = alert->nodes.items;
    for (size_t i = 0; i < alert->nodes.count; i++)
        if (!allows_node(silence, nodes[i]))
            return false;
    return alert->nodes.count > 0 || allows_node(silence, alert->node);
}

/* The same holds for an alert about many jobs. */
static bool allows_jobs(const struct iop_silence *silence, const struct iop_alert *alert) {
    const struct iop_party *parties = alert->contributors.items;
    bool are_all = alert->contributors.count > 0 && alert->candidates.count == 0 && !alert->motif;
    for (size_t i = 0; i < alert->contributors.count; i++)
        are_all &= allows(silence->job, parties[i].job) && allows(silence->user, parties[i].user);
    return are_all || (allows(silence->job, alert->job) && allows(silence->user, alert->user));
}

const struct iop_silence *iop_silence_of(const struct iop_silences *silences,
                                         const struct iop_alert *alert) {
    IOP_EACH (silence, *silences)
        if (allows_jobs(silence, alert) && allows(silence->fs, alert->fs) &&
            allows(silence->rule, alert->rule) && allows_nodes(silence, alert))
            return silence;
    return NULL;
}
