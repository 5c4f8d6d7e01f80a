#include "device/device.h"

#include "base/checked.h"
#include "base/error.h"
#include "base/sized.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

mo_status_t mo_backend_fail(mo_status_t status, const char *message) {
    return MO_FAIL(status, "%s", message ? message : "the back end gave no cause");
}

static mo_status_t check_kernel_slots(const mo_backend_t *backend) {
    MO_REQUIRE(backend->launch);
    MO_REQUIRE(backend->destroy_kernel);
    if (!mo_is_power_of_two((size_t)backend->group_size) || backend->group_size < 0 ||
        backend->group_size > MO_MAX_GROUP_SIZE)
        return MO_INVALID("backend->group_size is %d, not a power of two up to %d",
                          backend->group_size, MO_MAX_GROUP_SIZE);
    if (backend->max_argument_size < MO_LEAST_ARGUMENT_BYTES)
        return MO_INVALID("backend->max_argument_size is %d; kernels need %d",
                          backend->max_argument_size, MO_LEAST_ARGUMENT_BYTES);
    return MO_OK;
}

static mo_status_t check_backend(const mo_backend_t *backend) {
    if (backend->handles < MO_HANDLE_HOST || backend->handles > MO_HANDLE_OPAQUE)
        return MO_INVALID("backend->handles is %d, not a kind of handle", (int)backend->handles);
    MO_REQUIRE(backend->allocate);
    MO_REQUIRE(backend->free);
    if (backend->handles != MO_HANDLE_HOST)
        MO_REQUIRE(backend->copy);
    if (backend->create_queue)
        MO_REQUIRE(backend->destroy_queue);
    if (backend->max_fill_loops < 0)
        return MO_INVALID("backend->max_fill_loops is negative: %d", backend->max_fill_loops);
    if (backend->allocate_pinned)
        MO_REQUIRE(backend->free_pinned);
    return backend->build ? check_kernel_slots(backend) : MO_OK;
}

static void add_pinned(mo_device_t *device, mo_device_t *pinned) {
    memset(pinned, 0, sizeof *pinned);
    pinned->backend = (mo_backend_t){.handles = MO_HANDLE_HOST,
                                     .allocate = device->backend.allocate_pinned,
                                     .free = device->backend.free_pinned};
    pinned->state = device->state;
    pinned->owner = device;
    pinned->index = device->index;
    pinned->alignment = MO_BUFFER_ALIGNMENT;
    snprintf(pinned->kind, sizeof pinned->kind, "%.40s-pinned", device->kind);
    snprintf(pinned->name, sizeof pinned->name, "%.40s-pinned:%d", device->kind, device->index);
    device->pinned = pinned;
}

mo_status_t mo_device_create(mo_device_t **out, const char *name, const mo_backend_t *backend,
                             void *state) {
    MO_CLEAR_OUT(out);
    MO_REQUIRE(name);
    MO_REQUIRE(backend);
    mo_device_t draft = {.state = state, .alignment = MO_BUFFER_ALIGNMENT};
    MO_TRY(mo_read_sized_struct(&draft.backend, sizeof draft.backend, backend,
                                MO_FIRST_SIZE_OF_BACKEND, "backend"));
    MO_TRY(check_backend(&draft.backend));
    if (strlen(name) >= MO_DEVICE_NAME_SIZE)
        return MO_INVALID("a device's name has at most %d bytes", MO_DEVICE_NAME_SIZE - 1);
    const int kind_length = (int)strcspn(name, ":");
    snprintf(draft.name, sizeof draft.name, "%s", name);
    snprintf(draft.kind, sizeof draft.kind, "%.*s", kind_length, name);
    draft.index = name[kind_length] ? (int)strtol(name + kind_length + 1, NULL, 10) : 0;
    mo_device_info_t info = {.struct_size = sizeof info};
    MO_TRY(mo_device_get_info(&draft, &info));
    draft.alignment = MO_MAX(info.alignment & -info.alignment, MO_BUFFER_ALIGNMENT);
    draft.total_memory = info.total_memory;
    mo_device_t *device = malloc((draft.backend.allocate_pinned ? 2 : 1) * sizeof *device);
    if (!device)
        return MO_NO_MEMORY_FOR("a device");
    memcpy(device, &draft, sizeof draft);
    mo_refcount_init(&device->references);
    /* A kernel's arguments are whole 64-bit words. */
    device->backend.max_argument_size =
        MO_MIN(draft.backend.max_argument_size, MO_MOST_ARGUMENT_BYTES) & ~7;
    if (draft.backend.allocate_pinned)
        add_pinned(device, device + 1);
    *out = device;
    return MO_OK;
}

static mo_device_t *counted(mo_device_t *device) {
    device = device && device->owner ? device->owner : device;
    return device && !device->permanent ? device : NULL;
}

mo_device_t *mo_device_retain(mo_device_t *device) {
    if (counted(device))
        mo_refcount_add(&counted(device)->references);
    return device;
}

void mo_device_release(mo_device_t *device) {
    if (!(device = counted(device)) || !mo_refcount_drop(&device->references))
        return;
    for (mo_compiled_t *entry = device->compiled, *next; entry; entry = next) {
        next = entry->next;
        if (!entry->failure)
            device->backend.destroy_kernel(device->state, entry->kernel);
        free(entry->failure);
        free(entry);
    }
    if (device->idle_staging)
        device->backend.free_pinned(device->state, device->idle_staging, MO_PINNED_STAGING_BYTES);
    if (device->backend.close)
        device->backend.close(device->state);
    free(device);
}

mo_status_t mo_device_get_info(mo_device_t *device, mo_device_info_t *info) {
    MO_REQUIRE(info);
    device = mo_device_or_cpu(device);
    mo_device_info_t found = {sizeof found,
                              device->name,
                              device->kind,
                              "",
                              device->index,
                              device->backend.handles,
                              .alignment = MO_BUFFER_ALIGNMENT};
    if (device->backend.describe)
        MO_TRY(device->backend.describe(device->state, &found));
    for (const mo_compiled_t *entry = device->compiled; entry && !found.kernel_failure;
         entry = entry->next)
        found.kernel_failure = entry->failure;
    /* OpenCL does not say how much memory is free, so it is estimated from our own allocations. */
    if (!found.free_memory && !mo_device_has_pointers(device))
        found.free_memory =
            found.total_memory - MO_MIN(mo_device_live_bytes(device), found.total_memory);
    return mo_fill_sized_struct(info, &found, sizeof found, "info");
}

size_t mo_device_live_bytes(const mo_device_t *device) {
    return atomic_load(&(device ? device : &mo_cpu_device)->live_bytes);
}

size_t mo_device_peak_bytes(const mo_device_t *device) {
    return atomic_load(&(device ? device : &mo_cpu_device)->peak_bytes);
}

void mo_device_reset_peak(mo_device_t *device) {
    atomic_store(&mo_device_or_cpu(device)->peak_bytes, mo_device_live_bytes(device));
}

void mo_buffer_release(mo_buffer_t *buffer) {
    if (!buffer)
        return;
    mo_buffer_t released = *buffer; /* The struct may lie inside the memory that it describes. */
    *buffer = (mo_buffer_t){0};
    if (released.release)
        released.release(released.handle, released.context);
}
