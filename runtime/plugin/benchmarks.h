/* What the producers that read benchmarks' results share. */
#ifndef IOP_RUNTIME_PLUGIN_BENCHMARKS_H
#define IOP_RUNTIME_PLUGIN_BENCHMARKS_H

#include "runtime/plugin/plugin.h"

/* The first member of such a producer's instance. */
struct iop_benchmark_settings {
    const char *fs, *motif;
};

/* clang-format off */
#define IOP_BENCHMARK_OPTIONS(usual_name)                                                      \
    { IOP_OPTION(iop_benchmark_settings, fs, TEXT),                                            \
      .help = "The file system's name, or FOLDER=NAME with commas between. By default, "       \
              usual_name "." },                                                                \
    { IOP_OPTION(iop_benchmark_settings, motif, TEXT),                                         \
      .help = "The motif of these runs. By default it follows from their files and requests." }
/* clang-format on */

/* Such as "fpp_small". */
const char *iop_motif_name(bool is_shared, uint64_t transfer);

/* Gives the probe, unless it has a fault. The settings go before its own `fs` and `motif`. `path`
 * is where it ran, and may be NULL. */
int iop_give_probe(const struct iop_benchmark_settings *settings, const char *path,
                   struct iop_probe probe, const struct iop_output *out, struct iop_error *err);

#endif
