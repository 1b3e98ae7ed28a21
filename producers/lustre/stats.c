#include "producers/lustre/stats.h"

#include "producers/lustre/columns.h"
#include "runtime/base/map.h"
#include "runtime/base/scan.h"
#include "runtime/series/auxiliary_counters.h"

static const char first_key[] = "snapshot_time";

/* The counters that come from one line each. */
#define OF_ONE_LINE                                                                         \
    (IOP_BYTE_COUNTERS | IOP_BIT(IOP_READ_OPS) | IOP_BIT(IOP_OPENS) | IOP_BIT(IOP_CLOSES) | \
     IOP_BIT(IOP_STAT) | IOP_BIT(IOP_SETATTR) | IOP_BIT(IOP_UNLINK) | IOP_BIT(IOP_MKDIR) |  \
     IOP_BIT(IOP_RMDIR) | IOP_BIT(IOP_RENAME) | IOP_BIT(IOP_READDIR) | IOP_BIT(IOP_STATFS))

/* The first release counted these otherwise on a client. */
#define REDEFINED                                                                      \
    (IOP_BIT(IOP_WRITE_OPS) | IOP_BIT(IOP_CREATE) | IOP_BIT(IOP_TIME_OF(IOP_CREATE)) | \
     IOP_BIT(IOP_META_TIME))

bool iop_lustre_stats_begins(const char *line) {
    const char *rest = iop_lustre_past(line, first_key);
    return rest && iop_is_blank(*rest);
}

void iop_lustre_stats_open(struct iop_lustre_stats *self, const struct iop_lustre_parameter *owner,
                           const struct iop_line *line) {
    self->is_open = true;
    self->is_timed = false;
    self->owner = *owner;
    self->untimed = self->writes = self->creates = self->mapped = 0;
    iop_reading_init(&self->reading, false);
    self->is_damaged = line->unterminated && !strstr(line->text, "secs.nsecs") &&
                       !strstr(line->text, "secs.usecs");
    self->reading.time = iop_lustre_time(line->text + strlen(first_key));
}

static void guess_role(struct iop_lustre_parameter *owner, const char *name, const char *unit) {
    static const char *const clients_own[] = { "ioctl",    "seek",     "readdir",
                                               "fsync",    "truncate", "inode_permission",
                                               "opencount" };
    bool is_client = strcmp(unit, "[regs]") == 0;
    for (size_t i = 0; i < IOP_COUNT_OF(clients_own); i++)
        is_client |= strcmp(name, clients_own[i]) == 0;
    if (is_client)
        owner->role = IOP_LUSTRE_CLIENT;
    else if (owner->role == IOP_LUSTRE_ANYONE &&
             (strcmp(name, "open") == 0 || strcmp(name, "mkdir") == 0))
        owner->role = IOP_LUSTRE_MDT;
}

static inline bool is_named(const char *name, size_t length, const char *text) {
    return length == strlen(text) && memcmp(name, text, strlen(text)) == 0;
}

static bool is_of_mapped_files(const char *name, size_t length) {
    return is_named(name, length, "mmap") || is_named(name, length, "page_fault") ||
           is_named(name, length, "page_mkwrite");
}

static inline int count_line(struct iop_lustre_stats *self, const char *name, size_t length,
                             const struct iop_lustre_line *line, struct iop_error *err) {
    bool is_time = iop_lustre_is_time(line);
    if (line->counter == IOP_COUNTER_COUNT) {
        self->mapped += is_of_mapped_files(name, length) ? line->samples : 0;
        return 0;
    }
    if (is_named(name, length, "create")) {
        self->creates = is_time ? 0 : line->samples;
        return 0;
    }
    if (line->counter == IOP_WRITE_BYTES && is_time)
        self->writes = line->samples;
    if (is_time && line->sum != IOP_NO_COUNT)
        self->is_timed = true;
    else if (line->counter > IOP_WRITE_BYTES || is_time)
        self->untimed |= IOP_BIT(line->counter);
    return iop_lustre_count(line, &self->reading.counters, err);
}

/* "NAME COUNT samples [UNIT]", and maybe "MIN MAX SUM" and the sum of squares. */
static int take_counter(struct iop_lustre_stats *self, const char *name, char *rest,
                        struct iop_error *err) {
    struct iop_lustre_line line = { 0 };
    size_t length = strlen(name);
    const char *count = iop_next_word(&rest), *word = iop_next_word(&rest),
               *unit = iop_next_word(&rest);
    if (strcmp(word, "samples") != 0 || *unit != '[' || !strchr(unit, ']'))
        return iop_fail(err, "expected \"COUNT samples [UNIT]\" after \"%.40s\"", name);
    if (!self->owner.device)
        guess_role(&self->owner, name, unit);
    line.counter = iop_lustre_counter_named(name, length, self->owner.role);
    line.unit = unit + 1;
    if (line.counter == IOP_COUNTER_COUNT && !is_of_mapped_files(name, length))
        return 0;
    if (!iop_scan_count(count, &line.samples))
        return iop_fail(err, "the samples of %s are not a count: \"%.40s\"", name, count);
    iop_next_word(&rest);
    iop_next_word(&rest);
    if (!iop_scan_count(iop_next_word(&rest), &line.sum))
        line.sum = IOP_NO_COUNT;
    return count_line(self, name, length, &line, err);
}

