/* Looking through a tensor's values for one that is wrong. */
#ifndef MO_QUANT_SCAN_H
#define MO_QUANT_SCAN_H

#include "memory/object.h"
#include "run/workers.h"

typedef struct {
    const mo_memory_t *memory;
    mo_dtype_t dtype; /* that the values are converted to */
    /* The index of the first wrong one, or `count`. */
    int64_t (*find)(const void *values, int64_t count, const void *context);
    const void *context;
    const char *role, *complaint; /* "<role> [0, 1] is 3, <complaint>" */
} mo_scan_t;

mo_status_t mo_scan(const mo_scan_t *scan, const mo_workers_t *workers);

#endif
