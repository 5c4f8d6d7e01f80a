/* One allocation, cut into entries that lie end to end. */
#include "base/checked.h"
#include "base/sanitizer.h"
#include "base/error.h"
#include "device/device.h"

#include <memobj/workspace.h>

mo_status_t mo_contiguous_size(size_t *total, const ptrdiff_t *sizes, size_t count,
                               ptrdiff_t *offsets) {
    MO_REQUIRE(total);
    *total = 0;
    size_t sum = 0;
    for (size_t i = 0; i < count; i++) {
        MO_REQUIRE(sizes);
        if (sizes[i] < MO_CONTIGUOUS_NO_ENTRY)
            return MO_INVALID("size %zu is %td; only -1, for no entry, may be negative", i,
                              sizes[i]);
        sum += mo_align_up((size_t)MO_MAX(sizes[i], 0), MO_BUFFER_ALIGNMENT);
        if (sum > MO_MAX_BYTES)
            return MO_FAIL(MO_OVERFLOW,
                           "size %zu, %td, takes the total past what this machine can address", i,
                           sizes[i]);
    }
    for (size_t i = 0, at = 0; offsets && i < count; i++) {
        const ptrdiff_t size = sizes[i]; /* The caller may pass one array for both. */
        offsets[i] = size == MO_CONTIGUOUS_NO_ENTRY ? MO_CONTIGUOUS_NO_ENTRY : (ptrdiff_t)at;
        at += mo_align_up((size_t)MO_MAX(size, 0), MO_BUFFER_ALIGNMENT);
    }
    *total = sum;
    return MO_OK;
}

mo_status_t mo_contiguous_create(mo_buffer_t *out, mo_device_t *device, const ptrdiff_t *sizes,
                                 size_t count, void **entries, unsigned flags) {
    for (size_t i = 0; entries && i < count; i++)
        entries[i] = NULL;
    MO_REQUIRE(out);
    *out = (mo_buffer_t){0};
    MO_TRY(mo_check_flags(flags, MO_MARK_INITIALIZED));
    device = mo_device_or_cpu(device);
    if (entries && !mo_device_has_pointers(device))
        return MO_FAIL(MO_UNSUPPORTED, "this device's handles are no pointers, so use the offsets");
    size_t total = 0;
    MO_TRY(mo_contiguous_size(&total, sizes, count, NULL));
    MO_TRY(mo_device_allocate(out, device, total));
    if (total == 0)
        return MO_OK;
    if ((flags & MO_MARK_INITIALIZED) && mo_device_is_host(device))
        mo_sanitizer_mark_written(out->handle, total);
    char *next = out->handle;
    for (size_t i = 0; entries && i < count; i++)
        if (sizes[i] != MO_CONTIGUOUS_NO_ENTRY) {
            entries[i] = next;
            next += mo_align_up((size_t)sizes[i], MO_BUFFER_ALIGNMENT);
        }
    return MO_OK;
}
