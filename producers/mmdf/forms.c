#include "producers/mmdf/forms.h"

#include "runtime/base/scan.h"

#include <stdio.h>

static const char *const titles[IOP_MMDF_FIELDS] = {
    "nsdName",    "diskSize",  "metadata", "data", "freeBlocks", "diskAvailableForAlloc",
    "usedInodes", "maxInodes",
};

static void take_titles(struct iop_mmdf_form *form, size_t first, size_t last) {
    for (size_t field = first; field <= last; field++) {
        form->column[field] = 0;
        for (size_t i = 0; i < form->cells.count; i++)
            if (strcmp(form->cells.item[i], titles[field]) == 0)
                form->column[field] = i;
    }
}

/* "mmdf:nsd:HEADER:version:..." names the fields of each "mmdf:nsd:0:1:...". */
static int split_fields(struct iop_mmdf_form *form, char *line, const char **field,
                        struct iop_error *err) {
    bool of_disk = iop_starts_with(line, "mmdf:nsd:");
    if (!of_disk && !iop_starts_with(line, "mmdf:inode:"))
        return 0;
    size_t first = of_disk ? IOP_MMDF_DISK : IOP_MMDF_INODES_USED;
    size_t last = of_disk ? IOP_MMDF_CLOSED : IOP_MMDF_INODES_MOST;
    iop_split_cells(line, ":", false, &form->cells);
    if (form->cells.count > 2 && strcmp(form->cells.item[2], "HEADER") == 0) {
        take_titles(form, first, last);
        return 0;
    }
    for (size_t i = first; i <= last; i++) {
        size_t column = form->column[i];
        if (column == 0 && i != IOP_MMDF_CLOSED)
            return iop_fail(err, "no HEADER line has named the field %s", titles[i]);
        if (column + 1 >= form->cells.count) /* a colon ends every field */
            return iop_fail(err, "%s is missing, as if the line had been cut short", titles[i]);
        field[i] = column ? form->cells.item[column] : "";
    }
    return 0;
}

/* "Number of used inodes: 4014", or "Total number of used inodes in all Inode spaces: 4014". */
static void split_inodes(struct iop_mmdf_form *form, char *line, const char **field) {
    const char *value = iop_trim(strrchr(line, ':') + 1);
    if (strstr(line, "umber of used inodes")) {
        snprintf(form->inodes_used, sizeof form->inodes_used, "%s", value);
    } else if (strstr(line, "Maximum number of inodes")) {
        field[IOP_MMDF_INODES_USED] = form->inodes_used;
        field[IOP_MMDF_INODES_MOST] = value;
    }
}

/* "nsd1  1048576  1 Yes  Yes  229376 ( 22%)  11384 ( 1%) *" */
static int split_row(char *rest, const char **field, struct iop_error *err) {
    if (!strstr(rest, "%)"))
        return iop_fail(err, "not a whole line of mmdf: \"%.40s\"", rest);
    field[IOP_MMDF_CLOSED] = strchr(rest, '*') ? "*" : "";
    field[IOP_MMDF_DISK] = iop_next_word(&rest);
    field[IOP_MMDF_SIZE] = iop_next_word(&rest);
    iop_next_word(&rest); /* the failure group */
    field[IOP_MMDF_HOLDS_METADATA] = iop_next_word(&rest);
    field[IOP_MMDF_HOLDS_DATA] = iop_next_word(&rest);
    field[IOP_MMDF_FREE] = iop_next_word(&rest);
    return 0;
}

static bool is_first_title_line(const char *line) {
    return iop_starts_with(line, "disk ") && strstr(line, "disk size") && strstr(line, "failure");
}

bool iop_mmdf_is_header(const char *line) {
    return is_first_title_line(line) ||
           (iop_starts_with(line, "mmdf:") && strstr(line, ":HEADER:"));
}

int iop_mmdf_split(struct iop_mmdf_form *form, char *line, const char **field,
                   struct iop_error *err) {
    line = iop_trim(line);
    if (iop_starts_with(line, "mmdf:") && !iop_is_blank(line[strlen("mmdf:")]))
        return split_fields(form, line, field, err);
    if (is_first_title_line(line)) {
        form->table = strstr(line, " KB") ? IOP_MMDF_IN_KB : IOP_MMDF_ROUNDED;
        form->inodes_used[0] = '\0';
        return form->table == IOP_MMDF_IN_KB
                   ? 0
                   : iop_fail(err, "these disks are left out, as their values are rounded: run "
                                   "mmdf without --block-size");
    }
    if (strchr("-=(*#", *line) || strstr(line, "in full blocks") ||
        iop_starts_with(line, "Disks in storage pool") || iop_starts_with(line, "Inode Info"))
        return 0;
    if (strstr(line, " inodes") && strchr(line, ':')) {
        split_inodes(form, line, field);
        return 0;
    }
    if (form->table == IOP_MMDF_NO_TABLE)
        return iop_fail(err, "not a line of mmdf, or before its header: \"%.80s\"", line);
    return form->table == IOP_MMDF_IN_KB ? split_row(line, field, err) : 0;
}
