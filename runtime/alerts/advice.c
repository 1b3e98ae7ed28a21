#include "runtime/alerts/advice.h"

#include "runtime/base/memory.h"
#include "runtime/base/names.h"
#include "runtime/base/units.h"
#include "schemas/records/metadata.h"

static const double small_request = 128 << 10, large_file = 256 << 20;

const char iop_small_files_advice[] =
    "Pack the small files into a few large ones, such as tar shards, HDF5 or a SquashFS image, or "
    "copy them to a local disk once. If the same files are opened again and again, keep them open.";

static double known(uint64_t count) {
    return fmax(iop_count_as_real(count), 0);
}

struct iop_io_mix iop_io_mix_of(const struct iop_profile *profile) {
    const struct iop_transfer *read = &profile->transfer[IOP_READ],
                              *write = &profile->transfer[IOP_WRITE];
    return (struct iop_io_mix){
        .bytes = known(read->bytes) + known(write->bytes),
        .requests = known(read->ops) + known(write->ops),
        .opens = (double)iop_counters_get(&profile->counters, IOP_OPENS, 0),
        .waited = fmax(iop_wait_seconds(&profile->wait), 0),
        .waited_for_metadata = fmax(profile->wait.meta, 0),
    };
}

const char *iop_advice_on_small_requests(const struct iop_io_mix *mix) {
    const double few_requests = 4; /* for each file, which leaves nothing to buffer */
    if (iop_has_small_files(mix, IOP_SMALL_FILE) && mix->requests <= few_requests * mix->opens)
        return iop_small_files_advice;
    return "Buffer the I/O into requests of 1 MiB or more, or use collective I/O or a local disk.";
}

uint64_t iop_main_operation(uint64_t most_frequent, double count, double creates) {
    bool is_open_or_close = most_frequent == IOP_OPENS || most_frequent == IOP_CLOSES;
    return is_open_or_close && creates > count / 2 ? IOP_CREATE : most_frequent;
}

uint64_t iop_main_operation_of(const struct iop_counters *counters, enum iop_side side) {
    uint64_t most = IOP_OPENS, count = 0;
    IOP_EACH_BIT (i, counters->present & iop_metadata_counters(side)) {
        if (counters->value[i] > count) {
            most = i;
            count = counters->value[i];
        }
    }
    return iop_main_operation(most, (double)count,
                              (double)iop_counters_get(counters, IOP_CREATE, 0));
}

const char *iop_advice_on_metadata(const struct iop_io_mix *mix, const char *operation) {
    static const char *const by_operation[][2] = {
        { "stat lookup readdir", "Do not list folders or stat files in a loop. Read the list of "
                                 "files once, and keep it." },
        { "create unlink mkdir rmdir rename link",
          "Make and remove temporary files on a local disk, or write into a few large files." },
        { "open close",
          "Open files once and keep them open. Keep programs and environments of many "
          "files in a container image or on a local disk." },
        { "getxattr", "Linux may ask for an attribute before each write, so look for many small "
                      "writes." },
    };
    if (iop_has_small_files(mix, IOP_SMALL_FILE))
        return iop_small_files_advice;
    for (size_t i = 0; operation && i < IOP_COUNT_OF(by_operation); i++)
        if (strstr(by_operation[i][0], operation))
            return by_operation[i][1];
    return "Look for a loop that repeats metadata operations, such as open, stat or sync, and make "
           "fewer of them.";
}

const char *iop_advice_on_waiting(const struct iop_io_mix *mix, const char *fs) {
    if (iop_has_small_files(mix, IOP_SMALL_FILE) || mix->waited_for_metadata > mix->waited / 2)
        return iop_advice_on_metadata(mix, NULL);
    if (mix->bytes < small_request * mix->requests)
        return iop_advice_on_small_requests(mix);
    if (!iop_is_shared_fs(fs) || mix->bytes < large_file * mix->opens)
        return "Read ahead and write in the background, several files at a time, so that the job "
               "computes while it waits.";
    return "Read ahead and write in the background, so that the job computes while it waits. If "
           "its files are large, wider striping may make them faster.";
}
