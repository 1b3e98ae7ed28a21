#include "runtime/hpc/node_names.h"

#include "runtime/base/cells.h"
#include "runtime/base/scan.h"
#include "runtime/hpc/hostlist.h"
#include "runtime/system/line_reader.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <unistd.h>

struct named_node {
    const struct iop_name *plain;
    struct iop_hosts servers;
    uint64_t listed; /* in which of the lists that have been made it last was */
};

struct iop_node_names {
    bool strip_domain;
    const char *strip_suffix, *map;
    struct iop_names *names;
    IOP_VECTOR(struct named_node) nodes; /* by the id of the name */
    struct iop_hosts list;
    uint64_t lists;
};

const struct iop_option iop_nodes_options[] = {
    { IOP_OPTION(iop_node_names, strip_domain, FLAG),
      .help = "Cut node names at their first dot, in counters and jobs alike." },
    { IOP_OPTION(iop_node_names, strip_suffix, TEXT),
      .help = "Endings such as -ib to cut from node names after that, with commas between." },
    { IOP_OPTION(iop_node_names, map, TEXT),
      .help = "A file whose lines have two host lists: compute nodes, and the nodes that do or "
              "count their I/O." },
    { 0 },
};

static size_t plain_length(const struct iop_node_names *rules, const struct iop_name *node) {
    size_t length = rules->strip_domain ? iop_short_length(node->text) : node->length;
    for (const char *suffix = rules->strip_suffix; suffix && *suffix;
         suffix += strspn(suffix, ", ")) {
        size_t size = strcspn(suffix, ", ");
        if (size > 0 && size < length && memcmp(node->text + length - size, suffix, size) == 0)
            return length - size;
        suffix += size;
    }
    return length;
}

const struct iop_name *iop_plain_node(struct iop_node_names *rules, const struct iop_name *node) {
    struct named_node *known = &IOP_AT(rules->nodes, node->id);
    if (!known->plain)
        known->plain = iop_intern(rules->names, node->text, plain_length(rules, node));
    return known->plain;
}

static struct named_node *entry_of(struct iop_node_names *rules, const struct iop_name *node) {
    const struct iop_name *plain = iop_plain_node(rules, node);
    return &IOP_AT(rules->nodes, plain->id);
}

/* Commas belong to host lists, so they part the two only if nothing else does. */
static size_t split_line(char *line, struct iop_cells *cells) {
    size_t count = 0;
    for (char *blank = line; (blank = strpbrk(blank, "\t;="));)
        *blank = ' ';
    iop_split_cells(line, strchr(line, ' ') ? " " : ",", true, cells);
    IOP_EACH (cell, *cells)
        if (**cell)
            cells->item[count++] = *cell;
    return count;
}

static int take_line(struct iop_node_names *rules, char *line, struct iop_error *err) {
    enum { MOST_PAIRS = 4 * IOP_HOSTLIST_LIMIT };
    struct iop_hosts served = { 0 };
    struct iop_cells cells = { 0 };
    int rc = split_line(line, &cells) == 2
                 ? 0
                 : iop_fail(err, "expected two host lists, such as \"cn[001-064] ion01\"");
    rc = rc ? rc : iop_expand_hostlist(cells.item[0], rules->names, &served, err);
    rc = rc ? rc : iop_expand_hostlist(cells.item[1], rules->names, &rules->list, err);
    if (rc == 0 && served.count * rules->list.count > MOST_PAIRS)
        rc = iop_fail(err, "the two lists make more than %d pairs", MOST_PAIRS);
    for (size_t i = 0; rc == 0 && i < served.count; i++) {
        IOP_EACH (server, rules->list) {
            const struct iop_name *plain = iop_plain_node(rules, *server);
            struct named_node *node = entry_of(rules, served.item[i]);
            *IOP_PUSH(node->servers) = plain;
        }
    }
    free(served.item);
    free(cells.item);
    return rc;
}

static int read_map(struct iop_node_names *rules, struct iop_error *err) {
    struct iop_open_file source = { .fd = open(rules->map, O_RDONLY | O_CLOEXEC) };
    struct iop_lines lines = { .read = iop_read_block, .source = &source };
    struct iop_line line;
    int rc = 0;
    if (source.fd < 0)
        return iop_fail(err, "%s: %s", rules->map, strerror(errno));
    for (int more = 1; rc == 0 && (more = iop_lines_next(&lines, &line, err)) != 0;) {
        if (more > 0)
            line.text[strcspn(line.text, "#")] = '\0';
        if (more < 0 || (*iop_trim(line.text) && take_line(rules, iop_trim(line.text), err) != 0))
            rc = iop_fail_at(err, "%s:%" PRIu64, rules->map, lines.number);
    }
    iop_lines_free(&lines);
    close(source.fd);
    return rc;
}

struct iop_node_names *iop_node_names_create(const struct iop_config *config,
                                             struct iop_names *names, struct iop_error *err) {
    struct iop_node_names *rules = iop_alloc(sizeof *rules);
    rules->names = names;
    iop_config_fill(config, "nodes", rules);
    if (!rules->map || read_map(rules, err) == 0)
        return rules;
    iop_node_names_destroy(rules);
    return NULL;
}

void iop_node_names_destroy(struct iop_node_names *rules) {
    if (!rules)
        return;
    IOP_EACH (node, rules->nodes)
        free(node->servers.item);
    free(rules->nodes.item);
    free(rules->list.item);
    free(rules);
}

bool iop_node_names_apply(const struct iop_node_names *rules) {
    return rules->strip_domain || rules->strip_suffix || rules->map;
}

static void list_once(struct iop_node_names *rules, const struct iop_name *plain) {
    struct named_node *node = &IOP_AT(rules->nodes, plain->id);
    if (node->listed != rules->lists)
        *IOP_PUSH(rules->list) = plain;
    node->listed = rules->lists;
}

struct iop_list iop_serving_nodes(struct iop_node_names *rules, struct iop_list nodes) {
    if (!iop_node_names_apply(rules) || nodes.count == 0)
        return nodes;
    rules->lists++;
    rules->list.count = 0;
    for (size_t i = 0; i < nodes.count; i++) {
        const struct iop_name *node = ((const struct iop_name *const *)nodes.items)[i];
        struct iop_hosts servers = entry_of(rules, node)->servers;
        if (servers.count == 0)
            list_once(rules, iop_plain_node(rules, node));
        IOP_EACH (server, servers)
            list_once(rules, *server);
    }
    return (struct iop_list){ rules->list.item, rules->list.count };
}
