#include "tools/tracer/mpi/wrap.h"

enum { UNSUPPORTED = 52 }; /* an error in every MPI */

/* Another tool, or MPI itself, may call one of these from another. */
static _Thread_local bool is_inside;

int proceed(struct invocation *call) {
    const union argument *at = call->arguments;
    call->start = iop_tracer_now();
    errno = call->error;
    int rc =
        call->next(at[0].value, at[1].value, at[2].value, at[3].value, at[4].value, at[5].value);
    call->error = errno;
    call->end = iop_tracer_now();
    return rc;
}

int dispatch(void *_Atomic *next, const char *symbol, handler handle, struct invocation *call) {
    int rc = UNSUPPORTED;
    call->error = errno;
    if (!*next)
        *next = mpi_find(symbol);
    call->next = *next;
    if (call->next && is_inside) {
        rc = proceed(call);
    } else if (call->next) {
        is_inside = true;
        bool is_known = mpi_is_known();
        rc = is_known ? handle(call) : proceed(call);
        if (!is_known)
            iop_tracer_lose();
        is_inside = false;
    }
    errno = call->error;
    return rc;
}
