/* The golden messages of each format version are read as the JSON beside them says, and the
 * present version is still written so. */
#include "tests/unit/unit.h"

#include "runtime/plugin/decoder.h"
#include "runtime/system/disk.h"
#include "schemas/formats/json.h"
#include "schemas/formats/result_message.h"

#include <glob.h>
#include <jansson.h>
#include <unistd.h>

static struct iop_buffer golden(const char *name, const char *extension) {
    struct iop_buffer contents = { 0 };
    char *path = iop_format("%s.%s", name, extension);
    assert_int_equal(iop_read_file(path, &contents), 0);
    free(path);
    return contents;
}

/* A message has all digits of a real, and iopulse's JSON has twelve. */
static bool is_same_number(json_t *actual, json_t *expected) {
    char rounded[32];
    if (!json_is_number(actual) || !json_is_real(expected))
        return false;
    snprintf(rounded, sizeof rounded, "%.12g", json_real_value(expected));
    return json_number_value(actual) == strtod(rounded, NULL);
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
    } else if (!json_equal(actual, expected) && !is_same_number(actual, expected)) {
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
    uint64_t types;
};

static void copy_record(void *context, const struct iop_record *record) {
    struct copies *copies = context;
    iop_json_record(&copies->json, record, true);
    iop_batch_add(&copies->batch, record);
    copies->types |= IOP_BIT(record->type);
}

/* Each of these two returns the types of the message's records. */
static uint64_t check_input(const char *name, struct iop_buffer *bytes) {
    struct iop_input_decoder decoder = iop_decoder_for(iop_names_create());
    struct iop_buffer again = { 0 };
    struct iop_input_message message;
    struct copies copies = { 0 };
    for (size_t size = 0; size < bytes->size; size++)
        assert_non_null(iop_input_decode(&decoder, bytes->data, size, &message));
    assert_null(iop_input_decode(&decoder, bytes->data, bytes->size, &message));
    iop_input_emit(&decoder, &message, &(struct iop_output){ copy_record, &copies });
    assert_reads_as_golden(name, &copies.json);
    iop_batch_encode(&copies.batch, &message.envelope, &again);
    assert_int_equal(again.size, bytes->size);
    assert_memory_equal(again.data, bytes->data, bytes->size);
    iop_batch_free(&copies.batch);
    iop_buffer_free(&again);
    msgpack_zone_free(decoder.zone);
    iop_names_destroy(decoder.names);
    return copies.types;
}

static uint64_t check_result(const char *name, struct iop_buffer *bytes) {
    msgpack_zone *zone = iop_zone_create();
    struct iop_record record;
    for (int round = 0; round < 2; round++) { /* as it was written, and as it is now */
        struct iop_buffer json = { 0 };
        assert_null(iop_result_decode(bytes->data, bytes->size, zone, &record));
        assert_int_not_equal(record.type, IOP_RECORD_TYPES);
        assert_non_null(record.stream);
        iop_json_record(&json, &record, true);
        assert_reads_as_golden(name, &json);
        bytes->size = 0;
        iop_result_encode(bytes, &record, true);
    }
    msgpack_zone_free(zone);
    return IOP_BIT(record.type);
}

TEST(every_type_has_an_example_that_reads_as_it_did) {
    uint64_t lacking = IOP_INPUT_TYPES | IOP_BIT(IOP_ACCESS) | IOP_RESULT_TYPES;
    lacking &= ~IOP_BIT(IOP_DARSHAN_LOG); /* it is only stored, and never sent */
    glob_t found;
    assert_int_equal(chdir(GOLDEN), 0);
    assert_int_equal(glob("v*/examples/*.msgpack", 0, NULL, &found), 0);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        char *name = found.gl_pathv[i];
        *strrchr(name, '.') = 0;
        struct iop_buffer bytes = golden(name, "msgpack");
        lacking &= ~(strstr(name, "/input-") ? check_input : check_result)(name, &bytes);
        iop_buffer_free(&bytes);
    }
    globfree(&found);
    IOP_EACH_BIT (type, lacking)
        fail_msg("no example has a \"%s\"; see tests/golden/README.md",
                 iop_record_info_of((enum iop_record_type)type)->name);
}

int main(void) {
    const struct CMUnitTest tests[] = { cmocka_unit_test(
        every_type_has_an_example_that_reads_as_it_did) };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
