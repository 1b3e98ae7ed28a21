#include "tools/agent/printing.h"

#include "runtime/plugin/decoder.h"
#include "runtime/system/signals.h"
#include "schemas/formats/json.h"

#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <unistd.h>

enum { RECORD, BYTES }; /* in the bookmark */
enum { PATIENCE_MILLISECONDS = 20 };

static void add_line(void *text, const struct iop_record *record) {
    iop_json_record(text, record, false);
}

static void make_text(struct iop_printing *printing) {
    const struct iop_buffer *record = &printing->record;
    struct iop_input_decoder *decoder = &printing->decoder;
    struct iop_spooled_message spooled_message;
    struct iop_input_message input;
    for (size_t at = 0; iop_spooled_message_next(record, &at, decoder->zone, &spooled_message) &&
                        at < record->size;) {
        const char *problem =
            iop_input_decode(decoder, spooled_message.bytes, spooled_message.size, &input);
        if (problem)
            iop_log("a message in the spool cannot be printed: %s", problem);
        else
            iop_input_emit(decoder, &input, &(struct iop_output){ add_line, &printing->text });
    }
    msgpack_zone_clear(decoder->zone);
}

/* Whole lines, and no more than a pipe takes at once, so that a kill leaves no half of a line. */
static bool print_text(struct iop_printing *printing) {
    uint64_t *done = &printing->printed.value[BYTES];
    while (*done < printing->text.size) {
        const char *next = printing->text.data + *done;
        size_t size = IOP_MIN(printing->text.size - *done, PIPE_BUF);
        const char *line_end = memrchr(next, '\n', size);
        if (poll(&(struct pollfd){ STDOUT_FILENO, POLLOUT, 0 }, 1, PATIENCE_MILLISECONDS) <= 0)
            return false;
        ssize_t more = write(STDOUT_FILENO, next, line_end ? (size_t)(line_end + 1 - next) : size);
        if (more < 0 && errno != EINTR && errno != EAGAIN) {
            printing->failure = errno;
            return false;
        }
        *done += more > 0 ? (uint64_t)more : 0;
        iop_bookmark_save(&printing->printed);
    }
    return true;
}

static bool print_oldest(struct iop_printing *printing, struct iop_spool *spool) {
    uint64_t *printed = printing->printed.value;
    if (printed[RECORD] != iop_spool_number(spool, 0)) {
        printed[RECORD] = iop_spool_number(spool, 0);
        printed[BYTES] = 0;
    }
    if (printing->text.size == 0) {
        if (iop_spool_read(spool, 0, &printing->record, &(struct iop_error){ "" }) != 0) {
            printing->failure = errno;
            return false;
        }
        make_text(printing);
    }
    if (!print_text(printing))
        return false;
    printing->text.size = 0;
    iop_spool_pop(spool);
    return true;
}

static bool print_some(void *context, struct iop_spool *spool, bool is_ending) {
    struct iop_printing *printing = context;
    (void)is_ending;
    while (!printing->failure && iop_spool_count(spool) > 0 && print_oldest(printing, spool))
        ;
    if (printing->failure && !iop_stop_requested())
        iop_request_stop();
    return !printing->failure && iop_spool_count(spool) > 0;
}

struct iop_spool_reader iop_printing_open(struct iop_printing *printing, const char *folder) {
    *printing = (struct iop_printing){ .decoder = iop_decoder_for(iop_names_create()),
                                       .printed = iop_bookmark_open(folder, "printed") };
    return (struct iop_spool_reader){ print_some, printing };
}

void iop_printing_close(struct iop_printing *printing) {
    msgpack_zone_free(printing->decoder.zone);
    iop_names_destroy(printing->decoder.names);
    iop_bookmark_close(&printing->printed);
    iop_buffer_free(&printing->record);
    iop_buffer_free(&printing->text);
}
