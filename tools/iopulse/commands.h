/* The commands of `iopulse`, one file each. */
#ifndef IOP_TOOLS_IOPULSE_COMMANDS_H
#define IOP_TOOLS_IOPULSE_COMMANDS_H

#include "tools/cli/command.h"

extern const struct iop_command iop_command_replay, iop_command_run, iop_command_topics,
    iop_command_parse, iop_command_jobs, iop_command_job, iop_command_filesystems,
    iop_command_alerts, iop_command_survey, iop_command_plugins, iop_command_synth;
extern const struct iop_command iop_command_trace, iop_command_top, iop_command_trends;

extern const struct iop_command iop_command_signature, iop_command_doctor, iop_command_probe,
    iop_command_verify;
extern const struct iop_command iop_command_serve, iop_command_report, iop_command_simulate;

/* Replays the arguments in this process, and gives the results of `types` to `out`. Only a database
 * that the command line names stores them too. Returns an exit status. */
int iop_replay_into(const struct iop_invocation *call, uint64_t types, const struct iop_output *out,
                    struct iop_error *err);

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
     IOP_BIT(IOP_OBSERVATION) | IOP_TREND_TYPES)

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