/* " MIN MAX SUM", and maybe more numbers. */
static const char *read_usual_sums(const char *text, uint64_t *sum) {
    for (int i = 0; i < 2; i++) {
        const char *number = iop_column_key(text, " ");
        text = number && iop_is_digit(*number) ? iop_column_digits(number) : NULL;
    }
    text = iop_column_count(iop_column_key(text, " "), sum);
    return text && *text == ' ' ? iop_column_figures(text) : text;
}

/* Returns the next line, or NULL if this one has not the usual form, and nothing has changed. */
static const char *take_usual_line(struct iop_lustre_stats *self, const char *name) {
    struct iop_lustre_line line = { .sum = IOP_NO_COUNT };
    struct iop_error told_later;
    const char *end = *name >= 'a' && *name <= 'z' ? iop_column_letters(name) : NULL;
    const char *text = iop_column_count(iop_column_spaces(iop_column_key(end, " ")), &line.samples);
    line.unit = iop_column_key(text, " samples [");
    text = iop_column_key(iop_column_lower_case(line.unit), "]");
    text = iop_column_key(text && *text == ' ' ? read_usual_sums(text, &line.sum) : text, "\n");
    if (!text)
        return NULL;
    size_t length = (size_t)(end - name);
    if (is_named(name, length, first_key) || is_named(name, length, "start_time"))
        return NULL;
    line.counter = iop_lustre_counter_named(name, length, self->owner.role);
    return count_line(self, name, length, &line, &told_later) == 0 ? text : NULL;
}

void iop_lustre_stats_read_on(struct iop_lustre_stats *self, struct iop_lines *source) {
    if (!source || !self->owner.device)
        return;
    struct iop_lines_ahead ahead = iop_lines_ahead(source);
    size_t count = 0;
    for (const char *next = NULL;
         ahead.next < ahead.end && (next = take_usual_line(self, ahead.next)); count++)
        ahead.next = next;
    iop_lines_pass(source, ahead.next, count);
}

int iop_lustre_stats_parse(struct iop_lustre_stats *self, struct iop_line *line,
                           struct iop_error *err) {
    char *rest = line->text;
    const char *name = iop_next_word(&rest);
    int rc = 0;
    self->reading.unsure |= line->unterminated;
    if (strcmp(name, "start_time") == 0) {
        self->reading.epoch = strstr(rest, "secs.") ? iop_lustre_nanoseconds(rest) : 0;
        self->is_timed = true;
    } else if (strcmp(name, "elapsed_time") != 0) {
        rc = take_counter(self, name, rest, err);
    }
    self->is_damaged |= rc != 0;
    if (rc == 0)
        iop_lustre_stats_read_on(self, line->source);
    return rc;
}

static uint64_t times_of(uint64_t counters) {
    uint64_t transfers = counters & (IOP_BIT(IOP_READ_BYTES) | IOP_BIT(IOP_WRITE_BYTES));
    return transfers << IOP_READ_TIME | (counters & IOP_OPERATIONS) << IOP_TIME_OF(0) |
           (counters & IOP_META_COUNTERS ? IOP_BIT(IOP_META_TIME) : 0);
}

/* A buffered write into a page that is already dirty is in "write", but not in "write_bytes". No
 * line has the bytes of mapped files. A "create" is counted as a "mknod" too, except on kernels
 * so old that "create" is the larger. */
static void finish_mount(const struct iop_lustre_stats *self, struct iop_reading *reading) {
    struct iop_counters *counters = &reading->counters;
    uint64_t sized = counters->value[IOP_WRITE_OPS], writes = IOP_MAX(sized, self->writes);
    const struct iop_name *fs = reading->fs;
    iop_counters_set(counters, IOP_WRITE_OPS, writes);
    iop_counters_set(counters, IOP_CREATE, IOP_MAX(counters->value[IOP_CREATE], self->creates));
    iop_counters_set(counters, IOP_AUX_UNSIZED, writes - sized + self->mapped);
    iop_counters_set(counters, IOP_AUX_MEANING, REDEFINED);
    iop_counters_set(counters, IOP_AUX_MOUNTED, fs ? iop_hash(fs->text, fs->length) : 0);
    if (reading->epoch && reading->time != IOP_NO_TIME)
        reading->age = IOP_MAX(1, reading->time - (iop_time)(reading->epoch / 1000));
}

/* Lustre leaves out what has no samples. So a damaged text, where that would be a guess, gives
 * nothing. */
bool iop_lustre_stats_close(struct iop_lustre_stats *self, bool is_live,
                            struct iop_reading *reading) {
    const struct iop_counters *found = &self->reading.counters;
    bool is_good = self->is_open && !self->is_damaged &&
                   (self->owner.device || found->present || self->creates);
    self->is_open = false;
    if (!is_good)
        return false;
    uint64_t counters = iop_lustre_counters_of(self->owner.role) | found->present;
    if (self->is_timed)
        counters = (counters | times_of(counters)) & ~times_of(self->untimed);
    iop_lustre_reading_init(&self->owner, reading);
    reading->time = self->reading.time;
    reading->epoch = self->reading.epoch;
    reading->unsure = self->reading.unsure;
    IOP_EACH_BIT (i, counters)
        iop_counters_set(&reading->counters, i, iop_counters_get(found, i, 0));
    if (self->owner.role == IOP_LUSTRE_CLIENT)
        finish_mount(self, reading);
    if (!is_live)
        iop_counters_set(&reading->counters, IOP_AUX_UNCUT, OF_ONE_LINE);
    return true;
}
