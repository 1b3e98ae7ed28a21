#include "runtime/live/mailbox.h"

#include "runtime/plugin/decoder.h"
#include "runtime/util/calendar.h"
#include "runtime/util/disk.h"
#include "runtime/util/scan.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

void iop_hook_encode(const struct iop_job *job, struct iop_buffer *message) {
    struct iop_names *names = iop_names_create();
    struct iop_batch batch = { 0 };
    iop_batch_add(&batch, &(struct iop_record){ .type = IOP_JOB, .job = job });
    iop_batch_encode(&batch, &(struct iop_envelope){ .reporter = iop_intern_text(names, "hook") },
                     message);
    iop_batch_free(&batch);
    iop_names_destroy(names);
}

bool iop_hook_decode(const struct iop_buffer *message, struct iop_names *names,
                     const struct iop_output *out) {
    struct iop_input_decoder decoder = iop_decoder_for(names);
    struct iop_input_message input;
    const char *problem = iop_input_decode(&decoder, message->data, message->size, &input);
    if (!problem && input.job_count != 1)
        problem = "it is not about one job";
    if (problem)
        iop_say("a hook's message was refused: %s", problem);
    else
        iop_emit(out, IOP_JOB, input.jobs);
    msgpack_zone_free(decoder.zone);
    return !problem;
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

int iop_mailbox_leave(const char *folder, const struct iop_job *job, struct iop_error *err) {
    struct iop_buffer message = { 0 };
    char *draft = iop_format("%s/.event-%d", folder, (int)getpid());
    char *path = iop_format("%s/event-%" PRId64 "-%d", folder, iop_wall_clock(), (int)getpid());
    unlink(draft); /* root must not give away a file that was linked here */
    int fd = open(draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    iop_hook_encode(job, &message);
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

void iop_mailbox_empty(const char *folder, struct iop_names *names, const struct iop_output *out) {
    struct dirent **entries = NULL;
    int count = scandir(folder, &entries, is_event, versionsort);
    for (int i = 0; i < count; i++) {
        struct iop_buffer message = { 0 };
        char *path = iop_format("%s/%s", folder, entries[i]->d_name);
        if (iop_read_file(path, &message) == 0 && unlink(path) == 0)
            iop_hook_decode(&message, names, out);
        else
            iop_say("%s: %s", path, strerror(errno));
        iop_buffer_free(&message);
        free(path);
        free(entries[i]);
    }
    free(entries);
}
