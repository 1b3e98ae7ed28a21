#include "tools/query/client.h"

#include "runtime/alerts/link.h"
#include "runtime/base/calendar.h"
#include "runtime/http/client.h"
#include "runtime/http/munge.h"
#include "runtime/http/token.h"
#include "runtime/json/json_read.h"
#include "schemas/formats/text.h"

#include <curl/curl.h>
#include <inttypes.h>
#include <jansson.h>

#define SERVER_VARIABLE "IOPULSE_SERVER"
#define TOKEN_VARIABLE "IOPULSE_TOKEN"

enum { LARGEST_ANSWER = 512 << 20 };

struct iop_client {
    const char *server, *munge_socket, *ca_file;
    iop_time timeout;
    CURL *curl;
    struct iop_buffer parameters;
    bool has_warned;
};

static int check_address(const char *url, struct iop_error *err) {
    return iop_check_dashboard_url(url, err) == 0
               ? 0
               : iop_fail(err, "expected an address such as http://io.example.org:9470, with no "
                               "token, login or query");
}

const struct iop_option iop_client_options[] = {
    { IOP_OPTION(iop_client, server, TEXT), .check = check_address,
      .help = "Ask the \"iopulse serve\" at this address, in place of a database. Without either, "
              "it is $" SERVER_VARIABLE "." },
    { IOP_OPTION(iop_client, munge_socket, TEXT),
      .help = "The socket of munged, if it is not the usual one." },
    { IOP_OPTION(iop_client, ca_file, TEXT),
      .help = "The certificates to trust for https, in place of the system's." },
    { IOP_OPTION(iop_client, timeout, DURATION), .fallback = "60s", .min = IOP_SECOND,
      .max = IOP_HOUR, .help = "How long one request may take." },
    { 0 },
};

int iop_client_open(const struct iop_invocation *call, struct iop_client **client,
                    struct iop_error *err) {
    struct iop_client settings = { 0 };
    const char *variable = getenv(SERVER_VARIABLE);
    iop_config_fill(call->config, "client", &settings);
    if (iop_config_is_on_command_line(call->config, "database", "path"))
        return iop_config_is_on_command_line(call->config, "client", "server")
                   ? iop_misuse(err, "give either --db or --server")
                   : 0;
    if (!settings.server && variable && *variable &&
        !iop_config_get(call->config, "database", "path")) {
        settings.server = variable;
        if (check_address(variable, err) != 0)
            return iop_error_prefix(err, "$" SERVER_VARIABLE), IOP_EXIT_USAGE;
    }
    if (!settings.server)
        return 0;
    settings.curl = iop_curl_open(settings.timeout, settings.ca_file, err);
    if (!settings.curl)
        return -1;
    *client = memcpy(iop_alloc(sizeof settings), &settings, sizeof settings);
    return 0;
}

void iop_client_close(struct iop_client *client) {
    if (!client)
        return;
    curl_easy_cleanup(client->curl);
    iop_buffer_free(&client->parameters);
    free(client);
}

void iop_client_set(struct iop_client *client, const char *name, const char *value) {
    if (!value)
        return;
    char *escaped = curl_easy_escape(client->curl, value, 0);
    if (!escaped)
        iop_out_of_memory();
    iop_buffer_printf(&client->parameters, "&%s=%s", name, escaped);
    curl_free(escaped);
}

/* The server's zone and clock may differ, so times go as UTC. */
static void set_time(struct iop_client *client, const char *name, iop_time time) {
    char text[48];
    if (time == IOP_NO_TIME)
        return;
    strftime(text, sizeof text, "%FT%T",
             gmtime_r(&(time_t){ IOP_MAX(time, 0) / IOP_SECOND }, &(struct tm){ 0 }));
    iop_buffer_printf(&client->parameters, "&%s=%s.%06" PRId64 "Z", name, text,
                      IOP_MAX(time, 0) % IOP_SECOND);
}

void iop_client_set_filters(struct iop_client *client, const struct iop_query *query) {
    iop_client_set(client, "user", query->user);
    iop_client_set(client, "account", query->account);
    iop_client_set(client, "name", query->name);
    iop_client_set(client, "cluster", query->cluster);
    iop_client_set(client, "fs", query->fs);
    iop_client_set(client, "side", query->side);
    iop_client_set(client, "running", query->running ? "true" : NULL);
    iop_client_set(client, "best_views", query->best_views ? "true" : NULL);
    iop_client_set(client, "sort", iop_query_orders[query->order]);
    set_time(client, "since", query->since);
    set_time(client, "until", query->until);
    if (query->min_duration > 0)
        iop_buffer_printf(&client->parameters, "&min_duration=%.6f",
                          iop_seconds(query->min_duration));
}

/* The caller frees it. A credential is good for one request. */
static char *make_identity_header(const struct iop_client *client, struct iop_error *err) {
    const char *variable = getenv(TOKEN_VARIABLE);
    char *proof = variable ? iop_token_parse(variable, "$" TOKEN_VARIABLE, err)
                           : iop_munge_encode(client->munge_socket, err);
    if (!proof && !variable)
        iop_error_prefix(err, "--server needs MUNGE to tell who you are, or $" TOKEN_VARIABLE);
    char *header =
        proof
            ? iop_format("%s %s", variable ? "Authorization: Bearer" : IOP_MUNGE_HEADER ":", proof)
            : NULL;
    free(proof);
    return header;
}

