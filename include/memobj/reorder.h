/** @file
 * Moving data between layouts, types and devices.
 *
 * The bits are the same for every layout, instruction set, thread count and floating-point mode.
 * The same type is copied bit for bit. Other types are rounded once, to nearest even. Integers
 * saturate and take NaN as 0. Complex to real is refused. */
#ifndef MO_REORDER_H
#define MO_REORDER_H

#include <memobj/memory.h>

#ifdef __cplusplus
extern "C" {
#endif

enum {
    MO_SATURATE = 0x100,  /**< past a float type's range, infinity too, give its largest value */
    MO_QUANTIZE = 0x200,  /**< dst = src / scale, rounded, + zero point: ONNX QuantizeLinear */
    MO_DEQUANTIZE = 0x400 /**< dst = (src - zero point) * scale: ONNX DequantizeLinear */
};

/** Set `struct_size` to its sizeof, and zero what you do not use. Scaling is done in f32; for
 * a scale for each group, or computed ones, see <memobj/quant.h>. */
typedef struct {
    size_t struct_size;         /**< the size of this struct, which may grow in a later release */
    unsigned flags;             /**< MO_SATURATE, and MO_QUANTIZE or MO_DEQUANTIZE */
    int axis;                   /**< the dim that several scales run along; -1 is the last */
    size_t scale_count;         /**< 1 for the whole tensor, or the size of dim `axis` */
    const float *scales;        /**< finite, in host memory */
    const int32_t *zero_points; /**< one for each scale, within the quantized type; NULL for 0 */
} mo_reorder_options_t;

/** Copies `src` to `dst`, which has the same dims, and leaves `dst` padded. `options` may be NULL.
 *
 * On a device's stream, plain copies and what the device's kernel can do are only queued; the rest
 * is staged through the host and waits. Tensors that may share bytes are refused, unless they are
 * the very same elements and nothing is scaled, or are 4-bit ones that share no nibble. */
MO_API mo_status_t mo_reorder(mo_memory_t *dst, const mo_memory_t *src,
                              const mo_reorder_options_t *options, mo_stream_t *stream);

/** Copies and converts `dims` elements from `src_start` to `dst_start`, and stores to nothing else.
 *
 * A region may cut a layout's blocks and start on an odd nibble, but takes a block type's blocks
 * whole. A NULL start is the origin. Where the two overlap, the result is as if the source had been
 * read first. Within one tensor that goes a slab at a time; between two views it takes a temporary
 * buffer of the region's size. */
MO_API mo_status_t mo_reorder_region(mo_memory_t *dst, const int64_t *dst_start,
                                     const mo_memory_t *src, const int64_t *src_start,
                                     const int64_t *dims, mo_stream_t *stream);

/** As mo_reorder_region. Flags: MO_SATURATE. */
MO_API mo_status_t mo_reorder_region_with_flags(mo_memory_t *dst, const int64_t *dst_start,
                                                const mo_memory_t *src, const int64_t *src_start,
                                                const int64_t *dims, unsigned flags,
                                                mo_stream_t *stream);

/** Gives `take` the bytes that mo_reorder would store in a tensor of the dense descriptor `desc`,
 * padding too. They come in order, a slab at a time.
 *
 * A slab is in host memory, is aligned to 64 bytes, and lasts until `take` returns. It has at most
 * 4 MiB, unless a cut there would split a byte or a block of either tensor. `take` runs on this
 * thread, and may call the library but not change `src`. If it returns a status other than MO_OK,
 * this call stops with that status, and leaves mo_last_error as `take` left it. */
MO_API mo_status_t mo_reorder_in_slabs(const mo_desc_t *desc, const mo_memory_t *src,
                                       mo_status_t (*take)(const void *bytes, size_t size,
                                                           void *context),
                                       void *context, mo_stream_t *stream);

/** A reorder worked out beforehand. It is immutable, so many threads may run it at once. */
typedef struct mo_reorder_plan mo_reorder_plan_t;

/** Scales and zero points are copied. */
MO_API mo_status_t mo_reorder_plan_create(mo_reorder_plan_t **out, const mo_desc_t *dst,
                                          const mo_desc_t *src,
                                          const mo_reorder_options_t *options);

/** As mo_reorder, for objects with the plan's descriptors. In host memory it allocates nothing,
 * unless the two map the same bytes of a file, when it copies the source first. */
MO_API mo_status_t mo_reorder_plan_run(const mo_reorder_plan_t *plan, mo_memory_t *dst,
                                       const mo_memory_t *src, mo_stream_t *stream);

/** A plan for regions of `dims` elements, for hot loops. */
MO_API mo_status_t mo_reorder_plan_create_region(mo_reorder_plan_t **out, const mo_desc_t *dst,
                                                 const mo_desc_t *src, const int64_t *dims);

/** As mo_reorder_plan_create_region. Flags: MO_SATURATE. */
MO_API mo_status_t mo_reorder_plan_create_region_with_flags(mo_reorder_plan_t **out,
                                                            const mo_desc_t *dst,
                                                            const mo_desc_t *src,
                                                            const int64_t *dims, unsigned flags);

/** As mo_reorder_region, with the plan's dims. The objects need only the plan's types and rank, so
 * they may have grown; it is fastest while their strides and blocks are the plan's. */
MO_API mo_status_t mo_reorder_plan_run_region(const mo_reorder_plan_t *plan, mo_memory_t *dst,
                                              const int64_t *dst_start, const mo_memory_t *src,
                                              const int64_t *src_start, mo_stream_t *stream);

/** The path chosen, such as "convert f32 to s8, transpose 16x144", for people to read. It lasts as
 * long as the plan, and its wording may change. */
MO_API const char *mo_reorder_plan_describe(const mo_reorder_plan_t *plan);

/** Compiles the plan's kernel for `device` and uploads its scales, so that the first run there need
 * not. MO_UNSUPPORTED, with the reason, if no kernel can do the work, which then runs by other
 * means. On the host it does nothing. */
MO_API mo_status_t mo_reorder_plan_build(const mo_reorder_plan_t *plan, mo_device_t *device);

/** How the plan runs between two objects on `device`, such as "1 launch", or "staged through the
 * host" and why. It compiles the kernel now, so that the first run need not. The text is cut to
 * `size`, and its wording may change. */
MO_API mo_status_t mo_reorder_plan_describe_on(const mo_reorder_plan_t *plan, mo_device_t *device,
                                               char *text, size_t size);

/** Frees the plan. NULL is fine. */
MO_API void mo_reorder_plan_release(mo_reorder_plan_t *plan);

/** `memory` as `desc`, on the same device: a view if its bytes already fit, otherwise a copy.
 *
 * `alignment` is a power of two, or 0 for any. `*copied` says which it was, unless it is NULL. */
MO_API mo_status_t mo_memory_as_layout(mo_memory_t **out, const mo_memory_t *memory,
                                       const mo_desc_t *desc, size_t alignment, bool *copied,
                                       mo_stream_t *stream);

/** An object on the same tensor whose handle the host can follow, once `stream` has finished.
 *
 * In host memory it is a view. Otherwise it is a copy, and only mo_memory_unmap writes it back:
 * mo_memory_release would lose the writes. It is read-only with the flag MO_READ_ONLY, or if
 * `memory` is, or overlaps itself. It cannot be rebound. Do not write `memory` itself until it is
 * unmapped. */
MO_API mo_status_t mo_memory_map(mo_memory_t **out, mo_memory_t *memory, unsigned flags,
                                 mo_stream_t *stream);

/** Writes a mapped object back as it is, padding too, unless it is read-only, and then releases it.
 * NULL is fine. */
MO_API mo_status_t mo_memory_unmap(mo_memory_t *mapped, mo_stream_t *stream);

/** Sets all of the data to `value`, and pads. A value that the type cannot hold is refused,
 * and a block type takes only 0. */
MO_API mo_status_t mo_memory_fill(mo_memory_t *memory, double value, mo_stream_t *stream);

/** Reads one element into `*value`, converted to `dtype`. The index may lie in the padding, as for
 * mo_desc_offset. This call and the next are for tests and debugging: they are slow. */
MO_API mo_status_t mo_memory_get_element(const mo_memory_t *memory, const int64_t *index,
                                         mo_dtype_t dtype, void *value);

/** Writes one element of the data from `*value`, which is a `dtype`. It is converted as by
 * mo_reorder, so integers saturate. */
MO_API mo_status_t mo_memory_set_element(mo_memory_t *memory, const int64_t *index,
                                         mo_dtype_t dtype, const void *value);

#ifdef __cplusplus
}
#endif
#endif
