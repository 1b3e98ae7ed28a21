#include "runtime/config/config.h"

#include "runtime/base/did_you_mean.h"
#include "runtime/base/memory.h"
#include "runtime/base/scan.h"
#include "runtime/system/line_reader.h"
#include "schemas/formats/text.h"

#include <errno.h>
#include <fcntl.h>
#include <ini.h>
#include <inttypes.h>
#include <unistd.h>

struct iop_config {
    IOP_VECTOR(struct iop_section) sections;
    IOP_VECTOR(struct iop_setting) settings;
};

struct iop_config *iop_config_create(void) {
    return iop_alloc(sizeof(struct iop_config));
}

void iop_config_destroy(struct iop_config *config) {
    if (!config)
        return;
    IOP_EACH (setting, config->settings) {
        free(setting->section);
        free(setting->key);
        free(setting->value);
        free(setting->origin);
    }
    free(config->settings.item);
    free(config->sections.item);
    free(config);
}

void iop_config_declare(struct iop_config *config, struct iop_section section) {
    *IOP_PUSH(config->sections) = section;
}

const struct iop_section *iop_config_section(const struct iop_config *config, size_t index) {
    return index < config->sections.count ? &config->sections.item[index] : NULL;
}

static bool is_of_family(const char *name, const char *family) {
    size_t length = strlen(family);
    return length > 0 && family[length - 1] == '.' && strncmp(name, family, length) == 0 &&
           name[length];
}

static const struct iop_section *find_section(const struct iop_config *config, const char *name) {
    IOP_EACH (section, config->sections)
        if (strcmp(section->name, name) == 0 || is_of_family(name, section->name))
            return section;
    return NULL;
}

const struct iop_option *iop_config_option(const struct iop_config *config, const char *section,
                                           const char *key) {
    const struct iop_section *found = find_section(config, section);
    return found ? iop_option_named(found->options, key) : NULL;
}

char *iop_config_find_dot(const struct iop_config *config, const char *name) {
    IOP_EACH (section, config->sections)
        if (is_of_family(name, section->name))
            return strrchr(name, '.');
    return strchr(name, '.');
}

static int unknown_section(const struct iop_config *config, const char *name,
                           struct iop_error *err) {
    struct iop_suggestion nearest = { .word = name };
    IOP_EACH (section, config->sections)
        iop_suggestion_offer(&nearest, section->name);
    const char *unloaded =
        iop_is_external_name(name) ? ", and [plugins] loads none of that name" : "";
    if (!nearest.best || !iop_suggestion_is_near(&nearest))
        return iop_fail(err, "unknown section [%s]%s; iopulse plugins lists the sections", name,
                        unloaded);
    return iop_fail(err, "unknown section [%s]%s; the nearest is [%s%s]", name, unloaded,
                    nearest.best, strchr(nearest.best, '.') ? "NAME" : "");
}

static int unknown_key(const struct iop_config *config, const struct iop_section *section,
                       const char *key, struct iop_error *err) {
    const char *where = section ? section->name : NULL;
    IOP_EACH (other, config->sections)
        if (iop_option_named(other->options, key) && !(where && strchr(where, '.')))
            return iop_fail(err, "this key belongs in [%s%s]", other->name,
                            strchr(other->name, '.') ? "NAME" : "");
    if (!where)
        return iop_fail(err, "a key needs a [section] above it");
    struct iop_suggestion nearest = { .word = key };
    for (const struct iop_option *option = section->options; option && option->name; option++)
        iop_suggestion_offer(&nearest, option->name);
    if (!nearest.best)
        return iop_fail(err, "[%s] has no settings", where);
    if (!iop_suggestion_is_near(&nearest))
        return iop_fail(err, "unknown key in [%s%s]; iopulse plugins lists the keys", where,
                        strchr(where, '.') ? "NAME" : "");
    return iop_fail(err, "unknown key in [%s%s]; the nearest is \"%s\"", where,
                    strchr(where, '.') ? "NAME" : "", nearest.best);
}

/* Parses into a place of its own, where no struct is at hand. */
static int parse_alone(const struct iop_option *option, const char *value, iop_time *parsed,
                       struct iop_error *err) {
    struct iop_option alone = *option;
    void *place = iop_alloc(sizeof(max_align_t));
    alone.offset = 0;
    int rc = iop_option_parse(&alone, value, place, err);
    memcpy(parsed, place, sizeof *parsed);
    free(place);
    return rc;
}

