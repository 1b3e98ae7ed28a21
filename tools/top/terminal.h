/* Borrows the terminal for a full screen and single keys. However the program ends or is
 * suspended, the terminal is given back as it was. There is one for the whole program. */
#ifndef IOP_TOOLS_TOP_TERMINAL_H
#define IOP_TOOLS_TOP_TERMINAL_H

#include "runtime/base/error.h"
#include "schemas/formats/buffer.h"

#include <stdbool.h>

/* Whether standard input and output are a terminal that can do it, and ours for now. */
bool iop_terminal_is_usable(void);

/* Call it after iop_signals_watch. Messages on standard error are held back until the end. */
void iop_terminal_take(void);
void iop_terminal_give_back(void);

enum { IOP_NO_KEY = -1, IOP_HUNG_UP = -2, IOP_RESUMED = -3 };

/* Waits a moment for a key. After IOP_RESUMED the screen is empty. */
int iop_terminal_key(void);

void iop_terminal_size(size_t *width, size_t *height);
void iop_terminal_write(const struct iop_buffer *text);

/* The last message that is held back, or "". */
void iop_terminal_last_message(struct iop_error *message);

#endif
