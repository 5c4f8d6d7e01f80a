/* Taking blocks apart, and joining small ones again. A worker holds one slab each of the blocks,
 * the elements, the scales and the minimums, in rows. */
#include "kernels/blocks.h"
#include "quant/operands.h"
#include "run/slabs.h"

#include <memobj/quant.h>

enum { BLOCKS, ELEMENTS, SCALES, MINIMUMS, OBJECTS };

static const char *const roles[OBJECTS] = {"blocks", "elements", "scales", "minimums"};

typedef struct {
    mo_memory_t *objects[OBJECTS];
    bool joins;
    mo_dtype_t dtype, byte_type; /* of the blocks, and of a worker's elements */
    mo_dtype_t scale_type;       /* of a worker's scales and minimums, which holds them exactly */
    int group;                   /* the elements that share a scale */
    mo_block_format_t format;
    const int8_t *values; /* what each code stands for; NULL where the elements are the codes */
    uint8_t shift;        /* an element is its code, or what that stands for, less this */
    int16_t codes[256];   /* of each element's byte; -1 if it has none */
    mo_workers_t workers;
} split_t;

static uint8_t element_of(const split_t *split, uint8_t code) {
    return (uint8_t)((split->values ? split->values[code] : code) - split->shift);
}

static MO_COLD mo_status_t refuse_part(const split_t *split, int part, const char *wanted) {
    return MO_INVALID("the %s of %s must be %s, not %s", roles[part],
                      MO_TEXT_OF(split->objects[BLOCKS]->desc), wanted,
                      split->objects[part] ? MO_TEXT_OF(split->objects[part]->desc) : "NULL");
}

static mo_status_t take_element_type(split_t *split) {
    const mo_block_format_t *format = &split->format;
    const mo_dtype_t dtype = split->objects[ELEMENTS]->desc->shape.dtype;
    const bool is_signed = mo_traits[dtype].class_of == MO_CLASS_SIGNED,
               is_small_integer = (is_signed || mo_traits[dtype].class_of == MO_CLASS_UNSIGNED) &&
                                  mo_dtype_size(dtype) == 1,
               is_narrow = mo_dtype_is_packed(dtype),
               has_bytes = format->code_bits == 8 || split->values;
    if (format->is_mx ? dtype != MO_F4_E2M1 : !is_small_integer)
        return refuse_part(split, ELEMENTS, format->is_mx ? "f4_e2m1" : "s4, u4, s8 or u8");
    if (is_narrow && (has_bytes || format->code_bits > mo_traits[dtype].bits))
        return refuse_part(split, ELEMENTS, "s8 or u8");
    if (is_narrow && is_signed && !format->zero && format->code_bits == mo_traits[dtype].bits)
        return refuse_part(split, ELEMENTS, "u4, s8 or u8");
    split->byte_type = is_signed ? MO_S8 : MO_U8;
    split->shift = is_signed ? format->zero : has_bytes ? 128 : 0;
    memset(split->codes, -1, sizeof split->codes);
    for (int code = 0; code < 1 << format->code_bits; code++)
        split->codes[element_of(split, (uint8_t)code)] = (int16_t)code;
    return MO_OK;
}

static mo_status_t check_scales(const split_t *split, int part) {
    const mo_shape_t *whole = &split->objects[BLOCKS]->desc->shape;
    if (!split->objects[part])
        return refuse_part(split, part, "given");
    const mo_shape_t *shape = &split->objects[part]->desc->shape;
    const mo_dtype_t least = split->scale_type;
    if (shape->dtype != least &&
        (least == MO_E8M0 || (shape->dtype != MO_F32 && shape->dtype != MO_F64)))
        return refuse_part(split, part,
                           least == MO_E8M0  ? "e8m0"
                           : least == MO_F16 ? "f16, f32 or f64"
                                             : "f32 or f64");
    bool fits = shape->rank == whole->rank;
    for (int d = 0; d < whole->rank && fits; d++)
        fits = shape->dims[d] == whole->dims[d] / (d == whole->rank - 1 ? split->group : 1);
    return fits ? MO_OK
                : refuse_part(split, part,
                              !split->format.part_length ? "one for each block"
                              : split->group == 16       ? "one for every 16 elements"
                                                         : "one for every 32 elements");
}

