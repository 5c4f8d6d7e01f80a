/* Reorders from and to ggml's block types. */
#ifndef MO_RUN_BLOCK_TYPES_H
#define MO_RUN_BLOCK_TYPES_H

#include "run/parts.h"
#include "run/workers.h"

/* It is done on return, and does not pad. */
mo_status_t mo_run_block_types(const mo_job_t *job, mo_place_t dst, mo_place_t src,
                               mo_stream_t *stream);

/* Slabs of whole blocks that fit a worker. `blocks` is of a block type. `dims` may be NULL. */
void mo_grid_of_blocks(mo_grid_t *grid, const mo_desc_t *blocks, const mo_desc_t *other,
                       const int64_t *dims, int64_t capacity);

#endif
