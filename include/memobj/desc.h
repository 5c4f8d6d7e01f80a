/** @file
 * Descriptors: an element type, dims, and where each element lies.
 *
 * A descriptor is immutable and reference counted, so any thread may use it. An array that a
 * query returns has an entry for each dim, and lasts as long as the descriptor. */
#ifndef MO_DESC_H
#define MO_DESC_H

#include <memobj/dtype.h>

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

enum {
    MO_MAX_RANK = 12,        /**< the most dims */
    MO_MAX_BLOCKS = 12,      /**< the most inner blocks */
    MO_DESC_TEXT_SIZE = 1025 /**< holds any descriptor's text and its terminator */
};

/** An element type, dims and a layout. It has no buffer. */
typedef struct mo_desc mo_desc_t;

/** An inner block: `size` consecutive indices of dim `dim`. */
typedef struct {
    int dim;      /**< counted from 0 */
    int64_t size; /**< in indices */
} mo_block_t;

/** A dense descriptor. `layout` is in letters ("acdb", "aBcd16b") or a domain name ("nhwc",
 * "nChw16c"); NULL means row-major. Rank 0 is a scalar, and any zero dim gives size 0. */
MO_API mo_status_t mo_desc_create(mo_desc_t **out, mo_dtype_t dtype, int rank, const int64_t *dims,
                                  const char *layout);

/** A descriptor with strides in elements, which may leave gaps or be zero or negative.
 *
 * The size is the exact span, and a handle points at its lowest byte. Gaps are never touched.
 * Elements that overlap can be read but not written. */
MO_API mo_status_t mo_desc_create_strided(mo_desc_t **out, mo_dtype_t dtype, int rank,
                                          const int64_t *dims, const int64_t *strides);

/** A descriptor with inner blocks, outermost first, and the strides from one whole block to the
 * next, as mo_desc_blocks and mo_desc_strides give them. NULL strides are dense and row-major. */
MO_API mo_status_t mo_desc_create_blocked(mo_desc_t **out, mo_dtype_t dtype, int rank,
                                          const int64_t *dims, const int64_t *strides,
                                          int block_count, const mo_block_t *blocks);

/** `base` with its halo replaced by `before` and `after` positions on each dim, holding `fill`.
 *
 * A NULL array means zeros. A dense `base` grows in its own layout; any other keeps its strides,
 * which must leave room. Float types round `fill` to nearest; a value that the type cannot hold
 * is refused. For a fill that is no double (complex, or an integer past 2^53) use the text form. */
MO_API mo_status_t mo_desc_create_with_halo(mo_desc_t **out, const mo_desc_t *base,
                                            const int64_t *before, const int64_t *after,
                                            double fill);

/** `base` with another type, other dims of the same rank, or another layout. A `dtype` of 0, NULL
 * `dims` and a NULL `layout` each keep what `base` has.
 *
 * If `dims` and `layout` are both NULL, the strides stay, so every element keeps its offset.
 * Otherwise the result is dense and owns its spare nibble. Its order and blocks are then those of
 * `layout`, or else of `base`. A `base` that is not dense is ordered by the size of its strides, or
 * row-major if it is a broadcast or the type is a block type.
 *
 * The halo stays. Its fill is the number that the text of `base` shows, rounded to the new type. An
 * integer type takes the exact stored value. A fill that the type cannot hold is refused, as are
 * blocks and a halo for a block type. */
MO_API mo_status_t mo_desc_create_like(mo_desc_t **out, const mo_desc_t *base, mo_dtype_t dtype,
                                       const int64_t *dims, const char *layout);

/** Reads `TYPE:DIMS[:LAYOUT][:KEY=VALUE]...` of at most 1,024 bytes, in any locale:
 *
 *     f32:1x3x224x224:nChw16c     f32:2x3:strides=10,1     f64:scalar
 *     u8:1x17x8x8:nhwc:pad=0+0,0+0,1+1,1+1:fill=128 */