static size_t keep_answer(const char *data, size_t size, size_t count, void *context) {
    struct iop_buffer *body = context;
    if (body->size + size * count > LARGEST_ANSWER)
        return 0;
    iop_buffer_add(body, data, size * count);
    return size * count;
}

static size_t note_staleness(const char *line, size_t size, size_t count, void *context) {
    static const char name[] = "Iopulse-Stale-Since:";
    struct iop_client *client = context;
    if (!client->has_warned && size * count > strlen(name) &&
        strncasecmp(line, name, strlen(name)) == 0) {
        client->has_warned = true;
        iop_log("the server's data is stale, so the latest jobs may be missing or incomplete");
    }
    return size * count;
}

static int get(struct iop_client *client, const char *url, struct iop_buffer *body, long *status,
               struct iop_error *err) {
    char *identity = make_identity_header(client, err);
    if (!identity)
        return -1;
    struct curl_slist *headers = curl_slist_append(NULL, identity);
    curl_easy_setopt(client->curl, CURLOPT_URL, url);
    curl_easy_setopt(client->curl, CURLOPT_HTTPHEADER, headers);
    curl_easy_setopt(client->curl, CURLOPT_WRITEFUNCTION, keep_answer);
    curl_easy_setopt(client->curl, CURLOPT_WRITEDATA, body);
    curl_easy_setopt(client->curl, CURLOPT_HEADERFUNCTION, note_staleness);
    curl_easy_setopt(client->curl, CURLOPT_HEADERDATA, client);
    /* On a connection that it has used before, libcurl might send a credential twice. */
    curl_easy_setopt(client->curl, CURLOPT_FORBID_REUSE, 1L);
    CURLcode code = curl_easy_perform(client->curl);
    curl_easy_getinfo(client->curl, CURLINFO_RESPONSE_CODE, status);
    curl_slist_free_all(headers);
    free(identity);
    return code == CURLE_OK ? 0 : iop_fail(err, "%s: %s", client->server, curl_easy_strerror(code));
}

/* It may go to a terminal, and has come over a network. */
static void print_lines(FILE *out, const char *text) {
    struct iop_buffer safe = { 0 };
    char *copy = iop_strdup(text);
    for (char *rest = copy; rest;) {
        iop_write_printable(&safe, strsep(&rest, "\n"));
        iop_buffer_puts(&safe, rest ? "\n" : "");
    }
    fputs(iop_buffer_text(&safe), out);
    iop_buffer_free(&safe);
    free(copy);
}

/* Returns whether it could be read. A type that a newer server has added is passed over. */
static bool take_object(json_t *object, msgpack_zone *zone, struct iop_client_answer *answer) {
    const char *name = json_string_value(json_object_get(object, "type"));
    const char *text = json_string_value(json_object_get(object, "text"));
    if (!name)
        return false;
    answer->has_more |= strcmp(name, "more") == 0;
    if (strcmp(name, "text") == 0 && text && answer->text)
        print_lines(answer->text, text);
    enum iop_record_type type =
        iop_type_named(name, strlen(name), IOP_BIT(IOP_RUN) | IOP_BIT(IOP_PROFILE));
    if (type == IOP_RECORD_TYPES)
        return true;
    struct iop_record record;
    if (!answer->records || !iop_json_read_record(type, object, zone, &record))
        return false;
    answer->records->take(answer->records->context, &record);
    answer->count++;
    return true;
}

static bool take_all(json_t *array, struct iop_client_answer *answer) {
    msgpack_zone *zone = iop_zone_create();
    bool is_good = json_is_array(array);
    for (size_t i = 0; is_good && i < json_array_size(array); i++) {
        is_good = take_object(json_array_get(array, i), zone, answer);
        msgpack_zone_clear(zone);
    }
    msgpack_zone_free(zone);
    return is_good;
}

int iop_client_ask(struct iop_client *client, const char *path, uint64_t limit, uint64_t page,
                   struct iop_client_answer *answer, struct iop_error *err) {
    struct iop_buffer body = { 0 };
    long status = 0;
    char *url = iop_format("%s%s%s?limit=%" PRIu64 "&page=%" PRIu64 "%s", client->server,
                           client->server[strlen(client->server) - 1] == '/' ? "" : "/", path,
                           limit, page, iop_buffer_text(&client->parameters));
    int rc = get(client, url, &body, &status, err);
    json_t *root = rc == 0 ? json_loadb(body.data, body.size, 0, NULL) : NULL;
    const char *cause = json_string_value(json_object_get(root, "error"));
    answer->count = 0;
    answer->has_more = false;
    if (cause)
        rc = iop_fail(err, "%s: %s", client->server, cause);
    else if (rc == 0 && (status != 200 || !take_all(root, answer)))
        rc = iop_fail(err,
                      "%s: the answer, with status %ld, is not one of \"iopulse serve\"; a "
                      "proxy that asks people to sign in must let MUNGE's requests through",
                      client->server, status);
    json_decref(root);
    iop_buffer_free(&body);
    free(url);
    return rc;
}
