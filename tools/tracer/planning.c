#include "tools/tracer/planning.h"

#include "runtime/base/scan.h"
#include "runtime/input/decompress.h"
#include "runtime/json/json_stream.h"
#include "runtime/system/line_reader.h"
#include "tools/tracer/plan.h"

#include <inttypes.h>

enum { DEEPEST = 64, FEWEST_REQUESTS = 3 };

struct pattern {
    char *path;
    uint64_t first_offset;
    IOP_VECTOR(struct iop_prefetch_term) terms;
};

struct planning {
    IOP_VECTOR(struct pattern) patterns;
    size_t signatures;
};

static bool has_text(const json_t *record, const char *key, const char *text) {
    return iop_compare_text(iop_json_text(record, key), text) == 0;
}

static bool has_count(const json_t *term, const char *key, uint64_t *count) {
    return iop_json_count(json_object_get(term, key), count);
}

static uint64_t depth_at(const json_t *terms, size_t index) {
    uint64_t depth = 0;
    return has_count(json_array_get(terms, index), "depth", &depth) ? depth : UINT64_MAX;
}

static uint64_t stride_of(const json_t *term) {
    uint64_t stride = 0;
    if (!has_count(term, "stride", &stride))
        return 0;
    return json_is_true(json_object_get(term, "backward")) ? -stride : stride;
}

/* Adds a loop, and the terms of this depth from *next on as its inside. Returns whether they are
 * sound. */
static bool add_loop(struct pattern *pattern, const json_t *terms, size_t *next, uint64_t depth,
                     uint64_t count) {
    size_t place = pattern->terms.count;
    struct iop_prefetch_term loop = { 0 };
    IOP_EXTEND(pattern->terms, place + 1);
    while (depth <= DEEPEST && depth_at(terms, *next) == depth) {
        const json_t *term = json_array_get(terms, (*next)++);
        size_t added = pattern->terms.count;
        struct iop_prefetch_term request = { .requests = 1 };
        uint64_t turns = 0;
        if (has_count(term, "count", &turns)) {
            if (!add_loop(pattern, terms, next, depth + 1, turns))
                return false;
        } else if (has_count(term, "offset", &request.first.offset) &&
                   has_count(term, "size", &request.first.size)) {
            *IOP_PUSH(pattern->terms) = request;
        } else {
            return false;
        }
        pattern->terms.item[added].stride = stride_of(term);
        if (__builtin_add_overflow(loop.turn, pattern->terms.item[added].requests, &loop.turn))
            return false;
    }
    loop.inside = pattern->terms.count - place - 1;
    bool overflows = __builtin_mul_overflow(loop.turn, count, &loop.requests);
    pattern->terms.item[place] = loop;
    return !overflows && loop.requests > 0;
}

static int take_signature(struct planning *planning, const json_t *record, struct iop_error *err) {
    const json_t *terms = json_object_get(record, "terms");
    const char *path = iop_json_text(record, "file");
    struct pattern pattern = { 0 };
    size_t next = 0;
    planning->signatures += has_text(record, "type", "signature");
    if (!has_text(record, "scope", "local") || !has_text(record, "op", "read") || !path ||
        *path != '/' || json_array_size(terms) == 0)
        return 0;
    bool is_sound = add_loop(&pattern, terms, &next, 0, 1) && next == json_array_size(terms);
    if (is_sound && pattern.terms.item->requests >= FEWEST_REQUESTS) {
        pattern.path = iop_strdup(path);
        pattern.first_offset = iop_prefetch_request(pattern.terms.item, 0).offset;
        *IOP_PUSH(planning->patterns) = pattern;
    } else {
        free(pattern.terms.item);
    }
    return is_sound ? 0 : iop_fail(err, "the terms of a signature of %.200s make no pattern", path);
}

static int take_text(struct planning *planning, struct iop_buffer *text, struct iop_error *err) {
    json_error_t fault;
    json_t *record = json_loadb(text->data, text->size, JSON_DECODE_INT_AS_REAL, &fault);
    int rc = record ? take_signature(planning, record, err) : iop_fail(err, "%s", fault.text);
    json_decref(record);
    text->size = 0;
    return rc;
}

