/* The whole boundary to the operating system. Outside the os_*.c files the library is ISO C. Each
 * of those files is empty on systems that it is not for. Paths and environment variables are UTF-8,
 * on Windows too. */
#ifndef MO_BASE_OS_H
#define MO_BASE_OS_H

#include <memobj/status.h>

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

/* Memory. */

/* Returns a buffer that is aligned to MO_BUFFER_ALIGNMENT, or NULL. Large buffers ask for huge
 * pages. */
void *mo_os_allocate(size_t size);
void mo_os_free(void *buffer, size_t size);

/* Returns such a buffer that is all zeros, and takes memory only page by page as it is used.
 * Returns NULL if it is too small to be worth that, if the system cannot do it, or without memory.
 */
void *mo_os_allocate_sparse(size_t size);

typedef enum {
    MO_PAGES_WANTED,
    MO_PAGES_IDLE,
    MO_PAGES_IDLE_IN_FILE /* and a file holds all that they do */
} mo_page_advice_t;

/* The system may ignore advice, and no byte ever changes. */
void mo_os_advise(void *start, size_t size, mo_page_advice_t advice);

/* False if some of the bytes are known to have been given back to the system. */
bool mo_os_is_mapped(const void *start, size_t size);

/* Gives the machine's memory in bytes. A figure that is unknown is left unchanged. */
void mo_os_measure_memory(uint64_t *total, uint64_t *available);

/* The CPU. */

/* Count the machine's cores, and those that this thread may run on. Both return at least 1. */
size_t mo_os_count_cores(void);
size_t mo_os_count_allowed_cores(void);

/* The core that this thread is on, or -1 if that is not known. */
int mo_os_current_core(void);

/* Moves this thread to another of its allowed cores, if it is on `core` and has another. */
void mo_os_leave_core(int core);

/* The bytes of the second-level or the third-level cache, or 0 if they are not known. */
size_t mo_os_cache_size(int level);

bool mo_os_has_arm_bf16(void);

/* Threads. base/lock.h builds the locks from these. */

#define MO_THREAD_LOCAL _Thread_local

/* A thread of the library's own, which takes no signals. */
typedef struct mo_thread mo_thread_t;

/* Returns NULL if no thread can be started. */
mo_thread_t *mo_os_start_thread(void (*run)(mo_thread_t *self, void *argument), void *argument);

/* A thread sleeps until it is woken. A waking that comes first ends its next sleep at once. */
void mo_os_sleep(mo_thread_t *self);
void mo_os_wake(mo_thread_t *thread);

/* Waits for the thread to end, unless a fork has left it behind, and frees its record. */
void mo_os_free_thread(mo_thread_t *thread, bool is_gone);

/* Lets other threads run. The pause grows with the number of failed `attempts`. */
void mo_os_pause(unsigned attempts);

/* Returns the bytes that are left of this thread's stack, or SIZE_MAX if the size is unknown or the
 * stack grows. */
size_t mo_os_stack_room(void);

/* Reads a clock that starts at some fixed time and never goes back. */
uint64_t mo_os_nanoseconds(void);

long mo_os_process_number(void);

void mo_os_at_fork(void (*before)(void), void (*in_parent)(void), void (*in_child)(void));

typedef struct mo_thread_hook {
    void (*run)(struct mo_thread_hook *hook);
    struct mo_thread_hook *next;
} mo_thread_hook_t;

/* Arranges for `hook->run` to be called when this thread ends. Returns false if there is no
 * room. */
bool mo_os_at_thread_end(mo_thread_hook_t *hook);

/* Files. `name` is for messages. */

/* Identifies a file: all descriptors of one file give the same values. */
typedef struct {
    uint64_t volume, number;
} mo_file_id_t;

mo_status_t mo_os_open_file(int *fd, const char *path, bool writes);
void mo_os_close_file(int fd);

/* Creates an empty file for writing, which other programs do not inherit. */
mo_status_t mo_os_create_file(FILE **out, const char *path);

/* Refuses what is not a regular file. */
mo_status_t mo_os_examine_file(int fd, const char *name, uint64_t *size, mo_file_id_t *id);

/* Creates zeroed shared memory that has no name, and whose size no process can change. Only Linux
 * can do that. */
mo_status_t mo_os_create_shared(int *fd, size_t size);

typedef enum { MO_MAP_WRITABLE = 1, MO_MAP_PRIVATE = 2 } mo_map_flags_t;

/* Maps a part of a file. `offset` need not be aligned, and `size` is not 0. */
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

/* Reads an environment variable that names a path to load or write. Returns NULL if the variable is
 * empty, and always in a setuid program. */
const char *mo_os_path_variable(const char *name);

/* Fails with MO_NO_DEVICE and the loader's reason if the library cannot be loaded. */
mo_status_t mo_os_load_library(const char *path, void **library);

/* Whether the process has already loaded a library under that name. */
bool mo_os_library_is_loaded(const char *name);

/* `slot` is the address of a function pointer. */
bool mo_os_find_function(void *library, const char *name, void *slot);

/* Returns the path that the library was loaded from, or "" if that is not known. */
const char *mo_os_library_path(void *library);

bool mo_os_library_is_in(void *library, const char *folder);

/* Keeps libmemobj, or whatever it is linked into, from being unloaded. */
void mo_os_stay_loaded(void);

enum { MO_CALLER_TEXT_SIZE = 512 };

/* Writes "FILE+0xOFFSET" for the call that will return to `return_address`. */
void mo_os_describe_caller(const void *return_address, char *text, size_t size);

/* What POSIX's C library has and C11's lacks. */

/* Returns a copy that the caller frees, or NULL without memory. */
char *mo_os_copy_text(const char *text);

/* These work as strtod and snprintf's "%.*g" do in the C locale. */
double mo_os_read_double(const char *text, const char **end);
void mo_os_write_double(char *text, size_t size, int precision, double value);

/* These keep the caller's entries in a tree, which Linux's C libraries balance. An empty tree is
 * NULL. */
typedef int (*mo_compare_t)(const void *left, const void *right);

/* Returns `entry` if it was added, an equal entry if the tree had one, or NULL without memory. */
void *mo_os_tree_add(void **tree, void *entry, mo_compare_t compare);
void *mo_os_tree_find(void *const *tree, const void *entry, mo_compare_t compare);
void mo_os_tree_remove(void **tree, const void *entry, mo_compare_t compare);

#endif
