/* `iopulse simulate` tries other links, burst buffers or storage on a recorded load. It replays the
 * logs to gather what each job asked for, checks the model against today's machine, and then
 * compares the changed machines. */
#include "tools/replay/command.h"
#include "runtime/system/disk.h"
#include "tools/cli/shared_flags.h"
#include "tools/html/report_folder.h"
#include "tools/simulate/advice.h"
#include "tools/simulate/recorder.h"
#include "tools/simulate/report.h"

#include <stdio.h>

static const struct iop_flag flags[] = {
    { "jobs", "replay", "jobs", "FILE" },
    { "link", "simulate", "link", "RATE" },
    { "storage", "simulate", "storage", "RATE" },
    { "page-pool", "simulate", "page_pool", "SIZE" },
    { "compute-nodes", "simulate", "compute_nodes", NULL },
    { "internal-link", "simulate", "internal_link", "RATE" },
    { "fit", "simulate", "fit", NULL },
    { "fit-from", "simulate", "fit_from", NULL },
    { "new-link", "simulate", "new_link", "RATE,..." },
    { "new-storage", "simulate", "new_storage", "RATE,..." },
    { "burst-buffer", "simulate", "burst_buffer", "SIZE,..." },
    { "buffer-rate", "simulate", "buffer_rate", "RATE,..." },
    { "growth", "simulate", "growth", "FACTOR" },
    { "max-slowdown", "simulate", "max_slowdown", "RATIO" },
    { "exceptions", "simulate", "exceptions", "SHARE" },
    { "link-price", "simulate", "link_price", NULL },
    { "buffer-price", "simulate", "buffer_price", NULL },
    { "storage-price", "simulate", "storage_price", NULL },
    { "top", "simulate", "top", NULL },
    { "out", "simulate", "out", "DIR" },
    { "html", "simulate", "html", NULL },
    { "records", "simulate", "records", "TYPES" },
    { "fs", "query", "fs", "NAME" },
    { "min-duration", "simulate", "min_duration", NULL },
    { "attribution", "attribute", "strategy", "STRATEGY" },
    { "max-gap", "attribute", "max_gap", NULL },
    IOP_TABLE_FLAGS,
    { "strip-domain", "nodes", "strip_domain", NULL },
    { "strip-suffix", "nodes", "strip_suffix", "LIST" },
    { "node-map", "nodes", "map", "FILE" },
    { "node", "replay", "node", "NAME" },
    { 0 },
};

/* A replay with one more processor. The others run only for a database that is to be filled. */
static int replay(const struct iop_invocation *call, const struct iop_demand_recorder *recorder,
                  struct iop_error *err) {
    IOP_VECTOR(const struct iop_processor *) processors = { 0 };
    bool stores = iop_config_is_on_command_line(call->config, "database", "path");
    for (const struct iop_processor *const *at = call->program->plugins.processors; *at; at++) {
        bool attributes = (*at)->gives & IOP_BIT(IOP_ATTRIBUTION);
        if (attributes || stores)
            *IOP_PUSH(processors) = *at;
        if (attributes)
            *IOP_PUSH(processors) = &recorder->processor;
    }
    *IOP_PUSH(processors) = NULL;
    int rc = iop_replay_into(
        call, (struct iop_replay_request){ IOP_BIT(IOP_RUN), .processors = processors.item }, err);
    free((void *)processors.item);
    return rc;
}

