/* The sections [exempt.NAME], by which a site suppresses the alerts about certain users, programs,
 * nodes or times. An alert is suppressed if it matches all keys of one section. */
#ifndef IOP_RUNTIME_ALERTS_EXEMPTIONS_H
#define IOP_RUNTIME_ALERTS_EXEMPTIONS_H

#include "runtime/plugin/contract.h"

#define IOP_EXEMPTION_FAMILY "exempt."

extern const struct iop_option iop_exemption_options[];

struct iop_exemptions;

struct iop_exemptions *iop_exemptions_create(const struct iop_config *config);
void iop_exemptions_destroy(struct iop_exemptions *exemptions);

/* Whether all that one section asks holds for the alert's rule, fs, user, name, node and time. */
bool iop_is_exempt(struct iop_exemptions *exemptions, const struct iop_alert *alert);

/* Fails, and names the nearest rule, if a pattern of the list fits none. */
int iop_check_rule_patterns(const struct iop_config *config,
                            const struct iop_processor *const *processors, const char *list,
                            struct iop_error *err);

/* Fails for a section that could never hold: with a rule that nobody has, or a bad window. */
int iop_exemptions_check(const struct iop_config *config,
                         const struct iop_processor *const *processors, struct iop_error *err);

#endif
