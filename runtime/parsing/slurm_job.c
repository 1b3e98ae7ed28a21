#include "runtime/parsing/slurm_job.h"

#include "runtime/base/calendar.h"
#include "runtime/base/scan.h"

#include <inttypes.h>
#include <stdio.h>

static bool spell_alias(struct iop_job_membership member, char sign, struct iop_label *alias) {
    if (member.leader == 0 || member.leader >= IOP_SLURM_NONE || member.index >= IOP_SLURM_NONE)
        return false;
    snprintf(alias->text, sizeof alias->text, "%" PRIu64 "%c%" PRIu64, member.leader, sign,
             member.index);
    return true;
}

/* A site may track "gpu", each type of it, or both. "gpumem" and "gpuutil" are no GPUs. */
void iop_gpu_sum_add(struct iop_gpu_sum *sum, const char *name, size_t length, uint64_t count) {
    if (length < 3 || memcmp(name, "gpu", 3) != 0 || count >= IOP_SLURM_NONE)
        return;
    if (length == 3)
        sum->untyped = count;
    else if (name[3] == ':')
        sum->typed = IOP_MIN((sum->typed == IOP_NO_COUNT ? 0 : sum->typed) + count, UINT32_MAX);
}

uint64_t iop_gpus_in_tres(const char *tres) {
    struct iop_gpu_sum sum = { IOP_NO_COUNT, IOP_NO_COUNT };
    if (!tres || strchr(tres, '+')) /* sacct has cut it to its column's width */
        return IOP_NO_COUNT;
    for (const char *item = tres; *item; item = strchrnul(item, ','), item += *item == ',') {
        if (!iop_starts_with(item, "gres/"))
            continue;
        const char *name = item + strlen("gres/");
        size_t length = strcspn(name, "=,");
        uint64_t count = 0;
        const char *end = name[length] == '=' ? iop_scan_digits(name + length + 1, &count) : NULL;
        if (end && (*end == ',' || *end == '\0'))
            iop_gpu_sum_add(&sum, name, length, count);
    }
    return iop_gpu_sum_total(sum);
}

int iop_emit_logged_job(const struct iop_logged_job *logged, struct iop_names *names,
                        struct iop_hosts *hosts, const struct iop_output *out,
                        struct iop_error *err) {
    struct iop_job job = logged->job;
    struct iop_label id, alias;
    if (job.start == IOP_NO_TIME || !logged->hostlist)
        return 0;
    if (iop_expand_hostlist(logged->hostlist, names, hosts, err) != 0)
        return -1;
    if (hosts->count == 0) /* cancelled while it waited, which counts as its start */
        return 0;
    if (job.start >= IOP_TIME_LIMIT || job.end >= IOP_TIME_LIMIT)
        return iop_fail(err, "its times lie after 2199");
    if (job.end != IOP_NO_TIME && job.end < job.start)
        return iop_fail(err, "it ends (%s) before it starts (%s)", iop_time_label(job.end).text,
                        iop_time_label(job.start).text);
    snprintf(id.text, sizeof id.text, "%" PRIu64, logged->id);
    job.id = id.text;
    if (spell_alias(logged->array, '_', &alias) || spell_alias(logged->heterogeneous, '+', &alias))
        job.alias = alias.text;
    if (job.end != IOP_NO_TIME && iop_compare_text(job.state, "PENDING") == 0)
        job.state = "REQUEUED";
    job.nodes = (struct iop_list){ hosts->item, hosts->count };
    iop_emit(out, IOP_JOB, &job);
    return 0;
}