static mo_status_t check(split_t *split) {
    const mo_desc_t *blocks = split->objects[BLOCKS]->desc;
    split->dtype = blocks->shape.dtype;
    if (!mo_dtype_is_block(split->dtype))
        return MO_FAIL(MO_UNSUPPORTED, "%s is not of a block type", MO_TEXT_OF(blocks));
    split->format = *mo_block_format(split->dtype);
    const bool is_large = split->format.part_length;
    if (is_large && split->joins)
        return MO_FAIL(MO_UNSUPPORTED,
                       "only blocks of 32 elements are joined, and not those of %s; mo_reorder "
                       "encodes q4_k, q5_k and q6_k from values",
                       MO_TEXT_OF(blocks));
    split->group = is_large ? split->format.part_length : MO_SMALL_BLOCK;
    split->scale_type = is_large ? MO_F32 : split->format.is_mx ? MO_E8M0 : MO_F16;
    split->values = split->format.is_mx ? NULL : split->format.values;
    MO_TRY(mo_check_same_dims(split->objects[ELEMENTS]->desc, blocks));
    MO_TRY(take_element_type(split));
    MO_TRY(check_scales(split, SCALES));
    if (split->format.minimum_at)
        MO_TRY(check_scales(split, MINIMUMS));
    else if (split->objects[MINIMUMS])
        return refuse_part(split, MINIMUMS, "NULL");
    for (int part = 0; part < OBJECTS; part++)
        if (split->objects[part] && split->joins == (part == BLOCKS))
            MO_TRY(mo_check_no_self_overlap(split->objects[part]->desc));
    return MO_OK;
}

/* Between a part and the worker's rows of it. e2m1 goes as u4, so that its codes stay as they are.
 */
static MO_NOINLINE mo_status_t exchange(const split_t *split, const mo_worker_t *worker, int part,
                                        const mo_slab_t *given, uint8_t *buffer, bool stores) {
    const mo_desc_t *blocks = split->objects[BLOCKS]->desc;
    const int last = blocks->shape.rank - 1;
    mo_slab_t slab = *given;
    mo_dtype_t dtype = part == BLOCKS ? split->dtype : split->byte_type;
    if (part >= SCALES) {
        slab.start[last] /= split->group;
        slab.dims[last] /= split->group;
        dtype = split->scale_type;
    }
    mo_desc_t rows, nibbles;
    mo_part_t there = mo_part_of(split->objects[part], slab.start);
    const mo_part_t here = mo_part_in_buffer(&rows, buffer, dtype, blocks, slab.dims);
    if (there.desc->shape.dtype == MO_F4_E2M1) {
        there.desc = memcpy(&nibbles, there.desc, offsetof(mo_desc_t, references));
        nibbles.shape.dtype = MO_U4;
    }
    const mo_part_t dst = stores ? there : here, src = stores ? here : there;
    return mo_copy_part(worker, dst, src, slab.dims, 0);
}

static void take_apart(const split_t *split, uint8_t *restrict elements,
                       const uint8_t *restrict block) {
    const uint8_t shift = split->shift;
    const int8_t *values = split->values;
    mo_unpack_codes(split->dtype, elements, block);
    for (int i = 0; i < MO_SMALL_BLOCK && values; i++)
        elements[i] = (uint8_t)values[elements[i]];
    for (int i = 0; i < MO_SMALL_BLOCK; i++)
        elements[i] -= shift;
}

static void put_together(const split_t *split, uint8_t *block, uint8_t *restrict elements) {
    const uint8_t shift = split->shift;
    if (split->values)
        for (int i = 0; i < MO_SMALL_BLOCK; i++)
            elements[i] = (uint8_t)split->codes[elements[i]];
    else
        for (int i = 0; i < MO_SMALL_BLOCK; i++)
            elements[i] += shift;
    mo_pack_codes(split->dtype, block, elements);
}

static void move_scale(const split_t *split, uint8_t *in_block, uint8_t *scales, ptrdiff_t index) {
    uint8_t *apart = scales + (split->format.is_mx ? index : 2 * index);
    uint8_t *to = split->joins ? in_block : apart, *from = split->joins ? apart : in_block;
    to[0] = from[0];
    if (!split->format.is_mx)
        to[1] = from[1];
}

static void move_small_blocks(const split_t *split, uint8_t *const buffers[OBJECTS],
                              ptrdiff_t count) {
    for (ptrdiff_t i = 0; i < count / MO_SMALL_BLOCK; i++) {
        uint8_t *block = buffers[BLOCKS] + (size_t)i * mo_dtype_size(split->dtype);
        if (split->joins)
            put_together(split, block, buffers[ELEMENTS] + i * MO_SMALL_BLOCK);
        else
            take_apart(split, buffers[ELEMENTS] + i * MO_SMALL_BLOCK, block);
        move_scale(split, block, buffers[SCALES], i);
        if (split->objects[MINIMUMS])
            move_scale(split, block + split->format.minimum_at, buffers[MINIMUMS], i);
    }
}

