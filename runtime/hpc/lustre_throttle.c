#include "runtime/hpc/lustre_throttle.h"

#include "runtime/base/memory.h"
#include "runtime/base/scan.h"
#include "runtime/system/checksum.h"

#include <inttypes.h>
#include <stdio.h>

#define DIGITS "0123456789"
#define PLAIN DIGITS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_-.:"

/* A rule's name has at most 15 characters, of which "iop_j" takes five. */
enum { MOST_DIGITS_IN_A_NAME = 10 };

static const struct server_kind {
    enum iop_lustre_servers which;
    const char *name, *services;
    unsigned rate;
} kinds[] = {
    { IOP_ON_MDS, "MDS", "mds.MDS.{mdt,mdt_readpage,mdt_io}", 100 },
    { IOP_ON_OSS, "OSS", "ost.OSS.ost_io", 10 },
};

/* The length of "12:", "12." or ":1001:" at the start of an id, or 0. */
static size_t prefix_length(const char *id) {
    bool is_of_user = *id == ':';
    size_t digits = strspn(id + is_of_user, DIGITS);
    char separator = id[is_of_user + digits];
    bool is_ended = separator == ':' || (separator == '.' && !is_of_user);
    return digits > 0 && is_ended ? is_of_user + digits + 1 : 0;
}

static bool is_safe(const char *pattern) {
    size_t plain = strspn(pattern, PLAIN);
    return plain > 0 && plain <= IOP_JOB_ID_LIMIT &&
           (!pattern[plain] || (plain == prefix_length(pattern) && !strcmp(pattern + plain, "*")));
}

struct iop_lustre_id iop_lustre_id_of(const char *raw_id, const char *job) {
    struct iop_lustre_id id = { "" };
    size_t prefix = prefix_length(raw_id), length = strlen(raw_id);
    bool names_its_owner =
        job ? prefix == strlen(job) + 1 && iop_starts_with(raw_id, job) : prefix && *raw_id == ':';
    if (length > IOP_JOB_ID_LIMIT)
        return id;
    if (names_its_owner)
        snprintf(id.text, sizeof id.text, "%.*s*", (int)prefix, raw_id);
    else if (strspn(raw_id, PLAIN) == length && (!job || strcmp(raw_id, job) == 0))
        memcpy(id.text, raw_id, length);
    return id;
}

enum iop_lustre_servers iop_servers_loaded_by(const char *rule) {
    if (strcmp(rule, "metadata_storm") == 0)
        return IOP_ON_MDS;
    bool is_of_data = strcmp(rule, "small_io") == 0 || strcmp(rule, "heavy_io") == 0;
    return is_of_data ? IOP_ON_OSS : IOP_ON_ALL_SERVERS;
}

static char *rule_name_of(const char *pattern) {
    bool is_of_user = *pattern == ':';
    size_t digits = strspn(pattern + is_of_user, DIGITS);
    if (digits <= MOST_DIGITS_IN_A_NAME && (strchr(pattern, '*') || !pattern[digits]))
        return iop_format("iop_%c%.*s", is_of_user ? 'u' : 'j', (int)digits, pattern + is_of_user);
    return iop_format("iop_%08" PRIx32, iop_checksum(pattern, strlen(pattern)));
}

static void add_step(struct iop_throttle *throttle, char *note, char *lines) {
    throttle->item[throttle->count++] = (struct iop_throttle_step){ note, lines };
}

static void add_steps(struct iop_throttle *throttle, const struct server_kind *kind,
                      const char *pattern, const char *name) {
    add_step(throttle,
             iop_format("As root in bash on each %s, see which policy is started. Go on only if it "
                        "is \"fifo\" or \"tbf jobid\", since a change of policy drops all rules.",
                        kind->name),
             iop_format("lctl get_param %s.nrs_policies\n", kind->services));
    add_step(
        throttle,
        iop_format("To throttle %s, on each %s. The rate is in requests a second, for each whole "
                   "id and CPU partition. Other jobs on the same nodes may slow down too.",
                   pattern, kind->name),
        iop_format("lctl set_param %s.nrs_policies='tbf jobid'\n"
                   "lctl set_param %s.nrs_tbf_rule='start %s jobid={%s} rate=%u'\n",
                   kind->services, kind->services, name, pattern, kind->rate));
    add_step(throttle, iop_format("To undo it, on each %s.", kind->name),
             iop_format("lctl set_param %s.nrs_tbf_rule='stop %s'\n", kind->services, name));
    add_step(throttle,
             iop_strdup("Then, only if the policy was \"fifo\" and no other rule is still needed."),
             iop_format("lctl set_param %s.nrs_policies=fifo\n", kind->services));
}

struct iop_throttle iop_throttle_of(const char *lustre_id, enum iop_lustre_servers servers) {
    struct iop_throttle throttle = { 0 };
    if (!lustre_id || !is_safe(lustre_id))
        return throttle;
    char *name = rule_name_of(lustre_id);
    for (size_t i = 0; i < IOP_COUNT_OF(kinds); i++)
        if (servers & kinds[i].which)
            add_steps(&throttle, &kinds[i], lustre_id, name);
    free(name);
    return throttle;
}

void iop_throttle_free(struct iop_throttle *throttle) {
    IOP_EACH (step, *throttle) {
        free(step->note);
        free(step->lines);
    }
    throttle->count = 0;
}

const char *iop_throttled_job(const struct iop_alert *alert) {
    const struct iop_party *first = alert->contributors.items;
    return alert->job || alert->contributors.count == 0 ? alert->job : first->job;
}

void iop_throttle_write(struct iop_buffer *out, const struct iop_alert *alert) {
    struct iop_throttle throttle =
        iop_throttle_of(alert->lustre_id, iop_servers_loaded_by(alert->rule));
    IOP_EACH (step, throttle)
        iop_buffer_printf(out, "\n# %s\n%s", step->note, step->lines);
    iop_throttle_free(&throttle);
}
