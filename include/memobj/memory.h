/** @file
 * The memory object: a descriptor and a buffer whose owner is known and whose padding is right.
 *
 * Objects refer to a shared storage, which frees or releases the buffer when its last holder goes.
 * Retain, release and calls that take a const object are safe from any thread. Calls that rebind or
 * label an object need that one object to themselves. Contents are the caller's to synchronise.
 *
 * Copying, filling, mapping and single elements are in <memobj/reorder.h>. */
#ifndef MO_MEMORY_H
#define MO_MEMORY_H

#include <memobj/desc.h>
#include <memobj/device.h>
#include <memobj/stream.h>

#ifdef __cplusplus
extern "C" {
#endif

/** A descriptor, and a reference to the storage that its elements lie in. */
typedef struct mo_memory mo_memory_t;

/** Who frees an object's buffer. */
typedef enum {
    MO_OWNERSHIP_NONE = 0,     /**< no buffer */
    MO_OWNERSHIP_OWNED = 1,    /**< the library allocated it and will free it */
    MO_OWNERSHIP_BORROWED = 2, /**< the caller keeps it alive */
    MO_OWNERSHIP_ADOPTED = 3   /**< the library will call its `release`, once, with no lock held */
} mo_ownership_t;

/** By default a buffer's padding is written when it is bound, and its data is left alone. */
enum {
    MO_TRUST_PADDING = 1,  /**< neither write nor read the padding */
    MO_VERIFY_PADDING = 2, /**< only read it, and fail with MO_DIRTY_PADDING if it is wrong */
    MO_READ_ONLY = 4,      /**< never write the buffer; its padding is verified unless trusted */
    MO_ZERO_DATA = 8       /**< also set the data to zero bits */
};

/** A host buffer may start at any byte. Every call works on such an object, but your own code must
 * not follow its handle as a typed pointer: see mo_memory_alignment. Views inherit it. */
enum { MO_UNALIGNED = 16 /**< a flag of the calls that bind or view a buffer */ };

/** An object that owns a new buffer: 64-byte aligned, with a capacity that is a multiple of 64.
 * Size 0 has a NULL handle. Flags: MO_TRUST_PADDING, MO_ZERO_DATA. */
MO_API mo_status_t mo_memory_create(mo_memory_t **out, const mo_desc_t *desc, mo_device_t *device,
                                    unsigned flags);

/** An object on the caller's buffer: adopted if it has a `release`, otherwise borrowed. A NULL
 * `buffer` gives an object without one. Without MO_UNALIGNED, the handle needs the alignment of
 * the element's scalar. */
MO_API mo_status_t mo_memory_wrap(mo_memory_t **out, const mo_desc_t *desc, mo_device_t *device,
                                  const mo_buffer_t *buffer, unsigned flags);

/** As mo_memory_create, with the descriptor that mo_desc_parse_with_dims makes:
 *
 *     mo_memory_create_from_text(&image, "f32:nChw8c", 4, dims, NULL, 0);
 *     mo_memory_create_from_text(&bias, "f32:64", 0, NULL, NULL, 0); */
MO_API mo_status_t mo_memory_create_from_text(mo_memory_t **out, const char *text, int rank,
                                              const int64_t *dims, mo_device_t *device,
                                              unsigned flags);

/** As mo_memory_wrap, with the descriptor that mo_desc_parse_with_dims makes. */
MO_API mo_status_t mo_memory_wrap_from_text(mo_memory_t **out, const char *text, int rank,
                                            const int64_t *dims, mo_device_t *device,
                                            const mo_buffer_t *buffer, unsigned flags);

/** Rebinds this object as mo_memory_wrap would, then drops its old storage. Views keep theirs.
 *
 * A borrowed handle inside the object's own owned or adopted storage keeps that storage, and
 * adopting one is refused. Bytes of a borrowed buffer may be adopted while views share it, each
 * byte once: objects that lie within them become adopted too, the others stay borrowed, and
 * `release` runs when the last of them all has gone. */
MO_API mo_status_t mo_memory_set_data_handle(mo_memory_t *memory, const mo_buffer_t *buffer,
                                             unsigned flags);

/** The lowest byte of the tensor, or its buffer if handles are opaque. NULL without a buffer. */
MO_API void *mo_memory_get_data_handle(const mo_memory_t *memory);

/** The bytes from the handle to the tensor. It is 0 unless handles are opaque, as on OpenCL. */
MO_API size_t mo_memory_byte_offset(const mo_memory_t *memory);

/** Rebinds this object to a new owned buffer, as mo_memory_create would. Nothing is copied. */
MO_API mo_status_t mo_memory_allocate(mo_memory_t *memory, unsigned flags);

/** Gives this object a new descriptor, and pads for it. Flags are those of mo_memory_create.
 *
 * The buffer is kept if it is large enough, unshared, writable, aligned for the new type and all
 * the object's own: not a view's, a file's or a DLPack tensor's, and not a user's with gaps.
 * Otherwise the object gets a new owned one. The data is discarded; mo_memory_set_dims keeps it. */
MO_API mo_status_t mo_memory_resize(mo_memory_t *memory, const mo_desc_t *desc, unsigned flags);

/** Hands the buffer to the caller and leaves `memory` without one.
 *
 * The caller frees it with mo_buffer_release, or gives it to another object; `out->release` is NULL
 * if it was borrowed. Fails with MO_IN_USE while anything else holds the storage. What a
 * mo_buffer_t cannot say is refused too: a byte offset, or that a file, a DLPack tensor or a view
 * is read-only. */
MO_API mo_status_t mo_memory_detach(mo_memory_t *memory, mo_buffer_t *out);

/** Adds a reference and returns `memory`. */
MO_API mo_memory_t *mo_memory_retain(mo_memory_t *memory);

/** Drops a reference. NULL is fine. */
MO_API void mo_memory_release(mo_memory_t *memory);

/** Writes the fill value to the halo and zero bits to the block tails. It stores to no byte that
 * holds only data. */
MO_API mo_status_t mo_memory_zero_pad(mo_memory_t *memory, mo_stream_t *stream);

/** Reads the padding. MO_DIRTY_PADDING names the wrong position with the lowest address. */
MO_API mo_status_t mo_memory_verify_padding(const mo_memory_t *memory, mo_stream_t *stream);

/** A view of `dims` elements from `start`. Views share the storage, and copy and write nothing.
 *
 * Where the slice reaches an end of a dim it keeps the halo and tail of that end. One that would
 * cut a block or start on an odd nibble is refused. */
MO_API mo_status_t mo_memory_slice(mo_memory_t **out, const mo_memory_t *memory,
                                   const int64_t *start, const int64_t *dims);

/** A view whose element `i` is the one at `start + i * steps`. A negative step flips.
 *
 * A dim with a step of 1 is as in mo_memory_slice. Any other has no halo, and must not be blocked.
 */
MO_API mo_status_t mo_memory_slice_step(mo_memory_t **out, const mo_memory_t *memory,
                                        const int64_t *start, const int64_t *dims,
                                        const int64_t *steps);

/** A view that repeats dims of 1 and adds dims in front, as in NumPy. If it repeats anything it
 * cannot be written and has no halo, and a tensor with block tails is refused. */
MO_API mo_status_t mo_memory_broadcast(mo_memory_t **out, const mo_memory_t *memory, int rank,
                                       const int64_t *dims);

/** A view with any descriptor, such as a bit cast, that lies within the bytes of `memory`.
 *
 * Its padding is verified. Flags: MO_TRUST_PADDING, MO_READ_ONLY, MO_UNALIGNED. */
MO_API mo_status_t mo_memory_view(mo_memory_t **out, const mo_memory_t *memory,
                                  const mo_desc_t *desc, size_t byte_offset, unsigned flags);

/** A view whose dim `i` is dim `axes[i]` of `memory`. */
MO_API mo_status_t mo_memory_permute(mo_memory_t **out, const mo_memory_t *memory, const int *axes);

/** A view with other dims and the same elements in row-major order. It is refused, with the reason,
 * where that would need a copy. */
MO_API mo_status_t mo_memory_reshape(mo_memory_t **out, const mo_memory_t *memory, int rank,
                                     const int64_t *dims);

/** The descriptor is borrowed. It lasts until the object gets another or is released. */
MO_API const mo_desc_t *mo_memory_desc(const mo_memory_t *memory);

/** The device is borrowed from the object. The CPU too is given as a device, not as NULL. */
MO_API mo_device_t *mo_memory_device(const mo_memory_t *memory);

/** Who frees the buffer. A view has the ownership of its storage. */
MO_API mo_ownership_t mo_memory_ownership(const mo_memory_t *memory);

/** "none", "owned", "borrowed" or "adopted". Never NULL. */
MO_API const char *mo_ownership_name(mo_ownership_t ownership);

/** Whether something else, such as a view or its parent, holds the storage too. */
MO_API bool mo_memory_is_shared(const mo_memory_t *memory);

/** Whether the library refuses to write the object's buffer. */
MO_API bool mo_memory_is_read_only(const mo_memory_t *memory);

/** The bytes from the tensor's lowest to the end of its buffer. */
MO_API size_t mo_memory_capacity(const mo_memory_t *memory);

/** The largest power of two that divides the address of the lowest byte. 0 with a NULL handle. */
MO_API size_t mo_memory_alignment(const mo_memory_t *memory);

/** What mo_memory_advise tells the system. */
typedef enum {
    MO_WILL_NEED = 1,     /**< start to read the object's pages in, from their file or from swap */
    MO_NOT_NEEDED_NOW = 2 /**< take them out of this process's memory until they are next used */
} mo_advice_t;

/** Advises the system on an object in host memory. No value ever changes, so pages that no file
 * holds can leave only if there is swap. On other devices it does nothing. */
MO_API mo_status_t mo_memory_advise(const mo_memory_t *memory, mo_advice_t advice);

/** Names the object in reports. The text is copied; NULL removes it. */
MO_API mo_status_t mo_memory_set_label(mo_memory_t *memory, const char *label);

/** Returns "" if the object has no label. */
MO_API const char *mo_memory_get_label(const mo_memory_t *memory);

#ifdef __cplusplus
}
#endif
#endif
