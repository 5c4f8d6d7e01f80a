/* The tool's boundary to the operating system. All text is UTF-8. */
#ifndef TOOLS_SYSTEM_H
#define TOOLS_SYSTEM_H

#include <memobj/stream.h>

#include <stdbool.h>
#include <stdio.h>

/* Sets up the standard streams, and returns the arguments, or NULL if memory runs out. */
char **start_process(int *argc, char **argv);

FILE *open_to_read(const char *path);

/* Whether `path` names the regular file that is open as `file`. */
bool is_same_file(const char *path, FILE *file);

typedef void (*writer_t)(FILE *file, const void *context);

/* Replaces a file whole, or sets errno and leaves it as it was. */
bool replace_file(const char *path, writer_t writer, const void *context);

bool errors_go_to_a_terminal(void);

/* Converts whole characters, and returns the bytes written, which are at most 1.5 times `size`.
 * Half of a surrogate pair becomes U+FFFD. Returns SIZE_MAX if this system cannot convert. */
size_t utf16_to_utf8(char *out, const char *in, size_t size, bool big_endian);

#endif
