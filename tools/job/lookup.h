/* Gives what `iopulse job` prints. The command calls this on a database, and the server does for
 * `iopulse job --server`, so both give the same. An id can name jobs of several users, so before it
 * writes for an owner it makes sure that there is only one. */
#ifndef IOP_TOOLS_JOB_LOOKUP_H
#define IOP_TOOLS_JOB_LOOKUP_H

#include "runtime/database/query.h"

#include <stdio.h>

/* With IOP_JOB_PROFILES, a run's own record comes only if it has no profile. */
enum iop_job_form { IOP_JOB_PROFILES, IOP_JOB_TEXT, IOP_JOB_BRIEF, IOP_JOB_PAGE };

/* Their names, and NULL. */
extern const char *const iop_job_forms[];

struct iop_job_lookup {
    struct iop_query query; /* of the runs */
    enum iop_job_form form;
    bool for_owner;
    const char *dashboard_url; /* may be NULL */
};

enum { IOP_UNKNOWN_JOB = 1, IOP_AMBIGUOUS_JOB };

/* Records go to `records`, and all other forms to `text`. Fills *err unless it returns 0 or
 * IOP_UNKNOWN_JOB. */
int iop_job_look_up(const struct iop_job_lookup *asked, const struct iop_database *db, FILE *text,
                    const struct iop_output *records, struct iop_error *err);

#endif
