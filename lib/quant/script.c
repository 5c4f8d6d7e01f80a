/* Recording a script, by an executor that plans each stage instead of doing it, and running one. */
#include "quant/script.h"

#include "base/fpmode.h"

#include <stdlib.h>

/* The arrays in scratch, which are numbered after the operands. */
enum { VALUES = MO_QUANT_OPERANDS, OWN_SCALES, OWN_ZERO_POINTS, OWN_TENSOR_SCALE, ARRAYS };

enum {
    MOST_GROUPS = (size_t)MO_SLAB_ELEMENTS * MO_SPARE_BYTES / (MO_TABLE_ARRAYS * sizeof(float))
};

typedef struct {
    mo_bundle_t bundle;
    mo_script_t *script;
    int source; /* MO_SRC, or VALUES once the source has been copied there as f32 */
} recorder_t;

/* A box to measure, as a record of a plan. */
typedef struct {
    size_t size;
    mo_nest_t box;
} measured_t;

static mo_stage_t *add_stage(mo_bundle_t *bundle, mo_stage_t stage) {
    mo_script_t *script = ((recorder_t *)bundle)->script;
    MO_ASSERT(script->count < MO_MOST_STAGES);
    script->stages[script->count] = stage;
    return &script->stages[script->count++];
}

static mo_status_t add_copy(mo_bundle_t *bundle, const mo_job_t *job, int to, int from) {
    const mo_stage_t stage = {MO_STAGE_COPIES, .arrays = {to, from}, .conversion = job->conversion};
    return mo_plan_for_host(&add_stage(bundle, stage)->plan, job);
}

static mo_status_t add_box(mo_nest_t *box, void *plan) {
    measured_t record;
    record.size = offsetof(measured_t, box.loops) + (size_t)box->count * sizeof box->loops[0];
    mo_nest_copy(&record.box, box);
    return mo_plan_append(plan, (mo_plan_t){(uint8_t *)&record, record.size});
}

/* `desc` is room for the descriptor of the copy. */
static mo_part_t source_of(const recorder_t *recorder, mo_desc_t *desc) {
    const mo_part_t src = mo_bundle_part(&recorder->bundle, MO_SRC, NULL);
    return recorder->source == MO_SRC
               ? src
               : mo_part_in_buffer(desc, NULL, MO_F32, src.desc, recorder->bundle.extent->dims);
}

static mo_status_t measure(mo_bundle_t *bundle) {
    recorder_t *recorder = (recorder_t *)bundle;
    const mo_part_t src = mo_bundle_part(bundle, MO_SRC, NULL);
    const mo_shape_t *shape = &src.desc->shape;
    const bool has_rows = shape->rank && shape->strides[shape->order[shape->rank - 1]] == 1;
    recorder->source = shape->dtype == MO_F32 && has_rows && !shape->block_count ? MO_SRC : VALUES;
    mo_desc_t desc;
    const mo_part_t values = source_of(recorder, &desc);
    mo_part_job_t part;
    mo_part_job_init(&part, values, src, bundle->extent->dims);
    if (recorder->source == VALUES)
        MO_TRY(add_copy(bundle, &part.job, VALUES, MO_SRC));
    mo_part_job_init(&part, values, values, bundle->extent->dims);
    part.job.conversion.scaling = MO_SCALING_QUANTIZE;
    mo_bundle_set_groups(&part.job, bundle, bundle->extent);
    const mo_stage_t stage = {MO_STAGE_MEASURES, .arrays[MO_SRC] = recorder->source};
    return mo_job_visit_boxes(&part.job, add_box, &add_stage(bundle, stage)->plan);
}

static mo_status_t apply_rule(mo_bundle_t *bundle, int op) {
    add_stage(bundle, (mo_stage_t){MO_STAGE_APPLIES_RULE, .op = op});
    return MO_OK;
}

static mo_status_t exchange(mo_bundle_t *bundle, const mo_part_job_t *part, int operand) {
    const int own = OWN_SCALES + operand - MO_SCALE;
    return part->job.dst == bundle->job->descs[operand]
               ? add_copy(bundle, &part->job, operand, own)
               : add_copy(bundle, &part->job, own, operand);
}

static mo_status_t convert(mo_bundle_t *bundle) {
    static const int32_t some_zero_points[1];
    const recorder_t *recorder = (recorder_t *)bundle;
    mo_desc_t desc;
    mo_part_job_t part;
    mo_part_job_init(&part, mo_bundle_part(bundle, MO_DST, NULL), source_of(recorder, &desc),
                     bundle->extent->dims);
    mo_bundle_set_groups(&part.job, bundle, bundle->extent);
    part.job.conversion = bundle->job->conversion;
    part.job.conversion.src = part.job.src->shape.dtype;
    part.job.conversion.zero_points = bundle->table.has_zero_points ? some_zero_points : NULL;
    return add_copy(bundle, &part.job, MO_DST, recorder->source);
}

/* The job must fit one slab. Its codes may have at most 16 bits, because zero points are checked
 * after they are loaded as s32, which might hide one that a type of 32 bits cannot hold. */
