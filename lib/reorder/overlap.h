/* Whether two tensors in one buffer keep out of each other's bytes. */
#ifndef MO_REORDER_OVERLAP_H
#define MO_REORDER_OVERLAP_H

#include "memory/memory.h"

/* It says yes where it cannot tell quickly. */
bool mo_may_share_bytes(const mo_memory_t *a, const mo_memory_t *b);

#endif
