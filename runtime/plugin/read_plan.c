#include "runtime/plugin/read_plan.h"

#include "schemas/formats/buffer.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

void iop_plan_files(struct iop_plan *plan, const char *pattern, enum iop_absence absence) {
    struct iop_buffer whole = { 0 };
    for (const char *at = plan->root; *at; at++) {
        if (strchr("*?[{\\", *at))
            iop_buffer_putc(&whole, '\\');
        iop_buffer_putc(&whole, *at);
    }
    iop_buffer_puts(&whole, pattern);
    *IOP_PUSH(plan->steps) =
        (struct iop_plan_step){ .pattern = iop_buffer_text(&whole), .absence = absence };
}

void iop_plan_ignore(struct iop_plan *plan, bool (*ignores)(const char *name)) {
    plan->steps.item[plan->steps.count - 1].ignores = ignores;
}

static char **copy_texts(const char *const *texts) {
    size_t count = 0;
    while (texts && texts[count])
        count++;
    char **copies = iop_alloc((count + 1) * sizeof *copies);
    for (size_t i = 0; i < count; i++)
        copies[i] = iop_strdup(texts[i]);
    return copies;
}

void iop_plan_program(struct iop_plan *plan, const char *label, const char *const *arguments,
                      const char *const *environment, const char *request) {
    *IOP_PUSH(plan->steps) = (struct iop_plan_step){ .label = iop_strdup(label),
                                                     .request = iop_strdup(request),
                                                     .arguments = copy_texts(arguments),
                                                     .environment = copy_texts(environment) };
}

void iop_plan_function(struct iop_plan *plan, const char *label,
                       int (*function)(struct iop_error *err)) {
    *IOP_PUSH(plan->steps) = (struct iop_plan_step){ function, .label = iop_strdup(label) };
}

static void free_texts(char **texts) {
    for (char **text = texts; text && *text; text++)
        free(*text);
    free(texts);
}

void iop_plan_free(struct iop_plan *plan) {
    IOP_EACH (step, plan->steps) {
        free(step->pattern);
        free(step->label);
        free(step->request);
        free_texts(step->arguments);
        free_texts(step->environment);
    }
    free(plan->steps.item);
    *plan = (struct iop_plan){ 0 };
}

/* Not with access(), which leaves out the capability that lets a service into debugfs. */
int iop_locate_file(const char *root, const char *path, struct iop_error *err) {
    char *whole = iop_format("%s%s", root, path);
    int rc =
        stat(whole, &(struct stat){ 0 }) == 0 ? 0 : iop_fail(err, "%s: %s", whole, strerror(errno));
    free(whole);
    return rc;
}

static char *if_program(char *path) {
    if (access(path, X_OK) == 0)
        return path;
    free(path);
    return NULL;
}

char *iop_locate_program(const char *given, const char *name, const char *root,
                         const char *folder) {
    if (given)
        return iop_strdup(given);
    char *found = folder ? if_program(iop_format("%s%s/%s", root, folder, name)) : NULL;
    for (const char *path = getenv("PATH"); !found && path && *path; path += *path == ':') {
        size_t length = strcspn(path, ":");
        found = length ? if_program(iop_format("%.*s/%s", (int)length, path, name)) : NULL;
        path += length;
    }
    return found;
}
