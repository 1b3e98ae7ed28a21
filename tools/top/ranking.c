#include "tools/top/ranking.h"

#include "runtime/alerts/advice.h"
#include "runtime/base/units.h"
#include "runtime/output/ranking.h"
#include "schemas/records/metadata.h"

#include <math.h>

const char *const iop_top_groups[] = {
    "job", "user", "account", "program", "target", "node", NULL
};
const char *const iop_top_sorts[] = { "bandwidth", "operations", "metadata", "latency", NULL };

static const uint64_t ranked_counters[IOP_RANKINGS] = {
    IOP_BIT(IOP_READ_BYTES) | IOP_BIT(IOP_WRITE_BYTES),
    IOP_BIT(IOP_READ_OPS) | IOP_BIT(IOP_WRITE_OPS),
    IOP_OPERATIONS,
};

/* Unknown only if both are. */
static double plus(double a, double b) {
    return isnan(a) ? b : isnan(b) ? a : a + b;
}

static void add_up(struct iop_top_row *row) {
    if (!(iop_metadata_counters(row->side) & IOP_BIT(IOP_GETXATTR)) &&
        !isnan(row->rate[IOP_GETXATTR]))
        row->rate[IOP_GETXATTR] = 0;
    for (size_t ranking = 0; ranking < IOP_RANKINGS; ranking++) {
        row->amount[ranking] = (double)NAN;
        IOP_EACH_BIT (i, ranked_counters[ranking])
            row->amount[ranking] = plus(row->amount[ranking], row->rate[i]);
    }
}

static struct iop_top_row blank_row(enum iop_top_kind kind, const char *id, enum iop_side side) {
    struct iop_top_row row = { kind, id, .who.start = IOP_NO_TIME, .side = side,
                               .latency = { NAN, NAN, NAN } };
    for (size_t i = 0; i < IOP_COUNTER_COUNT; i++)
        row.rate[i] = (double)NAN;
    return row;
}

static struct iop_top_row with_latency(struct iop_top_row row, const struct iop_rates *rates,
                                       const struct iop_latency *latency) {
    memcpy(row.latency,
           (double[]){ latency->read, latency->write, iop_metadata_latency(rates, latency) },
           sizeof row.latency);
    return row;
}

static struct iop_top_row row_of_rates(enum iop_top_kind kind, const char *id,
                                       const struct iop_rates *rates, enum iop_side side) {
    struct iop_top_row row = blank_row(kind, id, side);
    IOP_EACH_BIT (i, IOP_META_COUNTERS)
        row.rate[i] = rates->meta[i];
    row.rate[IOP_READ_BYTES] = rates->bytes[IOP_READ];
    row.rate[IOP_WRITE_BYTES] = rates->bytes[IOP_WRITE];
    row.rate[IOP_READ_OPS] = rates->ops[IOP_READ];
    row.rate[IOP_WRITE_OPS] = rates->ops[IOP_WRITE];
    row.rate[IOP_OPENS] = rates->opens;
    row.rate[IOP_CLOSES] = rates->closes;
    add_up(&row);
    return row;
}

static void add_contributors(struct iop_top_ranking *rows, enum iop_top_kind kind,
                             struct iop_list list, double seconds, enum iop_side side) {
    for (size_t at = 0; at < list.count; at++) {
        const struct iop_contributor *who = (const struct iop_contributor *)list.items + at;
        struct iop_top_row *row = IOP_PUSH(*rows);
        *row = blank_row(kind, NULL, side);
        row->who = *who;
        row->who.start = kind == IOP_TOP_JOB ? who->start : IOP_NO_TIME;
        row->who.program = who->program ? who->program : who->name;
        row->id = kind == IOP_TOP_USER      ? who->user
                  : kind == IOP_TOP_ACCOUNT ? who->account
                  : kind == IOP_TOP_PROGRAM ? who->program
                  : who->alias              ? who->alias
                                            : who->job;
        for (size_t i = 0; i < IOP_COUNTER_COUNT; i++)
            row->rate[i] =
                iop_count_as_real(iop_counters_get(&who->counters, i, IOP_NO_COUNT)) / seconds;
        add_up(row);
    }
}

