/* A piece follows on from the last in the file. It has one step of the outermost dims, several of
 * the next, and all of the rest. */
#include "pieces.h"

#include "fail.h"
#include "layouts.h"

#include <memobj/checker.h>
#include <memobj/reorder.h>

/* This many elements are whole blocks of any block type. */
enum { WHOLE_BLOCKS = 256 };

typedef struct {
    mo_output_t *output;
    uint64_t offset;
    const mo_desc_t *desc;
    const mo_memory_t *tensor;
    mo_stream_t *stream;
    int cut_count, cut[MO_MAX_RANK];
    int64_t step[MO_MAX_RANK]; /* in indices */
    mo_memory_t *buffer;
} writing_t;

static int64_t block_of(const mo_desc_t *desc, int dim) {
    int64_t block = 1;
    for (int b = 0; b < mo_desc_block_count(desc); b++)
        block *= mo_desc_blocks(desc)[b].dim == dim ? mo_desc_blocks(desc)[b].size : 1;
    return block;
}

/* No piece ends inside a byte, or inside a block of either side's type. */
static void choose_cuts(writing_t *writing) {
    const mo_desc_t *desc = writing->desc;
    const int rank = mo_desc_rank(desc), unit = mo_dtype_block_elements(mo_desc_dtype(desc)),
              its_unit = mo_dtype_block_elements(mo_desc_dtype(mo_memory_desc(writing->tensor)));
    const int64_t room = (int64_t)MO_PIECE_BYTES / mo_dtype_block_bytes(mo_desc_dtype(desc)) * unit;
    int order[MO_MAX_RANK];
    mo_order_dims(desc, order);
    for (int i = 0; i < rank && mo_desc_size(desc) > MO_PIECE_BYTES && !mo_has_halo(desc); i++) {
        const int d = order[i];
        const int64_t stride = mo_desc_strides(desc)[d], block = block_of(desc, d);
        int64_t grain = stride % unit ? unit : 1;
        if (mo_desc_dims(desc)[d] <= block)
            continue;
        if (d == rank - 1 && its_unit > 2 && grain < its_unit && block % its_unit)
            grain = its_unit;
        writing->cut[writing->cut_count++] = d;
        const int64_t steps = room / stride > grain ? room / stride / grain * grain : grain;
        writing->step[d] = steps * block;
        if (steps > 1 || stride <= room)
            return;
    }
}

static mo_status_t convert(const writing_t *writing, const int64_t *buffer_start,
                           const int64_t *start, const int64_t *dims) {
    TRY(mo_reorder_region(writing->buffer, buffer_start, writing->tensor, start, dims,
                          writing->stream));
    return mo_stream_wait(writing->stream);
}

/* A tensor with a halo is one piece, however large. It is converted in slices of its outermost long
 * dim, so that the caller can stop the save between them. */
static mo_status_t convert_in_slices(const writing_t *writing) {
    enum { LONG_DIM = 64 };
    const mo_desc_t *desc = writing->desc;
    const int64_t *whole = mo_desc_dims(desc);
    const int rank = mo_desc_rank(desc);
    int64_t start[MO_MAX_RANK] = {0}, dims[MO_MAX_RANK] = {0};
    int order[MO_MAX_RANK] = {0};
    mo_order_dims(desc, order);
    int d = order[0];
    for (int i = 0; i < rank; i++) {
        dims[i] = whole[i];
        if (whole[d] < LONG_DIM && whole[order[i]] > whole[d])
            d = order[i];
    }
    const int64_t slices = (int64_t)(mo_desc_size(desc) / MO_PIECE_BYTES) + 1,
                  grain = d == rank - 1 ? WHOLE_BLOCKS : 1,
                  step = (whole[d] / slices / grain + 1) * grain;
    for (; start[d] < whole[d]; start[d] += dims[d]) {
        dims[d] = whole[d] - start[d] < step ? whole[d] - start[d] : step;
        if (start[d])
            TRY(mo_output_report(writing->output));
        TRY(convert(writing, start, start, dims));
    }
    return MO_OK;
}

static mo_status_t write_piece(writing_t *writing, const int64_t *start, const int64_t *dims) {
    const mo_desc_t *whole = writing->desc;
    mo_desc_t *desc = writing->cut_count ? NULL : mo_desc_retain(whole);
    if (!desc)
        TRY(mo_desc_create_blocked(&desc, mo_desc_dtype(whole), mo_desc_rank(whole), dims,
                                   mo_desc_strides(whole), mo_desc_block_count(whole),
                                   mo_desc_blocks(whole)));
    const size_t size = mo_desc_size(desc);
    const mo_status_t status = writing->buffer ? mo_memory_resize(writing->buffer, desc, 0)
                                               : mo_memory_create(&writing->buffer, desc, NULL, 0);
    mo_desc_release(desc);
    TRY(status);
    TRY(mo_has_halo(whole) && writing->output->progress ? convert_in_slices(writing)
                                                        : convert(writing, NULL, start, dims));
    writing->offset += size;
    return mo_output_write(writing->output, writing->offset - size,
                           mo_memory_get_data_handle(writing->buffer), size);
}

static mo_status_t write_pieces(writing_t *writing, int level, int64_t *start, int64_t *dims) {
    if (level == writing->cut_count)
        return write_piece(writing, start, dims);
    const int d = writing->cut[level];
    const int64_t whole = mo_desc_dims(writing->desc)[d];
    for (start[d] = 0; start[d] < whole; start[d] += dims[d]) {
        dims[d] = whole - start[d] < writing->step[d] ? whole - start[d] : writing->step[d];
        TRY(write_pieces(writing, level + 1, start, dims));
    }
    return MO_OK;
}

static mo_status_t is_ready(const mo_desc_t *desc, const mo_memory_t *tensor, bool *ready) {
    *ready = mo_desc_equal(desc, mo_memory_desc(tensor)) && mo_memory_get_data_handle(tensor);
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
    writing_t writing = {output, offset, desc, tensor, .stream = stream};
    int64_t start[MO_MAX_RANK] = {0}, dims[MO_MAX_RANK] = {0};
    for (int d = 0; d < mo_desc_rank(desc); d++)
        dims[d] = mo_desc_dims(desc)[d];
    choose_cuts(&writing);
    const mo_status_t status = write_pieces(&writing, 0, start, dims);
    mo_memory_release(writing.buffer);
    return status;
}
