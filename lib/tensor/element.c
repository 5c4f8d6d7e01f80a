/* Filling a tensor, and reading and writing single elements. */
#include "base/checked.h"
#include "base/fpmode.h"
#include "kernels/blocks.h"
#include "layout/fill_value.h"
#include "memory/memory.h"
#include "plan/job.h"
#include "tensor/clone.h"
#include "tensor/values.h"

#include <inttypes.h>
#include <string.h>

/* The value is quantised from a tensor that repeats it. That lies on the host, so the copy has read
 * it on return. */
static MO_NOINLINE mo_status_t fill_scaled(mo_memory_t *memory, double value, mo_stream_t *stream) {
    const mo_shape_t *shape = &memory->desc->shape;
    _Alignas(MO_MAX_ELEMENT_SIZE) uint8_t element[MO_MAX_ELEMENT_SIZE];
    mo_desc_t *desc = NULL;
    mo_memory_t *repeated = NULL;
    MO_TRY(mo_fill_from_double(MO_F32, value, element));
    MO_TRY(
        mo_desc_create_strided(&desc, MO_F32, shape->rank, shape->dims, (int64_t[MO_MAX_RANK]){0}));
    mo_status_t status = mo_memory_wrap_for(&repeated, desc, NULL,
                                            &(mo_buffer_t){element, sizeof element, NULL, NULL},
                                            MO_TRUST_PADDING, NULL);
    if (status == MO_OK)
        status = mo_copy_all_values(memory, repeated, 0, stream);
    mo_memory_release(repeated);
    mo_desc_release(desc);
    return status;
}

mo_status_t mo_memory_fill(mo_memory_t *memory, double value, mo_stream_t *stream) {
    MO_USE_MAYBE_SCALED(memory, MO_PADS, stream);
    if (memory->is_scaled)
        return fill_scaled(memory, value, stream);
    MO_TRY(mo_memory_require_writable(memory));
    MO_TRY(mo_check_no_self_overlap(memory->desc));
    uint8_t element[MO_MAX_ELEMENT_SIZE];
    MO_TRY(mo_fill_from_double(memory->desc->shape.dtype, value, element));
    return mo_memory_write_pattern(memory, element, stream);
}

/* A copy of the unit that holds an element, with the element's index in that unit. */
typedef struct {
    mo_place_t place;
    size_t size;
    int64_t index;
    uint8_t bytes[UINT8_MAX];
} unit_t;

static mo_status_t read_unit(unit_t *unit, const mo_memory_t *memory, const int64_t *index) {
    const mo_desc_t *desc = memory->desc;
    int64_t offset = 0;
    MO_TRY(mo_desc_offset(desc, index, &offset));
    unit->place = mo_place_advance(memory->binding.place, mo_desc_bytes(desc, offset));
    unit->size = mo_dtype_size(desc->shape.dtype);
    unit->index = mo_index_in_unit(desc->shape.dtype, offset);
    return mo_place_copy(mo_place_on_host(unit->bytes), unit->place, unit->size);
}

/* Replaces the bytes of a block by the one wanted element, as an f32. */
static void decode_unit(unit_t *unit, mo_dtype_t dtype) {
    float values[8 * MO_SMALL_BLOCK];
    mo_fpmode_t mode;
    mo_fpmode_enter(&mode);
    mo_decode_blocks_scalar(dtype, (uint8_t *)values, unit->bytes, 1);
    mo_fpmode_leave(&mode);
    memcpy(unit->bytes, &values[unit->index], sizeof values[0]);
    unit->index = 0;
}

static mo_status_t require_single(mo_dtype_t dtype) {
    if (mo_dtype_is_block(dtype))
        return MO_FAIL(MO_UNSUPPORTED,
                       "an element of %s does not stand alone; reorder whole blocks",
                       mo_dtype_name(dtype));
    return MO_OK;
}

static const mo_nest_loop_t one_element = {1, {0}};

