#include "runtime/database/postgres/values.h"

#include "runtime/base/units.h"

#include <assert.h>
#include <ctype.h>
#include <endian.h>

/* The fixed numbers of built-in types, whose header is only the server's. */
enum { BOOL = 16, INT8 = 20, INT2 = 21, INT4 = 23, TEXT = 25 };
enum { FLOAT4 = 700, FLOAT8 = 701, NUMERIC = 1700 };

Oid iop_postgres_type(enum iop_value_kind kind) {
    static const Oid types[] = { [IOP_TEXT] = TEXT,
                                 [IOP_BOOL] = BOOL,
                                 [IOP_COUNT] = INT8,
                                 [IOP_REAL] = FLOAT8,
                                 [IOP_TIME] = FLOAT8 };
    return types[kind];
}

static uint64_t word_of(struct iop_value value) {
    if (value.kind == IOP_BOOL)
        return value.truth ? UINT64_C(1) << 56 : 0; /* only the first byte is sent */
    if (value.kind == IOP_COUNT)
        return value.count;
    double real = value.kind == IOP_TIME ? iop_seconds(value.time) : value.real;
    uint64_t bits = 0;
    memcpy(&bits, &real, sizeof bits);
    return bits;
}

void iop_postgres_encode(struct iop_values values, struct iop_postgres_parameters *parameters) {
    assert(values.count <= IOP_MAX_PARAMETERS);
    parameters->count = (int)values.count;
    parameters->bytes = 0;
    for (size_t i = 0; i < values.count; i++) {
        struct iop_value value = values.item[i];
        size_t length = 0;
        if (value.kind == IOP_NULL || (value.kind == IOP_COUNT && value.count > INT64_MAX)) {
            parameters->value[i] = NULL;
        } else if (value.kind == IOP_TEXT) {
            parameters->value[i] = value.text;
            length = strlen(value.text);
        } else {
            parameters->word[i] = htobe64(word_of(value));
            parameters->value[i] = (const char *)&parameters->word[i];
            length = value.kind == IOP_BOOL ? 1 : sizeof parameters->word[i];
        }
        parameters->type[i] = iop_postgres_type(value.kind);
        parameters->format[i] = 1;
        parameters->length[i] = (int)length;
        parameters->bytes += length;
    }
}

char *iop_postgres_spelling(const char *sql) {
    struct iop_buffer out = { 0 };
    long highest = 0;
    for (int quote = 0; *sql; sql++) {
        if (*sql == quote)
            quote = 0;
        else if (!quote && (*sql == '\'' || *sql == '"'))
            quote = (unsigned char)*sql;
        if (quote || *sql != '?') {
            iop_buffer_putc(&out, *sql);
        } else if (isdigit((unsigned char)sql[1])) {
            highest = IOP_MAX(highest, strtol(sql + 1, NULL, 10));
            iop_buffer_putc(&out, '$');
        } else {
            iop_buffer_printf(&out, "$%ld", ++highest);
        }
    }
    return iop_buffer_text(&out);
}

struct iop_value iop_postgres_cell(const PGresult *result, int column) {
    const char *text = PQgetvalue(result, 0, column);
    Oid type = PQftype(result, column);
    if (PQgetisnull(result, 0, column))
        return (struct iop_value){ .kind = IOP_NULL };
    if (type == BOOL)
        return iop_count_value(*text == 't');
    bool is_exact = type == INT2 || type == INT4 || type == INT8 || type == NUMERIC;
    if (is_exact && !text[strspn(text, "0123456789")]) {
        uint64_t count = strtoull(text, NULL, 10);
        if (count <= INT64_MAX)
            return iop_count_value(count);
    }
    if (is_exact || type == FLOAT4 || type == FLOAT8)
        return iop_real_value(strtod(text, NULL));
    return iop_text_value(text);
}
