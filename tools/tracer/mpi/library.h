/* Finds the program's MPI library. That is done at run time and without mpi.h, so that one build
 * serves MPICH, those derived from it, and Open MPI, and is harmless in a program with any
 * other. */
#ifndef IOP_TOOLS_TRACER_MPI_LIBRARY_H
#define IOP_TOOLS_TRACER_MPI_LIBRARY_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* An argument of any type. A handle is an int in MPICH, and a pointer in Open MPI. */
typedef intptr_t word;

/* Room for a handle that the library writes, or for an MPI_Status. */
union room {
    int narrow;
    word wide;
    char status[64];
};

/* Constants on which the two agree. */
enum { MODE_CREATE = 1, MODE_SEQUENTIAL = 256, DISPLACEMENT_CURRENT = -54278278 };

/* clang-format off */
#define MPI_FUNCTIONS(X)                                                    \
    X(Allgather, (const void *, int, word, void *, int, word, word))        \
    X(Barrier, (word))                                                      \
    X(Comm_free, (union room *))                                            \
    X(Comm_create_group, (word, word, int, union room *))                   \
    X(Comm_rank, (word, int *))                                             \
    X(Comm_size, (word, int *))                                             \
    X(File_get_byte_offset, (word, int64_t, int64_t *))                     \
    X(File_get_group, (word, union room *))                                 \
    X(File_get_position, (word, int64_t *))                                 \
    X(File_get_position_shared, (word, int64_t *))                          \
    X(Get_elements_x, (word, word, int64_t *))                              \
    X(Group_free, (union room *))                                           \
    X(Initialized, (int *))                                                 \
    X(Type_free, (void *))                                                  \
    X(Type_get_contents, (word, int, int, int, int *, int64_t *, void *))   \
    X(Type_get_envelope, (word, int *, int *, int *, int *))                \
    X(Type_get_extent_x, (word, int64_t *, int64_t *))                      \
    X(Type_size_x, (word, int64_t *))
/* clang-format on */

struct mpi {
    bool is_open_mpi;
    size_t handle_size;
    word world, byte, ignored_status;
    int first_combiner; /* MPI_COMBINER_NAMED, from which the others follow in one order */
    int order_c, distribute_block, distribute_cyclic;
#define DECLARE(name, parameters) int(*name) parameters; /* NOLINT(bugprone-macro-parentheses) */
    MPI_FUNCTIONS(DECLARE)
    /* These came with MPI 4, and may be NULL. */
    int (*Type_get_envelope_c)(word, int64_t *, int64_t *, int64_t *, int64_t *, int *);
    int (*Type_get_contents_c)(word, int64_t, int64_t, int64_t, int64_t, int *, int64_t *,
                               int64_t *, void *);
};

/* Valid once mpi_is_known has said so. */
extern struct mpi mpi;

bool mpi_is_known(void);

/* The function that this library's own of that name hides, or NULL. */
void *mpi_find(const char *name);

static inline word handle_at(const void *handles, size_t index) {
    return mpi.is_open_mpi ? ((const word *)handles)[index] : ((const int *)handles)[index];
}

#endif
