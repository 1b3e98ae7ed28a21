#include "processors/load/subject.h"

enum { TEXTS = 8 };

static const char **text_at(const struct iop_who *who, size_t index) {
    static const size_t offsets[TEXTS] = {
        offsetof(struct iop_who, cluster), offsetof(struct iop_who, job),
        offsetof(struct iop_who, user),    offsetof(struct iop_who, host),
        offsetof(struct iop_who, program), offsetof(struct iop_who, alias),
        offsetof(struct iop_who, account), offsetof(struct iop_who, name),
    };
    void *place = (char *)who + offsets[index];
    return (const char **)place;
}

struct iop_load_subject *iop_subject_create(const char *key, const struct iop_who *who) {
    size_t size = strlen(key) + 1;
    for (size_t i = 0; i < TEXTS; i++)
        size += *text_at(who, i) ? strlen(*text_at(who, i)) + 1 : 0;
    struct iop_load_subject *subject = iop_alloc(sizeof *subject + size);
    char *next = stpcpy(subject->texts, key) + 1;
    subject->key = subject->texts;
    subject->who = *who;
    for (size_t i = 0; i < TEXTS; i++) {
        if (*text_at(who, i)) {
            *text_at(&subject->who, i) = next;
            next = stpcpy(next, *text_at(who, i)) + 1;
        }
    }
    return iop_subject_hold(subject);
}

struct iop_load_subject *iop_subject_intern(struct iop_map *index, const char *key,
                                            const struct iop_who *who) {
    size_t length = strlen(key);
    struct iop_load_subject *subject = iop_map_get(index, key, length);
    if (subject)
        return iop_subject_hold(subject);
    subject = iop_subject_create(key, who);
    subject->index = index;
    index->borrows_keys = true;
    iop_map_put(index, subject->key, length, subject);
    return subject;
}

void iop_subject_destroy(struct iop_load_subject *subject) {
    for (size_t i = 0; i < IOP_GROUPINGS; i++)
        iop_subject_release(subject->group[i]);
    if (subject->index)
        iop_map_remove(subject->index, subject->key, strlen(subject->key));
    free(subject);
}

void iop_subject_find_groups(struct iop_load_subject *subject, struct iop_load_groups *groups) {
    const struct iop_who *who = &subject->who;
    const char *keys[] = { who->user, who->account, who->program ? who->program : who->name };
    const struct iop_who named[] = { { .user = keys[IOP_BY_USER] },
                                     { .account = keys[IOP_BY_ACCOUNT] },
                                     { .program = keys[IOP_BY_PROGRAM] } };
    for (size_t i = 0; i < IOP_GROUPINGS; i++)
        if (keys[i])
            subject->group[i] = iop_subject_intern(&groups->by_key[i], keys[i], &named[i]);
    subject->knows_groups = true;
}

static void persist_who(const char **key, struct iop_who *who, struct iop_state *state) {
    iop_state_text(state, key);
    for (size_t i = 0; i < TEXTS; i++)
        iop_state_text(state, text_at(who, i));
    iop_state_i64(state, &who->start);
    iop_state_u32(state, &who->slot);
}

void iop_subject_save(struct iop_load_subject *subject, struct iop_state *state) {
    persist_who(&subject->key, &subject->who, state);
}

struct iop_load_subject *iop_subject_load(struct iop_state *state) {
    const char *key = NULL;
    struct iop_who who = { .start = IOP_NO_TIME };
    persist_who(&key, &who, state);
    struct iop_load_subject *subject =
        iop_state_require(state, key != NULL) ? iop_subject_create(key, &who) : NULL;
    free((char *)key);
    for (size_t i = 0; i < TEXTS; i++)
        free((char *)*text_at(&who, i));
    return subject;
}

void iop_load_groups_free(struct iop_load_groups *groups) {
    for (size_t i = 0; i < IOP_GROUPINGS; i++)
        iop_map_free(&groups->by_key[i]);
}
