/* Jobs for a device's kernel, which are held to the CPU's bits. */
#ifndef TESTS_SUPPORT_KERNEL_CASES_H
#define TESTS_SUPPORT_KERNEL_CASES_H

#include "support/devices.h"

typedef enum { REORDER, PAD, GATHER, SCATTER } kernel_call_t;

/* Objects are given as text. With `scales`, the operand of the narrower type is a scaled object. */
typedef struct { /* NOLINT(clang-analyzer-optin.performance.Padding): in the order that reads best
                  */
    kernel_call_t call;
    const char *dst, *src, *scales, *zero_points;
    int64_t group[4];
    mo_scale_rule_t rule;
    int axis;
    bool has_host_indices;
} kernel_case_t;

/* Each is large enough for a fitted kernel, and takes one launch. The first REGULAR_CASES have only
 * whole, aligned tiles. */
enum { KERNEL_CASES = 31, REGULAR_CASES = 14 };
extern const kernel_case_t kernel_cases[KERNEL_CASES];

/* If this is set, it is called just before and just after the device's call. */
extern void (*around_kernel_call)(mo_stream_t *stream, bool is_done);

void check_kernel_case(mo_device_t *device, const kernel_case_t *job);

/* Checks seeded jobs of every kind, of about `elements` each. */
void check_random_kernel_cases(mo_device_t *device, uint64_t seed, int count, int64_t elements);

#endif
