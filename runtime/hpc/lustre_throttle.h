/* Writes the commands with which an administrator slows one job or user down on Lustre's servers,
 * by a rule of the token bucket filter (NRS TBF), and the commands that undo it. iopulse only shows
 * them.
 *
 * Users choose their own job ids, and root will paste these lines. So a pattern has only letters,
 * digits and a few marks that neither the shell nor Lustre gives a meaning to. Its one possible "*"
 * follows a whole number and its separator, so that the pattern for job 12 spares job 123. */
#ifndef IOP_RUNTIME_HPC_LUSTRE_THROTTLE_H
#define IOP_RUNTIME_HPC_LUSTRE_THROTTLE_H

#include "schemas/formats/buffer.h"
#include "schemas/records/results.h"

#include <stdbool.h>

/* For the `lustre_id` of an alert or a culprit. It is empty if there is no safe pattern. */
struct iop_lustre_id {
    char text[IOP_JOB_ID_LIMIT + 2];
};

/* From the id in a server's sample, and the job that the sample went to, which may be NULL. */
struct iop_lustre_id iop_lustre_id_of(const char *raw_id, const char *job);

enum iop_lustre_servers { IOP_ON_MDS = 1, IOP_ON_OSS = 2, IOP_ON_ALL_SERVERS = 3 };

/* The servers that suffer from what a rule finds; all of them if the rule does not tell. */
enum iop_lustre_servers iop_servers_loaded_by(const char *rule);

/* Each step is pasted by itself. */
struct iop_throttle_step {
    char *note, *lines;
};

struct iop_throttle {
    struct iop_throttle_step item[8];
    size_t count;
};

/* It has no steps for an id that is NULL, empty or not safe, so the id may come from anywhere. */
struct iop_throttle iop_throttle_of(const char *lustre_id, enum iop_lustre_servers servers);
void iop_throttle_free(struct iop_throttle *throttle);

/* The job or id that an alert's `lustre_id` stands for, or NULL. */
const char *iop_throttled_job(const struct iop_alert *alert);

/* Appends the steps for an alert's culprit as plain text, with the notes as comments. */
void iop_throttle_write(struct iop_buffer *out, const struct iop_alert *alert);

#endif
