#include "schemas/formats/record_copy.h"

#include "schemas/fields/field.h"

#include <assert.h>

/* After the head come the body, what it points to, and the links. Places count from the head. */
struct copy_head {
    struct iop_record record;
    size_t links, end;
};

struct copy_link {
    size_t pointer, target;
};

struct flattening {
    struct iop_buffer *out;
    size_t start;
    struct iop_buffer links;
    bool detail;
};

/* Copies what the pointer at that place points to, and returns the place of the copy. */
static size_t attach(struct flattening *flat, size_t pointer, const void *bytes, size_t size) {
    struct copy_link link = { pointer, flat->out->size - flat->start };
    size_t padded = (size + 7) / 8 * 8;
    char *room = iop_buffer_room(flat->out, padded + 8);
    memset(room + size, 0, 8);
    memcpy(room, bytes, size);
    flat->out->size += padded;
    iop_buffer_add(&flat->links, &link, sizeof link);
    return link.target;
}

static bool may_point(const struct iop_field *field) {
    return field->type == IOP_FIELD_TEXT || !iop_field_is_scalar(field);
}

/* `base` is the original of the struct that was copied to the place `copy`. */
static void follow(struct flattening *flat, const struct iop_field *field, const char *base,
                   size_t copy) {
    const void *member = base + field->offset;
    const struct iop_list *list = member;
    size_t place = copy + field->offset;
    if (field->flags & IOP_DETAIL && !flat->detail) {
        iop_field_clear(field, flat->out->data + flat->start + copy);
    } else if (field->type == IOP_FIELD_OBJECT) {
        for (const struct iop_field *inner = field->inner; !inner->last; inner++)
            if (may_point(inner) || inner->flags & IOP_DETAIL)
                follow(flat, inner, member, place);
    } else if (field->type == IOP_FIELD_LIST && list->items) {
        size_t size = field->item_size,
               items = attach(flat, place, list->items, list->count * size);
        for (size_t i = 0; may_point(field->inner) && i < list->count; i++)
            follow(flat, field->inner, (const char *)list->items + i * size, items + i * size);
    } else if (field->type == IOP_FIELD_TEXT && *(const char *const *)member) {
        const char *text = *(const char *const *)member;
        attach(flat, place, text, strlen(text) + 1);
    }
}

static void attach_body(struct flattening *flat, const struct iop_record *record) {
    const struct iop_record_info *info = iop_record_info_of(record->type);
    size_t body = offsetof(struct copy_head, record.body);
    if (info)
        follow(flat, &(struct iop_field){ .type = IOP_FIELD_OBJECT, .inner = info->fields },
               record->body, attach(flat, body, record->body, info->size));
    else if (record->type == IOP_WATERMARK)
        attach(flat, body, record->body, sizeof *record->watermark);
    else
        assert(!record->body);
}

void iop_record_copy_write(struct iop_buffer *out, const struct iop_record *record, bool detail) {
    struct flattening flat = { out, out->size, .detail = detail };
    struct copy_head head = { .record = *record };
    iop_buffer_add(out, &head, sizeof head);
    attach_body(&flat, record);
    if (record->stream)
        attach(&flat, offsetof(struct copy_head, record.stream), record->stream,
               strlen(record->stream) + 1);
    head.links = out->size - flat.start;
    head.end = head.links + flat.links.size;
    iop_buffer_add(out, flat.links.data, flat.links.size);
    memcpy(out->data + flat.start, &head, sizeof head);
    iop_buffer_free(&flat.links);
}

void *iop_record_copy_read(void *bytes, struct iop_record *record) {
    const struct copy_head *head = bytes;
    char *start = bytes;
    for (size_t at = head->links; at < head->end; at += sizeof(struct copy_link)) {
        struct copy_link link;
        memcpy(&link, start + at, sizeof link);
        char *target = start + link.target;
        memcpy(start + link.pointer, (const void *)&target, sizeof target);
    }
    *record = head->record;
    return start + head->end;
}
