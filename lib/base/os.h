/* What the library asks of the operating system. */
#ifndef MO_BASE_OS_H
#define MO_BASE_OS_H

#include <memobj/status.h>

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* A block aligned to MO_LINE, or NULL. Large ones ask for huge pages. */
void *mo_os_allocate(size_t size);
void mo_os_free(void *block);

/* Leaves each as it is if it is unknown. */
void mo_os_measure_memory(uint64_t *total, uint64_t *available);

/* A variable that names a path to load code from. NULL if it is empty, or in a setuid program. */
const char *mo_os_path_variable(const char *name);

/* MO_NO_DEVICE, with the loader's reason, if it cannot. */
mo_status_t mo_os_load_library(const char *path, void **library);

/* `slot` is the address of a function pointer. */
bool mo_os_find_function(void *library, const char *name, void *slot);

bool mo_os_library_is_in(void *library, const char *folder);

/* Keeps the library, or whatever it is linked into, from being unloaded. */
void mo_os_stay_loaded(void);

/* Writes "FILE+0xOFFSET" for the call that will return to `return_address`. */
void mo_os_describe_caller(const void *return_address, char *text, size_t size);

#endif
