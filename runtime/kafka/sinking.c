#include "runtime/kafka/sinking.h"

#include "runtime/kafka/sink_reader.h"
#include "runtime/util/calendar.h"
#include "runtime/util/signals.h"

#include <pthread.h>

#define FIRST_PAUSE (IOP_SECOND / 5)
#define LONGEST_PAUSE (10 * IOP_SECOND)
/* When someone waits for the end, a sink gets only so many more tries. */
enum { LAST_TRIES = 4 };

struct worker {
    struct iop_sinking *sinking;
    struct iop_outlet *outlet;
    pthread_t thread;
    int status;
    struct iop_error err;
};

struct iop_sinking {
    const struct iop_config *config;
    _Atomic enum iop_sink_order order;
    IOP_VECTOR(struct worker) workers;
};

static void pause_for(const struct iop_sinking *sinking, iop_time pause) {
    for (iop_time end = iop_steady_clock() + pause;
         iop_steady_clock() < end && sinking->order != IOP_SINK_STOP && !iop_stop_requested();)
        iop_sleep(IOP_SECOND / 20);
}

static void *work(void *context) {
    struct worker *worker = context;
    struct iop_sinking *sinking = worker->sinking;
    struct iop_outlet *outlet = worker->outlet;
    struct iop_trouble trouble = { 0 };
    iop_time pause = 0;
    for (int tries = LAST_TRIES;; tries -= sinking->order == IOP_SINK_READ_TO_END) {
        worker->status = outlet->self ? 0 : iop_outlet_open(outlet, &worker->err);
        if (worker->status == 0)
            worker->status =
                iop_feed_sink(outlet, sinking->config, &sinking->order, &trouble, &worker->err);
        if (!outlet->config && *outlet->failure.text) /* nobody reads standard output any more */
            iop_request_stop();
        if (worker->status == 0 || tries == 0 || outlet->stuck_since ||
            sinking->order == IOP_SINK_STOP || iop_stop_requested())
            return NULL;
        iop_outlet_close(outlet);
        pause = *trouble.last.text ? IOP_MIN(2 * pause, LONGEST_PAUSE) : FIRST_PAUSE;
        iop_outlet_report(outlet, &trouble, worker->status, &worker->err);
        pause_for(sinking, pause);
    }
}

struct iop_sinking *iop_sinking_start(struct iop_outlets *outlets,
                                      const struct iop_config *config) {
    struct iop_sinking *sinking = iop_alloc(sizeof *sinking);
    sinking->config = config;
    IOP_EACH (outlet, *outlets)
        *IOP_PUSH(sinking->workers) = (struct worker){ .sinking = sinking, .outlet = outlet };
    IOP_EACH (worker, sinking->workers)
        if (pthread_create(&worker->thread, NULL, work, worker) != 0)
            iop_out_of_memory();
    return sinking;
}

int iop_sinking_stop(struct iop_sinking *sinking, bool read_to_end, struct iop_error *err) {
    int rc = 0;
    sinking->order = read_to_end ? IOP_SINK_READ_TO_END : IOP_SINK_STOP;
    IOP_EACH (worker, sinking->workers) {
        pthread_join(worker->thread, NULL);
        if (worker->status != 0 && read_to_end)
            rc = iop_fail(err, "%s: %s", worker->outlet->sink->plugin.name, worker->err.text);
    }
    free(sinking->workers.item);
    free(sinking);
    return rc;
}
