#include "runtime/plugin/benchmarks.h"

#include "runtime/util/mount_names.h"

enum { LARGE_TRANSFER = 64 << 20 };

const char *iop_motif_name(bool is_shared, uint64_t transfer) {
    if (transfer >= LARGE_TRANSFER)
        return is_shared ? "shared_large" : "fpp_large";
    return is_shared ? "shared_small" : "fpp_small";
}

/* The name of the deepest folder that holds the path, or else a bare one, or NULL. */
static char *choose_fs(const char *rules, const char *path) {
    char *name = NULL;
    size_t deepest = 0;
    while (rules && *(rules += strspn(rules, ", "))) {
        size_t length = strcspn(rules, ", ");
        const char *sign = memchr(rules, '=', length), *given = sign ? sign + 1 : rules;
        size_t depth = (size_t)(given - rules);
        if (depth >= deepest && (!sign || iop_lies_in(path, rules, depth - 1))) {
            free(name);
            name = iop_format("%.*s", (int)(length - depth), given);
            deepest = depth;
        }
        rules += length;
    }
    return name;
}

int iop_give_probe(const struct iop_benchmark_settings *settings, const char *path,
                   struct iop_probe probe, const struct iop_output *out, struct iop_error *err) {
    char *fs = choose_fs(settings->fs, path);
    probe.fs = fs ? fs : probe.fs;
    probe.motif = settings->motif ? settings->motif : probe.motif;
    const char *fault = probe.fs ? iop_probe_fault(&probe)
                                 : "it names no file system; give one, as with -o ior.fs=NAME";
    if (!fault)
        iop_emit(out, IOP_PROBE, &probe);
    free(fs);
    return fault ? iop_fail(err, "%s", fault) : 0;
}
