#include "tools/views/sums.h"

#include "runtime/util/memory.h"

static int compare_lanes(const void *a, const void *b) {
    const struct iop_totals *x = a, *y = b;
    int order = strcmp(x->fs, y->fs);
    return order ? order : strcmp(x->side, y->side);
}

static struct iop_totals *sum_for(struct iop_sums *sums, const struct iop_totals *day) {
    IOP_EACH (sum, *sums)
        if (compare_lanes(sum, day) == 0)
            return sum;
    struct iop_totals *sum = IOP_PUSH(*sums);
    sum->fs = iop_strdup(day->fs);
    sum->side = iop_strdup(day->side);
    sum->day = IOP_NO_TIME;
    sum->first = day->first;
    sum->revision = IOP_NO_COUNT;
    return sum;
}

void iop_sums_take(void *context, const struct iop_record *record) {
    const struct iop_totals *day = record->totals;
    struct iop_totals *sum = sum_for(context, day);
    sum->first = IOP_MIN(sum->first, day->first);
    sum->last = IOP_MAX(sum->last, day->last);
    sum->samples += day->samples;
    sum->resets += day->resets;
    iop_counters_add(&sum->all, &day->all);
    iop_counters_add(&sum->unattributed, &day->unattributed);
}

void iop_sums_finish(struct iop_sums *sums, const struct iop_output *out) {
    IOP_SORT(*sums, compare_lanes);
    IOP_EACH (sum, *sums) {
        iop_emit(out, IOP_TOTALS, sum);
        free((char *)sum->fs);
        free((char *)sum->side);
    }
    free(sums->item);
    *sums = (struct iop_sums){ 0 };
}
