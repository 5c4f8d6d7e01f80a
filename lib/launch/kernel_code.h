/* The device kernel's entry. See base/portable.h. */
/* clang-format off */
MO_PORTABLE(
/* Some compilers move the arguments to each work item's stack, if they are indexed in any way that
 * is not this plain. */
MO_FUNCTION void copy_words(const work_t *work, uint32_t item) {
    for (uint32_t i = item; i < MO_WORDS; i += MO_ITEMS)
        work->words[i] = work->arguments->words[i];
}

MO_KERNEL void mo_kernel(MO_GLOBAL uint8_t *dst, MO_GLOBAL uint8_t *src, MO_GLOBAL uint8_t *scales,
                         MO_GLOBAL uint8_t *zero_points, MO_GLOBAL uint8_t *tensor_scale,
                         MO_GLOBAL uint8_t *indices, const MO_IN_PLACE arguments_t arguments) {
    MO_SHARED uint32_t words[MO_WORDS], cells[MO_TILE_CELLS];
    MO_SHARED uint32_t scales_of_tile[MO_TILE_GROUPS], zero_points_of_tile[MO_TILE_GROUPS];
    MO_SHARED int32_t picks[MO_TILE_ROWS];
    work_t work = {&arguments, {dst, src, scales, zero_points, tensor_scale, indices},
                   words, cells, scales_of_tile, zero_points_of_tile, picks};
    MO_UNROLL
    for (int i = 0; i < MO_KERNEL_BUFFERS; i++)
        work.buffers[i] += arguments.header.offsets[i];
    if (MO_COPIES_WORDS && (MO_HAS_OTHER_NESTS || has_flag(&work, MO_GATHERS | MO_SCATTERS))) {
        MO_EACH_ITEM(copy_words(&work, item));
        MO_BARRIER;
    }
    uint32_t tile = MO_WORK_GROUP;
    MO_TRY_EACH_COPY(&work, &tile);
}
)
