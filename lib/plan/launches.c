/* Planning a job for a device's kernel. */
#include "launch/batch.h"
#include "layout/fills.h"
#include "plan/plan.h"

typedef struct {
    const mo_job_t *job;
    mo_drawing_t drawing;
    int64_t joined;    /* a copy of bits moves this many elements as one word */
    bool writes_zeros; /* the boxes' zeros are kept, and are all of the padding */
} launching_t;

/* The kernel knows only real types. The two parts of a complex number are one more loop, and a real
 * number that becomes complex has a zero after it. */
static void split_complex(mo_nest_t *box, const mo_conversion_t *conversion) {
    const bool from_real = !mo_dtype_is_complex(conversion->src);
    for (int k = MO_DST; k <= (from_real ? MO_DST : MO_SRC); k++) {
        box->at[k] *= 2;
        for (int i = 0; i < box->count; i++)
            box->loops[i].stride[k] *= 2;
    }
    mo_nest_push_inner(box,
                       from_real ? (mo_nest_loop_t){1, {1, 0, 0}} : (mo_nest_loop_t){2, {1, 1, 0}});
    box->zeros = from_real;
    mo_nest_simplify(box);
}

static void prepare_box(const launching_t *launching, mo_nest_t *box) {
    if (box->zeros && !launching->writes_zeros) {
        box->zeros = 0;
        mo_nest_simplify(box);
    }
    if (mo_dtype_is_complex(launching->job->conversion.dst) && launching->drawing.op == MO_OP_MOVE)
        split_complex(box, &launching->job->conversion);
}

/* Lowers `joined` to a power of two that divides the box's run, starts and strides. It ends the
 * walk once nothing can be joined. */
static mo_status_t limit_joining(mo_nest_t *box, void *context) {
    launching_t *launching = context;
    prepare_box(launching, box);
    int64_t steps = launching->joined | box->at[MO_DST] | box->at[MO_SRC] | box->zeros;
    steps |= box->count && box->loops[0].stride[MO_DST] == 1 && box->loops[0].stride[MO_SRC] == 1
                 ? box->loops[0].count
                 : 1;
    for (int i = 1; i < box->count; i++)
        steps |= box->loops[i].stride[MO_DST] | box->loops[i].stride[MO_SRC];
    launching->joined = steps & -steps;
    return launching->joined > 1 ? MO_OK : MO_UNSUPPORTED;
}

/* Bits are copied in the widest unsigned type that the addresses and all of the boxes allow. */
static void choose_words(launching_t *launching, mo_target_t target) {
    static const mo_dtype_t words[] = {MO_U4, MO_U8, MO_U16, MO_U32, MO_U64};
    mo_variant_t *types = &launching->drawing.types;
    const int bits = mo_traits[types->dst].bits,
              addresses = target.misalignment[MO_DST] | target.misalignment[MO_SRC] | 8;
    launching->joined = (addresses & -addresses) * 8 / bits;
    if (launching->joined > 1)
        (void)mo_job_visit_boxes(launching->job, limit_joining, launching);
    for (size_t i = 0; i < MO_COUNT(words); i++)
        if (mo_traits[words[i]].bits == bits * launching->joined)
            types->dst = types->src = (uint8_t)words[i];
}

static mo_status_t draw_box(mo_nest_t *box, void *context) {
    const launching_t *launching = context;
    prepare_box(launching, box);
    if (launching->joined > 1)
        mo_nest_join_elements(box, launching->joined);
    return mo_draw_nest(&launching->drawing, box);
}

static mo_variant_t types_of(const mo_job_t *job, bool measures) {
    const mo_conversion_t *conversion = &job->conversion;
    mo_variant_t types = {(uint8_t)mo_traits[conversion->dst].scalar,
                          (uint8_t)mo_traits[conversion->src].scalar, 0, measures};
    if (measures)
        types.dst = MO_F32;
    else if (mo_job_copies_bits(job))
        types.flags = MO_COPIES_BITS;
    else if (conversion->scaling)
        types.flags = conversion->scaling == MO_SCALING_QUANTIZE ? MO_QUANTIZES : MO_DEQUANTIZES;
    return types;
}

static mo_status_t add_to_draft(const mo_drawn_t *drawn, void *draft) {
    return mo_plan_add(draft, drawn);
}

mo_status_t mo_plan_launches(mo_plan_draft_t *draft, const mo_job_t *job, mo_target_t target) {
    launching_t launching = {job,
                             {add_to_draft, draft, target.measures ? MO_OP_MEASURE : MO_OP_MOVE,
                              types_of(job, target.measures),
                              .has_scale_table = target.has_scale_table,
                              target.misalignment[MO_DST]},
                             .joined = 1};
    mo_drawing_t *drawing = &launching.drawing;
    /* A loop with zeros cannot be cut where it reaches too far, and a complex type uses the zeros
     * for its imaginary parts. In those cases the padding is drawn as fills instead. */
    launching.writes_zeros = mo_boxes_pad(job) && !mo_dtype_is_complex(job->conversion.dst) &&
                             job->src->span < MO_MAX_REACH / MO_MAX_ZEROS;
    if (drawing->types.flags == MO_COPIES_BITS)
        choose_words(&launching, target);
    if (!target.is_general)
        drawing->variant = mo_choose_variant(drawing->types, mo_job_elements(job));
    MO_TRY(mo_job_visit_boxes(job, draw_box, &launching));
    return job->region || launching.writes_zeros
               ? MO_OK
               : mo_visit_padding(job->dst, mo_draw_fill, drawing);
}
