#include "runtime/hpc/job_cgroups.h"

#include "runtime/base/scan.h"
#include "schemas/records/input.h"

#define DIGITS "0123456789"

/* From Slurm 26.05 on, a job's folder is by default "s" and 13 digits to the base 32. */
enum { SLUID_LENGTH = 14 };

static bool is_sluid(const char *name, size_t length) {
    return length == SLUID_LENGTH && *name == 's' &&
           strspn(name + 1, DIGITS "ABCDEFGHIJKLMNOPQRSTUVWXYZ") == length - 1;
}

size_t iop_number_after(const char *prefix, const char *name, size_t length) {
    size_t digits = iop_starts_with(name, prefix) ? strspn(name + strlen(prefix), DIGITS) : 0;
    return strlen(prefix) + digits == length && digits <= IOP_JOB_ID_LIMIT ? digits : 0;
}

size_t iop_job_id_in_cgroup(const char *name, size_t length) {
    return is_sluid(name, length) ? length : iop_number_after("job_", name, length);
}
