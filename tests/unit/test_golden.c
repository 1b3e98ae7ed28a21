/* The golden messages of each format version are read as the JSON beside them says, and the
 * present version is still written so. */
#include "tests/unit/unit.h"

#include "runtime/plugin/decoder.h"
#include "runtime/util/disk.h"
#include "schemas/json.h"
#include "schemas/result_message.h"

#include <jansson.h>

static struct iop_buffer golden(const char *name, const char *extension) {
    struct iop_buffer contents = { 0 };
    char *path = iop_format(GOLDEN "/v1/examples/%s.%s", name, extension);
    assert_int_equal(iop_read_file(path, &contents), 0);
    free(path);
    return contents;
}

/* Later versions may add fields. */
static void assert_contains(json_t *actual, json_t *expected, const char *where) {
    const char *key = NULL;
    json_t *member = NULL;
    if (json_is_object(expected)) {
        json_object_foreach(expected, key, member) {
            assert_contains(json_object_get(actual, key), member, key);
        }
    } else if (json_is_array(expected) && json_array_size(actual) == json_array_size(expected)) {
        for (size_t i = 0; i < json_array_size(expected); i++)
            assert_contains(json_array_get(actual, i), json_array_get(expected, i), where);
    } else if (!json_equal(actual, expected)) {
        fail_msg("%s differs", where);
    }
}

static json_t *parse_lines(char *text) {
    json_t *lines = json_array();
    for (char *rest = NULL, *line = strtok_r(text, "\n", &rest); line;
         line = strtok_r(NULL, "\n", &rest))
        assert_int_equal(json_array_append_new(lines, json_loads(line, 0, NULL)), 0);
    return lines;
}

static void assert_reads_as_golden(const char *name, struct iop_buffer *lines) {
    struct iop_buffer text = golden(name, "jsonl");
    json_t *actual = parse_lines(iop_buffer_text(lines)),
           *expected = parse_lines(iop_buffer_text(&text));
    assert_contains(actual, expected, name);
    json_decref(actual);
    json_decref(expected);
    iop_buffer_free(&text);
    iop_buffer_free(lines);
}

struct copies {
    struct iop_buffer json;
    struct iop_batch batch;
};

static void copy_record(void *context, const struct iop_record *record) {
    struct copies *copies = context;
    iop_json_record(&copies->json, record, true);
    iop_batch_add(&copies->batch, record);
}

TEST(input_messages) {
    static const char *const names[] = { "input-client", "input-server", "input-jobs",
                                         "input-lustre", "input-array" };
    struct iop_input_decoder decoder = iop_decoder_for(iop_names_create());
    for (size_t i = 0; i < IOP_COUNT_OF(names); i++) {
        struct iop_buffer bytes = golden(names[i], "msgpack"), again = { 0 };
        struct iop_input_message message;
        struct copies copies = { 0 };
        for (size_t size = 0; size < bytes.size; size++)
            assert_non_null(iop_input_decode(&decoder, bytes.data, size, &message));
        assert_null(iop_input_decode(&decoder, bytes.data, bytes.size, &message));
        iop_input_emit(&decoder, &message, &(struct iop_output){ copy_record, &copies });
        assert_reads_as_golden(names[i], &copies.json);
        iop_batch_encode(&copies.batch, &message.envelope, &again);
        assert_int_equal(again.size, bytes.size);
        assert_memory_equal(again.data, bytes.data, bytes.size);
        iop_batch_free(&copies.batch);
        iop_buffer_free(&bytes);
        iop_buffer_free(&again);
    }
    msgpack_zone_free(decoder.zone);
    iop_names_destroy(decoder.names);
}

TEST(results) {
    static const char *const names[] = { "profile", "run", "load", "totals", "fullness" };
    msgpack_zone *zone = iop_zone_create();
    for (size_t i = 0; i < IOP_COUNT_OF(names); i++) {
        struct iop_buffer bytes = golden(names[i], "msgpack");
        for (int round = 0; round < 2; round++) { /* as it was written, and as it is now */
            struct iop_buffer json = { 0 };
            struct iop_record record;
            assert_null(iop_result_decode(bytes.data, bytes.size, zone, &record));
            assert_string_equal(record.stream, "replay-example");
            iop_json_record(&json, &record, true);
            assert_reads_as_golden(names[i], &json);
            bytes.size = 0;
            iop_result_encode(&bytes, &record, true);
        }
        iop_buffer_free(&bytes);
    }
    msgpack_zone_free(zone);
}

int main(void) {
    const struct CMUnitTest tests[] = { cmocka_unit_test(input_messages),
                                        cmocka_unit_test(results) };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
