#include "tools/simulate/settings.h"

#include "runtime/base/scan.h"
#include "runtime/base/units.h"

#include <ctype.h>
#include <math.h>
#include <stdio.h>

enum { LONGEST_LIST = 32, MOST_COMBINATIONS = 1000 };

struct quantity {
    bool is_rate;
    double least, most;
    const char *example;
};

static const struct quantity link_rate = { true, 0x1p13, 0x1p43, "10Gbit or 850MiB/s" },
                             storage_rate = { true, 0x1p13, 0x1p50, "66GiB/s" },
                             buffer_size = { false, 0, 0x1p50, "16GiB, or 0 for none" },
                             request_size = { false, 0x1p9, 0x1p40, "4MiB" };

struct values {
    double item[LONGEST_LIST];
    size_t count;
};

static bool cut_ending(char *text, const char *ending) {
    size_t length = strlen(text), cut = strlen(ending);
    if (length < cut || strcmp(text + length - cut, ending) != 0)
        return false;
    text[length - cut] = '\0';
    return true;
}

/* Links are sold in bits and disks in bytes, so a rate must say which it is in. */
static int parse_value(const struct quantity *kind, const char *text, double *value,
                       struct iop_error *err) {
    const char *noun = kind->is_rate ? "rate" : "size";
    char word[64];
    uint64_t bytes = 0;
    *value = 0;
    if (kind->least == 0 && (strcmp(text, "0") == 0 || strcmp(text, "none") == 0))
        return 0;
    snprintf(word, sizeof word, "%s", text);
    if (cut_ending(word, "bps"))
        memcpy(word + strlen(word), "bit", sizeof "bit");
    bool is_per_second = cut_ending(word, "/s"), is_bits = strcasestr(word, "bit") != NULL;
    if (strlen(text) >= sizeof word || iop_parse_size(word, &bytes, err) != 0 ||
        (!kind->is_rate && (is_per_second || is_bits)))
        return iop_fail(err, "expected a %s such as %s, got \"%.80s\"", noun, kind->example, text);
    char last = word[strlen(word) - 1];
    if (bytes > 0 && !isalpha((unsigned char)last))
        return iop_fail(err, "\"%s\" has no unit; expected a %s such as %s", text, noun,
                        kind->example);
    if (bytes > 0 && kind->is_rate && !is_bits && last != 'B')
        return iop_fail(err, "\"%s\" could be bits or bytes; expected a rate such as %s", text,
                        kind->example);
    *value = (double)bytes;
    struct iop_label (*label)(double) = kind->is_rate ? iop_rate_label : iop_size_label;
    if (*value < kind->least || *value > kind->most)
        return iop_fail(err, "expected a %s from %s to %s, got \"%s\"", noun,
                        label(kind->least).text, label(kind->most).text, text);
    return 0;
}

static int compare_values(const void *a, const void *b) {
    return IOP_COMPARE(*(const double *)a, *(const double *)b);
}

static int add_value(struct values *values, double value, struct iop_error *err) {
    for (size_t i = 0; i < values->count; i++)
        if (values->item[i] == value)
            return 0;
    if (values->count == LONGEST_LIST)
        return iop_fail(err, "expected at most %d values", LONGEST_LIST);
    values->item[values->count++] = value;
    return 0;
}

/* In rising order, each once. */
static int parse_list(const struct quantity *kind, const char *text, struct values *values,
                      struct iop_error *err) {
    char *copy = iop_strdup(text), *rest = copy;
    int rc = 0;
    values->count = 0;
    for (char *word = NULL; rc == 0 && (word = strsep(&rest, ","));) {
        double value = 0;
        while (cut_ending(word, " "))
            ;
        rc = parse_value(kind, iop_skip_blanks(word), &value, err);
        rc = rc ? rc : add_value(values, value, err);
    }
    free(copy);
    IOP_SORT(*values, compare_values);
    return rc;
}

#define CHECK_ONE(kind)                                                \
    static int check_##kind(const char *text, struct iop_error *err) { \
        return parse_value(&(kind), text, &(double){ 0 }, err);        \
    }
#define CHECK_LIST(kind)                                                  \
    static int check_##kind##s(const char *text, struct iop_error *err) { \
        return parse_list(&(kind), text, &(struct values){ 0 }, err);     \
    }
CHECK_ONE(link_rate)
CHECK_ONE(storage_rate)
CHECK_ONE(buffer_size)
CHECK_ONE(request_size)
CHECK_LIST(link_rate)
CHECK_LIST(storage_rate)
CHECK_LIST(buffer_size)

