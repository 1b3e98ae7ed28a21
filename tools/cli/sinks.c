#include "tools/cli/sinks.h"

#include "schemas/shape.h"

static struct iop_outlet outlet_for(const struct iop_invocation *call, const struct iop_sink *sink,
                                    uint64_t types) {
    return (struct iop_outlet){
        .sink = sink,
        .config = call->config,
        .host = { types, call->general.detail, call->general.min_duration },
    };
}

struct iop_outlet iop_printing_outlet(const struct iop_invocation *call, uint64_t types) {
    const struct iop_option *format = iop_option_named(iop_general_options, "format");
    const struct iop_sink *const *sink = call->program->plugins.sinks;
    while (*sink && strcmp((*sink)->plugin.name, format->choices[call->general.format]) != 0)
        sink++;
    struct iop_outlet outlet = outlet_for(call, *sink, types);
    outlet.config = NULL; /* a path in its section makes another sink, beside this one */
    return outlet;
}

int iop_chosen_types(const struct iop_invocation *call, uint64_t usual, uint64_t *types,
                     struct iop_error *err) {
    const char *list = call->general.records;
    *types = list ? 0 : usual;
    for (; list && *list; list += strspn(list, ", ")) {
        size_t length = strcspn(list, ", ");
        enum iop_record_type type = iop_type_named(list, length, IOP_RESULT_TYPES);
        if (type == IOP_RECORD_TYPES)
            return iop_misuse(
                err,
                "--records: expected profile, totals, alert, load, fullness, health, run, "
                "observation, trend, shift, region, correlation, transient, cause, signature, "
                "layout or trace, got \"%.*s\"",
                (int)length, list);
        *types |= IOP_BIT(type);
        list += length;
    }
    return IOP_EXIT_OK;
}

void iop_add_configured_outlets(const struct iop_invocation *call, uint64_t types,
                                struct iop_outlets *outlets) {
    for (const struct iop_sink *const *sink = call->program->plugins.sinks; *sink; sink++)
        if (iop_config_get(call->config, (*sink)->plugin.name, iop_sink_destination(*sink)))
            *IOP_PUSH(*outlets) = outlet_for(call, *sink, types);
}

int iop_print_records(const struct iop_invocation *call, uint64_t types,
                      int (*produce)(const struct iop_invocation *call,
                                     const struct iop_output *out, struct iop_error *err),
                      struct iop_error *err) {
    struct iop_outlet outlet = iop_printing_outlet(call, types);
    struct iop_output out = iop_outlet_input(&outlet);
    int rc = outlet.sink ? iop_outlet_open(&outlet, err) : 0;
    rc = rc ? rc : produce(call, &out, err);
    if (rc == 0 && outlet.sink)
        rc = iop_outlet_commit(&outlet, NULL, 0, err);
    iop_outlet_close(&outlet);
    return rc;
}
