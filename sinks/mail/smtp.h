/* Hands one mail to an SMTP server, and tells a mail that was not taken from one that may have
 * been. The server's address may hold a login, so no message has any part of it. */
#ifndef IOP_SINKS_MAIL_SMTP_H
#define IOP_SINKS_MAIL_SMTP_H

#include "runtime/base/error.h"
#include "schemas/records/input.h"

enum iop_smtp_tls { IOP_TLS_AUTO, IOP_TLS_REQUIRED, IOP_TLS_OFF };

struct iop_smtp {
    const char *url, *ca_file;
    iop_time timeout;
    unsigned tls;
};

struct iop_smtp_mail {
    const char *from, *to, *text;
    /* Called when the server is ready for the text. If it fails, nothing is sent. */
    int (*before_text)(void *context, struct iop_error *err);
    void *context;
};

enum iop_smtp_outcome {
    IOP_SMTP_SENT,
    IOP_SMTP_UNANSWERED, /* the server got all of it, and may have taken it */
    IOP_SMTP_REJECTED,   /* this recipient or mail, for good */
    IOP_SMTP_DEFERRED,   /* this recipient or mail, for now */
    IOP_SMTP_FAILED,     /* as any other would have */
};

int iop_smtp_check_url(const char *url, struct iop_error *err);

/* Fills *err unless it is sent. */
enum iop_smtp_outcome iop_smtp_send(const struct iop_smtp *smtp, const struct iop_smtp_mail *mail,
                                    struct iop_error *err);

#endif
