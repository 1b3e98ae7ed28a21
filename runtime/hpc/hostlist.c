#include "runtime/hpc/hostlist.h"

#include "runtime/base/scan.h"

#include <inttypes.h>
#include <stdio.h>

enum { MOST_BRACKETS = 8 };

struct expansion {
    struct iop_names *names; /* NULL while only checking, so that a refused list interns nothing */
    struct iop_hosts *hosts;
    size_t count;
    char name[IOP_NAME_LIMIT + 24];
};

/* Completes the `length` bytes of name with pattern[0..end), in every way. Returns why not. */
static const char *expand(struct expansion *state, size_t length, const char *pattern,
                          const char *end) {
    for (; pattern < end && *pattern != '[' && length <= IOP_NAME_LIMIT; pattern++) {
        if (*pattern == ']')
            return "a bracket is not opened";
        state->name[length++] = *pattern;
    }
    if (length > IOP_NAME_LIMIT)
        return "a name is longer than 255 bytes";
    if (pattern == end) {
        if (state->names)
            *IOP_PUSH(*state->hosts) = iop_intern(state->names, state->name, length);
        return ++state->count > IOP_HOSTLIST_LIMIT ? "it has more than 500000 hosts" : NULL;
    }
    const char *close = memchr(pattern, ']', (size_t)(end - pattern));
    if (!close)
        return "a bracket is not closed";
    while (pattern < close) {
        uint64_t first = 0, last = 0;
        const char *range = pattern + 1;
        pattern = iop_scan_digits(range, &first);
        int width = pattern ? (int)(pattern - range) : 0;
        last = first;
        if (pattern && *pattern == '-')
            pattern = iop_scan_digits(pattern + 1, &last);
        if (!pattern || (*pattern != ',' && pattern != close))
            return "brackets hold only numbers and ranges";
        if (last < first)
            return "a range runs backward";
        for (uint64_t number = first; number <= last; number++) {
            int digits = snprintf(state->name + length, sizeof state->name - length, "%0*" PRIu64,
                                  width, number);
            const char *problem = expand(state, length + (size_t)digits, close + 1, end);
            if (problem)
                return problem;
        }
    }
    return NULL;
}

static const char *expand_all(struct expansion *state, const char *list) {
    const char *problem = NULL;
    for (list += strspn(list, ", "); *list && !problem; list += strspn(list, ", ")) {
        const char *start = list;
        size_t brackets = 0;
        for (bool inside = false; *list && (inside || !strchr(", ", *list)); list++) {
            inside = *list == '[' || (inside && *list != ']');
            brackets += *list == '[';
        }
        problem = brackets > MOST_BRACKETS ? "a name has more than 8 pairs of brackets"
                                           : expand(state, 0, start, list);
    }
    return problem;
}

int iop_expand_hostlist(const char *list, struct iop_names *names, struct iop_hosts *hosts,
                        struct iop_error *err) {
    hosts->count = 0;
    IOP_EXTEND(*hosts, 0);
    if (strcasecmp(list, "None assigned") == 0 || strcmp(list, "(null)") == 0)
        return 0;
    const char *problem = expand_all(&(struct expansion){ 0 }, list);
    if (problem)
        return iop_fail(err, "bad host list \"%.80s\": %s", list, problem);
    expand_all(&(struct expansion){ .names = names, .hosts = hosts }, list);
    return 0;
}

int iop_hostlist_to_set(const char *list, struct iop_map *set, struct iop_error *err) {
    struct iop_names *names = iop_names_create();
    struct iop_hosts hosts = { 0 };
    int rc = iop_expand_hostlist(list, names, &hosts, err);
    for (size_t i = 0; set && i < hosts.count; i++)
        iop_map_put(set, hosts.item[i]->text, hosts.item[i]->length, set);
    free(hosts.item);
    iop_names_destroy(names);
    return rc;
}
