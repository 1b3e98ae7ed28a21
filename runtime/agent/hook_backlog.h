/* Job events that no agent has confirmed wait as files in its state folder. The agent may have such
 * an event all the same, so each has an id, and the agent saves the ids that it has taken together
 * with the events. It removes a file only after that. */
#ifndef IOP_RUNTIME_AGENT_HOOK_BACKLOG_H
#define IOP_RUNTIME_AGENT_HOOK_BACKLOG_H

#include "runtime/plugin/contract.h"

struct iop_hook_event {
    uint64_t id; /* 0 if it has none */
    const struct iop_job *job;
};

/* `take` returns false if the event must wait. */
struct iop_event_taker {
    bool (*take)(void *context, struct iop_hook_event event);
    void *context;
};

/* An event as hooks send it: one input message. */
void iop_hook_encode(struct iop_hook_event event, struct iop_buffer *message);

enum iop_event_fate { IOP_EVENT_TAKEN, IOP_EVENT_WAITS, IOP_EVENT_REFUSED };

/* Gives the event to `taker`, or says why it cannot be read. */
enum iop_event_fate iop_hook_decode(const struct iop_buffer *message, struct iop_names *names,
                                    struct iop_event_taker taker);

int iop_hook_backlog_add(const char *folder, struct iop_hook_event event, struct iop_error *err);

/* The events that an agent has taken, and that may still be, or come to be, in the hook backlog. */
struct iop_taken_events {
    struct iop_taken_event {
        uint64_t id;
        iop_time time; /* on the steady clock */
    } *item;
    size_t count, capacity;
};

bool iop_taken_events_have(const struct iop_taken_events *taken, uint64_t id);
void iop_taken_events_add(struct iop_taken_events *taken, uint64_t id);
void iop_taken_events_persist(struct iop_taken_events *taken, struct iop_state *state);

/* Gives the events that are not among `taken`, in the order in which they were left. If those
 * among it `are_stored`, removes their files, and forgets them once their hooks must have ended.
 * Returns false if an event had to wait. */
bool iop_hook_backlog_read(const char *folder, struct iop_names *names,
                           struct iop_taken_events *taken, bool are_stored,
                           struct iop_event_taker taker);

#endif
