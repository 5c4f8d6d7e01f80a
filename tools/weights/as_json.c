#include "as_json.h"

#include "common/commands.h"
#include "listing.h"
#include "common/terminal.h"

#include <stdlib.h>

#ifdef MO_HAVE_YAJL
#include <string.h>
#include <yajl/yajl_gen.h>

/* YAJL leaves characters past ASCII as they are, and some of those would move a terminal's cursor.
 */
static void print_as_ascii(void *file, const char *text, size_t length) {
    for (size_t at = 0; at < length;) {
        uint32_t code = 0;
        const size_t size = read_character(text + at, length - at, &code);
        at += size ? size : 1;
        if (code < 0x7F)
            putc((int)code, file);
        else if (code < 0x10000)
            fprintf(file, "\\u%04X", (unsigned)code);
        else
            fprintf(file, "\\u%04X\\u%04X", 0xD800U + ((code - 0x10000) >> 10),
                    0xDC00U + (code & 0x3FF));
    }
}

static void add_text(yajl_gen json, const char *text) {
    yajl_gen_string(json, (const unsigned char *)text, strlen(text));
}

static bool is_utf8(const char *text, size_t length) {
    uint32_t code = 0;
    for (size_t at = 0, size = 0; at < length; at += size)
        if (!(size = read_character(text + at, length - at, &code)))
            return false;
    return true;
}

/* Bytes that are not UTF-8 are escaped as they are on a terminal. Returns false if memory runs
 * out. */
static bool add_bytes(yajl_gen json, const char *text, size_t length) {
    if (is_utf8(text, length)) {
        yajl_gen_string(json, (const unsigned char *)text, length);
        return true;
    }
    char *escaped = escape(text, length);
    if (!escaped)
        return false;
    add_text(json, escaped);
    free(escaped);
    return true;
}

/* NaN, the infinities and integers past 63 bits are texts, since JSON's readers refuse them. */
static void add_number(yajl_gen json, const mo_metadata_t *value, size_t index) {
    char buffer[NUMBER_TEXT_SIZE];
    const char *text = number_text(value, index, buffer);
    if (strchr(text, 'n') ||
        (value->dtype == MO_U64 && ((const uint64_t *)value->values)[index] > INT64_MAX))
        add_text(json, text);
    else
        yajl_gen_number(json, text, strlen(text));
}

/* YAJL would spread an empty array or object over three lines. */
static void add_empty(yajl_gen json, const char *brackets) {
    yajl_gen_number(json, brackets, strlen(brackets));
}

static bool add_value(yajl_gen json, const mo_metadata_t *value) {
    if (value->count == 0) {
        add_empty(json, "[]");
        return true;
    }
    if (value->is_array)
        yajl_gen_array_open(json);
    for (size_t i = 0; i < value->count; i++)
        if (value->dtype)
            add_number(json, value, i);
        else if (!add_bytes(json, ((const char *const *)value->values)[i], value->lengths[i]))
            return false;
    if (value->is_array)
        yajl_gen_array_close(json);
    return true;
}

static void add_indices(yajl_gen json, const char *key, int count, const int64_t *numbers) {
    add_text(json, key);
    add_value(json, &(mo_metadata_t){.dtype = MO_S64, true, (size_t)count, numbers, NULL});
}

/* Adds nothing if `text` is NULL. */
static void add_pair(yajl_gen json, const char *key, const char *text) {
    if (!text)
        return;
    add_text(json, key);
    if (!add_bytes(json, text, strlen(text)))
        yajl_gen_null(json);
}

static void add_count(yajl_gen json, const char *key, uint64_t count) {
    add_text(json, key);
    yajl_gen_integer(json, (long long)count);
}

static void add_tensor(yajl_gen json, const mo_weights_t *weights,
                       const mo_weights_entry_t *entry) {
    const char *name = entry->name;
    char desc[MO_DESC_TEXT_SIZE];
    describe_tensor(weights, entry, desc);
    yajl_gen_map_open(json);
    add_text(json, "name");
    add_text(json, name);
    add_text(json, "descriptor");
    if (entry->dtype)
        add_text(json, desc);
    else
        yajl_gen_null(json);
    add_text(json, "stored_type");
    add_text(json, entry->type);
    add_indices(json, "dims", entry->rank, entry->dims);
    add_count(json, "size", entry->size);
    add_pair(json, "part_of", entry->scaled_name);
    add_pair(json, "convention", entry->convention);
    add_pair(json, "problem", entry->problem);
    if (entry->group)
        add_indices(json, "group", entry->rank, entry->group);
    yajl_gen_map_close(json);
}

