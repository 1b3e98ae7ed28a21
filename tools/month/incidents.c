#include "tools/month/incidents.h"

#include "runtime/base/calendar.h"
#include "runtime/output/incident_labels.h"

#include <stdio.h>

enum { LISTED = 20 };

struct costed_incident {
    const struct iop_incident *incident;
    struct iop_incident_cost cost; /* without incidents if the account had no part */
};

static bool is_shown(const struct iop_month *month, const char *account) {
    return !month->account || iop_compare_text(account, month->account) == 0;
}

static void note_certainty(struct iop_incident_cost *cost, const char *certainty) {
    bool is_lower_bound = iop_compare_text(certainty, IOP_LOWER_BOUND) == 0;
    cost->is_lower_bound |= is_lower_bound;
    cost->is_estimate |= !is_lower_bound && iop_compare_text(certainty, IOP_MEASURED) != 0;
}

/* The first that may be named, or NULL. */
static const struct iop_culprit *main_culprit(const struct iop_month *month,
                                              const struct iop_incident *incident) {
    const struct iop_culprit *culprits = incident->culprits.items;
    for (size_t i = 0; i < incident->culprits.count; i++)
        if (is_shown(month, culprits[i].account))
            return &culprits[i];
    return NULL;
}

static struct iop_incident_cost cost_of(const struct iop_month *month,
                                        const struct iop_incident *incident) {
    const struct iop_affected_job *jobs = incident->affected.items;
    double none = isnan(incident->lost_node_hours) ? (double)NAN : 0;
    struct iop_incident_cost cost = { 1, none, none, NAN, false, false };
    for (size_t i = 0; i < incident->affected.count; i++) {
        if (!is_shown(month, jobs[i].account))
            continue;
        double hours = jobs[i].lost_seconds / 3600;
        cost.jobs++;
        cost.node_hours = iop_add_known(cost.node_hours, hours * iop_count_as_real(jobs[i].nodes));
        cost.gpu_hours = iop_add_known(cost.gpu_hours, hours * iop_count_as_real(jobs[i].gpus));
        note_certainty(&cost, jobs[i].certainty);
        cost.is_lower_bound |= jobs[i].nodes == IOP_NO_COUNT;
    }
    if (month->account) {
        cost.incidents = cost.jobs > 0 || main_culprit(month, incident);
        return cost;
    }
    cost = (struct iop_incident_cost){
        1, cost.jobs, incident->lost_node_hours, incident->lost_gpu_hours, false, false
    };
    if (!isnan(cost.node_hours))
        note_certainty(&cost, incident->certainty);
    return cost;
}

/* An incident of unknown cost makes the sum a lower bound. */
static void add_cost(struct iop_incident_cost *sum, const struct iop_incident_cost *more) {
    if (more->incidents == 0)
        return;
    sum->incidents += more->incidents;
    sum->jobs = iop_add_known(sum->jobs, more->jobs);
    sum->node_hours = iop_add_known(sum->node_hours, more->node_hours);
    sum->gpu_hours = iop_add_known(sum->gpu_hours, more->gpu_hours);
    sum->is_estimate |= more->is_estimate;
    sum->is_lower_bound |= more->is_lower_bound || isnan(more->node_hours);
}

static const struct iop_incident_cost no_cost = { 0, NAN, NAN, NAN, false, false };

struct iop_incident_cost iop_month_cost(const struct iop_month *month) {
    struct iop_incident_cost sum = no_cost;
    IOP_EACH (record, month->incidents) {
        struct iop_incident_cost cost = cost_of(month, record->incident);
        add_cost(&sum, &cost);
    }
    return sum;
}

struct iop_label iop_hours_lost_label(const struct iop_incident_cost *cost, double hours) {
    struct iop_label label;
    char *text = iop_cost_label(
        &(struct iop_incident){ .lost_node_hours = hours,
                                .certainty = cost->is_estimate      ? IOP_ESTIMATE
                                             : cost->is_lower_bound ? IOP_LOWER_BOUND
                                                                    : IOP_MEASURED });
    snprintf(label.text, sizeof label.text, "%s", text ? text : "–");
    free(text);
    return label;
}

