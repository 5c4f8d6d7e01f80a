/** @file
 * Scaled objects: a quantised tensor as one object.
 *
 * Its components are the codes, the scales, and any zero points and tensor scale. Its descriptor
 * and handle are those of the codes, but its values are the dequantised ones.
 *
 * - Reading it dequantises, at any start and size, and does not check the scales.
 * - Writing it quantises by its rule. With computed scales a store must cover whole groups. Only
 *   mo_reorder, mo_memory_fill and a gather that skips no row compute a tensor scale.
 * - Between two objects with the same types and groups, whole groups move as they are, and replace
 *   the destination's scales whatever its rule, unless those are read-only. A part moves so only if
 *   the tensor scales are equal. Any other quantised source is requantised.
 * - Slices of whole groups, permutations, copies, growth, padding and the checker take every
 *   component along.
 * - These refuse it with MO_UNSUPPORTED: the other views, mo_memory_map, the calls that give an
 * object another buffer, those of <memobj/quant.h>, and DLPack. */
#ifndef MO_SCALED_H
#define MO_SCALED_H

#include <memobj/quant.h>

#ifdef __cplusplus
extern "C" {
#endif

/** A view of `codes` and of the objects in `quant`, which may then be released. It copies and
 * writes nothing. While they live they share its storage, so it grows in place only with
 * MO_IN_PLACE. */
MO_API mo_status_t mo_memory_with_scales(mo_memory_t **out, const mo_memory_t *codes,
                                         const mo_quant_t *quant);

/** How a new scaled object is quantised. Set `struct_size` to its sizeof, and zero what you do not
 * use. */
typedef struct {
    size_t struct_size;         /**< the size of this struct, which may grow in a later release */
    unsigned flags;             /**< MO_SATURATE, MO_GIVEN_TENSOR_SCALE */
    mo_scale_rule_t rule;       /**< MO_SCALES_NVFP4 also gives the object a tensor scale */
    const int64_t *group;       /**< as in mo_quant_t */
    mo_dtype_t scale_type;      /**< any float type that suits the rule */
    mo_dtype_t zero_point_type; /**< an integer type, or 0 for no zero points */
} mo_scheme_t;

/** Makes codes that `desc` describes, and their scales, which are dense in the same order of dims.
 *
 * Flags are those of mo_memory_create. Scales that the rule does not compute start as 1, and such
 * zero points as 0, as do those that growth adds. On an empty dim they keep one group, unless
 * groups there have one index. A tensor scale starts as 1. */
MO_API mo_status_t mo_memory_create_scaled(mo_memory_t **out, const mo_desc_t *desc,
                                           const mo_scheme_t *scheme, mo_device_t *device,
                                           unsigned flags);

/** Whether the object has scales, so that its values are not its stored elements. */
MO_API bool mo_memory_is_scaled(const mo_memory_t *memory);

/** Gives a scaled object's rule, grouping and components. Set `quant->struct_size` first.
 *
 * The group and the objects are borrowed from `memory`, and follow it when it grows. You may read,
 * write and view those objects, but not rebind or resize them. */
MO_API mo_status_t mo_memory_get_quant(const mo_memory_t *memory, mo_quant_t *quant);

/** A view of a scaled object's codes, as an ordinary object. */
MO_API mo_status_t mo_memory_view_codes(mo_memory_t **out, const mo_memory_t *memory);

#ifdef __cplusplus
}
#endif
#endif
