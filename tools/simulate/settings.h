/* Reads and checks the section [simulate], which describes today's machine, the changes to try, and
 * what counts as good enough. */
#ifndef IOP_TOOLS_SIMULATE_SETTINGS_H
#define IOP_TOOLS_SIMULATE_SETTINGS_H

#include "runtime/base/memory.h"
#include "runtime/plugin/contract.h"
#include "tools/simulate/machine.h"

enum iop_fit_source { IOP_FIT_EITHER, IOP_FIT_ARCHIVE, IOP_FIT_PROBES };

/* Sizes and rates stay text, because they must have a unit and may be lists. */
struct iop_model_settings {
    const char *link, *read_link, *write_link, *storage, *read_storage, *write_storage;
    const char *internal_link, *page_pool, *max_request;
    uint64_t compute_nodes;
    const char *new_link, *new_storage, *burst_buffer, *buffer_rate;
    double growth, max_slowdown, exceptions;
    double link_price, buffer_price, storage_price; /* 0 if not given */
    bool fit, html;
    unsigned fit_from;
    uint64_t top;
    iop_time min_duration;
    const char *records, *out;
    bool keeps_link[IOP_DIRECTIONS], keeps_storage[IOP_DIRECTIONS]; /* whatever a fit finds */
};

struct iop_model_changes {
    struct iop_model_change *item;
    size_t count, capacity;
};

extern const struct iop_option iop_model_options[];

int iop_model_settings_read(struct iop_model_settings *settings, const struct iop_config *config,
                            struct iop_error *err);

double iop_model_max_request(const struct iop_model_settings *settings);

struct iop_model_machine iop_model_today(const struct iop_model_settings *settings);

bool iop_model_has_changes(const struct iop_model_settings *settings);

/* Every combination, in order of link; without any, one that changes nothing. Free `item`. */
struct iop_model_changes iop_model_changes(const struct iop_model_settings *settings);

struct iop_model_machine iop_model_changed(const struct iop_model_machine *today,
                                           const struct iop_model_change *change);

#endif
