/* Runs each row of cases.h through a producer, as a host would. It knows a producer only by its
 * descriptor, and its records only as JSON. Times without a zone are in UTC. */
#include "tests/unit/unit.h"

#include "runtime/base/calendar.h"
#include "runtime/plugin/contract.h"
#include "schemas/formats/json.h"
#include "tests/unit/producers/cases.h"

#include <jansson.h>
#include <stdio.h>

#define PROCESSOR(name)
#define SINK(name)
#define HEADING(title, first)
#define COMMAND(name)
#define LIVE_SOURCE(name) FILE_SOURCE(name)
#define FILE_SOURCE(name) extern const struct iop_producer iop_producer_##name;
#include "tools/plugins.def"
#undef FILE_SOURCE

static const struct iop_producer *const producers[] = {
#define FILE_SOURCE(name) &iop_producer_##name,
#include "tools/plugins.def"
};

static const struct parser_case *const tables[] = { counter_cases, job_cases,
                                                    trace_and_probe_cases };

struct trial {
    const struct iop_producer *producer;
    struct iop_producer_host host;
    const char *rest;     /* of the input */
    const char *expected; /* from the line that the next record or failure should match */
    unsigned line_number;
    char path[256];
    struct iop_buffer given;
};

static const char *next_line(const char *text) {
    text += strcspn(text, "\n");
    return text + (*text == '\n');
}

/* The caller frees its text. */
static struct iop_line copy_line(const char *text) {
    size_t length = strcspn(text, "\n");
    return (struct iop_line){ .text = iop_format("%.*s", (int)length, text),
                              .length = length,
                              .unterminated = text[length] != '\n' };
}

static void print_value(struct iop_buffer *out, const json_t *value) {
    if (!value) {
        iop_buffer_puts(out, "absent");
    } else if (json_is_string(value)) {
        iop_buffer_puts(out, json_string_value(value));
    } else if (json_is_array(value)) {
        for (size_t i = 0; i < json_array_size(value); i++) {
            iop_buffer_puts(out, i > 0 ? "," : "");
            print_value(out, json_array_get(value, i));
        }
    } else {
        char *text = json_dumps(value, JSON_ENCODE_ANY | JSON_COMPACT | JSON_REAL_PRECISION(15));
        iop_buffer_puts(out, text);
        free(text);
    }
}

/* Prints the fields that the expected line names. */
static void print_fields(struct iop_buffer *out, const json_t *record, const char *expected) {
    for (const char *at = expected; *(at += strcspn(at, " \n")) == ' ';) {
        at++;
        size_t length = strspn(at, "abcdefghijklmnopqrstuvwxyz0123456789_.");
        if (at[length] != '=')
            continue;
        char *path = iop_format("%.*s", (int)length, at);
        const json_t *value = record;
        iop_buffer_printf(out, " %s=", path);
        for (char *rest = path; rest;)
            value = json_object_get(value, strsep(&rest, "."));
        print_value(out, value);
        free(path);
    }
}

static void take_record(void *context, const struct iop_record *record) {
    struct trial *trial = context;
    struct iop_buffer text = { 0 };
    iop_json_record(&text, record, true);
    json_t *json = json_loads(iop_buffer_text(&text), 0, NULL);
    const char *type = json_string_value(json_object_get(json, "type"));
    assert_non_null(type);
    if (strncmp(trial->expected, type, strlen(type)) == 0) {
        iop_buffer_puts(&trial->given, type);
        print_fields(&trial->given, json, trial->expected);
        iop_buffer_puts(&trial->given, "\n");
    } else {
        iop_buffer_puts(&trial->given, iop_buffer_text(&text));
    }
    trial->expected = next_line(trial->expected);
    json_decref(json);
    iop_buffer_free(&text);
}

/* A `line` of 0 is the end. */
static void take_outcome(struct trial *trial, int rc, unsigned line, const struct iop_error *err) {
    if (rc == 0)
        return;
    iop_buffer_puts(&trial->given, rc == IOP_UNCLEAR      ? "unclear"
                                   : rc == IOP_UNREADABLE ? "unreadable"
                                                          : "skip");
    if (line > 0)
        iop_buffer_printf(&trial->given, " %u: %s\n", line, err->text);
    else
        iop_buffer_printf(&trial->given, " end: %s\n", err->text);
    trial->expected = next_line(trial->expected);
}

static void look_ahead(void *file, iop_line_visitor visit, void *context) {
    const struct trial *trial = file;
    bool wants_more = true;
    for (const char *at = trial->rest; *at && wants_more; at = next_line(at)) {
        struct iop_line line = copy_line(at);
        char *text = line.text;
        wants_more = line.length == 0 || visit(context, &line);
        free(text);
    }
}