static void add_scaled_objects(yajl_gen json, const mo_weights_t *weights) {
    if (mo_weights_object_count(weights) == mo_weights_count(weights))
        return;
    add_text(json, "scaled_objects");
    yajl_gen_array_open(json);
    for (size_t i = 0; i < mo_weights_object_count(weights); i++)
        if (mo_weights_object(weights, i)->group)
            add_tensor(json, weights, mo_weights_object(weights, i));
    yajl_gen_array_close(json);
}

static void add_tensors(yajl_gen json, const mo_weights_t *weights) {
    if (mo_weights_count(weights) == 0) {
        add_empty(json, "[]");
        return;
    }
    yajl_gen_array_open(json);
    for (size_t i = 0; i < mo_weights_count(weights); i++)
        add_tensor(json, weights, mo_weights_find(weights, mo_weights_name(weights, i)));
    yajl_gen_array_close(json);
}

static bool add_metadata(yajl_gen json, const mo_weights_t *weights) {
    if (mo_weights_metadata_count(weights) == 0) {
        add_empty(json, "{}");
        return true;
    }
    yajl_gen_map_open(json);
    for (size_t i = 0; i < mo_weights_metadata_count(weights); i++) {
        add_text(json, mo_weights_metadata(weights, i)->key);
        if (!add_value(json, mo_weights_metadata(weights, i)))
            return false;
    }
    yajl_gen_map_close(json);
    return true;
}

/* Returns NULL if memory runs out. */
static yajl_gen open_object(void) {
    yajl_gen json = yajl_gen_alloc(NULL);
    if (!json)
        return NULL;
    yajl_gen_config(json, yajl_gen_beautify, 1);
    yajl_gen_config(json, yajl_gen_indent_string, "  ");
    yajl_gen_config(json, yajl_gen_print_callback, print_as_ascii, (void *)stdout);
    yajl_gen_map_open(json);
    return json;
}

static int close_object(yajl_gen json, bool is_complete) {
    is_complete = is_complete && yajl_gen_map_close(json) == yajl_gen_status_ok;
    if (json)
        yajl_gen_free(json);
    return is_complete ? EXIT_SUCCESS : complain(EXIT_FAILURE, "out of memory for the listing");
}

int list_as_json(const mo_weights_t *weights) {
    yajl_gen json = open_object();
    if (!json)
        return close_object(json, false);
    add_pair(json, "format", format_text(weights));
    add_text(json, "tensors");
    add_tensors(json, weights);
    add_scaled_objects(json, weights);
    add_text(json, "metadata");
    return close_object(json, add_metadata(json, weights));
}

static void add_real(yajl_gen json, const char *key, double number) {
    add_text(json, key);
    add_number(json, &(mo_metadata_t){.dtype = MO_F64, .values = &number}, 0);
}

static void add_finding(yajl_gen json, const finding_t *finding) {
    const mo_weights_entry_t *a = finding->entries[0], *b = finding->entries[1];
    yajl_gen_map_open(json);
    add_pair(json, "name", (a ? a : b)->name);
    add_pair(json, "status",
             !b                             ? "only_in_a"
             : !a                           ? "only_in_b"
             : finding->way == NOT_COMPARED ? "not_comparable"
             : is_a_difference(finding)     ? "different"
                                            : "same");
    if (finding->way != NOT_COMPARED) {
        add_count(json, finding->way == BY_BYTES ? "bytes" : "elements", (uint64_t)finding->count);
        add_count(json, "differing", (uint64_t)finding->comparison.differing);
    }
    if (finding->way == BY_VALUES && a) {
        add_real(json, "relative_rms", finding->measures.relative_rms);
        add_real(json, "cosine", finding->measures.cosine);
        add_real(json, "worst_error", finding->measures.worst_error);
        add_indices(json, "worst_index", a->rank, finding->measures.worst_index);
    }
    yajl_gen_map_close(json);
}

int diff_as_json(const finding_t *findings, size_t count) {
    yajl_gen json = open_object();
    size_t different = 0;
    if (!json)
        return close_object(json, false);
    add_text(json, "tensors");
    yajl_gen_array_open(json);
    for (size_t i = 0; i < count; i++) {
        add_finding(json, &findings[i]);
        different += is_a_difference(&findings[i]);
    }
    yajl_gen_array_close(json);
    add_count(json, "same", count - different);
    add_count(json, "different", different);
    return close_object(json, true);
}
#else
int list_as_json(const mo_weights_t *weights) {
    (void)weights;
    return complain(EXIT_FAILURE, "--json needs YAJL, which this build lacks; install it "
                                  "(Debian: libyajl-dev) and build again");
}

int diff_as_json(const finding_t *findings, size_t count) {
    (void)findings, (void)count;
    return list_as_json(NULL);
}
#endif
