#include "processors/signature/notation.h"

#include "schemas/formats/text.h"

#include <ctype.h>
#include <math.h>

/* Intervals are fixed if their standard deviation is at most this share of their mean. */
static const double steady = 0.25;

/* The nodes of one repetition. */
struct body {
    const struct iop_node *first, *end;
};

static struct body body_of(const struct iop_piece *piece, struct iop_node *spare) {
    const struct iop_node *nodes = NULL;
    size_t count = iop_piece_nodes(piece, spare, &nodes);
    if (count == 0)
        return (struct body){ spare, spare };
    return (struct body){ nodes + (piece->repetitions > 1), nodes + count };
}

static struct body inside(const struct iop_node *loop) {
    return (struct body){ loop + 1, loop + 1 + loop->span };
}

static bool is_one(struct body body) {
    return body.first < body.end && body.first + 1 + body.first->span == body.end;
}

uint64_t iop_piece_stride(const struct iop_piece *piece) {
    struct iop_node spare;
    struct body body = body_of(piece, &spare);
    if (piece->pattern == IOP_STRIDED)
        return piece->is_even || piece->repetitions > 1 ? piece->step : 0;
    if (piece->pattern != IOP_NESTED || !is_one(body))
        return 0;
    IOP_EACH_NODE (node, body.first + 1, body.end)
        if (node->stride != 0)
            return node->stride;
    return 0;
}

/* Several requests in one turn are a dimension, as they are in the paper's nested stride. */
static uint64_t depth_of(struct body body) {
    uint64_t depth = !is_one(body);
    IOP_EACH_NODE (node, body.first, body.end) {
        uint64_t own = node->span ? 1 + depth_of(inside(node)) : 0;
        depth = IOP_MAX(depth, own);
    }
    return depth;
}

static void add_terms(struct iop_spelled *spelled, struct body body, uint64_t base,
                      uint64_t depth) {
    IOP_EACH_NODE (node, body.first, body.end) {
        *IOP_PUSH(spelled->terms) = (struct iop_term){ depth,
                                                       node->span ? node->amount : IOP_NO_COUNT,
                                                       base + node->offset,
                                                       node->span ? IOP_NO_COUNT : node->amount,
                                                       iop_distance(node->stride),
                                                       iop_is_backward(node->stride) };
        add_terms(spelled, inside(node), base + node->offset, depth + 1);
    }
}

static void write_item(struct iop_buffer *out, uint64_t offset, uint64_t stride) {
    iop_buffer_puts(out, "[{");
    iop_write_count(out, offset);
    iop_buffer_puts(out, iop_is_backward(stride) ? ", -" : ", ");
    iop_write_count(out, iop_distance(stride));
    iop_buffer_puts(out, ", 1}, ");
}

static void write_request(struct iop_buffer *out, uint64_t offset, uint64_t stride, uint64_t size) {
    write_item(out, offset, stride);
    iop_write_count(out, size);
    iop_buffer_puts(out, ", 1], ");
}

/* The paper lists the two requests of a pair one by one. */
static void write_loop(struct iop_buffer *out, struct body body, uint64_t base, uint64_t turns,
                       bool is_timed) {
    iop_buffer_putc(out, '(');
    IOP_EACH_NODE (node, body.first, body.end) {
        uint64_t offset = base + node->offset;
        if (node->span == 0) {
            write_request(out, offset, node->stride, node->amount);
        } else if (node->span == 1 && node->amount == 2) {
            write_request(out, offset, node->stride, node[1].amount);
            write_request(out, offset + node[1].stride, node->stride, node[1].amount);
        } else {
            write_item(out, offset, node->stride);
            write_loop(out, inside(node), offset, node->amount, false);
            iop_buffer_puts(out, ", 1], ");
        }
    }
    if (is_timed) {
        out->size -= strlen("], ");
        iop_buffer_puts(out, ", fixed_interval], ");
    }
    iop_write_count(out, turns);
    iop_buffer_putc(out, ')');
}

/* MPI_File_read_all is MPI_READALL. */
static void write_operation(struct iop_buffer *out, const struct iop_signature *signature,
                            bool is_mpi) {
    const char *name = signature->routine ? signature->routine : signature->traits.op;
    iop_buffer_puts(out, is_mpi ? "{MPI_" : "{");
    name += strncmp(name, "MPI_", 4) == 0 ? 4 : 0;
    name += strncmp(name, "File_", 5) == 0 ? 5 : 0;
    for (; *name; name++)
        if (*name != '_')
            iop_buffer_putc(out, (char)toupper((unsigned char)*name));
    iop_buffer_puts(out, ", ");
}

static void write_trace_signature(struct iop_buffer *out, const struct iop_signature *signature,
                                  struct body body) {
    bool is_timed = signature->intervals && strcmp(signature->intervals, "fixed") == 0;
    bool is_loop = is_one(body) && body.first->span;
    iop_buffer_puts(out, signature->traits.file);
    iop_buffer_puts(out, ", ");
    iop_write_count(out, signature->offset);
    iop_buffer_puts(out, ", ");
    iop_write_count(out, signature->traits.dimension);
    iop_buffer_puts(out, ", ");
    write_loop(out, is_loop ? inside(body.first) : body, signature->offset,
               is_loop ? body.first->amount : 1, is_timed);
    iop_buffer_puts(out, ", ");
    iop_write_count(out, signature->traits.repetitions);
    iop_buffer_putc(out, '}');
}

