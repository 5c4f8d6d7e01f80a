#include "device/place.h"

#include <string.h>

mo_status_t mo_place_queue_rows(mo_place_t dst, size_t dst_pitch, mo_place_t src, size_t src_pitch,
                                size_t width, size_t height, void *queue) {
    const bool to_host = mo_device_is_host(dst.device);
    mo_device_t *device = to_host ? src.device : dst.device;
    MO_TRY(queue ? MO_OK : mo_check_capture(device, NULL, "work without the stream"));
    if (height == 1 || (dst_pitch == width && src_pitch == width)) {
        dst_pitch = src_pitch = width *= height;
        height = 1;
    }
    const mo_copy_t copy = {to_host                         ? MO_DEVICE_TO_HOST
                            : mo_device_is_host(src.device) ? MO_HOST_TO_DEVICE
                                                            : MO_DEVICE_TO_DEVICE,
                            {dst.handle, dst.offset, dst_pitch},
                            {src.handle, src.offset, src_pitch},
                            width,
                            height};
    return device->backend.copy(device->state, queue, &copy);
}

mo_status_t mo_place_copy(mo_place_t dst, mo_place_t src, size_t size) {
    mo_device_t *device = mo_device_is_host(dst.device) ? src.device : dst.device;
    if (!mo_device_is_host(device))
        return mo_device_finish(device, NULL,
                                mo_place_queue_rows(dst, size, src, size, size, 1, NULL));
    memcpy(dst.handle, src.handle, size);
    return MO_OK;
}
