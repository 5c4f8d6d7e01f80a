/* Compiler hints and small macros. */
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
#define MO_PRINTF(text, first) __attribute__((format(printf, text, first)))
#define MO_LIKELY(condition) __builtin_expect(!!(condition), 1)
#define MO_UNLIKELY(condition) __builtin_expect(!!(condition), 0)

#define MO_COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define MO_MIN(a, b) ((a) < (b) ? (a) : (b))
#define MO_MAX(a, b) ((a) > (b) ? (a) : (b))

/* The cache line, and the alignment of every buffer that the library allocates. */
#define MO_LINE 64

#endif
