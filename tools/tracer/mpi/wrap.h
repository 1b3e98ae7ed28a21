/* Has what each wrapper needs to stand in for a function of MPI. */
#ifndef IOP_TOOLS_TRACER_MPI_WRAP_H
#define IOP_TOOLS_TRACER_MPI_WRAP_H

#include "tools/tracer/mpi/library.h"
#include "tools/tracer/recorder.h"

#include <errno.h>

/* No function here has more arguments. They are in registers, so the spare ones do no harm. */
enum { MOST_ARGUMENTS = 6 };

union argument {
    word value;
    void *pointer;
};

struct invocation {
    const char *routine;
    int (*next)(word, word, word, word, word, word);
    union argument arguments[MOST_ARGUMENTS];
    unsigned form;
    iop_time start, end;
    int error; /* errno */
};

typedef int (*handler)(struct invocation *call);

int dispatch(void *_Atomic *next, const char *symbol, handler handle, struct invocation *call);

/* Makes the call itself, and notes its times. */
int proceed(struct invocation *call);

#define WRAP_SYMBOL(symbol, name, handle, how)                                                \
    IOP_EXPORT int symbol(word a, word b, word c, word d, word e, word f);                    \
    int symbol(word a, word b, word c, word d, word e, word f) {                              \
        static void *_Atomic next;                                                            \
        struct invocation call = { .routine = (name),                                         \
                                   .arguments = { { a }, { b }, { c }, { d }, { e }, { f } }, \
                                   .form = (how) };                                           \
        return dispatch(&next, #symbol, handle, &call);                                       \
    }

/* The bindings for Fortran call the names with a P. */
#define WRAP(name, handle, form)                                  \
    WRAP_SYMBOL(MPI_File_##name, "MPI_File_" #name, handle, form) \
    WRAP_SYMBOL(PMPI_File_##name, "MPI_File_" #name, handle, form)

#endif