/* Copies one value of a scaled object, in the direction that `operand` gives to that object. */
static MO_NOINLINE mo_status_t copy_scaled_element(const mo_memory_t *memory, const int64_t *index,
                                                   int operand, mo_dtype_t dtype, void *value) {
    static const int64_t ones[MO_MAX_RANK] = {1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1};
    _Static_assert(MO_MAX_RANK == 12, "each dim has its 1");
    if (memory->desc->shape.rank)
        MO_REQUIRE(index);
    mo_memory_t *one = NULL;
    MO_TRY(mo_create_plain(&one, dtype, memory->desc, ones, NULL));
    void *bytes = one->binding.place.handle;
    const size_t size = mo_dtype_size(dtype);
    if (operand == MO_DST)
        memcpy(bytes, value, size);
    else
        memset(bytes, 0, size);
    const mo_status_t status = mo_copy_values(
        operand == MO_DST
            ? &(mo_region_copy_t){(mo_memory_t *)memory,
                                  one,
                                  {index, NULL},
                                  ones,
                                  0,
                                  .stream = NULL}
            : &(mo_region_copy_t){one, memory, {NULL, index}, ones, 0, .stream = NULL});
    if (status == MO_OK && operand == MO_SRC)
        memcpy(value, bytes, size);
    mo_memory_release(one);
    return status;
}

mo_status_t mo_memory_get_element(const mo_memory_t *memory, const int64_t *index, mo_dtype_t dtype,
                                  void *value) {
    MO_USE_MAYBE_SCALED(memory, MO_READS_PART, NULL);
    MO_REQUIRE(value);
    MO_TRY(mo_memory_require_buffer(memory));
    mo_conversion_t conversion = {.dst = dtype, .src = memory->desc->shape.dtype};
    MO_TRY(mo_check_conversion(conversion.dst, conversion.src));
    MO_TRY(require_single(dtype));
    if (memory->is_scaled)
        return copy_scaled_element(memory, index, MO_SRC, dtype, value);
    unit_t unit;
    MO_TRY(read_unit(&unit, memory, index));
    if (mo_dtype_is_block(conversion.src)) {
        decode_unit(&unit, conversion.src);
        conversion.src = MO_F32;
    }
    mo_convert_scalar(&conversion, memset(value, 0, mo_dtype_size(dtype)), unit.bytes,
                      (int64_t[MO_OPERANDS]){[MO_SRC] = unit.index}, &one_element);
    return MO_OK;
}

mo_status_t mo_memory_set_element(mo_memory_t *memory, const int64_t *index, mo_dtype_t dtype,
                                  const void *value) {
    MO_USE_MAYBE_SCALED(memory, MO_TOUCHES, NULL);
    MO_REQUIRE(value);
    MO_TRY(mo_memory_require_writable(memory));
    const mo_shape_t *shape = &memory->desc->shape;
    const mo_conversion_t conversion = {.dst = shape->dtype, .src = dtype};
    MO_TRY(mo_check_conversion(conversion.dst, conversion.src));
    MO_TRY(require_single(conversion.dst));
    MO_TRY(require_single(conversion.src));
    if (memory->is_scaled)
        return copy_scaled_element(memory, index, MO_DST, dtype, (void *)value);
    MO_TRY(mo_check_no_self_overlap(memory->desc));
    unit_t unit;
    MO_TRY(read_unit(&unit, memory, index));
    for (int d = 0; d < shape->rank; d++)
        if (index[d] < 0 || index[d] >= shape->dims[d])
            return MO_INVALID("index %" PRId64 " on dim %d of %s is padding", index[d], d,
                              MO_TEXT_OF(memory->desc));
    mo_convert_scalar(&conversion, unit.bytes, value, (int64_t[MO_OPERANDS]){[MO_DST] = unit.index},
                      &one_element);
    return mo_place_copy(unit.place, mo_place_on_host(unit.bytes), unit.size);
}