static void split_large_blocks(const split_t *split, uint8_t *const buffers[OBJECTS],
                               ptrdiff_t count) {
    /* The codes' own zero has been taken off the numbers already. */
    const uint8_t offset = (uint8_t)(split->format.zero - split->shift), *block = buffers[BLOCKS];
    for (ptrdiff_t at = 0; at < count; at += MO_LARGE_BLOCK, block += mo_dtype_size(split->dtype))
        mo_split_large_block(split->dtype, buffers[ELEMENTS] + at, offset,
                             (float *)(void *)buffers[SCALES] + at / split->group,
                             (float *)(void *)buffers[MINIMUMS] + at / split->group, block);
}

static mo_status_t run_slab(const mo_slab_t *slab, const mo_worker_t *worker, void *context) {
    const split_t *split = context;
    const ptrdiff_t capacity = (ptrdiff_t)split->workers.capacity;
    uint8_t *const bytes = (uint8_t *)worker->values, *const buffers[OBJECTS] = {
                                                          worker->spare, bytes, bytes + capacity,
                                                          bytes + 2 * capacity};
    ptrdiff_t count = 1;
    for (int d = 0; d < split->objects[BLOCKS]->desc->shape.rank; d++)
        count *= (ptrdiff_t)slab->dims[d];
    for (int part = 0; part < OBJECTS; part++)
        if (split->objects[part] && split->joins != (part == BLOCKS))
            MO_TRY(exchange(split, worker, part, slab, buffers[part], false));
    (split->format.part_length ? split_large_blocks : move_small_blocks)(split, buffers, count);
    for (int part = 0; part < OBJECTS; part++)
        if (split->objects[part] && split->joins == (part == BLOCKS))
            MO_TRY(exchange(split, worker, part, slab, buffers[part], true));
    return MO_OK;
}

static int64_t find_without_code(const void *values, int64_t count, const void *codes) {
    int64_t at = 0;
    while (at < count && ((const int16_t *)codes)[((const uint8_t *)values)[at]] >= 0)
        at++;
    return at;
}

static mo_status_t run_slabs(split_t *split) {
    const mo_memory_t *elements = split->objects[ELEMENTS];
    if (split->joins && mo_traits[elements->desc->shape.dtype].bits > split->format.code_bits)
        MO_TRY(mo_scan(&(mo_scan_t){elements, split->byte_type, find_without_code, split->codes,
                                    "element", "which the block type has no code for", NULL},
                       &split->workers));
    mo_grid_t grid;
    mo_grid_init(&grid, NULL,
                 &(mo_grid_limits_t){{split->objects[BLOCKS]->desc, elements->desc},
                                     .most_elements = split->workers.capacity});
    return mo_work_on_slabs(
        &grid, &split->workers,
        split->joins || !mo_slabs_may_share_bytes(elements->desc, grid.slab_dims), run_slab, split);
}

static mo_status_t run(const mo_memory_t *blocks, const mo_memory_t *elements,
                       const mo_memory_t *scales, const mo_memory_t *minimums, bool joins,
                       mo_stream_t *stream, const void *caller) {
    MO_REQUIRE(blocks);
    MO_REQUIRE(elements);
    split_t split = {{(mo_memory_t *)blocks, (mo_memory_t *)elements, (mo_memory_t *)scales,
                      (mo_memory_t *)minimums},
                     .joins = joins};
    const mo_operand_list_t list = {split.objects, roles, OBJECTS,
                                    joins ? 1U << BLOCKS : ~(1U << BLOCKS), caller};
    MO_TRY(check(&split));
    MO_TRY(mo_check_operands(&list, stream));
    if (blocks->desc->element_count == 0)
        return MO_OK;
    MO_TRY(mo_take_workers_for(&split.workers, &list, stream));
    return mo_finish_operands(&list, &split.workers, run_slabs(&split));
}

mo_status_t mo_split_blocks(mo_memory_t *elements, mo_memory_t *scales, mo_memory_t *minimums,
                            const mo_memory_t *blocks, mo_stream_t *stream) {
    return run(blocks, elements, scales, minimums, false, stream, MO_CALLER);
}

mo_status_t mo_join_blocks(mo_memory_t *blocks, const mo_memory_t *elements,
                           const mo_memory_t *scales, const mo_memory_t *minimums,
                           mo_stream_t *stream) {
    return run(blocks, elements, scales, minimums, true, stream, MO_CALLER);
}
