/* Errors travel up as text that says where and why. Only the top level prints them.
 * A password in a URL, or after "password=", is replaced by stars in every error and message. */
#ifndef IOP_RUNTIME_BASE_ERROR_H
#define IOP_RUNTIME_BASE_ERROR_H

struct iop_error {
    char text[1024];
};

void iop_error_set(struct iop_error *err, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
void iop_error_prefix(struct iop_error *err, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* Formats like printf, and gives -1. */
#define iop_fail(...) (iop_error_set(__VA_ARGS__), -1)

/* Puts a place and a colon before an error that is already there, and gives -1. */
#define iop_fail_at(...) (iop_error_prefix(__VA_ARGS__), -1)

/* One line on stderr after the program's name, safe for a terminal. For hosts and tools. */
void iop_log(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* A trouble that may last: said when it begins or changes, and when it is over. */
struct iop_repeated_error {
    struct iop_error last;
};

void iop_repeated_error_log(struct iop_repeated_error *trouble, const char *subject,
                            const char *text);
void iop_repeated_error_clear(struct iop_repeated_error *trouble, const char *subject);

#endif
