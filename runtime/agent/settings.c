#include "runtime/agent/settings.h"

#include "runtime/base/patterns.h"

#include <unistd.h>

const struct iop_option iop_agent_options[] = {
    { IOP_OPTION(iop_agent_settings, source, TEXT),
      .help = "A source to read; may be given several times. By default, the agent reads the "
              "sources that it finds on the node. With \"notify\" alone, it reads no counters and "
              "only passes on job events." },
    { IOP_OPTION(iop_agent_settings, interval, DURATION), .fallback = "10s", .min = 10000,
      .max = IOP_HOUR,
      .help = "The time between two readings of the counters. All nodes read at the same multiples "
              "of it." },
    { IOP_OPTION(iop_agent_settings, node, TEXT),
      .help = "This node's name as the scheduler knows it. By default, the short host name." },
    { IOP_OPTION(iop_agent_settings, state_dir, TEXT),
      .help = "A local folder for the last readings, the unsent samples and the hooks' socket. By "
              "default, it is in /var/lib/iopulse for root, in ~/.local/state/iopulse for a user, "
              "or in $XDG_STATE_HOME/iopulse if that variable is set." },
    { IOP_OPTION(iop_agent_settings, spool_limit, SIZE), .fallback = "32MiB", .min = 4096,
      .help = "The most disk space for samples that cannot be sent yet. When it is used up, "
              "readings pause, and one longer sample covers the gap." },
    { IOP_OPTION(iop_agent_settings, deadline, DURATION), .fallback = "5s", .min = 10000,
      .help = "A source that takes longer than this to read is reported as down." },
    { IOP_OPTION(iop_agent_settings, rename, TEXT),
      .help = "Renames file systems, as old=new separated by commas. The old name may have * and "
              "?, as in 10.0.1.*=vast, and the first match is used." },
    { IOP_OPTION(iop_agent_settings, root, TEXT),
      .help = "A folder to use in place of / for proc and sys." },
    { 0 },
};

static int check_renames(const char *rules, struct iop_error *err) {
    for (; rules && *rules; rules += strspn(rules, ", ")) {
        size_t length = strcspn(rules, ", "), old = strcspn(rules, "=");
        if (old == 0 || old + 1 >= length || length - old - 1 > IOP_NAME_LIMIT)
            return iop_fail(err, "agent.rename: expected old=new, got \"%.*s\"", (int)length,
                            rules);
        if (strcspn(rules + old, "*?") < length - old)
            return iop_fail(err, "agent.rename: only the old name may have * or ?, in \"%.*s\"",
                            (int)length, rules);
        rules += length;
    }
    return 0;
}

const struct iop_name *iop_renamed_fs(const char *rules, struct iop_names *names,
                                      const struct iop_name *fs) {
    for (const char *rule = rules; rule && *rule; rule += strspn(rule, ", ")) {
        size_t length = strcspn(rule, ", "), old = strcspn(rule, "=");
        bool is_pattern = strcspn(rule, "*?") < old;
        if (old + 1 < length &&
            (is_pattern ? iop_fits(rule, old, fs->text)
                        : old == fs->length && memcmp(rule, fs->text, old) == 0))
            return iop_intern(names, rule + old + 1, length - old - 1);
        rule += length;
    }
    return fs;
}

int iop_agent_settings_read(const struct iop_config *config, struct iop_agent_settings *settings,
                            struct iop_error *err) {
    *settings = (struct iop_agent_settings){ .root = "" };
    iop_config_fill(config, "agent", settings);
    gethostname(settings->host, sizeof settings->host - 1);
    settings->host[iop_short_length(settings->host)] = '\0';
    if (!settings->node)
        settings->node = settings->host;
    if (!*settings->node || strlen(settings->node) > IOP_NAME_LIMIT)
        return iop_fail(err, "--node: expected a name of 1 to %d bytes", IOP_NAME_LIMIT);
    return check_renames(settings->rename, err);
}

struct iop_hook_socket_address iop_agent_address(const struct iop_config *config,
                                                 const struct iop_agent_settings *settings) {
    const char *prefix = iop_config_get(config, "kafka", "prefix");
    return (struct iop_hook_socket_address){ settings->state_dir, prefix ? prefix : "iopulse",
                                             settings->node };
}

int iop_agent_context_init(struct iop_agent_context *agent, const struct iop_config *config,
                           const struct iop_agent_settings *settings, struct iop_names *names,
                           struct iop_collector_output output, struct iop_error *err) {
    struct iop_node_names *nodes = iop_node_names_create(config, names, err);
    if (!nodes)
        return -1;
    *agent = (struct iop_agent_context){ .config = config,
                                         .names = names,
                                         .node = iop_plain_node(
                                             nodes, iop_intern_text(names, settings->node)),
                                         .nodes = nodes,
                                         .root = settings->root,
                                         .rename = settings->rename,
                                         .interval = settings->interval,
                                         .deadline = settings->deadline,
                                         .output = output };
    return 0;
}
