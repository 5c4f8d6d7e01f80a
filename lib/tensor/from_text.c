/* Making an object straight from descriptor text. */
#include "memory/memory.h"

mo_status_t mo_memory_create_from_text(mo_memory_t **out, const char *text, int rank,
                                       const int64_t *dims, mo_device_t *device, unsigned flags) {
    MO_CLEAR_OUT(out);
    MO_TRY(mo_check_flags(flags, MO_NEW_BUFFER_FLAGS));
    mo_desc_t *desc = NULL;
    MO_TRY(mo_desc_parse_with_dims(&desc, text, rank, dims));
    const mo_status_t status = mo_memory_create_for(out, desc, device, flags, MO_CALLER);
    mo_desc_release(desc);
    return status;
}

mo_status_t mo_memory_wrap_from_text(mo_memory_t **out, const char *text, int rank,
                                     const int64_t *dims, mo_device_t *device,
                                     const mo_buffer_t *buffer, unsigned flags) {
    MO_CLEAR_OUT(out);
    mo_desc_t *desc = NULL;
    MO_TRY(mo_desc_parse_with_dims(&desc, text, rank, dims));
    const mo_status_t status = mo_memory_wrap_for(out, desc, device, buffer, flags, MO_CALLER);
    mo_desc_release(desc);
    return status;
}
