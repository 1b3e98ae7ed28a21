#include "runtime/parsing/slurm_job.h"

#include "runtime/base/calendar.h"

#include <inttypes.h>
#include <stdio.h>

static bool spell_alias(struct iop_job_membership member, char sign, struct iop_label *alias) {
    if (member.leader == 0 || member.leader >= IOP_SLURM_NONE || member.index >= IOP_SLURM_NONE)
        return false;
    snprintf(alias->text, sizeof alias->text, "%" PRIu64 "%c%" PRIu64, member.leader, sign,
             member.index);
    return true;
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
