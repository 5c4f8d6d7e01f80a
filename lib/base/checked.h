/* Integer arithmetic that reports overflow, and rounding. */
#ifndef MO_BASE_CHECKED_H
#define MO_BASE_CHECKED_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* These macros store the result, and are true if it fits `*out`, whatever the types of `a` and
 * `b`. */
#define MO_ADD_FITS(a, b, out) (!__builtin_add_overflow(a, b, out))
#define MO_MUL_FITS(a, b, out) (!__builtin_mul_overflow(a, b, out))

/* No buffer is larger, so any offset into one is a valid pointer difference. */
#define MO_MAX_BYTES ((size_t)PTRDIFF_MAX)

static inline int64_t mo_ceil_div(int64_t value, int64_t divisor) {
    return value / divisor + (value % divisor != 0);
}

static inline int64_t mo_abs(int64_t value) {
    return value < 0 ? -value : value;
}

static inline int64_t mo_gcd(int64_t a, int64_t b) {
    return b ? mo_gcd(b, a % b) : a;
}

/* Returns the least common multiple, or 0 if that overflows. */
static inline int64_t mo_lcm(int64_t a, int64_t b) {
    int64_t multiple = 0;
    /* NOLINTNEXTLINE(*DivideZero): both numbers are positive */
    return MO_MUL_FITS(a, b / mo_gcd(a, b), &multiple) ? multiple : 0;
}

static inline bool mo_is_power_of_two(size_t value) {
    return value != 0 && (value & (value - 1)) == 0;
}

/* Divides a number that is not negative. Most blocks and groups are powers of two, and on some CPUs
 * a division of 64 bits takes as long as the rest of a small call's checks. */
static inline int64_t mo_divide(int64_t value, int64_t divisor) {
    return divisor & (divisor - 1) ? value / divisor : value >> __builtin_ctzll((uint64_t)divisor);
}

/* `alignment` is a power of two. The sum cannot wrap while both arguments are within
 * MO_MAX_BYTES. */
static inline size_t mo_align_up(size_t value, size_t alignment) {
    return (value + alignment - 1) & ~(alignment - 1);
}

/* Returns where part `index` of `parts` starts, when `total` things are shared out evenly. */
static inline int64_t mo_share_start(int64_t total, int index, int parts) {
    return total / parts * index + total % parts * index / parts;
}

/* Returns the absolute value, which is right for INT64_MIN too. */
static inline uint64_t mo_magnitude(int64_t value) {
    return value < 0 ? -(uint64_t)value : (uint64_t)value;
}

#endif
