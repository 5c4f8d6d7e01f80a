#include "os.h"

#include "fail.h"

#ifdef _WIN32
#define WIN32_LEAN_AND_MEAN
#include <windows.h>

#include <fcntl.h>
#include <io.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <wchar.h>

enum { SHARED = FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE, SUFFIX_ROOM = 40 };

static mo_status_t fail_to(const char *doing) {
    const DWORD code = GetLastError();
    wchar_t wide[200] = L"";
    char reason[3 * COUNT(wide)] = "";
    FormatMessageW(FORMAT_MESSAGE_FROM_SYSTEM | FORMAT_MESSAGE_IGNORE_INSERTS |
                       FORMAT_MESSAGE_MAX_WIDTH_MASK,
                   NULL, code, 0, wide, COUNT(wide), NULL);
    WideCharToMultiByte(CP_UTF8, 0, wide, -1, reason, sizeof reason, NULL, NULL);
    return FAIL(MO_IO_ERROR, "cannot %s: %s(error %lu)", doing, reason, code);
}

/* Converts a path to UTF-16, with room for a suffix. The caller frees the result. */
static mo_status_t widen(wchar_t **out, const char *path) {
    const int count = MultiByteToWideChar(CP_UTF8, MB_ERR_INVALID_CHARS, path, -1, NULL, 0);
    if (!count)
        return INVALID("its path is not UTF-8");
    if (!(*out = calloc((size_t)count + SUFFIX_ROOM, sizeof **out)))
        return NO_MEMORY();
    MultiByteToWideChar(CP_UTF8, 0, path, -1, *out, count);
    return MO_OK;
}

const char *mo_file_name_in(const char *path) {
    for (const char *at; (at = strpbrk(path, "/\\:"));)
        path = at + 1;
    return path;
}

/* A file that is still mapped is deleted when its last view is unmapped. */
static void delete_old(const wchar_t *path) {
    if (!DeleteFileW(path))
        CloseHandle(CreateFileW(path, DELETE, SHARED, NULL, OPEN_EXISTING,
                                FILE_FLAG_DELETE_ON_CLOSE, NULL));
}

/* Returns the character at `*text`, as its bytes in one number, and moves past it. Such numbers are
 * in the same order as the characters. */
static uint32_t next_character(const char **text) {
    uint32_t bytes = (uint8_t) * (*text)++;
    while (bytes >= 0xC0 && (**text & 0xC0) == 0x80)
        bytes = bytes << 8 | (uint8_t) * (*text)++;
    return bytes;
}

/* Returns the rest of the pattern if its first element matches `c`, and otherwise NULL. */
static const char *match_one(const char *pattern, uint32_t c) {
    const bool negated = *pattern == '[' && (pattern[1] == '!' || pattern[1] == '^');
    const char *set = pattern + 1 + negated,
               *end = *pattern == '[' && *set ? strchr(set + 1, ']') : NULL;
    if (!end) {
        const bool takes_any = *pattern == '?';
        pattern += *pattern == '\\';
        return next_character(&pattern) == c || takes_any ? pattern : NULL;
    }
    bool found = false;
    while (set < end) {
        const uint32_t first = next_character(&set);
        const bool is_range = *set == '-' && set + 1 < end;
        set += is_range;
        found |= c <= (is_range ? next_character(&set) : first) && c >= first;
    }
    return found != negated ? end + 1 : NULL;
}

/* Windows has no fnmatch, and its own patterns ignore case and have no sets. */
bool mo_name_matches(const char *name, const char *pattern) {
    const char *after_star = NULL, *resume = NULL;
    while (*name || *pattern == '*') {
        if (*pattern == '*') {
            after_star = ++pattern;
            resume = name;
        } else if ((pattern = match_one(pattern, next_character(&name))) == NULL) {
            if (!(pattern = after_star))
                return false;
            next_character(&resume);
            name = resume;
        }
    }
    return !*pattern;
}