static void write_pattern_signature(struct iop_buffer *out, const struct iop_signature *signature) {
    const struct iop_traits *traits = &signature->traits;
    iop_buffer_puts(out, traits->backward ? "<backward " : "<");
    iop_buffer_puts(out, traits->pattern);
    if (traits->dimension != IOP_NO_COUNT) {
        iop_buffer_puts(out, ", ");
        iop_write_count(out, traits->dimension);
    }
    iop_buffer_printf(out, ">, <%s>, <%s, %s>, <%s>}",
                      traits->repetitions > 1 ? "repeating" : "single occurrence", traits->sizes,
                      traits->size_class, signature->intervals ? signature->intervals : "unknown");
}

static struct iop_traits traits_of(const struct iop_piece *piece, struct body body, uint64_t page) {
    uint64_t stride = iop_piece_stride(piece), dimension = 1;
    if (piece->pattern == IOP_NESTED && body.first < body.end)
        dimension = IOP_MAX(depth_of(body), 2);
    else if (piece->pattern >= IOP_NESTED)
        dimension = IOP_NO_COUNT;
    /* Without a majority, the vote's winner is any of them. */
    uint64_t size = piece->least == piece->most || piece->lead >= piece->bytes / 8
                        ? piece->usual
                        : piece->bytes / piece->requests;
    return (struct iop_traits){
        .pattern = iop_spatial_names[piece->pattern],
        .requests = piece->requests,
        .bytes = piece->bytes,
        .size = size,
        .sizes = piece->least == piece->most ? "fixed" : "variable",
        .size_class = size < page    ? "small"
                      : size == page ? "medium"
                                     : "large",
        .stride = stride ? iop_distance(stride) : IOP_NO_COUNT,
        .backward = iop_is_backward(stride),
        .dimension = dimension,
        .repetitions = piece->repetitions,
    };
}

static void judge_intervals(struct iop_signature *signature, const struct iop_gaps *gaps) {
    double mean = gaps->count >= 2 ? gaps->sum / gaps->count : 0;
    if (!(mean > 0))
        return;
    double deviation = sqrt(fmax(gaps->squares / gaps->count - mean * mean, 0));
    signature->intervals = deviation <= steady * mean ? "fixed" : "random";
    signature->interval = mean / 1e6;
}

void iop_spell(struct iop_spelled *spelled, const struct iop_trace *trace,
               const struct iop_file *file, enum iop_direction direction,
               const struct iop_piece *piece) {
    struct iop_signature *signature = &spelled->signature;
    struct iop_node spare;
    struct body body = body_of(piece, &spare);
    bool has_routine = piece->routine > 0 && piece->routine <= trace->routines.count;
    *spelled = (struct iop_spelled){
        .signature = { .job = trace->job,
                       .layer = iop_layer_names[trace->layer],
                       .traits = traits_of(piece, body, trace->settings->page),
                       .rank = IOP_NO_COUNT,
                       .process = IOP_NO_COUNT,
                       .thread = IOP_NO_COUNT,
                       .routine = has_routine ? trace->routines.item[piece->routine - 1] : NULL,
                       .start = piece->start,
                       .end = piece->end,
                       .offset = piece->offset,
                       .low = piece->low,
                       .high = piece->high,
                       .size_min = piece->least,
                       .size_max = piece->most,
                       .interval = NAN,
                       .file_processes = IOP_NO_COUNT,
                       .concurrency = NAN },
    };
    signature->traits.op = iop_access_op_names[direction];
    signature->traits.file = file->path;
    judge_intervals(signature, &piece->gaps);
    write_operation(&spelled->pattern_text, signature, trace->layer == IOP_LAYER_MPIIO);
    size_t operation = spelled->pattern_text.size;
    write_pattern_signature(&spelled->pattern_text, signature);
    signature->traits.notation = signature->pattern_notation =
        iop_buffer_text(&spelled->pattern_text);
    if (body.first == body.end)
        return;
    add_terms(spelled, (struct body){ body.first - (piece->repetitions > 1), body.end },
              piece->offset, 0);
    signature->terms = (struct iop_list){ spelled->terms.item, spelled->terms.count };
    if (piece->pattern == IOP_RANDOM)
        return;
    iop_buffer_add(&spelled->trace_text, spelled->pattern_text.data, operation);
    write_trace_signature(&spelled->trace_text, signature, body);
    signature->traits.notation = iop_buffer_text(&spelled->trace_text);
}

void iop_spelled_free(struct iop_spelled *spelled) {
    iop_buffer_free(&spelled->trace_text);
    iop_buffer_free(&spelled->pattern_text);
    free(spelled->terms.item);
}
