#include "tools/tracer/mpi/library.h"

#include <dlfcn.h>
#include <link.h>
#include <pthread.h>
#include <string.h>

struct mpi mpi;
static bool is_known;

struct library_search {
    size_t skipped;
    const char *path;
};

static int note_path(struct dl_phdr_info *object, size_t size, void *context) {
    struct library_search *search = context;
    (void)size;
    search->path = object->dlpi_name;
    return search->skipped-- == 0;
}

static bool is_own(const void *address) {
    Dl_info own, other;
    return dladdr(&mpi, &own) && dladdr(address, &other) && own.dli_fbase == other.dli_fbase;
}

/* Python and the like load MPI privately, where only its own handle shows it. */
void *mpi_find(const char *name) {
    void *found = dlsym(RTLD_NEXT, name);
    for (size_t i = 0; !found; i++) {
        struct library_search search = { i, NULL };
        if (!dl_iterate_phdr(note_path, &search))
            break;
        void *object = *search.path ? dlopen(search.path, RTLD_LAZY | RTLD_NOLOAD) : NULL;
        found = object ? dlsym(object, name) : NULL;
        found = found && is_own(found) ? NULL : found;
        if (object && !found)
            dlclose(object);
    }
    dlerror();
    return found;
}

/* A program has copies of the objects that it names, and those are the ones in use. */
static word object_named(const char *name) {
    void *found = dlsym(RTLD_DEFAULT, name);
    return (word)(found ? found : mpi_find(name));
}

/* The standard ABI of MPI 5 has other constants, even where MPICH provides it. */
static bool is_mpich(void) {
    static const char *const marks[] = { "MPICH", "MVAPICH", "Intel(R) MPI", "ParaStation" };
    static char version[8192];
    int (*get_version)(char *, int *) = mpi_find("PMPI_Get_library_version");
    Dl_info object;
    if (!get_version || get_version(version, &(int){ 0 }) != 0 || !dladdr(get_version, &object) ||
        strstr(object.dli_fname, "libmpi_abi"))
        return false;
    for (size_t i = 0; i < sizeof marks / sizeof *marks; i++)
        if (strstr(version, marks[i]))
            return true;
    return false;
}

static void recognise(void) {
    word world = object_named("ompi_mpi_comm_world");
    if (world)
        mpi = (struct mpi){ .is_open_mpi = true,
                            .handle_size = sizeof(word),
                            .world = world,
                            .byte = object_named("ompi_mpi_byte"),
                            .distribute_cyclic = 1 };
    else if (is_mpich())
        mpi = (struct mpi){ .handle_size = sizeof(int),
                            .world = 0x44000000,
                            .byte = 0x4c00010d,
                            .ignored_status = 1,
                            .first_combiner = 1,
                            .order_c = 56,
                            .distribute_block = 121,
                            .distribute_cyclic = 122 };
    is_known = mpi.byte;
#define FIND(name, parameters) is_known &= (mpi.name = mpi_find("PMPI_" #name)) != NULL;
    MPI_FUNCTIONS(FIND)
    mpi.Type_get_envelope_c = mpi_find("PMPI_Type_get_envelope_c");
    mpi.Type_get_contents_c = mpi_find("PMPI_Type_get_contents_c");
}

bool mpi_is_known(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, recognise);
    return is_known;
}
