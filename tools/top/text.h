/* Writes a board as lines of text. The full screen and the plain output both use it. */
#ifndef IOP_TOOLS_TOP_TEXT_H
#define IOP_TOOLS_TOP_TEXT_H

#include "tools/top/ranking.h"
#include "tools/top/snapshot.h"

/* The first byte of each line, which says how a terminal should show the rest. */
enum iop_top_look {
    IOP_TOP_PLAIN = ' ',
    IOP_TOP_HEADING = '#',
    IOP_TOP_TITLES = '=',
    IOP_TOP_WARNING = '!',
};

/* Writes lines that are safe for a terminal. It lists fewer rows and alerts if that brings it
 * within `height` lines; 0 is any number. */
void iop_top_text(struct iop_buffer *out, const struct iop_top_board *board,
                  struct iop_top_choice choice, size_t height);

void iop_top_line(struct iop_buffer *out, enum iop_top_look look, const char *text);

#endif
