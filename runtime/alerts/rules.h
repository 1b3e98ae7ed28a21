/* The settings of rules: [detect.NAME] for a rule, and [detect.NAME:FS] for one file system. A name
 * that no processor has is a site's own rule, on a field of profiles or of load. */
#ifndef IOP_RUNTIME_ALERTS_RULES_H
#define IOP_RUNTIME_ALERTS_RULES_H

#include "runtime/plugin/contract.h"
#include "schemas/fields/field_path.h"

#define IOP_RULE_FAMILY "detect."

enum iop_severity { IOP_INFO, IOP_WARNING, IOP_CRITICAL };

/* Their names, and NULL. */
extern const char *const iop_severities[];

struct iop_rule {
    const char *name;
    bool enabled;
    unsigned severity;
    double threshold, floor, ops_floor, share, count;
    iop_time duration, calm;
    const char *advice; /* in place of the rule's own, or NULL */
    /* Of a site's own rule. A bound that is not set is NAN. */
    const char *field;
    double above, below;
    unsigned side; /* 0 for both, or 1 + the side */
    enum iop_record_type type;
    struct iop_field_path path;
};

extern const struct iop_option iop_rule_options[];

/* `fs` may be NULL. The texts lie in the kind and the configuration. */
struct iop_rule iop_rule_read(const struct iop_config *config, const struct iop_rule_kind *kind,
                              const char *fs);

/* Sets the next of the site's own rules, and returns whether there is one. *cursor starts at 0. */
bool iop_rule_next_own(const struct iop_config *config, const char *fs, size_t *cursor,
                       struct iop_rule *rule);

/* Fails for a rule that nobody has, or a setting that its rule does not take. */
int iop_rules_check(const struct iop_config *config, const struct iop_processor *const *processors,
                    struct iop_error *err);

#endif
