/* The descriptor's fields, and the steps that make one. */
#ifndef MO_LAYOUT_DESC_H
#define MO_LAYOUT_DESC_H

#include "base/refcount.h"
#include "base/units.h"
#include "nest/nest.h"

#include <memobj/desc.h>

#include <string.h>

/* A shape is what the user asks for, before it is checked. */
typedef struct {
    mo_dtype_t dtype;
    int rank, block_count;
    bool has_strides; /* If this is false, the strides are worked out to be dense in `order`. */
    bool keeps_spare; /* the spare last nibble is someone else's, as in a view */
    int order[MO_MAX_RANK]; /* the dims, outermost first */
    int64_t dims[MO_MAX_RANK], before[MO_MAX_RANK], after[MO_MAX_RANK], strides[MO_MAX_RANK];
    mo_block_t blocks[MO_MAX_BLOCKS];
    uint8_t fill[MO_MAX_ELEMENT_SIZE];
} mo_shape_t;

/* The fields are set when the descriptor is made. Only `references` changes after that. */
struct mo_desc {
    size_t size;           /* in bytes, as is `padding_size` */
    size_t alignment_mask; /* the address bits that a handle must have clear */
    size_t padding_size;
    bool dense;    /* every position in the span is stored once, in `shape.order` */
    bool overlaps; /* two indices may share a position */
    int64_t element_count;
    int64_t span;   /* elements from the lowest position to just past the highest */
    int64_t origin; /* where position 0, ..., 0 lies; above 0 with negative strides */
    int64_t padded[MO_MAX_RANK];
    int64_t block[MO_MAX_RANK]; /* the product of each dim's blocks */
    mo_shape_t shape;
    /* The count lies far from the hot fields, so that changing it does not slow the threads that
     * read those. */
    mo_refcount_t references;
    /* The fills of the padding, as mo_visit_padding reads them. If they are too many, or are not
     * likely to be needed, the size is 0 and they are worked out on each use. */
    size_t fills_size;
    _Alignas(mo_fill_nest_t) uint8_t fills[];
};

_Static_assert((int)MO_PATTERN_SIZE == MO_MAX_ELEMENT_SIZE, "a pattern is whole elements");

/* Starts a row-major shape. */
mo_status_t mo_shape_init(mo_shape_t *shape, mo_dtype_t dtype, int rank, const int64_t *dims);

/* Sets the order and blocks from a name such as "aBcd16b" or "nhwc". */
mo_status_t mo_shape_set_layout(mo_shape_t *shape, const char *layout);

/* Marks `shape->strides` as given, and sorts the order by them. */
void mo_shape_use_strides(mo_shape_t *shape);

mo_status_t mo_desc_from_shape(mo_desc_t **out, const mo_shape_t *shape);

/* Makes a descriptor that may never be padded, such as a view's. Its fills are worked out on each
 * use. */
mo_status_t mo_desc_from_shape_quickly(mo_desc_t **out, const mo_shape_t *shape);

/* Describes another library's tensor, which is row-major if `strides` is NULL and never owns a
 * spare nibble. `dtype` and `rank` must be valid. */
mo_status_t mo_desc_of_foreign(mo_desc_t **out, mo_dtype_t dtype, int rank, const int64_t *dims,
                               const int64_t *strides);

/* Describes a vector of `size` bytes. */
mo_status_t mo_desc_of_bytes(mo_desc_t **out, uint64_t size);

void mo_desc_list_digits(const mo_desc_t *desc, mo_digits_t *digits);

enum { MO_DESC_KEY_WORDS = 6 + 4 * MO_MAX_RANK + 2 * MO_MAX_BLOCKS };

/* Writes all that tells descriptors apart, and returns the number of words. Equality and hashes
 * both use this key, so they cannot disagree. */
size_t mo_desc_key(const mo_desc_t *desc, int64_t key[MO_DESC_KEY_WORDS]);

/* The elements that a position on `dim` adds to the origin. Position 0 is the halo's first. */
int64_t mo_desc_dim_offset(const mo_desc_t *desc, int dim, int64_t position);

/* Whether the strides let two positions meet. It says yes where it cannot tell quickly. */
bool mo_desc_find_overlap(const mo_desc_t *desc);

/* Two 4-bit tensors may share bytes and yet no bits. With MO_SHARING_BYTES, any two neighbouring
 * nibbles count as shared. */
typedef enum { MO_SHARING_BITS, MO_SHARING_BYTES } mo_sharing_t;

/* Whether two tensors may meet. `high` is not empty, and starts within `low`. */
bool mo_descs_meet(const mo_desc_t *low, const mo_desc_t *high, uint64_t bytes_apart,
                   mo_sharing_t sharing);

/* Finds the index that lies at an offset, as the inverse of mo_desc_offset. Returns false if no
 * position lies there. */
bool mo_desc_find_index(const mo_desc_t *desc, int64_t offset, int64_t *index);

/* The size is hidden from the compiler, as GCC's own `rep movs` takes three times as long as the C
 * library's memcpy. */
static inline void mo_shape_copy(mo_shape_t *to, const mo_shape_t *from) {
    size_t size = sizeof *to;
    __asm__("" : "+r"(size));
    memcpy(to, from, size);
}

static inline bool mo_shape_has_halo(const mo_shape_t *shape) {
    for (int d = 0; d < shape->rank; d++)
        if (shape->before[d] || shape->after[d])
            return true;
    return false;
}

static inline bool mo_desc_pads_spare_nibble(const mo_desc_t *desc) {
    return mo_index_in_unit(desc->shape.dtype, desc->span) && !desc->shape.keeps_spare;
}

/* Converts an element offset that falls on a byte. */
static inline size_t mo_desc_bytes(const mo_desc_t *desc, int64_t elements) {
    return (size_t)mo_byte_of(desc->shape.dtype, elements);
}

const char *mo_desc_text(const mo_desc_t *desc, char buffer[MO_DESC_TEXT_SIZE]);

/* Gives a descriptor's text for a message, in a buffer that lasts to the end of the enclosing C
 * block. */
#define MO_TEXT_OF(desc) mo_desc_text(desc, (char[MO_DESC_TEXT_SIZE]){0})

#endif
