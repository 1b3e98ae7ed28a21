/* Writes the page of one user or account, and the list of the users who most need advice. */
#ifndef IOP_TOOLS_USERS_PAGES_H
#define IOP_TOOLS_USERS_PAGES_H

#include "runtime/database/query.h"
#include "tools/html/form.h"

struct iop_history_request {
    const char *name; /* of the user or the account; in the list, of an account or NULL */
    bool is_account;
    iop_time since, until;
    uint64_t limit; /* of the jobs, or in the list of the users */
};

/* The parameters of the served pages, which fill that struct, and their forms. */
extern const struct iop_option iop_history_parameters[], iop_users_parameters[];
extern const struct iop_form_field iop_history_form[], iop_users_form[];

/* With `as_json` these write records, one to a line. They return IOP_EXIT_USAGE for a range that is
 * too long, and the first returns 1 if nothing is known of that name. */
int iop_history_page(struct iop_page *page, bool as_json, const struct iop_database *db,
                     const struct iop_history_request *request, struct iop_error *err);
int iop_users_page(struct iop_page *page, bool as_json, const struct iop_database *db,
                   const struct iop_history_request *request, struct iop_error *err);

#endif