static int check(const struct iop_config *config, const char *name, const char *key,
                 const char *value, struct iop_error *err) {
    const struct iop_section *section = find_section(config, name);
    if (!section && *name)
        return unknown_section(config, name, err);
    if (section && section->unchecked)
        return 0;
    const struct iop_option *option = iop_config_option(config, name, key);
    if (!option)
        return unknown_key(config, section, key, err);
    return parse_alone(option, value, &(iop_time){ 0 }, err);
}

int iop_config_set(struct iop_config *config, const char *section, const char *key,
                   const char *value, const char *origin, struct iop_error *err) {
    if (!iop_is_external_name(section) && check(config, section, key, value, err) != 0)
        return iop_fail_at(err, "%s", origin);
    *IOP_PUSH(config->settings) = (struct iop_setting){ iop_strdup(section), iop_strdup(key),
                                                        iop_strdup(value), iop_strdup(origin) };
    return 0;
}

int iop_config_check_external(const struct iop_config *config, bool knows_all,
                              struct iop_error *err) {
    IOP_EACH (setting, config->settings)
        if (iop_is_external_name(setting->section) &&
            (knows_all || find_section(config, setting->section)) &&
            check(config, setting->section, setting->key, setting->value, err) != 0)
            return iop_fail_at(err, "%s", setting->origin);
    return 0;
}

/* inih as distributions build it tells its handler no line number, splits lines of more than 200
 * bytes, and knows no quotes. So it is fed one line at a time, and a value is taken from that line.
 */
struct ini_file {
    struct iop_config *config;
    const char *path;
    struct iop_lines lines;
    struct iop_line line;
    char *section;               /* whole, where inih would cut it */
    IOP_VECTOR(uint64_t) places; /* in the file, of the lines that inih got: it gets no blank one */
    int failed_line;             /* as inih counts, or -1 if the file cannot be read */
    struct iop_error *err;
};

/* Text that is pasted from a web page has no-break spaces, in UTF-8 or in Windows' own encoding. */
static void make_blanks_plain(char *text) {
    const char *space = iop_is_utf8(text) ? "\u00a0" : "\xa0";
    char *to = text;
    for (const char *from = text; *from;) {
        bool is_space = iop_starts_with(from, space);
        *to++ = (char)(is_space ? ' ' : *from);
        from += is_space ? strlen(space) : 1;
    }
    *to = '\0';
}

static char *next_line(char *buffer, int size, void *context) {
    struct ini_file *file = context;
    int rc = file->failed_line ? 0 : iop_lines_next(&file->lines, &file->line, file->err);
    if (rc < 0) {
        iop_error_prefix(file->err, "%s:%" PRIu64, file->path, file->lines.number);
        file->failed_line = -1;
    }
    if (rc <= 0)
        return NULL;
    make_blanks_plain(file->line.text);
    *IOP_PUSH(file->places) = file->lines.number;
    /* Without its indent, or inih would take the line for more of the value above; and never a
     * full buffer, which newer versions refuse. */
    const char *start = iop_trim(file->line.text), *end = strchr(start, ']');
    snprintf(buffer, (size_t)size - 3, "%s", start);
    if (*start == '[' && end) {
        free(file->section);
        file->section = iop_format("%.*s", (int)(end - start - 1), start + 1);
    }
    return buffer;
}

/* Without its quotes, or the comment after it. NULL if a comment cannot be told from more text. */
static const char *bare_value(char *text) {
    char *value = iop_skip_blanks(text);
    char *close = *value == '"' || *value == '\'' ? strchr(value + 1, *value) : NULL;
    if (close && strchr("#;", *iop_skip_blanks(close + 1))) {
        *close = '\0';
        return value + 1;
    }
    for (char *sign = text; *sign; sign++) {
        if (sign == text || !iop_is_blank(sign[-1]) || (*sign != ';' && *sign != '#'))
            continue;
        bool begins_word = *sign == '#' && sign[1] && !strchr("# \t", sign[1]);
        if (begins_word && sign == value) /* such as a chat's channel */
            continue;
        if (begins_word)
            return NULL;
        *sign = '\0';
        break;
    }
    return iop_trim(text);
}

