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
