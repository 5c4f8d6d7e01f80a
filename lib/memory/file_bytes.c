#include "memory/file_bytes.h"

void mo_file_bytes_unmap(void *handle, void *bytes) {
    if (handle)
        mo_os_unmap(handle, ((mo_file_bytes_t *)bytes)->size);
    free(bytes);
}

bool mo_file_bytes_of(const mo_memory_t *memory, mo_file_bytes_t *bytes) {
    const mo_buffer_t *buffer = &memory->binding.storage->buffer;
    while (buffer->release == mo_storage_release_callback) /* it was detached, and adopted again */
        buffer = &((const mo_storage_t *)buffer->context)->buffer;
    if (buffer->release != mo_file_bytes_unmap)
        return false;
    *bytes = *(const mo_file_bytes_t *)buffer->context;
    bytes->offset += (uintptr_t)memory->binding.place.handle - (uintptr_t)buffer->handle;
    bytes->size = memory->desc->size;
    return true;
}