static const char *const fit_sources[] = { "either", "archive", "probes", NULL };

#define OPTION(member, kind) IOP_OPTION(iop_model_settings, member, kind)

const struct iop_option iop_model_options[] = {
    { OPTION(link, TEXT), .fallback = "10Gbit", .check = check_link_rate,
      .help = "Today's link from each I/O node to the storage, in each direction." },
    { OPTION(read_link, TEXT), .check = check_link_rate,
      .help = "Today's link rate for reads, if it differs from `link`." },
    { OPTION(write_link, TEXT), .check = check_link_rate,
      .help = "Today's link rate for writes, if it differs from `link`." },
    { OPTION(storage, TEXT), .fallback = "66GiB/s", .check = check_storage_rate,
      .help = "Today's bandwidth of the storage, which all nodes' reads and writes share." },
    { OPTION(read_storage, TEXT), .check = check_storage_rate,
      .help = "Today's storage bandwidth for reads, if it differs from `storage`." },
    { OPTION(write_storage, TEXT), .check = check_storage_rate,
      .help = "Today's storage bandwidth for writes, if it differs from `storage`." },
    { OPTION(compute_nodes, COUNT), .fallback = "128", .min = 1, .max = 1000000,
      .help = "How many compute nodes feed each I/O node." },
    { OPTION(internal_link, TEXT), .fallback = "850MiB/s", .check = check_link_rate,
      .help = "The link from each compute node to its I/O node." },
    { OPTION(page_pool, TEXT), .fallback = "1GiB", .check = check_buffer_size,
      .help = "Each I/O node's write-back cache." },
    { OPTION(max_request, TEXT), .fallback = "4MiB", .check = check_request_size,
      .help = "The largest request; larger ones are split. All requests have this size if the "
              "source does not count them." },
    { OPTION(new_link, TEXT), .check = check_link_rates,
      .help = "The changed machine's link. Several, with commas between, are all tried." },
    { OPTION(new_storage, TEXT), .check = check_storage_rates,
      .help = "The changed machine's storage bandwidth, or several." },
    { OPTION(burst_buffer, TEXT), .check = check_buffer_sizes,
      .help = "The burst buffer that each I/O node gets, or several; 0 is none." },
    { OPTION(buffer_rate, TEXT), .fallback = "850MiB/s", .check = check_link_rates,
      .help = "How fast a burst buffer is filled, or several rates." },
    { OPTION(growth, REAL), .fallback = "1",
      .help = "The factor by which the jobs' bytes and requests grow on the changed machine." },
    { OPTION(max_slowdown, REAL), .fallback = "1.1",
      .help =
          "A machine is good enough if no job runs more than this many times as long as today." },
    { OPTION(exceptions, AMOUNT), .fallback = "0%",
      .help = "The share of jobs that may be slowed by more than max_slowdown." },
    { OPTION(link_price, REAL), .help = "The price of 1 Gbit/s of one node's link." },
    { OPTION(buffer_price, REAL), .help = "The price of 1 GiB of one node's burst buffer." },
    { OPTION(storage_price, REAL), .help = "The price of 1 GiB/s of storage bandwidth." },
    { OPTION(fit, FLAG),
      .help = "Find today's link and storage rates, apart from those on the command line." },
    { OPTION(fit_from, CHOICE), .choices = fit_sources, .fallback = "either",
      .help = "Whether --fit uses probes or the logged load (archive). With either, it uses probes "
              "if there are any." },
    { OPTION(top, COUNT), .fallback = "10", .min = 1, .max = 100000,
      .help = "How many jobs to list of the worst-hit, and of those that gain the most." },
    { OPTION(min_duration, DURATION), .fallback = "0",
      .help = "Leave shorter jobs out of the results. Their I/O stays in the model." },
    { OPTION(records, TEXT),
      .help = "The types to print, of simulation, simulation_summary, simulation_verification and "
              "simulation_fit, with commas between." },
    { OPTION(out, TEXT), .help = "A report's folder, to write the page simulation.html to." },
    { OPTION(html, FLAG), .help = "Print the HTML page in place of the results." },
    { 0 },
};

/* Of a text that has been checked. Without one, `usual`. */
static struct values values_of(const struct quantity *kind, const char *text, double usual) {
    struct values values = { { usual }, 1 };
    if (text)
        parse_list(kind, text, &values, &(struct iop_error){ "" });
    return values;
}

static double value_of(const struct quantity *kind, const char *text, const char *otherwise) {
    return values_of(kind, text ? text : otherwise, 0).item[0];
}

