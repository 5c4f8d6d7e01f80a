/* Support for code that is written once, in the subset that C, OpenCL C and CUDA share. Each
 * *_code.h wraps its contents in MO_PORTABLE, which leaves code here and makes text in
 * launch/source.c. So such a file has no directives, and uses only the macros that both this file
 * and source.c define. */
#ifndef MO_BASE_PORTABLE_H
#define MO_BASE_PORTABLE_H

#include "base/compiler.h"

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#define MO_PORTABLE(...) __VA_ARGS__
#define MO_FUNCTION static inline
#define MO_LEADING_ZEROS(word) __builtin_clzll(word)

static inline float mo_float_of(uint32_t bits) {
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static inline uint32_t mo_bits_of(float value) {
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

#endif
