/* This writes the body of a webhook's post: text for Slack and its like, and beside it the
 * alerts in full. */
#ifndef IOP_SINKS_WEBHOOK_MESSAGE_H
#define IOP_SINKS_WEBHOOK_MESSAGE_H

#include "schemas/formats/buffer.h"
#include "schemas/records/record.h"

/* An alert that waits to be sent. */
struct iop_notice {
    char *id, *rule;
    char *line, *advice, *json;
    unsigned urgency; /* 0 for a resolution, and then by severity */
};

struct iop_notice iop_notice_of(const struct iop_alert *alert);
void iop_notice_free(struct iop_notice *notice);

/* More than one make a digest. */
void iop_webhook_message(struct iop_buffer *body, const struct iop_notice *notices, size_t count);

#endif
