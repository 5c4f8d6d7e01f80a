#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#ifndef _FILE_OFFSET_BITS
#define _FILE_OFFSET_BITS 64
#endif
#include "os.h"

#include "fail.h"

#ifndef _WIN32
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

static mo_status_t fail_to(const char *doing) {
    const int code = errno;
    return FAIL(code == ENOMEM ? MO_OUT_OF_MEMORY : MO_IO_ERROR, "cannot %s: %s", doing,
                strerror(code));
}

const char *mo_file_name_in(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

/* On macOS, fsync stops at the drive's cache. Some file systems there lack F_FULLFSYNC. */
static int sync_to_disk(int fd) {
#ifdef F_FULLFSYNC
    if (fcntl(fd, F_FULLFSYNC) == 0)
        return 0;
    if (errno == EIO || errno == ENOSPC)
        return -1;
#endif
    return fsync(fd);
}

bool mo_name_matches(const char *name, const char *pattern) {
    return fnmatch(pattern, name, 0) == 0;
}

mo_status_t mo_examine_path(mo_path_facts_t *facts, const char *path) {
    struct stat status;
    *facts = (mo_path_facts_t){0};
    if (stat(path, &status) != 0)
        return errno == ENOMEM || errno == EIO ? fail_to("examine it") : MO_OK;
    *facts = (mo_path_facts_t){true,
                               S_ISREG(status.st_mode),
                               S_ISDIR(status.st_mode),
                               (uint64_t)status.st_size,
                               (uint64_t)status.st_dev,
                               (uint64_t)status.st_ino};
    return MO_OK;
}

mo_status_t mo_list_folder(mo_table_t *names, mo_store_t *store, const char *folder) {
    DIR *listing = opendir(*folder ? folder : ".");
    if (!listing)
        return fail_to("list the folder");
    mo_status_t status = MO_OK;
    while (status == MO_OK) {
        errno = 0;
        const struct dirent *entry = readdir(listing);
        if (!entry) {
            status = errno ? fail_to("list the folder") : MO_OK;
            break;
        }
        char *name = mo_store_format(store, "%s", entry->d_name);
        status = name ? mo_table_add(names, name, name, "file name") : NO_MEMORY();
    }
    closedir(listing);
    return status;
}

mo_status_t mo_make_folder(const char *folder) {
    return mkdir(folder, 0777) == 0 ? MO_OK : fail_to("make the folder");
}

mo_status_t mo_rename_file(const char *from, const char *to) {
    return renameat(AT_FDCWD, from, AT_FDCWD, to) == 0 ? MO_OK : fail_to("rename it");
}

void mo_remove_file(const char *path) {
    unlink(path);
}

void mo_remove_empty_folder(const char *folder) {
    rmdir(folder);
}

void mo_sync_folder(const char *folder) {
    const int fd = open(*folder ? folder : ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd >= 0) {
        (void)sync_to_disk(fd);
        close(fd);
    }
}

static mo_status_t map_open_file(mo_memory_t **out, int fd, mo_file_mode_t mode) {
    struct stat status;
    if (fstat(fd, &status) != 0)
        return fail_to("examine it");
    if (!S_ISREG(status.st_mode))
        return FAIL(MO_IO_ERROR, "it is not a regular file");
    mo_desc_t *desc = NULL;
    TRY(mo_desc_create(&desc, MO_U8, 1, (int64_t[]){status.st_size}, NULL));
    const mo_status_t result = mo_memory_from_fd(out, desc, fd, 0, mode, 0);
    mo_desc_release(desc);
    return result;
}

mo_status_t mo_map_whole_file(mo_memory_t **out, const char *path, mo_file_mode_t mode) {
    const int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (fd < 0)
        return fail_to("open it");
    const mo_status_t status = map_open_file(out, fd, mode);
    close(fd);
    return status;
}

void mo_forget_pages(const mo_memory_t *file) {
    if (mo_memory_get_data_handle(file))
        madvise(mo_memory_get_data_handle(file), mo_desc_size(mo_memory_desc(file)), MADV_DONTNEED);
}

struct mo_draft {
    int folder, fd;
    int write_back_error; /* an errno that fsync would not report a second time */
    char own_name[64];    /* The draft's temporary name, or "" while it has none. */
    char name[];          /* The name of the finished file within the folder. */
};

static void draw_name(mo_draft_t *draft) {
    static atomic_uint drawn;
    snprintf(draft->own_name, sizeof draft->own_name, ".memobj-%ld-%u.tmp", (long)getpid(),
             drawn++);
}

/* A file with no name leaves nothing behind if the process is killed. Naming it needs /proc. */
static void open_draft(mo_draft_t *draft) {
    enum { ANYONE = 0666 };
#ifdef O_TMPFILE
    if (access("/proc/self/fd", X_OK) == 0 &&
        (draft->fd = openat(draft->folder, ".", O_TMPFILE | O_RDWR | O_CLOEXEC, ANYONE)) >= 0)
        return;
#endif
    do
        draw_name(draft);
    while ((draft->fd = openat(draft->folder, draft->own_name,
                               O_CREAT | O_EXCL | O_RDWR | O_CLOEXEC, ANYONE)) < 0 &&
           errno == EEXIST);
    if (draft->fd < 0)
        *draft->own_name = '\0';
}

/* The room for the file's name first holds the folder's name, until the folder is open. */
static mo_status_t start_draft(mo_draft_t *draft, const char *path) {
    const char *name = mo_file_name_in(path);
    memcpy(draft->name, path, (size_t)(name - path));
    if ((draft->folder =
             open(name > path ? draft->name : ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC)) < 0)
        return fail_to("open its folder");
    memcpy(draft->name, name, strlen(name) + 1);
    struct stat old;
    const bool replaces = stat(path, &old) == 0;
    if (!replaces && (errno == ENOMEM || errno == EIO)) /* there may be permissions to keep */
        return fail_to("examine it");
    if (replaces && !S_ISREG(old.st_mode))
        return FAIL(MO_IO_ERROR, "it is there already, and is not a regular file");
    if (replaces && access(path, W_OK) != 0)
        return fail_to("replace it");
    open_draft(draft);
    if (draft->fd < 0)
        return fail_to("create a file in its folder");
    if (replaces) /* some file systems have no permissions to keep */
        (void)fchmod(draft->fd, old.st_mode & 0777);
    return MO_OK;
}

mo_status_t mo_draft_create(mo_draft_t **out, const char *path) {
    mo_draft_t *draft = calloc(1, sizeof *draft + strlen(path) + 1);
    if (!draft)
        return NO_MEMORY();
    draft->folder = draft->fd = -1;
    const mo_status_t status = start_draft(draft, path);
    if (status == MO_OK)
        *out = draft;
    else
        mo_draft_release(draft);
    return status;
}

/* Past the process's limit the kernel would send a signal. */
mo_status_t mo_draft_set_size(mo_draft_t *draft, uint64_t size) {
    struct rlimit limit;
    if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && size > limit.rlim_cur)
        return FAIL(MO_IO_ERROR,
                    "%" PRIu64 " bytes is past this process's limit on a file's size (ulimit -f)",
                    size);
    return ftruncate(draft->fd, (off_t)size) == 0 ? MO_OK : fail_to("size it");
}

