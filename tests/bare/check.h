/* As much of Check as the tests use, for a machine that cannot install it, and for Windows. */
#ifndef TESTS_BARE_CHECK_H
#define TESTS_BARE_CHECK_H

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { EXIT_SKIPPED = 77 };

typedef struct {
    const char *name;
    void (*run)(int turn);
} TTest;

#define START_TEST(name)                                                                           \
    static void name##_body(int _i);                                                               \
    static const TTest name##_test = {#name, name##_body}, *name = &name##_test;                   \
    static void name##_body(int _i)

#define ck_abort_msg(...)                                                                          \
    (printf("%s:%d: ", __FILE__, __LINE__), printf(__VA_ARGS__), puts(""), exit(EXIT_FAILURE))
#define ck_assert(condition) ((condition) ? (void)0 : ck_abort_msg("%s is false", #condition))
#define ck_assert_msg(condition, ...) ((condition) ? (void)0 : ck_abort_msg(__VA_ARGS__))
#define ck_assert_int_eq(a, b) ck_assert((a) == (b))
#define ck_assert_int_gt(a, b) ck_assert((a) > (b))
#define ck_assert_int_ge(a, b) ck_assert((a) >= (b))
#define ck_assert_int_le(a, b) ck_assert((a) <= (b))
#define ck_assert_uint_eq ck_assert_int_eq
#define ck_assert_uint_gt ck_assert_int_gt
#define ck_assert_uint_le ck_assert_int_le
#define ck_assert_uint_ge(a, b) ck_assert((a) >= (b))
#define ck_assert_uint_lt(a, b) ck_assert((a) < (b))
#define ck_assert_double_eq ck_assert_int_eq
#define ck_assert_float_eq ck_assert_int_eq
#define ck_assert_float_eq_tol(a, b, most) ck_assert((a) - (b) < (most) && (b) - (a) < (most))
#define ck_assert_double_eq_tol ck_assert_float_eq_tol
#define ck_assert_double_gt ck_assert_int_gt
#define ck_assert_double_nan(a) ck_assert(__builtin_isnan(a))
#define ck_assert_float_nan ck_assert_double_nan
#define ck_assert_ptr_eq ck_assert_int_eq
#define ck_assert_ptr_ne(a, b) ck_assert((a) != (b))
#define ck_assert_ptr_null(a) ck_assert(!(a))
#define ck_assert_ptr_nonnull(a) ck_assert(a)
#define ck_assert_str_eq(a, b) ck_assert(strcmp(a, b) == 0)
#define ck_assert_str_ne(a, b) ck_assert(strcmp(a, b) != 0)

#endif
