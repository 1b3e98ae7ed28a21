#include "runtime/http/client.h"

#include "runtime/base/calendar.h"
#include "runtime/base/memory.h"
#include "runtime/base/scan.h"
#include "runtime/config/secret.h"

#include <curl/curl.h>
#include <pthread.h>

#define FIRST_PAUSE (IOP_SECOND / 4)
#define LONGEST_PAUSE (15 * IOP_SECOND)
enum { LONGEST_ASKED_SECONDS = 3600, ANSWER_KEPT = 40 };

static int check_address(const char *url, struct iop_error *err) {
    CURLU *parts = curl_url();
    bool good = (strncasecmp(url, "http://", 7) == 0 || strncasecmp(url, "https://", 8) == 0) &&
                curl_url_set(parts, CURLUPART_URL, url, 0) == CURLUE_OK;
    curl_url_cleanup(parts);
    return good ? 0 : iop_fail(err, "expected an address that begins with http:// or https://");
}

int iop_http_check_url(const char *url, struct iop_error *err) {
    bool is_elsewhere = iop_starts_with(url, "${file:") || iop_starts_with(url, "${env:");
    return is_elsewhere ? 0 : check_address(url, err);
}

/* For each post, so that an address in a file can be replaced without a restart. */
static int find_address(const struct iop_http *http, const char *path, struct iop_buffer *url,
                        struct iop_error *err) {
    if (iop_resolve_secret(http->url, url, err) != 0 || check_address(iop_buffer_text(url), err))
        return iop_fail_at(err, "url");
    size_t length = strlen(path);
    while (length > 0 && url->data[url->size - 1] == '/')
        url->size--;
    if (url->size < length || memcmp(url->data + url->size - length, path, length) != 0)
        iop_buffer_puts(url, path);
    return 0;
}

static void start_library(void) {
    curl_global_init(CURL_GLOBAL_DEFAULT);
}

static size_t keep_answer(const char *data, size_t size, size_t count, void *context) {
    struct iop_buffer *answer = context;
    iop_buffer_add(answer, data, IOP_MIN(size * count, ANSWER_KEPT - answer->size));
    return size * count;
}

void *iop_curl_open(iop_time timeout, const char *ca_file, struct iop_error *err) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start_library);
    CURL *curl = curl_easy_init();
    if (!curl) {
        iop_error_set(err, "cannot set up libcurl");
        return NULL;
    }
    curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(curl, CURLOPT_TIMEOUT_MS, (long)(timeout / 1000));
    if (ca_file) {
        curl_easy_setopt(curl, CURLOPT_CAINFO, ca_file);
        curl_easy_setopt(curl, CURLOPT_CAPATH, NULL);
    }
    return curl;
}

int iop_http_open(struct iop_http *http, struct iop_error *err) {
    CURL *curl = http->curl = iop_curl_open(http->timeout, http->ca_file, err);
    if (!curl)
        return -1;
    curl_easy_setopt(curl, CURLOPT_USERAGENT, "iopulse/" IOP_VERSION);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, keep_answer);
    /* On a connection that it has used before, libcurl would repeat a post by itself. */
    curl_easy_setopt(curl, CURLOPT_FORBID_REUSE, 1L);
    struct iop_buffer url = { 0 };
    int rc = find_address(http, "", &url, err);
    iop_buffer_free(&url);
    return rc;
}

void iop_http_close(struct iop_http *http) {
    curl_easy_cleanup(http->curl);
}

/* A word like Slack's "channel_is_archived" helps. A longer answer may quote the address. */
static bool is_fit_to_show(const char *answer, const char *url) {
    size_t length = strspn(answer, "abcdefghijklmnopqrstuvwxyz_");
    return length > 0 && length < ANSWER_KEPT && !answer[length] && !strstr(url, answer);
}

static enum iop_http_outcome judge(struct iop_http *http, const char *answer, const char *url) {
    long status = 0;
    curl_off_t seconds = 0;
    curl_easy_getinfo(http->curl, CURLINFO_RESPONSE_CODE, &status);
    curl_easy_getinfo(http->curl, CURLINFO_RETRY_AFTER, &seconds);
    if (status / 100 == 2)
        return IOP_HTTP_DELIVERED;
    http->asked_pause = IOP_MAX(0, IOP_MIN(seconds, LONGEST_ASKED_SECONDS)) * IOP_SECOND;
    bool is_body = status == 400 || status == 413 || status == 422;
    bool is_address = !is_body && status < 500 && status != 408 && status != 429;
    bool shown = is_fit_to_show(answer, url);
    iop_error_set(&http->trouble, "the receiver answers with status %ld%s%s%s", status,
                  shown ? ", " : "", shown ? answer : "",
                  is_address ? "; nothing gets through until the url is put right" : "");
    return is_body ? IOP_HTTP_BODY_REFUSED : IOP_HTTP_FAILED;
}

static enum iop_http_outcome exchange(struct iop_http *http, const char *url,
                                      const struct iop_buffer *body) {
    struct iop_buffer answer = { 0 };
    struct curl_slist *headers = curl_slist_append(NULL, "Content-Type: application/json");
    headers = curl_slist_append(headers, "Expect:");
    curl_easy_setopt(http->curl, CURLOPT_URL, url);
    curl_easy_setopt(http->curl, CURLOPT_HTTPHEADER, headers);
    curl_easy_setopt(http->curl, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)body->size);
    curl_easy_setopt(http->curl, CURLOPT_POSTFIELDS, body->data);
    curl_easy_setopt(http->curl, CURLOPT_WRITEDATA, &answer);
    CURLcode code = curl_easy_perform(http->curl);
    long status = 0;
    curl_easy_getinfo(http->curl, CURLINFO_RESPONSE_CODE, &status);
    /* A status counts even if the rest of the answer broke off. */
    enum iop_http_outcome outcome = IOP_HTTP_FAILED;
    if (code == CURLE_OK || status >= 200)
        outcome = judge(http, iop_buffer_text(&answer), url);
    else
        iop_error_set(&http->trouble, "cannot reach the receiver: %s", curl_easy_strerror(code));
    curl_slist_free_all(headers);
    iop_buffer_free(&answer);
    return outcome;
}

enum iop_http_outcome iop_http_post(struct iop_http *http, const char *path,
                                    const struct iop_buffer *body) {
    struct iop_buffer url = { 0 };
    enum iop_http_outcome outcome = IOP_HTTP_FAILED;
    *http->trouble.text = '\0';
    http->asked_pause = 0;
    if (find_address(http, path, &url, &http->trouble) == 0)
        outcome = exchange(http, iop_buffer_text(&url), body);
    iop_buffer_free(&url);
    http->last_try = iop_steady_clock();
    http->pause = outcome == IOP_HTTP_DELIVERED
                      ? 0
                      : IOP_MIN(IOP_MAX(2 * http->pause, FIRST_PAUSE), LONGEST_PAUSE);
    return outcome;
}

void iop_http_shorten_pause(struct iop_http *http) {
    http->pause = FIRST_PAUSE;
}

bool iop_http_must_wait(const struct iop_http *http, bool in_a_hurry) {
    iop_time pause = in_a_hurry ? IOP_MIN(http->pause, IOP_SECOND) : http->pause;
    return iop_steady_clock() - http->last_try < IOP_MAX(pause, http->asked_pause);
}
