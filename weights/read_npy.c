/* Reading a .npy file, whose header is a Python dict with three keys. */
#include "os.h"
#include "readers.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_HEADER_BYTES = 65535, MOST_RANK = 64, DESCR_SIZE = 32 };
enum { DESCR = 1, ORDER = 2, SHAPE = 4 };

typedef struct {
    const char *at, *end;
    unsigned seen;
    char descr[DESCR_SIZE];
    bool is_fortran;
    int rank;
    int64_t dims[MOST_RANK];
} header_t;

static bool is_one_of(char c, const char *set) {
    return c && strchr(set, c);
}

/* Skips white space, and then `word` if that comes next. */
static bool takes(header_t *header, const char *word) {
    while (header->at < header->end && is_one_of(*header->at, " \t\r\n"))
        header->at++;
    const size_t length = strlen(word);
    const bool is_next =
        length <= (size_t)(header->end - header->at) && memcmp(header->at, word, length) == 0;
    header->at += is_next ? length : 0;
    return is_next;
}

static bool takes_string(header_t *header, char text[DESCR_SIZE]) {
    (void)takes(header, "u"); /* Python 2 wrote this prefix. */
    if (!takes(header, "'") && !takes(header, "\""))
        return false;
    const char quote = header->at[-1];
    size_t length = 0;
    while (header->at < header->end && *header->at != quote && length < DESCR_SIZE - 1) {
        if (*header->at <= ' ' || *header->at > '~' || is_one_of(*header->at, "\\'"))
            return false;
        text[length++] = *header->at++;
    }
    text[length] = '\0';
    return header->at < header->end && *header->at++ == quote;
}

/* A dim that overflows becomes -1. */
static bool takes_shape(header_t *header) {
    if (!takes(header, "("))
        return false;
    while (!takes(header, ")")) {
        const char *start = header->at;
        int64_t dim = 0;
        for (; header->at < header->end && is_one_of(*header->at, "0123456789"); header->at++)
            if (dim < 0 || __builtin_mul_overflow(dim, 10, &dim) ||
                __builtin_add_overflow(dim, *header->at - '0', &dim))
                dim = -1;
        if (header->at == start || header->rank == MOST_RANK)
            return false;
        header->dims[header->rank++] = dim;
        (void)takes(header, "L");
        if (!takes(header, ","))
            return takes(header, ")");
    }
    return true;
}

static bool takes_entry(header_t *header) {
    char key[DESCR_SIZE];
    if (!takes_string(header, key) || !takes(header, ":"))
        return false;
    const unsigned which = !strcmp(key, "descr")           ? DESCR
                           : !strcmp(key, "fortran_order") ? ORDER
                           : !strcmp(key, "shape")         ? SHAPE
                                                           : 0;
    if (!which || header->seen & which)
        return false;
    header->seen |= which;
    if (which == DESCR && takes(header, "["))
        *header->descr = '[';
    if (which == DESCR)
        return !*header->descr && takes_string(header, header->descr);
    if (which == ORDER)
        return (header->is_fortran = takes(header, "True")) || takes(header, "False");
    return takes_shape(header);
}

static mo_status_t parse(header_t *header) {
    bool is_valid = takes(header, "{"), has_more = true;
    while (is_valid && !takes(header, "}")) {
        is_valid = has_more && takes_entry(header);
        has_more = takes(header, ",");
    }
    if (*header->descr == '[')
        return FAIL(MO_UNSUPPORTED,
                    "it is an array of records; save each field as an array of its own");
    if (!is_valid || header->seen != (DESCR | ORDER | SHAPE) || !takes(header, "") ||
        header->at != header->end)
        return INVALID(
            "its header is not a dict of descr, fortran_order and a shape of at most %d dims",
            MOST_RANK);
    return MO_OK;
}

