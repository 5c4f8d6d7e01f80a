/* Opening and mapping files on Windows. File descriptors are those of the C library. */
#include "base/os_windows.h"

#ifdef _WIN32
#include <fcntl.h>
#include <io.h>
#include <stdlib.h>

static mo_status_t open_as(int *fd, const char *path, DWORD access, DWORD disposition) {
    wchar_t *wide = mo_os_widen(path);
    /* Other programs may go on writing, renaming and deleting the file, as on POSIX. */
    HANDLE file =
        wide ? CreateFileW(wide, access, FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE,
                           NULL, disposition, FILE_FLAG_BACKUP_SEMANTICS, NULL)
             : INVALID_HANDLE_VALUE;
    const mo_status_t status =
        file == INVALID_HANDLE_VALUE
            ? mo_os_fail_to(disposition == OPEN_EXISTING ? "open" : "create", path)
            : MO_OK;
    free(wide);
    MO_TRY(status);
    if ((*fd = _open_osfhandle((intptr_t)file, _O_BINARY | _O_NOINHERIT)) >= 0)
        return MO_OK;
    CloseHandle(file);
    return MO_FAIL(MO_IO_ERROR, "cannot open %s: too many files are open", path);
}

mo_status_t mo_os_open_file(int *fd, const char *path, bool writes) {
    return open_as(fd, path, GENERIC_READ | (writes ? GENERIC_WRITE : 0), OPEN_EXISTING);
}

void mo_os_close_file(int fd) {
    _close(fd);
}

mo_status_t mo_os_create_file(FILE **out, const char *path) {
    int fd = -1;
    MO_TRY(open_as(&fd, path, GENERIC_WRITE, CREATE_ALWAYS));
    if ((*out = _fdopen(fd, "wb")))
        return MO_OK;
    _close(fd);
    return MO_NO_MEMORY_FOR("a file");
}

static HANDLE handle_of(int fd) {
    return fd < 0 ? INVALID_HANDLE_VALUE : (HANDLE)_get_osfhandle(fd);
}

mo_status_t mo_os_examine_file(int fd, const char *name, uint64_t *size, mo_file_id_t *id) {
    BY_HANDLE_FILE_INFORMATION status;
    if (!GetFileInformationByHandle(handle_of(fd), &status))
        return mo_os_fail_to("examine", name);
    if (GetFileType(handle_of(fd)) != FILE_TYPE_DISK ||
        (status.dwFileAttributes & FILE_ATTRIBUTE_DIRECTORY))
        return MO_FAIL(MO_IO_ERROR, "%s is not a regular file", name);
    *size = (uint64_t)status.nFileSizeHigh << 32 | status.nFileSizeLow;
    *id = (mo_file_id_t){status.dwVolumeSerialNumber,
                         (uint64_t)status.nFileIndexHigh << 32 | status.nFileIndexLow};
    return MO_OK;
}

mo_status_t mo_os_create_shared(int *fd, size_t size) {
    (void)fd, (void)size;
    return MO_FAIL(
        MO_UNSUPPORTED,
        "shared memory has no file descriptor on Windows; map a file with MO_FILE_SHARED");
}

static size_t view_alignment(void) {
    SYSTEM_INFO system;
    GetSystemInfo(&system);
    return system.dwAllocationGranularity;
}

mo_status_t mo_os_map(void **out, int fd, const char *name, uint64_t offset, size_t size,
                      unsigned flags) {
    const size_t skipped = (size_t)(offset % view_alignment());
    const bool writes = flags & MO_MAP_WRITABLE, copies = writes && (flags & MO_MAP_PRIVATE);
    HANDLE mapping = CreateFileMappingW(handle_of(fd), NULL,
                                        copies   ? PAGE_WRITECOPY
                                        : writes ? PAGE_READWRITE
                                                 : PAGE_READONLY,
                                        0, 0, NULL);
    char *start =
        mapping ? MapViewOfFile(mapping,
                                copies   ? FILE_MAP_COPY
                                : writes ? FILE_MAP_WRITE
                                         : FILE_MAP_READ,
                                (DWORD)(offset >> 32), (DWORD)(offset - skipped), skipped + size)
                : NULL;
    const mo_status_t status = start ? MO_OK : mo_os_fail_to("map", name);
    if (mapping)
        CloseHandle(mapping);
    if (start)
        *out = start + skipped;
    return status;
}

void mo_os_unmap(void *start, size_t size) {
    (void)size;
    UnmapViewOfFile((char *)start - (uintptr_t)start % view_alignment());
}
#endif
