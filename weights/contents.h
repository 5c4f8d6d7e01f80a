/* This is what an open model holds. The readers fill it in, and nothing changes it after that. */
#ifndef MO_WEIGHTS_CONTENTS_H
#define MO_WEIGHTS_CONTENTS_H

#include "config.h"
#include "fail.h"
#include "store.h"
#include "table.h"
#include "types.h"

/* Our own keys start with this in any format's metadata. notes.h says what they mean. */
#define MO_NOTE_PREFIX "memobj."

typedef struct {
    mo_weights_file_t entry;
    mo_memory_t *memory; /* a reference to the whole file, as u8 */
} mo_mapped_file_t;

typedef struct {
    mo_weights_entry_t entry;
    const mo_mapped_file_t *file;
    /* The descriptor of a tensor that is stored as bytes. Otherwise NULL. */
    const char *desc_text;
    uint32_t gguf_number;
    const char *scaled_text; /* For the codes of a scaled object, its note. Otherwise NULL. */
    const struct mo_joined *joined; /* The scaled object that the tensor belongs to, or NULL. */
} mo_stored_t;

/* The roles that a stored tensor can have in a scaled object. The components come first, in the
 * order of mo_quant_t's fields. The other two only describe the codes. */
enum {
    MO_CODES,
    MO_SCALES,
    MO_ZERO_POINTS,
    MO_TENSOR_SCALE,
    MO_COMPONENTS,
    MO_SHAPE = MO_COMPONENTS,
    MO_GROUP_INDEX,
    MO_ROLES
};

/* Stored tensors that make one scaled object. */
typedef struct mo_joined {
    mo_weights_entry_t entry;
    const struct mo_convention *convention; /* NULL for our own, which scaled.h describes */
    mo_stored_t *members[MO_ROLES];         /* NULL for a role that no tensor has */
    bool uses_zero_points; /* Some programs store zero points that they do not use. */
    mo_status_t problem_status;
} mo_joined_t;

struct mo_weights {
    mo_weights_format_t format;
    unsigned flags;
    bool is_folder;             /* The model was opened by its folder. */
    bool is_in_memory;          /* The model was opened from an object, and has no path. */
    mo_table_t files;           /* The items are mo_mapped_file_t, named by their paths. */
    mo_table_t tensors;         /* The items are mo_stored_t. */
    mo_table_t metadata, notes; /* The items are mo_metadata_t. */
    mo_table_t joined;          /* The items are mo_joined_t. */
    mo_table_t objects;         /* The items are entries. It is empty unless `joined` has any. */
    mo_quant_config_t config;
    mo_store_t store; /* holds the items of the tables */
};

/* One file, as a reader sees it. */
typedef struct {
    mo_weights_t *weights;
    const char *path;
    mo_mapped_file_t *file;
    const uint8_t *bytes;
    uint64_t size;
    /* For a shard, the index's table from each tensor's name to its shard's name, and this shard's
     * own name. Otherwise both are NULL. */
    const mo_table_t *shard_of;
    const char *shard;
} mo_source_t;

/* Adds a file to the model and describes it in `*source`. The call takes over `memory`, even on
 * failure. `path` must last as long as the weights. */
mo_status_t mo_add_file(mo_source_t *source, mo_weights_t *weights, const char *path,
                        mo_memory_t *memory);

/* Adds a new tensor to `tensors`, with room for its dims. Messages about it need not name it. */
mo_status_t mo_add_tensor(mo_stored_t **out, int64_t **dims, mo_table_t *tensors,
                          const mo_source_t *source, const char *name, size_t length, size_t rank);

/* Gives a tensor whose dims are set its type and size. */
mo_status_t mo_set_type(mo_stored_t *tensor, const mo_stored_type_t *type);

/* Lists the tensors from `first` on, and any in `others`, by offset and then size. The list ends in
 * NULL, and the caller frees it. Returns NULL if memory runs out. */
mo_stored_t **mo_sort_by_offset(const mo_weights_t *weights, size_t first,
                                const mo_table_t *others);

mo_status_t mo_refuse_truncated(const mo_source_t *source, uint64_t needed, bool is_exact);

/* `value` is copied, but what it points to is in the store already. If `may_repeat`, a key that is
 * there keeps its first value, as between shards. */
mo_status_t mo_add_metadata(mo_weights_t *weights, const mo_metadata_t *value, bool may_repeat);

/* Makes a value of one text. The key and the text are copied into the store. */
mo_status_t mo_make_text(mo_metadata_t *value, mo_store_t *store, const char *key, const char *text,
                         size_t length);

/* Returns false unless `value` is a single integer that is not negative. `value` may be NULL. */
bool mo_metadata_as_count(const mo_metadata_t *value, uint64_t *count);

static inline const char *mo_metadata_text(const mo_metadata_t *value, size_t index) {
    return ((const char *const *)value->values)[index];
}

#endif
