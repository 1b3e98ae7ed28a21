/* `iopulse synth` writes a made-up archive of any size with its ground truth, so that iopulse can
 * be tried and checked without a cluster. */
#include "tools/cli/command.h"
#include "runtime/base/calendar.h"
#include "tools/cli/progress_bar.h"
#include "tools/synth/archive.h"

#include <inttypes.h>

static const struct iop_option options[] = {
    { IOP_OPTION(iop_synth, out, TEXT), .help = "The folder to write to, if no DIR is given." },
    { IOP_OPTION(iop_synth, nodes, COUNT), .fallback = "64", .min = 1, .max = 500000,
      .help = "How many nodes the machine has." },
    { IOP_OPTION(iop_synth, duration, DURATION), .fallback = "1d", .min = IOP_SECOND,
      .max = 3650 * IOP_DAY, .help = "How much time the archive covers." },
    { IOP_OPTION(iop_synth, interval, DURATION), .fallback = "120s", .min = IOP_SECOND,
      .max = IOP_HOUR / 2, .help = "The time between a node's readings." },
    { IOP_OPTION(iop_synth, start, TIME), .fallback = "2024-03-04T00:00:00Z",
      .help = "When the archive begins." },
    { IOP_OPTION(iop_synth, seed, COUNT), .fallback = "1",
      .help = "The same seed and settings give the same files." },
    { IOP_OPTION(iop_synth, busy, FLAG),
      .help =
          "Let jobs read all the time, and not only as they start, so that few nodes are idle." },
    { IOP_OPTION(iop_synth, lustre, FLAG),
      .help = "Write snapshots of Lustre clients and servers, in place of an mmpmon log." },
    { IOP_OPTION(iop_synth, anomalies, FLAG),
      .help = "Plant an anomaly in each hour after the sixth, and list them in labels.jsonl." },
    { IOP_OPTION(iop_synth, victims, FLAG),
      .help = "Like `lustre` and `anomalies`, but each anomaly slows a target that other jobs use. "
              "Their delays are in truth.jsonl." },
    { IOP_OPTION(iop_synth, live, FLAG),
      .help = "Play a Lustre site in real time, for agents that run with --root DIR/NODE. Each "
              "job's start and end is printed as the arguments of \"iopulse-agent notify\"." },
    { 0 },
};

static const struct iop_flag flags[] = {
    { "nodes", "synth", "nodes", NULL },       { "duration", "synth", "duration", NULL },
    { "interval", "synth", "interval", NULL }, { "start", "synth", "start", NULL },
    { "seed", "synth", "seed", NULL },         { "busy", "synth", "busy", NULL },
    { "lustre", "synth", "lustre", NULL },     { "anomalies", "synth", "anomalies", NULL },
    { "victims", "synth", "victims", NULL },   { "live", "synth", "live", NULL },
    { "out", "synth", "out", "DIR" },          { 0 },
};

static int check_site(const struct iop_synth *synth, struct iop_error *err) {
    const char *flag = synth->live        ? "--live"
                       : synth->victims   ? "--victims"
                       : synth->anomalies ? "--anomalies"
                                          : "--lustre";
    if (synth->busy)
        return iop_misuse(err, "%s does not go with --busy", flag);
    if (synth->nodes < 32 || synth->nodes > 4096)
        return iop_misuse(err, "%s needs --nodes from 32 to 4096", flag);
    if (synth->duration > 31 * IOP_DAY)
        return iop_misuse(err, "%s needs a --duration of at most 31d", flag);
    if (synth->interval % IOP_SECOND || synth->start % IOP_SECOND)
        return iop_misuse(err, "%s needs --interval and --start in whole seconds", flag);
    if (synth->anomalies && synth->duration < 8 * IOP_HOUR)
        return iop_misuse(err, "%s needs a --duration of at least 8h, as six are calm", flag);
    if (synth->anomalies && synth->interval > 300 * IOP_SECOND)
        return iop_misuse(err, "%s needs an --interval of at most 5m, as some last 15m", flag);
    return 0;
}

static int run(const struct iop_invocation *call, struct iop_error *err) {
    struct iop_synth synth = { 0 };
    struct iop_bar bar = { 0 };
    iop_config_fill(call->config, "synth", &synth);
    synth.out = call->count ? call->arguments[0] : synth.out;
    if (!synth.out)
        return iop_misuse(err, "name the folder to write to: iopulse synth DIR");
    if (synth.duration < 8 * synth.interval)
        return iop_misuse(err, "--duration must be at least eight times --interval");
    if (synth.live && iop_config_get(call->config, "synth", "start"))
        return iop_misuse(err, "--live begins now, so it does not go with --start");
    /* The agents have at least one interval to take their baselines before any job starts. */
    if (synth.live)
        synth.start = iop_round_down(iop_wall_clock(), synth.interval) + 2 * synth.interval;
    synth.lustre |= synth.victims || synth.live;
    synth.anomalies |= synth.victims;
    bool is_site = synth.lustre || synth.anomalies;
    int rc = is_site ? check_site(&synth, err) : 0;
    if (rc != 0)
        return rc;
    struct iop_meter meter = { iop_bar_show, &bar };
    rc = (is_site ? iop_synthesise_site : iop_synthesise)(&synth, meter, err);
    iop_bar_clear(&bar);
    if (rc == 0 && !synth.live)
        iop_log("wrote %" PRIu64 " readings to %s/%s, %" PRIu64
                " jobs to sacct.txt, and what they did to truth.jsonl",
                synth.readings, synth.out, iop_archive_log_name(&synth), synth.jobs);
    if (rc == 0 && synth.anomalies)
        iop_log("anomalies planted, and listed in labels.jsonl: %" PRIu64, synth.labels);
    return rc;
}

const struct iop_command iop_command_synth = {
    .name = "synth",
    .arguments = "DIR",
    .summary = "Makes up logs of any size to try iopulse on, and writes the right answers "
               "beside them.",
    .example = "iopulse synth week --nodes 600 --duration 7d",
    .most = 1,
    .flags = flags,
    .options = options,
    .run = run,
};
