/* An outline says what a new file is to hold. Each format has a call that lays an outline out. */
#ifndef MO_WEIGHTS_OUTLINE_H
#define MO_WEIGHTS_OUTLINE_H

#include "contents.h"

typedef struct {
    /* The tensor as the format's own reader will see it. `desc_text` becomes its note. */
    mo_stored_t stored;
    mo_desc_t *desc; /* A tensor that is put is converted to this dense descriptor. */
    /* If this is not NULL, a tensor with its type and dims is taken as the stored bytes. */
    mo_desc_t *bytes;
    /* The tensor belongs with the one before it, and so goes into the same shard. */
    bool continues_object;
    size_t shard;
    bool is_put;
    /* The parts that have been put so far cover `parts_end` indices of `parts_dim`. */
    int parts_dim;
    int64_t parts_end;
    uint32_t tensor_scale; /* the bits that the first part of a scaled object had */
} mo_declared_t;

typedef struct mo_outline {
    mo_weights_format_t format;
    mo_table_t tensors;  /* The items are mo_declared_t. */
    mo_table_t metadata; /* The items are mo_metadata_t, whose `lengths` are set. */
    mo_store_t store;
    uint64_t size; /* The bytes of all the tensors, without padding. */
    /* These are 0 and NULL, except in the outline of one shard among several. */
    size_t shard, shard_count;
    const struct mo_outline *whole;
} mo_outline_t;

static inline mo_declared_t *mo_declared_at(const mo_outline_t *outline, size_t index) {
    return outline->tensors.items[index].item;
}

/* Each of these calls copies what it is given. */
mo_status_t mo_outline_add_metadata(mo_outline_t *outline, const mo_metadata_t *given);
mo_status_t mo_outline_declare(mo_outline_t *outline, const char *name, const mo_desc_t *desc,
                               bool keeps_order);
mo_status_t mo_outline_declare_like(mo_outline_t *outline, const mo_stored_t *tensor,
                                    mo_weights_format_t its_format);
mo_status_t mo_outline_declare_scaled(mo_outline_t *outline, const char *name,
                                      const mo_desc_t *desc, const mo_quant_t *quant,
                                      bool keeps_order);

/* The lowest version of our notes that can say what the outline holds. */
const char *mo_outline_version(const mo_outline_t *outline);

/* Refuses more keys, our own included, than a reader takes. */
mo_status_t mo_check_key_count(uint64_t count);

void mo_outline_free(mo_outline_t *outline);

/* Each of these calls writes the header, and sets the tensors' offsets from the header's end.
 * `*data_size` is the bytes that follow the header. */
mo_status_t mo_lay_out_safetensors(const mo_outline_t *outline, mo_bytes_t *header,
                                   uint64_t *data_size);
mo_status_t mo_lay_out_gguf(const mo_outline_t *outline, mo_bytes_t *header, uint64_t *data_size);
mo_status_t mo_lay_out_npy(const mo_outline_t *outline, mo_bytes_t *header, uint64_t *data_size);

#endif
