#include "runtime/alerts/exemptions.h"

#include "runtime/alerts/rules.h"
#include "runtime/base/calendar.h"
#include "runtime/base/did_you_mean.h"
#include "runtime/base/map.h"
#include "runtime/base/patterns.h"
#include "runtime/hpc/hostlist.h"

struct exemption {
    const char *users, *programs, *nodes, *filesystems, *rules;
    iop_time from, until;
    struct iop_map hosts; /* that `nodes` lists */
};

struct iop_exemptions {
    IOP_VECTOR(struct exemption) all;
};

static int check_hosts(const char *list, struct iop_error *err) {
    return iop_hostlist_to_set(list, NULL, err);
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
            iop_hostlist_to_set(exemption->nodes, &exemption->hosts, &(struct iop_error){ "" });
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

/* A list that is not given asks nothing. */
static bool allows(const char *list, const char *text) {
    return !list || iop_fits_any(list, text);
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

static bool offer(struct iop_suggestion *pattern, const char *rule) {
    iop_suggestion_offer(pattern, rule);
    return allows(pattern->word, rule);
}

static bool fits_a_rule(const struct iop_config *config,
                        const struct iop_processor *const *processors,
                        struct iop_suggestion *pattern) {
    struct iop_rule own;
    for (; *processors; processors++)
        for (const struct iop_rule_kind *const *kind = (*processors)->rules; kind && *kind; kind++)
            if (offer(pattern, (*kind)->name))
                return true;
    for (size_t at = 0; iop_rule_next_own(config, NULL, &at, &own);)
        if (offer(pattern, own.name))
            return true;
    return false;
}

int iop_check_rule_patterns(const struct iop_config *config,
                            const struct iop_processor *const *processors, const char *list,
                            struct iop_error *err) {
    int rc = 0;
    for (; rc == 0 && *(list += strspn(list, ", ")); list += strcspn(list, ",")) {
        char *item = iop_format("%.*s", (int)strcspn(list, ","), list);
        struct iop_suggestion pattern = { .word = item };
        if (!fits_a_rule(config, processors, &pattern))
            rc = iop_suggestion_is_near(&pattern)
                     ? iop_fail(err, "there is no rule \"%s\"; the nearest is %s", item,
                                pattern.best)
                     : iop_fail(err, "there is no rule \"%s\"; iopulse plugins lists the rules",
                                item);
        free(item);
    }
    return rc;
}

/* Elsewhere "2h" and "03:00" are times in the past, which would move with each restart. */
static int check_window(const struct iop_config *config, const struct iop_setting *setting,
                        struct iop_error *err) {
    struct exemption window = { 0 };
    if (iop_parse_moment(setting->value, &(struct iop_moment){ 0 }, err) != 0)
        return iop_fail(err,
                        "expected a date such as 2024-03-05T08:00, got \"%s\"; a window does not "
                        "repeat, nor count from now",
                        setting->value);
    iop_config_fill(config, setting->section, &window);
    if (window.until != IOP_NO_TIME && window.until <= window.from)
        return iop_fail(err, "the window's \"until\" must be later than its \"from\"");
    return 0;
}

int iop_exemptions_check(const struct iop_config *config,
                         const struct iop_processor *const *processors, struct iop_error *err) {
    const char *section = NULL;
    for (size_t at = 0; (section = iop_config_next_of(config, IOP_EXEMPTION_FAMILY, &at));) {
        const struct iop_setting *setting = NULL;
        for (size_t i = 0; (setting = iop_config_next(config, section, &i));) {
            bool is_time =
                iop_option_named(iop_exemption_options, setting->key)->type == IOP_OPT_TIME;
            if ((is_time && check_window(config, setting, err) != 0) ||
                (strcmp(setting->key, "rules") == 0 &&
                 iop_check_rule_patterns(config, processors, setting->value, err) != 0))
                return iop_fail_at(err, "%s", setting->origin);
        }
    }
    return 0;
}
