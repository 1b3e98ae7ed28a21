/* What comes from Kafka. */
#include "runtime/consume/result_topic.h"
#include "runtime/plugin/decoder.h"
#include "schemas/formats/result_message.h"
#include "sinks/webhook/message.h"
#include "tests/fuzz/fuzz.h"

static void print(void *context, const struct iop_record *record) {
    (void)context;
    fuzz_print(record);
}

void fuzz_input_message(const struct fuzz_input *input) {
    struct iop_input_decoder decoder = iop_decoder_for(input->names);
    struct iop_input_message message;
    struct iop_input_subject subject;
    if (iop_input_peek(input->bytes, input->size, &subject))
        iop_names_find(input->names, subject.node.text, subject.node.length);
    if (!iop_input_decode(&decoder, input->bytes, input->size, &message))
        iop_input_emit(&decoder, &message, &(struct iop_output){ print, NULL });
    msgpack_zone_free(decoder.zone);
}

void fuzz_result_message(const struct fuzz_input *input) {
    msgpack_zone *zone = iop_zone_create();
    struct iop_record record;
    if (!iop_result_decode(input->bytes, input->size, zone, &record) &&
        record.type != IOP_RECORD_TYPES) {
        struct iop_buffer again = { 0 };
        fuzz_print(&record);
        iop_result_encode(&again, &record, true);
        iop_buffer_free(&again);
    }
    msgpack_zone_free(zone);
}

void fuzz_alert_message(const struct fuzz_input *input) {
    msgpack_zone *zone = iop_zone_create();
    struct iop_alert alert;
    if (!iop_alert_decode(input->bytes, input->size, zone, &alert)) {
        struct iop_notice notice = iop_notice_of(&alert);
        fuzz_print(&(struct iop_record){ .type = IOP_ALERT, .alert = &alert });
        fuzz_require(!strpbrk(notice.line, "<>\n"), "a line without markup");
        iop_notice_free(&notice);
    }
    msgpack_zone_free(zone);
}
