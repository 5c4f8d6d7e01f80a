/* What the library asks of the operating system. */
#ifndef MO_BASE_OS_H
#define MO_BASE_OS_H

#include <stddef.h>

/* A block aligned to MO_LINE, or NULL. Large ones ask for huge pages. */
void *mo_os_allocate(size_t size);
void mo_os_free(void *block);

/* Keeps the library, or whatever it is linked into, from being unloaded. */
void mo_os_stay_loaded(void);

/* Writes "FILE+0xOFFSET" for the call that will return to `return_address`. */
void mo_os_describe_caller(const void *return_address, char *text, size_t size);

#endif
