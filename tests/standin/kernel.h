/* The library's device kernel, compiled as host C, and the compiler that the stand-in pretends to
 * be. */
#ifndef TESTS_STANDIN_KERNEL_H
#define TESTS_STANDIN_KERNEL_H

#include "standin/standin.h"

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#define INSIST(condition)                                                                          \
    ((condition) ? (void)0 : (fputs("stand-in: " #condition "\n", stderr), abort()))

enum { KERNEL_BUFFERS = 6 };

/* What a source says of itself. */
typedef struct {
    long items, words, fitted_nests, has_other_nests;
    uint32_t loop_forms[4][32];
} kernel_t;

typedef struct {
    const kernel_t *kernel;
    void *buffers[KERNEL_BUFFERS];
    unsigned groups, items;
    void *arguments; /* a copy, for free */
} launch_t;

void read_kernel(kernel_t *kernel, const char *source);

/* Aborts unless the geometry is what the source and the arguments need. Copies the arguments. */
void check_launch(launch_t *launch, const void *arguments);

/* If `traffic` is not NULL, the accesses of the fitted nests are added to it. */
void run_launch(const launch_t *launch, traffic_t *traffic);

#endif
