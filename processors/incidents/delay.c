#include "processors/incidents/delay.h"

#include "runtime/base/units.h"

#include <math.h>

enum { METADATA = IOP_METADATA_CALLS, KINDS = IOP_CALL_KINDS };

/* A run is delayed if its calls took longer by this many standard errors, and by this share. */
static const double standard_errors = 3, least_slowdown = 0.1;
/* A mean needs this many calls. The spread of fewer bins is taken to be at least this share. */
static const double enough_calls = 10, enough_bins = 5, assumed_spread = 0.2;
/* Jobs differ, so this part of the norm's spread does not average out over an incident. */
static const double lasting_spread = 0.4;
/* A loss is worth naming from this share of the overlap on, but within these seconds. */
static const double felt_share = 0.02, least_felt = 1, surely_felt = 30;
/* A doubt about less than this share of a delay does not change what it is called. */
static const double negligible = 0.1;
/* The servers explain a shared node's delay if they miss less than this share of it. */
static const double explained = 0.25;

/* Of reads, writes or metadata operations. The times are in seconds. */
struct excess {
    double amount; /* bytes, or else operations */
    double seconds, expected, variance;
    double by_norm, shared; /* of `seconds` */
    double unjudged;        /* in calls that nothing usual is known for */
};

static size_t kind_of(uint64_t class) {
    return class < IOP_FIRST_TRANSFER_CLASS ? METADATA
                                            : (class - IOP_FIRST_TRANSFER_CLASS) / IOP_SIZE_CLASSES;
}

/* For reads or writes of a size that nobody has used yet, all other sizes stand in. */
static struct iop_usual_time norm_for(const struct iop_call_norm *norm, uint64_t class) {
    struct iop_usual_time usual = norm->usual[class];
    if (usual.calls >= enough_calls || kind_of(class) == METADATA)
        return usual;
    const struct iop_usual_time *first = &norm->usual[class - class % IOP_SIZE_CLASSES];
    for (const struct iop_usual_time *other = first; other < first + IOP_SIZE_CLASSES; other++) {
        usual.weight += other->weight;
        usual.sum += other->sum;
        usual.squares += other->squares;
        usual.bins += other->bins;
        usual.calls += other->calls;
    }
    return usual;
}

static void add_class(struct excess *excess, const struct iop_class_sums *sums,
                      struct iop_usual_time norm) {
    bool is_own = sums->usual.calls >= enough_calls;
    const struct iop_usual_time *usual = is_own ? &sums->usual : &norm;
    if (usual->calls < enough_calls) {
        excess->unjudged += sums->calls.microseconds / 1e6;
        return;
    }
    double mean = usual->sum / usual->weight, work = iop_work_of(&sums->calls) / 1e6;
    double variance = fmax(usual->squares / usual->weight - mean * mean,
                           usual->bins < enough_bins ? pow(assumed_spread * mean, 2) : 0);
    excess->seconds += sums->calls.microseconds / 1e6;
    excess->shared += sums->shared_microseconds / 1e6;
    excess->expected += work * mean;
    excess->by_norm += is_own ? 0 : sums->calls.microseconds / 1e6;
    excess->variance += work * work * variance *
                        (1 / sums->bins + 1 / usual->bins + (is_own ? 0 : pow(lasting_spread, 2)));
}

/* Returns whether the run made timed calls during the incident. */
static bool measure(const struct iop_call_history *history, enum iop_side side,
                    const struct iop_delay_basis *basis, struct excess kinds[KINDS]) {
    struct iop_class_sums sums[IOP_CALL_CLASSES];
    bool has_calls = false;
    IOP_EACH_BIT (class, iop_call_history_sums(history, side, &basis->bins, sums)) {
        size_t kind = kind_of(class);
        if (sums[class].bins == 0 || class == IOP_OBSERVED_CLASS)
            continue;
        has_calls = true;
        if (kind != METADATA)
            kinds[kind].amount += sums[class].calls.bytes;
        else if (class != IOP_GETXATTR) /* which a client mostly answers from its cache */
            kinds[kind].amount += sums[class].calls.count;
        add_class(&kinds[kind], &sums[class], norm_for(&basis->norms[side], class));
    }
    return has_calls;
}

static double extra_of(const struct excess *kind) {
    return kind->seconds - kind->expected;
}

static bool stands_out(const struct excess *kind) {
    return extra_of(kind) > standard_errors * sqrt(kind->variance) &&
           extra_of(kind) > least_slowdown * kind->expected;
}

static struct iop_delay add_up(const struct excess kinds[KINDS]) {
    double seconds = 0, doubtful = 0, unjudged = 0;
    bool is_delayed = false;
    for (const struct excess *kind = kinds; kind < kinds + KINDS; kind++) {
        is_delayed |= stands_out(kind);
        seconds += extra_of(kind);
        doubtful += kind->by_norm + kind->shared;
        unjudged += kind->unjudged;
    }
    seconds = is_delayed ? fmax(seconds, 0) : 0;
    return (struct iop_delay){ seconds, .is_estimate = doubtful > negligible * seconds,
                               .is_lower_bound = unjudged > negligible * seconds + least_felt };
}

