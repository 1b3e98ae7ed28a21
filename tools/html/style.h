/* The look of all pages. */
#ifndef IOP_TOOLS_HTML_STYLE_H
#define IOP_TOOLS_HTML_STYLE_H

extern const char iop_page_style[];

#endif
