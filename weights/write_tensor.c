#include "write_tensor.h"

#include "fail.h"

#include <memobj/checker.h>
#include <memobj/scaled.h>

#include <string.h>

enum { SLAB_BYTES = 4 << 20 };

static mo_status_t write_slab(const void *bytes, size_t size, void *context) {
    mo_target_t *target = context;
    TRY(mo_output_write(target->output, target->file, target->offset, bytes, size));
    target->offset += size;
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

mo_status_t mo_write_tensor(mo_target_t target, const mo_memory_t *tensor) {
    const mo_desc_t *desc = target.desc;
    bool ready = false;
    TRY(mo_stream_wait(target.stream));
    /* The checker runs first, because asking for the handle has no way to report a mistake. */
    TRY(mo_memory_check(tensor, target.stream));
    TRY(is_ready(desc, tensor, &ready));
    if (ready || mo_desc_size(desc) == 0)
        return write_slab(mo_memory_get_data_handle(tensor), mo_desc_size(desc), &target);
    return mo_reorder_in_slabs(desc, tensor, write_slab, &target, target.stream);
}

/* A dense tensor is a row of equal runs of bytes, each with a few indices of its outermost dim. */
typedef struct {
    int dim;
    int64_t indices;
    uint64_t bytes;
} run_t;

static int64_t block_on(const mo_desc_t *desc, int dim) {
    int64_t size = 1;
    for (int i = 0; i < mo_desc_block_count(desc); i++)
        size *= mo_desc_blocks(desc)[i].dim == dim ? mo_desc_blocks(desc)[i].size : 1;
    return size;
}

static run_t find_run(const mo_desc_t *desc) {
    const int64_t *strides = mo_desc_strides(desc),
                  unit = mo_dtype_block_elements(mo_desc_dtype(desc));
    int outermost = -1;
    for (int d = 0; d < mo_desc_rank(desc); d++)
        if (mo_desc_dims(desc)[d] > block_on(desc, d) &&
            (outermost < 0 || strides[d] > strides[outermost]))
            outermost = d;
    if (outermost < 0)
        return (run_t){0, mo_desc_dims(desc)[0], mo_desc_size(desc)};
    /* A run ends neither inside a byte nor inside a block type's block. */
    int64_t steps = 1;
    while (steps * strides[outermost] % unit)
        steps *= 2;
    return (run_t){
        outermost, steps * block_on(desc, outermost),
        (uint64_t)(steps * strides[outermost] / unit * mo_dtype_block_bytes(mo_desc_dtype(desc)))};
}

/* A box of the target, and the box of a part that goes there. */
typedef struct {
    int64_t slab_dims[MO_MAX_RANK], dims[MO_MAX_RANK];
    int64_t slab_start[MO_MAX_RANK], part_start[MO_MAX_RANK];
} overlap_t;

/* What the part does not cover is read back first. Bytes that were never written are zeros, which
 * is right for a block's tail. */
static mo_status_t update_slab(mo_memory_t **slab, mo_target_t target, const overlap_t *overlap,
                               const mo_memory_t *part) {
    mo_desc_t *desc = NULL;
    TRY(mo_desc_create_like(&desc, target.desc, mo_desc_dtype(target.desc), overlap->slab_dims,
                            NULL));
    const size_t size = mo_desc_size(desc);
    const mo_status_t status =
        *slab ? mo_memory_resize(*slab, desc, 0) : mo_memory_create(slab, desc, NULL, 0);
    mo_desc_release(desc);
    TRY(status);
    if (memcmp(overlap->dims, overlap->slab_dims, sizeof overlap->dims) != 0)
        TRY(mo_output_read(target.file, target.offset, mo_memory_get_data_handle(*slab), size));
    TRY(mo_reorder_region(*slab, overlap->slab_start, part, overlap->part_start, overlap->dims,
                          target.stream));
    TRY(mo_stream_wait(target.stream));
    return write_slab(mo_memory_get_data_handle(*slab), size, &target);
}

static int64_t lesser(int64_t a, int64_t b) {
    return a < b ? a : b;
}

mo_status_t mo_write_part(mo_target_t target, int dim, int64_t start, const mo_memory_t *part) {
    const mo_desc_t *own = mo_memory_desc(part);
    if (mo_desc_element_count(own) == 0)
        return MO_OK;
    const run_t run = find_run(target.desc);
    const int cut = run.dim;
    const int64_t all = mo_desc_dims(target.desc)[cut], first = cut == dim ? start : 0,
                  end = first + mo_desc_dims(own)[cut],
                  most = run.indices *
                         (run.bytes < SLAB_BYTES ? (int64_t)(SLAB_BYTES / run.bytes) : 1),
                  last_run_end = lesser((end + run.indices - 1) / run.indices * run.indices, all);
    const uint64_t offset = target.offset;
    overlap_t overlap = {.dims = {0}};
    memcpy(overlap.slab_dims, mo_desc_dims(target.desc),
           (size_t)mo_desc_rank(own) * sizeof(int64_t));
    memcpy(overlap.dims, mo_desc_dims(own), (size_t)mo_desc_rank(own) * sizeof(int64_t));
    overlap.slab_start[dim] = start;
    mo_memory_t *slab = NULL;
    mo_status_t status = MO_OK;
    for (int64_t at = first - first % run.indices; at < end && status == MO_OK; at += most) {
        overlap.slab_dims[cut] = lesser(most, last_run_end - at);
        overlap.slab_start[cut] = at < first ? first - at : 0;
        overlap.part_start[cut] = at < first ? 0 : at - first;
        overlap.dims[cut] = lesser(most, end - at) - overlap.slab_start[cut];
        target.offset = offset + (uint64_t)(at / run.indices) * run.bytes;
        status = update_slab(&slab, target, &overlap, part);
    }
    mo_memory_release(slab);
    return status;
}
