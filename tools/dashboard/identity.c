#include "tools/dashboard/identity.h"

#include "runtime/base/scan.h"
#include "runtime/http/munge.h"
#include "runtime/system/disk.h"
#include "runtime/system/logins.h"

#include <errno.h>

enum { LONGEST_LOGIN = 255 };

int iop_check_header_name(const char *name, struct iop_error *err) {
    size_t length =
        strspn(name, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_");
    if (length == 0 || name[length])
        return iop_fail(err, "expected a header's name, such as X-Remote-User, got \"%.60s\"",
                        name);
    return 0;
}

/* The list has logins and @groups, with commas or blanks between. */
static bool is_listed(const char *list, const char *login) {
    char *copy = iop_strdup(list ? list : ""), *rest = NULL;
    const char *name = strtok_r(copy, ", \t", &rest);
    while (name && !(*name == '@' ? iop_is_in_group(login, name + 1) : strcmp(name, login) == 0))
        name = strtok_r(NULL, ", \t", &rest);
    bool is_found = name;
    free(copy);
    return is_found;
}

/* With a `login` of NULL it only checks the file. */
static int read_accounts(const char *path, struct iop_viewer *viewer, struct iop_error *err) {
    struct iop_buffer text = { 0 };
    int rc = iop_read_file(path, &text) ? iop_fail(err, "%s: %s", path, strerror(errno)) : 0;
    char *rest = iop_buffer_text(&text);
    rest += iop_starts_with(rest, "\xef\xbb\xbf") ? 3 : 0;
    for (size_t number = 1; rc == 0 && rest; number++) {
        char *line = strsep(&rest, "\n");
        line[strcspn(line, "#\r")] = '\0';
        const char *account = iop_trim(strsep(&line, "|")), *leaders = strsep(&line, "|");
        if (!*account && !leaders)
            continue;
        if (!*account || !leaders || (line && *iop_trim(line)))
            rc = iop_fail(err, "%s:%zu: expected ACCOUNT|LOGIN,LOGIN,...", path, number);
        else if (viewer->login && is_listed(leaders, viewer->login) &&
                 !iop_viewer_leads(viewer, account))
            *IOP_PUSH(viewer->accounts) = iop_strdup(account);
    }
    iop_buffer_free(&text);
    return rc;
}

int iop_identity_check(const struct iop_identity_settings *settings, struct iop_error *err) {
    return settings->leaders ? read_accounts(settings->leaders, &(struct iop_viewer){ 0 }, err) : 0;
}

static enum iop_admission ask_munge(const struct iop_identity_settings *settings,
                                    const char *credential, struct iop_logins *logins, char **login,
                                    struct iop_error *err) {
    uid_t uid = 0;
    if (settings->no_munge) {
        iop_error_set(err, "this server takes no MUNGE credentials");
        return IOP_UNKNOWN_VISITOR;
    }
    if (iop_munge_decode(settings->munge_socket, credential, &uid, err) != 0) {
        iop_error_prefix(err, "the server cannot accept the credential");
        return IOP_UNKNOWN_VISITOR;
    }
    char *number = iop_format("%u", uid);
    const char *found = iop_login_of(logins, number);
    *login = found == number ? NULL : iop_strdup(found);
    free(number);
    if (*login)
        return IOP_ADMITTED;
    iop_error_set(err, "the server knows no user with the uid %u; see its setting database.logins",
                  uid);
    return IOP_REFUSED_VISITOR;
}

/* A proxy that adds its header to one of the visitor's gives two, or one with a comma. Apache
 * writes "(null)" for a user that it does not know. */
static bool is_login(const char *text) {
    size_t length = 0;
    while ((unsigned char)text[length] > ' ' && !strchr(",()\x7f", text[length]))
        length++;
    return length > 0 && length <= LONGEST_LOGIN && !text[length];
}

static enum iop_admission ask_proxy(const char *name, const struct iop_http_request *request,
                                    struct iop_logins *logins, char **login,
                                    struct iop_error *err) {
    const char *value = NULL;
    size_t count = iop_http_find_header(request, name, &value);
    char *copy = iop_strdup(count == 1 ? value : "");
    *login = iop_strdup(iop_trim(copy));
    free(copy);
    if (!is_login(*login))
        iop_error_set(err,
                      "the request must have one login in one header %s, which the reverse "
                      "proxy sets once you have signed in",
                      name);
    else if (iop_login_of(logins, *login) != *login) /* its jobs would be that user's */
        iop_error_set(err, "the header %s must have a login, and not a uid", name);
    else
        return IOP_ADMITTED;
    return IOP_REFUSED_VISITOR;
}

/* `credential` is NULL if the proxy's header counts. */
static enum iop_admission find_login(const struct iop_identity_settings *settings,
                                     const struct iop_http_request *request, const char *credential,
                                     char **login, struct iop_error *err) {
    bool has_none = strcmp(settings->logins, IOP_NO_LOGINS) == 0;
    struct iop_logins *logins =
        iop_logins_open(has_none ? IOP_SYSTEM_LOGINS : settings->logins, err);
    enum iop_admission admission =
        !logins      ? IOP_CANNOT_TELL
        : credential ? ask_munge(settings, credential, logins, login, err)
                     : ask_proxy(settings->user_header, request, logins, login, err);
    iop_logins_close(logins);
    return admission;
}

enum iop_admission iop_identify(const struct iop_identity_settings *settings,
                                const struct iop_http_request *request, enum iop_token_proof proof,
                                struct iop_viewer *viewer, bool *is_staff, struct iop_error *err) {
    const char *credential = NULL;
    iop_http_find_header(request, IOP_MUNGE_HEADER, &credential);
    bool names_user = settings->user_header &&
                      iop_http_find_header(request, settings->user_header, &(const char *){ 0 });
    *is_staff = !credential && !names_user && proof == IOP_STAFF_PROOF;
    if (*is_staff)
        return IOP_ADMITTED;
    if (!credential && proof == IOP_NO_PROOF) {
        iop_error_set(err, "open the address that \"iopulse serve\" printed, or give the token as "
                           "the password, with any user name, or in the header "
                           "\"Authorization: Bearer TOKEN\"");
        return IOP_UNKNOWN_VISITOR;
    }
    enum iop_admission admission = find_login(settings, request, credential, &viewer->login, err);
    if (admission != IOP_ADMITTED)
        return admission;
    *is_staff = is_listed(settings->staff, viewer->login);
    if (!*is_staff && settings->leaders && read_accounts(settings->leaders, viewer, err) != 0)
        return IOP_CANNOT_TELL;
    return IOP_ADMITTED;
}