/* A type that we lack has its size after its letter: in bytes, or for Unicode in characters. */
static mo_status_t take_lacking_type(const mo_source_t *source, mo_stored_t *tensor,
                                     const char *descr, const char *kind) {
    uint64_t elements = 0;
    TRY(mo_measure_stored(mo_type_for(MO_FORMAT_NPY, MO_U8), tensor->entry.rank, tensor->entry.dims,
                          &elements));
    if (!*kind || !is_one_of(kind[1], "0123456789"))
        return INVALID("its descr, '%s', is not a letter and a size", descr);
    const uint64_t count = strtoull(kind + 1, NULL, 10), unit = *kind == 'U' ? 4 : 1;
    if (elements && count > INT64_MAX / unit / elements)
        return INVALID("its shape and its descr, '%s', overflow", descr);
    tensor->entry.size = elements * count * unit;
    tensor->entry.type = mo_store_text(&source->weights->store, descr, strlen(descr));
    return tensor->entry.type ? MO_OK : NO_MEMORY();
}

static mo_status_t take_type(const mo_source_t *source, mo_stored_t *tensor, const char *descr) {
    const char *kind = descr + is_one_of(*descr, "<>|=");
    const bool is_one_byte = *kind && (strcmp(kind + 1, "1") == 0 || is_one_of(*kind, "SV"));
    if (*kind == 'O')
        return FAIL(MO_UNSUPPORTED, "its objects are a Python pickle, which is never run here");
    if (*descr == '>' && !is_one_byte)
        return FAIL(MO_UNSUPPORTED, "it is big-endian (%s); save it with astype('<%s')", descr,
                    kind);
    char usual[DESCR_SIZE + 1];
    snprintf(usual, sizeof usual, "%c%s", is_one_byte ? '|' : '<', kind);
    const mo_stored_type_t *type = mo_type_named(MO_FORMAT_NPY, usual);
    return type ? mo_set_type(tensor, type) : take_lacking_type(source, tensor, descr, kind);
}

static mo_status_t add_tensor(const mo_source_t *source, const header_t *header, uint64_t data) {
    const char *name = mo_file_name_in(source->path), *dot = strrchr(name, '.');
    size_t length = dot && dot > name ? (size_t)(dot - name) : strlen(name);
    if (!mo_is_utf8_without_nul(name, length))
        length = strlen(name = "array");
    mo_stored_t *tensor = NULL;
    int64_t *dims = NULL;
    TRY(mo_add_tensor(&tensor, &dims, &source->weights->tensors, source, name, length,
                      (size_t)header->rank));
    memcpy(dims, header->dims, (size_t)header->rank * sizeof *dims);
    tensor->entry.offset = data;
    tensor->entry.is_fortran = header->is_fortran;
    TRY(take_type(source, tensor, header->descr));
    if (tensor->entry.size > source->size - data)
        return mo_refuse_truncated(source, data + tensor->entry.size, true);
    source->file->entry.unread_size = source->size - data - tensor->entry.size;
    return MO_OK;
}

mo_status_t mo_read_npy(const mo_source_t *source) {
    enum { VERSION_AT = 6, LENGTH_AT = 8 };
    const int version = source->size > VERSION_AT ? source->bytes[VERSION_AT] : 1;
    if (version < 1 || version > 3)
        return FAIL(MO_UNSUPPORTED, "it is .npy version %d, and only 1 to 3 are read", version);
    const size_t width = version == 1 ? 2 : 4, start = LENGTH_AT + width;
    uint32_t length = 0;
    if (source->size >= start)
        memcpy(&length, source->bytes + LENGTH_AT, width);
    if (length > MOST_HEADER_BYTES)
        return INVALID("its header claims %" PRIu32 " bytes, past the limit of %d", length,
                       MOST_HEADER_BYTES);
    if (source->size < start + length)
        return mo_refuse_truncated(source, start + length, false);
    header_t header = {(const char *)source->bytes + start,
                       .end = (const char *)source->bytes + start + length};
    TRY(parse(&header));
    return add_tensor(source, &header, start + length);
}
