#include "runtime/consume/sink_runner.h"

#include "runtime/base/calendar.h"
#include "runtime/consume/sink_feed.h"
#include "runtime/system/signals.h"

#include <pthread.h>

#define FIRST_PAUSE (IOP_SECOND / 5)
#define LONGEST_PAUSE (10 * IOP_SECOND)
/* When someone waits for the end, a sink gets only so many more tries. */
enum { LAST_TRIES = 4 };

struct worker {
    struct iop_sink_runner *sink_runner;
    struct iop_sink_instance *sink_instance;
    pthread_t thread;
    int status;
    struct iop_error err;
};

struct iop_sink_runner {
    const struct iop_config *config;
    _Atomic enum iop_sink_order order;
    IOP_VECTOR(struct worker) workers;
};

static void pause_for(const struct iop_sink_runner *sink_runner, iop_time pause) {
    for (iop_time end = iop_steady_clock() + pause;
         iop_steady_clock() < end && sink_runner->order != IOP_SINK_STOP && !iop_stop_requested();)
        iop_sleep(IOP_SECOND / 20);
}

static void *work(void *context) {
    struct worker *worker = context;
    struct iop_sink_runner *sink_runner = worker->sink_runner;
    struct iop_sink_instance *sink_instance = worker->sink_instance;
    struct iop_repeated_error trouble = { 0 };
    iop_time pause = 0;
    for (int tries = LAST_TRIES;; tries -= sink_runner->order == IOP_SINK_READ_TO_END) {
        worker->status =
            sink_instance->self ? 0 : iop_sink_instance_open(sink_instance, &worker->err);
        if (worker->status == 0)
            worker->status = iop_feed_sink(sink_instance, sink_runner->config, &sink_runner->order,
                                           &trouble, &worker->err);
        if (!sink_instance->config &&
            *sink_instance->failure.text) /* nobody reads standard output any more */
            iop_request_stop();
        if (worker->status == 0 || tries == 0 || sink_instance->stuck_since ||
            sink_runner->order == IOP_SINK_STOP || iop_stop_requested())
            return NULL;
        iop_sink_instance_close(sink_instance);
        pause = *trouble.last.text ? IOP_MIN(2 * pause, LONGEST_PAUSE) : FIRST_PAUSE;
        iop_sink_instance_report(sink_instance, &trouble, worker->status, &worker->err);
        pause_for(sink_runner, pause);
    }
}

struct iop_sink_runner *iop_sink_runner_start(struct iop_sink_instances *sink_instances,
                                              const struct iop_config *config) {
    struct iop_sink_runner *sink_runner = iop_alloc(sizeof *sink_runner);
    sink_runner->config = config;
    IOP_EACH (sink_instance, *sink_instances)
        *IOP_PUSH(sink_runner->workers) =
            (struct worker){ .sink_runner = sink_runner, .sink_instance = sink_instance };
    IOP_EACH (worker, sink_runner->workers)
        if (pthread_create(&worker->thread, NULL, work, worker) != 0)
            iop_out_of_memory();
    return sink_runner;
}

int iop_sink_runner_stop(struct iop_sink_runner *sink_runner, bool read_to_end,
                         struct iop_error *err) {
    int rc = 0;
    sink_runner->order = read_to_end ? IOP_SINK_READ_TO_END : IOP_SINK_STOP;
    IOP_EACH (worker, sink_runner->workers) {
        pthread_join(worker->thread, NULL);
        if (worker->status != 0 && read_to_end)
            rc =
                iop_fail(err, "%s: %s", worker->sink_instance->sink->plugin.name, worker->err.text);
    }
    free(sink_runner->workers.item);
    free(sink_runner);
    return rc;
}
