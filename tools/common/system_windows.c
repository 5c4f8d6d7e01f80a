#include "system.h"

#ifdef _WIN32
#include <windows.h>

#include <errno.h>
#include <fcntl.h>
#include <io.h>
#include <shellapi.h>
#include <stdlib.h>
#include <string.h>

enum { LONGEST_PATH = 32768 };

char **start_process(int *argc, char **argv) {
    wchar_t **wide = CommandLineToArgvW(GetCommandLineW(), argc);
    argv = wide ? calloc((size_t)*argc + 1, sizeof *argv) : NULL;
    for (int i = 0; argv && i < *argc; i++) {
        const int size = WideCharToMultiByte(CP_UTF8, 0, wide[i], -1, NULL, 0, NULL, NULL);
        if (!(argv[i] = malloc((size_t)size)))
            return NULL;
        WideCharToMultiByte(CP_UTF8, 0, wide[i], -1, argv[i], size, NULL, NULL);
    }
    LocalFree(wide);
    SetConsoleOutputCP(CP_UTF8);
    for (int fd = 0; fd < 3; fd++)
        if (!_isatty(fd))
            _setmode(fd, _O_BINARY);
    return argv;
}

/* Converts a path to UTF-16 in one of two slots, where it lasts until that slot is used again. A
 * path that is too long becomes empty. */
static wchar_t *widen(int slot, const char *path) {
    static wchar_t wide[2][LONGEST_PATH + 32];
    if (!MultiByteToWideChar(CP_UTF8, 0, path, -1, wide[slot], LONGEST_PATH))
        *wide[slot] = L'\0';
    return wide[slot];
}

FILE *open_to_read(const char *path) {
    return _wfopen(widen(0, path), L"rb");
}

bool is_regular_file(const char *path) {
    const DWORD attributes = GetFileAttributesW(widen(0, path));
    return attributes != INVALID_FILE_ATTRIBUTES && !(attributes & FILE_ATTRIBUTE_DIRECTORY);
}

bool find_file_beside(const char *path, const char *pattern, file_test_t test, void *context) {
    enum { NAME_SIZE = 3 * MAX_PATH }; /* A name takes at most this many bytes in UTF-8. */
    size_t length = strlen(path);
    while (length > 0 && !strchr("/\\:", path[length - 1]))
        length--;
    char *other = malloc(length + NAME_SIZE);
    if (!other)
        return false;
    snprintf(other, length + NAME_SIZE, "%.*s%s", (int)length, path, pattern);
    WIN32_FIND_DATAW entry;
    HANDLE listing = FindFirstFileW(widen(0, other), &entry);
    bool found = false;
    if (listing != INVALID_HANDLE_VALUE) {
        do
            found = WideCharToMultiByte(CP_UTF8, 0, entry.cFileName, -1, other + length, NAME_SIZE,
                                        NULL, NULL) &&
                    test(other, context);
        while (!found && FindNextFileW(listing, &entry));
        FindClose(listing);
    }
    free(other);
    return found;
}

static bool identify(FILE *file, BY_HANDLE_FILE_INFORMATION *id) {
    return file && GetFileInformationByHandle((HANDLE)_get_osfhandle(_fileno(file)), id);
}

bool is_same_file(const char *path, FILE *file) {
    BY_HANDLE_FILE_INFORMATION a, b;
    FILE *named = open_to_read(path);
    const bool same = identify(named, &a) && identify(file, &b) &&
                      a.dwVolumeSerialNumber == b.dwVolumeSerialNumber &&
                      a.nFileIndexHigh == b.nFileIndexHigh && a.nFileIndexLow == b.nFileIndexLow;
    if (named)
        fclose(named);
    return same;
}

bool replace_file(const char *path, writer_t writer, const void *context) {
    wchar_t *draft = widen(1, path);
    _snwprintf(draft + wcslen(draft), 31, L".%lu.tmp", GetCurrentProcessId());
    FILE *file = _wfopen(draft, L"wb");
    if (!file)
        return false;
    writer(file, context);
    const bool failed = ferror(file), written = fclose(file) == 0 && !failed;
    /* ReplaceFile keeps the old file's ACL, but needs there to be an old file. */
    if (written && (ReplaceFileW(widen(0, path), draft, NULL, 0, NULL, NULL) ||
                    MoveFileExW(draft, widen(0, path), MOVEFILE_REPLACE_EXISTING)))
        return true;
    DeleteFileW(draft);
    errno = written ? EACCES : errno;
    return false;
}

/* A console need not know the codes that clear a line of progress. */
bool errors_go_to_a_terminal(void) {
    HANDLE console = GetStdHandle(STD_ERROR_HANDLE);
    DWORD mode = 0;
    return GetConsoleMode(console, &mode) &&
           SetConsoleMode(console, mode | ENABLE_VIRTUAL_TERMINAL_PROCESSING);
}

/* Returns the rest of the pattern, if the pattern starts with something that matches `c`. */
static const wchar_t *match_one(const wchar_t *pattern, wchar_t c) {
    const bool negated = *pattern == L'[' && (pattern[1] == L'!' || pattern[1] == L'^');
    const wchar_t *set = pattern + 1 + negated,
                  *end = *pattern == L'[' && *set ? wcschr(set + 1, L']') : NULL;
    if (!end) {
        const bool escaped = *pattern == L'\\';
        return pattern[escaped] == c || *pattern == L'?' ? pattern + escaped + 1 : NULL;
    }
    bool found = false;
    for (int length; set < end; set += length) {
        length = set[1] == L'-' && set + 2 < end ? 3 : 1;
        found |= c >= set[0] && c <= set[length - 1];
    }
    return found != negated ? end + 1 : NULL;
}

/* Windows has no fnmatch, and its own patterns ignore case and have no sets. */
bool name_matches(const char *name, const char *pattern) {
    const wchar_t *at = widen(0, name), *rest = widen(1, pattern), *after_star = NULL,
                  *resume = NULL;
    while (*at || *rest == L'*') {
        if (*rest == L'*') {
            after_star = ++rest;
            resume = at;
        } else if ((rest = match_one(rest, *at++)) == NULL) {
            if (!(rest = after_star))
                return false;
            at = ++resume;
        }
    }
    return !*rest;
}

size_t utf16_to_utf8(char *out, const char *in, size_t size, bool big_endian) {
    wchar_t *units = malloc(size + 2);
    if (!units)
        return SIZE_MAX;
    if (big_endian)
        _swab((char *)in, (char *)units, (int)size);
    else
        memcpy(units, in, size);
    const int written =
        WideCharToMultiByte(CP_UTF8, 0, units, (int)size / 2, out, 2 * (int)size, NULL, NULL);
    free(units);
    return (size_t)written;
}

#endif
