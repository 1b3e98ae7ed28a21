#include "runtime/alerts/exemptions.h"

#include "runtime/util/map.h"

#include <fnmatch.h>

struct exemption {
    const char *users, *programs, *nodes, *filesystems, *rules;
    iop_time from, until;
    struct iop_map hosts; /* that `nodes` lists */
};

struct iop_exemptions {
    IOP_VECTOR(struct exemption) all;
};

static int list_hosts(const char *list, struct iop_map *map, struct iop_error *err) {
    struct iop_names *names = iop_names_create();
    struct iop_hosts hosts = { 0 };
    int rc = iop_expand_hostlist(list, names, &hosts, err);
    for (size_t i = 0; map && i < hosts.count; i++)
        iop_map_put(map, hosts.item[i]->text, hosts.item[i]->length, map);
    free(hosts.item);
    iop_names_destroy(names);
    return rc;
}

static int check_hosts(const char *list, struct iop_error *err) {
    return list_hosts(list, NULL, err);
}

const struct iop_option iop_exemption_options[] = {
    { IOP_OPTION(exemption, users, TEXT),
      .help = "Names or numbers, with commas between. * stands for anything." },
    { IOP_OPTION(exemption, programs, TEXT),
      .help = "The same for the names of jobs, and programs in job ids." },
    { IOP_OPTION(exemption, nodes, TEXT), .check = check_hosts,
      .help = "The same for nodes and targets, or a host list." },
    { IOP_OPTION(exemption, filesystems, TEXT), .help = "The same for file systems." },
    { IOP_OPTION(exemption, rules, TEXT), .help = "The same for rules." },
    { IOP_OPTION(exemption, from, TIME), .help = "The start of a maintenance window." },
    { IOP_OPTION(exemption, until, TIME), .help = "Its end." },
    { 0 },
};

struct iop_exemptions *iop_exemptions_create(const struct iop_config *config) {
    struct iop_exemptions *exemptions = iop_alloc(sizeof *exemptions);
    const char *section = NULL;
    for (size_t at = 0;
         config && (section = iop_config_next_of(config, IOP_EXEMPTION_FAMILY, &at));) {
        struct exemption *exemption = IOP_PUSH(exemptions->all);
        iop_config_fill(config, section, exemption);
        if (exemption->nodes)
            list_hosts(exemption->nodes, &exemption->hosts, &(struct iop_error){ "" });
    }
    return exemptions;
}

void iop_exemptions_destroy(struct iop_exemptions *exemptions) {
    if (!exemptions)
        return;
    IOP_EACH (exemption, exemptions->all)
        iop_map_free(&exemption->hosts);
    free(exemptions->all.item);
    free(exemptions);
}

/* Only * and ? are special, since brackets are those of host lists. */
static bool fits(const char *pattern, size_t length, const char *text) {
    struct iop_buffer plain = { 0 };
    for (; length > 0 && pattern[length - 1] == ' ';)
        length--;
    for (size_t i = 0; i < length; i++) {
        if (pattern[i] == '[' || pattern[i] == '\\')
            iop_buffer_putc(&plain, '\\');
        iop_buffer_putc(&plain, pattern[i]);
    }
    bool matches = fnmatch(iop_buffer_text(&plain), text, 0) == 0;
    iop_buffer_free(&plain);
    return matches;
}

/* A list that is not given asks nothing. */
static bool allows(const char *list, const char *text) {
    for (const char *item = list; item && text && *(item += strspn(item, ", "));
         item += strcspn(item, ","))
        if (fits(item, strcspn(item, ","), text))
            return true;
    return !list;
}

bool iop_is_exempt(struct iop_exemptions *exemptions, const struct iop_alert *alert) {
    IOP_EACH (one, exemptions->all)
        if (alert->time >= one->from && (one->until == IOP_NO_TIME || alert->time < one->until) &&
            allows(one->users, alert->user) && allows(one->programs, alert->name) &&
            allows(one->filesystems, alert->fs) && allows(one->rules, alert->rule) &&
            (allows(one->nodes, alert->node) ||
             (alert->node && iop_map_get(&one->hosts, alert->node, strlen(alert->node)))))
            return true;
    return false;
}
