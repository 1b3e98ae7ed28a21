#include "runtime/util/calendar.h"
#include "tools/cli/bar.h"
#include "tools/iopulse/commands.h"
#include "tools/synth/machine.h"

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
    { 0 },
};

static const struct iop_flag flags[] = {
    { "nodes", "synth", "nodes", NULL },
    { "duration", "synth", "duration", NULL },
    { "interval", "synth", "interval", NULL },
    { "start", "synth", "start", NULL },
    { "seed", "synth", "seed", NULL },
    { "out", "synth", "out", "DIR" },
    { 0 },
};

static int run(const struct iop_invocation *call, struct iop_error *err) {
    struct iop_synth synth = { 0 };
    struct iop_bar bar = { 0 };
    iop_config_fill(call->config, "synth", &synth);
    synth.out = call->count ? call->arguments[0] : synth.out;
    if (!synth.out)
        return iop_misuse(err, "name the folder to write to: iopulse synth DIR");
    if (synth.duration < 8 * synth.interval)
        return iop_misuse(err, "--duration must be at least eight times --interval");
    int rc = iop_synthesise(&synth, (struct iop_meter){ iop_bar_show, &bar }, err);
    iop_bar_clear(&bar);
    if (rc == 0)
        iop_say("wrote %" PRIu64 " readings to %s/mmpmon.log, %" PRIu64
                " jobs to sacct.txt, and what they did to truth.jsonl",
                synth.readings, synth.out, synth.jobs);
    return rc;
}

const struct iop_command iop_command_synth = {
    .name = "synth",
    .arguments = "DIR",
    .summary = "Writes a made-up archive of any size, with its ground truth.",
    .example = "iopulse synth week --nodes 600 --duration 7d",
    .most = 1,
    .flags = flags,
    .options = options,
    .run = run,
};
