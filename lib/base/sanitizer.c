#include "base/sanitizer.h"

#include <stdlib.h>
#include <string.h>

/* Without this header at build time, Valgrind still sees overruns but not recycled memory. */
#if __has_include(<valgrind/memcheck.h>)
#include <valgrind/memcheck.h>
#define TELL_VALGRIND(state, start, size) (void)VALGRIND_MAKE_MEM_##state(start, size)
#else
#define TELL_VALGRIND(state, start, size) (void)0
#endif

#ifdef __ELF__
/* Each of these functions is NULL unless its sanitizer's runtime is in the process. */
__attribute__((weak)) void __asan_poison_memory_region(const volatile void *start, size_t size);
__attribute__((weak)) void __asan_unpoison_memory_region(const volatile void *start, size_t size);
__attribute__((weak)) void __msan_poison(const volatile void *start, size_t size);
__attribute__((weak)) void __msan_unpoison(const volatile void *start, size_t size);
#else
/* Outside ELF a weak symbol needs something to link to, so pointers stand in. */
static void (*__asan_poison_memory_region)(const volatile void *start, size_t size),
    (*__asan_unpoison_memory_region)(const volatile void *start, size_t size),
    (*__msan_poison)(const volatile void *start, size_t size),
    (*__msan_unpoison)(const volatile void *start, size_t size);
#endif

atomic_int mo_sanitizer_state;

bool mo_sanitizer_probe(void) {
    /* Valgrind preloads its allocator, so we can detect Valgrind without its headers. */
    const char *preload = getenv("LD_PRELOAD");
    bool found = __asan_poison_memory_region || __msan_unpoison ||
                 (preload && strstr(preload, "vgpreload_memcheck"));
    int state = MO_SANITIZER_UNKNOWN;
    if (atomic_compare_exchange_strong(&mo_sanitizer_state, &state,
                                       found ? MO_SANITIZER_PRESENT : MO_SANITIZER_ABSENT))
        return found;
    return state == MO_SANITIZER_PRESENT;
}

void mo_sanitizer_expose(void *buffer, size_t usable, size_t size) {
    char *rest = (char *)buffer + usable;
    if (__asan_poison_memory_region) {
        __asan_unpoison_memory_region(buffer, usable);
        __asan_poison_memory_region(rest, size - usable);
    }
    if (__msan_poison)
        __msan_poison(buffer, size);
    TELL_VALGRIND(UNDEFINED, buffer, usable);
    TELL_VALGRIND(NOACCESS, rest, size - usable);
}

void mo_sanitizer_mark_written(void *start, size_t size) {
    if (__msan_unpoison)
        __msan_unpoison(start, size);
    TELL_VALGRIND(DEFINED, start, size);
}
