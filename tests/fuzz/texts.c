/* What people type. */
#include "runtime/base/calendar.h"
#include "runtime/hpc/hostlist.h"
#include "tests/fuzz/fuzz.h"

static char *text_of(const struct fuzz_input *input) {
    return memcpy(iop_alloc(input->size + 1), input->bytes, input->size);
}

void fuzz_hostlist(const struct fuzz_input *input) {
    char *text = text_of(input);
    struct iop_hosts hosts = { 0 };
    struct iop_error err;
    if (iop_expand_hostlist(text, input->names, &hosts, &err) == 0) {
        fuzz_require(hosts.count <= IOP_HOSTLIST_LIMIT, "a list within the limit");
        IOP_EACH (host, hosts)
            fuzz_require((*host)->length > 0 && (*host)->length <= IOP_NAME_LIMIT,
                         "names within the limit");
    }
    free(hosts.item);
    free(text);
}

/* Also durations and sizes. */
void fuzz_times(const struct fuzz_input *input) {
    char *text = text_of(input);
    struct iop_moment moment;
    struct iop_error err;
    iop_time duration = 0;
    uint64_t size = 0;
    if (iop_parse_moment(text, &moment, &err) == 0) {
        fuzz_require(moment.earlier >= 0 && moment.earlier <= moment.later, "meanings in order");
        iop_zoned_time_label(moment.later);
    }
    if (iop_parse_duration(text, &duration, &err) == 0) {
        fuzz_require(duration >= 0, "no negative duration");
        iop_duration_label(iop_seconds(duration));
    }
    if (iop_parse_size(text, &size, &err) == 0)
        iop_size_label((double)size);
    free(text);
}

void fuzz_settings(const struct fuzz_input *input) {
    struct iop_config *config = iop_program_config(input->program);
    struct iop_general general = { 0 };
    struct iop_error err;
    if (iop_config_read(config, input->path, &err) == 0) {
        iop_config_fill(config, "general", &general);
        for (const struct iop_producer *const *each = input->program->plugins.producers; *each;
             each++)
            iop_instance_destroy(&(*each)->plugin, iop_instance_create(&(*each)->plugin, config));
    }
    iop_config_destroy(config);
}
