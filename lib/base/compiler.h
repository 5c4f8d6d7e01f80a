/* Compiler hints, assertions and small macros. */
#ifndef MO_BASE_COMPILER_H
#define MO_BASE_COMPILER_H

/* Without constant folding, forced inlining would only make the kernels huge. */
#ifdef __OPTIMIZE__
#define MO_INLINE static inline __attribute__((always_inline))
#else
#define MO_INLINE static inline
#endif
#define MO_NOINLINE __attribute__((noinline))
#define MO_COLD __attribute__((cold, noinline))
#if defined(__MINGW32__) && !defined(__clang__)
#define MO_PRINTF(text, first) __attribute__((format(gnu_printf, text, first)))
#else
#define MO_PRINTF(text, first) __attribute__((format(printf, text, first)))
#endif
#define MO_LIKELY(condition) __builtin_expect(!!(condition), 1)
#define MO_UNLIKELY(condition) __builtin_expect(!!(condition), 0)

/* Assertions are for the library's own invariants, never for input. Only test builds check them. */
#ifdef MO_ASSERTIONS
#include <assert.h>
#define MO_ASSERT(condition) assert(condition)
#else
#define MO_ASSERT(condition) ((void)sizeof(!(condition)))
#endif

#define MO_COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define MO_MIN(a, b) ((a) < (b) ? (a) : (b))
#define MO_MAX(a, b) ((a) > (b) ? (a) : (b))

/* Tiles are tuned for lines of this size, and two threads' data are kept this far apart. */
#define MO_CACHE_LINE 64

/* Every buffer that the library allocates has its address and its capacity aligned to this, as the
 * public headers promise. */
#define MO_BUFFER_ALIGNMENT 64

#endif
