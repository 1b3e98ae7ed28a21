#include "runtime/input/pdsh_output.h"

#include "runtime/base/scan.h"
#include "runtime/input/snapshot_stamp.h"
#include "runtime/system/external_sort.h"

#include <ctype.h>

enum { SORT_MEMORY = 1 << 20 };

struct kept_line {
    uint64_t stamps; /* without a prefix, up to and with this line */
    uint64_t number;
    const struct iop_name *node;
    bool unterminated, follows_gap;
    char text[];
};

struct iop_pdsh {
    struct iop_names *names;
    struct iop_external_sort external_sort;
    struct iop_external_sort_reader reader;
    struct iop_buffer kept;
    uint64_t stamps;
    bool has_all, has_ended;
};

char *iop_past_node_prefix(const char *line) {
    const char *end = line;
    while (isalnum((unsigned char)*end) || (end > line && *end && strchr(".-_", *end)))
        end++;
    if (end == line || end - line > IOP_NAME_LIMIT || *end != ':' || (end[1] && end[1] != ' '))
        return NULL;
    return (char *)end + (end[1] ? 2 : 1);
}

static int compare(const void *first, const void *second) {
    const struct kept_line *a = first, *b = second;
    if (a->stamps != b->stamps)
        return IOP_COMPARE(a->stamps, b->stamps);
    return a->node && b->node ? IOP_COMPARE(a->node->id, b->node->id) : !b->node - !a->node;
}

struct iop_pdsh *iop_pdsh_create(struct iop_names *names) {
    struct iop_pdsh *pdsh = iop_alloc(sizeof *pdsh);
    pdsh->names = names;
    pdsh->external_sort = (struct iop_external_sort){ .compare = compare, .memory = SORT_MEMORY };
    return pdsh;
}

void iop_pdsh_destroy(struct iop_pdsh *pdsh) {
    if (!pdsh)
        return;
    iop_external_sort_close(&pdsh->reader);
    iop_external_sort_free(&pdsh->external_sort);
    iop_buffer_free(&pdsh->kept);
    free(pdsh);
}

static void keep(struct iop_pdsh *pdsh, const struct iop_line *line, uint64_t number) {
    const char *rest = iop_past_node_prefix(line->text);
    if (rest && !*iop_skip_blanks(rest))
        return;
    pdsh->stamps += !rest && (iop_find_stamp(line->text) || iop_is_bare_stamp(line->text));
    const struct kept_line head = {
        pdsh->stamps, number,
        rest ? iop_intern(pdsh->names, line->text, strcspn(line->text, ":")) : NULL,
        line->unterminated, line->follows_gap
    };
    rest = rest ? rest : line->text;
    pdsh->kept.size = 0;
    iop_buffer_add(&pdsh->kept, &head, offsetof(struct kept_line, text));
    iop_buffer_add(&pdsh->kept, rest, strlen(rest) + 1);
    iop_external_sort_add(&pdsh->external_sort, pdsh->kept.data, pdsh->kept.size);
}

int iop_pdsh_next(struct iop_pdsh *pdsh, struct iop_lines *lines, struct iop_line *line,
                  const struct iop_name **node, struct iop_error *err) {
    *node = NULL;
    while (!pdsh->has_all) {
        int rc = iop_lines_next(lines, line, err);
        if (rc < 0)
            return rc;
        pdsh->has_all = rc == 0;
        if (pdsh->has_all)
            iop_external_sort_open(&pdsh->reader, &pdsh->external_sort);
        else
            keep(pdsh, line, lines->number);
    }
    if (pdsh->has_ended)
        return 0;
    struct kept_line *kept = iop_external_sort_next(&pdsh->reader);
    pdsh->has_ended = !kept;
    if (!kept) {
        lines->is_abandoned |= iop_external_sort_check(&pdsh->external_sort, err) != 0;
        return iop_external_sort_check(&pdsh->external_sort, err);
    }
    *line = (struct iop_line){ kept->text, strlen(kept->text), kept->unterminated,
                               kept->follows_gap, NULL };
    *node = kept->node;
    lines->number = kept->number;
    return 1;
}