static void take_line(struct trial *trial, void *self, struct iop_line *line, bool is_first) {
    const struct iop_producer *producer = trial->producer;
    struct iop_error err = { "" };
    bool names_part = strncmp(line->text, "==> ", 4) == 0;
    if (names_part)
        snprintf(trial->path, sizeof trial->path, "%.*s", (int)line->length - 8, line->text + 4);
    if ((names_part || is_first) && producer->begin)
        producer->begin(self, &trial->host);
    trial->host.is_cut |= line->unterminated;
    if (!names_part && line->length > 0)
        take_outcome(trial, producer->parse(self, &trial->host, line, &err), trial->line_number,
                     &err);
}

/* One file or one live read, which has an instance of its own. */
static void read_once(struct trial *trial, const struct iop_config *config) {
    const struct iop_producer *producer = trial->producer;
    void *self = iop_instance_create(&producer->plugin, config);
    struct iop_error err = { "" };
    for (bool is_first = true, has_ended = false; *trial->rest && !has_ended; is_first = false) {
        struct iop_line line = copy_line(trial->rest);
        char *text = line.text;
        trial->rest = next_line(trial->rest);
        trial->line_number++;
        has_ended = strcmp(text, "---") == 0;
        if (!has_ended)
            take_line(trial, self, &line, is_first);
        free(text);
    }
    if (producer->finish)
        take_outcome(trial, producer->finish(self, &trial->host, &err), 0, &err);
    if (producer->check)
        take_outcome(trial, producer->check(self, &err), 0, &err);
    iop_instance_destroy(&producer->plugin, self);
}

static struct iop_config *config_with(const char *setting) {
    struct iop_config *config = iop_config_create();
    char section[32], key[32], value[64];
    struct iop_error err = { "" };
    for (size_t i = 0; i < IOP_COUNT_OF(producers); i++)
        iop_config_declare(config, (struct iop_section){ .name = producers[i]->plugin.name,
                                                         .options = producers[i]->plugin.options });
    if (setting) {
        assert_int_equal(sscanf(setting, "%31[^.].%31[^=]=%63s", section, key, value), 3);
        if (iop_config_set(config, section, key, value, setting, &err) != 0)
            fail_msg("%s", err.text);
    }
    return config;
}

/* A producer that reads no files is read as an agent on the node n1 would. */
static bool passes(const struct iop_producer *producer, const struct parser_case *row) {
    struct iop_config *config = config_with(row->setting);
    struct iop_names *names = iop_names_create();
    struct trial trial = {
        .producer = producer, .rest = row->text, .expected = row->gives, .path = "input"
    };
    trial.host = (struct iop_producer_host){ .names = names,
                                             .out = { take_record, &trial },
                                             .path = trial.path };
    if (producer->recognise) {
        trial.host.look_ahead = look_ahead;
        trial.host.file = &trial;
    } else {
        trial.host.is_live = true;
        trial.host.node = iop_intern_text(names, "n1");
        trial.host.planner = iop_instance_create(&producer->plugin, config);
    }
    while (*trial.rest)
        read_once(&trial, config);
    const char *given = iop_buffer_text(&trial.given);
    bool is_same = strcmp(given, row->gives) == 0;
    if (!is_same)
        fprintf(stderr, "%s, %s: expected\n%sbut got\n%s\n", row->producer, row->name, row->gives,
                given);
    iop_instance_destroy(&producer->plugin, trial.host.planner);
    iop_buffer_free(&trial.given);
    iop_names_destroy(names);
    iop_config_destroy(config);
    return is_same;
}

static const struct iop_producer *producer_named(const char *name) {
    for (size_t i = 0; i < IOP_COUNT_OF(producers); i++)
        if (strcmp(producers[i]->plugin.name, name) == 0)
            return producers[i];
    return NULL;
}

TEST(each_text_gives_its_records_and_failures) {
    size_t failed = 0;
    assert_int_equal(iop_set_timezone("UTC", &(struct iop_error){ "" }), 0);
    for (size_t i = 0; i < IOP_COUNT_OF(tables); i++) {
        for (const struct parser_case *row = tables[i]; row->producer; row++) {
            const struct iop_producer *producer = producer_named(row->producer);
            if (!producer)
                fprintf(stderr, "there is no producer %s\n", row->producer);
            failed += !producer || !passes(producer, row);
        }
    }
    assert_int_equal(failed, 0);
}

TEST(each_producer_has_rows) {
    for (size_t p = 0; p < IOP_COUNT_OF(producers); p++) {
        size_t rows = 0;
        for (size_t i = 0; i < IOP_COUNT_OF(tables); i++)
            for (const struct parser_case *row = tables[i]; row->producer; row++)
                rows += producer_named(row->producer) == producers[p];
        if (rows < 2)
            fail_msg("%s needs a row with sound input and one with a fault",
                     producers[p]->plugin.name);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_text_gives_its_records_and_failures),
        cmocka_unit_test(each_producer_has_rows),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
