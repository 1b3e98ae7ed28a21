#include "processors/probe_context/servers.h"

#include "runtime/base/calendar.h"
#include "schemas/records/levels.h"

/* A level that has not been told again for so long is unknown. */
#define STALE_AFTER IOP_DAY
/* A target that stays away for so long has moved. */
#define SETTLED_AFTER (30 * IOP_DAY)
/* A gauge tells the load since the one before, so the first after a probe still speaks of it. */
#define LONGEST_LOAD_INTERVAL (2 * IOP_MINUTE)

enum { DATA, METADATA, ROLES };

struct iop_served_target {
    double fullness;
    iop_time filled; /* when that was told; 0 if never */
    const struct iop_name *server, *home;
    iop_time served; /* when `server` was told */
    iop_time tenure; /* its time at home, less its time away */
};

/* The gauges of one second, which ends at `time`, and how things stood after them. */
struct iop_servers_moment {
    iop_time time;
    struct iop_feature_range load[ROLES];
    double fullest, failed_over;
};

static void take_stock(struct iop_servers *servers) {
    if (servers->moments.count == 0)
        return;
    struct iop_servers_moment *moment = &servers->moments.item[servers->moments.count - 1];
    moment->fullest = moment->failed_over = NAN;
    IOP_EACH (target, servers->targets) {
        if (target->filled > 0 && target->filled > moment->time - STALE_AFTER)
            moment->fullest = fmax(moment->fullest, 100 * target->fullness);
        if (target->server && target->served > moment->time - STALE_AFTER)
            moment->failed_over = fmax(moment->failed_over, 0) + (target->server != target->home);
    }
}

static struct iop_servers_moment *moment_at(struct iop_servers *servers, iop_time time) {
    size_t at = servers->moments.count;
    time = iop_round_down(time - 1, IOP_SECOND) + IOP_SECOND;
    while (at > 0 && servers->moments.item[at - 1].time > time)
        at--;
    if (at > 0 && servers->moments.item[at - 1].time == time)
        return &servers->moments.item[at - 1];
    if (at == servers->moments.count)
        take_stock(servers);
    size_t later = servers->moments.count - at;
    struct iop_servers_moment *moment = &IOP_EXTEND(servers->moments, at + later + 1)[at];
    memmove(moment + 1, moment, later * sizeof *moment);
    *moment = (struct iop_servers_moment){ .time = time, .fullest = NAN, .failed_over = NAN };
    return moment;
}

/* Its home is where it has mostly been, so one that was first seen away comes right in time. */
static void follow(struct iop_served_target *target, const struct iop_name *server, iop_time time) {
    iop_time passed = IOP_MIN(time - target->served, STALE_AFTER);
    if (target->server == server)
        target->tenure += server == target->home ? passed : -passed;
    target->tenure = IOP_MIN(target->tenure, SETTLED_AFTER);
    if (!target->home || target->tenure < 0) {
        target->home = server;
        target->tenure = -target->tenure;
    }
    target->server = server;
    target->served = time;
}

void iop_servers_take(struct iop_servers *servers, const struct iop_gauge *gauge, iop_time time) {
    struct iop_servers_moment *moment = moment_at(servers, time);
    uint32_t number = iop_name_index_number(&servers->name_index, gauge->node);
    struct iop_served_target *target = &IOP_AT(servers->targets, number);
    double fullness = iop_bytes_share(&gauge->levels);
    iop_range_add(&moment->load[gauge->metadata_target ? METADATA : DATA],
                  iop_level(&gauge->levels, IOP_CPU_PPM) / 1e4);
    if (!gauge->metadata_target && !isnan(fullness) && time >= target->filled) {
        target->fullness = fullness;
        target->filled = time;
    }
    if (gauge->server && time >= target->served)
        follow(target, gauge->server, time);
}

void iop_servers_settle(struct iop_servers *servers, iop_time horizon) {
    size_t old = 0;
    while (old + 1 < servers->moments.count && servers->moments.item[old + 1].time < horizon)
        old++;
    if (old == 0)
        return;
    servers->moments.count -= old;
    memmove(servers->moments.item, servers->moments.item + old,
            servers->moments.count * sizeof *servers->moments.item);
}

static struct iop_feature_range load_during(const struct iop_servers *servers,
                                            const struct iop_probe *probe, size_t role) {
    struct iop_feature_range load = { 0 };
    IOP_EACH (moment, servers->moments) {
        if (moment->time <= probe->start || moment->load[role].count == 0)
            continue;
        if (moment->time <= probe->end + LONGEST_LOAD_INTERVAL)
            iop_range_join(&load, moment->load[role]);
        if (moment->time >= probe->end)
            break;
    }
    return load;
}

void iop_add_server_state(struct iop_feature_vector *vector, struct iop_servers *servers) {
    const struct iop_probe *probe = vector->probe;
    struct iop_feature_range fullest = { 0 }, failed_over = { 0 };
    take_stock(servers);
    IOP_EACH (moment, servers->moments) {
        if (moment->time > probe->end + IOP_SECOND)
            break;
        if (moment->time <= probe->start)
            fullest = failed_over = (struct iop_feature_range){ 0 };
        if (moment->time > probe->start - STALE_AFTER) {
            iop_range_add(&fullest, moment->fullest);
            iop_range_add(&failed_over, moment->failed_over);
        }
    }
    iop_feature_add_range(vector, "mds_cpu_pct", load_during(servers, probe, METADATA));
    iop_feature_add_range(vector, "oss_cpu_pct", load_during(servers, probe, DATA));
    iop_feature_add_range(vector, "fullest_ost_pct", fullest);
    iop_feature_add_range(vector, "failed_over_targets", failed_over);
}

static void persist_moment(struct iop_servers_moment *moment, struct iop_state *state) {
    iop_state_i64(state, &moment->time);
    for (struct iop_feature_range *load = moment->load; load < moment->load + ROLES; load++) {
        double *values[] = { &load->count, &load->sum, &load->min, &load->max };
        for (size_t i = 0; i < IOP_COUNT_OF(values); i++)
            iop_state_reals(state, values[i], 1);
    }
    iop_state_reals(state, &moment->fullest, 1);
    iop_state_reals(state, &moment->failed_over, 1);
}

void iop_servers_persist(struct iop_servers *servers, struct iop_state *state) {
    IOP_STATE_NAME_INDEX(state, servers->name_index, servers->targets);
    IOP_EACH (target, servers->targets) {
        iop_state_reals(state, &target->fullness, 1);
        iop_state_i64(state, &target->filled);
        iop_state_name(state, &target->server);
        iop_state_name(state, &target->home);
        iop_state_i64(state, &target->served);
        iop_state_i64(state, &target->tenure);
    }
    IOP_STATE_LENGTH(state, servers->moments);
    IOP_EACH (moment, servers->moments)
        persist_moment(moment, state);
}

void iop_servers_free(struct iop_servers *servers) {
    iop_name_index_free(&servers->name_index);
    free(servers->targets.item);
    free(servers->moments.item);
}
