/* The contract between plugins and their host.
 *
 * A plugin is a const descriptor. For each instance the host allocates `size` zeroed bytes, fills
 * in the options and passes them to every callback as `self`. Plugins meet only through records.
 * Callbacks that can fail return -1 and fill *err; the host adds the place, and prints. */
#ifndef IOP_RUNTIME_PLUGIN_CONTRACT_H
#define IOP_RUNTIME_PLUGIN_CONTRACT_H

#include "runtime/base/names.h"
#include "runtime/config/config.h"
#include "runtime/plugin/read_plan.h"
#include "runtime/plugin/run_table.h"
#include "runtime/plugin/state.h"
#include "runtime/system/line_reader.h"
#include "schemas/records/record.h"

#include <sys/types.h>

struct iop_plugin {
    const char *name; /* also its section in the configuration */
    const char *summary;
    const struct iop_option *options; /* may be NULL */
    const char *borrows; /* another plugin's section, whose struct this one's begins with */
    size_t size;
    void (*release)(void *self); /* frees what the instance holds; may be NULL */
    /* Shows a new instance its descriptor, where callbacks serve several. May be NULL. */
    void (*prepare)(void *self, const struct iop_plugin *plugin);
};

/* A plugin's instance, with its options filled in unless `config` is NULL. */
void *iop_instance_create(const struct iop_plugin *plugin, const struct iop_config *config);
void iop_instance_destroy(const struct iop_plugin *plugin, void *self);

/* Producers turn lines of text into readings, gauges or jobs. The host does the reading, so that
 * one parser serves the agent and replay. An instance sees one file, one snapshot in a file, or one
 * live read; each of these can be made of several parts. */

/* Returns whether it wants the next line too. */
typedef bool (*iop_line_visitor)(void *context, struct iop_line *line);

/* What `parse` may return in place of -1, for a file. */
enum {
    /* The line is sound, but cannot be read rightly without more from the user. A result that lacks
     * it would be wrong, so the file is refused. */
    IOP_UNCLEAR = -2,
    IOP_UNREADABLE = -3, /* nothing more can be made of the file, and it may never end */
};

struct iop_producer_host {
    struct iop_names *names;
    /* Fills in the time, and a client's node, where it knows them. In a live read, a progress with
     * a file system says that this is there, even if it turns out that it cannot be read, and a
     * sample has what happened on this node since the last good read. */
    struct iop_output out;
    /* Of the part at hand: a file, the name in a "==> NAME <==" line, or a step's label. */
    const char *path;
    uint64_t inode; /* of that file in a live read, or 0 */
    bool is_live;
    bool only_shows; /* nothing is computed, so a probe may lack its file system */
    bool is_cut;     /* for `finish`: the text broke off, or its last line had no end */
    /* Only in a live read: this node, and the instance that plans the reads and outlasts them. */
    const struct iop_name *node;
    void *planner;
    /* Only in a file, and else NULL: shows the lines after the one at hand, which come again. */
    void (*look_ahead)(void *file, iop_line_visitor visit, void *context);
    void *file;
};

/* How a producer is read live. The agent keeps one more instance for these callbacks. */
struct iop_live_source {
    /* Fails if the source is not on this node. */
    int (*locate)(void *self, const char *root, struct iop_error *err);
    /* Before each read. It runs on the agent's loop, so it does no I/O. */
    void (*plan)(void *self, struct iop_plan *plan);
    /* The kind of mount, of runtime/hpc/mounts.h, whose I/O on this node it counts; or NULL. */
    const char *counts;
    /* Whether it counts each job's I/O on mounts of all kinds. The client samples of the other
     * sources would then repeat it, and are dropped. May be NULL. */
    bool (*supersedes)(const void *self);
    bool on_request;    /* never read unless agent.source names it */
    bool may_appear;    /* `locate` looks only at proc and sys, and is tried again at each tick */
    bool at_boundaries; /* read once more when a hook tells of a job's start or end */
    bool omits_targets; /* one that a read lacks may still be mounted, and keeps its counters */
    bool backs_off;     /* reading costs the node something, so a slow read delays the next */
};

/* A kind of file that is not text, and the program that prints it as the producer's text, or
 * else the functions that do. */
struct iop_binary_form {
    const char *name; /* such as "a binary Darshan log" */
    bool (*recognise)(const char *head, size_t size);
    const char *program, *flag;                             /* the file's path follows them */
    void *(*open)(const char *path, struct iop_error *err); /* NULL on failure */
    /* Sets *block to more text and returns its size: 0 at the end, or -1. */
    ssize_t (*read)(void *source, const void **block, struct iop_error *err);
    void (*close)(void *source);
    /* If set, the file is first read by the other producer that recognises it, and in this form too
     * if the head of that one's text has these words. */
    const char *announced_by;
};

