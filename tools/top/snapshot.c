#include "tools/top/snapshot.h"

#include "runtime/alerts/severity.h"
#include "schemas/formats/result_message.h"

static void add_copy(struct iop_top_entries *entries, const struct iop_record *record) {
    struct iop_top_entry entry = { *record, iop_zone_create() };
    struct iop_buffer bytes = { 0 };
    iop_result_encode(&bytes, record, true);
    if (iop_result_decode(bytes.data, bytes.size, entry.zone, &entry.record))
        msgpack_zone_free(entry.zone);
    else
        *IOP_PUSH(*entries) = entry;
    iop_buffer_free(&bytes);
}

static void drop(struct iop_top_entries *entries, struct iop_top_entry *entry) {
    msgpack_zone_free(entry->zone);
    entries->count--;
    memmove(entry, entry + 1, (size_t)(entries->item + entries->count - entry) * sizeof *entry);
}

/* The server side first: it has no cache hits in it. */
static int compare_loads(const void *a, const void *b) {
    const struct iop_load *x = ((const struct iop_top_entry *)a)->record.load,
                          *y = ((const struct iop_top_entry *)b)->record.load;
    int order = strverscmp(x->fs, y->fs);
    return order ? order : strcmp(y->side, x->side);
}

static int compare_alerts(const void *a, const void *b) {
    const struct iop_alert *x = ((const struct iop_top_entry *)a)->record.alert,
                           *y = ((const struct iop_top_entry *)b)->record.alert;
    int order = IOP_COMPARE(iop_severity_rank(y), iop_severity_rank(x));
    order = order ? order : IOP_COMPARE(y->time, x->time);
    return order ? order : strcmp(x->id, y->id);
}

static struct iop_top_entry *entry_of(const struct iop_top_board *board, const char *fs,
                                      const char *side) {
    IOP_EACH (entry, board->loads)
        if (strcmp(entry->record.load->fs, fs) == 0 && strcmp(entry->record.load->side, side) == 0)
            return entry;
    return NULL;
}

static bool is_wanted(const struct iop_top_board *board, const char *fs) {
    return !board->fs || !fs || strcmp(board->fs, fs) == 0;
}

static void take_load(struct iop_top_board *board, const struct iop_record *record) {
    struct iop_top_entry *known = entry_of(board, record->load->fs, record->load->side);
    if (known && known->record.load->end > record->load->end)
        return;
    if (known)
        drop(&board->loads, known);
    add_copy(&board->loads, record);
    IOP_SORT(board->loads, compare_loads);
}

static void take_alert(struct iop_top_board *board, const struct iop_record *record) {
    struct iop_top_entries *alerts = &board->alerts;
    for (size_t i = alerts->count; i-- > 0;)
        if (strcmp(alerts->item[i].record.alert->id, record->alert->id) == 0)
            drop(alerts, &alerts->item[i]);
    if (!iop_alert_is_firing(record->alert))
        return;
    add_copy(alerts, record);
    for (size_t i = alerts->count; i-- > 1;) {
        struct iop_top_entry added = alerts->item[i];
        if (compare_alerts(&alerts->item[i - 1], &added) <= 0)
            break;
        alerts->item[i] = alerts->item[i - 1];
        alerts->item[i - 1] = added;
    }
}

void iop_top_board_take(void *board, const struct iop_record *record) {
    if (record->type == IOP_LOAD && record->load->end > record->load->start &&
        is_wanted(board, record->load->fs))
        take_load(board, record);
    else if (record->type == IOP_ALERT && is_wanted(board, record->alert->fs))
        take_alert(board, record);
}

void iop_top_board_expect(struct iop_top_board *board, const char *fs, const char *side) {
    if (!is_wanted(board, fs) || entry_of(board, fs, side))
        return;
    msgpack_zone *zone = iop_zone_create();
    struct iop_load *load = iop_zone_alloc(zone, sizeof *load);
    iop_record_clear(IOP_LOAD, load);
    load->fs = iop_zone_text(zone, fs, strlen(fs));
    load->side = iop_zone_text(zone, side, strlen(side));
    *IOP_PUSH(board->loads) = (struct iop_top_entry){ { .type = IOP_LOAD, .load = load }, zone };
    IOP_SORT(board->loads, compare_loads);
}

const struct iop_load *iop_top_board_find(const struct iop_top_board *board, const char *fs,
                                          const char *side) {
    const struct iop_top_entry *entry = entry_of(board, fs, side);
    return entry ? entry->record.load : NULL;
}

void iop_top_board_prune(struct iop_top_board *board) {
    iop_time latest = 0;
    IOP_EACH (entry, board->loads)
        latest = IOP_MAX(latest, entry->record.load->end);
    for (size_t i = board->loads.count; i-- > 0;)
        if (board->loads.item[i].record.load->end < IOP_MIN(latest, board->time) - IOP_DAY)
            drop(&board->loads, &board->loads.item[i]);
}

bool iop_top_is_current(const struct iop_top_board *board, const struct iop_load *load) {
    if (load->end == IOP_NO_TIME)
        return false;
    return board->time <
           load->end + (board->is_past ? 0 : load->end - load->start + board->patience);
}

bool iop_top_shows_alert(const struct iop_top_board *board, const struct iop_alert *alert) {
    if (!alert->replayed || board->is_past)
        return true;
    IOP_EACH (entry, board->loads)
        if (iop_top_is_current(board, entry->record.load))
            return false;
    return true;
}

void iop_top_board_copy(struct iop_top_board *to, const struct iop_top_board *from) {
    iop_top_board_clear(to);
    *to = *from;
    to->loads = to->alerts = (struct iop_top_entries){ 0 };
    IOP_EACH (entry, from->loads) {
        if (entry->record.load->end == IOP_NO_TIME)
            iop_top_board_expect(to, entry->record.load->fs, entry->record.load->side);
        else
            add_copy(&to->loads, &entry->record);
    }
    IOP_EACH (entry, from->alerts)
        add_copy(&to->alerts, &entry->record);
}

static void clear(struct iop_top_entries *entries) {
    IOP_EACH (entry, *entries)
        msgpack_zone_free(entry->zone);
    free(entries->item);
    *entries = (struct iop_top_entries){ 0 };
}

void iop_top_board_clear(struct iop_top_board *board) {
    clear(&board->loads);
    clear(&board->alerts);
}