/* A record is one line, or is indented as by jq. */
static int read_signatures(struct iop_stream *stream, struct planning *planning,
                           struct iop_error *err) {
    struct iop_lines lines = { .read = iop_stream_read, .source = stream };
    struct iop_buffer text = { 0 };
    struct iop_line line;
    int rc = 0;
    while (rc == 0 && (rc = iop_lines_next(&lines, &line, err)) > 0) {
        const char *trimmed = iop_trim(line.text);
        bool ends = trimmed == line.text && trimmed[strlen(trimmed) - 1] == '}';
        if (text.size > 0 || *trimmed == '{')
            iop_buffer_puts(&text, trimmed);
        rc = ends && text.size > 0 ? take_text(planning, &text, err) : 0;
    }
    if (rc == 0 && text.size > 0)
        rc = take_text(planning, &text, err);
    if (rc != 0)
        iop_error_prefix(err, "%s:%" PRIu64, iop_stream_name(stream), lines.number);
    else if (planning->signatures == 0)
        rc = iop_fail(err, "%s: expected what \"iopulse signature --format json\" prints",
                      iop_stream_name(stream));
    iop_buffer_free(&text);
    iop_lines_free(&lines);
    return rc;
}

static size_t size_of_terms(const struct pattern *pattern) {
    return pattern->terms.count * sizeof *pattern->terms.item;
}

static int compare_patterns(const void *a, const void *b) {
    const struct pattern *x = a, *y = b;
    int order = strcmp(x->path, y->path);
    order = order ? order : IOP_COMPARE(x->first_offset, y->first_offset);
    order = order ? order : IOP_COMPARE(y->terms.item->requests, x->terms.item->requests);
    order = order ? order : IOP_COMPARE(x->terms.count, y->terms.count);
    return order ? order : memcmp(x->terms.item, y->terms.item, size_of_terms(x));
}

/* Ranks and layers often have the same pattern, which is needed only once. */
static void write_plan(struct planning *planning, uint64_t window, struct iop_buffer *plan) {
    struct iop_prefetch_head head = { .window = window };
    struct iop_prefetch_pattern entry = { 0 };
    struct iop_buffer terms = { 0 }, paths = { 0 };
    IOP_SORT(planning->patterns, compare_patterns);
    iop_buffer_add(plan, &head, sizeof head);
    IOP_EACH (pattern, planning->patterns) {
        bool is_first = pattern == planning->patterns.item;
        if (!is_first && compare_patterns(pattern - 1, pattern) == 0)
            continue;
        if (is_first || strcmp(pattern[-1].path, pattern->path) != 0) {
            entry.path = paths.size;
            iop_buffer_add(&paths, pattern->path, strlen(pattern->path) + 1);
        }
        entry.first_offset = pattern->first_offset;
        entry.term = head.term_count;
        iop_buffer_add(plan, &entry, sizeof entry);
        iop_buffer_add(&terms, pattern->terms.item, size_of_terms(pattern));
        head.pattern_count++;
        head.term_count += pattern->terms.count;
    }
    iop_buffer_add(plan, terms.data, terms.size);
    iop_buffer_add(plan, paths.data, paths.size);
    head.size = plan->size;
    memcpy(plan->data, &head, sizeof head);
    iop_buffer_free(&terms);
    iop_buffer_free(&paths);
}

int iop_plan_prefetching(const char *path, uint64_t window, struct iop_buffer *plan,
                         struct iop_error *err) {
    struct planning planning = { 0 };
    struct iop_stream *stream = iop_stream_open(path, err);
    int rc = stream ? 1 : -1;
    while (rc > 0 && (rc = iop_stream_next(stream, err)) > 0)
        rc = read_signatures(stream, &planning, err) == 0 ? 1 : -1;
    if (rc == 0 && planning.patterns.count > 0)
        write_plan(&planning, window, plan);
    IOP_EACH (pattern, planning.patterns) {
        free(pattern->path);
        free(pattern->terms.item);
    }
    free(planning.patterns.item);
    iop_stream_close(stream);
    return rc;
}
