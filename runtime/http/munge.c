#include "runtime/http/munge.h"

#include "runtime/base/memory.h"

#include <dlfcn.h>
#include <pthread.h>

static const char purpose[] = "iopulse serve";

enum { MUNGE_OPT_SOCKET = 8 };

/* The interface of libmunge.so.2. */
static struct {
    void *(*ctx_create)(void);
    void (*ctx_destroy)(void *context);
    int (*ctx_set)(void *context, int option, ...);
    const char *(*ctx_strerror)(void *context);
    int (*encode)(char **credential, void *context, const void *payload, int size);
    int (*decode)(const char *credential, void *context, void **payload, int *size, uid_t *uid,
                  gid_t *gid);
    struct iop_error failure;
} munge;

static void load_library(void) {
    void *library = dlopen("libmunge.so.2", RTLD_NOW | RTLD_LOCAL);
    bool is_whole = library;
#define FIND(name) is_whole = is_whole && (*(void **)&munge.name = dlsym(library, "munge_" #name))
    FIND(ctx_create);
    FIND(ctx_destroy);
    FIND(ctx_set);
    FIND(ctx_strerror);
    FIND(encode);
    FIND(decode);
    if (!is_whole)
        iop_error_set(&munge.failure, "MUNGE is not installed: %s", dlerror());
}

static void *create_context(const char *socket, struct iop_error *err) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load_library);
    if (*munge.failure.text) {
        *err = munge.failure;
        return NULL;
    }
    void *context = munge.ctx_create();
    if (context && (!socket || munge.ctx_set(context, MUNGE_OPT_SOCKET, socket) == 0))
        return context;
    iop_error_set(err, "cannot set up MUNGE");
    if (context)
        munge.ctx_destroy(context);
    return NULL;
}

char *iop_munge_encode(const char *socket, struct iop_error *err) {
    char *credential = NULL;
    void *context = create_context(socket, err);
    if (!context)
        return NULL;
    if (munge.encode(&credential, context, purpose, (int)strlen(purpose)) != 0)
        iop_error_set(err, "MUNGE: %s", munge.ctx_strerror(context));
    munge.ctx_destroy(context);
    return credential;
}

int iop_munge_decode(const char *socket, const char *credential, uid_t *uid,
                     struct iop_error *err) {
    void *payload = NULL, *context = create_context(socket, err);
    int size = 0, rc = 0;
    if (!context)
        return -1;
    if (munge.decode(credential, context, &payload, &size, uid, NULL) != 0)
        rc = iop_fail(err, "MUNGE: %s", munge.ctx_strerror(context));
    else if (size != (int)strlen(purpose) || memcmp(payload, purpose, strlen(purpose)) != 0)
        rc = iop_fail(err, "it was made for another service");
    free(payload);
    munge.ctx_destroy(context);
    return rc;
}
