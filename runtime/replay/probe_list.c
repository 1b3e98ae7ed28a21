#include "runtime/replay/probe_list.h"

void iop_probe_list_add(struct iop_probe_list *list, const struct iop_probe *probe) {
    *IOP_PUSH(*list) = iop_probe_copy(probe);
}

/* What is read was written first. */
static int compare_identities(const struct iop_probe *a, const struct iop_probe *b) {
    int order = IOP_COMPARE(a->start, b->start);
    order = order ? order : strcmp(a->fs, b->fs);
    order = order ? order : strcmp(a->motif, b->motif);
    return order ? order : strcmp(b->op, a->op);
}

static int compare_probes(const void *a, const void *b) {
    const struct iop_probe *x = *(struct iop_probe *const *)a, *y = *(struct iop_probe *const *)b;
    int order = compare_identities(x, y);
    order = order ? order : IOP_COMPARE(y->attributes.count, x->attributes.count);
    order = order ? order : IOP_COMPARE(y->end, x->end);
    return order ? order : IOP_COMPARE(y->rate, x->rate);
}

void iop_probe_list_sort(struct iop_probe_list *list) {
    size_t kept = 0;
    IOP_SORT(*list, compare_probes);
    IOP_EACH (probe, *list) {
        if (kept > 0 && compare_identities(list->item[kept - 1], *probe) == 0)
            free(*probe);
        else
            list->item[kept++] = *probe;
    }
    list->count = kept;
}

void iop_probe_list_free(struct iop_probe_list *list) {
    IOP_EACH (probe, *list)
        free(*probe);
    free(list->item);
}
