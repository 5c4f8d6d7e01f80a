/** @file
 * Tensors to and from NumPy, PyTorch and others, with no copy. DLPack's own header is not needed,
 * and may be included before or after this one. */
#ifndef MO_DLPACK_H
#define MO_DLPACK_H

#include <memobj/memory.h>

#ifdef __cplusplus
extern "C" {
#endif

struct DLManagedTensor;
struct DLManagedTensorVersioned;

/** Adopts a tensor of DLPack 1.x: its deleter runs once, when the last holder of the storage goes.
 * A tensor that is refused is still the caller's.
 *
 * Flags are those of mo_memory_wrap. It is read-only too if the tensor says so. Lanes become one
 * more, innermost dim. Work that is queued on the tensor is the caller's to wait for. */
MO_API mo_status_t mo_memory_from_dlpack(mo_memory_t **out, struct DLManagedTensorVersioned *tensor,
                                         unsigned flags);

/** As mo_memory_from_dlpack, for DLPack's older form. */
MO_API mo_status_t mo_memory_from_dlpack_legacy(mo_memory_t **out, struct DLManagedTensor *tensor,
                                                unsigned flags);

enum {
    MO_EXPORT_BORROWED =
        0x10000, /**< the caller vouches that a borrowed buffer outlives the export */
    MO_EXPORT_PHYSICAL =
        0x20000, /**< every stored position, with blocks as dims, outermost first */
    /** A writable copy in place of a tensor that is read-only, steps backwards or is misaligned.
     * PyTorch writes to the first kind and aborts on the second; the third is otherwise refused. */
    MO_EXPORT_COPY_IF_UNSAFE = 0x40000,
    MO_EXPORT_LANES = 0x80000, /**< the last dim goes out as lanes */
    /** Pairs along the last dim go out as one element of two lanes, so f4_e2m1:4x32 is PyTorch's
     * float4_e2m1fn_x2 of 4x16. */
    MO_EXPORT_PAIRS = 0x800000
};

/** A tensor that keeps the storage alive until its deleter runs, on any thread, whatever becomes of
 * `memory`. A halo is left out by strides; a blocked layout needs MO_EXPORT_PHYSICAL. The tensor is
 * flagged read-only if the memory is, or if its elements overlap, as those of a broadcast do. */
MO_API mo_status_t mo_memory_to_dlpack(struct DLManagedTensorVersioned **out, mo_memory_t *memory,
                                       unsigned flags);

/** Exports in DLPack's older form, which cannot say read-only, so read-only memory is refused. */
MO_API mo_status_t mo_memory_to_dlpack_legacy(struct DLManagedTensor **out, mo_memory_t *memory,
                                              unsigned flags);

/** Runs the deleter of a tensor that nobody took, ours or another's. NULL is fine. */
MO_API void mo_dlpack_release(struct DLManagedTensorVersioned *tensor);

/** As mo_dlpack_release, for DLPack's older form. */
MO_API void mo_dlpack_release_legacy(struct DLManagedTensor *tensor);

#ifdef __cplusplus
}
#endif
#endif