mo_status_t mo_draft_write(mo_draft_t *draft, uint64_t offset, const void *bytes, size_t size) {
    for (size_t done = 0; done < size;) {
        const ssize_t written =
            pwrite(draft->fd, (const char *)bytes + done, size - done, (off_t)(offset + done));
        if (written < 0 && errno != EINTR)
            return fail_to("write it");
        done += written < 0 ? 0 : (size_t)written;
    }
    return MO_OK;
}

mo_status_t mo_draft_read(mo_draft_t *draft, uint64_t offset, void *bytes, size_t size) {
    for (size_t done = 0; done < size;) {
        const ssize_t got =
            pread(draft->fd, (char *)bytes + done, size - done, (off_t)(offset + done));
        if (got == 0)
            errno = EIO;
        if (got <= 0 && errno != EINTR)
            return fail_to("read it back");
        done += got < 0 ? 0 : (size_t)got;
    }
    return MO_OK;
}

static mo_status_t give_name(mo_draft_t *draft) {
    char self[40];
    snprintf(self, sizeof self, "/proc/self/fd/%d", draft->fd);
    do {
        draw_name(draft);
        if (linkat(AT_FDCWD, self, draft->folder, draft->own_name, AT_SYMLINK_FOLLOW) == 0)
            return MO_OK;
    } while (errno == EEXIST);
    *draft->own_name = '\0';
    return fail_to("name it");
}

void mo_draft_write_back(mo_draft_t *draft) {
#ifdef SYNC_FILE_RANGE_WRITE
    /* Other errors only mean that this system does not offer the call. */
    if (sync_file_range(draft->fd, 0, 0, SYNC_FILE_RANGE_WAIT_BEFORE | SYNC_FILE_RANGE_WRITE) !=
            0 &&
        errno != ENOSYS && errno != EINVAL && errno != EPERM && errno != EOPNOTSUPP)
        draft->write_back_error = errno;
#else
    (void)draft;
#endif
}

mo_status_t mo_draft_sync(mo_draft_t *draft) {
    errno = draft->write_back_error;
    draft->write_back_error = 0;
    return errno == 0 && sync_to_disk(draft->fd) == 0 ? MO_OK : fail_to("write it to the disk");
}

static mo_status_t rename_draft(mo_draft_t *draft, const char *name) {
    if (!*draft->own_name)
        TRY(give_name(draft));
    /* A network's file system may report a full disk only when a descriptor is closed. */
    const int copy = fcntl(draft->fd, F_DUPFD_CLOEXEC, 0);
    if (copy < 0 || close(copy) != 0)
        return fail_to("write it");
    if (renameat(draft->folder, draft->own_name, draft->folder, name) != 0)
        return fail_to("put it in place");
    *draft->own_name = '\0';
    return MO_OK;
}

mo_status_t mo_draft_commit_as(mo_draft_t *draft, const char *path) {
    return rename_draft(draft, mo_file_name_in(path));
}

mo_status_t mo_draft_commit(mo_draft_t *draft, bool syncs) {
    TRY(rename_draft(draft, draft->name));
    if (syncs) /* The file is in place by now, even if this sync fails. */
        (void)sync_to_disk(draft->folder);
    return MO_OK;
}

void mo_draft_release(mo_draft_t *draft) {
    if (!draft)
        return;
    if (*draft->own_name)
        unlinkat(draft->folder, draft->own_name, 0);
    if (draft->fd >= 0)
        close(draft->fd);
    if (draft->folder >= 0)
        close(draft->folder);
    free(draft);
}
#endif
