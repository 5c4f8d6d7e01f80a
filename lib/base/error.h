/* Failing with a status and a message. */
#ifndef MO_BASE_ERROR_H
#define MO_BASE_ERROR_H

#include "base/compiler.h"

#include <memobj/status.h>

#include <stddef.h>
#include <stdint.h>

enum { MO_MESSAGE_SIZE = 1536 };

/* The arguments may include mo_last_error(), to add to what a callee said. */
MO_COLD MO_PRINTF(1, 2) void mo_record_error(const char *format, ...);

/* This is a macro so that compilers and analysers see which status comes back. */
#define MO_FAIL(status, ...) (mo_record_error(__VA_ARGS__), (mo_status_t)(status))
#define MO_INVALID(...) MO_FAIL(MO_INVALID_ARGUMENT, __VA_ARGS__)
#define MO_NO_MEMORY_FOR(what) MO_FAIL(MO_OUT_OF_MEMORY, "out of memory for %s", what)

#define MO_TRY MO_RETURN_ON_ERROR

#define MO_REQUIRE(pointer)                                                                        \
    do {                                                                                           \
        if (MO_UNLIKELY(!(pointer)))                                                               \
            return MO_INVALID("%s is NULL", #pointer);                                             \
    } while (0)

/* Every call that returns an object starts with this, so that a failure leaves `*out` NULL. */
#define MO_CLEAR_OUT(out)                                                                          \
    do {                                                                                           \
        MO_REQUIRE(out);                                                                           \
        *(out) = NULL;                                                                             \
    } while (0)

static inline mo_status_t mo_check_flags(unsigned flags, unsigned known) {
    if (MO_UNLIKELY(flags & ~known))
        return MO_INVALID("flags 0x%x do not apply to this call", flags & ~known);
    return MO_OK;
}

mo_status_t mo_check_addressable(uint64_t bytes);

#endif