struct iop_producer {
    struct iop_plugin plugin;
    /* IOP_READING, for readings and gauges; IOP_JOB; IOP_PROBE; IOP_ACCESS, with their job;
     * IOP_DARSHAN_LOG, or probes in its place; or IOP_SAMPLE, for anything, to be sorted. */
    enum iop_record_type yields;
    /* Its files are copies of live files, which a stamp line or their name must date. */
    bool saves_snapshots;
    /* A file's lines may have any length. A long one comes in pieces, which are `unterminated`. */
    bool takes_pieces;
    /* Other programs may have printed much before it, so it is looked for further down. */
    bool follows_noise;
    /* A job table of this format that has a running job has it each time, until it tells its end.
     */
    bool repeats_running_jobs;
    /* Whether a line near the top of a file marks it as this format. The instance has its options
     * and nothing else. NULL if the producer reads no files. */
    bool (*recognise)(const void *self, const char *line);
    /* Before the first line of each part, even an empty one. May be NULL. */
    void (*begin)(void *self, const struct iop_producer_host *host);
    /* A failure skips the line. */
    int (*parse)(void *self, const struct iop_producer_host *host, struct iop_line *line,
                 struct iop_error *err);
    /* After the last line, unless a live read failed: gives what was kept back. A failure is
     * reported like that of a line. May be NULL. */
    int (*finish)(void *self, const struct iop_producer_host *host, struct iop_error *err);
    /* After that, in a file of many snapshots: readies the instance for the next one, for which it
     * may keep what it has learnt of the text. If it is NULL, each gets a new instance. */
    void (*restart)(void *self);
    /* At the end: fails if the file lacks what a replay needs. May be NULL. */
    int (*check)(const void *self, struct iop_error *err);
    struct iop_live_source live;          /* zeroed if it cannot be read live */
    const struct iop_binary_form *binary; /* may be NULL */
    /* A short cut for a replay of files that are no snapshots; may be NULL. If the next line is one
     * of which `parse` would make just one reading, with time, node and file system, it may pass
     * over that line and return the reading, which lasts until the next call. Else it returns NULL
     * and leaves the line. */
    const struct iop_reading *(*take_usual)(void *self, struct iop_lines *lines);
};

/* Processors turn records into further records. They do no I/O and never read a clock, so their
 * results are a function of their input. An instance sees one stream of one partition. */

struct iop_processor_host {
    struct iop_output out;
    bool is_replay;    /* the input is complete, so waiting for a reporter always ends */
    bool is_cut_off;   /* live input is being ended where it stands, and may go on later */
    uint64_t position; /* rises with the input's offset */
    iop_time arrival;  /* when the broker took the present record; unset in a replay */
    int32_t partition; /* of the input; 0 without Kafka */
    bool detail;       /* whether anyone reads the large fields of results */
    bool interim; /* whether a processor follows running jobs' profiles, even if nobody watches */
    const struct iop_config *config; /* for the settings of rules */
    const struct iop_run_table *runs;
};

/* What one of the next live messages is about. Nodes report in no order, so each look-up would wait
 * for memory, one after the other. Made for several messages beforehand, they wait together. */
struct iop_upcoming {
    const struct iop_name *reporter, *node, *fs;
    enum iop_side side;
    uint32_t slot, run_node; /* of its likely share, once `attribute` has seen it */
};

/* A rule that a processor raises alerts by. It takes only the settings that it has defaults for. */
struct iop_rule_kind {
    const char *name;
    const char *defaults; /* "severity=warning threshold=2000" */
    const char *summary;
};

#define IOP_RULE_KIND(...) (&(const struct iop_rule_kind){ __VA_ARGS__ })

struct iop_processor {
    struct iop_plugin plugin;
    uint64_t takes, gives; /* masks of record types */
    void (*process)(void *self, const struct iop_processor_host *host,
                    const struct iop_record *record);
    /* Takes the attributions in place of `process`, if `takes` has them. */
    void (*take_attribution)(void *self, const struct iop_processor_host *host,
                             const struct iop_attribution *attribution);
    /* Starts to load what it keeps of those into the cache, and changes nothing. May be NULL. */
    void (*prefetch)(const void *self, struct iop_upcoming *upcoming);
    /* Saves the instance, or loads a new one. */
    void (*persist)(void *self, struct iop_state *state);
    unsigned state_version, oldest_state; /* what it writes, and the oldest that it can read */
    uint64_t amends; /* of the types that it takes, those that go on only as it gives them */
    /* What else it takes under these settings; profiles then include interim ones. May be NULL. */
    uint64_t (*follows)(const struct iop_config *config);
    const struct iop_rule_kind *const *rules; /* ends with NULL; may be NULL */
    /* A replay runs the first such processor, and all after it, on a second thread. */
    bool on_second_thread;
    /* Only of the processor that keeps the table of runs, which the host shows to all. */
    const struct iop_run_table *(*runs)(void *self);
};

