/* MPI programs to be traced, with four ranks.
 *
 * "forms" makes each kind of call, and uses each kind of view, in a region of its own. What it
 * writes to "written" says who wrote it. "source" has each int's own number, and the program
 * prints those that it read. So where each call went is known without the tracer.
 * "race" does the same with many calls at the shared pointer. */
#include <assert.h>
#include <mpi.h>
#include <stdio.h>
#include <string.h>

enum { COUNT = 11, REGION = 4096, FORMS = 14, RANKS = 4, TURNS = 200 };

static int rank, region, data[COUNT];

#define TRANSFER(verb)                                                                \
    static void verb##_by(int form, MPI_File file) {                                  \
        MPI_Request request = MPI_REQUEST_NULL;                                       \
        MPI_Status status, *none = MPI_STATUS_IGNORE;                                 \
        MPI_Offset at = rank * COUNT + 2;                                             \
        int rc = form == 0   ? MPI_File_##verb##_at(file, at, ALL, none)              \
                 : form == 1 ? MPI_File_##verb##_at_all(file, at, ALL, &status)       \
                 : form == 2 ? MPI_File_i##verb##_at(file, at, ALL, &request)         \
                 : form == 3 ? MPI_File_i##verb##_at_all(file, at, ALL, &request)     \
                 : form == 4 ? MPI_File_##verb##_at_all_begin(file, at, ALL) ||       \
                                   MPI_File_##verb##_at_all_end(file, data, none)     \
                 : form == 5 ? MPI_File_##verb##_shared(file, ALL, none)              \
                 : form == 6 ? MPI_File_i##verb##_shared(file, ALL, &request)         \
                 : form == 7 ? MPI_File_##verb##_ordered(file, ALL, &status)          \
                 : form == 8 ? MPI_File_##verb##_ordered_begin(file, ALL) ||          \
                                   MPI_File_##verb##_ordered_end(file, data, &status) \
                             : MPI_File_seek(file, at, MPI_SEEK_SET);                 \
        rc |= form == 9    ? MPI_File_##verb(file, ALL, none)                         \
              : form == 10 ? MPI_File_##verb##_all(file, ALL, none)                   \
              : form == 11 ? MPI_File_i##verb(file, ALL, &request)                    \
              : form == 12 ? MPI_File_i##verb##_all(file, ALL, &request)              \
              : form == 13 ? MPI_File_##verb##_all_begin(file, ALL) ||                \
                                 MPI_File_##verb##_all_end(file, data, &status)       \
                           : 0;                                                       \
        assert(rc == 0 && MPI_Wait(&request, none) == 0);                             \
    }
#define ALL data, COUNT, MPI_INT

TRANSFER(read)
TRANSFER(write)

static void use(MPI_File files[2], MPI_Datatype view, int form, int turns) {
    MPI_Type_commit(&view);
    for (int i = 0; i < 2; i++)
        MPI_File_set_view(files[i], (MPI_Offset)region * REGION + 8, MPI_INT, view, "native",
                          MPI_INFO_NULL);
    MPI_Type_free(&view);
    for (int turn = 0; turn < turns; turn++, region++) {
        for (int i = 0; i < COUNT; i++)
            data[i] = 1 + rank;
        write_by(form, files[0]);
        read_by(form, files[1]);
        for (int i = 0; i < COUNT; i++)
            printf("%d\n", data[i]);
    }
}

static void use_views(MPI_File files[2]) {
    MPI_Datatype view, inner;
    int lengths[] = { 2, 0, 3 }, places[] = { 1, 4, 6 };
    MPI_Aint bytes[] = { 4, 32, 64 };
#define USE(how, ...) (MPI_Type_##how(__VA_ARGS__, &view), use(files, view, 0, 1))
    MPI_Type_vector(2, 1, 2, MPI_INT, &inner);
    USE(contiguous, 3, inner);
    USE(dup, inner);
    USE(create_hvector, 2, 2, 40, inner);
    USE(indexed, 3, lengths, places, MPI_INT);
    USE(create_hindexed, 3, lengths, bytes, MPI_INT);
    USE(create_indexed_block, 3, 2, places, MPI_INT);
    USE(create_hindexed_block, 3, 2, bytes, MPI_INT);
    USE(create_struct, 3, ((int[]){ 2, 1, 3 }), bytes, ((MPI_Datatype[]){ inner, inner, MPI_INT }));
    USE(create_resized, inner, 0, 20);
    int sizes[] = { 5, 7, 3 }, parts[] = { 2, 3, 2 }, starts[] = { 1, 2, 0 };
    int kinds[] = { MPI_DISTRIBUTE_BLOCK, MPI_DISTRIBUTE_CYCLIC, MPI_DISTRIBUTE_NONE };
    int runs[] = { MPI_DISTRIBUTE_DFLT_DARG, 2, MPI_DISTRIBUTE_DFLT_DARG }, grid[] = { 2, 2, 1 };
    for (int i = 0; i < 2; i++) {
        int order = i ? MPI_ORDER_C : MPI_ORDER_FORTRAN;
        USE(create_subarray, 3, sizes, parts, starts, order, MPI_INT);
        USE(create_darray, RANKS, rank, 3, sizes, kinds, runs, grid, order, MPI_INT);
    }
    MPI_Type_free(&inner);
}

/* The ranks take the shared pointer from one another, as fast as they can. */
static void race(MPI_File files[2]) {
    MPI_Datatype view;
    for (int form = 5; form <= 6; form++) {
        MPI_Type_vector(2, 3, 5, MPI_INT, &view);
        use(files, view, form, TURNS);
    }
}

static void use_all(MPI_File files[2]) {
    MPI_Datatype view;
    for (int form = 0; form < FORMS; form++) {
        MPI_Type_vector(2, 3, 5, MPI_INT, &view);
        use(files, view, form, 1);
    }
    use_views(files);
}

static void with_files(void (*work)(MPI_File files[2])) {
    MPI_File files[2];
    char name[16];
    snprintf(name, sizeof name, "read-%d", rank);
    assert(freopen(name, "w", stdout));
    MPI_File_open(MPI_COMM_WORLD, "written", MPI_MODE_RDWR | MPI_MODE_CREATE, MPI_INFO_NULL, files);
    MPI_File_open(MPI_COMM_WORLD, "source", MPI_MODE_RDONLY, MPI_INFO_NULL, files + 1);
    /* Beyond a file's end, Open MPI fills the holes of a view with whatever is in its memory. */
    MPI_Offset size = 0;
    MPI_File_get_size(files[1], &size);
    MPI_File_set_size(files[0], size);
    work(files);
    MPI_File_close(files);
    MPI_File_close(files + 1);
}

/* Each rank is strided, and together they are contiguous. */
static void interleaved(void) {
    static char block[65536];
    MPI_File file;
    MPI_File_open(MPI_COMM_WORLD, "common", MPI_MODE_RDWR | MPI_MODE_CREATE, MPI_INFO_NULL, &file);
    for (MPI_Offset i = 0; i < 32; i++)
        MPI_File_write_at(file, (i * RANKS + rank) * (MPI_Offset)sizeof block, block, sizeof block,
                          MPI_BYTE, MPI_STATUS_IGNORE);
    MPI_File_close(&file);
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (strcmp(argv[1], "interleaved") == 0)
        interleaved();
    else
        with_files(strcmp(argv[1], "race") == 0 ? race : use_all);
    return MPI_Finalize();
}
