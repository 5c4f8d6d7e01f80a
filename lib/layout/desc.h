/* The descriptor's fields, and the steps that make one. */
#ifndef MO_LAYOUT_DESC_H
#define MO_LAYOUT_DESC_H

#include "base/number.h"
#include "base/refcount.h"
#include "base/region.h"

#include <memobj/desc.h>

/* What the user asks for, before it is checked. */
typedef struct {
    mo_dtype_t dtype;
    int rank, block_count;
    bool has_strides;       /* otherwise they are dense in `order` */
    bool keeps_spare;       /* the spare last nibble is someone else's, as in a view */
    int order[MO_MAX_RANK]; /* the dims, outermost first */
    int64_t dims[MO_MAX_RANK], before[MO_MAX_RANK], after[MO_MAX_RANK], strides[MO_MAX_RANK];
    mo_block_t blocks[MO_MAX_BLOCKS];
    uint8_t fill[MO_MAX_ELEMENT_SIZE];
} mo_shape_t;

struct mo_desc {
    size_t size;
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
    mo_refcount_t references; /* far from the hot fields, which other threads only read */
    int region_count; /* 0 when there are too many to keep; they are then worked out on use */
    mo_region_t regions[];
};

/* A position on a dim is a mixed-radix number: the outer step, then one digit for each block. */
typedef struct {
    int64_t extent, stride;
    int64_t weight; /* positions that one step of this digit covers */
} mo_digit_t;

enum { MO_MAX_DIGITS = MO_MAX_BLOCKS + 1 };

/* Starts a row-major shape. */
mo_status_t mo_shape_init(mo_shape_t *shape, mo_dtype_t dtype, int rank, const int64_t *dims);

/* Sets the order and blocks from a name such as "aBcd16b" or "nhwc". */
mo_status_t mo_shape_set_layout(mo_shape_t *shape, const char *layout);

/* Marks `shape->strides` as given, and sorts the order by them. */
void mo_shape_use_strides(mo_shape_t *shape);

mo_status_t mo_desc_from_shape(mo_desc_t **out, const mo_shape_t *shape);

/* Another library's tensor: row-major without `strides`, and with no claim on a spare nibble.
 * `dtype` and `rank` are valid. */
mo_status_t mo_desc_of_foreign(mo_desc_t **out, mo_dtype_t dtype, int rank, const int64_t *dims,
                               const int64_t *strides);

/* Plain bytes. */
mo_status_t mo_desc_of_bytes(mo_desc_t **out, uint64_t size);

/* Outermost first. Returns how many. */
int mo_desc_digits(const mo_desc_t *desc, int dim, mo_digit_t digits[MO_MAX_DIGITS]);

/* The elements that a position on `dim` adds to the origin. Position 0 is the halo's first. */
int64_t mo_desc_dim_offset(const mo_desc_t *desc, int dim, int64_t position);

/* Whether the strides let two positions meet. It says yes where it cannot tell quickly. */
bool mo_desc_find_overlap(const mo_desc_t *desc);

/* The inverse of mo_desc_offset. False if no position lies there. */
bool mo_desc_find_index(const mo_desc_t *desc, int64_t offset, int64_t *index);

static inline bool mo_shape_has_halo(const mo_shape_t *shape) {
    for (int d = 0; d < shape->rank; d++)
        if (shape->before[d] || shape->after[d])
            return true;
    return false;
}

static inline bool mo_desc_pads_spare_nibble(const mo_desc_t *desc) {
    return mo_traits[desc->shape.dtype].bits == 4 && desc->span % 2 && !desc->shape.keeps_spare;
}

/* For an element offset that falls on a byte. */
static inline size_t mo_desc_bytes(const mo_desc_t *desc, int64_t elements) {
    size_t bits = mo_traits[desc->shape.dtype].bits;
    return bits == 4 ? (size_t)(elements / 2) : (size_t)elements * (bits / 8);
}

const char *mo_desc_text(const mo_desc_t *desc, char buffer[MO_DESC_TEXT_SIZE]);

/* The text, for a message, in a buffer that lasts to the end of the enclosing block. */
#define MO_TEXT_OF(desc) mo_desc_text(desc, (char[MO_DESC_TEXT_SIZE]){0})

#endif