/* Steps a result's revision. Of two results with one identity, the higher revision wins. */
static inline uint64_t iop_next_revision(const struct iop_processor_host *host,
                                         uint64_t *revision) {
    *revision = *revision < host->position ? host->position : *revision + 1;
    return *revision;
}

/* A clock that is ahead must not make the other servers' gauges look old. */
static inline iop_time iop_time_of_gauge(const struct iop_processor_host *host,
                                         const struct iop_gauge *gauge) {
    iop_time time =
        host->is_replay || gauge->time < host->arrival + IOP_MINUTE ? gauge->time : host->arrival;
    return time > 1 ? time : 1;
}

/* Sinks take results out of iopulse. */

/* Where to go on reading one partition of the results. */
struct iop_position {
    const char *topic;
    int32_t partition;
    int64_t offset;
    iop_time latest; /* when the last message before it reached the broker */
};

/* As both the offset and the time of a position in the alerts: after all that is there now. */
#define IOP_PRESENT_END INT64_MAX

struct iop_sink_host {
    /* What the user asked to see. A sink that keeps results takes all that it can instead. */
    uint64_t types;
    bool detail;
    iop_time min_duration; /* of the jobs whose profiles are shown */
    bool is_ending;        /* someone waits for the end; this changes while the sink is open */
    /* So many bytes at the end of the sink's file came after the last commit that the host knows
     * of, so they may be of results that it gives again. */
    uint64_t unconfirmed;
    /* Where a sink of alerts can note what it has sent (runtime/notify/store.h), or NULL. */
    struct iop_notify_store *store;
};

struct iop_sink_needs {
    uint64_t types;
    bool detail;
};

/* What `write` and `commit` may return, beside 0 and -1. */
enum {
    IOP_SINK_FULL = 1, /* the record was taken, and more should wait until after a commit */
    /* The instance keeps what it has not delivered, and `commit` is soon called again. It fills
     * *err if the cause is a trouble. */
    IOP_SINK_LATER,
};

/* What a sink takes. With Kafka, this chooses the topic that feeds it. */
enum iop_sink_input {
    IOP_SINK_RESULTS, /* alerts among them */
    IOP_SINK_ALERTS,
    IOP_SINK_SAMPLES, /* the live samples and jobs */
};

/* Where a sink goes on after a restart. */
enum iop_sink_position {
    IOP_POSITION_KAFKA,  /* at the offsets that the host committed for it */
    IOP_POSITION_OWN,    /* it stores the position with its data, and has `resume` */
    IOP_POSITION_RECENT, /* it shows only the present, and has `recent`; no replay uses it */
};

struct iop_sink {
    struct iop_plugin plugin;
    /* The sink is used when this option, which says where the results go, is set. NULL is "path".
     */
    const char *destination;
    enum iop_sink_input input;
    enum iop_sink_position position;
    bool keeps_time; /* `commit` is called several times a second, even if nothing was written */
    int (*open)(void *self, const struct iop_sink_host *host, struct iop_sink_needs *needs,
                struct iop_error *err);
    int (*write)(void *self, const struct iop_record *record, struct iop_error *err);
    /* Makes all that was written durable. After any failure the host releases the instance, and
     * gives a new one all that came since the last commit. */
    int (*commit)(void *self, const struct iop_position *positions, size_t count,
                  struct iop_error *err);
    /* Sets the position that was committed, if there is one. */
    int (*resume)(void *self, struct iop_position *position, struct iop_error *err);
    /* With IOP_SINK_ALERTS: shows a new instance each alert before its position. May be NULL. */
    void (*recall)(void *self, const struct iop_alert *alert);
    /* How far back each start reads. */
    iop_time (*recent)(const void *self);
};

static inline const char *iop_sink_destination(const struct iop_sink *sink) {
    return sink->destination ? sink->destination : "path";
}

/* A program's plugins. Each list ends with NULL. Processors run in the order given. */
struct iop_plugins {
    const struct iop_producer *const *producers;
    const struct iop_processor *const *processors;
    const struct iop_sink *const *sinks;
};

#endif
