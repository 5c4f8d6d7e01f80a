#include "memory/window.h"

#include "layout/measure.h"

mo_memory_t *mo_window_open(mo_window_t *window, const mo_memory_t *memory, const int64_t *start,
                            const int64_t *dims) {
    const mo_desc_t *whole = memory->desc;
    const int rank = whole->shape.rank;
    MO_ASSERT(!mo_dtype_is_block(whole->shape.dtype));
    bool is_all = !whole->padding_size;
    for (int d = 0; d < rank; d++)
        is_all &= dims[d] == whole->shape.dims[d];
    if (is_all)
        return (mo_memory_t *)memory;
    mo_desc_t *desc = memcpy(window->desc, whole, offsetof(mo_desc_t, references));
    desc->padding_size = desc->fills_size = 0;
    desc->dense = false;
    desc->element_count = 1;
    for (int d = 0; d < rank; d++) {
        desc->shape.before[d] += start ? start[d] : 0;
        desc->element_count *= desc->shape.dims[d] = dims[d];
    }
    window->object =
        (mo_memory_t){.desc = desc, .binding = memory->binding, .record = memory->record};
    return &window->object;
}

mo_place_t mo_place_of_first_element(const mo_memory_t *memory) {
    int64_t offset = 0;
    (void)mo_desc_offset(memory->desc, (int64_t[MO_MAX_RANK]){0}, &offset);
    return mo_place_advance(memory->binding.place, mo_desc_bytes(memory->desc, offset));
}

mo_memory_t *mo_window_open_on_element(mo_window_t *window, const mo_memory_t *memory) {
    mo_desc_t *desc = (void *)window->desc;
    (void)mo_shape_init(&desc->shape, memory->desc->shape.dtype, 0, NULL);
    (void)mo_desc_measure(desc);
    desc->fills_size = 0;
    window->object =
        (mo_memory_t){.desc = desc, .binding = memory->binding, .record = memory->record};
    window->object.binding.place = mo_place_of_first_element(memory);
    return &window->object;
}
