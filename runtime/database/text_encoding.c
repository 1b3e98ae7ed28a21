#include "runtime/database/text_encoding.h"

#include "runtime/system/checksum.h"

#include <archive.h>
#include <archive_entry.h>
#include <endian.h>

enum { BLOCK = 64 << 10 };

static la_ssize_t append(struct archive *writer, void *text, const void *block, size_t size) {
    (void)writer;
    iop_buffer_add(text, block, size);
    return (la_ssize_t)size;
}

/* libarchive does not check gzip's own checksum. */
char *iop_bytes_to_text(const struct iop_buffer *bytes) {
    struct iop_buffer text = { 0 };
    struct archive *writer = archive_write_new();
    struct archive_entry *entry = archive_entry_new();
    uint32_t checksum = htobe32(iop_checksum(bytes->data, bytes->size));
    archive_entry_set_filetype(entry, AE_IFREG);
    archive_write_add_filter_gzip(writer);
    archive_write_add_filter_b64encode(writer);
    archive_write_set_filter_option(writer, "gzip", "compression-level", "1");
    archive_write_set_format_raw(writer);
    archive_write_set_bytes_in_last_block(writer, 1);
    if (archive_write_open(writer, &text, NULL, append, NULL) != ARCHIVE_OK ||
        archive_write_header(writer, entry) != ARCHIVE_OK ||
        archive_write_data(writer, bytes->data, bytes->size) < 0 ||
        archive_write_data(writer, &checksum, sizeof checksum) < 0 ||
        archive_write_close(writer) != ARCHIVE_OK)
        iop_out_of_memory();
    archive_entry_free(entry);
    archive_write_free(writer);
    return iop_buffer_text(&text);
}

bool iop_text_to_bytes(const char *text, struct iop_buffer *bytes) {
    struct archive *reader = archive_read_new();
    struct archive_entry *entry = NULL;
    uint32_t checksum = 0;
    la_ssize_t size = -1;
    archive_read_support_filter_uu(reader);
    archive_read_support_filter_gzip(reader);
    archive_read_support_format_raw(reader);
    bytes->size = 0;
    if (archive_read_open_memory(reader, text, strlen(text)) == ARCHIVE_OK &&
        archive_read_next_header(reader, &entry) == ARCHIVE_OK)
        while ((size = archive_read_data(reader, iop_buffer_room(bytes, BLOCK), BLOCK)) > 0)
            bytes->size += (size_t)size;
    archive_read_free(reader);
    if (size < 0 || bytes->size < sizeof checksum)
        return false;
    bytes->size -= sizeof checksum;
    memcpy(&checksum, bytes->data + bytes->size, sizeof checksum);
    return be32toh(checksum) == iop_checksum(bytes->data, bytes->size);
}
