#include "faults/inject.h"

#include <errno.h>
#include <stdatomic.h>
#include <stddef.h>

static atomic_long calls, first_failure;
static atomic_bool failures_last, failed;

long calls_made(void) {
    return calls;
}

void fail_call(long nth, bool lasting) {
    first_failure = nth ? calls + nth : 0;
    failures_last = lasting;
    if (nth)
        failed = false;
}

bool call_failed(void) {
    return failed;
}

static bool must_fail(void) {
    const long call = ++calls;
    if (!first_failure || call < first_failure || (call > first_failure && !failures_last))
        return false;
    failed = true;
    errno = ENOMEM;
    return true;
}

/* NOLINTBEGIN(bugprone-macro-parentheses): parameter lists */
#define WRAP(type, name, parameters, arguments, failure)                                           \
    type __real_##name parameters;                                                                 \
    type __wrap_##name parameters {                                                                \
        return must_fail() ? (failure) : __real_##name arguments;                                  \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

WRAP(void *, malloc, (size_t size), (size), NULL)
WRAP(void *, calloc, (size_t count, size_t size), (count, size), NULL)
WRAP(void *, realloc, (void *old, size_t size), (old, size), NULL)
WRAP(int, posix_memalign, (void **out, size_t alignment, size_t size), (out, alignment, size),
     ENOMEM)
