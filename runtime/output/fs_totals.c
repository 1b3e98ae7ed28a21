#include "runtime/output/fs_totals.h"

#include "schemas/formats/result_message.h"

static int compare_fs_sides(const void *a, const void *b) {
    const struct iop_totals *x = a, *y = b;
    int order = strcmp(x->fs, y->fs);
    return order ? order : strcmp(x->side, y->side);
}

static struct iop_totals *sum_for(struct iop_sums *sums, const struct iop_totals *day) {
    IOP_EACH (sum, *sums)
        if (compare_fs_sides(sum, day) == 0)
            return sum;
    struct iop_totals *sum = IOP_PUSH(*sums);
    sum->fs = iop_strdup(day->fs);
    sum->side = iop_strdup(day->side);
    sum->day = IOP_NO_TIME;
    sum->first = day->first;
    sum->since = day->since;
    sum->revision = IOP_NO_COUNT;
    return sum;
}

/* As a message, which holds all of its texts and lists. */
static void keep_latest(struct iop_sums *sums, const struct iop_record *record) {
    struct iop_latest_fullness *latest = NULL;
    IOP_EACH (known, sums->fullness)
        latest = strcmp(known->fs, record->fullness->fs) == 0 ? known : latest;
    latest = latest ? latest : IOP_PUSH(sums->fullness);
    iop_update_text(&latest->fs, record->fullness->fs);
    latest->message.size = 0;
    iop_result_encode(&latest->message, record, true);
}

void iop_sums_take(void *context, const struct iop_record *record) {
    if (record->type == IOP_FULLNESS) {
        keep_latest(context, record);
        return;
    }
    const struct iop_totals *day = record->totals;
    struct iop_totals *sum = sum_for(context, day);
    sum->since = IOP_MIN(sum->since, day->since);
    sum->first = IOP_MIN(sum->first, day->first);
    sum->last = IOP_MAX(sum->last, day->last);
    sum->samples += day->samples;
    sum->resets += day->resets;
    iop_counters_add(&sum->all, &day->all);
    iop_counters_add(&sum->unattributed, &day->unattributed);
}

static int compare_fullness(const void *a, const void *b) {
    return strcmp(((const struct iop_latest_fullness *)a)->fs,
                  ((const struct iop_latest_fullness *)b)->fs);
}

void iop_sums_finish(struct iop_sums *sums, const struct iop_output *out) {
    msgpack_zone *zone = iop_zone_create();
    IOP_SORT(*sums, compare_fs_sides);
    IOP_EACH (sum, *sums) {
        iop_emit(out, IOP_TOTALS, sum);
        free((char *)sum->fs);
        free((char *)sum->side);
    }
    IOP_SORT(sums->fullness, compare_fullness);
    IOP_EACH (latest, sums->fullness) {
        struct iop_record record;
        if (!iop_result_decode(latest->message.data, latest->message.size, zone, &record))
            out->take(out->context, &record);
        iop_buffer_free(&latest->message);
        free((char *)latest->fs);
    }
    msgpack_zone_free(zone);
    free(sums->fullness.item);
    free(sums->item);
    *sums = (struct iop_sums){ 0 };
}
