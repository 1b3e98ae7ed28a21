#include "runtime/series/target_balance.h"

#include "runtime/series/auxiliary_counters.h"

#include <stdio.h>

/* Keeps an agent's memory small when the entries of a large job all come at once. */
enum { MOST_CLAIMS = 256 };

/* What every version counts alike in a total and in its entries. */
#define COMPARABLE (IOP_BYTE_COUNTERS | IOP_BIT(IOP_OPENS))

bool iop_balance_claim(struct iop_balance *balance, const struct iop_sample *sample,
                       bool is_likely) {
    if (balance->claims.count == MOST_CLAIMS)
        return false;
    struct iop_deferred *claim = IOP_PUSH(balance->claims);
    *claim = (struct iop_deferred){ *sample, .has_job = true, .is_likely = is_likely };
    snprintf(claim->job, sizeof claim->job, "%s", sample->job);
    return true;
}

static uint64_t surplus_of(const struct iop_balance *balance, uint64_t counter) {
    uint64_t told = iop_counters_get(&balance->told, counter, 0);
    return told > INT64_MAX ? IOP_MIN(-told, INT64_MAX) : 0;
}

/* Other entries were read a little later than the total, and take some of its surplus. */
static bool has_room_for(const struct iop_balance *balance, const struct iop_counters *claimed,
                         const struct iop_counters *increase) {
    IOP_EACH_BIT (i, claimed->present & increase->present & COMPARABLE)
        if (claimed->value[i] > surplus_of(balance, i) + increase->value[i] / 4)
            return false;
    return true;
}

static bool is_whole_surplus(const struct iop_balance *balance,
                             const struct iop_counters *claimed) {
    IOP_EACH_BIT (i, claimed->present & COMPARABLE)
        if (claimed->value[i] != surplus_of(balance, i))
            return false;
    return iop_counters_nonzero(claimed) & COMPARABLE;
}

/* A claim that is not granted, and yet not disproved, leaves the job's bytes a lower bound. */
static void decide(struct iop_balance *balance, struct iop_deferred *claim, bool is_granted,
                   struct iop_deferred_list *due) {
    struct iop_sample *sample = &claim->sample;
    if (is_granted) {
        iop_counters_add(&balance->told, &sample->counters);
    } else {
        memset(sample->counters.value, 0, sizeof sample->counters.value);
        sample->sizes.present = 0;
        sample->lower_bound = true;
    }
    *IOP_PUSH(*due) = *claim;
}

/* A claim that is granted leaves less for the next, so the order of a listing must not matter. */
static int compare_claims(const void *first, const void *second) {
    const struct iop_deferred *a = first, *b = second;
    int order = a->is_likely != b->is_likely ? b->is_likely - a->is_likely
                                             : IOP_COMPARE(a->sample.t1, b->sample.t1);
    return order ? order : strcmp(a->job, b->job);
}

static void judge_claims(struct iop_balance *balance, const struct iop_sample *total,
                         struct iop_deferred_list *due) {
    size_t kept = 0;
    IOP_SORT(balance->claims, compare_claims);
    IOP_EACH (claim, balance->claims) {
        const struct iop_counters *claimed = &claim->sample.counters;
        /* A total that was cleared rules nothing out. */
        if (total->reset || has_room_for(balance, claimed, &total->counters)) {
            decide(balance, claim, claim->is_likely || is_whole_surplus(balance, claimed), due);
        } else if (claim->was_denied) {
            decide(balance, claim, false, due);
        } else if (claim->is_likely) {
            claim->was_denied = true;
            balance->claims.item[kept++] = *claim;
        }
    }
    balance->claims.count = kept;
}

/* Sets the sample's values, and its start if some of them have waited. */
static void pass_on_surplus(struct iop_balance *balance, struct iop_sample *sample) {
    sample->counters.present = balance->told.present;
    IOP_EACH_BIT (i, balance->told.present) {
        sample->counters.value[i] = surplus_of(balance, i);
        if (sample->reset || sample->counters.value[i] > 0)
            balance->told.value[i] = 0;
    }
    if (balance->withheld.count > 0 && iop_counters_nonzero(&sample->counters))
        sample->t0 = balance->withheld.item[0].sample.t0;
    balance->withheld.count = 0;
    balance->waits = 0;
}

void iop_balance_deduct(struct iop_balance *balance, struct iop_sample *total, bool awaits_entry,
                        struct iop_deferred_list *due) {
    struct iop_counters *told = &balance->told;
    bool has_surplus = false;
    IOP_EACH_BIT (i, total->counters.present)
        iop_counters_set(told, i, iop_counters_get(told, i, 0) - total->counters.value[i]);
    judge_claims(balance, total, due);
    told->present = total->counters.present;
    IOP_EACH_BIT (i, told->present)
        has_surplus |= surplus_of(balance, i) > 0;
    bool waits = balance->claims.count > 0 || (awaits_entry && balance->waits < IOP_MOST_SKIPS);
    if (!waits || !has_surplus || total->reset) {
        pass_on_surplus(balance, total);
        return;
    }
    memset(total->counters.value, 0, sizeof total->counters.value);
    if (balance->withheld.count == 0)
        *IOP_PUSH(balance->withheld) = (struct iop_deferred){ .sample = *total };
    balance->withheld.item[0].sample.t1 = total->t1;
    balance->waits++;
}

void iop_balance_conclude(struct iop_balance *balance, struct iop_deferred_list *due) {
    IOP_EACH (claim, balance->claims)
        decide(balance, claim, claim->is_likely && !claim->was_denied, due);
    balance->claims.count = 0;
    if (balance->withheld.count == 0)
        return;
    struct iop_deferred *rest = IOP_PUSH(*due);
    *rest = balance->withheld.item[0];
    pass_on_surplus(balance, &rest->sample);
}

iop_time iop_balance_earliest(const struct iop_balance *balance, iop_time from, iop_time to) {
    const struct iop_deferred_list *lists[] = { &balance->claims, &balance->withheld };
    for (size_t i = 0; i < IOP_COUNT_OF(lists); i++)
        IOP_EACH (waiting, *lists[i])
            if (waiting->sample.t0 >= from)
                to = IOP_MIN(to, waiting->sample.t0);
    return to;
}

void iop_balance_free(struct iop_balance *balance) {
    free(balance->claims.item);
    free(balance->withheld.item);
}
