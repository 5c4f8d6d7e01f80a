#include "reorder/describe.h"

void mo_pass_describe(const mo_pass_t *pass, mo_text_t *text) {
    for (int i = 0; i < pass->step_count; i++) {
        const mo_step_t *step = &pass->steps[i];
        const mo_move_t *move = &step->move;
        mo_text_add(text, "%s", i ? ", " : "");
        if (step->converts)
            mo_text_add(text, "convert %s to %s", mo_dtype_name(step->conversion.src),
                        mo_dtype_name(step->conversion.dst));
        else if (step->kind == MO_MOVE_TRANSPOSE)
            mo_text_add(text, "transpose %tdx%td", move->rows, move->columns);
        else if (step->kind == MO_MOVE_SHUFFLE)
            mo_text_add(text, "shuffle %d planes", move->inputs);
        else
            mo_text_add(text, "copy runs of %td bytes%s", move->width,
                        step->kind == MO_MOVE_COPY ? "" : " past the cache");
    }
}
