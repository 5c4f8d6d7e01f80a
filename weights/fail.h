/* Failing with a status and a message, which goes to the core's mo_last_error. */
#ifndef MO_WEIGHTS_FAIL_H
#define MO_WEIGHTS_FAIL_H

#include <memobj/status.h>

#include <inttypes.h>
#include <stddef.h>

#if defined(__MINGW32__) && !defined(__clang__)
#define MO_PRINTS(text) __attribute__((format(gnu_printf, text, (text) + 1)))
#else
#define MO_PRINTS(text) __attribute__((format(printf, text, (text) + 1)))
#endif

/* The arguments may include mo_last_error(). */
__attribute__((cold)) MO_PRINTS(1) void mo_weights_record_error(const char *format, ...);

/* Replaces control characters, since names come from strangers and callers print messages as they
 * are. */
void mo_make_printable(char *text);

#define FAIL(status, ...) (mo_weights_record_error(__VA_ARGS__), (mo_status_t)(status))
#define INVALID(...) FAIL(MO_INVALID_ARGUMENT, __VA_ARGS__)
#define NO_MEMORY() FAIL(MO_OUT_OF_MEMORY, "out of memory for a weights file's header")

#define TRY MO_RETURN_ON_ERROR

#define REQUIRE(pointer) TRY((pointer) ? MO_OK : INVALID("%s is NULL", #pointer))

/* Puts a name before the message of a failure. */
static inline mo_status_t mo_blame(const char *name, mo_status_t status) {
    return status == MO_OK ? MO_OK : FAIL(status, "%.400s: %s", name, mo_last_error());
}

/* Copies a caller's struct to ours, as the core does: any size from the first release's on. */
mo_status_t mo_weights_read_sized(void *ours, size_t known, const void *given, size_t first_size);

#define SIZE_UP_TO(type, field) (offsetof(type, field) + sizeof(__typeof__(((type *)0)->field)))
#define COUNT(array) (sizeof(array) / sizeof((array)[0]))

#endif
