#include "runtime/processing/fs_limit.h"

enum { MOST_OF_A_REPORTER = 1024, MOST_OF_A_PARTITION = 4096 };

/* By then the processors have forgotten it too. */
#define GONE_AFTER (26 * IOP_HOUR)

struct iop_admitted {
    const struct iop_name *fs, *reporter; /* that told of it first */
    iop_time heard;
};

static void add(struct iop_admission *admission, struct iop_admitted admitted) {
    struct iop_admitted *copy = *IOP_PUSH(admission->all) = iop_alloc(sizeof *copy);
    *copy = admitted;
    iop_sparse_add(&admission->by_name, copy->fs->id, copy);
}

/* Returns how many of the rest the reporter has brought in. */
static size_t forget_gone(struct iop_admission *admission, const struct iop_name *reporter,
                          iop_time now) {
    size_t kept = 0, own = 0;
    IOP_EACH (admitted, admission->all) {
        if (now - (*admitted)->heard <= GONE_AFTER) {
            own += (*admitted)->reporter == reporter;
            admission->all.item[kept++] = *admitted;
        } else {
            iop_sparse_remove(&admission->by_name, (*admitted)->fs->id);
            free(*admitted);
        }
    }
    admission->all.count = kept;
    return own;
}

int iop_admit(struct iop_admission *admission, const struct iop_envelope *envelope,
              iop_time arrival, struct iop_error *err) {
    if (!envelope->fs || envelope->stream)
        return 0;
    struct iop_admitted *known = iop_sparse_get(&admission->by_name, envelope->fs->id);
    if (known) {
        known->heard = arrival;
        return 0;
    }
    bool is_own = forget_gone(admission, envelope->reporter, arrival) >= MOST_OF_A_REPORTER;
    if (is_own || admission->all.count >= MOST_OF_A_PARTITION)
        return iop_fail(err,
                        "%s reports the file system %s, but %s may have at most %d; give many "
                        "mounts one name with agent.rename",
                        envelope->reporter->text, envelope->fs->text,
                        is_own ? "in one partition a reporter" : "one partition",
                        is_own ? MOST_OF_A_REPORTER : MOST_OF_A_PARTITION);
    add(admission, (struct iop_admitted){ envelope->fs, envelope->reporter, arrival });
    return 0;
}

void iop_admission_persist(struct iop_admission *admission, struct iop_state *state) {
    size_t count = iop_state_count(state, admission->all.count);
    for (size_t i = 0; i < count; i++) {
        struct iop_admitted one =
            state->loading ? (struct iop_admitted){ 0 } : *admission->all.item[i];
        iop_state_name(state, &one.fs);
        iop_state_name(state, &one.reporter);
        iop_state_i64(state, &one.heard);
        if (state->loading &&
            iop_state_require(state, one.fs && !iop_sparse_get(&admission->by_name, one.fs->id)))
            add(admission, one);
    }
}

void iop_admission_free(struct iop_admission *admission) {
    IOP_EACH (admitted, admission->all)
        free(*admitted);
    free(admission->all.item);
    iop_sparse_free(&admission->by_name);
}