static bool can_have_script(const mo_quant_job_t *job) {
    const int64_t elements = job->descs[MO_SRC]->element_count;
    return elements && elements <= MO_SLAB_ELEMENTS &&
           job->descs[MO_SCALE]->element_count <= MOST_GROUPS &&
           !mo_quant_writes(job, MO_TENSOR_SCALE) &&
           mo_traits[mo_quantized_type(&job->conversion)].bits <= 16;
}

mo_status_t mo_script_record(mo_script_t *script, const mo_quant_job_t *job) {
    static const mo_quant_stages_t executor = {measure, apply_rule, exchange, convert};
    script->count = 0;
    if (!can_have_script(job))
        return MO_OK;
    /* Nothing is read or written now, so the places are only offsets from no buffer. */
    static mo_device_t nowhere = {.backend.handles = MO_HANDLE_OPAQUE};
    const mo_place_t places[MO_QUANT_OPERANDS] = {{0}};
    recorder_t recorder = {
        {&executor, job, places, .table.place.device = &nowhere}, script, MO_SRC};
    mo_slab_t whole = {.start = {0}};
    memcpy(whole.dims, job->descs[MO_SRC]->shape.dims, sizeof whole.dims);
    mo_bundle_start(&recorder.bundle, job->group, &whole);
    script->groups = recorder.bundle.table.count;
    mo_status_t status =
        job->descs[MO_TENSOR_SCALE] ? mo_bundle_get_tensor_scale(&recorder.bundle) : MO_OK;
    if (status == MO_OK)
        status = mo_bundle_run(&recorder.bundle);
    if (status == MO_OVERFLOW)
        mo_script_drop(script);
    return status == MO_OVERFLOW ? MO_OK : status;
}

void mo_script_drop(mo_script_t *script) {
    while (script->count > 0)
        free(script->stages[--script->count].plan.records);
}

/* Whether what a stage has just loaded is sure to pass the checks of given scales. */
static bool looks_right(const mo_quant_job_t *job, int array, const uint8_t *loaded,
                        int64_t groups) {
    enum { EXPONENT = 0x7F800000 };
    const int32_t *words = (const void *)loaded;
    bool right = true;
    if (array == OWN_ZERO_POINTS)
        for (int64_t i = 0; i < groups; i++)
            right &= mo_holds_zero_point(mo_quantized_type(&job->conversion), words[i]);
    else if (array == OWN_TENSOR_SCALE)
        right = (words[0] & EXPONENT) != EXPONENT;
    else if (array == OWN_SCALES && !mo_quant_writes(job, MO_SCALE))
        for (int64_t i = 0; i < groups; i++)
            right &= (words[i] & EXPONENT) != EXPONENT;
    return right;
}

static void measure_values(const mo_stage_t *stage, const mo_quant_job_t *job,
                           const mo_scale_table_t *table, const uint8_t *values) {
    const bool by_sign = job->arithmetic.by_sign;
    int32_t *high = mo_table_array(table, MO_HIGH_ARRAY).handle;
    memset(high, 0, (size_t)table->count * sizeof *high << by_sign);
    for (const measured_t *record = NULL; (record = mo_plan_next(stage->plan, record));)
        mo_measure_box(&record->box, (mo_extremes_t){high, by_sign ? high + table->count : NULL,
                                                     values, .limit = job->arithmetic.limit});
}

bool mo_script_run(const mo_script_t *script, const mo_quant_job_t *job,
                   uint8_t *const operands[MO_QUANT_OPERANDS], bool checks) {
    mo_scratch_t *scratch = mo_scratch_take();
    float *values = (void *)scratch->slab, *tensor_scale = values + MO_SLAB_ELEMENTS;
    const mo_scale_table_t table = {mo_place_on_host(tensor_scale), .count = script->groups};
    uint8_t *arrays[ARRAYS] = {[VALUES] = scratch->slab,
                               mo_table_array(&table, MO_SCALES_ARRAY).handle,
                               mo_table_array(&table, MO_ZERO_POINTS_ARRAY).handle,
                               table.place.handle};
    memcpy(arrays, operands, MO_QUANT_OPERANDS * sizeof operands[0]);
    *tensor_scale = 1;
    bool goes_on = true;
    mo_fpmode_t mode;
    mo_fpmode_enter(&mode);
    for (const mo_stage_t *stage = script->stages;
         goes_on && stage < script->stages + script->count; stage++) {
        uint8_t *dst = arrays[stage->arrays[MO_DST]], *src = arrays[stage->arrays[MO_SRC]];
        if (stage->kind == MO_STAGE_APPLIES_RULE) {
            mo_apply_rule_in_default_mode(job, &table, stage->op);
        } else if (stage->kind == MO_STAGE_MEASURES) {
            measure_values(stage, job, &table, src);
        } else {
            mo_conversion_t conversion = stage->conversion;
            conversion.scales = (const void *)arrays[OWN_SCALES];
            conversion.zero_points =
                conversion.zero_points ? (const void *)arrays[OWN_ZERO_POINTS] : NULL;
            mo_run_plan_in_default_mode(stage->plan, &conversion, dst, src, scratch);
            goes_on = !checks || looks_right(job, stage->arrays[MO_DST], dst, script->groups);
        }
    }
    mo_fpmode_leave(&mode);
    mo_scratch_return(scratch);
    return goes_on;
}
