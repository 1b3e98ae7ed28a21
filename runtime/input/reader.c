#include "runtime/input/reader.h"

#include "runtime/base/scan.h"

const struct iop_option iop_input_options[] = {
    { IOP_OPTION(iop_input_settings, format, TEXT),
      .help = "The source that reads the files, such as mmpmon or tables. By default each file's "
              "first 64 KiB tell." },
    { IOP_OPTION(iop_input_settings, jobs_format, TEXT),
      .help = "The source that reads the files of --jobs, such as sacct or pbs. By default their "
              "content tells." },
    { IOP_OPTION(iop_input_settings, lenient, FLAG),
      .help = "Warn and go on where the input is ambiguous or does not fit together. The results "
              "may then be wrong." },
    { IOP_OPTION(iop_input_settings, other_filesystems, TEXT),
      .help = "File systems that rules have sections for, though a replay's input may lack them. "
              "With commas between, and * for any text." },
    { 0 },
};

struct iop_input_settings iop_input_settings_of(const struct iop_config *config) {
    struct iop_input_settings settings = { 0 };
    iop_config_fill(config, "input", &settings);
    return settings;
}

/* Also in a line that follows a node's name. */
static bool recognises(const struct iop_producer *producer, const void *self, const char *line,
                       bool *has_prefix) {
    const char *rest = iop_past_node_prefix(line);
    *has_prefix = false;
    if (!producer->recognise || producer->recognise(self, line))
        return producer->recognise;
    *has_prefix = rest && producer->yields == IOP_READING && producer->recognise(self, rest);
    return *has_prefix;
}

/* Some live files say something by being empty, and then a copy has only its name to go by. */
static bool recognises_name(const struct iop_producer *producer, const void *self,
                            const struct iop_reader *reader) {
    if (!producer->saves_snapshots || !producer->recognise)
        return false;
    char *line = iop_format("==> %s <==", iop_stream_name(reader->stream));
    bool is_known = producer->recognise(self, line);
    free(line);
    return is_known;
}

static bool is_binary_of(const struct iop_producer *producer, struct iop_lines *lines) {
    size_t size = 0;
    const char *head = iop_lines_head(lines, &size);
    return producer->binary && producer->binary->recognise(head, size);
}

/* `instances` has one for each of the first `count` producers. */
static size_t find_producer(struct iop_reader *reader, const struct iop_producer *const *producers,
                            void *const *instances, size_t count, bool *has_text) {
    bool has_prefix = false;
    size_t found = SIZE_MAX, size = 0;
    const char *head = iop_lines_head(&reader->lines, &size);
    struct iop_lines copy = { .encoding = IOP_LINES_BYTES, .line_end = reader->lines.line_end };
    struct iop_line line;
    struct iop_error ignored;
    for (size_t i = 0; i < count; i++)
        if (is_binary_of(producers[i], &reader->lines) &&
            (!producers[i]->binary->announced_by || count == 1 ||
             reader->input_context->wants_traces))
            return i;
    iop_buffer_add(&copy.text, head, size + 1);
    copy.text.size = size;
    for (int rc = 0; found == SIZE_MAX && (rc = iop_lines_next(&copy, &line, &ignored)) != 0;) {
        *has_text |= rc < 0 || iop_find_stamp(line.text) != line.text;
        for (size_t i = 0; rc > 0 && i < count && found == SIZE_MAX; i++)
            if (recognises(producers[i], instances[i], line.text, &has_prefix))
                found = i;
    }
    iop_lines_free(&copy);
    for (size_t i = 0; i < count && found == SIZE_MAX && !*has_text; i++)
        if (!*reader->lines.broken.text && recognises_name(producers[i], instances[i], reader))
            found = i;
    if (has_prefix)
        reader->pdsh = iop_pdsh_create(reader->input_context->names);
    return found;
}

/* Each of many thousand ranks may print a notice before a benchmark's first line. */
static size_t find_after_noise(struct iop_reader *reader,
                               const struct iop_producer *const *producers, void *const *instances,
                               size_t count) {
    enum { MOST_NOISE = 8 << 20 };
    size_t size = 0;
    const char *head = iop_lines_head(&reader->lines, &size);
    if (!reader->lines.read || strlen(head) < size) /* it has all been seen, or is no text */
        return SIZE_MAX;
    iop_lines_lengthen_head(&reader->lines, MOST_NOISE);
    for (size_t i = 0; i < count; i++)
        if (producers[i]->follows_noise &&
            find_producer(reader, &producers[i], &instances[i], 1, &(bool){ true }) == 0)
            return i;
    return SIZE_MAX;
}

