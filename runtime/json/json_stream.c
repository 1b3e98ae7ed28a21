#include "runtime/json/json_stream.h"

#include "runtime/base/scan.h"
#include "schemas/formats/text.h"

/* One call of iop_json_stream_feed. */
struct feeding {
    struct iop_json_stream *stream;
    const struct iop_json_taker *taker;
    struct iop_error *err;
    size_t faults;
};

static const char broken_off[] = "the JSON breaks off here, or is damaged";

static void note_fault(struct feeding *feeding, const char *cause) {
    if (feeding->faults++ == 0)
        iop_error_set(feeding->err, "%s", cause);
}

/* Drops all that is open. The items that follow are found without it. */
static void give_up(struct feeding *feeding, const char *cause) {
    struct iop_json_stream *stream = feeding->stream;
    if (!stream->is_lost || stream->depth > 0)
        note_fault(feeding, cause);
    stream->text.size = stream->depth = 0;
    stream->in_string = stream->escaped = false;
    stream->is_lost = true;
}

static bool has_before(const struct iop_json_stream *stream, size_t place, const char *tail) {
    size_t length = strlen(tail);
    return place >= length && memcmp(stream->text.data + place - length, tail, length) == 0;
}

static bool ends_with(const struct iop_json_stream *stream, const char *tail) {
    return has_before(stream, stream->text.size, tail);
}

static json_t *load(const char *text, json_error_t *problem) {
    struct iop_buffer mended = { 0 };
    if (!iop_is_utf8(text)) {
        for (size_t length = 0; *text; text += length ? length : 1) {
            length = iop_utf8_length(text);
            if (length > 0)
                iop_buffer_add(&mended, text, length);
            else
                iop_buffer_printf(&mended, "\\\\x%02x", (unsigned char)*text);
        }
        text = iop_buffer_text(&mended);
    }
    /* As reals, because Slurm marks what is unknown with numbers near 2^64. */
    json_t *json = json_loads(text, JSON_DECODE_INT_AS_REAL | JSON_ALLOW_NUL, problem);
    iop_buffer_free(&mended);
    return json;
}

static void pass_on(struct feeding *feeding, const char *text) {
    json_error_t problem;
    struct iop_error err;
    json_t *record = load(text, &problem);
    int rc = record ? feeding->taker->take(feeding->taker->context, record, &err)
                    : iop_fail(&err, "the record that ends here is not JSON: %s", problem.text);
    if (rc != 0)
        note_fault(feeding, err.text);
    json_decref(record);
}

static bool awaits_value(const struct iop_json_stream *stream, bool starts_line) {
    if (stream->depth == 0)
        return true;
    if (stream->levels[stream->depth - 1].is_object)
        return ends_with(stream, ":") && !starts_line;
    return ends_with(stream, "[") || ends_with(stream, ",");
}

static void open_level(struct feeding *feeding, char bracket, bool starts_line) {
    struct iop_json_stream *stream = feeding->stream;
    if (!awaits_value(stream, starts_line))
        give_up(feeding, broken_off);
    if (stream->depth == IOP_JSON_DEPTH_LIMIT)
        give_up(feeding, "the JSON is nested more than 64 deep");
    bool is_object = bracket == '{';
    bool is_item = starts_line || !ends_with(stream, ":") || ends_with(stream, "\"_source\":");
    if (stream->depth == 0) {
        stream->text.size = 0;
        stream->is_lost &= !starts_line;
    }
    stream->has_begun = true;
    stream->levels[stream->depth++] =
        (struct iop_json_level){ stream->text.size, is_object, is_object && is_item, false };
    iop_buffer_putc(&stream->text, bracket);
}

static void close_level(struct feeding *feeding, char bracket) {
    struct iop_json_stream *stream = feeding->stream;
    if (stream->depth == 0 || stream->levels[stream->depth - 1].is_object != (bracket == '}')) {
        give_up(feeding, broken_off);
        return;
    }
    struct iop_json_level level = stream->levels[--stream->depth];
    iop_buffer_putc(&stream->text, bracket);
    if (level.is_record)
        pass_on(feeding, iop_buffer_text(&stream->text) + level.start);
    const char *kept_list = level.is_record ? NULL : feeding->taker->kept_list;
    if (stream->depth > 0 &&
        (!level.is_item ||
         (kept_list && has_before(stream, stream->levels[stream->depth - 1].start, kept_list))))
        return;
    stream->text.size = level.start;
    stream->since_item = 0;
    if (ends_with(stream, ","))
        stream->text.size--;
    else if (stream->depth > 0) /* what held the item must stay JSON */
        iop_buffer_putc(&stream->text, '0');
}

