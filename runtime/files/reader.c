#include "runtime/files/reader.h"

static bool is_binary_of(const struct iop_producer *producer, struct iop_lines *lines) {
    size_t size = 0;
    const char *head = iop_lines_head(lines, &size);
    return producer->binary && producer->binary->recognise(head, size);
}

/* `instances` has one for each of the first `count` producers. */
static size_t find_producer(struct iop_reader *reader, void *const *instances, size_t count,
                            bool *has_text) {
    const struct iop_producer *const *producers = reader->room->producers;
    size_t found = SIZE_MAX, size = 0;
    const char *head = iop_lines_head(&reader->lines, &size);
    struct iop_lines copy = { .encoding = IOP_LINES_BYTES, .line_end = reader->lines.line_end };
    struct iop_line line;
    struct iop_error ignored;
    for (size_t i = 0; i < count; i++)
        if (is_binary_of(producers[i], &reader->lines))
            return i;
    iop_buffer_add(&copy.text, head, size + 1);
    copy.text.size = size;
    for (int rc = 0; found == SIZE_MAX && (rc = iop_lines_next(&copy, &line, &ignored)) != 0;) {
        *has_text |= rc < 0 || iop_find_stamp(line.text) != line.text;
        for (size_t i = 0; rc > 0 && i < count && found == SIZE_MAX; i++)
            if (producers[i]->recognise && producers[i]->recognise(instances[i], line.text))
                found = i;
    }
    iop_lines_free(&copy);
    return found;
}

static bool choose_producer(struct iop_reader *reader, bool *has_text) {
    const struct iop_reading_room *room = reader->room;
    size_t count = 0;
    while (room->producers[count])
        count++;
    void **instances = iop_alloc(count * sizeof *instances);
    for (size_t i = 0; i < count; i++)
        instances[i] = iop_instance_create(&room->producers[i]->plugin, room->config);
    size_t found = find_producer(reader, instances, count, has_text);
    for (size_t i = 0; i < count; i++) {
        if (i == found) {
            reader->producer = room->producers[i];
            reader->self = instances[i];
            reader->lines.gives_pieces = reader->producer->takes_pieces;
        } else {
            iop_instance_destroy(&room->producers[i]->plugin, instances[i]);
        }
    }
    free(instances);
    return reader->producer;
}

static int unknown_format(const struct iop_producer *const *producers, struct iop_error *err) {
    struct iop_buffer known = { 0 };
    for (; *producers; producers++)
        if ((*producers)->recognise)
            iop_buffer_printf(&known, "%s%s", known.size ? ", " : "", (*producers)->plugin.name);
    iop_error_set(err,
                  "not in a known format (%s); a table needs its header line, or --columns "
                  "A,B,..., with all required columns",
                  iop_buffer_text(&known));
    iop_buffer_free(&known);
    return -1;
}

static void stamp_by_path(struct iop_reader *reader, const char *path) {
    struct iop_reading_room *room = reader->room;
    struct iop_error err;
    if (iop_stamp_of_path(path, room->names, &reader->stamp, &err) != 0)
        iop_complain(&room->complaints, path, 0, err.text);
    reader->has_loose_stamp = !reader->stamp.node && reader->stamp.time != IOP_NO_TIME;
    if (!reader->stamp.node)
        reader->stamp.node = iop_node_of_path(path, room->node, room->names);
    reader->node = reader->stamp.node;
}

const char iop_empty_file[] = "it is empty";

int iop_reader_open(struct iop_reader *reader, struct iop_reading_room *room,
                    struct iop_stream *stream, struct iop_error *err) {
    *reader = (struct iop_reader){ .room = room,
                                   .stream = stream,
                                   .lines = { .read = iop_stream_read, .source = stream } };
    bool has_text = false;
    reader->stamp.time = IOP_NO_TIME;
    if (choose_producer(reader, &has_text)) {
        if (reader->producer->saves_snapshots)
            stamp_by_path(reader, iop_stream_name(stream));
        if (!is_binary_of(reader->producer, &reader->lines))
            return 0;
        const char *path = iop_stream_can_reopen(stream) ? iop_stream_name(stream) : NULL;
        reader->converter =
            iop_converter_start(reader->producer->binary, &reader->lines, path, err);
        return reader->converter ? 0 : -1;
    }
    if (*reader->lines.broken.text)
        return iop_fail(err, "%s", reader->lines.broken.text);
    return has_text ? unknown_format(room->producers, err) : iop_fail(err, "%s", iop_empty_file);
}

void iop_reader_close(struct iop_reader *reader) {
    if (reader->producer)
        iop_instance_destroy(&reader->producer->plugin, reader->self);
    iop_converter_destroy(reader->converter);
    iop_lines_free(&reader->lines);
    free((char *)reader->part);
    *reader = (struct iop_reader){ 0 };
}

struct step {
    struct iop_reader *reader;
    const struct iop_output *out;
    struct iop_producer_host host;
};

