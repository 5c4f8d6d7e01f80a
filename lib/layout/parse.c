/* Reading a descriptor's text form. */
#include "base/compiler.h"
#include "base/error.h"
#include "layout/desc.h"
#include "layout/dtype.h"
#include "layout/fill_value.h"

#include <stdio.h>
#include <string.h>

static const char spaces[] = " \t\r\n";

static const char *skip_spaces(const char *cursor) {
    return cursor + strspn(cursor, spaces);
}

/* Cuts `*rest` at the separator and returns what stood before it, trimmed. NULL at the end. */
static char *next_field(char **rest, char separator) {
    if (!*rest)
        return NULL;
    char *field = *rest + strspn(*rest, spaces), *cut = strchr(field, separator);
    char *end = cut ? cut : field + strlen(field);
    *rest = *end ? end + 1 : NULL;
    while (end > field && strchr(spaces, end[-1]))
        end--;
    *end = '\0';
    return field;
}

static mo_status_t read_integer(const char **cursor, const char *what, int64_t *out) {
    const char *start = *cursor = skip_spaces(*cursor);
    bool negative = *start == '-';
    *cursor += negative;
    if (!mo_is_digit(**cursor))
        return MO_INVALID("%s: expected a whole number at \"%s\"", what, start);
    uint64_t size = 0;
    if (!mo_text_read_digits(cursor, &size) || size > (uint64_t)INT64_MAX + negative)
        return MO_FAIL(MO_OVERFLOW, "%s: %.*s does not fit 64 bits", what, (int)(*cursor - start),
                       start);
    *out = (int64_t)(negative ? -size : size);
    return MO_OK;
}

typedef struct {
    const char *what;
    int64_t *values;
    int64_t *seconds; /* set for a list of pairs, FIRST+SECOND */
    int count;
} list_t;

static mo_status_t read_list(const char *cursor, list_t *list) {
    for (list->count = 0; list->count < MO_MAX_RANK;) {
        MO_TRY(read_integer(&cursor, list->what, &list->values[list->count]));
        if (list->seconds) {
            cursor = skip_spaces(cursor);
            if (*cursor++ != '+')
                return MO_INVALID("%s: each entry is BEFORE+AFTER, such as 1+1", list->what);
            MO_TRY(read_integer(&cursor, list->what, &list->seconds[list->count]));
        }
        list->count++;
        const char *next = skip_spaces(cursor);
        if (*next == '\0')
            return MO_OK;
        if (strchr("xX,", *next))
            next++;
        else if (next == cursor)
            return MO_INVALID("%s: expected x or a comma at \"%s\"", list->what, next);
        cursor = next;
    }
    return MO_INVALID("%s: more than %d entries", list->what, MO_MAX_RANK);
}

static mo_status_t read_entry_per_dim(const char *value, list_t list, int rank) {
    MO_TRY(read_list(value, &list));
    if (list.count != rank)
        return MO_INVALID("%s: %d entries for %d dims", list.what, list.count, rank);
    return MO_OK;
}

static mo_status_t read_option(mo_shape_t *shape, char *field, unsigned *seen) {
    enum { STRIDES, PAD, FILL, SPARE, KEY_COUNT };
    static const char *const keys[] = {"strides", "pad", "fill", "spare"};
    const char *name = next_field(&field, '='), *value = next_field(&field, '\0');
    int key = 0;
    while (key < KEY_COUNT && !mo_text_is(name, keys[key]))
        key++;
    if (key == KEY_COUNT || !value)
        return MO_INVALID("expected strides=, pad=, fill= or spare= at \"%s\"", name);
    if (*seen & 1U << key)
        return MO_INVALID("%s= is given twice", keys[key]);
    *seen |= 1U << key;
    switch (key) {
    case STRIDES:
        MO_TRY(
            read_entry_per_dim(value, (list_t){"strides", shape->strides, NULL, 0}, shape->rank));
        mo_shape_use_strides(shape);
        return MO_OK;
    case PAD:
        return read_entry_per_dim(value, (list_t){"pad", shape->before, shape->after, 0},
                                  shape->rank);
    case FILL: return mo_fill_parse(shape->dtype, value, shape->fill);
    default:
        shape->keeps_spare = true;
        return mo_text_is(value, "keep") ? MO_OK
                                         : MO_INVALID("spare= takes \"keep\", not \"%s\"", value);
    }
}

