#include "base/checker.h"

#include <stdlib.h>
#include <string.h>

/* Each is NULL unless its sanitizer's runtime is in the process. */
__attribute__((weak)) void __asan_poison_memory_region(const volatile void *start, size_t size);
__attribute__((weak)) void __msan_unpoison(const volatile void *start, size_t size);

atomic_int mo_checker_state;

bool mo_checker_probe(void) {
    /* Valgrind preloads its allocator. Seeing that needs none of its headers at build time. */
    const char *preload = getenv("LD_PRELOAD");
    bool found = __asan_poison_memory_region || __msan_unpoison ||
                 (preload && strstr(preload, "vgpreload_memcheck"));
    int state = MO_CHECKER_UNKNOWN;
    if (atomic_compare_exchange_strong(&mo_checker_state, &state,
                                       found ? MO_CHECKER_PRESENT : MO_CHECKER_ABSENT))
        return found;
    return state == MO_CHECKER_PRESENT;
}
