/** @file
 * Quantisation with a scale for each group of elements, between any layouts.
 *
 * The arithmetic is that of ONNX's QuantizeLinear and DequantizeLinear, in f32, with each scale as
 * it is stored. A zero scale dequantises to 0 and quantises to the zero point, as NaN does in an
 * integer type. What a call writes must not share bytes with any other of its objects.
 *
 * Objects that all lie on one device are worked on there. On its stream the work is only queued, so
 * given scales are then not checked. */
#ifndef MO_QUANT_H
#define MO_QUANT_H

#include <memobj/reorder.h>

#ifdef __cplusplus
extern "C" {
#endif

/** How mo_quantize gets its scales. A computed one never overflows its type, and the elements
 * always saturate. A is the group's largest magnitude, and M the quantised type's largest value. */
typedef enum {
    MO_SCALES_GIVEN = 0,  /**< the scales are only read, and must be finite */
    MO_SCALES_ABSMAX = 1, /**< A / M, without NaN and infinity; see `zero_points` */
    MO_SCALES_MINMAX = 2, /**< ONNX DynamicQuantizeLinear's, likewise; it writes zero points too */
    MO_SCALES_MX = 3,     /**< OCP Microscaling 1.0's, in e8m0; a NaN makes its group's scale NaN */
    MO_SCALES_MX_CEIL = 4, /**< the same, but A / M rounded up, as in cuBLAS, so nothing clips */
    MO_SCALES_NVFP4 = 5,   /**< A / M over `tensor_scale`, in f8_e4m3 and at least 2^-6 */
    /** For a signed integer type with no zero points. The value of magnitude A becomes the type's
     * least code, as q4_0 uses -8, so a scale may be negative. Of two such values, the positive one
     * counts. It leaves out NaN and infinity. */
    MO_SCALES_FULL_RANGE = 6
} mo_scale_rule_t;

/** MO_SCALES_NVFP4 reads `tensor_scale`, as the other rules do. Otherwise it writes it first. */
enum { MO_GIVEN_TENSOR_SCALE = 0x800 /**< a flag of mo_quant_t and mo_scheme_t */ };

/** Set `struct_size` to its sizeof, and zero what you do not use. */
typedef struct {
    size_t struct_size;   /**< the size of this struct, which may grow in a later release */
    unsigned flags;       /**< MO_SATURATE, MO_GIVEN_TENSOR_SCALE */
    mo_scale_rule_t rule; /**< mo_dequantize only reads scales, whatever made them */
    /** On each dim, how many indices share a scale. The last group may be short, and a group may be
     * larger than its dim. */
    const int64_t *group;
    mo_memory_t *scales; /**< of any float type, with dims of ceil(dim / group) */
    /** NULL, or of any integer type, with the dims of `scales`. MO_SCALES_ABSMAX reads them, and
     * takes for M the distance to the nearer end of the type, or to the other if they lie at an
     * end. */
    mo_memory_t *zero_points;
    mo_memory_t *tensor_scale; /**< NULL, or one f32 that multiplies every scale */
} mo_quant_t;

/** dst = src / scale, rounded, + zero point. It leaves all that it writes padded. */
MO_API mo_status_t mo_quantize(mo_memory_t *dst, const mo_memory_t *src, const mo_quant_t *quant,
                               mo_stream_t *stream);

/** dst = (src - zero point) * scale. An e8m0 scale may be NaN, which makes its group NaN. */
MO_API mo_status_t mo_dequantize(mo_memory_t *dst, const mo_memory_t *src, const mo_quant_t *quant,
                                 mo_stream_t *stream);

/** A quantisation or dequantisation that is checked and worked out beforehand. Many threads may run
 * it at once. */
typedef struct mo_quant_plan mo_quant_plan_t;

/** The flags of `quant` also hold MO_QUANTIZE or MO_DEQUANTIZE. Of its objects only the descriptors
 * are kept, so they need no buffers. */
MO_API mo_status_t mo_quant_plan_create(mo_quant_plan_t **out, const mo_desc_t *dst,
                                        const mo_desc_t *src, const mo_quant_t *quant);

/** As mo_reorder_plan_build. Its kernels also serve scaled objects with these descriptors. */
MO_API mo_status_t mo_quant_plan_build(const mo_quant_plan_t *plan, mo_device_t *device);

/** Runs the plan on objects that have its descriptors. Only the objects of `quant` are used. */
MO_API mo_status_t mo_quant_plan_run(const mo_quant_plan_t *plan, mo_memory_t *dst,
                                     const mo_memory_t *src, const mo_quant_t *quant,
                                     mo_stream_t *stream);

/** Frees the plan. NULL is fine. */
MO_API void mo_quant_plan_release(mo_quant_plan_t *plan);

/** Takes a block type apart, without loss, into any layouts.
 *
 * A value is element * scale + minimum. Only q4_1, q5_1, q2_k, q4_k and q5_k have minimums; for the
 * others `minimums` is NULL. Scales and minimums have one for every 32 elements of the last dim, or
 * every 16 in q2_k, q3_k and q6_k. They are f32 or f64, or f16 for blocks of 32, or e8m0 for mxfp4.
 *
 * The elements are f4_e2m1 for mxfp4, and otherwise s4, u4, s8 or u8, if that holds them. In an
 * unsigned type they have a zero point: 4 in q3_k, 8 in q4_0, 16 in q5_0, 32 in q6_k, and 128 in
 * q8_0, iq4_nl and iq4_xs. */
MO_API mo_status_t mo_split_blocks(mo_memory_t *elements, mo_memory_t *scales,
                                   mo_memory_t *minimums, const mo_memory_t *blocks,
                                   mo_stream_t *stream);

/** Undoes mo_split_blocks for blocks of 32. Scales are rounded to f16, and an element that has no
 * code is refused. */
MO_API mo_status_t mo_join_blocks(mo_memory_t *blocks, const mo_memory_t *elements,
                                  const mo_memory_t *scales, const mo_memory_t *minimums,
                                  mo_stream_t *stream);

#ifdef __cplusplus
}
#endif
#endif
