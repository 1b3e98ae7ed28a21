/* Makes threads on this node the workers of a probe that no MPI launcher started. */
#include "runtime/base/memory.h"
#include "tools/probe/workers.h"

#include <pthread.h>

struct crew {
    iop_team_work work;
    void *context;
    pthread_mutex_t gate; /* locked until it is known whether all threads could be started */
    bool is_complete;
    pthread_barrier_t barrier;
    struct member {
        struct iop_team team;
        pthread_t thread;
        int64_t value;
    } *members;
};

static int64_t combine(const struct iop_team *team, enum iop_combination how, int64_t value) {
    struct crew *crew = team->context;
    crew->members[team->rank].value = value;
    pthread_barrier_wait(&crew->barrier);
    int64_t result = crew->members[0].value;
    for (size_t i = 1; i < team->size; i++)
        result = how == IOP_TEAM_SUM ? result + crew->members[i].value
                                     : IOP_MAX(result, crew->members[i].value);
    pthread_barrier_wait(&crew->barrier);
    return result;
}

static void *take_part(void *argument) {
    const struct iop_team *team = argument;
    struct crew *crew = team->context;
    pthread_mutex_lock(&crew->gate);
    pthread_mutex_unlock(&crew->gate);
    if (crew->is_complete)
        crew->work(team, crew->context);
    return NULL;
}

int iop_work_in_threads(uint64_t count, iop_team_work work, void *context, struct iop_error *err) {
    struct crew crew = { work, context, PTHREAD_MUTEX_INITIALIZER,
                         .members = iop_alloc(count * sizeof *crew.members) };
    size_t started = 1;
    int cause = 0;
    for (size_t i = 0; i < count; i++)
        crew.members[i].team = (struct iop_team){ i, count, 1, combine, &crew };
    pthread_barrier_init(&crew.barrier, NULL, (unsigned)count);
    pthread_mutex_lock(&crew.gate);
    while (started < count && (cause = pthread_create(&crew.members[started].thread, NULL,
                                                      take_part, &crew.members[started].team)) == 0)
        started++;
    crew.is_complete = started == count;
    pthread_mutex_unlock(&crew.gate);
    take_part(&crew.members[0].team);
    while (started > 1)
        pthread_join(crew.members[--started].thread, NULL);
    pthread_barrier_destroy(&crew.barrier);
    free(crew.members);
    return cause ? iop_fail(err, "cannot start a thread: %s", strerror(cause)) : 0;
}
