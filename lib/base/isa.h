/* What is known of the CPU, beside its instruction set. */
#ifndef MO_BASE_ISA_H
#define MO_BASE_ISA_H

#include <stddef.h>

/* The sizes from which this CPU's memory is better treated in another way. */
typedef struct {
    size_t prefetch_from;    /* of both tensors together */
    size_t nontemporal_from; /* of a destination */
} mo_cache_thresholds_t;

mo_cache_thresholds_t mo_cache_thresholds(void);

#endif
