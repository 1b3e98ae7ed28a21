#include "runtime/parsing/benchmarks.h"

#include "runtime/base/patterns.h"
#include "runtime/base/scan.h"
#include "runtime/hpc/mount_names.h"

#include <stdio.h>

enum { LARGE_TRANSFER = 64 << 20 };

const char *iop_motif_name(bool is_shared, uint64_t transfer) {
    if (transfer >= LARGE_TRANSFER)
        return is_shared ? "shared_large" : "fpp_large";
    return is_shared ? "shared_small" : "fpp_small";
}

/* The name of the deepest folder that holds the path goes before a bare one. */
char *iop_benchmark_fs(const struct iop_benchmark_settings *settings, const char *path,
                       const char *usual) {
    const char *rules = settings->fs;
    char *name = iop_strdup(usual);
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

const char *iop_guess_fs(const char *path, char name[IOP_NAME_LIMIT + 1]) {
    static const char mount_places[] = "global,gpfs,lus,lustre,media,mnt,net,nfs,p";
    char second[IOP_NAME_LIMIT + 1], slash = 0;
    int count = sscanf(path, "%*[/]%255[^/]%*[/]%255[^/]%c", name, second, &slash);
    if (count == 3 && iop_fits_any(mount_places, name))
        memcpy(name, second, sizeof second);
    return count >= 1 ? name : NULL;
}

size_t iop_rank_label_length(const char *line) {
    static const char *const endings[] = { ": ", "] ", "]<stdout>:" };
    size_t start = strspn(line, " ["), end = start + strspn(line + start, "0123456789,");
    for (size_t i = 0; end > start && i < IOP_COUNT_OF(endings); i++)
        if (iop_starts_with(line + end, endings[i]))
            return end + strlen(endings[i]);
    return 0;
}

/* A version in eight bytes, and then a magic number in the byte order of the job's machine. */
bool iop_is_binary_darshan_log(const char *head, size_t size) {
    return size >= 16 && (memcmp(head + 8, "\x37\x35\x64\0\0\0\0\0", 8) == 0 ||
                          memcmp(head + 8, "\0\0\0\0\0\x64\x35\x37", 8) == 0);
}

int iop_give_probe(const struct iop_benchmark_settings *settings, const char *format,
                   struct iop_probe probe, const struct iop_producer_host *host,
                   struct iop_error *err) {
    if (!probe.fs && !host->only_shows)
        return iop_fail(err, "it names no file system; give one, as with -o %s.fs=NAME", format);
    probe.motif = settings->motif ? settings->motif : probe.motif;
    struct iop_probe named = probe;
    named.fs = probe.fs ? probe.fs : "unknown";
    const char *fault = iop_probe_fault(&named);
    if (fault)
        return iop_fail(err, "%s", fault);
    iop_emit(&host->out, IOP_PROBE, &probe);
    return 0;
}
