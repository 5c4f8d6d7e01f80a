/* Files that compute with floats include this first. Each operation must round once and as written,
 * even where the sources are vendored into a build with -ffast-math. */
#ifndef MO_BASE_STRICT_FLOAT_H
#define MO_BASE_STRICT_FLOAT_H

#if !defined(__clang__)
#pragma GCC optimize("no-fast-math", "no-math-errno", "fp-contract=off")
#elif defined(__x86_64__) || defined(__i386__) || __clang_major__ >= 16
#pragma float_control(precise, on)
#pragma clang fp contract(off)
#elif defined(__FAST_MATH__) || __FINITE_MATH_ONLY__
#error "this Clang cannot undo -ffast-math from the source: add -fno-fast-math after it"
#else
#pragma clang fp contract(off)
#endif

#endif
