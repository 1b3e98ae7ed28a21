#include "tools/tracer/mpi/files.h"

#include "runtime/base/memory.h"

#include <pthread.h>
#include <sys/stat.h>
#include <unistd.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct file *files;
static uint32_t file_count;

/* A name may begin with the kind of its file system, as in "lustre:/scratch/a". */
static const char *without_prefix(const char *name) {
    size_t length = strcspn(name, ":/");
    return name[length] == ':' && access(name, F_OK) != 0 ? name + length + 1 : name;
}

bool file_exists(const char *name) {
    return access(without_prefix(name), F_OK) == 0;
}

static struct file *find(word handle) {
    struct file *file = files;
    while (file && file->handle != handle)
        file = file->next;
    return file;
}

struct file *file_add(word handle, const char *name) {
    pthread_mutex_lock(&lock);
    struct file *closed = find(0), *file = closed ? closed : calloc(1, sizeof *file);
    if (file && !closed) {
        file->slot = iop_trace_slot(IOP_LAYER_MPIIO, file_count++);
        file->next = files;
        files = file;
    }
    if (file)
        *file = (struct file){ file->next, handle, file->slot, .unit = 1 };
    pthread_mutex_unlock(&lock);
    char *path = realpath(without_prefix(name), NULL);
    struct stat status;
    if (file && path && stat(path, &status) == 0)
        file->inode = status.st_ino;
    if (file)
        file->is_traced = iop_tracer_name_file(file->slot, path ? path : name);
    free(path);
    return file;
}

struct file *file_of(word handle) {
    pthread_mutex_lock(&lock);
    struct file *file = handle ? find(handle) : NULL;
    pthread_mutex_unlock(&lock);
    return file;
}

void file_remove(struct file *file) {
    free(file->view.blocks);
    pthread_mutex_lock(&lock);
    file->handle = 0;
    pthread_mutex_unlock(&lock);
}

void file_set_view(struct file *file, int64_t displacement, word element, word type) {
    mpi.Type_size_x(element, &file->unit);
    if (!file->is_traced)
        return;
    free(file->view.blocks);
    file->view = layout_of(type);
    if (displacement == DISPLACEMENT_CURRENT && file->view.count > 0) {
        file->view.has_failed |= mpi.File_get_byte_offset(file->handle, 0, &displacement) != 0;
        displacement -= file->view.blocks->offset;
    }
    file->displacement = displacement;
}

/* Goes through the copies of a view's type, which tile the file. */
struct file_walk {
    const struct layout *view;
    int64_t tile; /* its offset in the file */
    size_t block;
    int64_t skipped, left; /* of that block, and of the transfer */
};

static struct file_walk walk_from(const struct file *file, int64_t byte, int64_t size) {
    static struct block one_byte = { .size = 1 };
    static const struct layout all_bytes = { &one_byte, .count = 1, .size = 1, .extent = 1 };
    const struct layout *view = file->view.count ? &file->view : &all_bytes;
    size_t low = 0, high = view->count;
    int64_t within = byte % view->size;
    while (high - low > 1) {
        size_t middle = (low + high) / 2;
        *(view->blocks[middle].before <= within ? &low : &high) = middle;
    }
    return (struct file_walk){ view, file->displacement + byte / view->size * view->extent, low,
                               within - view->blocks[low].before, size };
}

static uint64_t offset_of(const struct file_walk *walk) {
    return (uint64_t)(walk->tile + walk->view->blocks[walk->block].offset + walk->skipped);
}

static int64_t offset_at(const struct file *file, int64_t position) {
    struct file_walk walk = walk_from(file, position * file->unit, 0);
    return (int64_t)offset_of(&walk);
}

/* A view's offsets rise with its positions. */
int64_t file_position_at(const struct file *file, int64_t offset, int64_t latest) {
    if (file->view.has_failed || latest < 0)
        return -1;
    int64_t low = 0, high = latest + 1;
    while (high - low > 1) {
        int64_t middle = low + (high - low) / 2;
        *(offset_at(file, middle) <= offset ? &low : &high) = middle;
    }
    return offset_at(file, low) == offset ? low : -1;
}

static bool next_stretch(void *context, struct iop_byte_range *stretch) {
    struct file_walk *walk = context;
    const struct layout *view = walk->view;
    *stretch = (struct iop_byte_range){ offset_of(walk), 0 };
    while (walk->left > 0 && offset_of(walk) == stretch->offset + stretch->size) {
        int64_t size = layout_is_dense(view)
                           ? walk->left
                           : IOP_MIN(walk->left, view->blocks[walk->block].size - walk->skipped);
        stretch->size += (uint64_t)size;
        walk->left -= size;
        walk->skipped = 0;
        walk->block = (walk->block + 1) % view->count;
        walk->tile += walk->block == 0 ? view->extent : 0;
    }
    return stretch->size > 0;
}

void file_record(const struct file *file, const struct transfer *transfer) {
    if (!file->is_traced)
        return;
    if (file->view.has_failed || transfer->position < 0) {
        iop_tracer_lose();
        return;
    }
    struct file_walk walk = walk_from(file, transfer->position * file->unit, transfer->size);
    struct iop_event event = transfer->event;
    event.slot = file->slot;
    next_stretch(&walk, &event.stretch);
    iop_tracer_record(&event, next_stretch, &walk);
}
