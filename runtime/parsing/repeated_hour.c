#include "runtime/parsing/repeated_hour.h"

struct steps {
    uint64_t count, position; /* of the last one */
};

/* How one series, or the whole file, moves through one year. */
struct iop_time_order {
    struct iop_moment last;
    bool rises, falls;               /* whatever the times mean */
    struct steps back, forward;      /* between two times of the repeated hour */
    struct iop_time_order *follower; /* the one that was noted after it the last time */
    size_t key_size;
    char key[];
};

/* The years need not be exact, since no clock goes back at New Year. */
static void set_key(struct iop_buffer *key, const struct iop_placed_time *time,
                    const char *series) {
    int64_t numbers[] = { time->moment.earlier / (365 * IOP_DAY + 6 * IOP_HOUR), time->column };
    key->size = 0;
    iop_buffer_add(key, numbers, sizeof numbers);
    if (series)
        iop_buffer_add(key, series, strlen(series) + 1);
}

static const struct iop_time_order *find(const struct iop_repeated_hour *hour,
                                         const struct iop_placed_time *time, const char *series) {
    struct iop_buffer key = { 0 };
    set_key(&key, time, series);
    const struct iop_time_order *order = iop_map_get(&hour->by_series, key.data, key.size);
    iop_buffer_free(&key);
    return order;
}

static void note_step(struct iop_time_order *order, const struct iop_placed_time *time,
                      bool repeats_are_steps) {
    struct iop_moment last = order->last, now = time->moment;
    order->last = now;
    if (now.earlier > last.later || now.later < last.earlier) {
        /* Nodes that write to one log are a little out of order. */
        order->rises |= now.earlier > last.later + 2 * IOP_MINUTE;
        order->falls |= now.later < last.earlier - 2 * IOP_MINUTE;
        return;
    }
    if (now.earlier == now.later || (now.earlier == last.earlier && !repeats_are_steps))
        return;
    if (now.earlier <= last.earlier)
        order->back = (struct steps){ order->back.count + 1, time->position };
    if (now.earlier >= last.earlier)
        order->forward = (struct steps){ order->forward.count + 1, time->position };
}

/* Series mostly come in the same order each time, which spares the map. */
static struct iop_time_order *find_key(const struct iop_repeated_hour *hour,
                                       const struct iop_time_order *latest) {
    const struct iop_buffer *key = &hour->key;
    struct iop_time_order *order = latest ? latest->follower : NULL;
    if (order && order->key_size == key->size && memcmp(order->key, key->data, key->size) == 0)
        return order;
    return iop_map_get(&hour->by_series, key->data, key->size);
}

static struct iop_time_order *add_key(struct iop_repeated_hour *hour, struct iop_moment first) {
    struct iop_time_order *order = *IOP_PUSH(hour->orders) =
        iop_alloc(sizeof *order + hour->key.size);
    order->last = first;
    order->key_size = hour->key.size;
    memcpy(order->key, hour->key.data, order->key_size);
    hour->by_series.borrows_keys = true;
    iop_map_put(&hour->by_series, order->key, order->key_size, order);
    return order;
}

static void note_in(struct iop_repeated_hour *hour, const struct iop_placed_time *time,
                    const char *series) {
    struct iop_time_order **latest = series ? &hour->latest_of_series : &hour->latest_of_file;
    set_key(&hour->key, time, series);
    struct iop_time_order *order = find_key(hour, *latest);
    if (order)
        note_step(order, time, series != NULL);
    else
        order = add_key(hour, time->moment);
    __builtin_prefetch(order->follower);
    if (*latest)
        (*latest)->follower = order;
    *latest = order;
}

void iop_repeated_hour_note(struct iop_repeated_hour *hour, const struct iop_placed_time *time) {
    if (time->moment.earlier == IOP_NO_TIME)
        return;
    note_in(hour, time, NULL);
    if (time->series)
        note_in(hour, time, time->series);
}

static iop_time settle_by(const struct iop_time_order *order, const struct iop_placed_time *time) {
    bool oldest_first = !order->falls && order->back.count == 1;
    bool newest_first = !order->rises && order->forward.count == 1;
    if (oldest_first == newest_first)
        return IOP_NO_TIME;
    bool is_above = time->position < (oldest_first ? order->back : order->forward).position;
    return is_above == oldest_first ? time->moment.earlier : time->moment.later;
}

/* With few times, and none outside the hour, a step could as well be the usual one. */
static bool shows_direction(const struct iop_time_order *order) {
    return order->rises || order->falls || order->back.count + order->forward.count > 3;
}

/* The whole file counts only if it goes past the hour: else a step may be a change of series. */
iop_time iop_repeated_hour_settle(const struct iop_repeated_hour *hour,
                                  const struct iop_placed_time *time) {
    const struct iop_time_order *own = time->series ? find(hour, time, time->series) : NULL,
                                *all = find(hour, time, NULL);
    iop_time settled = own && shows_direction(own) ? settle_by(own, time) : IOP_NO_TIME;
    if (settled == IOP_NO_TIME && all && all->rises != all->falls)
        settled = settle_by(all, time);
    return settled;
}

void iop_repeated_hour_free(struct iop_repeated_hour *hour) {
    IOP_EACH (order, hour->orders)
        free(*order);
    free(hour->orders.item);
    iop_map_free(&hour->by_series);
    iop_buffer_free(&hour->key);
}
