#include "tools/cli/sinks.h"

#include "schemas/fields/field.h"

static struct iop_sink_instance sink_instance_for(const struct iop_invocation *call,
                                                  const struct iop_sink *sink, uint64_t types) {
    return (struct iop_sink_instance){
        .sink = sink,
        .config = call->config,
        .host = { types, call->general.detail, call->general.min_duration },
    };
}

struct iop_sink_instance iop_printing_sink_instance(const struct iop_invocation *call,
                                                    uint64_t types) {
    const struct iop_option *format = iop_option_named(iop_general_options, "format");
    const struct iop_sink *const *sink = call->program->plugins.sinks;
    while (*sink && strcmp((*sink)->plugin.name, format->choices[call->general.format]) != 0)
        sink++;
    struct iop_sink_instance sink_instance = sink_instance_for(call, *sink, types);
    sink_instance.is_stdout = true;
    return sink_instance;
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

void iop_add_configured_sink_instances(const struct iop_invocation *call, uint64_t types,
                                       struct iop_sink_instances *sink_instances) {
    for (const struct iop_sink *const *sink = call->program->plugins.sinks; *sink; sink++)
        if (iop_config_get(call->config, (*sink)->plugin.name, iop_sink_destination(*sink)))
            *IOP_PUSH(*sink_instances) = sink_instance_for(call, *sink, types);
}

int iop_print_records(const struct iop_invocation *call, uint64_t types,
                      int (*produce)(const struct iop_invocation *call,
                                     const struct iop_output *out, struct iop_error *err),
                      struct iop_error *err) {
    struct iop_sink_instance sink_instance = iop_printing_sink_instance(call, types);
    struct iop_output out = iop_sink_instance_input(&sink_instance);
    int rc = iop_sink_instance_open(&sink_instance, err);
    return iop_sink_instance_finish(&sink_instance, rc ? rc : produce(call, &out, err), err);
}
