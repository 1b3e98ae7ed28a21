/* `iopulse doctor` has the agent's checks, and also those of the whole site: its processors, its
 * nodes and its database. */
#include "tools/cli/command.h"
#include "tools/doctor/doctor.h"

static const struct iop_flag flags[] = {
    IOP_DOCTOR_FLAGS,
    { "nodes", "doctor", "nodes", "LIST" },
    { "window", "doctor", "window", NULL },
    { "silence", "doctor", "silence", NULL },
    { 0 },
};

static int run(const struct iop_invocation *call, struct iop_error *err) {
    static const struct iop_check_group_kind groups[] = {
        { "sources", iop_examine_sources },   { "agent", iop_examine_agent },
        { "kafka", iop_examine_kafka },       { "cluster", iop_examine_cluster },
        { "database", iop_examine_database }, { 0 },
    };
    return iop_doctor(call, groups, false, err);
}

const struct iop_command iop_command_doctor = {
    .name = "doctor",
    .arguments = "",
    .summary = "Says what is wrong with this set-up, and how to fix it.\n"
               "It exits with 1 if it finds a fault, or with --strict a warning.",
    .example = "iopulse doctor -c /etc/iopulse/server.conf --nodes 'n[001-600]'",
    .flags = flags,
    .options = iop_doctor_options,
    .run = run,
};
