/* Writes a history and a ranking as JSON lines. docs/guides/users.md defines the fields. */
#ifndef IOP_TOOLS_USERS_RECORDS_H
#define IOP_TOOLS_USERS_RECORDS_H

#include "tools/users/history.h"
#include "tools/users/ranking.h"

void iop_history_json(struct iop_buffer *out, const struct iop_history *history);

/* The first `limit` users. */
void iop_user_ranking_json(struct iop_buffer *out, const struct iop_user_ranking *ranking,
                           size_t limit);

#endif