/* Its place in the list, or NULL. */
static const struct iop_producer *const *producer_named(const struct iop_producer *const *producers,
                                                        const char *name) {
    for (const struct iop_producer *const *each = producers; name && *each; each++)
        if ((*each)->recognise && strcmp((*each)->plugin.name, name) == 0)
            return each;
    return NULL;
}

static bool choose_producer(struct iop_reader *reader, bool *has_text) {
    const struct iop_input_context *input_context = reader->input_context;
    struct iop_input_settings settings = iop_input_settings_of(input_context->config);
    const struct iop_producer *const *named =
        producer_named(input_context->producers,
                       input_context->reads_jobs ? settings.jobs_format : settings.format);
    const struct iop_producer *const *producers = named ? named : input_context->producers;
    size_t count = named ? 1 : 0;
    while (!named && producers[count])
        count++;
    void **instances = iop_alloc(count * sizeof *instances);
    for (size_t i = 0; i < count; i++)
        instances[i] = iop_instance_create(&producers[i]->plugin, input_context->config);
    size_t found = find_producer(reader, producers, instances, count, has_text);
    if (found == SIZE_MAX && !named)
        found = find_after_noise(reader, producers, instances, count);
    found = named && (*has_text || reader->lines.read) ? 0 : found;
    for (size_t i = 0; i < count; i++) {
        if (i == found) {
            reader->producer = producers[i];
            reader->self = instances[i];
            reader->lines.gives_pieces = reader->producer->takes_pieces;
        } else {
            iop_instance_destroy(&producers[i]->plugin, instances[i]);
        }
    }
    free(instances);
    return reader->producer;
}

static char *list_formats(const struct iop_producer *const *producers) {
    struct iop_buffer known = { 0 };
    for (; *producers; producers++)
        if ((*producers)->recognise)
            iop_buffer_printf(&known, "%s%s", known.size ? ", " : "", (*producers)->plugin.name);
    return iop_buffer_text(&known);
}

int iop_check_formats(const struct iop_config *config, const struct iop_producer *const *producers,
                      struct iop_error *err) {
    const struct iop_setting *setting = NULL;
    for (size_t at = 0; (setting = iop_config_next(config, "input", &at));) {
        if (!strstr(setting->key, "format") || producer_named(producers, setting->value))
            continue;
        char *known = list_formats(producers);
        iop_error_set(err, "%s: expected one of %s, got \"%s\"", setting->origin, known,
                      setting->value);
        free(known);
        return -1;
    }
    return 0;
}

static bool is_named_as_packed(const char *name) {
    static const char *const endings[] = { ".gz", ".tgz", ".bz2", ".xz", ".zst" };
    const char *dot = strrchr(name, '.');
    for (size_t i = 0; dot && i < IOP_COUNT_OF(endings); i++)
        if (iop_starts_with(dot, endings[i]) && strchr(")", dot[strlen(endings[i])]))
            return true;
    return false;
}

/* A folder may hold files of no known format, but a log that damage has made one is no such file.
 * Only its checksum tells, at its end. */
static int explain_format(struct iop_reader *reader, bool has_text, struct iop_error *err) {
    const char *name = iop_stream_name(reader->stream);
    const void *block = NULL;
    bool is_packed = iop_stream_is_packed(reader->stream);
    if (is_packed && reader->lines.read && iop_stream_size(reader->stream) > 0)
        while (iop_stream_read(reader->stream, &block, &reader->lines.broken) > 0)
            ;
    if (!is_packed && has_text && is_named_as_packed(name))
        iop_error_set(&reader->lines.broken, "it is damaged, or not compressed as its name says");
    if (*reader->lines.broken.text) {
        iop_refuse_input(&reader->input_context->skipped_lines, name, 0, reader->lines.broken.text);
        return iop_fail(err, "%s", reader->lines.broken.text);
    }
    if (!has_text)
        return iop_fail(err, "%s", iop_empty_file);
    char *known = list_formats(reader->input_context->producers);
    iop_error_set(err,
                  "not in a known format (%s); a table needs its header line, or --columns "
                  "A,B,..., with all required columns. --input-format and --jobs-format name a "
                  "format that the first 64 KiB do not show",
                  known);
    free(known);
    return -1;
}

