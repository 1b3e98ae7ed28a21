/* Samples as the rules see them. Those of one load source that begin in the same step and end in
 * the same step form a cohort, whose rates are added up as they come. A step then costs one
 * addition for each cohort, and the single samples are looked at only to say who was busiest. */
#ifndef IOP_PROCESSORS_DETECT_COHORT_H
#define IOP_PROCESSORS_DETECT_COHORT_H

#include "runtime/alerts/advice.h"
#include "runtime/plugin/contract.h"

/* The calls whose latency is judged: reads, writes, and these. Closes are not among them, since one
 * may have to flush any amount of data. */
enum { IOP_OTHER_METADATA_CALLS = IOP_DIRECTIONS, IOP_OPEN_CALLS, IOP_TIMED_MEASURES };

enum iop_measure {
    /* What a file system can be loaded with. */
    IOP_MEASURE_BYTES,
    IOP_MEASURE_OPS,
    IOP_MEASURE_META, /* with opens and closes */
    IOP_LOADS,
    IOP_MEASURE_SMALL = IOP_LOADS,
    IOP_MEASURE_WRITTEN,
    IOP_MEASURE_OPENS,
    /* The calls of each kind whose time is known, and then those times in seconds. */
    IOP_MEASURE_TIMED,
    IOP_MEASURE_TIME = IOP_MEASURE_TIMED + IOP_TIMED_MEASURES,
    IOP_MEASURE_META_WAIT = IOP_MEASURE_TIME + IOP_TIMED_MEASURES, /* with opens and closes */
    IOP_MEASURES,
    IOP_MEASURE_PAIRS = (IOP_MEASURES + 1) / 2,
    IOP_UNTIMED_PAIRS = (IOP_MEASURE_TIMED + 1) / 2, /* all that a source without times needs */
};

/* The rates of all measures, which are added up two at a time. */
#define IOP_MEASURE_RATES(name) _Alignas(iop_pair) double(name)[2 * IOP_MEASURE_PAIRS]

static inline void iop_measures_add(double *sum, const double *rate, double part) {
    for (size_t i = 0; i < IOP_MEASURE_PAIRS; i++)
        ((iop_pair *)sum)[i] += ((const iop_pair *)rate)[i] * part;
}

/* The mean number of threads that are inside calls. */
static inline double iop_waiting_threads(const double *rate) {
    return rate[IOP_MEASURE_TIME + IOP_READ] + rate[IOP_MEASURE_TIME + IOP_WRITE] +
           rate[IOP_MEASURE_META_WAIT];
}

static inline struct iop_io_mix iop_io_mix_of_rates(const double *rate) {
    return (struct iop_io_mix){ rate[IOP_MEASURE_BYTES], rate[IOP_MEASURE_OPS],
                                rate[IOP_MEASURE_OPENS], iop_waiting_threads(rate),
                                rate[IOP_MEASURE_META_WAIT] };
}

/* Rates over a span of time. */
struct iop_rated_sample {
    IOP_MEASURE_RATES(rate);
    iop_time begin, end;
    iop_time own_begin, own_end; /* the part that is its load source's */
    double operation_rate;
    uint32_t place;    /* the node or target, as its side numbers them */
    uint32_t node;     /* of a run */
    uint8_t operation; /* the most frequent on metadata */
    bool is_start_up;  /* a job that had a part began in it, or in the sample before */
    const char *label; /* an unknown id, or the jobs of a shared node with a line for each */
    const char *user, *host, *program;
};

struct iop_cohort {
    iop_time from, to; /* the start of its first step, and the end of its last */
    iop_time step;     /* the length that the sums are for */
    bool is_mixed;     /* only part of each sample is its source's, so it has no sums */
    bool is_timed;     /* it has rates beyond IOP_UNTIMED_PAIRS */
    bool has_texts;
    IOP_VECTOR(struct iop_rated_sample) samples;
    iop_pair bytes; /* at least those of the samples' own parts, by direction */
    /* The mean rates in the first step, in each one between, and in the last. */
    IOP_MEASURE_RATES(first);
    IOP_MEASURE_RATES(between);
    IOP_MEASURE_RATES(last);
};

/* Empties it, and keeps its memory. */
void iop_cohort_clear(struct iop_cohort *cohort);
void iop_cohort_destroy(struct iop_cohort *cohort);

/* Sets the new sample's times, rates and operation, and gives it no texts. */
struct iop_rated_sample *iop_cohort_add(struct iop_cohort *cohort,
                                        const struct iop_attribution *attribution, uint64_t small);

/* The bytes of a sample's own part between two times, by direction. */
static inline iop_pair iop_own_bytes(const struct iop_rated_sample *rated, iop_time from,
                                     iop_time to) {
    iop_time length = IOP_MIN(to, rated->own_end) - IOP_MAX(from, rated->own_begin);
    double seconds = (double)IOP_MAX(0, length) / 1e6;
    double written = rated->rate[IOP_MEASURE_WRITTEN] * seconds;
    return (iop_pair){ rated->rate[IOP_MEASURE_BYTES] * seconds - written, written };
}

/* `places` is the number of those that the side has. */
void iop_cohort_persist(struct iop_cohort *cohort, size_t places, struct iop_state *state);
/* Loads a sample of version 3 into a new cohort of its own. */
void iop_cohort_load_old(struct iop_cohort *cohort, size_t places, uint32_t *kind, uint32_t *slot,
                         struct iop_state *state);

#endif