mo_status_t mo_examine_path(mo_path_facts_t *facts, const char *path) {
    wchar_t *wide = NULL;
    BY_HANDLE_FILE_INFORMATION status;
    *facts = (mo_path_facts_t){0};
    TRY(widen(&wide, path));
    HANDLE file =
        CreateFileW(wide, 0, SHARED, NULL, OPEN_EXISTING, FILE_FLAG_BACKUP_SEMANTICS, NULL);
    free(wide);
    if (file == INVALID_HANDLE_VALUE)
        return MO_OK;
    facts->exists = true;
    if (GetFileType(file) == FILE_TYPE_DISK && GetFileInformationByHandle(file, &status)) {
        const bool is_folder = status.dwFileAttributes & FILE_ATTRIBUTE_DIRECTORY;
        *facts = (mo_path_facts_t){true,
                                   !is_folder,
                                   is_folder,
                                   (uint64_t)status.nFileSizeHigh << 32 | status.nFileSizeLow,
                                   status.dwVolumeSerialNumber,
                                   (uint64_t)status.nFileIndexHigh << 32 | status.nFileIndexLow};
    }
    CloseHandle(file);
    return MO_OK;
}

mo_status_t mo_list_folder(mo_table_t *names, mo_store_t *store, const char *folder) {
    wchar_t *wide = NULL;
    WIN32_FIND_DATAW entry;
    TRY(widen(&wide, folder));
    HANDLE listing = FindFirstFileW(wcscat(wide, L"*"), &entry);
    mo_status_t status = listing == INVALID_HANDLE_VALUE ? fail_to("list the folder") : MO_OK;
    free(wide);
    TRY(status);
    do {
        char bytes[3 * MAX_PATH] = "";
        WideCharToMultiByte(CP_UTF8, 0, entry.cFileName, -1, bytes, sizeof bytes, NULL, NULL);
        char *name = mo_store_format(store, "%s", bytes);
        status = name ? mo_table_add(names, name, name, "file name") : NO_MEMORY();
    } while (status == MO_OK && FindNextFileW(listing, &entry));
    FindClose(listing);
    return status;
}

mo_status_t mo_make_folder(const char *folder) {
    wchar_t *wide = NULL;
    TRY(widen(&wide, folder));
    const mo_status_t status = CreateDirectoryW(wide, NULL) ? MO_OK : fail_to("make the folder");
    free(wide);
    return status;
}

mo_status_t mo_rename_file(const char *from, const char *to) {
    wchar_t *wide[2] = {NULL, NULL};
    mo_status_t status = widen(&wide[0], from);
    if (status == MO_OK)
        status = widen(&wide[1], to);
    if (status == MO_OK &&
        !MoveFileExW(wide[0], wide[1], MOVEFILE_REPLACE_EXISTING | MOVEFILE_WRITE_THROUGH))
        status = fail_to("rename it");
    free(wide[0]);
    free(wide[1]);
    return status;
}

void mo_remove_file(const char *path) {
    wchar_t *wide = NULL;
    if (widen(&wide, path) == MO_OK)
        delete_old(wide);
    free(wide);
}

void mo_remove_empty_folder(const char *folder) {
    wchar_t *wide = NULL;
    if (widen(&wide, folder) == MO_OK)
        RemoveDirectoryW(wide);
    free(wide);
}

/* Each rename has been written through already. */
void mo_sync_folder(const char *folder) {
    (void)folder;
}

static mo_status_t map_open_file(mo_memory_t **out, HANDLE file, int fd, mo_file_mode_t mode) {
    BY_HANDLE_FILE_INFORMATION status;
    if (GetFileType(file) != FILE_TYPE_DISK)
        return FAIL(MO_IO_ERROR, "it is not a regular file");
    if (!GetFileInformationByHandle(file, &status))
        return fail_to("examine it");
    if (status.dwFileAttributes & FILE_ATTRIBUTE_DIRECTORY)
        return FAIL(MO_IO_ERROR, "it is not a regular file");
    mo_desc_t *desc = NULL;
    TRY(mo_desc_create(&desc, MO_U8, 1,
                       (int64_t[]){(int64_t)status.nFileSizeHigh << 32 | status.nFileSizeLow},
                       NULL));
    const mo_status_t result = mo_memory_from_fd(out, desc, fd, 0, mode, 0);
    mo_desc_release(desc);
    return result;
}

mo_status_t mo_map_whole_file(mo_memory_t **out, const char *path, mo_file_mode_t mode) {
    wchar_t *wide = NULL;
    TRY(widen(&wide, path));
    HANDLE file = CreateFileW(wide, GENERIC_READ, SHARED, NULL, OPEN_EXISTING,
                              FILE_FLAG_BACKUP_SEMANTICS, NULL);
    mo_status_t status = file == INVALID_HANDLE_VALUE ? fail_to("open it") : MO_OK;
    free(wide);
    TRY(status);
    const int fd = _open_osfhandle((intptr_t)file, _O_RDONLY | _O_NOINHERIT);
    if (fd < 0) {
        CloseHandle(file);
        return FAIL(MO_IO_ERROR, "cannot open it: too many files are open");
    }
    status = map_open_file(out, file, fd, mode);
    _close(fd);
    return status;
}

