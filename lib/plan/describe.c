#include "plan/describe.h"

static void describe_move(const mo_move_step_t *step, mo_text_t *text) {
    const mo_move_t *move = &step->move;
    if (step->kind == MO_MOVE_TRANSPOSE)
        mo_text_add(text, "transpose %tdx%td", move->rows, move->columns);
    else if (step->kind == MO_MOVE_SHUFFLE)
        mo_text_add(text, "shuffle %d lanes into %d", step->shuffle.inputs, step->shuffle.outputs);
    else
        mo_text_add(text, "copy runs of %td bytes%s", move->width,
                    step->kind == MO_MOVE_COPY ? "" : " past the cache");
}

void mo_pass_describe(const mo_pass_t *pass, mo_text_t *text) {
    for (int i = 0; i < pass->step_count; i++) {
        const mo_step_t *step = &pass->steps[i];
        const mo_conversion_t *conversion = &step->converting.conversion;
        mo_text_add(text, "%s", i ? ", " : "");
        if (!step->converts)
            describe_move(&step->moving, text);
        else if (conversion->only_packs)
            mo_text_add(text, "pack");
        else
            mo_text_add(text, "convert %s to %s", mo_dtype_name(conversion->src),
                        mo_dtype_name(conversion->dst));
    }
}
