/* Where bytes are, on any device. */
#ifndef MO_DEVICE_PLACE_H
#define MO_DEVICE_PLACE_H

#include "device/device.h"

typedef struct {
    mo_device_t *device;
    void *handle;
    size_t offset; /* This is 0 if the device's handles are pointers. */
} mo_place_t;

static inline mo_place_t mo_place_on_host(void *pointer) {
    return (mo_place_t){&mo_cpu_device, pointer, 0};
}

/* Returns the number by which alignment and overlap are judged, among places in the same space. */
static inline uintptr_t mo_place_address(const mo_place_t *place) {
    return mo_device_has_pointers(place->device) ? (uintptr_t)place->handle : place->offset;
}

static inline bool mo_places_share_space(const mo_place_t *a, const mo_place_t *b) {
    if (!mo_device_has_pointers(a->device) || !mo_device_has_pointers(b->device))
        return a->handle == b->handle && a->device->backend.copy == b->device->backend.copy;
    return a->device == b->device || (mo_device_is_host(a->device) && mo_device_is_host(b->device));
}

static inline mo_place_t mo_place_advance(mo_place_t place, size_t bytes) {
    if (!mo_device_has_pointers(place.device))
        place.offset += bytes;
    else if (place.handle) /* A kernel is built ahead of time for places with no buffer. */
        place.handle = (char *)place.handle + bytes;
    return place;
}

/* Queues a copy of rows. One place is on a device, and the other on the same one or on the host. */
mo_status_t mo_place_queue_rows(mo_place_t dst, size_t dst_pitch, mo_place_t src, size_t src_pitch,
                                size_t width, size_t height, void *queue);

/* Copies one row likewise, or between two host places, and waits for the copy. */
mo_status_t mo_place_copy(mo_place_t dst, mo_place_t src, size_t size);

#endif
