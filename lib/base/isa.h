/* What is known of the CPU, beside its instruction set. */
#ifndef MO_BASE_ISA_H
#define MO_BASE_ISA_H

#include <stddef.h>

/* The sizes in bytes from which a reorder on this CPU should treat memory differently. */
typedef struct {
    size_t prefetch_from;    /* This and the last count the source and the destination together. */
    size_t nontemporal_from; /* of a destination */
    size_t uncached_from;    /* The data no longer stays in the last level. */
} mo_cache_thresholds_t;

mo_cache_thresholds_t mo_cache_thresholds(void);

#endif