void mo_forget_pages(const mo_memory_t *file) {
    (void)file;
}

struct mo_draft {
    HANDLE file;
    wchar_t *path, *own_path, *aside; /* `own_path` is "" unless there is a draft to remove. */
};

static void draw_name(wchar_t *path, const wchar_t *beside) {
    static atomic_uint drawn;
    const size_t length = wcslen(wcscpy(path, beside));
    _snwprintf(path + length, SUFFIX_ROOM, L".%lu-%u.tmp", GetCurrentProcessId(), drawn++);
}

static mo_status_t start_draft(mo_draft_t *draft, const char *path) {
    TRY(widen(&draft->path, path));
    TRY(widen(&draft->aside, path));
    const DWORD old = GetFileAttributesW(draft->path);
    if (old != INVALID_FILE_ATTRIBUTES &&
        (old & (FILE_ATTRIBUTE_DIRECTORY | FILE_ATTRIBUTE_READONLY)))
        return FAIL(MO_IO_ERROR, "it is there already, and is read-only or not a regular file");
    TRY(widen(&draft->own_path, path));
    do {
        draw_name(draft->own_path, draft->path);
        draft->file = CreateFileW(draft->own_path, GENERIC_READ | GENERIC_WRITE, SHARED, NULL,
                                  CREATE_NEW, 0, NULL);
    } while (draft->file == INVALID_HANDLE_VALUE && GetLastError() == ERROR_FILE_EXISTS);
    if (draft->file != INVALID_HANDLE_VALUE)
        return MO_OK;
    *draft->own_path = L'\0';
    return fail_to("create a file in its folder");
}

mo_status_t mo_draft_create(mo_draft_t **out, const char *path) {
    mo_draft_t *draft = calloc(1, sizeof *draft);
    if (!draft)
        return NO_MEMORY();
    draft->file = INVALID_HANDLE_VALUE;
    const mo_status_t status = start_draft(draft, path);
    if (status == MO_OK)
        *out = draft;
    else
        mo_draft_release(draft);
    return status;
}

mo_status_t mo_draft_set_size(mo_draft_t *draft, uint64_t size) {
    return SetFilePointerEx(draft->file, (LARGE_INTEGER){.QuadPart = (LONGLONG)size}, NULL,
                            FILE_BEGIN) &&
                   SetEndOfFile(draft->file)
               ? MO_OK
               : fail_to("size it");
}

mo_status_t mo_draft_write(mo_draft_t *draft, uint64_t offset, const void *bytes, size_t size) {
    enum { MOST_AT_ONCE = 1 << 30 };
    DWORD written = 0;
    for (size_t done = 0; done < size; done += written) {
        OVERLAPPED place = {.Offset = (DWORD)(offset + done),
                            .OffsetHigh = (DWORD)((offset + done) >> 32)};
        if (!WriteFile(draft->file, (const char *)bytes + done,
                       size - done < MOST_AT_ONCE ? (DWORD)(size - done) : MOST_AT_ONCE, &written,
                       &place))
            return fail_to("write it");
    }
    return MO_OK;
}

mo_status_t mo_draft_read(mo_draft_t *draft, uint64_t offset, void *bytes, size_t size) {
    enum { MOST_AT_ONCE = 1 << 30 };
    DWORD got = 0;
    for (size_t done = 0; done < size; done += got) {
        OVERLAPPED place = {.Offset = (DWORD)(offset + done),
                            .OffsetHigh = (DWORD)((offset + done) >> 32)};
        if (!ReadFile(draft->file, (char *)bytes + done,
                      size - done < MOST_AT_ONCE ? (DWORD)(size - done) : MOST_AT_ONCE, &got,
                      &place))
            return fail_to("read it back");
    }
    return MO_OK;
}

void mo_draft_write_back(mo_draft_t *draft) {
    (void)draft;
}

mo_status_t mo_draft_sync(mo_draft_t *draft) {
    return FlushFileBuffers(draft->file) ? MO_OK : fail_to("write it to the disk");
}

/* Finishes a replacement once the old file has been renamed, or else puts that file back. */
static mo_status_t move_into_gap(const mo_draft_t *draft, DWORD flags) {
    if (MoveFileExW(draft->own_path, draft->path, flags)) {
        delete_old(draft->aside);
        return MO_OK;
    }
    const mo_status_t status = fail_to("put it in place");
    MoveFileExW(draft->aside, draft->path, 0);
    return status;
}

