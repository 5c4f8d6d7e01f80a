/* One reorder, timed beside oneDNN's ready-made primitive and memcpy, on the same buffers. */
#ifndef TESTS_BENCH_REORDER_RACE_H
#define TESTS_BENCH_REORDER_RACE_H

#include "bench/bench.h"

enum { TEXT_SIZE = 256, MAX_CASES = 2048 };

typedef struct {
    char src[TEXT_SIZE], dst[TEXT_SIZE];
    unsigned scaling; /* MO_QUANTIZE or MO_DEQUANTIZE, with a scale for each index of `axis` */
    int axis;
    int group; /* if not 0, an f16 scale serves so many indices of `axis` and is computed */
} case_t;

typedef struct {
    mo_stream_t *stream;
    bool with_onednn;
    bool mean_size;      /* memcpy moves the mean of the two sizes, not the larger */
    double allowance;    /* nanoseconds for making a call at all, which count as memcpy's */
    size_t misalignment; /* of a second source, which then takes oneDNN's place */
} race_rules_t;

typedef struct {
    double speedup;  /* over oneDNN's generated code; NaN where it has none */
    double slowdown; /* beside memcpy */
    double nanoseconds;
    size_t bytes; /* of the larger tensor */
    char line[4 * TEXT_SIZE];
} outcome_t;

void print_reorder_heading(const char *title, const char *peer);
outcome_t race_reorder(const case_t *one, race_rules_t rules);

/* Times two reorders in turns. */
void race_two_reorders(const case_t cases[2], double nanoseconds[2]);

/* Returns the outcomes, the slowest beside memcpy first. They last until the next call. */
const outcome_t *race_and_show_worst(const char *title, const case_t *cases, int count, int shown,
                                     race_rules_t rules);

/* Each line has two descriptors, and for scales `q` or `d`, an axis and perhaps a group. It closes
 * the file, which may be NULL. */
int read_cases(FILE *file, int every, case_t cases[MAX_CASES]);

size_t size_of_text(const char *text);

#endif
