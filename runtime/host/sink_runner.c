#include "runtime/host/sink_runner.h"

#include "runtime/base/calendar.h"
#include "runtime/system/signals.h"
#include "runtime/system/thread.h"

#define FIRST_PAUSE (IOP_SECOND / 5)
#define LONGEST_PAUSE (10 * IOP_SECOND)
/* When someone waits for the end, a sink gets only so many more tries. */
enum { LAST_TRIES = 4 };

struct sink_worker {
    struct iop_sink_task task;
    const struct iop_sink_runner *runner;
    pthread_t thread;
    int status;
    struct iop_error err;
};

struct iop_sink_runner {
    iop_sink_feed feed;
    void *context;
    IOP_VECTOR(struct sink_worker) workers;
};

/* After a signal, the last try is not to wait for the pause. */
static void pause_for(const struct iop_sink_task *task, iop_time pause) {
    iop_time end = iop_steady_clock() + pause;
    while (iop_steady_clock() < end && task->order != IOP_SINK_STOP &&
           !(task->order == IOP_SINK_READ_TO_END && iop_stop_requested()))
        iop_sleep(IOP_SINK_PULSE);
}

static int try_once(struct sink_worker *worker) {
    struct iop_sink_instance *instance = worker->task.instance;
    instance->host.is_ending |= worker->task.order == IOP_SINK_READ_TO_END;
    if (!instance->self && iop_sink_instance_open(instance, &worker->err) != 0)
        return -1;
    return worker->runner->feed(worker->runner->context, &worker->task, &worker->err);
}

static void *work(void *context) {
    struct sink_worker *worker = context;
    struct iop_sink_task *task = &worker->task;
    struct iop_sink_instance *instance = task->instance;
    iop_time pause = 0;
    for (int tries = LAST_TRIES; (worker->status = try_once(worker)) != 0;
         tries -= task->order == IOP_SINK_READ_TO_END) {
        if (instance->is_stdout && *instance->failure.text) { /* its reader has gone */
            iop_request_stop();
            break;
        }
        if (tries == 0 || instance->stuck_since || task->order == IOP_SINK_STOP ||
            (instance->host.is_ending && iop_stop_requested()))
            break;
        iop_sink_instance_close(instance);
        pause = *task->trouble.last.text ? IOP_MIN(2 * pause, LONGEST_PAUSE) : 0;
        pause = IOP_MAX(pause, FIRST_PAUSE);
        iop_sink_instance_report(instance, &task->trouble, worker->status, &worker->err);
        pause_for(task, pause);
        if (task->order == IOP_SINK_STOP)
            break;
    }
    return NULL;
}

struct iop_sink_runner *iop_sink_runner_start(struct iop_sink_instances *instances,
                                              iop_sink_feed feed, void *context) {
    struct iop_sink_runner *runner = iop_alloc(sizeof *runner);
    runner->feed = feed;
    runner->context = context;
    IOP_EACH (instance, *instances)
        *IOP_PUSH(runner->workers) =
            (struct sink_worker){ .task.instance = instance, .runner = runner };
    IOP_EACH (worker, runner->workers)
        worker->thread = iop_thread_start(work, worker);
    return runner;
}

int iop_sink_runner_stop(struct iop_sink_runner *runner, enum iop_sink_order order,
                         struct iop_error *err) {
    int rc = 0;
    IOP_EACH (worker, runner->workers)
        worker->task.order = order;
    IOP_EACH (worker, runner->workers) {
        pthread_join(worker->thread, NULL);
        if (worker->status != 0 && order == IOP_SINK_READ_TO_END)
            rc =
                iop_fail(err, "%s: %s", worker->task.instance->sink->plugin.name, worker->err.text);
    }
    free(runner->workers.item);
    free(runner);
    return rc;
}
