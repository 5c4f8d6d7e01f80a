/* The whole boundary to the operating system. Outside the os_*.c files the library is ISO C.
 * Each of those is empty on systems that it is not for. Paths and variables are UTF-8 on Windows
 * too. */
#ifndef MO_BASE_OS_H
#define MO_BASE_OS_H

#include <memobj/status.h>

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

/* Memory. */

/* A block aligned to MO_BUFFER_ALIGNMENT, or NULL. Large ones ask for huge pages. */
void *mo_os_allocate(size_t size);
void mo_os_free(void *block, size_t size);

/* False if some of the bytes are known to have been given back to the system. */
bool mo_os_is_mapped(const void *start, size_t size);

/* Leaves each as it is if it is unknown. */
void mo_os_measure_memory(uint64_t *total, uint64_t *available);

/* Threads. base/lock.h builds the locks from these. */

#define MO_THREAD_LOCAL _Thread_local

/* The machine's cores, whether or not this process may use them all. At least 1. */
size_t mo_os_count_cores(void);

/* Lets other threads run, for longer the more `attempts` have failed. */
void mo_os_pause(unsigned attempts);

/* The bytes that are left of this thread's stack. SIZE_MAX if that is unknown or grows. */
size_t mo_os_stack_room(void);

/* From some fixed time. It never goes back. */
uint64_t mo_os_nanoseconds(void);

long mo_os_process_number(void);

void mo_os_at_fork(void (*before)(void), void (*in_parent)(void), void (*in_child)(void));

typedef struct mo_thread_hook {
    void (*run)(struct mo_thread_hook *hook);
    struct mo_thread_hook *next;
} mo_thread_hook_t;

/* Has `hook->run` called when this thread ends. False if there is no room. */
bool mo_os_at_thread_end(mo_thread_hook_t *hook);

/* Files. `name` is for messages. */

/* The same for all descriptors of one file. */
typedef struct {
    uint64_t volume, number;
} mo_file_id_t;

mo_status_t mo_os_open_file(int *fd, const char *path, bool writes);
void mo_os_close_file(int fd);

/* An empty file to write, which other programs do not inherit. */
mo_status_t mo_os_create_file(FILE **out, const char *path);

/* Refuses what is not a regular file. */
mo_status_t mo_os_examine_file(int fd, const char *name, uint64_t *size, mo_file_id_t *id);

/* Zeroed memory with no name, whose size no process can change. Only Linux has that. */
mo_status_t mo_os_create_shared(int *fd, size_t size);

typedef enum { MO_MAP_WRITABLE = 1, MO_MAP_PRIVATE = 2 } mo_map_flags_t;

/* `offset` is any byte, and `size` is not 0. */
mo_status_t mo_os_map(void **out, int fd, const char *name, uint64_t offset, size_t size,
                      unsigned flags);
void mo_os_unmap(void *start, size_t size);

/* Libraries. */

#if defined(_WIN32)
#define MO_OPENCL_LIBRARY "OpenCL.dll"
#elif defined(__APPLE__)
#define MO_OPENCL_LIBRARY "/System/Library/Frameworks/OpenCL.framework/OpenCL"
#else
#define MO_OPENCL_LIBRARY "libOpenCL.so.1"
#endif

/* A variable that names a path to load or write. NULL if it is empty, or in a setuid program. */
const char *mo_os_path_variable(const char *name);

/* MO_NO_DEVICE, with the loader's reason, if it cannot. */
mo_status_t mo_os_load_library(const char *path, void **library);

/* Whether the process has it already, under that name. */
bool mo_os_library_is_loaded(const char *name);

/* `slot` is the address of a function pointer. */
bool mo_os_find_function(void *library, const char *name, void *slot);

/* As it was loaded, or "" if that is not known. */
const char *mo_os_library_path(void *library);

bool mo_os_library_is_in(void *library, const char *folder);

/* Keeps the library, or whatever it is linked into, from being unloaded. */
void mo_os_stay_loaded(void);

enum { MO_CALLER_TEXT_SIZE = 512 };

/* Writes "FILE+0xOFFSET" for the call that will return to `return_address`. */
void mo_os_describe_caller(const void *return_address, char *text, size_t size);

/* What POSIX's C library has and C11's lacks. */

/* For free. NULL without memory. */
char *mo_os_copy_text(const char *text);

/* strtod, and snprintf's "%.*g", as in the C locale. */
double mo_os_read_double(const char *text, const char **end);
void mo_os_write_double(char *text, size_t size, int precision, double value);

/* A tree of the caller's entries, which Linux's C libraries balance. An empty one is NULL. */
typedef int (*mo_compare_t)(const void *left, const void *right);

/* The entry that is in the tree afterwards: this one, or its equal. NULL without memory. */
void *mo_os_tree_add(void **tree, void *entry, mo_compare_t compare);
void *mo_os_tree_find(void *const *tree, const void *entry, mo_compare_t compare);
void mo_os_tree_remove(void **tree, const void *entry, mo_compare_t compare);

#endif
