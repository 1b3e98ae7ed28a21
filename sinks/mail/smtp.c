#include "sinks/mail/smtp.h"

#include "runtime/base/memory.h"
#include "runtime/base/scan.h"
#include "runtime/config/secret.h"
#include "runtime/http/client.h"

#include <curl/curl.h>

struct upload {
    const struct iop_smtp_mail *mail;
    const char *rest; /* NULL until the server asks for the text */
    bool is_whole;
    long refused;             /* the last code of 400 or more, or 0 */
    struct iop_error refusal; /* of `before_text` */
};

/* Sets whether the server is on this host, where nobody can listen in. */
static int check_address(const char *url, bool *is_local, struct iop_error *err) {
    CURLU *parts = curl_url();
    char *host = NULL;
    bool good = (strncasecmp(url, "smtp://", 7) == 0 || strncasecmp(url, "smtps://", 8) == 0) &&
                !curl_url_set(parts, CURLUPART_URL, url, 0) &&
                !curl_url_get(parts, CURLUPART_HOST, &host, 0);
    *is_local = good && (!strcasecmp(host, "localhost") || !strcmp(host, "127.0.0.1") ||
                         !strcmp(host, "[::1]"));
    curl_free(host);
    curl_url_cleanup(parts);
    return good ? 0 : iop_fail(err, "expected an address that begins with smtp:// or smtps://");
}

int iop_smtp_check_url(const char *url, struct iop_error *err) {
    bool is_elsewhere = iop_starts_with(url, "${file:") || iop_starts_with(url, "${env:");
    return is_elsewhere ? 0 : check_address(url, &(bool){ false }, err);
}

static size_t give_text(char *room, size_t size, size_t count, void *context) {
    struct upload *upload = context;
    if (!upload->rest && upload->mail->before_text(upload->mail->context, &upload->refusal) != 0)
        return CURL_READFUNC_ABORT;
    upload->rest = upload->rest ? upload->rest : upload->mail->text;
    size_t length = strnlen(upload->rest, size * count);
    memcpy(room, upload->rest, length);
    upload->rest += length;
    upload->refused = 0; /* an old server may have refused EHLO */
    upload->is_whole = length == 0;
    return length;
}

/* libcurl tells only the last code, which may be the answer to its QUIT. */
static size_t note_reply(const char *line, size_t size, size_t count, void *context) {
    struct upload *upload = context;
    if (size * count > 3 && (*line == '4' || *line == '5'))
        upload->refused = strtol((char[]){ line[0], line[1], line[2], '\0' }, NULL, 10);
    return size * count;
}

/* Other refusals of a recipient, such as 530 and 554, mean that we may not send at all. */
static bool is_no_such_mailbox(long reply) {
    return reply == 501 || (reply >= 550 && reply <= 553);
}

static enum iop_smtp_outcome judge(CURLcode code, const char *detail, const struct upload *upload,
                                   struct iop_error *err) {
    long reply = upload->refused;
    bool is_of_recipient = iop_starts_with(detail, "RCPT failed");
    if (code == CURLE_OK)
        return IOP_SMTP_SENT;
    if (code == CURLE_ABORTED_BY_CALLBACK) {
        *err = upload->refusal;
    } else if (reply >= 400) {
        iop_error_set(err, "the server refuses %s with code %ld",
                      is_of_recipient              ? "the recipient"
                      : upload->is_whole           ? "the mail"
                      : code == CURLE_LOGIN_DENIED ? "the login"
                                                   : "the sender",
                      reply);
        if (reply >= 500 && (upload->is_whole || (is_of_recipient && is_no_such_mailbox(reply))))
            return IOP_SMTP_REJECTED;
        if (reply < 500 && (upload->is_whole || is_of_recipient))
            return IOP_SMTP_DEFERRED;
    } else if (upload->is_whole) {
        iop_error_set(err, "the server did not answer: %s", curl_easy_strerror(code));
        return IOP_SMTP_UNANSWERED;
    } else if (code == CURLE_USE_SSL_FAILED) {
        iop_error_set(err, "the server offers no TLS; to send without it, set mail.tls = off");
    } else {
        iop_error_set(err, "cannot reach the server: %s", curl_easy_strerror(code));
    }
    return IOP_SMTP_FAILED;
}

static enum iop_smtp_outcome exchange(CURL *curl, const struct iop_smtp_mail *mail,
                                      struct iop_error *err) {
    char detail[CURL_ERROR_SIZE] = "";
    struct upload upload = { .mail = mail };
    struct curl_slist *recipients = curl_slist_append(NULL, mail->to);
    curl_easy_setopt(curl, CURLOPT_MAIL_FROM, mail->from);
    curl_easy_setopt(curl, CURLOPT_MAIL_RCPT, recipients);
    curl_easy_setopt(curl, CURLOPT_UPLOAD, 1L);
    curl_easy_setopt(curl, CURLOPT_READFUNCTION, give_text);
    curl_easy_setopt(curl, CURLOPT_READDATA, &upload);
    curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, detail);
    curl_easy_setopt(curl, CURLOPT_HEADERFUNCTION, note_reply);
    curl_easy_setopt(curl, CURLOPT_HEADERDATA, &upload);
    CURLcode code = curl_easy_perform(curl);
    curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, NULL);
    curl_easy_setopt(curl, CURLOPT_HEADERFUNCTION, NULL);
    curl_easy_setopt(curl, CURLOPT_HEADERDATA, NULL);
    curl_slist_free_all(recipients);
    return judge(code, detail, &upload, err);
}

enum iop_smtp_outcome iop_smtp_send(const struct iop_smtp *smtp, const struct iop_smtp_mail *mail,
                                    struct iop_error *err) {
    struct iop_buffer url = { 0 };
    enum iop_smtp_outcome outcome = IOP_SMTP_FAILED;
    bool is_local = false;
    CURL *curl = NULL;
    if (iop_resolve_secret(smtp->url, &url, err) != 0 ||
        check_address(iop_buffer_text(&url), &is_local, err) != 0)
        iop_error_prefix(err, "url");
    else
        curl = iop_curl_open(smtp->timeout, smtp->ca_file, err);
    if (curl) {
        bool needs_tls = smtp->tls == IOP_TLS_AUTO ? !is_local : smtp->tls == IOP_TLS_REQUIRED;
        curl_easy_setopt(curl, CURLOPT_URL, iop_buffer_text(&url));
        curl_easy_setopt(curl, CURLOPT_USE_SSL,
                         (long)(needs_tls ? CURLUSESSL_ALL : CURLUSESSL_NONE));
        /* A proxy that is meant for the web must not get the mail. */
        curl_easy_setopt(curl, CURLOPT_PROXY, "");
        outcome = exchange(curl, mail, err);
    }
    curl_easy_cleanup(curl);
    iop_buffer_free(&url);
    return outcome;
}
