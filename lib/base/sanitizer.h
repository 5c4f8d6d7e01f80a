/* Working with the sanitizers and Valgrind. They are found at run time, so an ordinary build of
 * the library serves a checked program. */
#ifndef MO_BASE_SANITIZER_H
#define MO_BASE_SANITIZER_H

#include "base/compiler.h"

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>

enum { MO_SANITIZER_UNKNOWN, MO_SANITIZER_ABSENT, MO_SANITIZER_PRESENT };

extern atomic_int mo_sanitizer_state;

MO_COLD bool mo_sanitizer_probe(void);

/* The answer stays the same for the life of the process. */
static inline bool mo_sanitizer_present(void) {
    int state = atomic_load_explicit(&mo_sanitizer_state, memory_order_relaxed);
    return MO_UNLIKELY(state != MO_SANITIZER_ABSENT) &&
           (state == MO_SANITIZER_PRESENT || mo_sanitizer_probe());
}

/* Tells the checkers that only the first `usable` of a buffer's `size` bytes may be touched, and
 * that none has been written yet. */
MO_COLD void mo_sanitizer_expose(void *buffer, size_t usable, size_t size);

void mo_sanitizer_mark_written(void *start, size_t size);

#endif
