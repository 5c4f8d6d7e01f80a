/** @file
 * Tensors in files and in shared memory. A mapping lasts as long as its last view. If another
 * program shortens a mapped file, touching the lost part raises SIGBUS. */
#ifndef MO_FILE_H
#define MO_FILE_H

#include <memobj/memory.h>

#ifdef __cplusplus
extern "C" {
#endif

/** What becomes of writes to a mapping. */
typedef enum {
    MO_FILE_READ_ONLY = 0x100000,     /**< its padding is verified unless trusted */
    MO_FILE_COPY_ON_WRITE = 0x200000, /**< writes stay in this process */
    MO_FILE_SHARED = 0x400000         /**< writes reach the file, those of the padding too */
} mo_file_mode_t;

/** Maps the descriptor's bytes from `offset` on, which needs the alignment of the element's scalar
 * or MO_UNALIGNED. Flags are those of mo_memory_wrap; with MO_TRUST_PADDING nothing is read. */
MO_API mo_status_t mo_memory_from_file(mo_memory_t **out, const mo_desc_t *desc, const char *path,
                                       uint64_t offset, mo_file_mode_t mode, unsigned flags);

/** The same for an open file or shared memory. `fd` stays the caller's, and may be closed at once.
 */
MO_API mo_status_t mo_memory_from_fd(mo_memory_t **out, const mo_desc_t *desc, int fd,
                                     uint64_t offset, mo_file_mode_t mode, unsigned flags);

/** An owned, padded object in shared memory that has no name and whose size is sealed. Its data is
 * zero. MO_UNSUPPORTED except on Linux.
 *
 * `*fd` is the caller's to close, and is close-on-exec; on failure it is -1. Another process opens
 * the tensor with mo_memory_from_fd, at offset 0 and with MO_FILE_SHARED. */
MO_API mo_status_t mo_memory_create_shared(mo_memory_t **out, int *fd, const mo_desc_t *desc,
                                           unsigned flags);

#ifdef __cplusplus
}
#endif
#endif
