/* Writing a tensor's data, which is converted a slab at a time. */
#ifndef MO_WEIGHTS_WRITE_TENSOR_H
#define MO_WEIGHTS_WRITE_TENSOR_H

#include "output.h"

/* Where a tensor goes, and as what. */
typedef struct {
    mo_output_t *output;
    mo_new_file_t *file;
    uint64_t offset;
    const mo_desc_t *desc; /* It is dense. */
    mo_stream_t *stream;
} mo_target_t;

/* `tensor` has the target's dims. */
mo_status_t mo_write_tensor(mo_target_t target, const mo_memory_t *tensor);

/* `part` has the target's dims, but on `dim` only some indices, from `start`. The target has no
 * halo. */
mo_status_t mo_write_part(mo_target_t target, int dim, int64_t start, const mo_memory_t *part);

#endif