static void note_key(struct feeding *feeding) {
    struct iop_json_stream *stream = feeding->stream;
    if (stream->depth == 0 || !stream->levels[stream->depth - 1].is_item)
        return;
    size_t length = stream->text.size - stream->string_start - 1;
    for (const char *const *key = feeding->taker->keys; *key; key++)
        if (strlen(*key) == length &&
            memcmp(stream->text.data + stream->string_start, *key, length) == 0)
            stream->levels[stream->depth - 1].is_record = true;
}

static void open_string(struct iop_json_stream *stream) {
    iop_buffer_putc(&stream->text, '"');
    stream->string_start = stream->text.size;
    stream->in_string = true;
}

/* A file that was cut inside a string has another joined to it, whose first quote this was. */
static void reopen_string(struct feeding *feeding) {
    bool begins_object = ends_with(feeding->stream, "{\"");
    give_up(feeding, broken_off);
    if (begins_object)
        open_level(feeding, '{', true);
    open_string(feeding->stream);
}

/* These take a little of the text, and return the rest. */

static const char *step_in_string(struct iop_json_stream *stream, const char *at) {
    size_t length = stream->escaped ? 0 : strcspn(at, "\"\\");
    stream->in_string = stream->escaped || at[length] != '"';
    stream->escaped = !stream->escaped && at[length] == '\\';
    length += at[length] != '\0';
    iop_buffer_add(&stream->text, at, length);
    return at + length;
}

static const char *step(struct feeding *feeding, const char *at, bool starts_line) {
    struct iop_json_stream *stream = feeding->stream;
    if (iop_is_blank(*at) || *at == '\r')
        return at + strspn(at, " \t\r");
    if (*at == '{' || *at == '[') {
        open_level(feeding, *at, starts_line);
    } else if (*at == '}' || *at == ']') {
        close_level(feeding, *at);
    } else if (stream->depth == 0 && !stream->is_lost) {
        if (!stream->has_begun && starts_line && *at != '"') /* a title */
            return at + strlen(at);
        give_up(feeding, "expected a JSON object");
        return at;
    } else if (*at == '"') {
        open_string(stream);
    } else if (*at != ':' && *at != ',' && ends_with(stream, "\"")) {
        reopen_string(feeding);
        return at;
    } else {
        if (*at == ':' && ends_with(stream, "\""))
            note_key(feeding);
        iop_buffer_putc(&stream->text, *at);
    }
    return at + 1;
}

int iop_json_stream_feed(struct iop_json_stream *stream, const char *text, bool ends_line,
                         const struct iop_json_taker *taker, struct iop_error *err) {
    struct feeding feeding = { stream, taker, err, 0 };
    stream->since_item += strlen(text);
    for (const char *at = text; *at;) {
        at = stream->in_string ? step_in_string(stream, at)
                               : step(&feeding, at, at == text && !stream->in_line);
        if (stream->text.size > IOP_JSON_RECORD_LIMIT) {
            bool in_string = stream->in_string, escaped = stream->escaped;
            give_up(&feeding, "a JSON record is larger than 16 MiB");
            stream->in_string = in_string;
            stream->escaped = escaped;
        }
    }
    stream->in_line = !ends_line;
    if (ends_line && stream->in_string)
        give_up(&feeding, broken_off);
    if (feeding.faults > 1)
        iop_error_prefix(err, "the first of %zu faults", feeding.faults);
    return feeding.faults > 0 ? -1 : 0;
}

int iop_json_stream_finish(const struct iop_json_stream *stream, struct iop_error *err) {
    return stream->depth > 0 ? iop_fail(err, "the JSON is cut short") : 0;
}

bool iop_json_mentions(const char *line, const char *const *keys) {
    line = iop_skip_blanks(line);
    if (*line != '{' && *line != '[' && *line != '"')
        return false;
    for (; *keys; keys++) {
        for (const char *at = strstr(line + 1, *keys); at; at = strstr(at + 1, *keys)) {
            const char *end = at + strlen(*keys);
            if (at[-1] == '"' && *end == '"' && *iop_skip_blanks(end + 1) == ':')
                return true;
        }
    }
    return false;
}

const char *iop_json_text(const json_t *object, const char *key) {
    const char *text = json_string_value(json_object_get(object, key));
    return text && *text ? text : NULL;
}

bool iop_json_count(const json_t *value, uint64_t *count) {
    const uint64_t most = UINT64_C(1) << 53;
    if (json_is_string(value))
        return iop_scan_count(json_string_value(value), count) && *count <= most;
    double real = json_number_value(value);
    if (!json_is_number(value) || real < 0 || real > (double)most)
        return false;
    *count = (uint64_t)real;
    return (double)*count == real;
}
