/* Each form is made into one of Slurm's host lists, by blanking out all but the names:
 *
 *   n1;n2  ["n1","n2"]  ('n1', 'n2')       scripts
 *   {n1,n2}  {"n[1-2]"}                    PostgreSQL
 *   n1/0*4+n2/0-3,6  (n1:ncpus=4)+(n2:...) PBS's exec_host and exec_vnode
 *   4*n1:4*n2  n1*4 n2*4  n1 4 n2 4        LSF
 */
#include "runtime/parsing/node_list.h"

#include "runtime/base/map.h"
#include "runtime/base/scan.h"

static void blank_out(char *from, const char *to) {
    memset(from, ' ', (size_t)(to - from));
}

/* A host list cannot begin with a bracket and a letter, or with one that holds a quote. */
static void drop_wrapping(char *list) {
    size_t length = strlen(list);
    if (strcmp(list, "{NULL}") == 0)
        blank_out(list, list + length);
    if (list[0] == '[' && list[length - 1] == ']' && !iop_is_digit(list[1]))
        list[0] = list[length - 1] = ' ';
    for (; *list; list++)
        if (strchr("\"';\n\t{}()", *list))
            *list = ' ';
}

/* In exec_vnode, n1[0] is a part of n1, and no range. */
static void drop_pbs_details(char *list) {
    bool has_vnodes = strchr(list, '=');
    for (char *at = list; *at;) {
        at += strcspn(at, has_vnodes ? "[:+" : "/+");
        char *end = *at == '+' ? at + 1 : at + strcspn(at, "+ ");
        blank_out(at, end);
        at = end;
    }
}

/* A number is a count of slots if a star joins it to a name, or if every name has one after it. */
static void drop_lsf_slots(char *list) {
    for (char *colon = list; (colon = strchr(colon, ':'));)
        *colon = ' ';
    for (char *star = list; (star = strchr(star, '*'));) {
        char *start = star, *end = star + 1 + strspn(star + 1, "0123456789");
        while (start > list && iop_is_digit(start[-1]))
            start--;
        if (start < star && (start == list || strchr(" ,", start[-1])))
            blank_out(start, star + 1);
        else
            blank_out(star, strchr(" ,", *end) ? end : star + 1);
    }
    for (int is_erasing = 0; is_erasing < 2; is_erasing++) {
        size_t words = 0;
        for (char *at = iop_skip_blanks(list); *at; words++) {
            char *end = strchrnul(at, ' ');
            bool is_number = at + strspn(at, "0123456789") == end;
            if (is_number != (words % 2 == 1))
                return;
            if (is_erasing && is_number)
                blank_out(at, end);
            at = iop_skip_blanks(end);
        }
    }
}

static void drop_repeats(struct iop_hosts *hosts) {
    struct iop_map seen = { .borrows_keys = true };
    size_t count = 0;
    IOP_EACH (host, *hosts) {
        if (iop_map_get(&seen, (*host)->text, (*host)->length))
            continue;
        iop_map_put(&seen, (*host)->text, (*host)->length, hosts);
        hosts->item[count++] = *host;
    }
    hosts->count = count;
    iop_map_free(&seen);
}

int iop_read_node_list(char *list, struct iop_names *names, struct iop_hosts *hosts,
                       struct iop_error *err) {
    bool is_slurms = !strpbrk(list, "\"';\n\t{(/+:* ") && *list != '[';
    if (is_slurms || strcasecmp(list, "None assigned") == 0 || strcmp(list, "(null)") == 0)
        return iop_expand_hostlist(list, names, hosts, err);
    drop_wrapping(list);
    drop_pbs_details(list);
    drop_lsf_slots(list);
    if (iop_expand_hostlist(list, names, hosts, err) != 0)
        return -1;
    drop_repeats(hosts);
    return 0;
}
