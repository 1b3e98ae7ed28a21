#include "processors/profile/period.h"

#include "runtime/base/units.h"

enum { GAPS_KEPT = 64 };

void iop_period_note(struct iop_period *period, iop_time start) {
    if (period->starts.count > GAPS_KEPT)
        memmove(period->starts.item, period->starts.item + 1,
                --period->starts.count * sizeof start);
    *IOP_PUSH(period->starts) = start;
}

static int compare_gaps(const void *a, const void *b) {
    return IOP_COMPARE(*(const iop_time *)a, *(const iop_time *)b);
}

/* Sampling rounds a steady period to one of two neighbouring multiples of the interval, and
 * compute phases vary a little. Gaps that differ by no more than that agree. */
static bool agree(iop_time shorter, iop_time longer, iop_time interval) {
    return longer - shorter <= IOP_MAX(shorter / 5, interval + interval / 10);
}

void iop_period_report(const struct iop_period *period, iop_time interval,
                       struct iop_pattern *pattern) {
    iop_time gap[GAPS_KEPT];
    size_t count = 0, first = 0, agreeing = 0;
    for (; count + 1 < period->starts.count && count < GAPS_KEPT; count++)
        gap[count] = period->starts.item[count + 1] - period->starts.item[count];
    qsort(gap, count, sizeof *gap, compare_gaps);
    for (size_t low = 0, high = 0; high < count; high++) {
        while (!agree(gap[low], gap[high], interval))
            low++;
        if (high - low + 1 > agreeing) {
            agreeing = high - low + 1;
            first = low;
        }
    }
    if (agreeing < 2 || 10 * agreeing < 7 * count)
        return;
    iop_time sum = 0;
    for (size_t i = first; i < first + agreeing; i++)
        sum += gap[i];
    pattern->period = iop_seconds(sum) / (double)agreeing;
    /* Counts one more gap that might not agree, so that few bursts never give certainty. */
    pattern->period_confidence = (double)agreeing / (double)(count + 1);
}

void iop_period_persist(struct iop_period *period, struct iop_state *state) {
    IOP_STATE_LENGTH(state, period->starts);
    IOP_EACH (start, period->starts)
        iop_state_i64(state, start);
}

void iop_period_free(struct iop_period *period) {
    free(period->starts.item);
}
