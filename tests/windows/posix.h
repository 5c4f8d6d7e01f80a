/* Included before each test on Windows: the POSIX calls that the tests make. One that has no
 * counterpart ends its test as skipped. */
#ifndef TESTS_WINDOWS_POSIX_H
#define TESTS_WINDOWS_POSIX_H

#include <direct.h>
#include <io.h>
#include <malloc.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    PROT_NONE = 0,
    PROT_READ = 1,
    PROT_WRITE = 2,
    MAP_PRIVATE = 0,
    MAP_ANONYMOUS = 0,
    MAP_NORESERVE = 0
};
#define MAP_FAILED NULL

int skip_for(const char *what);
void *map_pages(size_t size, int protection);
int mprotect(void *start, size_t size, int protection);
int munmap(void *start, size_t size);
FILE *open_utf8(const char *path, const char *mode);
char *mkdtemp(char *pattern);
int symlink(const char *target, const char *path);

#define mmap(address, size, protection, ...) map_pages(size, protection)
#define sysconf(name) 4096
#define fopen open_utf8
#define mkdir(path, mode) _mkdir(path)
#define setenv(name, value, overwrites) _putenv_s(name, value)
#define tmpfile() fopen(_tempnam(".", "memobj"), "w+b")

struct rlimit {
    long rlim_cur, rlim_max;
};
#define fork() skip_for("fork")
#define waitpid(...) 0
#define WIFSIGNALED(status) 0
#define SIGKILL SIGTERM
#define getrlimit(...) skip_for("a limit on files")
#define setrlimit(...) 0
#define mkfifo(...) skip_for("a named pipe")
#define mincore(...) skip_for("mincore")
#define pwrite(...) skip_for("/proc")
#define dlopen(...) (skip_for("the stand-in"), NULL)
#define dlsym(...) NULL
#define dlerror() ""

#endif