/* Whether the command line gives one direction's rate. A flag for both overrides a file's. */
static bool settle_rate(const struct iop_config *config, const char *both, const char *one,
                        const char **text) {
    if (iop_config_is_on_command_line(config, "simulate", one))
        return true;
    if (!iop_config_is_on_command_line(config, "simulate", both))
        return false;
    *text = NULL;
    return true;
}

int iop_model_settings_read(struct iop_model_settings *settings, const struct iop_config *config,
                            struct iop_error *err) {
    *settings = (struct iop_model_settings){ 0 };
    iop_config_fill(config, "simulate", settings);
    bool *link = settings->keeps_link, *storage = settings->keeps_storage;
    link[IOP_READ] = settle_rate(config, "link", "read_link", &settings->read_link);
    link[IOP_WRITE] = settle_rate(config, "link", "write_link", &settings->write_link);
    storage[IOP_READ] = settle_rate(config, "storage", "read_storage", &settings->read_storage);
    storage[IOP_WRITE] = settle_rate(config, "storage", "write_storage", &settings->write_storage);
    settings->fit |= iop_config_is_on_command_line(config, "simulate", "fit_from");
    if (settings->growth < 0.001 || settings->growth > 1000)
        return iop_fail(err, "--growth: expected a factor from 0.001 to 1000, such as 1.5");
    if (settings->exceptions >= 1)
        return iop_fail(err, "--exceptions: expected a share below 100%%, such as 2%%");
    struct iop_model_changes changes = iop_model_changes(settings);
    free(changes.item);
    if (changes.count > MOST_COMBINATIONS)
        return iop_fail(err, "the lists make %zu combinations; expected at most %d", changes.count,
                        MOST_COMBINATIONS);
    return 0;
}

double iop_model_max_request(const struct iop_model_settings *settings) {
    return value_of(&request_size, settings->max_request, NULL);
}

struct iop_model_machine iop_model_today(const struct iop_model_settings *settings) {
    return (struct iop_model_machine){
        .compute_nodes = (double)settings->compute_nodes,
        .internal_link = value_of(&link_rate, settings->internal_link, NULL),
        .page_pool = value_of(&buffer_size, settings->page_pool, NULL),
        .link = { value_of(&link_rate, settings->read_link, settings->link),
                  value_of(&link_rate, settings->write_link, settings->link) },
        .storage = { value_of(&storage_rate, settings->read_storage, settings->storage),
                     value_of(&storage_rate, settings->write_storage, settings->storage) },
    };
}

bool iop_model_has_changes(const struct iop_model_settings *settings) {
    return settings->new_link || settings->new_storage || settings->burst_buffer ||
           settings->growth != 1;
}

static void add_buffers(struct iop_model_changes *changes, struct iop_model_change change,
                        const struct iop_model_settings *settings) {
    struct values sizes = values_of(&buffer_size, settings->burst_buffer, 0),
                  rates = values_of(&link_rate, settings->buffer_rate, 0);
    for (size_t size = 0; size < sizes.count; size++) {
        change.burst_buffer = sizes.item[size];
        for (size_t rate = 0; rate < (change.burst_buffer > 0 ? rates.count : 1); rate++) {
            change.buffer_rate = change.burst_buffer > 0 ? rates.item[rate] : (double)NAN;
            *IOP_PUSH(*changes) = change;
        }
    }
}

struct iop_model_changes iop_model_changes(const struct iop_model_settings *settings) {
    struct iop_model_changes changes = { 0 };
    struct values links = values_of(&link_rate, settings->new_link, NAN),
                  storages = values_of(&storage_rate, settings->new_storage, NAN);
    IOP_EACH (link, links)
        IOP_EACH (storage, storages)
            add_buffers(&changes,
                        (struct iop_model_change){
                            .link = *link, .storage = *storage, .growth = settings->growth },
                        settings);
    return changes;
}

struct iop_model_machine iop_model_changed(const struct iop_model_machine *today,
                                           const struct iop_model_change *change) {
    struct iop_model_machine machine = *today;
    if (!isnan(change->link))
        machine.link[IOP_READ] = machine.link[IOP_WRITE] = change->link;
    if (!isnan(change->storage))
        machine.storage[IOP_READ] = machine.storage[IOP_WRITE] = change->storage;
    machine.burst_buffer = change->burst_buffer;
    machine.buffer_rate = change->burst_buffer > 0 ? change->buffer_rate : 0;
    return machine;
}
