/* Holds the settings and steps that the producers of benchmark results share, so that their probes
 * are named and described alike. */
#ifndef IOP_RUNTIME_PARSING_BENCHMARKS_H
#define IOP_RUNTIME_PARSING_BENCHMARKS_H

#include "runtime/plugin/contract.h"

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

/* The file system that the settings give for the path, or else `usual`, which may be NULL. The
 * caller frees it. */
char *iop_benchmark_fs(const struct iop_benchmark_settings *settings, const char *path,
                       const char *usual);

/* What a path alone says of its file system: the first folder, or the second where the first is one
 * in which sites mount several. NULL for a relative path. */
const char *iop_guess_fs(const char *path, char name[IOP_NAME_LIMIT + 1]);

/* A launcher may put the rank before each line: "0: ", "[0] " or "[1,0]<stdout>:". */
size_t iop_rank_label_length(const char *line);

/* For the `recognise` of a binary form. */
bool iop_is_binary_darshan_log(const char *head, size_t size);

/* Gives the probe, unless it has a fault. The settings go before its own `motif`. `format` is the
 * producer's name. */
int iop_give_probe(const struct iop_benchmark_settings *settings, const char *format,
                   struct iop_probe probe, const struct iop_producer_host *host,
                   struct iop_error *err);

#endif
