/* Mapped files and shared memory. */
#include "memory/memory.h"
#include "memory/object.h"

#include <memobj/file.h>

#include <inttypes.h>
#include <stdio.h>

typedef struct {
    const char *name;
    int fd;
    uint64_t offset;
    mo_file_mode_t mode;
    bool is_ours; /* The library made the file, so its bytes count as owned. */
} range_t;

static mo_status_t check_mode(mo_file_mode_t mode) {
    if (mode != MO_FILE_READ_ONLY && mode != MO_FILE_COPY_ON_WRITE && mode != MO_FILE_SHARED)
        return MO_INVALID("%d is not a mode for a file", (int)mode);
    return MO_OK;
}

static mo_status_t check_range(const range_t *range, const mo_desc_t *desc, unsigned flags,
                               mo_file_id_t *file) {
    if ((range->offset & desc->alignment_mask) && !(flags & MO_UNALIGNED))
        return MO_INVALID(
            "offset %" PRIu64
            " is not aligned to the %zu bytes that %s needs; MO_UNALIGNED allows that",
            range->offset, desc->alignment_mask + 1, mo_dtype_name(desc->shape.dtype));
    uint64_t size = 0;
    MO_TRY(mo_os_examine_file(range->fd, range->name, &size, file));
    if (range->offset > size || desc->size > size - range->offset)
        return MO_INVALID("%s holds %" PRIu64 " bytes, %s needs %zu from offset %" PRIu64,
                          range->name, size, MO_TEXT_OF(desc), desc->size, range->offset);
    return MO_OK;
}

static mo_status_t map(mo_memory_t **out, const mo_desc_t *desc, range_t range, unsigned flags,
                       const void *caller) {
    mo_file_id_t file;
    MO_TRY(check_range(&range, desc, flags, &file));
    flags |= range.mode == MO_FILE_READ_ONLY ? MO_READ_ONLY : 0;
    mo_file_bytes_t *bytes = malloc(sizeof *bytes);
    if (!bytes)
        return MO_NO_MEMORY_FOR("a mapping");
    *bytes = (mo_file_bytes_t){file, range.offset, desc->size, range.mode == MO_FILE_COPY_ON_WRITE};
    const unsigned access =
        (flags & MO_READ_ONLY ? 0U : MO_MAP_WRITABLE) | (bytes->is_private ? MO_MAP_PRIVATE : 0U);
    mo_place_t place = mo_place_on_host(NULL);
    mo_desc_t *reference = mo_desc_retain(desc);
    mo_annex_t *annex = NULL;
    mo_status_t status = range.mode == MO_FILE_SHARED ? mo_annex_create(&annex) : MO_OK;
    if (status == MO_OK && desc->size)
        status = mo_os_map(&place.handle, range.fd, range.name, range.offset, desc->size, access);
    if (status == MO_OK)
        status = mo_memory_adopt_place(
            out, &reference, &place,
            &(mo_owner_t){mo_file_bytes_unmap, bytes, .is_ours = range.is_ours}, flags, caller);
    mo_desc_release(reference);
    if (status != MO_OK) {
        mo_file_bytes_unmap(place.handle, bytes);
        free(annex);
    } else if (annex) {
        mo_memory_mark_as_shared_file(*out, annex);
    }
    return status;
}

mo_status_t mo_memory_from_fd(mo_memory_t **out, const mo_desc_t *desc, int fd, uint64_t offset,
                              mo_file_mode_t mode, unsigned flags) {
    MO_CLEAR_OUT(out);
    MO_REQUIRE(desc);
    MO_TRY(check_mode(mode));
    char name[32];
    snprintf(name, sizeof name, "file descriptor %d", fd);
    return map(out, desc, (range_t){name, fd, offset, mode, false}, flags, MO_CALLER);
}

mo_status_t mo_memory_from_file(mo_memory_t **out, const mo_desc_t *desc, const char *path,
                                uint64_t offset, mo_file_mode_t mode, unsigned flags) {
    MO_CLEAR_OUT(out);
    MO_REQUIRE(desc);
    MO_REQUIRE(path);
    MO_TRY(check_mode(mode));
    int fd = -1;
    MO_TRY(mo_os_open_file(&fd, path, mode == MO_FILE_SHARED && !(flags & MO_READ_ONLY)));
    const mo_status_t status =
        map(out, desc, (range_t){path, fd, offset, mode, false}, flags, MO_CALLER);
    mo_os_close_file(fd);
    return status;
}

mo_status_t mo_memory_create_shared(mo_memory_t **out, int *fd, const mo_desc_t *desc,
                                    unsigned flags) {
    if (fd)
        *fd = -1;
    MO_CLEAR_OUT(out);
    MO_REQUIRE(fd);
    MO_REQUIRE(desc);
    MO_TRY(mo_check_flags(flags, MO_NEW_BUFFER_FLAGS));
    range_t range = {"shared memory", .mode = MO_FILE_SHARED, .is_ours = true};
    MO_TRY(mo_os_create_shared(&range.fd, desc->size));
    const mo_status_t status = map(out, desc, range, flags & MO_TRUST_PADDING, MO_CALLER);
    if (status == MO_OK)
        *fd = range.fd;
    else
        mo_os_close_file(range.fd);
    return status;
}