static int take_setting(void *context, const char *section, const char *key, const char *cut) {
    struct ini_file *file = context;
    const char *value = bare_value(file->line.text + strcspn(file->line.text, "=:") + 1);
    char *origin = iop_format("%s:%" PRIu64 ": %s", file->path, file->lines.number, key);
    (void)cut;
    int rc = value ? iop_config_set(file->config, file->section ? file->section : section, key,
                                    value, origin, file->err)
                   : iop_fail(file->err,
                              "%s: the # could begin a comment or belong to the value; put a blank "
                              "after it, or quotes around the value",
                              origin);
    if (rc != 0)
        file->failed_line = (int)file->places.count;
    free(origin);
    return rc == 0;
}

int iop_config_read(struct iop_config *config, const char *path, struct iop_error *err) {
    struct iop_open_file source = { .fd = open(path, O_RDONLY | O_CLOEXEC) };
    struct ini_file file = {
        config, path, { .read = iop_read_block, .source = &source }, .err = err
    };
    if (source.fd < 0)
        return iop_fail(err, "%s: %s", path, strerror(errno));
    int bad_line = ini_parse_stream(next_line, &file, take_setting, &file);
    if (bad_line > 0 && bad_line != file.failed_line)
        iop_error_set(err, "%s:%" PRIu64 ": expected \"[section]\" or \"key = value\"", path,
                      file.places.item[bad_line - 1]);
    iop_lines_free(&file.lines);
    free(file.places.item);
    free(file.section);
    close(source.fd);
    return bad_line || file.failed_line ? -1 : 0;
}

const struct iop_setting *iop_config_next(const struct iop_config *config, const char *section,
                                          size_t *cursor) {
    while (*cursor < config->settings.count) {
        const struct iop_setting *setting = &config->settings.item[(*cursor)++];
        if (strcmp(setting->section, section) == 0)
            return setting;
    }
    return NULL;
}

const char *iop_config_next_of(const struct iop_config *config, const char *family,
                               size_t *cursor) {
    while (*cursor < config->settings.count) {
        const struct iop_setting *setting = &config->settings.item[(*cursor)++];
        if (is_of_family(setting->section, family) &&
            iop_config_next(config, setting->section, &(size_t){ 0 }) == setting)
            return setting->section;
    }
    return NULL;
}

static bool is_setting(const struct iop_setting *setting, const char *section, const char *key) {
    return strcmp(setting->section, section) == 0 && strcmp(setting->key, key) == 0;
}

const char *iop_config_get(const struct iop_config *config, const char *section, const char *key) {
    const char *value = NULL;
    IOP_EACH (setting, config->settings)
        if (is_setting(setting, section, key))
            value = setting->value;
    return value;
}

bool iop_config_is_on_command_line(const struct iop_config *config, const char *section,
                                   const char *key) {
    IOP_EACH (setting, config->settings)
        if (is_setting(setting, section, key) && *setting->origin == '-')
            return true;
    return false;
}

const char *iop_config_each(const struct iop_config *config, const char *section, const char *key,
                            size_t *cursor) {
    bool on_command_line = iop_config_is_on_command_line(config, section, key);
    const struct iop_setting *next = NULL;
    while ((next = iop_config_next(config, section, cursor)))
        if (is_setting(next, section, key) && (*next->origin == '-') == on_command_line)
            return next->value;
    return NULL;
}

static const char *value_of(const struct iop_config *config, const char *section,
                            const struct iop_option *option) {
    const char *value = iop_config_get(config, section, option->name);
    return value ? value : option->fallback;
}

void iop_config_fill(const struct iop_config *config, const char *section, void *base) {
    const struct iop_section *found = find_section(config, section);
    struct iop_error checked_before;
    for (const struct iop_option *option = found ? found->options : NULL; option && option->name;
         option++) {
        const char *value = value_of(config, section, option);
        if (value)
            iop_option_parse(option, value, base, &checked_before);
        else if (option->type == IOP_OPT_TIME)
            memcpy((char *)base + option->offset, &(iop_time){ IOP_NO_TIME }, sizeof(iop_time));
    }
}

int64_t iop_config_number(const struct iop_config *config, const char *section, const char *key) {
    const struct iop_option *option = iop_config_option(config, section, key);
    struct iop_error checked_before;
    int64_t number = 0;
    if (option)
        parse_alone(option, value_of(config, section, option), &number, &checked_before);
    return number;
}
