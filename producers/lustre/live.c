#include "producers/lustre/live.h"

#define IN_PLAIN_SIGHT "/{proc,sys}/fs/lustre/"
#define IN_DEBUGFS "/sys/kernel/debug/lustre/"

static bool has_type(const char *root, const char *type, struct iop_error *err) {
    static const char *const folders[] = { IN_DEBUGFS, "/proc/fs/lustre/", "/sys/fs/lustre/" };
    bool is_there = false;
    for (size_t i = 0; i < IOP_COUNT_OF(folders) && !is_there; i++) {
        char *path = iop_format("%s%s", folders[i], type);
        is_there = iop_locate_file(root, path, err) == 0;
        free(path);
    }
    return is_there;
}

int iop_lustre_locate_server(void *self, const char *root, struct iop_error *err) {
    (void)self;
    if (has_type(root, "obdfilter", err) || has_type(root, "mdt", err))
        return 0;
    return iop_fail(err, "this node has no Lustre targets (a client's source is llite)");
}

/* The totals come first, so that what they have beyond job_stats is nobody's. */
void iop_lustre_plan_server(void *self, struct iop_plan *plan) {
    (void)self;
    plan->skips_unreadable = true;
    iop_plan_files(plan, "/sys/fs/lustre/{obdfilter,mdt}/*/uuid", IOP_MAY_BE_ABSENT);
    iop_plan_files(plan, IN_PLAIN_SIGHT "{obdfilter/*/stats,mdt/*/md_stats}", IOP_MAY_BE_ABSENT);
    iop_plan_files(plan, IN_DEBUGFS "{obdfilter/*/stats,mdt/*/md_stats}", IOP_MAY_BE_HIDDEN);
    iop_plan_files(plan, IN_PLAIN_SIGHT "{obdfilter,mdt}/*/job_stats", IOP_MAY_BE_ABSENT);
    iop_plan_files(plan, IN_DEBUGFS "{obdfilter,mdt}/*/job_stats", IOP_MAY_BE_HIDDEN);
    /* Asking for a target's size can reach its disk, and it changes slowly. */
    if (plan->now / IOP_MINUTE != plan->last_read / IOP_MINUTE)
        iop_plan_files(
            plan,
            IN_PLAIN_SIGHT
            "osd-*/*-{OST,MDT}*/{kbytestotal,kbytesfree,kbytesavail,filestotal,filesfree}",
            IOP_MAY_BE_ABSENT);
}

int iop_lustre_locate_client(void *self, const char *root, struct iop_error *err) {
    (void)self;
    if (has_type(root, "llite", err))
        return 0;
    return iop_fail(err, "this node has no Lustre client (a server's source is lustre)");
}

/* Never kbytesfree and its like, which on a client ask every server. */
void iop_lustre_plan_client(void *self, struct iop_plan *plan) {
    (void)self;
    plan->skips_unreadable = true;
    iop_plan_files(plan, "/sys/fs/lustre/llite/*/uuid", IOP_MAY_BE_ABSENT);
    iop_plan_files(plan, IN_PLAIN_SIGHT "llite/*/stats", IOP_MAY_BE_ABSENT);
    iop_plan_files(plan, IN_DEBUGFS "llite/*/stats", IOP_MAY_BE_ABSENT);
}