void iop_report_unclear(struct iop_input_context *input_context, const char *file, uint64_t line,
                        const char *cause) {
    if (input_context->only_shows || iop_input_settings_of(input_context->config).lenient) {
        iop_skip_line(&input_context->skipped_lines, file, line, cause);
        return;
    }
    char *advice = iop_format("%s. To skip such input, add --lenient", cause);
    iop_refuse_input(&input_context->skipped_lines, file, line, advice);
    free(advice);
}

/* `rc` tells what kind of fault it is. A `line` of 0 means the whole file. */
static void report(const struct iop_reader *reader, uint64_t line, int rc, struct iop_error *err) {
    struct iop_input_context *input_context = reader->input_context;
    const char *name = iop_stream_name(reader->stream);
    if (rc == IOP_UNREADABLE)
        iop_refuse_input(&input_context->skipped_lines, name, line, err->text);
    else if (rc == IOP_UNCLEAR)
        iop_report_unclear(input_context, name, line, err->text);
    else
        iop_skip_line(&input_context->skipped_lines, name, line, err->text);
}

static void stamp_by_path(struct iop_reader *reader, const char *path) {
    struct iop_input_context *input_context = reader->input_context;
    struct iop_error err;
    int rc = iop_stamp_of_path(path, input_context->names, &reader->stamp, &err);
    if (rc != 0)
        report(reader, 0, rc, &err);
    reader->has_loose_stamp = !reader->stamp.node && reader->stamp.time != IOP_NO_TIME;
    if (!reader->stamp.node)
        reader->stamp.node = iop_node_of_path(path, input_context->node, input_context->names);
    reader->node = reader->stamp.node;
}

const char iop_empty_file[] = "it is empty";

int iop_reader_open(struct iop_reader *reader, struct iop_input_context *input_context,
                    struct iop_stream *stream, struct iop_error *err) {
    *reader = (struct iop_reader){
        .input_context = input_context,
        .stream = stream,
        .lines = { .read = iop_stream_read, .offer = iop_stream_offer, .source = stream }
    };
    bool has_text = false;
    reader->stamp.time = IOP_NO_TIME;
    if (choose_producer(reader, &has_text)) {
        if (reader->producer->saves_snapshots)
            stamp_by_path(reader, iop_stream_name(stream));
        reader->shared_stamp = reader->stamp;
        if (!is_binary_of(reader->producer, &reader->lines))
            return 0;
        const char *path = iop_stream_can_reopen(stream) ? iop_stream_name(stream) : NULL;
        reader->converter =
            iop_converter_start(reader->producer->binary, &reader->lines, path, err);
        if (iop_stream_has_failed(stream))
            iop_refuse_input(&input_context->skipped_lines, iop_stream_name(stream), 0, err->text);
        return reader->converter ? 0 : -1;
    }
    return explain_format(reader, has_text, err);
}

const struct iop_producer *iop_reader_announced(struct iop_reader *reader) {
    const struct iop_binary_form *own = reader->converter ? reader->producer->binary : NULL;
    if (!own || own->announced_by || iop_input_settings_of(reader->input_context->config).format)
        return NULL;
    for (const struct iop_producer *const *each = reader->input_context->producers; *each; each++) {
        const struct iop_binary_form *form = (*each)->binary;
        if (form && form->announced_by && form->recognise == own->recognise &&
            strstr(iop_lines_head(&reader->lines, &(size_t){ 0 }), form->announced_by))
            return *each;
    }
    return NULL;
}

int iop_reader_restart(struct iop_reader *reader, const struct iop_producer *producer,
                       struct iop_error *err) {
    iop_instance_destroy(&reader->producer->plugin, reader->self);
    reader->producer = producer;
    reader->self = iop_instance_create(&producer->plugin, reader->input_context->config);
    free((char *)reader->part);
    reader->part = NULL;
    reader->is_cut = reader->has_ended = false;
    return iop_converter_restart(reader->converter, producer->binary, &reader->lines, err);
}