MO_API mo_status_t mo_desc_parse(mo_desc_t **out, const char *text);

/** As mo_desc_parse, for dims that are known only at run time. The text leaves DIMS out, as "f32"
 * and "f32:nChw16c" do. Text that has its own DIMS is accepted with a `rank` of 0. */
MO_API mo_status_t mo_desc_parse_with_dims(mo_desc_t **out, const char *text, int rank,
                                           const int64_t *dims);

/** Writes text that parses to an equal descriptor. Like snprintf, it cuts the text to fit `size`
 * and returns the full length. */
MO_API size_t mo_desc_format(const mo_desc_t *desc, char *text, size_t size);

/** Adds a reference and returns `desc`. */
MO_API mo_desc_t *mo_desc_retain(const mo_desc_t *desc);

/** Drops a reference. NULL is fine. */
MO_API void mo_desc_release(mo_desc_t *desc);

/** The bytes that a buffer must hold. */
MO_API size_t mo_desc_size(const mo_desc_t *desc);

/** The type of the elements. */
MO_API mo_dtype_t mo_desc_dtype(const mo_desc_t *desc);

/** The number of dims. */
MO_API int mo_desc_rank(const mo_desc_t *desc);

/** The dims, in their logical order whatever the layout. */
MO_API const int64_t *mo_desc_dims(const mo_desc_t *desc);

/** Each dim with its halo, rounded up to a multiple of its blocks. */
MO_API const int64_t *mo_desc_padded_dims(const mo_desc_t *desc);

/** The strides count elements. A blocked dim's stride leads from one whole block to the next. */
MO_API const int64_t *mo_desc_strides(const mo_desc_t *desc);

/** The number of inner blocks, which is 0 for a plain layout. */
MO_API int mo_desc_block_count(const mo_desc_t *desc);

/** The inner blocks, outermost first. */
MO_API const mo_block_t *mo_desc_blocks(const mo_desc_t *desc);

/** On each dim, the positions of halo before index 0. */
MO_API const int64_t *mo_desc_halo_before(const mo_desc_t *desc);

/** On each dim, the positions of halo after the last index. */
MO_API const int64_t *mo_desc_halo_after(const mo_desc_t *desc);

/** The element that the halo holds, as stored. A 4-bit value is in the low nibble. */
MO_API const void *mo_desc_halo_fill(const mo_desc_t *desc);

/** The product of the dims. */
MO_API int64_t mo_desc_element_count(const mo_desc_t *desc);

/** The bytes of halo and block tail, with 4-bit types rounded up to a whole byte. */
MO_API size_t mo_desc_padding_size(const mo_desc_t *desc);

/** Whether the strides are those that a layout name gives: no gaps, no flips and no repeats. Any
 * order of the dims, blocks and a halo may be dense. */
MO_API bool mo_desc_is_dense(const mo_desc_t *desc);

/** Whether a 4-bit tensor ends inside a byte whose other nibble is someone else's, as a slice may.
 * Its text then has "spare=keep". */
MO_API bool mo_desc_keeps_spare_nibble(const mo_desc_t *desc);

/** Where `index` lies, in elements from the handle.
 *
 * Indices count from the first data element, so -1 is in the halo and `dims[d]` in the halo or
 * tail. An index outside the padded dims is refused. */
MO_API mo_status_t mo_desc_offset(const mo_desc_t *desc, const int64_t *index, int64_t *out);

/** Whether type, dims, blocks, halo and strides agree. A stride that is never stepped, as on a dim
 * of 1, does not count. */
MO_API bool mo_desc_equal(const mo_desc_t *a, const mo_desc_t *b);

/** Equal descriptors have equal hashes. A hash may change between releases, so store the text. */
MO_API uint64_t mo_desc_hash(const mo_desc_t *desc);

#ifdef __cplusplus
}
#endif
#endif
