#include "runtime/plugin/outlet.h"

int iop_outlet_open(struct iop_outlet *outlet, struct iop_error *err) {
    outlet->self = iop_instance_create(&outlet->sink->plugin, outlet->config);
    *outlet->failure.text = '\0';
    return outlet->sink->open(outlet->self, &outlet->host, &outlet->needs, err);
}

void iop_outlet_close(struct iop_outlet *outlet) {
    if (outlet->self)
        iop_instance_destroy(&outlet->sink->plugin, outlet->self);
    outlet->self = NULL;
}

void iop_outlet_write(struct iop_outlet *outlet, const struct iop_record *record) {
    if (outlet->needs.types & IOP_BIT(record->type) && !*outlet->failure.text)
        outlet->sink->write(outlet->self, record, &outlet->failure);
}

static void take(void *outlet, const struct iop_record *record) {
    iop_outlet_write(outlet, record);
}

struct iop_output iop_outlet_input(struct iop_outlet *outlet) {
    return (struct iop_output){ take, outlet };
}

int iop_outlet_commit(struct iop_outlet *outlet, const struct iop_position *positions, size_t count,
                      struct iop_error *err) {
    if (!*outlet->failure.text)
        outlet->sink->commit(outlet->self, positions, count, &outlet->failure);
    return *outlet->failure.text ? iop_fail(err, "%s", outlet->failure.text) : 0;
}

int iop_outlets_open(struct iop_outlets *outlets, struct iop_sink_needs *needs,
                     struct iop_error *err) {
    IOP_EACH (outlet, *outlets) {
        if (iop_outlet_open(outlet, err) != 0)
            return -1;
        needs->types |= outlet->needs.types;
        needs->detail |= outlet->needs.detail;
    }
    return 0;
}

int iop_outlets_commit(struct iop_outlets *outlets, struct iop_error *err) {
    int rc = 0;
    IOP_EACH (outlet, *outlets)
        rc |= iop_outlet_commit(outlet, NULL, 0, err);
    return rc;
}

void iop_outlets_free(struct iop_outlets *outlets) {
    IOP_EACH (outlet, *outlets)
        iop_outlet_close(outlet);
    free(outlets->item);
}