void iop_reader_close(struct iop_reader *reader) {
    if (reader->producer)
        iop_instance_destroy(&reader->producer->plugin, reader->self);
    iop_converter_destroy(reader->converter);
    iop_lookahead_destroy(reader->lookahead);
    iop_pdsh_destroy(reader->pdsh);
    iop_repeated_hour_free(&reader->stamp_order.hour);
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

static void look_ahead(void *file, iop_line_visitor visit, void *context) {
    struct iop_reader *reader = file;
    iop_look_ahead(&reader->lookahead, &reader->lines, visit, context);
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
    bool is_empty_snapshot = !reader->part && !reader->pdsh && reader->stamp.time != IOP_NO_TIME &&
                             (reader->has_stamp_lines || reader->has_ended);
    if (is_empty_snapshot && recognises_name(reader->producer, reader->self, reader))
        begin_part(step, iop_stream_name(reader->stream));
    if (!reader->part || !reader->producer->finish)
        return;
    int rc = reader->producer->finish(reader->self, &step->host, &err);
    if (rc != 0)
        report(reader, reader->lines.number, rc, &err);
}

static void begin_instance(struct step *step) {
    struct iop_reader *reader = step->reader;
    finish(step);
    if (reader->producer->restart) {
        reader->producer->restart(reader->self);
    } else {
        iop_instance_destroy(&reader->producer->plugin, reader->self);
        reader->self =
            iop_instance_create(&reader->producer->plugin, reader->input_context->config);
    }
    free((char *)reader->part);
    reader->part = NULL;
    reader->is_cut = false;
}

static void begin_snapshot(struct step *step, char *stamp) {
    struct iop_reader *reader = step->reader;
    struct iop_error err;
    begin_instance(step);
    reader->has_stamp_lines = true;
    reader->has_loose_stamp = reader->keeps_own_clock = false;
    reader->stamp.node = reader->prefix ? reader->prefix : reader->node;
    int rc = iop_read_stamp(stamp, &step->host, &reader->stamp_order, &reader->stamp, &err);
    if (rc != 0)
        report(reader, reader->lines.number, rc, &err);
    if (!reader->prefix)
        reader->shared_stamp = reader->stamp;
}

/* Each node's lines in the output of pdsh are a snapshot of their own. A stamp without a prefix
 * dates them all, though it can name only the host that ran pdsh. */
static int next_line(struct step *step, struct iop_line *line, struct iop_error *err) {
    struct iop_reader *reader = step->reader;
    const struct iop_name *node = NULL;
    if (!reader->pdsh)
        return iop_lines_next(&reader->lines, line, err);
    step->host.look_ahead = NULL;
    int rc = iop_pdsh_next(reader->pdsh, &reader->lines, line, &node, err);
    line->source = NULL;
    if (rc > 0 && node != reader->prefix) {
        begin_instance(step);
        reader->prefix = node;
        reader->stamp = (struct iop_stamp){ reader->shared_stamp.time, node };
        reader->part_line = 0;
    }
    return rc;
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
    struct iop_skipped_lines *skipped_lines = &reader->input_context->skipped_lines;
    struct step step = { reader,
                         out,
                         { reader->input_context->names, *out, .path = reader->part,
                           .only_shows = reader->input_context->only_shows,
                           .look_ahead = look_ahead, .file = reader } };
    struct iop_line line;
    struct iop_error err;
    if (reader->has_ended || *skipped_lines->refusal.text)
        return false;
    if (producer->saves_snapshots)
        step.host.out = (struct iop_output){ apply_stamp, &step };
    int rc = next_line(&step, &line, &err);
    if (rc == 0) {
        reader->has_ended = true;
        finish(&step);
        return true;
    }
    if (rc < 0 && reader->lines.is_abandoned) {
        struct iop_error *cause = *reader->lines.broken.text ? &reader->lines.broken : &err;
        /* What a converter gave before it failed is sound, though it is not all. */
        report(reader, iop_stream_has_failed(reader->stream) ? 0 : reader->lines.number,
               reader->converter ? IOP_UNCLEAR : IOP_UNREADABLE, cause);
        reader->is_cut = true;
        return true;
    }
    if (rc > 0 && producer->saves_snapshots && take_frame(&step, &line))
        return true;
    if (!reader->part)
        begin_part(&step, iop_stream_name(reader->stream));
    reader->is_cut |= rc < 0 || line.unterminated;
    rc = rc < 0 ? rc : producer->parse(reader->self, &step.host, &line, &err);
    if (rc != 0)
        report(reader, reader->lines.number, rc, &err);
    return true;
}
