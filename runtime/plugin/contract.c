#include "runtime/plugin/contract.h"

void *iop_instance_create(const struct iop_plugin *plugin, const struct iop_config *config) {
    void *self = iop_alloc(plugin->size);
    if (plugin->prepare)
        plugin->prepare(self, plugin);
    if (config && plugin->borrows)
        iop_config_fill(config, plugin->borrows, self);
    if (config)
        iop_config_fill(config, plugin->name, self);
    return self;
}

void iop_instance_destroy(const struct iop_plugin *plugin, void *self) {
    if (self && plugin->release)
        plugin->release(self);
    free(self);
}
