#include "runtime/alerts/rules.h"

#include "runtime/base/did_you_mean.h"
#include "runtime/base/scan.h"
#include "runtime/base/units.h"

#include <math.h>

const char *const iop_severities[] = { "info", "warning", "critical", NULL };

static const char *const sides[] = { "both", "client", "server", NULL };

static const char common_keys[] = "enabled=yes severity=warning advice=";
static const char own_defaults[] = "duration=0 calm=2m side=both field= above= below=";

static struct iop_field_path path_of(const char *field, enum iop_record_type *type) {
    size_t length = strcspn(field, ".");
    *type = iop_type_named(field, length, IOP_BIT(IOP_PROFILE) | IOP_BIT(IOP_LOAD));
    return *type != IOP_RECORD_TYPES && field[length]
               ? iop_field_path_named(*type, field + length + 1)
               : (struct iop_field_path){ 0 };
}

static int check_field(const char *field, struct iop_error *err) {
    if (path_of(field, &(enum iop_record_type){ 0 }).field)
        return 0;
    return iop_fail(err,
                    "expected a number of profiles or of load, such as profile.write.bytes or "
                    "load.rate.meta_ops, got \"%s\"",
                    field);
}

const struct iop_option iop_rule_options[] = {
    { IOP_OPTION(iop_rule, enabled, FLAG), .help = "Whether the rule is in force." },
    { IOP_OPTION(iop_rule, severity, CHOICE), .choices = iop_severities,
      .help = "That of its alerts." },
    { IOP_OPTION(iop_rule, threshold, AMOUNT), .help = "The rule's main limit." },
    { IOP_OPTION(iop_rule, floor, AMOUNT), .help = "Below this, nothing is worth an alert." },
    { IOP_OPTION(iop_rule, ops_floor, AMOUNT), .help = "The same for operations per second." },
    { IOP_OPTION(iop_rule, share, AMOUNT), .help = "The part of a whole that the rule asks for." },
    { IOP_OPTION(iop_rule, count, AMOUNT), .help = "How many nodes, bursts or runs it asks for." },
    { IOP_OPTION(iop_rule, duration, DURATION), .help = "How long the trouble must last." },
    { IOP_OPTION(iop_rule, calm, DURATION),
      .help = "How long it must be over before the alert resolves." },
    { IOP_OPTION(iop_rule, advice, TEXT), .help = "A sentence of your own for the alert." },
    { IOP_OPTION(iop_rule, field, TEXT), .check = check_field,
      .help = "Makes it a rule of your own, on a field such as profile.write.bytes or "
              "load.latency.meta." },
    { IOP_OPTION(iop_rule, above, AMOUNT),
      .help = "Your rule fires while the field is above this," },
    { IOP_OPTION(iop_rule, below, AMOUNT), .help = "or below this." },
    { IOP_OPTION(iop_rule, side, CHOICE), .choices = sides,
      .help = "The side that your rule looks at." },
    { 0 },
};

static void apply_defaults(struct iop_rule *rule, const char *defaults) {
    char *copy = iop_strdup(defaults), *rest = copy;
    for (char *key = iop_next_word(&rest); *key; key = iop_next_word(&rest)) {
        char *value = strchrnul(key, '=');
        *value++ = '\0';
        if (*value)
            iop_option_parse(iop_option_named(iop_rule_options, key), value, rule,
                             &(struct iop_error){ "" });
    }
    free(copy);
}

static void apply_section(struct iop_rule *rule, const struct iop_config *config, const char *fs) {
    char *section = iop_format(IOP_RULE_FAMILY "%s%s%s", rule->name, fs ? ":" : "", fs ? fs : "");
    const struct iop_setting *setting = NULL;
    for (size_t at = 0; config && (setting = iop_config_next(config, section, &at));)
        iop_option_parse(iop_option_named(iop_rule_options, setting->key), setting->value, rule,
                         &(struct iop_error){ "" });
    free(section);
}

struct iop_rule iop_rule_read(const struct iop_config *config, const struct iop_rule_kind *kind,
                              const char *fs) {
    struct iop_rule rule = { .name = kind->name, .above = NAN, .below = NAN };
    apply_defaults(&rule, common_keys);
    apply_defaults(&rule, kind->defaults);
    apply_section(&rule, config, NULL);
    if (fs)
        apply_section(&rule, config, fs);
    if (rule.field)
        rule.path = path_of(rule.field, &rule.type);
    return rule;
}

bool iop_rule_next_own(const struct iop_config *config, const char *fs, size_t *cursor,
                       struct iop_rule *rule) {
    for (const char *section = NULL;
         config && (section = iop_config_next_of(config, IOP_RULE_FAMILY, cursor));) {
        if (!strchr(section, ':') && iop_config_get(config, section, "field")) {
            *rule = iop_rule_read(
                config,
                &(struct iop_rule_kind){ section + strlen(IOP_RULE_FAMILY), own_defaults, "" }, fs);
            return true;
        }
    }
    return false;
}

/* The rest of `defaults` from the key's value on, or NULL. */
static const char *default_for(const char *defaults, const char *key) {
    for (const char *at = defaults; (at = strstr(at, key)); at++)
        if ((at == defaults || at[-1] == ' ') && at[strlen(key)] == '=')
            return at + strlen(key) + 1;
    return NULL;
}

enum rule_dimension { NUMBER, SHARE, BYTES, TIME };