static int compare_by_cost(const void *a, const void *b) {
    const struct costed_incident *x = a, *y = b;
    int order = IOP_COMPARE(fmax(y->cost.node_hours, -1), fmax(x->cost.node_hours, -1));
    order = order ? order : IOP_COMPARE(x->incident->start, y->incident->start);
    return order ? order : iop_compare_text(x->incident->fs, y->incident->fs);
}

/* The caller frees it. */
static char *name_cause(const struct iop_month *month, const struct iop_incident *incident) {
    const struct iop_culprit *culprit = main_culprit(month, incident);
    struct iop_buffer text = { 0 };
    if (!culprit)
        return iop_strdup(incident->culprits.count ? "load that was not traced to this account"
                                                   : "no job's load");
    char *who = iop_culprit_label(culprit);
    iop_buffer_puts(&text, who);
    free(who);
    if (culprit->account && !month->account)
        iop_buffer_printf(&text, " of %s", culprit->account);
    if (incident->culprits.count > 1)
        iop_buffer_printf(&text, " and %zu more", incident->culprits.count - 1);
    return iop_buffer_text(&text);
}

static void add_cost_cells(struct iop_doc_table *table, const struct iop_incident_cost *cost,
                           bool has_gpus) {
    const double hours[] = { cost->node_hours, cost->gpu_hours };
    iop_doc_add_number(table, IOP_UNIT_COUNT, cost->jobs, false);
    for (size_t i = 0; i < 1U + has_gpus; i++)
        iop_doc_add(table, (struct iop_doc_cell){
                               .text = iop_hours_lost_label(cost, hours[i]).text,
                               .hover = iop_exact_label(IOP_UNIT_COUNT, hours[i]).text });
}

static void add_sum(struct iop_doc_table *table, const char *title,
                    const struct iop_incident_cost *cost, bool has_gpus) {
    iop_doc_add(table, (struct iop_doc_cell){ IOP_DOC_HEADING, .text = title });
    for (size_t i = 0; i < 3; i++)
        iop_doc_add_text(table, "");
    add_cost_cells(table, cost, has_gpus);
}

void iop_write_month_incidents(const struct iop_document *doc, const struct iop_month *month) {
    struct iop_incident_cost all = iop_month_cost(month), rest = no_cost;
    IOP_VECTOR(struct costed_incident) list = { 0 };
    bool has_gpus = all.gpu_hours > 0;
    IOP_EACH (record, month->incidents) {
        struct costed_incident one = { record->incident, cost_of(month, record->incident) };
        if (one.cost.incidents > 0)
            *IOP_PUSH(list) = one;
    }
    IOP_SORT(list, compare_by_cost);
    struct iop_doc_table *table = iop_doc_table_create(
        (const char *[]){ "Began", "File system", ">Lasted", "Caused by", ">Jobs delayed",
                          ">Node-hours lost", has_gpus ? ">GPU-hours lost" : NULL, NULL });
    IOP_EACH (one, list) {
        const struct iop_incident *incident = one->incident;
        if (one >= list.item + LISTED) {
            add_cost(&rest, &one->cost);
            continue;
        }
        char *cause = name_cause(month, incident);
        iop_doc_add(
            table, (struct iop_doc_cell){ .text = iop_utc_label(incident->start, "%b %-d, %R").text,
                                          .hover = incident->id });
        iop_doc_add_text(table, incident->fs);
        iop_doc_add_number(table, IOP_UNIT_SECONDS,
                           incident->end == IOP_NO_TIME
                               ? (double)NAN
                               : iop_seconds(incident->end - incident->start),
                           !incident->final);
        iop_doc_add_text(table, cause);
        add_cost_cells(table, &one->cost, has_gpus);
        free(cause);
    }
    char *more = iop_format("%zu more", rest.incidents);
    if (rest.incidents > 0)
        add_sum(table, more, &rest, has_gpus);
    if (all.incidents > 0)
        add_sum(table, "All", &all, has_gpus);
    iop_doc_section(doc, "Incidents",
                    all.incidents == 0
                        ? NULL
                        : "Times at which a file system was overloaded or slow, the costliest "
                          "first. A job that computes while it waits loses less than is shown.");
    if (all.incidents == 0)
        iop_doc_paragraph(doc, month->account ? "No stored incident of this month involved the "
                                                "account's jobs."
                                              : "No incident of this month is stored.");
    iop_doc_write_table(doc, table);
    iop_doc_section_end(doc);
    free(more);
    free(list.item);
}