/* A node has only the sum of its metadata operations. */
static struct iop_top_row row_of_node(const struct iop_node_totals *node, double seconds,
                                      enum iop_side side) {
    struct iop_top_row row = blank_row(IOP_TOP_NODE, node->node, side);
    for (size_t d = 0; d < IOP_DIRECTIONS; d++) {
        row.rate[IOP_READ_BYTES + d] = iop_count_as_real(node->bytes[d]) / seconds;
        row.rate[IOP_READ_OPS + d] = iop_count_as_real(node->ops[d]) / seconds;
    }
    add_up(&row);
    row.amount[IOP_BY_META] = iop_count_as_real(node->metadata) / seconds;
    return row;
}

static void add_named(struct iop_top_ranking *rows, const struct iop_load *load,
                      enum iop_top_kind group, double seconds) {
    const struct iop_list lists[IOP_TOP_GROUPS] = { load->jobs, load->users, load->accounts,
                                                    load->programs };
    const struct iop_target_load *targets = load->targets.items;
    const struct iop_node_totals *nodes = load->by_node.items;
    enum iop_side side = iop_side_of(load->side);
    add_contributors(rows, group, lists[group], seconds, side);
    if (group == IOP_TOP_JOB)
        add_contributors(rows, IOP_TOP_UNKNOWN_ID, load->unknown_ids, seconds, side);
    for (size_t i = 0; group == IOP_TOP_TARGET && i < load->targets.count; i++)
        *IOP_PUSH(*rows) =
            with_latency(row_of_rates(group, targets[i].target, &targets[i].rates, side),
                         &targets[i].rates, &targets[i].latency);
    for (size_t i = 0; group == IOP_TOP_NODE && i < load->by_node.count; i++)
        *IOP_PUSH(*rows) = row_of_node(&nodes[i], seconds, side);
}

static double weight(const struct iop_top_row *row, size_t ranking) {
    return fmax(row->amount[ranking % IOP_RANKINGS], 0);
}

static double longest_latency(const struct iop_top_row *row) {
    return fmax(fmax(row->latency[0], row->latency[1]), fmax(row->latency[2], 0));
}

static int compare_rows(const void *a, const void *b, void *sort) {
    const struct iop_top_row *x = a, *y = b;
    if (*(unsigned *)sort == IOP_TOP_BY_LATENCY && longest_latency(x) != longest_latency(y))
        return IOP_COMPARE(longest_latency(y), longest_latency(x));
    for (size_t ranking = *(unsigned *)sort, end = ranking + IOP_RANKINGS; ranking < end; ranking++)
        if (weight(x, ranking) != weight(y, ranking))
            return IOP_COMPARE(weight(y, ranking), weight(x, ranking));
    int order = iop_compare_text(x->id, y->id);
    return order ? order : iop_compare_text(x->who.cluster, y->who.cluster);
}

/* The first of each ranking stays, so that a metadata storm shows among those who move bytes. */
static size_t shorten(struct iop_top_row *named, size_t count, size_t limit) {
    size_t leader[IOP_RANKINGS] = { 0 }, kept = 0;
    if (limit == 0 || count <= limit)
        return count;
    for (size_t i = 0; i < count && limit >= IOP_RANKINGS; i++)
        for (size_t r = 0; r < IOP_RANKINGS; r++)
            leader[r] = weight(&named[i], r) > weight(&named[leader[r]], r) ? i : leader[r];
    for (size_t i = 0; i < count && kept < limit; i++) {
        bool leads = false;
        size_t reserved = 0;
        for (size_t r = 0; r < IOP_RANKINGS; r++) {
            bool is_repeat = r > 0 && (leader[r] == leader[0] || leader[r] == leader[r - 1]);
            leads |= leader[r] == i;
            reserved += leader[r] > i && !is_repeat;
        }
        if (leads || kept + reserved < limit)
            named[kept++] = named[i];
    }
    return kept;
}

