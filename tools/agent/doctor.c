/* The node's own part of `iopulse doctor`, for nodes that have only the agent. */
#include "tools/doctor/doctor.h"
#include "tools/agent/commands.h"

static const struct iop_flag flags[] = { IOP_DOCTOR_FLAGS, { 0 } };

static int run(const struct iop_invocation *call, struct iop_error *err) {
    static const struct iop_check_group_kind groups[] = {
        { "sources", iop_examine_sources },
        { "agent", iop_examine_agent },
        { "kafka", iop_examine_kafka },
        { 0 },
    };
    return iop_doctor(call, groups, true, err);
}

const struct iop_command iop_command_agent_doctor = {
    .name = "doctor",
    .arguments = "",
    .summary = "Says what keeps this node's agent from working, and how to fix it.\n"
               "It exits with 1 if it finds a fault, or with --strict a warning.",
    .example = "iopulse-agent doctor -c /etc/iopulse/agent.conf",
    .flags = flags,
    .options = iop_doctor_options,
    .run = run,
};
