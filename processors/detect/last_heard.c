#include "processors/detect/last_heard.h"

uint32_t iop_presence_note(struct iop_presence *presence, const struct iop_attribution *attribution,
                           iop_time clock) {
    const struct iop_sample *sample = attribution->sample;
    uint32_t number = iop_name_index_number(&presence->name_index, sample->node);
    iop_time from = attribution->overlong ? sample->t1 : sample->t0;
    if (number == presence->places.count)
        *IOP_PUSH(presence->places) = (struct iop_heard_span){ .first = from, .until = from };
    struct iop_heard_span *place = &presence->places.item[number];
    if (from > place->until) {
        place->gap_from = place->gap_to > clock ? place->gap_from : place->until;
        place->gap_to = from;
    }
    place->first = IOP_MIN(place->first, from);
    place->until = IOP_MAX(place->until, sample->t1);
    place->is_metadata_target = sample->metadata_target;
    return number;
}

const struct iop_heard_span *iop_presence_find(const struct iop_presence *presence,
                                               const struct iop_name *name) {
    const struct iop_name_index *name_index = &presence->name_index;
    return iop_name_index_has(name_index, name)
               ? &presence->places.item[iop_name_index_find(name_index, name)]
               : NULL;
}

double iop_presence_share(const struct iop_presence *presence, iop_time time) {
    size_t expected = 0, heard = 0;
    IOP_EACH (place, presence->places) {
        expected += place->first <= time && time < place->until + IOP_DAY;
        heard += iop_heard_span_covers(place, time);
    }
    return (double)heard / (double)IOP_MAX(expected, 1);
}

void iop_presence_persist(struct iop_presence *presence, struct iop_state *state) {
    IOP_STATE_NAME_INDEX(state, presence->name_index, presence->places);
    IOP_EACH (place, presence->places) {
        iop_state_i64(state, &place->first);
        iop_state_i64(state, &place->until);
        iop_state_i64(state, &place->gap_from);
        iop_state_i64(state, &place->gap_to);
        iop_state_bool(state, &place->is_metadata_target);
    }
}

void iop_presence_free(struct iop_presence *presence) {
    free(presence->places.item);
    iop_name_index_free(&presence->name_index);
}