static bool is_shared(const struct excess kinds[KINDS]) {
    return kinds[IOP_READ].shared + kinds[IOP_WRITE].shared + kinds[METADATA].shared > 0;
}

/* On a shared node a run has an even share of everybody's calls. The servers know how many were its
 * own. */
static double extra_by_calls(const struct excess *client, const struct excess *server) {
    return stands_out(client) && client->amount > 0
               ? extra_of(client) * server->amount / client->amount
               : 0;
}

void iop_delay_note_run(struct iop_delay_basis *basis, const struct iop_call_history *history) {
    struct excess client[KINDS] = { 0 }, server[KINDS] = { 0 };
    if (!basis->servers_know_jobs || !measure(history, IOP_CLIENT, basis, client) ||
        !is_shared(client))
        return;
    measure(history, IOP_SERVER, basis, server);
    for (size_t kind = 0; kind < KINDS; kind++) {
        basis->shared[kind].client += extra_of(&client[kind]);
        basis->shared[kind].server += extra_of(&server[kind]);
        basis->shared[kind].by_calls += extra_by_calls(&client[kind], &server[kind]);
    }
}

/* The run's delay on the servers, and its part of what the servers do not explain. */
static double delay_on_shared_nodes(const struct excess client[KINDS],
                                    const struct excess server[KINDS],
                                    const struct iop_delay_basis *basis) {
    double seconds = add_up(server).seconds;
    for (size_t kind = 0; kind < KINDS; kind++) {
        const struct iop_shared_excess *all = &basis->shared[kind];
        double rest = all->client - all->server;
        if (rest > explained * all->client && all->by_calls > 0)
            seconds += fmax(0, fmin(1, rest / all->by_calls)) *
                       extra_by_calls(&client[kind], &server[kind]);
    }
    return seconds;
}

/* Without the delay, each node's calls would have taken a time in proportion to their work. */
static double delay_of_worst_node(const struct iop_call_history *history,
                                  const struct iop_delay_basis *basis, double delay) {
    struct iop_node_period period = iop_call_history_nodes(history, &basis->bins);
    double seconds = 0, work = 0, worst = 0;
    IOP_EACH (node, period.nodes) {
        seconds += node->microseconds / 1e6;
        work += node->work;
    }
    IOP_EACH (node, period.nodes)
        worst = fmax(worst, node->microseconds / 1e6 - (seconds - delay) * node->work / work);
    free(period.nodes.item);
    return work > 0 ? fmin(worst, delay) : delay;
}

static double overlap_of(const struct iop_run_facts *run, const struct iop_delay_basis *basis) {
    iop_time end = run->end == IOP_NO_TIME ? basis->end : IOP_MIN(run->end, basis->end);
    return iop_seconds(IOP_MAX(0, end - IOP_MAX(run->start, basis->start)));
}

/* Samples with job ids do not tell, since an idle job has none. */
static bool was_unheard(const struct iop_call_history *history, const struct iop_run_facts *run,
                        const struct iop_delay_basis *basis) {
    struct iop_class_sums sums[IOP_CALL_CLASSES];
    uint64_t classes = iop_call_history_sums(history, IOP_CLIENT, &basis->bins, sums);
    return classes & IOP_BIT(IOP_OBSERVED_CLASS) &&
           sums[IOP_OBSERVED_CLASS].calls.microseconds / 1e6 <
               (1 - negligible) * overlap_of(run, basis) * fmax(1, iop_count_as_real(run->nodes));
}

struct iop_delay iop_delay_of(const struct iop_call_history *history,
                              const struct iop_run_facts *run,
                              const struct iop_delay_basis *basis) {
    struct excess client[KINDS] = { 0 }, server[KINDS] = { 0 };
    bool has_client = measure(history, IOP_CLIENT, basis, client);
    if (!has_client || is_shared(client))
        measure(history, IOP_SERVER, basis, server);
    struct iop_delay delay = add_up(has_client ? client : server);
    if (is_shared(client) && basis->servers_know_jobs)
        delay =
            (struct iop_delay){ delay_on_shared_nodes(client, server, basis), .is_estimate = true };
    if (!has_client) {
        delay.lost_seconds = delay.seconds / fmax(1, iop_count_as_real(run->nodes));
        delay.is_lower_bound |= delay.seconds > 0;
        delay.is_estimate = false;
    } else if (delay.seconds > 0) {
        delay.lost_seconds = delay_of_worst_node(history, basis, delay.seconds);
    }
    delay.is_lower_bound |= was_unheard(history, run, basis);
    double overlap = overlap_of(run, basis);
    delay.lost_seconds = fmin(delay.lost_seconds, overlap);
    if (delay.lost_seconds < fmin(fmax(felt_share * overlap, least_felt), surely_felt))
        delay = (struct iop_delay){ .is_lower_bound = delay.is_lower_bound && overlap > 0 };
    return delay;
}
