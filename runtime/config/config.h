/* Gathers the settings from INI files and the command line. Each is checked against the option
 * table of its section, so a mistake is reported with its place before any work begins. */
#ifndef IOP_RUNTIME_CONFIG_CONFIG_H
#define IOP_RUNTIME_CONFIG_CONFIG_H

#include "runtime/config/option.h"

#include <string.h>

struct iop_section {
    const char *name; /* one that ends with a dot stands for all that begin so */
    const struct iop_option *options;
    bool unchecked; /* takes any key, which someone else checks */
};

struct iop_setting {
    char *section, *key, *value;
    char *origin; /* "site.conf:7: batch" or "--batch" */
};

struct iop_config;

struct iop_config *iop_config_create(void);
void iop_config_destroy(struct iop_config *config);

/* Declare every section before adding settings. */
void iop_config_declare(struct iop_config *config, struct iop_section section);

/* In the order of their declaration; NULL after the last. */
const struct iop_section *iop_config_section(const struct iop_config *config, size_t index);

/* NULL if there is none. */
const struct iop_option *iop_config_option(const struct iop_config *config, const char *section,
                                           const char *key);

/* A later setting replaces an earlier one. */
int iop_config_set(struct iop_config *config, const char *section, const char *key,
                   const char *value, const char *origin, struct iop_error *err);
int iop_config_read(struct iop_config *config, const char *path, struct iop_error *err);

/* A plugin from outside has a hyphen in its name, and nothing that is built in ever does. */
static inline bool iop_is_external_name(const char *name) {
    size_t length = strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789_-");
    return !name[length] && length <= 40 && *name != '-' && strchr(name, '-');
}

/* The sections of plugins from outside can be declared only once the settings have named those, so
 * they are checked afterwards. Without `knows_all`, one that is not declared is let through. */
int iop_config_check_external(const struct iop_config *config, bool knows_all,
                              struct iop_error *err);

/* The dot that parts "section.key", or NULL. */
char *iop_config_find_dot(const struct iop_config *config, const char *name);

/* What was set, or NULL. */
const char *iop_config_get(const struct iop_config *config, const char *section, const char *key);

bool iop_config_is_on_command_line(const struct iop_config *config, const char *section,
                                   const char *key);

/* The next setting of a section, or NULL. *cursor starts at 0. */
const struct iop_setting *iop_config_next(const struct iop_config *config, const char *section,
                                          size_t *cursor);

/* The next of a family's sections that has settings, each once, or NULL. *cursor starts at 0. */
const char *iop_config_next_of(const struct iop_config *config, const char *family, size_t *cursor);

/* The next value of a setting that may be given several times, or NULL. Those on the command line
 * replace those in files. *cursor starts at 0. */
const char *iop_config_each(const struct iop_config *config, const char *section, const char *key,
                            size_t *cursor);

/* Fills the struct at `base` from a declared section, defaults included. */
void iop_config_fill(const struct iop_config *config, const char *section, void *base);

/* One duration, size or count of a section, for those who must agree with its owner. */
int64_t iop_config_number(const struct iop_config *config, const char *section, const char *key);

#endif
