/* What a descriptor tells a kernel author. */
#include "base/error.h"
#include "layout/desc.h"

#include <inttypes.h>
#include <string.h>

size_t mo_desc_size(const mo_desc_t *desc) {
    return desc ? desc->size : 0;
}

mo_dtype_t mo_desc_dtype(const mo_desc_t *desc) {
    return desc ? desc->shape.dtype : (mo_dtype_t)0;
}

int mo_desc_rank(const mo_desc_t *desc) {
    return desc ? desc->shape.rank : 0;
}

const int64_t *mo_desc_dims(const mo_desc_t *desc) {
    return desc ? desc->shape.dims : NULL;
}

const int64_t *mo_desc_padded_dims(const mo_desc_t *desc) {
    return desc ? desc->padded : NULL;
}

const int64_t *mo_desc_strides(const mo_desc_t *desc) {
    return desc ? desc->shape.strides : NULL;
}

int mo_desc_block_count(const mo_desc_t *desc) {
    return desc ? desc->shape.block_count : 0;
}

const mo_block_t *mo_desc_blocks(const mo_desc_t *desc) {
    return desc ? desc->shape.blocks : NULL;
}

const int64_t *mo_desc_halo_before(const mo_desc_t *desc) {
    return desc ? desc->shape.before : NULL;
}

const int64_t *mo_desc_halo_after(const mo_desc_t *desc) {
    return desc ? desc->shape.after : NULL;
}

const void *mo_desc_halo_fill(const mo_desc_t *desc) {
    return desc ? desc->shape.fill : NULL;
}

int64_t mo_desc_element_count(const mo_desc_t *desc) {
    return desc ? desc->element_count : 0;
}

size_t mo_desc_padding_size(const mo_desc_t *desc) {
    return desc ? desc->padding_size : 0;
}

bool mo_desc_is_dense(const mo_desc_t *desc) {
    return desc && desc->dense;
}

bool mo_desc_keeps_spare_nibble(const mo_desc_t *desc) {
    return desc && desc->shape.keeps_spare;
}

void mo_desc_list_digits(const mo_desc_t *desc, mo_digits_t *digits) {
    const mo_shape_t *shape = &desc->shape;
    int at = 0;
    for (int d = 0; d < shape->rank; d++) {
        digits->first[d] = (uint8_t)at++;
        for (int b = 0; b < shape->block_count; b++)
            at += shape->blocks[b].dim == d;
        int64_t stride = 1, weight = 1;
        for (int b = shape->block_count - 1, next = at; b >= 0; b--) {
            const int64_t size = shape->blocks[b].size;
            if (shape->blocks[b].dim == d) {
                digits->all[--next] = (mo_digit_t){size, stride, weight};
                weight *= size;
            }
            stride *= size;
        }
        const int64_t steps = weight == 1 ? desc->padded[d] : desc->padded[d] / weight;
        digits->all[digits->first[d]] = (mo_digit_t){steps, shape->strides[d], weight};
    }
    digits->first[shape->rank] = (uint8_t)at;
}

int64_t mo_desc_dim_offset(const mo_desc_t *desc, int dim, int64_t position) {
    const mo_shape_t *shape = &desc->shape;
    int64_t offset = 0, stride = 1;
    for (int b = shape->block_count - 1; b >= 0; b--) {
        int64_t size = shape->blocks[b].size;
        if (shape->blocks[b].dim == dim) {
            const int64_t outer = mo_divide(position, size);
            offset += (position - outer * size) * stride;
            position = outer;
        }
        stride *= size;
    }
    return offset + position * shape->strides[dim];
}

mo_status_t mo_desc_offset(const mo_desc_t *desc, const int64_t *index, int64_t *out) {
    MO_REQUIRE(desc);
    MO_REQUIRE(out);
    if (desc->size == 0)
        return MO_INVALID("%s has no elements", MO_TEXT_OF(desc));
    int64_t offset = desc->origin;
    for (int d = 0; d < desc->shape.rank; d++) {
        MO_REQUIRE(index);
        int64_t before = desc->shape.before[d];
        if (index[d] < -before || index[d] >= desc->padded[d] - before)
            return MO_INVALID("index %" PRId64 " is outside dim %d of %s", index[d], d,
                              MO_TEXT_OF(desc));
        offset += mo_desc_dim_offset(desc, d, before + index[d]);
    }
    *out = offset;
    return MO_OK;
}

size_t mo_desc_key(const mo_desc_t *desc, int64_t key[MO_DESC_KEY_WORDS]) {
    const mo_shape_t *shape = &desc->shape;
    memcpy(key, shape->fill, sizeof shape->fill);
    size_t count = sizeof shape->fill / sizeof key[0];
    key[count++] = shape->dtype;
    key[count++] = shape->rank;
    key[count++] = shape->block_count;
    key[count++] = shape->keeps_spare;
    for (int d = 0; d < shape->rank; d++) {
        key[count++] = shape->dims[d];
        key[count++] = shape->before[d];
        key[count++] = shape->after[d];
        key[count++] = desc->size && desc->padded[d] > desc->block[d] ? shape->strides[d] : 0;
    }
    for (int b = 0; b < shape->block_count; b++) {
        key[count++] = shape->blocks[b].dim;
        key[count++] = shape->blocks[b].size;
    }
    return count;
}

bool mo_desc_equal(const mo_desc_t *a, const mo_desc_t *b) {
    if (!a || !b)
        return false;
    if (a == b)
        return true;
    int64_t key_a[MO_DESC_KEY_WORDS], key_b[MO_DESC_KEY_WORDS];
    size_t count = mo_desc_key(a, key_a);
    return count == mo_desc_key(b, key_b) && memcmp(key_a, key_b, count * sizeof key_a[0]) == 0;
}

uint64_t mo_desc_hash(const mo_desc_t *desc) {
    int64_t key[MO_DESC_KEY_WORDS];
    uint64_t hash = 0;
    for (size_t i = 0, count = desc ? mo_desc_key(desc, key) : 0; i < count; i++) {
        hash = (hash + (uint64_t)key[i] + 1) * UINT64_C(0x9E3779B97F4A7C15);
        hash ^= hash >> 32;
    }
    return hash;
}
