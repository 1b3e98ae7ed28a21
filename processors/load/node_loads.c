#include "processors/load/node_loads.h"

#include "processors/load/ranking.h"

/* All metadata operations are added up in the place of the opens, which ranks them as metadata. */
enum { METADATA = IOP_OPENS, FEW_NODES = 64, MOST_HOSTS = 1 << 16 };

static const struct iop_amounts shape = { IOP_BIT(METADATA + 1) - 1, .room = IOP_AMOUNT_BLOCK };

static void add(struct iop_amounts *sum, const struct iop_attribution *attribution, double part) {
    const double *amount = attribution->flows.amount;
    _Alignas(iop_amount_pair) double value[IOP_AMOUNT_BLOCK] = { 0 };
    for (size_t i = 0; i < IOP_TRANSFER_FLOWS; i++)
        value[i] = amount[i] * part;
    value[METADATA] = amount[IOP_FLOW_METADATA] * part;
    iop_amounts_merge(sum, &(struct iop_amounts){ shape.present, value, .room = IOP_AMOUNT_BLOCK });
}

void iop_node_loads_add_client(struct iop_node_loads *nodes, struct iop_load_subject **subject,
                               const struct iop_attribution *attribution, double part) {
    const struct iop_name *node = attribution->sample->node;
    struct iop_amounts *sum = iop_tally_at(&nodes->tally, node->id);
    if (!sum) {
        sum = nodes->tally.lacks_numbers ? iop_tally_find(&nodes->tally, node->text) : NULL;
        if (!sum && nodes->is_cut)
            return;
        if (!*subject)
            *subject = iop_subject_create(node->text, &(struct iop_who){ .host = node->text });
        sum = sum ? sum : iop_tally_add(&nodes->tally, *subject, &shape);
        iop_tally_number(&nodes->tally, node->id, sum);
    }
    add(sum, attribution, part);
}

/* Users choose their job ids, and with them the number of hosts. */
void iop_node_loads_add_host(struct iop_node_loads *nodes,
                             const struct iop_attribution *attribution, double part) {
    const char *host = attribution->origin.host;
    struct iop_amounts *sum =
        nodes->is_cut || nodes->tally.count >= MOST_HOSTS
            ? iop_tally_find(&nodes->tally, host)
            : iop_tally_get(&nodes->tally, host, &(struct iop_who){ .host = host }, &shape);
    if (sum)
        add(sum, attribution, part);
}

static void keep_only(struct iop_node_loads *nodes, const struct iop_node_totals *listed,
                      size_t count) {
    struct iop_tally kept = { .lacks_numbers = true };
    IOP_EACH (entry, nodes->tally)
        for (size_t i = 0; i < count; i++)
            if (listed[i].node == (*entry)->subject->who.host)
                iop_amounts_merge(iop_tally_add(&kept, (*entry)->subject, &shape),
                                  &(*entry)->amounts);
    iop_tally_free(&nodes->tally);
    *nodes = (struct iop_node_loads){ kept, .is_cut = true };
}

static uint64_t count_of(const struct iop_contributor *node, size_t counter, bool is_counted) {
    return is_counted ? iop_counters_get(&node->counters, counter, 0) : IOP_NO_COUNT;
}

struct iop_list iop_node_loads_top(struct iop_node_loads *nodes, size_t top, uint64_t counters,
                                   bool cuts) {
    struct iop_list ranked = iop_tally_top(&nodes->tally, top, IOP_CLIENT, false);
    const struct iop_contributor *node = ranked.items;
    struct iop_node_totals *list = iop_alloc(ranked.count * sizeof *list);
    for (size_t i = 0; i < ranked.count; i++, node++) {
        list[i].node = node->host;
        for (size_t d = 0; d < IOP_DIRECTIONS; d++) {
            size_t bytes = IOP_READ_BYTES + d, ops = IOP_READ_OPS + d;
            list[i].bytes[d] = count_of(node, bytes, counters & IOP_BIT(bytes));
            list[i].ops[d] = count_of(node, ops, counters & IOP_BIT(ops));
        }
        list[i].metadata = count_of(node, METADATA, counters & IOP_OPERATIONS);
    }
    free((void *)ranked.items);
    if (cuts && nodes->tally.count > IOP_MAX(FEW_NODES, ranked.count))
        keep_only(nodes, list, ranked.count);
    return (struct iop_list){ list, ranked.count };
}

void iop_node_loads_persist(struct iop_node_loads *nodes, struct iop_state *state) {
    iop_tally_persist(&nodes->tally, state);
    iop_state_bool(state, &nodes->is_cut);
}
