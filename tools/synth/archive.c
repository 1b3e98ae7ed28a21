#include "tools/synth/archive.h"

#include "runtime/base/memory.h"
#include "runtime/system/disk.h"
#include "schemas/formats/text.h"

#include <errno.h>
#include <inttypes.h>
#include <unistd.h>

const char *iop_archive_log_name(const struct iop_synth *synth) {
    return synth->lustre ? "lustre.log" : "mmpmon.log";
}

int iop_archive_open(struct iop_synth_archive *archive, const struct iop_synth *synth,
                     struct iop_error *err) {
    const char *folder = synth->out;
    const char *names[] = { iop_archive_log_name(synth), "sacct.txt", "labels.jsonl",
                            "truth.jsonl" };
    if (iop_make_folder(folder, err) != 0)
        return -1;
    for (size_t i = 0; i < IOP_SYNTH_FILES; i++) {
        if ((i == IOP_SYNTH_LABELS && !synth->anomalies) || (i == IOP_SYNTH_LOG && synth->live))
            continue;
        archive->path[i] = iop_format("%s/%s", folder, names[i]);
        /* Real logs have these names too. Only an earlier synth leaves a truth beside them. */
        char *truth = iop_format("%s/%s", folder, names[IOP_SYNTH_TRUTH]);
        archive->file[i] = fopen(archive->path[i], access(truth, F_OK) == 0 ? "we" : "wxe");
        free(truth);
        if (!archive->file[i])
            return iop_fail(err, "%s: %s", archive->path[i], strerror(errno));
    }
    fputs("JobIDRaw|User|Account|Start|End|State|NodeList|JobName\n",
          archive->file[IOP_SYNTH_TABLE]);
    return 0;
}

int iop_archive_close(struct iop_synth_archive *archive, struct iop_error *err) {
    int rc = 0;
    for (size_t i = 0; i < IOP_SYNTH_FILES; i++) {
        bool failed = archive->file[i] && ferror(archive->file[i]);
        if (archive->file[i] && (fclose(archive->file[i]) != 0 || failed))
            rc = iop_fail(err, "%s: %s", archive->path[i], strerror(errno));
        free(archive->path[i]);
    }
    iop_buffer_free(&archive->line);
    return rc;
}

static void write_pair(struct iop_buffer *line, const char *key, uint64_t count) {
    iop_buffer_puts(line, key);
    iop_write_count(line, count);
}

void iop_archive_reading(struct iop_synth_archive *archive, size_t node, iop_time time,
                         const struct iop_counters *counters) {
    struct iop_buffer *line = &archive->line;
    line->size = 0;
    iop_buffer_printf(line, "%s _n_ 10.%zu.%zu.%zu _nn_ " IOP_SYNTH_NODE,
                      counters ? "_fs_io_s_" : "_reset_", node / 62500, node / 250 % 250,
                      node % 250 + 1, node + 1);
    write_pair(line, " _rc_ 0 _t_ ", (uint64_t)(time / IOP_SECOND));
    write_pair(line, " _tu_ ", (uint64_t)(time % IOP_SECOND));
    if (counters) {
        const uint64_t *value = counters->value;
        write_pair(line, " _cl_ gpfs.example _fs_ " IOP_SYNTH_FS " _d_ 48 _br_ ",
                   value[IOP_READ_BYTES]);
        write_pair(line, " _bw_ ", value[IOP_WRITE_BYTES]);
        write_pair(line, " _oc_ ", (uint32_t)value[IOP_OPENS]);
        write_pair(line, " _cc_ ", (uint32_t)value[IOP_CLOSES]);
        write_pair(line, " _rdc_ ", (uint32_t)value[IOP_READ_OPS]);
        write_pair(line, " _wc_ ", (uint32_t)value[IOP_WRITE_OPS]);
        write_pair(line, " _dir_ ", (uint32_t)value[IOP_READDIR]);
        write_pair(line, " _iu_ ", (uint32_t)value[IOP_INODE_UPDATE]);
    }
    iop_buffer_putc(line, '\n');
    fwrite(line->data, 1, line->size, archive->file[IOP_SYNTH_LOG]);
}

static void write_counts(FILE *file, const struct iop_counters *counters) {
#define WRITE_COUNTER(id, name) \
    fprintf(file, "\"" #name "\":%" PRIu64 ",", iop_counters_get(counters, IOP_##id, 0));
    IOP_COUNTER_LIST(WRITE_COUNTER, IOP_COUNTER_SKIP, IOP_COUNTER_SKIP)
    fprintf(file, "\"meta_ops\":%" PRIu64, iop_counters_meta(counters, 0));
}

void iop_archive_job(struct iop_synth_archive *archive, const struct iop_synth_job *job) {
    FILE *table = archive->file[IOP_SYNTH_TABLE], *truth = archive->file[IOP_SYNTH_TRUTH];
    const struct iop_stream_plan *writes = &job->workload.plan[IOP_WRITE];
    int64_t start = job->start / IOP_SECOND, end = job->end / IOP_SECOND;
    fprintf(table,
            "%" PRIu64 "|" IOP_SYNTH_USER "|" IOP_SYNTH_ACCOUNT "|%" PRId64 "|%" PRId64
            "|COMPLETED|",
            job->id, job->user, iop_account_of(job), start, end);
    if (job->nodes == 1)
        fprintf(table, IOP_SYNTH_NODE, job->first_node + 1);
    else
        fprintf(table, IOP_SYNTH_NODES, job->first_node + 1, job->first_node + job->nodes);
    fprintf(table, "|%s\n", job->workload.kind);

    fprintf(truth,
            "{\"type\":\"job\",\"job\":\"%" PRIu64 "\",\"kind\":\"%s\",\"fs\":\"" IOP_SYNTH_FS "\","
            "\"start\":%" PRId64 ",\"end\":%" PRId64 ",\"nodes\":%zu,\"exact\":%s,",
            job->id, job->workload.kind, start, end, job->nodes, job->exact ? "true" : "false");
    if (writes->at_end)
        fprintf(truth, "\"period\":%" PRId64 ",", writes->period);
    else
        fputs("\"period\":null,", truth);
    write_counts(truth, &job->done);
    fputs("}\n", truth);
}

void iop_archive_victim(struct iop_synth_archive *archive, const struct iop_synth_job *job,
                        iop_time from, iop_time to) {
    fprintf(archive->file[IOP_SYNTH_TRUTH],
            "{\"type\":\"victim\",\"job\":\"%" PRIu64 "\",\"from\":%" PRId64 ",\"to\":%" PRId64
            ",\"delay_seconds\":%.3f,\"lost_seconds\":%.3f}\n",
            job->id, from / IOP_SECOND, to / IOP_SECOND, job->delay, job->lost);
}

void iop_archive_totals(struct iop_synth_archive *archive, const struct iop_counters *all,
                        const struct iop_counters *outside_jobs) {
    FILE *truth = archive->file[IOP_SYNTH_TRUTH];
    fputs("{\"type\":\"totals\",\"fs\":\"" IOP_SYNTH_FS "\",\"all\":{", truth);
    write_counts(truth, all);
    fputs("},\"unattributed\":{", truth);
    write_counts(truth, outside_jobs);
    fputs("}}\n", truth);
}
