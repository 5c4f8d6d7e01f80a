/* Opening and mapping files and shared memory. */
#include "base/os_posix.h"

#ifndef _WIN32
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

static mo_status_t fail_to(const char *doing, const char *name) {
    const int code = errno;
    return MO_FAIL(code == ENOMEM ? MO_OUT_OF_MEMORY : MO_IO_ERROR, "cannot %s %s: %s", doing, name,
                   strerror(code));
}

mo_status_t mo_os_open_file(int *fd, const char *path, bool writes) {
    /* Without O_NONBLOCK, a named pipe would hang here before it could be refused. */
    *fd = open(path, (writes ? O_RDWR : O_RDONLY) | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    return *fd < 0 ? fail_to("open", path) : MO_OK;
}

void mo_os_close_file(int fd) {
    close(fd);
}

mo_status_t mo_os_create_file(FILE **out, const char *path) {
    return (*out = fopen(path, "we")) ? MO_OK : fail_to("create", path);
}

mo_status_t mo_os_examine_file(int fd, const char *name, uint64_t *size, mo_file_id_t *id) {
    struct stat status;
    if (fstat(fd, &status) != 0)
        return fail_to("examine", name);
    if (!S_ISREG(status.st_mode))
        return MO_FAIL(MO_IO_ERROR, "%s is not a regular file", name);
    *size = (uint64_t)status.st_size;
    *id = (mo_file_id_t){(uint64_t)status.st_dev, status.st_ino};
    return MO_OK;
}

#ifdef __linux__
#include <sys/sysinfo.h>

/* Past these limits the kernel would send a signal, at once or when the pages are touched. */
static mo_status_t check_shared_size(size_t size) {
    struct rlimit limit;
    if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && size > limit.rlim_cur)
        return MO_FAIL(MO_OUT_OF_MEMORY,
                       "%zu bytes of shared memory is past this process's limit of %" PRIu64
                       " on a file's size; raise it with ulimit -f",
                       size, (uint64_t)limit.rlim_cur);
    struct sysinfo machine;
    if (sysinfo(&machine) != 0)
        return MO_OK;
    const uint64_t total = ((uint64_t)machine.totalram + machine.totalswap) * machine.mem_unit;
    if (size > total)
        return MO_FAIL(MO_OUT_OF_MEMORY,
                       "%zu bytes of shared memory is more than this machine's %" PRIu64
                       " of memory and swap",
                       size, total);
    return MO_OK;
}

mo_status_t mo_os_create_shared(int *fd, size_t size) {
    MO_TRY(check_shared_size(size));
    *fd = memfd_create("memobj", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (*fd < 0)
        return fail_to("create", "shared memory");
    if (ftruncate(*fd, (off_t)size) == 0 &&
        fcntl(*fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW) == 0)
        return MO_OK;
    const mo_status_t status = fail_to("size", "shared memory");
    close(*fd);
    return status;
}
#else
mo_status_t mo_os_create_shared(int *fd, size_t size) {
    (void)fd, (void)size;
    return MO_FAIL(MO_UNSUPPORTED,
                   "only Linux has sealed shared memory; map a file with MO_FILE_SHARED");
}
#endif

static size_t page_size(void) {
    return (size_t)sysconf(_SC_PAGESIZE);
}

mo_status_t mo_os_map(void **out, int fd, const char *name, uint64_t offset, size_t size,
                      unsigned flags) {
    const size_t skipped = (size_t)(offset % page_size());
    /* Reserving room for a copy of every page would refuse a file that is larger than memory. */
    char *start = mmap(NULL, skipped + size, PROT_READ | (flags & MO_MAP_WRITABLE ? PROT_WRITE : 0),
                       flags & MO_MAP_PRIVATE ? MAP_PRIVATE | MAP_NORESERVE : MAP_SHARED, fd,
                       (off_t)(offset - skipped));
    if (start == MAP_FAILED)
        return fail_to("map", name);
    *out = start + skipped;
    return MO_OK;
}

void mo_os_unmap(void *start, size_t size) {
    const size_t skipped = (uintptr_t)start % page_size();
    munmap((char *)start - skipped, skipped + size);
}
#endif
