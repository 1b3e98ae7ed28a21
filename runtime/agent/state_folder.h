/* Where a program that reads live sources keeps its state when agent.state_dir is not set, and how
 * hooks and tools find it there.
 *
 * A node's ordinary agent has /var/lib/iopulse. Any other has a folder named after all that makes
 * its baselines its own: the node, the prefix, the root, and where its samples go. So programs that
 * share a host, and nodes that share a home folder, never take each other's.
 *
 * The folder may come from a node image or a backup. The agent then goes on from the boot, or from
 * the copy of its last reading that it keeps in $XDG_RUNTIME_DIR or /dev/shm. */
#ifndef IOP_RUNTIME_AGENT_STATE_FOLDER_H
#define IOP_RUNTIME_AGENT_STATE_FOLDER_H

#include "runtime/agent/settings.h"

/* Where the samples go. */
enum iop_destination { IOP_TO_KAFKA, IOP_TO_JSON, IOP_TO_PROCESSORS };

/* The caller frees both. */
struct iop_state_folders {
    char *hooks; /* for their socket, and the events that wait */
    char *spool;
};

int iop_state_folders_choose(struct iop_state_folders *folders, const struct iop_config *config,
                             const struct iop_agent_settings *settings,
                             enum iop_destination destination, bool is_feed, struct iop_error *err);

/* The address of the agent that these settings mean: the one that runs, or else the one that ran
 * last. A job feed is preferred or put last. Sets `settings->state_dir` if it is unset and that
 * agent's folder is known. */
struct iop_hook_socket_address iop_agent_find(const struct iop_config *config,
                                              struct iop_agent_settings *settings,
                                              bool prefers_feed);

#endif
