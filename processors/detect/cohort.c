#include "processors/detect/cohort.h"

#include "runtime/alerts/advice.h"
#include "runtime/base/units.h"

void iop_cohort_clear(struct iop_cohort *cohort) {
    for (size_t i = 0; cohort->has_texts && i < cohort->samples.count; i++) {
        const struct iop_rated_sample *rated = &cohort->samples.item[i];
        const char *texts[] = { rated->label, rated->user, rated->host, rated->program };
        for (size_t j = 0; j < IOP_COUNT_OF(texts); j++)
            free((char *)texts[j]);
    }
    cohort->samples.count = 0;
    *cohort = (struct iop_cohort){ .samples = cohort->samples };
}

void iop_cohort_destroy(struct iop_cohort *cohort) {
    iop_cohort_clear(cohort);
    free(cohort->samples.item);
    free(cohort);
}

/* By the source's own histogram, or else by their mean size. */
static inline double small_requests(const struct iop_attribution *attribution, size_t direction,
                                    uint64_t small) {
    const struct iop_sample *sample = attribution->sample;
    const double *amount = attribution->flows.amount;
    uint64_t buckets =
        sample->sizes.present >> IOP_SIZE_BUCKET(direction, 0) & (IOP_BIT(IOP_SIZE_BUCKETS) - 1);
    double count = 0, ops = amount[IOP_FLOW_OPS + direction];
    IOP_EACH_BIT (k, buckets)
        count +=
            IOP_BIT(k) <= small ? (double)sample->sizes.value[IOP_SIZE_BUCKET(direction, k)] : 0;
    if (buckets || !iop_counters_has(&sample->counters, IOP_READ_BYTES + direction))
        return count;
    return amount[IOP_FLOW_BYTES + direction] <= ops * (double)(int64_t)small ? ops : 0;
}

static void rate_times(struct iop_rated_sample *rated, const struct iop_attribution *attribution,
                       double seconds) {
    const double *amount = attribution->flows.amount;
    for (size_t i = 0; i <= IOP_DIRECTIONS; i++) { /* metadata comes third in each of these rows */
        if (!iop_counters_has(&attribution->sample->counters, IOP_READ_TIME + i))
            continue;
        rated->rate[IOP_MEASURE_TIMED + i] = amount[IOP_FLOW_OPS + i] / seconds;
        rated->rate[IOP_MEASURE_TIME + i] = amount[IOP_FLOW_TIME + i] / 1e6 / seconds;
    }
    const struct iop_sample *sample = attribution->sample;
    if (iop_counters_has(&sample->counters, IOP_TIME_OF(IOP_OPENS))) {
        rated->rate[IOP_MEASURE_TIMED + IOP_OPEN_CALLS] = amount[IOP_FLOW_OPENS] / seconds;
        rated->rate[IOP_MEASURE_TIME + IOP_OPEN_CALLS] =
            (double)sample->counters.value[IOP_TIME_OF(IOP_OPENS)] / 1e6 / seconds;
    }
    double waited = iop_metadata_time(&sample->counters, sample->side);
    rated->rate[IOP_MEASURE_META_WAIT] = waited > 0 ? waited / 1e6 / seconds : 0;
}

static inline void add_to_sums(struct iop_cohort *cohort, const struct iop_rated_sample *rated,
                               size_t pairs) {
    const iop_pair inside = { (double)(IOP_MIN(rated->end, cohort->from + cohort->step) -
                                       rated->begin),
                              (double)(rated->end - (cohort->to - cohort->step)) };
    const iop_pair part = inside / (double)cohort->step;
    for (size_t i = 0; i < pairs; i++) {
        iop_pair rate = ((const iop_pair *)rated->rate)[i];
        ((iop_pair *)cohort->first)[i] += rate * part[0];
        ((iop_pair *)cohort->between)[i] += rate;
        ((iop_pair *)cohort->last)[i] += rate * part[1];
    }
}