/* A loose stamp dates a file of one snapshot, so that it agrees with its neighbours, and one that
 * has no other time. It yields to the clock in a longer file, or in one from another day. */
static iop_time time_of(struct iop_reader *reader, iop_time own) {
    iop_time stamped = reader->stamp.time;
    reader->has_loose_stamp &= own != IOP_NO_TIME || reader->keeps_own_clock;
    reader->keeps_own_clock |= reader->has_loose_stamp && own != IOP_NO_TIME &&
                               (!reader->has_ended || llabs(own - stamped) > IOP_DAY);
    return stamped == IOP_NO_TIME || (reader->keeps_own_clock && own != IOP_NO_TIME) ? own
                                                                                     : stamped;
}

static void apply_stamp(void *context, const struct iop_record *record) {
    const struct step *step = context;
    const struct iop_stamp *stamp = &step->reader->stamp;
    if (record->type == IOP_READING) {
        struct iop_reading reading;
        iop_reading_copy(&reading, record->reading);
        reading.node = reading.node || reading.side == IOP_SERVER ? reading.node : stamp->node;
        iop_time time = time_of(step->reader, reading.undated ? IOP_NO_TIME : reading.time);
        reading.time = time == IOP_NO_TIME ? reading.time : time;
        reading.undated &= time == IOP_NO_TIME;
        iop_emit(step->out, IOP_READING, &reading);
    } else if (record->type == IOP_GAUGE) {
        struct iop_gauge gauge = *record->gauge;
        gauge.time = time_of(step->reader, gauge.time);
        iop_emit(step->out, IOP_GAUGE, &gauge);
    } else if (record->type != IOP_PROGRESS) {
        step->out->take(step->out->context, record);
    }
}

static void complain(const struct iop_reader *reader, const struct iop_error *err) {
    iop_complain(&reader->room->complaints, iop_stream_name(reader->stream), reader->lines.number,
                 err->text);
}

static void begin_part(struct step *step, const char *path) {
    struct iop_reader *reader = step->reader;
    iop_update_text(&reader->part, path);
    step->host.path = reader->part;
    if (reader->producer->begin)
        reader->producer->begin(reader->self, &step->host);
}

static void finish(struct step *step) {
    struct iop_reader *reader = step->reader;
    struct iop_error err;
    step->host.is_cut = reader->is_cut;
    if (reader->part && reader->producer->finish &&
        reader->producer->finish(reader->self, &step->host, &err) != 0)
        complain(reader, &err);
}

static void begin_snapshot(struct step *step, char *stamp) {
    struct iop_reader *reader = step->reader;
    struct iop_error err;
    finish(step);
    iop_instance_destroy(&reader->producer->plugin, reader->self);
    reader->self = iop_instance_create(&reader->producer->plugin, reader->room->config);
    free((char *)reader->part);
    reader->part = NULL;
    reader->is_cut = reader->has_loose_stamp = reader->keeps_own_clock = false;
    reader->stamp.node = reader->node;
    if (iop_read_stamp(stamp, reader->room->names, &reader->stamp, &err) != 0)
        complain(reader, &err);
}

/* Returns whether the line is about the snapshots, rather than in one. */
static bool take_frame(struct step *step, struct iop_line *line) {
    struct iop_reader *reader = step->reader;
    char *stamp = iop_find_stamp(line->text);
    /* A file that holds one number must not be taken for a time. */
    bool may_be_bare = reader->part_line == 0 ? !reader->part || reader->has_bare_stamps
                                              : reader->has_bare_stamps &&
                                                    reader->lines.number > reader->part_line + 1;
    if (!stamp && may_be_bare && iop_is_bare_stamp(line->text)) {
        reader->has_bare_stamps = true;
        stamp = line->text;
    }
    if (stamp) {
        reader->is_cut |= stamp > line->text;
        begin_snapshot(step, stamp);
        return true;
    }
    const char *part = iop_part_named_by(line->text, line->length);
    if (part) {
        reader->part_line = reader->lines.number;
        begin_part(step, part);
    }
    return part;
}

bool iop_reader_step(struct iop_reader *reader, const struct iop_output *out) {
    const struct iop_producer *producer = reader->producer;
    struct step step = { reader, out, { reader->room->names, *out, .path = reader->part } };
    struct iop_line line;
    struct iop_error err;
    if (reader->has_ended)
        return false;
    if (producer->saves_snapshots)
        step.host.out = (struct iop_output){ apply_stamp, &step };
    int rc = iop_lines_next(&reader->lines, &line, &err);
    if (rc == 0) {
        reader->has_ended = true;
        finish(&step);
        return true;
    }
    if (rc > 0 && producer->saves_snapshots && take_frame(&step, &line))
        return true;
    if (!reader->part)
        begin_part(&step, iop_stream_name(reader->stream));
    reader->is_cut |= rc < 0 || line.unterminated;
    if (rc < 0 || producer->parse(reader->self, &step.host, &line, &err) != 0)
        complain(reader, &err);
    return true;
}
