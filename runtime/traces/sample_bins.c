#include "runtime/traces/sample_bins.h"

struct iop_keyed_sample {
    struct iop_sample_key key;
    struct iop_sample sample;
};

struct iop_sample *iop_sample_bin(struct iop_sample_bins *bins, const struct iop_sample_key *key) {
    struct iop_keyed_sample *bin = bins->last;
    if (!bin || memcmp(&bin->key, key, sizeof *key) != 0)
        bin = iop_map_get(&bins->by_key, key, sizeof *key);
    if (!bin) {
        bin = *IOP_PUSH(bins->all) = iop_alloc(sizeof *bin);
        *bin = (struct iop_keyed_sample){
            *key, { key->node, key->fs, bin->key.job, key->t0, key->t1, .interval = IOP_SECOND }
        };
        iop_map_put(&bins->by_key, key, sizeof *key, bin);
    }
    bins->last = bin;
    return &bin->sample;
}

int iop_sample_bins_empty(struct iop_sample_bins *bins, iop_found_taker take, void *context,
                          struct iop_error *err) {
    int rc = 0;
    IOP_EACH (bin, bins->all) {
        if (take && rc == 0)
            rc = take(context, &(struct iop_found){ .sample = &(*bin)->sample, .file = "a trace" },
                      err);
        free(*bin);
    }
    free(bins->all.item);
    iop_map_free(&bins->by_key);
    *bins = (struct iop_sample_bins){ 0 };
    return rc;
}
