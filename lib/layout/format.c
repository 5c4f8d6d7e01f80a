/* Writing a descriptor's text form. */
#include "layout/desc.h"
#include "layout/fill_value.h"

#include <inttypes.h>

static bool needs_layout(const mo_desc_t *desc) {
    for (int i = 0; desc->dense && i < desc->shape.rank; i++)
        if (desc->shape.order[i] != i)
            return true;
    return desc->shape.block_count > 0;
}

static void add_layout(const mo_desc_t *desc, mo_text_t *text) {
    const mo_shape_t *shape = &desc->shape;
    mo_text_add(text, ":");
    for (int i = 0; i < shape->rank; i++)
        mo_text_add(text, "%c", (desc->block[shape->order[i]] > 1 ? 'A' : 'a') + shape->order[i]);
    for (int b = 0; b < shape->block_count; b++)
        mo_text_add(text, "%" PRId64 "%c", shape->blocks[b].size, 'a' + shape->blocks[b].dim);
}

static void add_halo(const mo_shape_t *shape, mo_text_t *text) {
    for (int d = 0; d < shape->rank; d++)
        mo_text_add(text, "%s%" PRId64 "+%" PRId64, d ? "," : ":pad=", shape->before[d],
                    shape->after[d]);
    if (!mo_fill_is_zero(shape->fill)) {
        mo_text_add(text, ":fill=");
        mo_fill_format(shape->dtype, shape->fill, text);
    }
}

size_t mo_desc_format(const mo_desc_t *desc, char *text, size_t size) {
    mo_text_t out = {text, text ? size : 0, 0};
    if (!desc) {
        mo_text_add(&out, "%s", "");
        return 0;
    }
    const mo_shape_t *shape = &desc->shape;
    mo_text_add(&out, "%s:%s", mo_dtype_name(shape->dtype), shape->rank ? "" : "scalar");
    mo_text_add_list(&out, shape->dims, shape->rank, "x");
    if (needs_layout(desc))
        add_layout(desc, &out);
    if (!desc->dense) {
        mo_text_add(&out, ":strides=");
        mo_text_add_list(&out, shape->strides, shape->rank, ",");
    }
    if (mo_shape_has_halo(shape))
        add_halo(shape, &out);
    if (shape->keeps_spare)
        mo_text_add(&out, ":spare=keep");
    return out.length;
}

const char *mo_desc_text(const mo_desc_t *desc, char buffer[MO_DESC_TEXT_SIZE]) {
    mo_desc_format(desc, buffer, MO_DESC_TEXT_SIZE);
    return buffer;
}