static enum rule_dimension dimension_of(const char *amount) {
    if (strchr(amount, '%'))
        return SHARE;
    if (strpbrk(amount, "Bb"))
        return BYTES;
    bool has_unit = amount[strspn(amount, "0123456789. ")];
    return has_unit && iop_parse_duration(amount, &(iop_time){ 0 }, &(struct iop_error){ "" }) == 0
               ? TIME
               : NUMBER;
}

/* A key means something else to each rule. With 20ms for a factor, or 95 for a share, the rule
 * would fire always or never. */
static int check_amount(const struct iop_setting *setting, const char *defaults,
                        struct iop_error *err) {
    static const char *const names[] = { "a plain number", "a share of at most 100%",
                                         "a size or a rate in bytes", "a time" };
    const struct iop_option *option = iop_option_named(iop_rule_options, setting->key);
    if (option->type != IOP_OPT_AMOUNT || defaults == own_defaults)
        return 0;
    const char *rest = default_for(defaults, setting->key);
    char *usual = iop_format("%.*s", (int)strcspn(rest, " "), rest);
    enum rule_dimension wanted = iop_starts_with(usual, "0.") ? SHARE : dimension_of(usual),
                        given = dimension_of(setting->value);
    double value = 0;
    int rc = iop_option_parse(&(struct iop_option){ .type = IOP_OPT_AMOUNT }, setting->value,
                              &value, err);
    if ((given != NUMBER && given != wanted) || (wanted == SHARE && value > 1))
        rc = iop_fail(err, "%s: expected %s, such as the default of %s, got \"%s\"",
                      setting->origin, names[wanted], usual, setting->value);
    free(usual);
    return rc;
}

static int check_bounds(const struct iop_config *config, const char *name, const char *fs,
                        const char *origin, struct iop_error *err) {
    struct iop_rule rule =
        iop_rule_read(config, &(struct iop_rule_kind){ name, own_defaults, "" }, fs);
    if (!fs && isnan(rule.above) && isnan(rule.below))
        return iop_fail(err, "%s: the rule %s needs \"above\" or \"below\"", origin, name);
    if (rule.above < rule.below)
        return iop_fail(err,
                        "%s: the rule %s would always fire: every value is either above %g or "
                        "below %g",
                        origin, name, rule.above, rule.below);
    return 0;
}

/* The defaults of the rule that a section is about, or NULL with the name that is nearest. */
static const char *defaults_of(const struct iop_config *config,
                               const struct iop_processor *const *processors,
                               struct iop_suggestion *name) {
    struct iop_rule own;
    for (; *processors; processors++) {
        for (const struct iop_rule_kind *const *kind = (*processors)->rules; kind && *kind;
             kind++) {
            if (strcmp((*kind)->name, name->word) == 0)
                return (*kind)->defaults;
            iop_suggestion_offer(name, (*kind)->name);
        }
    }
    for (size_t at = 0; iop_rule_next_own(config, NULL, &at, &own);)
        if (strcmp(own.name, name->word) == 0)
            return own_defaults;
    return NULL;
}

static int check_section(const struct iop_config *config,
                         const struct iop_processor *const *processors, const char *section,
                         const char *name, struct iop_error *err) {
    struct iop_suggestion nearest = { .word = name };
    const char *defaults = defaults_of(config, processors, &nearest);
    const struct iop_setting *setting = iop_config_next(config, section, &(size_t){ 0 });
    if (!defaults && !iop_suggestion_is_near(&nearest))
        return iop_fail(err, "%s: there is no rule \"%s\", and one of your own needs a field",
                        setting->origin, name);
    if (!defaults)
        return iop_fail(
            err,
            "%s: there is no rule \"%s\"; the nearest is %s, and one of your own needs a field",
            setting->origin, name, nearest.best);
    if (name[strspn(name, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-")])
        return iop_fail(err, "%s: a rule's name has only letters, digits, _ and -",
                        setting->origin);
    const char *fs = strchr(section, ':');
    if (fs && (!*++fs || *fs == ' '))
        return iop_fail(err, "%s: expected a file system's name right after the colon",
                        setting->origin);
    if (defaults == own_defaults && check_bounds(config, name, fs, setting->origin, err) != 0)
        return -1;
    for (size_t at = 0; (setting = iop_config_next(config, section, &at));) {
        if (!default_for(defaults, setting->key) && !default_for(common_keys, setting->key))
            return iop_fail(
                err,
                "%s: the rule %s has no such setting; it has enabled, severity, advice, and %s",
                setting->origin, name, defaults);
        if (fs && strcmp(setting->key, "field") == 0)
            return iop_fail(err, "%s: a rule's field is the same on every file system",
                            setting->origin);
        if (check_amount(setting, defaults, err) != 0)
            return -1;
    }
    return 0;
}

int iop_rules_check(const struct iop_config *config, const struct iop_processor *const *processors,
                    struct iop_error *err) {
    const char *section = NULL;
    int rc = 0;
    for (size_t at = 0; rc == 0 && (section = iop_config_next_of(config, IOP_RULE_FAMILY, &at));) {
        const char *start = section + strlen(IOP_RULE_FAMILY);
        char *name = iop_format("%.*s", (int)strcspn(start, ":"), start);
        rc = check_section(config, processors, section, name, err);
        free(name);
    }
    return rc;
}