static int gather(const struct iop_invocation *call, struct iop_comparison *comparison,
                  struct iop_error *err) {
    const struct iop_model_settings *settings = &comparison->settings;
    struct iop_demand *demand = &comparison->demand;
    const char *fs = iop_config_get(call->config, "query", "fs");
    struct iop_demand_recorder recorder =
        iop_demand_recorder(demand, fs, iop_model_max_request(settings));
    int rc = replay(call, &recorder, err);
    if (rc != 0 || demand->samples > 0 ||
        (settings->fit && settings->fit_from != IOP_FIT_ARCHIVE && demand->probes.count > 0))
        return rc;
    if (demand->overlong > 0)
        return iop_fail(err, "all samples span more than --max-gap, so nothing drives the model");
    if (fs)
        return iop_fail(err, "no client has samples of a file system named \"%s\"", fs);
    return iop_fail(err, "the model needs the bytes that clients moved, and the input has %s",
                    demand->local_samples > 0  ? "only local disks; choose one with --fs"
                    : demand->probes.count > 0 ? "only probes; --fit finds the rates in those"
                                               : "none; servers' counters do not tell the nodes");
}

static void say_doubts(const struct iop_comparison *comparison) {
    struct iop_doubts doubts = iop_simulation_doubts(comparison);
    IOP_EACH (doubt, doubts) {
        iop_log("%s", *doubt);
        free(*doubt);
    }
    free(doubts.item);
}

static int save_page(const char *folder, const struct iop_comparison *comparison,
                     struct iop_error *err) {
    struct iop_page page = { .links = iop_folder_has(folder, "index.html") ? IOP_FILE_LINKS
                                                                           : IOP_NO_LINKS };
    iop_simulation_page(&page, comparison);
    int rc = iop_make_folder(folder, err);
    rc = rc ? rc : iop_folder_write(folder, IOP_SIMULATION_PAGE, &page.html, err);
    if (rc == 0)
        iop_log("wrote %s%s%s", folder, folder[strlen(folder) - 1] == '/' ? "" : "/",
                IOP_SIMULATION_PAGE);
    iop_buffer_free(&page.html);
    return rc;
}

static void print(const struct iop_invocation *call, struct iop_comparison *comparison,
                  uint64_t types) {
    unsigned format = call->general.format;
    if (comparison->settings.html || format == IOP_FORMAT_NONE)
        iop_compare_machines(comparison, (struct iop_change_watcher){ 0 });
    else if (format == IOP_FORMAT_TABLE)
        iop_print_simulation(comparison, types);
    else
        iop_print_simulation_records(comparison, types ? types : UINT64_MAX, format);
    if (!comparison->settings.html)
        return;
    struct iop_page page = { .links = IOP_NO_LINKS };
    iop_simulation_page(&page, comparison);
    fputs(iop_buffer_text(&page.html), stdout);
    iop_buffer_free(&page.html);
}

static int run(const struct iop_invocation *call, struct iop_error *err) {
    struct iop_comparison comparison = { 0 };
    uint64_t types = 0;
    if (iop_model_settings_read(&comparison.settings, call->config, err) != 0 ||
        iop_simulation_types(comparison.settings.records, &types, err) != 0)
        return IOP_EXIT_USAGE;
    const char *folder = comparison.settings.out;
    if (folder && !*folder)
        return iop_misuse(err, "--out: expected the folder for the page");
    if (types & IOP_BIT(IOP_SIMULATION_FIT) && !comparison.settings.fit)
        return iop_misuse(err, "--records simulation_fit needs --fit");
    int rc = folder ? iop_folder_check(folder, IOP_SIMULATION_PAGE, err) : 0;
    rc = rc ? rc : gather(call, &comparison, err);
    rc = rc ? rc : iop_model_present(&comparison, err);
    if (rc == 0) {
        say_doubts(&comparison);
        print(call, &comparison, types);
        fflush(stdout);
        rc = folder ? save_page(folder, &comparison, err) : 0;
    }
    iop_comparison_free(&comparison);
    return rc;
}

const struct iop_command iop_command_simulate = {
    .name = "simulate",
    .arguments = "PATH...",
    .summary = "Tries other links, burst buffers or storage on the recorded load.",
    .example =
        "iopulse simulate logs/ --jobs sacct.txt --new-link 1Gbit,4Gbit --burst-buffer 16GiB",
    .least = 1,
    .most = SIZE_MAX,
    .flags = flags,
    .options = iop_model_options,
    .run = run,
};
