/* Lists the flags that several commands have in common, so that each has the same name and setting
 * everywhere. */
#ifndef IOP_TOOLS_CLI_SHARED_FLAGS_H
#define IOP_TOOLS_CLI_SHARED_FLAGS_H

#include "tools/cli/command.h"

/* For the commands that compute profiles. */
/* clang-format off */
#define IOP_PROCESSING_FLAGS                                \
    { "attribution", "attribute", "strategy", "STRATEGY" }, \
    { "max-gap", "attribute", "max_gap", NULL },            \
    { "threshold", "profile", "threshold", "RATE" },        \
    { "small", "profile", "small", NULL },                  \
    { "min-duration", "general", "min_duration", NULL },    \
    { "detail", "general", "detail", NULL },                \
    { "records", "general", "records", "TYPES" }
/* clang-format on */

#define IOP_USUAL_RESULTS                                                                      \
    (IOP_BIT(IOP_PROFILE) | IOP_BIT(IOP_TOTALS) | IOP_BIT(IOP_FULLNESS) | IOP_BIT(IOP_ALERT) | \
     IOP_BIT(IOP_INCIDENT) | IOP_BIT(IOP_OBSERVATION) | IOP_TREND_TYPES)

/* clang-format off */
#define IOP_DIRECTION_FLAGS                                 \
    { "low-is-bad", "probe_table", "low_is_bad", "LIST" },  \
    { "high-is-bad", "probe_table", "high_is_bad", "LIST" }

#define IOP_TABLE_FLAGS                             \
    { "input-format", "input", "format", "NAME" },  \
    { "lenient", "input", "lenient", NULL },        \
    { "columns", "tables", "columns", "A,B,..." },  \
    { "delimiter", "tables", "delimiter", NULL },   \
    { "date-order", "tables", "date_order", NULL }, \
    { "decimal-mark", "tables", "decimal_mark", NULL }
/* clang-format on */

#endif
