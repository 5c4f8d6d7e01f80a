/* Writing a tensor's data, which is converted a slab at a time. */
#ifndef MO_WEIGHTS_WRITE_TENSOR_H
#define MO_WEIGHTS_WRITE_TENSOR_H

#include "output.h"

/* `desc` is dense, and has the tensor's dims. */
mo_status_t mo_write_tensor(mo_output_t *output, uint64_t offset, const mo_desc_t *desc,
                            const mo_memory_t *tensor, mo_stream_t *stream);

#endif
