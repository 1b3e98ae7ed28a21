/* The KEY=VALUE fields of a PBS accounting record. */
#ifndef IOP_PRODUCERS_PBS_FIELDS_H
#define IOP_PRODUCERS_PBS_FIELDS_H

/* NULL for a field that is missing or empty. */
struct iop_pbs_fields {
    const char *user, *account, *name, *start, *end, *hosts, *exit_status;
    const char *last; /* the value that ends the text, whatever its key */
};

/* Splits the text in place. */
struct iop_pbs_fields iop_pbs_split(char *text);

#endif
