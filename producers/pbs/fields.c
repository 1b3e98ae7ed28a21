#include "producers/pbs/fields.h"

#include "runtime/base/memory.h"
#include "runtime/base/scan.h"

static bool is_quote(char c) {
    return c == '"' || c == '\'';
}

/* Just past the quote that matches the value's first byte and ends a word, or NULL. */
static char *quoted_end(char *value) {
    for (char *at = strchr(value + 1, *value); at; at = strchr(at + 1, *value))
        if (at[1] == ' ' || at[1] == '\0')
            return at + 1;
    return NULL;
}

/* Torque does not quote an account with spaces, so a value goes on until the next key. */
static char *plain_end(char *value) {
    char *end = strchrnul(value, ' '), *equals = strchr(end, '=');
    return equals ? memrchr(end, ' ', (size_t)(equals - end)) : end + strlen(end);
}

/* Once a quote was left open, no later one is looked for: that would take quadratic time. */
static char *value_end(char *value, bool *quotes_close) {
    if (!is_quote(*value) || !*quotes_close)
        return plain_end(value);
    char *end = quoted_end(value);
    *quotes_close = end != NULL;
    return end ? end : plain_end(value);
}

/* Whether one of PBS's keys follows the blank, and does not come again. */
static bool begins_field(const char *blank) {
    static const char *const keys[] = {
        " user=",      " group=",         " account=",       " project=", " queue=",
        " owner=",     " ctime=",         " qtime=",         " etime=",   " start=",
        " end=",       " exec_host=",     " exec_vnode=",    " session=", " Exit_status=",
        " run_count=", " Resource_List.", " resources_used."
    };
    for (size_t i = 0; i < IOP_COUNT_OF(keys); i++)
        if (iop_starts_with(blank, keys[i]))
            return strchr(keys[i], '.') || !strstr(blank + 1, keys[i]);
    return false;
}

/* Whether a field that is needed stands between `from` and `to`, and nowhere else. */
static bool would_lose_field(const struct iop_pbs_fields *before, const char *from,
                             const char *to) {
    const struct {
        const char *key, *value;
    } needed[] = { { " user=", before->user },
                   { " start=", before->start },
                   { " end=", before->end },
                   { " Exit_status=", before->exit_status },
                   { " exec_host=", before->hosts } };
    for (size_t i = 0; i < IOP_COUNT_OF(needed); i++)
        if (!needed[i].value && strstr(from, needed[i].key) && !strstr(to, needed[i].key))
            return true;
    return false;
}

/* A name is written as it is, whatever it holds. Where the fields come in PBS's own order, the
 * queue ends it. In any other, the next key that PBS has does. NULL if there is none. */
static char *name_end(const struct iop_pbs_fields *before, char *name) {
    char *queue = strstr(name, " queue=");
    const char *next = queue ? strchrnul(queue + 1, ' ') : "";
    if ((iop_starts_with(next, " ctime=") || iop_starts_with(next, " start=")) && !before->start &&
        !before->hosts && !would_lose_field(before, name, queue))
        return queue;
    char *blank = strchr(is_quote(*name) && quoted_end(name) ? quoted_end(name) : name, ' ');
    while (blank && !begins_field(blank))
        blank = strchr(blank + 1, ' ');
    return blank;
}

static const char *unquote(char *value) {
    value = iop_trim(value);
    size_t length = strlen(value);
    if (length > 1 && is_quote(*value) && value[length - 1] == *value) {
        value[length - 1] = '\0';
        value++;
    }
    return value;
}

struct iop_pbs_fields iop_pbs_split(char *text) {
    struct iop_pbs_fields fields = { 0 };
    const struct {
        const char *key, **value;
    } wanted[] = { { "user", &fields.user },
                   { "account", &fields.account },
                   { "jobname", &fields.name },
                   { "start", &fields.start },
                   { "end", &fields.end },
                   { "exec_host", &fields.hosts },
                   { "Exit_status", &fields.exit_status } };
    bool quotes_close = true, has_name = false;
    for (char *value = strchr(text, '='); value; value = strchr(text, '=')) {
        *value++ = '\0';
        const char *key = iop_skip_blanks(text);
        bool is_name = !has_name && strcmp(key, "jobname") == 0;
        char *end = is_name ? name_end(&fields, value) : NULL;
        end = end ? end : value_end(value, &quotes_close);
        has_name |= is_name;
        text = *end ? end + 1 : end;
        *end = '\0';
        fields.last = unquote(value);
        for (size_t i = 0; i < IOP_COUNT_OF(wanted); i++)
            if (*fields.last && !*wanted[i].value && strcmp(key, wanted[i].key) == 0)
                *wanted[i].value = fields.last;
    }
    return fields;
}
