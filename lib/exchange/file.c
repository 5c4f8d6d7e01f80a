/* Mapped files and shared memory. */
#include "base/posix.h"

#include "base/checked.h"
#include "memory/memory.h"

#include <memobj/file.h>

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

typedef struct {
    const char *name;
    int fd;
    uint64_t offset;
    mo_file_mode_t mode;
} range_t;

static mo_status_t fail_to(const char *doing, const char *name) {
    const int code = errno;
    return MO_FAIL(code == ENOMEM ? MO_OUT_OF_MEMORY : MO_IO_ERROR, "cannot %s %s: %s", doing, name,
                   strerror(code));
}

static size_t page_size(void) {
    return (size_t)sysconf(_SC_PAGESIZE);
}

static void unmap(void *handle, void *end) {
    if (!handle)
        return;
    char *start = (char *)handle - (uintptr_t)handle % page_size();
    munmap(start, (size_t)((char *)end - start));
}

static mo_status_t check_mode(mo_file_mode_t mode) {
    if (mode != MO_FILE_READ_ONLY && mode != MO_FILE_COPY_ON_WRITE && mode != MO_FILE_SHARED)
        return MO_INVALID("%d is not a mode for a file", (int)mode);
    return MO_OK;
}

static mo_status_t check_range(const range_t *range, const mo_desc_t *desc) {
    struct stat status;
    if (range->offset & desc->alignment_mask)
        return MO_INVALID("offset %" PRIu64 " is not aligned to the %zu bytes that %s needs",
                          range->offset, desc->alignment_mask + 1,
                          mo_dtype_name(desc->shape.dtype));
    if (fstat(range->fd, &status) != 0)
        return fail_to("examine", range->name);
    if (!S_ISREG(status.st_mode))
        return MO_FAIL(MO_IO_ERROR, "%s is not a regular file", range->name);
    const uint64_t size = (uint64_t)status.st_size;
    if (range->offset > size || desc->size > size - range->offset)
        return MO_INVALID("%s holds %" PRIu64 " bytes, %s needs %zu from offset %" PRIu64,
                          range->name, size, MO_TEXT_OF(desc), desc->size, range->offset);
    return MO_OK;
}

static mo_status_t map(mo_memory_t **out, const mo_desc_t *desc, range_t range, unsigned flags,
                       const void *caller) {
    MO_TRY(check_range(&range, desc));
    flags |= range.mode == MO_FILE_READ_ONLY ? MO_READ_ONLY : 0;
    mo_place_t place = mo_place_on_host(NULL);
    mo_buffer_t owner = {.release = unmap};
    if (desc->size) {
        const size_t skipped = (size_t)(range.offset % page_size());
        char *start = mmap(NULL, skipped + desc->size,
                           flags & MO_READ_ONLY ? PROT_READ : PROT_READ | PROT_WRITE,
                           range.mode == MO_FILE_COPY_ON_WRITE ? MAP_PRIVATE : MAP_SHARED, range.fd,
                           (off_t)(range.offset - skipped));
        if (start == MAP_FAILED)
            return fail_to("map", range.name);
        place.handle = start + skipped;
        owner.context = start + skipped + desc->size;
    }
    mo_desc_t *reference = mo_desc_retain(desc);
    const mo_status_t status =
        mo_memory_adopt_place(out, &reference, &place, &owner, flags, caller);
    mo_desc_release(reference);
    if (status != MO_OK)
        unmap(place.handle, owner.context);
    return status;
}

mo_status_t mo_memory_from_fd(mo_memory_t **out, const mo_desc_t *desc, int fd, uint64_t offset,
                              mo_file_mode_t mode, unsigned flags) {
    MO_CLEAR_OUT(out);
    MO_REQUIRE(desc);
    MO_TRY(check_mode(mode));
    char name[32];
    snprintf(name, sizeof name, "file descriptor %d", fd);
    return map(out, desc, (range_t){name, fd, offset, mode}, flags, MO_CALLER);
}

mo_status_t mo_memory_from_file(mo_memory_t **out, const mo_desc_t *desc, const char *path,
                                uint64_t offset, mo_file_mode_t mode, unsigned flags) {
    MO_CLEAR_OUT(out);
    MO_REQUIRE(desc);
    MO_REQUIRE(path);
    MO_TRY(check_mode(mode));
    /* Without O_NONBLOCK, a named pipe would hang here before it could be refused. */
    const bool writes = mode == MO_FILE_SHARED && !(flags & MO_READ_ONLY);
    const int fd = open(path, (writes ? O_RDWR : O_RDONLY) | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (fd < 0)
        return fail_to("open", path);
    const mo_status_t status = map(out, desc, (range_t){path, fd, offset, mode}, flags, MO_CALLER);
    close(fd);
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
    const range_t range = {"shared memory", memfd_create("memobj", MFD_CLOEXEC | MFD_ALLOW_SEALING),
                           0, MO_FILE_SHARED};
    if (range.fd < 0)
        return fail_to("create", range.name);
    /* Sealed, so that no other process can take pages from under this one. */
    mo_status_t status = MO_OK;
    if (ftruncate(range.fd, (off_t)desc->size) != 0 ||
        fcntl(range.fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW) != 0)
        status = fail_to("size", range.name);
    else
        status = map(out, desc, range, flags & MO_TRUST_PADDING, MO_CALLER);
    if (status != MO_OK) {
        close(range.fd);
        return status;
    }
    atomic_store(&(*out)->binding.storage->ownership, MO_OWNERSHIP_OWNED);
    *fd = range.fd;
    return MO_OK;
}
