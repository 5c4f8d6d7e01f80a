/** @file
 * Gather and scatter: copying the rows that a vector of indices picks.
 *
 * A row is all elements with one index on `axis`, where -1 is the last dim. The two tensors have
 * the same dims but for that one. They may be of any layout and type, or scaled, and are converted
 * as by mo_reorder. Where they overlap, the result is as if the source had been read first.
 *
 * `indices` has one dim, and any integer type. An index out of range is refused, with nothing
 * written. But if the indices lie on a device and there is a stream, it is passed over.
 *
 * Flags: MO_SATURATE, MO_SKIP_NEGATIVE. */
#ifndef MO_GATHER_H
#define MO_GATHER_H

#include <memobj/reorder.h>

#ifdef __cplusplus
extern "C" {
#endif

/** A negative index is passed over, and its row of the destination is left as it was. */
enum { MO_SKIP_NEGATIVE = 0x2000 /**< a flag of mo_gather, mo_scatter and their plans */ };

/** dst[.., i, ..] = src[.., indices[i], ..]. It leaves `dst` padded. Unless it skips a row, it sets
 * any tensor scale as mo_reorder does. */
MO_API mo_status_t mo_gather(mo_memory_t *dst, const mo_memory_t *src, int axis,
                             const mo_memory_t *indices, unsigned flags, mo_stream_t *stream);

/** dst[.., indices[i], ..] = src[.., i, ..], and nothing else is stored. Of duplicates the last
 * wins.
 *
 * Where a block of a block type, or a group with a computed scale, spans several rows of `dst`,
 * each run of consecutive indices must cover whole ones. A tensor scale is never computed. */
MO_API mo_status_t mo_scatter(mo_memory_t *dst, const mo_memory_t *src, int axis,
                              const mo_memory_t *indices, unsigned flags, mo_stream_t *stream);

/** A gather or a scatter whose rows are worked out beforehand. Many threads may run it at once. */
typedef struct mo_index_plan mo_index_plan_t;

/** The objects give the plan their descriptors and any scheme, and are not kept. Their dims on the
 * axis do not matter, and they need no buffers. */
MO_API mo_status_t mo_gather_plan_create(mo_index_plan_t **out, const mo_memory_t *dst,
                                         const mo_memory_t *src, int axis, unsigned flags);

/** As mo_gather_plan_create, for a scatter. */
MO_API mo_status_t mo_scatter_plan_create(mo_index_plan_t **out, const mo_memory_t *dst,
                                          const mo_memory_t *src, int axis, unsigned flags);

/** As mo_gather or mo_scatter, for any number of indices. The objects may have grown, or be others;
 * it is fastest while their rows are as they were planned. */
MO_API mo_status_t mo_index_plan_run(const mo_index_plan_t *plan, mo_memory_t *dst,
                                     const mo_memory_t *src, const mo_memory_t *indices,
                                     mo_stream_t *stream);

/** As mo_reorder_plan_build, for a run on these objects. They need buffers, which are not read. */
MO_API mo_status_t mo_index_plan_build(const mo_index_plan_t *plan, const mo_memory_t *dst,
                                       const mo_memory_t *src, const mo_memory_t *indices);

/** Frees the plan. NULL is fine. */
MO_API void mo_index_plan_release(mo_index_plan_t *plan);

#ifdef __cplusplus
}
#endif
#endif
