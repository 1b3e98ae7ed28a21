/* Where Lustre keeps its counters. They have moved between proc, sys and debugfs over the years. */
#ifndef IOP_PRODUCERS_LUSTRE_LIVE_H
#define IOP_PRODUCERS_LUSTRE_LIVE_H

#include "runtime/plugin/read_plan.h"

int iop_lustre_locate_server(void *self, const char *root, struct iop_error *err);
void iop_lustre_plan_server(void *self, struct iop_plan *plan);

int iop_lustre_locate_client(void *self, const char *root, struct iop_error *err);
void iop_lustre_plan_client(void *self, struct iop_plan *plan);

#endif