/* A file that is mapped cannot be overwritten by a move, but it can be renamed first. */
static mo_status_t move_in_place(const mo_draft_t *draft, DWORD flags) {
    if (MoveFileExW(draft->own_path, draft->path, flags))
        return MO_OK;
    const DWORD error = GetLastError();
    if (MoveFileExW(draft->path, draft->aside, 0))
        return move_into_gap(draft, flags);
    SetLastError(error);
    return fail_to("put it in place");
}

/* Some file systems have no ACL to keep, so only a lack of memory is a failure. */
static mo_status_t copy_acl(const mo_draft_t *draft) {
    DWORD size = 0;
    GetFileSecurityW(draft->path, DACL_SECURITY_INFORMATION, NULL, 0, &size);
    if (size == 0)
        return MO_OK;
    void *security = malloc(size);
    if (!security)
        return NO_MEMORY();
    if (GetFileSecurityW(draft->path, DACL_SECURITY_INFORMATION, security, size, &size))
        SetFileSecurityW(draft->own_path, DACL_SECURITY_INFORMATION, security);
    free(security);
    return MO_OK;
}

/* ReplaceFile keeps the old file's ACL and attributes. It is given a name for the old file, which
 * it could not delete while that is mapped, and could otherwise lose on a failure. A symbolic link
 * is moved over instead, so that its target is left alone. */
static mo_status_t put_in_place(const mo_draft_t *draft, DWORD flags) {
    const DWORD old = GetFileAttributesW(draft->path);
    if (old == INVALID_FILE_ATTRIBUTES || (old & FILE_ATTRIBUTE_REPARSE_POINT))
        return move_in_place(draft, flags);
    if (old & FILE_ATTRIBUTE_DIRECTORY)
        return FAIL(MO_IO_ERROR, "it is there already, and is not a regular file");
    if (ReplaceFileW(draft->path, draft->own_path, draft->aside, 0, NULL, NULL)) {
        delete_old(draft->aside);
        return MO_OK;
    }
    if (GetFileAttributesW(draft->path) == INVALID_FILE_ATTRIBUTES &&
        GetFileAttributesW(draft->aside) != INVALID_FILE_ATTRIBUTES)
        return move_into_gap(draft, flags); /* ReplaceFile stopped between its two renames. */
    TRY(copy_acl(draft));
    return move_in_place(draft, flags);
}

mo_status_t mo_draft_commit(mo_draft_t *draft, bool syncs) {
    do
        draw_name(draft->aside, draft->path);
    while (GetFileAttributesW(draft->aside) != INVALID_FILE_ATTRIBUTES);
    /* ReplaceFile opens the new file without sharing it. */
    CloseHandle(draft->file);
    const mo_status_t status =
        put_in_place(draft, MOVEFILE_REPLACE_EXISTING | (syncs ? MOVEFILE_WRITE_THROUGH : 0));
    /* After a failure the caller may write again. After a success the new name is flushed, since
     * ReplaceFile cannot write through. */
    draft->file = CreateFileW(status == MO_OK ? draft->path : draft->own_path,
                              GENERIC_READ | GENERIC_WRITE, SHARED, NULL, OPEN_EXISTING, 0, NULL);
    TRY(status);
    *draft->own_path = L'\0';
    if (draft->file == INVALID_HANDLE_VALUE)
        return MO_OK;
    if (syncs)
        FlushFileBuffers(draft->file);
    CloseHandle(draft->file);
    draft->file = INVALID_HANDLE_VALUE;
    return MO_OK;
}

mo_status_t mo_draft_commit_as(mo_draft_t *draft, const char *path) {
    wchar_t *wide = NULL;
    TRY(copy_acl(draft));
    TRY(widen(&wide, path));
    const mo_status_t status = MoveFileExW(draft->own_path, wide, MOVEFILE_REPLACE_EXISTING)
                                   ? MO_OK
                                   : fail_to("put it in place");
    free(wide);
    if (status == MO_OK)
        *draft->own_path = L'\0';
    return status;
}

void mo_draft_release(mo_draft_t *draft) {
    if (!draft)
        return;
    if (draft->file != INVALID_HANDLE_VALUE)
        CloseHandle(draft->file);
    if (draft->own_path && *draft->own_path)
        DeleteFileW(draft->own_path);
    free(draft->path);
    free(draft->own_path);
    free(draft->aside);
    free(draft);
}
#endif
