/* The contract between plugins and their host.
 *
 * A plugin is a const descriptor. For each instance the host allocates `size` zeroed bytes, fills
 * in the options and passes them to every callback as `self`. Plugins meet only through records.
 * Callbacks that can fail return -1 and fill *err; the host adds the place, and prints. */
#ifndef IOP_RUNTIME_PLUGIN_PLUGIN_H
#define IOP_RUNTIME_PLUGIN_PLUGIN_H

#include "runtime/plugin/option.h"
#include "runtime/plugin/state.h"
#include "runtime/util/names.h"
#include "schemas/record.h"

enum { IOP_PLUGIN_ABI = 1 };

struct iop_plugin {
    unsigned abi;
    const char *name; /* also its section in the configuration */
    const char *summary;
    const struct iop_option *options; /* may be NULL */
    size_t size;
    void (*release)(void *self); /* frees what the instance holds; may be NULL */
};

/* Producers turn lines of text into readings or jobs. The host does the reading, so that one
 * parser serves the agent and replay. An instance sees one file, or one live read. */

struct iop_line {
    char *text; /* ends with a NUL in place of the line end, and may be changed */
    size_t length;
    bool unterminated; /* the last line, without a line end: it may have been cut short */
};

struct iop_producer_host {
    struct iop_names *names;
    struct iop_output out;
};

/* What the agent reads at each tick. */
struct iop_live_source {
    char path[4096];
    const char *const *arguments; /* if set, `path` is a program, and this its argv from [1] on */
    const char *request;          /* that program's standard input */
};

struct iop_producer {
    struct iop_plugin plugin;
    /* IOP_READING, at most one a line; IOP_JOB; or IOP_SAMPLE, for samples with jobs among them. */
    enum iop_record_type yields;
    /* Whether a line near the top of a file marks it as this format. */
    bool (*recognise)(const char *line);
    /* A failure skips the line. */
    int (*parse)(void *self, const struct iop_producer_host *host, struct iop_line *line,
                 struct iop_error *err);
    /* After the last line: fails if the file lacks what a replay needs. May be NULL. */
    int (*check)(const void *self, struct iop_error *err);
    /* Fails if the source is not on this node. NULL if it cannot be read live. */
    int (*locate)(void *self, const char *root, struct iop_live_source *source,
                  struct iop_error *err);
};

/* Processors turn records into further records. They do no I/O and never read a clock, so their
 * results are a function of their input. An instance sees one stream of one partition. */

struct iop_processor_host {
    struct iop_output out;
    bool is_replay;    /* the input is complete, so waiting for a reporter always ends */
    uint64_t position; /* rises with the input's offset */
    iop_time arrival;  /* when the broker took the present record; unset in a replay */
    bool detail;       /* whether anyone reads the large fields of results */
};

struct iop_processor {
    struct iop_plugin plugin;
    uint64_t takes, gives; /* masks of record types */
    void (*process)(void *self, const struct iop_processor_host *host,
                    const struct iop_record *record);
    /* Saves the instance, or loads a new one. */
    void (*persist)(void *self, struct iop_state *state);
    unsigned state_version;
};

/* Steps a result's revision. Of two results with one identity, the higher revision wins. */
static inline uint64_t iop_next_revision(const struct iop_processor_host *host,
                                         uint64_t *revision) {
    *revision = *revision < host->position ? host->position : *revision + 1;
    return *revision;
}

/* Sinks take results out of iopulse. */

/* Where to go on reading one partition of the results. */
struct iop_position {
    const char *topic;
    int32_t partition;
    int64_t offset;
    iop_time latest; /* when the last message before it reached the broker */
};

struct iop_sink_host {
    /* What the user asked to see. A sink that keeps results takes all that it can instead. */
    uint64_t types;
    bool detail;
    iop_time min_duration; /* of the jobs whose profiles are shown */
};

struct iop_sink_needs {
    uint64_t types;
    bool detail;
};

/* A sink is used when its option `path` is set. */
struct iop_sink {
    struct iop_plugin plugin;
    bool takes_input; /* the live samples and jobs, rather than results */
    int (*open)(void *self, const struct iop_sink_host *host, struct iop_sink_needs *needs,
                struct iop_error *err);
    int (*write)(void *self, const struct iop_record *record, struct iop_error *err);
    /* Makes all that was written durable. After any failure the host releases the instance, and
     * gives a new one all that came since the last commit. */
    int (*commit)(void *self, const struct iop_position *positions, size_t count,
                  struct iop_error *err);
    /* Sets the position that was committed, if there is one. If NULL, Kafka keeps the positions. */
    int (*resume)(void *self, struct iop_position *position, struct iop_error *err);
};

/* A program's plugins. Each list ends with NULL. Processors run in the order given. */
struct iop_plugins {
    const struct iop_producer *const *producers;
    const struct iop_processor *const *processors;
    const struct iop_sink *const *sinks;
};

#endif
