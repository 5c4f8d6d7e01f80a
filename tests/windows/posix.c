#include <windows.h>

#include "bare/check.h"

#include <errno.h>

int skip_for(const char *what) {
    printf("(it needs %s) ", what);
    exit(EXIT_SKIPPED);
}

static DWORD page_mode(int protection) {
    return protection & PROT_WRITE ? PAGE_READWRITE : protection ? PAGE_READONLY : PAGE_NOACCESS;
}

void *map_pages(size_t size, int protection) {
    return VirtualAlloc(NULL, size, MEM_RESERVE | MEM_COMMIT, page_mode(protection));
}

int mprotect(void *start, size_t size, int protection) {
    return size && !VirtualProtect(start, size, page_mode(protection), &(DWORD){0});
}

int munmap(void *start, size_t size) {
    (void)size;
    return !VirtualFree(start, 0, MEM_RELEASE);
}

FILE *open_utf8(const char *path, const char *mode) {
    wchar_t wide[2][MAX_PATH];
    MultiByteToWideChar(CP_UTF8, 0, path, -1, wide[0], MAX_PATH);
    MultiByteToWideChar(CP_UTF8, 0, mode, -1, wide[1], MAX_PATH);
    return _wfopen(wide[0], wide[1]);
}

/* In the working folder, which the script removes. */
char *mkdtemp(char *pattern) {
    const size_t size = strlen(pattern);
    for (unsigned number = 0;; number++) {
        snprintf(pattern, size, "test-%u", number);
        if (_mkdir(pattern) == 0)
            return pattern;
        if (errno != EEXIST)
            return NULL;
    }
}

/* A copy. */
int symlink(const char *target, const char *path) {
    char from[MAX_PATH];
    snprintf(from, sizeof from, "%s/../%s", path, target);
    return !CopyFileA(from, path, TRUE);
}