/* Dims that the caller gives beside the text. */
typedef struct {
    int rank;
    const int64_t *dims;
} given_dims_t;

static bool is_dims(const char *field) {
    return field && (mo_is_digit(*field) || *field == '-' || mo_text_is(field, "scalar"));
}

static mo_status_t read_dims(mo_shape_t *shape, mo_dtype_t dtype, const char *field) {
    int64_t dims[MO_MAX_RANK];
    list_t list = {"dims", dims, NULL, 0};
    if (!mo_text_is(field, "scalar"))
        MO_TRY(read_list(field, &list));
    return mo_shape_init(shape, dtype, list.count, dims);
}

/* Adds to the message about a layout, which may have been meant as dims or as their placeholder. */
static MO_COLD mo_status_t explain_given_dims(const char *field, int rank) {
    char cause[200];
    snprintf(cause, sizeof cause, "%s", mo_last_error());
    return MO_INVALID("%s; \"%.100s\" was read as a layout, since %s", cause, field,
                      rank ? "the text leaves DIMS out where they are given beside it"
                           : "it is not dims such as 2x3, and no dims are given beside the text");
}

/* If `given` is NULL, the text must have the dims. */
static mo_status_t read_shape(mo_shape_t *shape, char *rest, const given_dims_t *given) {
    const char *type_text = next_field(&rest, ':');
    char *field = next_field(&rest, ':');
    if (!field && !given)
        return MO_INVALID("\"%s\" is not TYPE:DIMS[:LAYOUT], such as f32:1x3x8x8:nChw16c",
                          type_text);
    mo_dtype_t dtype = MO_F32;
    MO_TRY(mo_dtype_parse(type_text, &dtype));
    const bool takes_given_dims = given && !is_dims(field);
    if (takes_given_dims) {
        MO_TRY(mo_shape_init(shape, dtype, given->rank, given->dims));
    } else if (given && given->rank != 0) {
        return MO_INVALID("the text has the dims %s, and a rank of %d is given beside it; "
                          "leave out one or the other",
                          field, given->rank);
    } else {
        MO_TRY(read_dims(shape, dtype, field));
        field = next_field(&rest, ':');
    }

    if (field && !strchr(field, '=')) {
        const mo_status_t status = mo_shape_set_layout(shape, field);
        if (status == MO_INVALID_ARGUMENT && takes_given_dims)
            return explain_given_dims(field, given->rank);
        MO_TRY(status);
        field = next_field(&rest, ':');
    }
    for (unsigned seen = 0; field; field = next_field(&rest, ':'))
        MO_TRY(read_option(shape, field, &seen));
    return MO_OK;
}

static mo_status_t parse(mo_desc_t **out, const char *text, const given_dims_t *given) {
    MO_CLEAR_OUT(out);
    MO_REQUIRE(text);
    char copy[MO_DESC_TEXT_SIZE];
    for (size_t i = 0; (copy[i] = text[i]) != '\0'; i++)
        if (i == sizeof copy - 1)
            return MO_INVALID("descriptor text is longer than %zu bytes", sizeof copy - 1);
    mo_shape_t shape;
    MO_TRY(read_shape(&shape, copy, given));
    return mo_desc_from_shape(out, &shape);
}

mo_status_t mo_desc_parse(mo_desc_t **out, const char *text) {
    return parse(out, text, NULL);
}

mo_status_t mo_desc_parse_with_dims(mo_desc_t **out, const char *text, int rank,
                                    const int64_t *dims) {
    return parse(out, text, &(given_dims_t){rank, dims});
}
