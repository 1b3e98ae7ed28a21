/* Turns a binary file into text, by the program or the functions that its producer names, so that
 * producers need only parse lines. */
#ifndef IOP_RUNTIME_INPUT_CONVERTER_H
#define IOP_RUNTIME_INPUT_CONVERTER_H

#include "runtime/plugin/contract.h"

struct iop_converter;

/* Takes all the bytes of `lines`, which from then on gives that text. `path` is where the
 * file can be opened again, perhaps compressed, or NULL. Returns NULL on failure. */
struct iop_converter *iop_converter_start(const struct iop_binary_form *form,
                                          struct iop_lines *lines, const char *path,
                                          struct iop_error *err);

/* Makes `lines` give the text of the same file in another form. Both forms have a program. */
int iop_converter_restart(struct iop_converter *converter, const struct iop_binary_form *form,
                          struct iop_lines *lines, struct iop_error *err);

void iop_converter_destroy(struct iop_converter *converter);

#endif