/* The named rows' counts are rounded, which must not leave a remainder. */
static struct iop_top_row remainder_of(const struct iop_top_ranking *rows,
                                       const struct iop_top_row *unattributed, double seconds) {
    struct iop_top_row rest = blank_row(IOP_TOP_OTHERS, NULL, rows->item[0].side);
    memcpy(rest.rate, rows->item[0].rate, sizeof rest.rate);
    for (size_t i = 0; i < IOP_COUNTER_COUNT; i++) {
        double taken = unattributed ? plus(0, unattributed->rate[i]) : 0;
        double doubt = rest.rate[i] * 1e-9;
        for (const struct iop_top_row *row = rows->item + 1; row < rows->item + rows->count;
             row++) {
            taken = plus(taken, row->rate[i]);
            rest.who.estimate |= row->who.estimate;
            doubt += row->rate[i] > 0 && row->kind != IOP_TOP_TARGET ? 0.5 / seconds : 0;
        }
        rest.rate[i] = rest.rate[i] - taken <= doubt ? 0 : rest.rate[i] - taken;
    }
    add_up(&rest);
    return rest;
}

/* Which operations the listed nodes made is not known, and so neither which are left. */
static void leave_metadata_of_nodes(struct iop_top_row *rest, const struct iop_top_ranking *rows,
                                    double seconds) {
    double left = rows->item[0].amount[IOP_BY_META];
    double doubt = left * 1e-9 + 0.5 * (double)(rows->count - 1) / seconds;
    for (size_t i = 1; i < rows->count; i++)
        left -= weight(&rows->item[i], IOP_BY_META);
    IOP_EACH_BIT (i, IOP_OPERATIONS)
        rest->rate[i] = (double)NAN;
    rest->amount[IOP_BY_META] = left <= doubt ? 0 : left;
}

static void add_unless_nothing(struct iop_top_ranking *rows, const struct iop_top_row *row) {
    if (weight(row, IOP_BY_BYTES) + weight(row, IOP_BY_OPS) + weight(row, IOP_BY_META) > 0)
        *IOP_PUSH(*rows) = *row;
}

/* Of the rows' sum, which passes the total where a job that has just begun gets a whole sample. */
static void give_shares(struct iop_top_ranking *rows, size_t sort) {
    double sum = 0;
    for (size_t i = 1; i < rows->count; i++)
        sum += weight(&rows->item[i], sort);
    sum = fmax(sum, weight(rows->item, sort));
    IOP_EACH (row, *rows) {
        double whole = row == rows->item ? row->amount[sort] : sum;
        row->share = whole > 0 ? row->amount[sort] / whole : (double)NAN;
    }
}

struct iop_top_ranking iop_top_rank(const struct iop_load *load, struct iop_top_choice choice) {
    struct iop_top_ranking rows = { 0 };
    *IOP_PUSH(rows) =
        with_latency(row_of_rates(IOP_TOP_TOTAL, NULL, &load->rates, iop_side_of(load->side)),
                     &load->rates, &load->latency);
    if (load->end != IOP_NO_TIME) {
        double seconds = iop_load_seconds(load);
        struct iop_top_row nobody =
            row_of_rates(IOP_TOP_UNATTRIBUTED, NULL, &load->unattributed, iop_side_of(load->side));
        bool by_place = choice.group == IOP_TOP_TARGET || choice.group == IOP_TOP_NODE;
        add_named(&rows, load, choice.group, seconds);
        qsort_r(rows.item + 1, rows.count - 1, sizeof *rows.item, compare_rows, &choice.sort);
        rows.count = 1 + shorten(rows.item + 1, rows.count - 1, choice.limit);
        struct iop_top_row others = remainder_of(&rows, by_place ? NULL : &nobody, seconds);
        if (choice.group == IOP_TOP_NODE)
            leave_metadata_of_nodes(&others, &rows, seconds);
        add_unless_nothing(&rows, &others);
        if (!by_place)
            add_unless_nothing(&rows, &nobody);
    }
    give_shares(&rows, choice.sort % IOP_RANKINGS);
    return rows;
}

const char *iop_top_main_operation(const struct iop_top_row *row, double *share) {
    uint64_t operation = IOP_OPENS;
    double most = 0;
    IOP_EACH_BIT (i, IOP_OPERATIONS) {
        if (row->rate[i] > most) {
            most = row->rate[i];
            operation = i;
        }
    }
    operation = iop_main_operation(operation, most, row->rate[IOP_CREATE]);
    *share = most > 0 ? row->rate[operation] / row->amount[IOP_BY_META] : (double)NAN;
    return most > 0 ? iop_operation_name(operation) : NULL;
}
