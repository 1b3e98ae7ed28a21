#include "producers/lustre/zero_lines.h"

/* Lustre has about 30 operations. */
enum { MOST_ZERO_LINES = 64 };

static void find_runs(struct iop_zero_lines *self) {
    struct iop_zero_line later = { .start = self->text.size };
    for (size_t i = self->at.count; i-- > 0; later = self->at.item[i]) {
        struct iop_zero_line *zero = &self->at.item[i];
        zero->start = later.start - zero->length;
        zero->run_lines = zero->length ? 1 + later.run_lines : 0;
        zero->run_length = zero->length ? zero->length + later.run_length : 0;
        zero->run_counters = zero->length ? zero->counters | later.run_counters : 0;
    }
}

void iop_zero_lines_keep(struct iop_zero_lines *self, size_t place, const struct iop_line *line,
                         uint64_t counters) {
    if (place >= MOST_ZERO_LINES)
        return;
    while (self->at.count <= place)
        *IOP_PUSH(self->at) = (struct iop_zero_line){ .start = self->text.size };
    struct iop_zero_line *zero = &self->at.item[place];
    size_t length = line->length + 1, later = self->text.size - zero->start - zero->length;
    iop_buffer_room(&self->text, length);
    char *start = self->text.data + zero->start;
    memmove(start + length, start + zero->length, later);
    memcpy(start, line->text, line->length);
    start[line->length] = '\n';
    self->text.size = zero->start + length + later;
    zero->length = length;
    zero->counters = counters;
    find_runs(self);
}

void iop_zero_lines_cut(struct iop_zero_lines *self, size_t place) {
    if (place >= self->at.count)
        return;
    self->text.size = self->at.item[place].start;
    self->at.count = place;
    find_runs(self);
}

static bool pass_text(struct iop_lines_ahead *ahead, const char *text, size_t length) {
    if ((size_t)(ahead->end - ahead->next) < length || memcmp(ahead->next, text, length) != 0)
        return false;
    ahead->next += length;
    return true;
}

size_t iop_zero_lines_pass(const struct iop_zero_lines *self, size_t place,
                           struct iop_lines_ahead *ahead, uint64_t *counters) {
    size_t count = 0;
    for (; place + count < self->at.count; count++) {
        const struct iop_zero_line *zero = &self->at.item[place + count];
        const char *text = self->text.data + zero->start;
        if (count == 1 && zero->length && pass_text(ahead, text, zero->run_length)) {
            *counters |= zero->run_counters;
            return count + zero->run_lines;
        }
        if (!zero->length || !pass_text(ahead, text, zero->length))
            break;
        *counters |= zero->counters;
    }
    return count;
}

void iop_zero_lines_free(struct iop_zero_lines *self) {
    iop_buffer_free(&self->text);
    free(self->at.item);
}
