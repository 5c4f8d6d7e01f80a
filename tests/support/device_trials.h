/* Work within one device, held to the naive models or to the CPU's bits. */
#ifndef TESTS_SUPPORT_DEVICE_TRIALS_H
#define TESTS_SUPPORT_DEVICE_TRIALS_H

#include "support/devices.h"

/* Staging would give the same results as the kernel. A test that can count the device's launches
 * points this at the count, and quantisations and conversions must then each raise it. */
extern const long *launch_count;

void check_reorders_within(mo_device_t *device, uint64_t seed, int count);
void check_quantisations_within(mo_device_t *device, uint64_t seed, int count);

/* Every pair of types, plain and scaled, on the codes where rounding is hardest. */
void check_conversions_within(mo_device_t *device);

/* Large enough for a kernel that is fitted to it. */
enum { LARGE_CASES = 12 };
void check_large_case_within(mo_device_t *device, int which);

#endif
