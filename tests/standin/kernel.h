/* The library's device kernel, compiled as host C, and the compiler that the stand-in pretends to
 * be. */
#ifndef TESTS_STANDIN_KERNEL_H
#define TESTS_STANDIN_KERNEL_H

#include <stdio.h>
#include <stdlib.h>

#define INSIST(condition)                                                                          \
    ((condition) ? (void)0 : (fputs("stand-in: " #condition "\n", stderr), abort()))

/* What a source says of itself. */
typedef struct {
    long items, words, cells, operands;
} kernel_t;

typedef struct {
    void *buffers[3];
    unsigned groups, items;
    void *arguments; /* a copy, for free */
} launch_t;

kernel_t read_kernel(const char *source);

/* Aborts unless the geometry is what the source and the arguments need. Copies the arguments. */
void check_launch(launch_t *launch, const kernel_t *kernel, const void *arguments);

void run_launch(const launch_t *launch);

#endif
