#include "device/opencl_buffers.h"

#define QUERY(buffer, what, out)                                                                   \
    (void)mo_cl.GetMemObjectInfo(buffer, what, sizeof(out), &(out), NULL)

bool mo_cl_has_flag(void *buffer, uint64_t flags) {
    uint64_t own = 0;
    QUERY(buffer, MO_CL_MEM_FLAGS, own);
    return own & flags;
}

static int32_t copy_with_host(mo_cl_queue_t queue, const mo_copy_t *copy) {
    const bool reads = copy->direction == MO_DEVICE_TO_HOST;
    const mo_rows_t *device = reads ? &copy->src : &copy->dst,
                    *host = reads ? &copy->dst : &copy->src;
    void *bytes = (char *)host->handle + host->offset;
    if (copy->height == 1)
        return reads ? mo_cl.EnqueueReadBuffer(queue, device->handle, false, device->offset,
                                               copy->width, bytes, 0, NULL, NULL)
                     : mo_cl.EnqueueWriteBuffer(queue, device->handle, false, device->offset,
                                                copy->width, bytes, 0, NULL, NULL);
    const size_t start[3] = {device->offset}, zero[3] = {0},
                 size[3] = {copy->width, copy->height, 1};
    return reads
               ? mo_cl.EnqueueReadBufferRect(queue, device->handle, false, start, zero, size,
                                             device->pitch, 0, host->pitch, 0, bytes, 0, NULL, NULL)
               : mo_cl.EnqueueWriteBufferRect(queue, device->handle, false, start, zero, size,
                                              device->pitch, 0, host->pitch, 0, bytes, 0, NULL,
                                              NULL);
}

static mo_status_t copy_within(mo_cl_queue_t queue, const mo_copy_t *copy) {
    mo_copy_t own = *copy;
    mo_cl_find_parent(&own.dst.handle, &own.dst.offset);
    mo_cl_find_parent(&own.src.handle, &own.src.offset);
    /* OpenCL leaves a copy between a buffer and its sub-buffer undefined. */
    copy = own.dst.handle == own.src.handle ? &own : copy;
    const mo_rows_t *dst = &copy->dst, *src = &copy->src;
    /* Within one buffer, a rectangular copy takes only one pitch. */
    if (copy->height > 1 && (dst->handle != src->handle || dst->pitch == src->pitch)) {
        const size_t to[3] = {dst->offset % dst->pitch, dst->offset / dst->pitch},
                     from[3] = {src->offset % src->pitch, src->offset / src->pitch},
                     size[3] = {copy->width, copy->height, 1};
        const int32_t code =
            mo_cl.EnqueueCopyBufferRect(queue, src->handle, dst->handle, from, to, size, src->pitch,
                                        0, dst->pitch, 0, 0, NULL, NULL);
        /* Drivers judge overlap coarsely, and may refuse rows that interleave. */
        if (code != MO_CL_MEM_COPY_OVERLAP)
            return mo_cl_check("copy", code);
    }
    int32_t code = 0;
    for (size_t y = 0; y < copy->height && code == 0; y++)
        code =
            mo_cl.EnqueueCopyBuffer(queue, src->handle, dst->handle, src->offset + y * src->pitch,
                                    dst->offset + y * dst->pitch, copy->width, 0, NULL, NULL);
    return mo_cl_check("copy", code);
}

/* Copies to or from a buffer that the host may not touch, through a temporary buffer. The driver
 * keeps the temporary one until its work is done. */
static mo_status_t copy_by_way_of_another(mo_cl_context_t context, mo_cl_queue_t queue,
                                          const mo_copy_t *copy) {
    const bool reads = copy->direction == MO_DEVICE_TO_HOST;
    int32_t code = 0;
    const mo_rows_t between = {
        mo_cl.CreateBuffer(context, MO_CL_MEM_READ_WRITE, copy->width * copy->height, NULL, &code),
        0, copy->width};
    MO_TRY(mo_cl_check("allocate a buffer", code));
    mo_copy_t steps[2] = {*copy, *copy};
    steps[0].dst = steps[1].src = between;
    steps[!reads].direction = MO_DEVICE_TO_DEVICE;
    mo_status_t status = mo_cl_copy(context, queue, &steps[0]);
    if (status == MO_OK)
        status = mo_cl_copy(context, queue, &steps[1]);
    mo_cl.ReleaseMemObject(between.handle);
    return status;
}

mo_status_t mo_cl_copy(mo_cl_context_t context, mo_cl_queue_t queue, const mo_copy_t *copy) {
    if (copy->direction == MO_DEVICE_TO_DEVICE)
        return copy_within(queue, copy);
    if (copy->direction == MO_DEVICE_TO_HOST
            ? mo_cl_has_flag(copy->src.handle, MO_CL_MEM_HOST_NO_ACCESS | MO_CL_MEM_HOST_WRITE_ONLY)
            : mo_cl_has_flag(copy->dst.handle, MO_CL_MEM_HOST_NO_ACCESS | MO_CL_MEM_HOST_READ_ONLY))
        return copy_by_way_of_another(context, queue, copy);
    MO_TRY(mo_cl_check("copy", copy_with_host(queue, copy)));
    /* A driver may hold an upload back until a flush, and then it would overlap no other work. */
    return copy->direction == MO_HOST_TO_DEVICE ? mo_cl_check("copy", mo_cl.Flush(queue)) : MO_OK;
}

/* This header lies just before the pinned bytes that are handed out. */
typedef struct {
    mo_cl_mem_t buffer;
    void *mapped;
} pinned_t;

mo_status_t mo_cl_allocate_pinned(mo_cl_context_t context, mo_cl_queue_t queue, size_t size,
                                  void **pointer) {
    int32_t code = 0;
    size += sizeof(pinned_t) + MO_BUFFER_ALIGNMENT;
    pinned_t pinned = {mo_cl.CreateBuffer(context, MO_CL_MEM_READ_WRITE | MO_CL_MEM_ALLOC_HOST_PTR,
                                          size, NULL, &code),
                       NULL};
    if (code == 0)
        pinned.mapped =
            mo_cl.EnqueueMapBuffer(queue, pinned.buffer, true, MO_CL_MAP_READ | MO_CL_MAP_WRITE, 0,
                                   size, 0, NULL, NULL, &code);
    if (code != 0) {
        if (pinned.buffer)
            mo_cl.ReleaseMemObject(pinned.buffer);
        const mo_status_t status = mo_cl_check("allocate pinned memory", code);
        return code == MO_CL_INVALID_BUFFER_SIZE ? MO_OUT_OF_MEMORY : status;
    }
    char *first = (char *)pinned.mapped + sizeof pinned;
    *pointer = first + -(uintptr_t)first % MO_BUFFER_ALIGNMENT;
    ((pinned_t *)*pointer)[-1] = pinned;
    return MO_OK;
}

void mo_cl_free_pinned(mo_cl_queue_t queue, void *pointer) {
    const pinned_t pinned = ((pinned_t *)pointer)[-1];
    mo_cl.EnqueueUnmapMemObject(queue, pinned.buffer, pinned.mapped, 0, NULL, NULL);
    mo_cl.Finish(queue);
    mo_cl.ReleaseMemObject(pinned.buffer);
}

void mo_cl_find_parent(void **buffer, size_t *offset) {
    void *parent = NULL;
    size_t origin = 0;
    QUERY(*buffer, MO_CL_MEM_ASSOCIATED_MEMOBJECT, parent);
    QUERY(*buffer, MO_CL_MEM_OFFSET, origin);
    *buffer = parent ? parent : *buffer;
    *offset += origin;
}
