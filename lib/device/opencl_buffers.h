/* Copying between OpenCL buffers, within what their flags allow, and telling sub-buffers apart. */
#ifndef MO_DEVICE_OPENCL_BUFFERS_H
#define MO_DEVICE_OPENCL_BUFFERS_H

#include "device/opencl_calls.h"

#include <memobj/backend.h>

#include <stdbool.h>

bool mo_cl_has_flag(void *buffer, uint64_t flags);

mo_status_t mo_cl_copy(mo_cl_context_t context, mo_cl_queue_t queue, const mo_copy_t *copy);

/* Replaces a sub-buffer by its parent, and adds its origin to `offset`. */
void mo_cl_find_parent(void **buffer, size_t *offset);

/* Allocates host memory as a buffer that stays mapped. `queue` must have no other work. */
mo_status_t mo_cl_allocate_pinned(mo_cl_context_t context, mo_cl_queue_t queue, size_t size,
                                  void **pointer);
void mo_cl_free_pinned(mo_cl_queue_t queue, void *pointer);

#endif
