#include "runtime/base/error.h"

#include "schemas/formats/text.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

static void mask(char *from, const char *to) {
    static const char placeholder[] = "PASSWORD";
    size_t length = (size_t)(to - from);
    if (length != strlen(placeholder) || memcmp(from, placeholder, length) != 0)
        memset(from, '*', length);
}

/* Messages quote what was typed, and an address may have been typed in the place of anything. */
static void mask_passwords(char *text) {
    for (char *rest = text; (rest = strstr(rest, "://"));) {
        rest += strlen("://");
        char *at = memrchr(rest, '@', strcspn(rest, " "));
        char *colon = at ? memchr(rest, ':', (size_t)(at - rest)) : NULL;
        if (colon)
            mask(colon + 1, at);
        /* A key of the query that has an escape may spell "password". */
        char *end = rest + strcspn(rest, " "), *query = memchr(rest, '?', (size_t)(end - rest));
        char *escape = query ? memchr(query, '%', (size_t)(end - query)) : NULL;
        char *equals = escape ? memchr(escape, '=', (size_t)(end - escape)) : NULL;
        if (equals)
            mask(equals + 1, end);
    }
    for (char *rest = text; (rest = strstr(rest, "password="));) {
        rest += strlen("password=");
        mask(rest, rest + strcspn(rest, " "));
    }
}

void iop_error_set(struct iop_error *err, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(err->text, sizeof err->text, format, arguments);
    va_end(arguments);
    mask_passwords(err->text);
}

void iop_error_prefix(struct iop_error *err, const char *format, ...) {
    struct iop_error place, cause = *err;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(place.text, sizeof place.text, format, arguments);
    va_end(arguments);
    iop_error_set(err, "%s: %s", place.text, cause.text);
}

void iop_log(const char *format, ...) {
    char text[2048];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    mask_passwords(text);
    struct iop_buffer line = { 0 };
    iop_write_printable(&line, text);
    const char *over_progress_bar = isatty(STDERR_FILENO) ? "\r\x1b[K" : "";
    fprintf(stderr, "%s%s: %s\n", over_progress_bar, program_invocation_short_name,
            iop_buffer_text(&line));
    iop_buffer_free(&line);
}

void iop_repeated_error_log(struct iop_repeated_error *trouble, const char *subject,
                            const char *text) {
    if (strcmp(trouble->last.text, text) == 0)
        return;
    iop_error_set(&trouble->last, "%s", text);
    iop_log("%s: %s", subject, text);
}

void iop_repeated_error_clear(struct iop_repeated_error *trouble, const char *subject) {
    if (*trouble->last.text)
        iop_log("%s: working again", subject);
    *trouble->last.text = '\0';
}
