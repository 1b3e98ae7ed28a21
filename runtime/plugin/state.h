/* Saving and loading state. One function describes a struct in both directions, so the two cannot
 * drift apart: each call here writes the value when saving, and sets it when loading.
 *
 * The form is a sequence of MessagePack scalars. A failed load sets `failed` and gives zeros from
 * then on; the caller then releases what it has. */
#ifndef IOP_RUNTIME_PLUGIN_STATE_H
#define IOP_RUNTIME_PLUGIN_STATE_H

#include "runtime/base/name_index.h"
#include "runtime/base/queue.h"
#include "runtime/base/sum.h"
#include "schemas/formats/buffer.h"
#include "schemas/records/results.h"

struct iop_state {
    bool loading, failed;
    bool is_copy;     /* within this process, so a name is saved as its address */
    unsigned version; /* of the part that is being saved or loaded */
    struct iop_buffer *out;
    const char *in;
    size_t size, offset;
    struct iop_names *names;
    void *zone;
    /* If set, it is called now and then while saving, to take bytes out of `out`. */
    void (*spill)(void *context);
    void *context;
};

struct iop_state iop_state_saver(struct iop_buffer *out);
struct iop_state iop_state_loader(const char *bytes, size_t size, struct iop_names *names);

/* Copies a struct into a zeroed one, by saving and loading it. */
void iop_state_copy(void (*persist)(void *item, struct iop_state *state), unsigned version,
                    void *from, void *to);

/* Ends a load. Returns whether all of it was read, and was right. */
bool iop_state_finish(struct iop_state *state);

/* Fails the load unless what was loaded makes sense. Returns whether the load is still good. */
static inline bool iop_state_require(struct iop_state *state, bool holds) {
    if (!holds)
        state->failed = true;
    return holds && !state->failed;
}

void iop_state_i64(struct iop_state *state, int64_t *value);
void iop_state_u64(struct iop_state *state, uint64_t *value);
void iop_state_u32(struct iop_state *state, uint32_t *value);
void iop_state_bool(struct iop_state *state, bool *value);
void iop_state_side(struct iop_state *state, enum iop_side *side);
void iop_state_reals(struct iop_state *state, double *values, size_t count);
void iop_state_sum(struct iop_state *state, struct iop_sum *sum);
void iop_state_counters(struct iop_state *state, struct iop_counters *counters);

/* Both take NULL. A loaded text belongs to the caller. */
void iop_state_text(struct iop_state *state, const char **text);
void iop_state_name(struct iop_state *state, const struct iop_name **name);

/* Replaces the contents when loading. */
void iop_state_buffer(struct iop_state *state, struct iop_buffer *buffer);

void iop_state_hosts(struct iop_state *state, struct iop_hosts *hosts);

/* Returns the number of its names. */
size_t iop_state_name_index(struct iop_state *state, struct iop_name_index *name_index);

/* Exactly as it is, because the order of equal keys follows from it. `persist` saves an item, or is
 * given NULL and loads one. It returns the item. */
void iop_state_queue(struct iop_state *state, struct iop_queue *queue,
                     void *(*persist)(void *context, void *item, struct iop_state *state),
                     void *context);

/* Saves `count` and returns it, or returns the one loaded. Items of a byte or more must follow. */
size_t iop_state_count(struct iop_state *state, size_t count);

/* Saves `present` and returns it, or returns the one loaded. */
bool iop_state_has(struct iop_state *state, bool present);

/* The length of a vector, which is given zeroed items when loading. Its items are left to do. */
#define IOP_STATE_LENGTH(state, vector) IOP_EXTEND(vector, iop_state_count(state, (vector).count))

/* A name index, and with it the length of the vector that it indexes. */
#define IOP_STATE_NAME_INDEX(state, name_index, vector) \
    IOP_EXTEND(vector, iop_state_name_index(state, &(name_index)))

#endif
