/* The section [trends], which the processor and the views must read alike. */
#ifndef IOP_RUNTIME_TRENDS_SETTINGS_H
#define IOP_RUNTIME_TRENDS_SETTINGS_H

#include "runtime/plugin/contract.h"

struct iop_trend_settings {
    iop_time short_width, long_width;
    const char *ignore;
    bool all;
    iop_time warmup, accept_after, history;
};

extern const struct iop_option iop_trend_options[];

/* The texts lie in the configuration. */
struct iop_trend_settings iop_trend_settings_of(const struct iop_config *config);

/* Fails for what no single setting shows to be wrong. */
int iop_trend_settings_check(const struct iop_config *config, struct iop_error *err);

#endif