struct iop_rated_sample *iop_cohort_add(struct iop_cohort *cohort,
                                        const struct iop_attribution *attribution, uint64_t small) {
    const struct iop_sample *sample = attribution->sample;
    const struct iop_flows *flows = &attribution->flows;
    const double *amount = flows->amount, seconds = iop_seconds(sample->t1 - sample->t0);
    const iop_pair counts[IOP_MEASURE_PAIRS] = {
        { amount[IOP_FLOW_BYTES] + amount[IOP_FLOW_BYTES + 1],
          amount[IOP_FLOW_OPS] + amount[IOP_FLOW_OPS + 1] },
        { amount[IOP_FLOW_METADATA], small_requests(attribution, IOP_READ, small) +
                                         small_requests(attribution, IOP_WRITE, small) },
        { amount[IOP_FLOW_BYTES + IOP_WRITE], amount[IOP_FLOW_OPENS] },
    };
    struct iop_rated_sample *rated = IOP_APPEND(cohort->samples);
    for (size_t i = 0; i < IOP_MEASURE_PAIRS; i++)
        ((iop_pair *)rated->rate)[i] = counts[i];
    for (size_t i = 0; i < IOP_UNTIMED_PAIRS; i++)
        ((iop_pair *)rated->rate)[i] /= seconds;
    rated->begin = rated->own_begin = sample->t0;
    rated->end = rated->own_end = sample->t1;
    double most = flows->operation ? (double)sample->counters.value[flows->operation] : 0;
    rated->operation = (uint8_t)iop_main_operation(
        flows->operation, most, (double)iop_counters_get(&sample->counters, IOP_CREATE, 0));
    rated->operation_rate = most / seconds;
    rated->is_start_up = false;
    rated->label = rated->user = rated->host = rated->program = NULL;
    cohort->bytes += *(const iop_pair *)amount;
    if (sample->counters.present & IOP_TIME_COUNTERS) {
        cohort->is_timed = true;
        rate_times(rated, attribution, seconds);
        add_to_sums(cohort, rated, IOP_MEASURE_PAIRS);
    } else {
        add_to_sums(cohort, rated, IOP_UNTIMED_PAIRS);
    }
    return rated;
}

static bool is_in_version_3(size_t measure) {
    return measure != IOP_MEASURE_OPENS && measure != IOP_MEASURE_META_WAIT &&
           measure != IOP_MEASURE_TIMED + IOP_OPEN_CALLS &&
           measure != IOP_MEASURE_TIME + IOP_OPEN_CALLS;
}

/* Version 3 had the kind and the slot of the load source in each sample. */
static void persist_sample(struct iop_rated_sample *rated, size_t places, uint32_t *kind,
                           uint32_t *slot, struct iop_state *state) {
    uint32_t operation = rated->operation;
    iop_state_i64(state, &rated->begin);
    iop_state_i64(state, &rated->end);
    iop_state_i64(state, &rated->own_begin);
    iop_state_i64(state, &rated->own_end);
    for (size_t i = 0; i < IOP_MEASURES; i++)
        if (state->version >= 4 || is_in_version_3(i))
            iop_state_reals(state, &rated->rate[i], 1);
    iop_state_reals(state, &rated->operation_rate, 1);
    iop_state_u32(state, &operation);
    rated->operation = (uint8_t)operation;
    iop_state_u32(state, &rated->place);
    if (kind)
        iop_state_u32(state, kind);
    iop_state_bool(state, &rated->is_start_up);
    if (slot)
        iop_state_u32(state, slot);
    iop_state_u32(state, &rated->node);
    iop_state_text(state, &rated->label);
    iop_state_text(state, &rated->user);
    iop_state_text(state, &rated->host);
    iop_state_text(state, &rated->program);
    iop_state_require(state, operation < IOP_COUNTER_COUNT && rated->place < places);
}

void iop_cohort_persist(struct iop_cohort *cohort, size_t places, struct iop_state *state) {
    iop_state_i64(state, &cohort->from);
    iop_state_i64(state, &cohort->to);
    iop_state_i64(state, &cohort->step);
    iop_state_bool(state, &cohort->is_mixed);
    iop_state_bool(state, &cohort->is_timed);
    iop_state_reals(state, (double *)&cohort->bytes, IOP_DIRECTIONS);
    cohort->has_texts |= state->loading;
    IOP_STATE_LENGTH(state, cohort->samples);
    IOP_EACH (rated, cohort->samples) {
        persist_sample(rated, places, NULL, NULL, state);
        if (state->loading && !state->failed && !cohort->is_mixed)
            add_to_sums(cohort, rated, IOP_MEASURE_PAIRS);
    }
}

void iop_cohort_load_old(struct iop_cohort *cohort, size_t places, uint32_t *kind, uint32_t *slot,
                         struct iop_state *state) {
    struct iop_rated_sample *rated = IOP_PUSH(cohort->samples);
    persist_sample(rated, places, kind, slot, state);
    cohort->from = rated->begin;
    cohort->to = rated->end;
    cohort->is_mixed = cohort->is_timed = cohort->has_texts = true;
    cohort->bytes = iop_own_bytes(rated, 0, IOP_FOREVER);
}
