/* Reading and writing JSON with YAJL. Without YAJL, safetensors is left out. */
#ifndef MO_WEIGHTS_JSON_H
#define MO_WEIGHTS_JSON_H

#include "fail.h"
#include "store.h"

/* The safetensors library has the same limit. */
enum { MO_MOST_JSON_BYTES = 100000000 };

#ifdef MO_HAVE_YAJL
#include <yajl/yajl_gen.h>

typedef enum {
    MO_JSON_NULL,
    MO_JSON_BOOL,
    MO_JSON_NUMBER,
    MO_JSON_STRING,
    MO_JSON_ARRAY,
    MO_JSON_OBJECT
} mo_json_kind_t;

typedef struct mo_json {
    mo_json_kind_t kind;
    uint32_t size; /* the number of children, or else the bytes of `text` */
    /* A member's key is UTF-8 without NUL, and differs from the keys of its siblings. */
    const char *key;
    /* A string is decoded, and is UTF-8 that may hold NUL. Any other scalar is as it was written.
     * Both are terminated. */
    const char *text;
    struct mo_json *first_child, *next_sibling;
} mo_json_t;

/* Parses an object of at most MO_MOST_JSON_BYTES, and calls `take` with each member in turn. A
 * member lasts only until that call returns, so a large object takes little memory. */
mo_status_t mo_json_read_members(const char *text, size_t size,
                                 mo_status_t (*take)(void *context, const mo_json_t *member),
                                 void *context);

/* Returns NULL unless `object` is an object, and has such a member of this kind. */
const mo_json_t *mo_json_member(const mo_json_t *object, const char *key, mo_json_kind_t kind);

/* Returns false unless `value` is a whole number from 0 to INT64_MAX. */
bool mo_json_as_count(const mo_json_t *value, int64_t *count);

/* Appends to `out` the compact JSON that `write` gives to the generator. `write` may write only
 * one value, nested less than 128 deep, and so need not check what YAJL's calls return. */
mo_status_t mo_json_write(mo_bytes_t *out, mo_status_t (*write)(yajl_gen json, const void *context),
                          const void *context);

void mo_json_add_text(yajl_gen json, const char *text);
void mo_json_add_value(yajl_gen json, const mo_json_t *value);

/* Makes the generator write one member to a line. Call it before the first value. */
void mo_json_indent(yajl_gen json);

/* Appends a parsed value to `out` as compact JSON. */
mo_status_t mo_json_format(mo_bytes_t *out, const mo_json_t *value);
#endif

#define NO_JSON()                                                                                  \
    FAIL(MO_UNSUPPORTED,                                                                           \
         "safetensors and config.json need YAJL, which this build lacks; install it "              \
         "(Debian: libyajl-dev) and build again")

#endif
