/* Prints a spool's records as JSON lines, for an agent without brokers. It never waits long for
 * standard output, so a reader that stalls is like a broker that is away: the spool fills. */
#ifndef IOP_TOOLS_AGENT_PRINTING_H
#define IOP_TOOLS_AGENT_PRINTING_H

#include "runtime/publish/publisher_thread.h"
#include "runtime/system/bookmark.h"
#include "schemas/formats/input_message.h"

struct iop_printing {
    struct iop_input_decoder decoder;
    struct iop_bookmark printed; /* a record's number, and how much of its text */
    struct iop_buffer record, text;
    int failure; /* an errno */
};

struct iop_spool_reader iop_printing_open(struct iop_printing *printing, const char *folder);
void iop_printing_close(struct iop_printing *printing);

#endif
