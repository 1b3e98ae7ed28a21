/* An LMT database as lines in order of time: "TIME<tab>TARGET<tab>NAME=VALUE NAME=VALUE ...". */
#ifndef IOP_PRODUCERS_LMT_DUMP_H
#define IOP_PRODUCERS_LMT_DUMP_H

#include "runtime/plugin/contract.h"

extern const struct iop_binary_form iop_lmt_form;

#endif
