#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include "system.h"

#ifndef _WIN32
#include <errno.h>
#include <iconv.h>
#include <locale.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* The locale is for patterns. A file past the process's limit then fails as on a full disk. */
char **start_process(int *argc, char **argv) {
    (void)argc;
    setlocale(LC_CTYPE, "C.UTF-8");
    signal(SIGXFSZ, SIG_IGN);
    return argv;
}

FILE *open_to_read(const char *path) {
    return fopen(path, "rb");
}

bool is_same_file(const char *path, FILE *file) {
    struct stat named, open;
    return stat(path, &named) == 0 && fstat(fileno(file), &open) == 0 && S_ISREG(open.st_mode) &&
           named.st_dev == open.st_dev && named.st_ino == open.st_ino;
}

static bool write_and_close(FILE *file, writer_t writer, const void *context) {
    if (!file)
        return false;
    writer(file, context);
    const bool written = !ferror(file);
    return fclose(file) == 0 && written;
}

static bool replace(const char *path, mode_t mode, writer_t writer, const void *context) {
    char *draft = NULL;
    if (asprintf(&draft, "%s.XXXXXX", path) < 0)
        return false;
    const int fd = mkstemp(draft);
    if (fd >= 0) /* some file systems have no permissions */
        (void)fchmod(fd, mode);
    const bool done =
        fd >= 0 && write_and_close(fdopen(fd, "wb"), writer, context) && rename(draft, path) == 0;
    const int cause = errno;
    if (fd >= 0 && !done)
        unlink(draft);
    free(draft);
    errno = cause;
    return done;
}

bool replace_file(const char *path, writer_t writer, const void *context) {
    const mode_t mask = umask(0);
    umask(mask);
    struct stat old = {.st_mode = (mode_t)(S_IFREG | (0666 & ~mask))};
    char *target = stat(path, &old) == 0 ? realpath(path, NULL) : NULL;
    const bool done = !S_ISREG(old.st_mode) ? write_and_close(fopen(path, "wb"), writer, context)
                                            : (!target || access(target, W_OK) == 0) &&
                                                  replace(target ? target : path,
                                                          old.st_mode & 0777, writer, context);
    free(target);
    return done;
}

bool errors_go_to_a_terminal(void) {
    return isatty(STDERR_FILENO);
}

size_t utf16_to_utf8(char *out, const char *in, size_t size, bool big_endian) {
    iconv_t converter = iconv_open("UTF-8", big_endian ? "UTF-16BE" : "UTF-16LE");
    if ((intptr_t)converter == -1)
        return SIZE_MAX;
    char *end = out;
    for (size_t room = 2 * size;
         iconv(converter, (char **)&in, &size, &end, &room) == (size_t)-1 && size >= 2;
         in += 2, size -= 2, room -= 3)
        end = stpcpy(end, "\xEF\xBF\xBD");
    iconv_close(converter);
    return (size_t)(end - out);
}

#endif
