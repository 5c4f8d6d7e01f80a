#include "write_tensor.h"

#include "fail.h"

#include <memobj/checker.h>
#include <memobj/scaled.h>

typedef struct {
    mo_output_t *output;
    uint64_t offset; /* where the next slab goes in the file */
} position_t;

static mo_status_t write_slab(const void *bytes, size_t size, void *context) {
    position_t *position = context;
    TRY(mo_output_write(position->output, position->offset, bytes, size));
    position->offset += size;
    return MO_OK;
}

/* Whether the tensor's own bytes can be written as they are. */
static mo_status_t is_ready(const mo_desc_t *desc, const mo_memory_t *tensor, bool *ready) {
    *ready = mo_desc_equal(desc, mo_memory_desc(tensor)) && mo_memory_get_data_handle(tensor) &&
             !mo_memory_is_scaled(tensor);
    mo_device_t *cpu = NULL;
    TRY(mo_device_open(&cpu, "cpu"));
    *ready = *ready && mo_memory_device(tensor) == cpu;
    mo_device_release(cpu);
    /* Dirty padding would be refused when the file is opened, so a copy puts it right. */
    *ready =
        *ready && (!mo_desc_padding_size(desc) || mo_memory_verify_padding(tensor, NULL) == MO_OK);
    return MO_OK;
}

mo_status_t mo_write_tensor(mo_output_t *output, uint64_t offset, const mo_desc_t *desc,
                            const mo_memory_t *tensor, mo_stream_t *stream) {
    bool ready = false;
    TRY(mo_stream_wait(stream));
    TRY(mo_memory_check(tensor, stream)); /* Asking for the handle cannot fail on a mistake. */
    TRY(is_ready(desc, tensor, &ready));
    if (ready || mo_desc_size(desc) == 0)
        return mo_output_write(output, offset, mo_memory_get_data_handle(tensor),
                               mo_desc_size(desc));
    return mo_reorder_in_slabs(desc, tensor, write_slab, &(position_t){output, offset}, stream);
}
