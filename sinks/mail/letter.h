/* Writes the mail about an alert, with its headers. Users choose job names and ids, so a header
 * gets only harmless characters of them, and the body is encoded.
 *
 * Staff get all of the alert. An owner gets only what is about their own job. */
#ifndef IOP_SINKS_MAIL_LETTER_H
#define IOP_SINKS_MAIL_LETTER_H

#include "schemas/records/results.h"

struct iop_addressing {
    const char *from, *to, *reply_to; /* plain addresses; the last may be NULL */
    bool is_for_owner;
};

/* Whether it is NAME or NAME@DOMAIN, with nothing that needs quoting or routes a mail elsewhere. */
bool iop_is_plain_address(const char *address);

/* The caller frees it. */
char *iop_letter_write(const struct iop_alert *alert, const struct iop_addressing *addressing);

#endif
