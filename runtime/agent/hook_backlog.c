#include "runtime/agent/hook_backlog.h"

#include "runtime/base/calendar.h"
#include "runtime/base/scan.h"
#include "runtime/plugin/decoder.h"
#include "runtime/system/checksum.h"
#include "runtime/system/disk.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

/* A hook that gets no answer leaves its event sooner than this after the agent took it. */
#define HOOK_ENDS_WITHIN (10 * IOP_SECOND)

void iop_hook_encode(struct iop_hook_event event, struct iop_buffer *message) {
    struct iop_names *names = iop_names_create();
    struct iop_batch batch = { 0 };
    iop_batch_add(&batch, &(struct iop_record){ .type = IOP_JOB, .job = event.job });
    iop_batch_encode(
        &batch,
        &(struct iop_envelope){ .reporter = iop_intern_text(names, "hook"), .spool = event.id },
        message);
    iop_batch_free(&batch);
    iop_names_destroy(names);
}

enum iop_event_fate iop_hook_decode(const struct iop_buffer *message, struct iop_names *names,
                                    struct iop_event_taker taker) {
    enum iop_event_fate fate = IOP_EVENT_REFUSED;
    struct iop_input_decoder decoder = iop_decoder_for(names);
    struct iop_input_message input;
    const char *problem = iop_input_decode(&decoder, message->data, message->size, &input);
    if (!problem && input.job_count != 1)
        problem = "it is not about one job";
    if (problem)
        iop_log("a hook's message was refused: %s", problem);
    else
        fate =
            taker.take(taker.context, (struct iop_hook_event){ input.envelope.spool, input.jobs })
                ? IOP_EVENT_TAKEN
                : IOP_EVENT_WAITS;
    msgpack_zone_free(decoder.zone);
    return fate;
}

/* Hooks mostly run as root, and the agent as the folder's owner or as one of its group. */
static int give_to_agent(int fd, const char *folder) {
    struct stat status;
    if (stat(folder, &status) != 0)
        return -1;
    bool has_group =
        fchown(fd, status.st_uid, status.st_gid) == 0 || fchown(fd, (uid_t)-1, status.st_gid) == 0;
    return has_group && status.st_mode & S_IWGRP ? fchmod(fd, 0640) : 0;
}

int iop_hook_backlog_add(const char *folder, struct iop_hook_event event, struct iop_error *err) {
    struct iop_buffer message = { 0 };
    char *draft = iop_format("%s/.event-%d", folder, (int)getpid());
    char *path = iop_format("%s/event-%" PRId64 "-%d", folder, iop_wall_clock(), (int)getpid());
    unlink(draft); /* root must not give away a file that was linked here */
    int fd = open(draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    iop_hook_encode(event, &message);
    bool left = fd >= 0 && give_to_agent(fd, folder) == 0 &&
                iop_write_at(fd, message.data, message.size, 0) == 0 && rename(draft, path) == 0;
    int rc = left ? 0 : iop_fail(err, "%s: %s", folder, strerror(errno));
    if (fd >= 0)
        close(fd);
    iop_buffer_free(&message);
    free(draft);
    free(path);
    return rc;
}

static int is_event(const struct dirent *entry) {
    return iop_starts_with(entry->d_name, "event-");
}

bool iop_taken_events_have(const struct iop_taken_events *taken, uint64_t id) {
    IOP_EACH (event, *taken)
        if (event->id == id)
            return true;
    return false;
}

void iop_taken_events_add(struct iop_taken_events *taken, uint64_t id) {
    *IOP_PUSH(*taken) = (struct iop_taken_event){ id, iop_steady_clock() };
}

void iop_taken_events_persist(struct iop_taken_events *taken, struct iop_state *state) {
    IOP_STATE_LENGTH(state, *taken);
    IOP_EACH (event, *taken) {
        iop_state_u64(state, &event->id);
        event->time = state->loading ? iop_steady_clock() : event->time;
    }
}

static void forget_before(struct iop_taken_events *taken, iop_time time) {
    size_t kept = 0;
    IOP_EACH (event, *taken)
        if (event->time >= time)
            taken->item[kept++] = *event;
    taken->count = kept;
}

struct letter {
    const char *name;
    const struct iop_taken_events *taken;
    struct iop_event_taker taker;
    bool was_taken;
};

static bool take_if_new(void *context, struct iop_hook_event event) {
    struct letter *letter = context;
    event.id = event.id ? event.id : iop_checksum(letter->name, strlen(letter->name)) + 1ULL;
    letter->was_taken = iop_taken_events_have(letter->taken, event.id);
    return letter->was_taken || letter->taker.take(letter->taker.context, event);
}

bool iop_hook_backlog_read(const char *folder, struct iop_names *names,
                           struct iop_taken_events *taken, bool are_stored,
                           struct iop_event_taker taker) {
    struct dirent **entries = NULL;
    iop_time began = iop_steady_clock();
    int count = scandir(folder, &entries, is_event, versionsort);
    bool may_forget = are_stored && count >= 0;
    enum iop_event_fate fate = IOP_EVENT_TAKEN;
    for (int i = 0; i < count && fate != IOP_EVENT_WAITS; i++) {
        struct iop_buffer message = { 0 };
        struct letter letter = { entries[i]->d_name, taken, taker, false };
        char *path = iop_format("%s/%s", folder, letter.name);
        if (iop_read_file(path, &message) != 0) {
            iop_log("%s: %s", path, strerror(errno));
        } else {
            fate =
                iop_hook_decode(&message, names, (struct iop_event_taker){ take_if_new, &letter });
            if ((fate == IOP_EVENT_REFUSED || (letter.was_taken && are_stored)) &&
                unlink(path) != 0)
                may_forget = false;
        }
        iop_buffer_free(&message);
        free(path);
    }
    for (int i = 0; i < count; i++)
        free(entries[i]);
    free(entries);
    if (may_forget && fate != IOP_EVENT_WAITS)
        forget_before(taken, began - HOOK_ENDS_WITHIN);
    return fate != IOP_EVENT_WAITS;
}
