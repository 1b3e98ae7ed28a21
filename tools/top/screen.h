/* Shows `top` on a full screen. A thread of its own answers keys, so the screen responds while the
 * feed waits for data. */
#ifndef IOP_TOOLS_TOP_SCREEN_H
#define IOP_TOOLS_TOP_SCREEN_H

#include "tools/top/ranking.h"
#include "tools/top/snapshot.h"

struct iop_top_screen;

/* The key for quitting calls iop_request_stop. */
struct iop_top_screen *iop_top_screen_open(struct iop_top_choice choice);

/* It keeps a copy. */
void iop_top_screen_show(struct iop_top_screen *screen, const struct iop_top_board *board);

void iop_top_screen_close(struct iop_top_screen *screen);

#endif
