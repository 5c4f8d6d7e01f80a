/* The calls that quantise and dequantise, and their plans. */
#include "quant/quantize.h"

#include "base/sized.h"
#include "device/stream.h"
#include "quant/operands.h"
#include "quant/script.h"

struct mo_quant_plan {
    mo_quant_job_t job; /* its descriptors are references */
    mo_grid_t bundles;  /* on the host */
    mo_script_t script;
    ptrdiff_t skipped[MO_QUANT_OPERANDS]; /* the bytes before where the script counts from */
};

static int64_t find_not_finite(const void *values, int64_t count, const void *context) {
    (void)context;
    enum { CHUNK = 64, EXPONENT = 0x7F800000 };
    const int32_t *bits = values;
    int64_t at = 0;
    for (int found = 0; at + CHUNK <= count; at += CHUNK) {
        for (int i = 0; i < CHUNK; i++)
            found |= (bits[at + i] & EXPONENT) == EXPONENT;
        if (found)
            break;
    }
    while (at < count && (bits[at] & EXPONENT) != EXPONENT)
        at++;
    return at;
}

static int64_t find_out_of_range(const void *values, int64_t count, const void *quantized) {
    const int64_t *zero_points = values;
    int64_t at = 0;
    while (at < count && mo_holds_zero_point(*(const mo_dtype_t *)quantized, zero_points[at]))
        at++;
    return at;
}

/* An e8m0 scale of NaN is how MX stores a group that had one. */
static mo_status_t check_given(const mo_quant_job_t *job, mo_memory_t *const objects[],
                               const int64_t *first_group, const mo_workers_t *workers) {
    const mo_dtype_t quantized = mo_quantized_type(&job->conversion);
    const bool may_be_nan = job->conversion.scaling == MO_SCALING_DEQUANTIZE &&
                            job->descs[MO_SCALE]->shape.dtype == MO_E8M0;
    const char *complaint = "but it must be finite in f32";
    if (!mo_quant_writes(job, MO_SCALE) && !may_be_nan)
        MO_TRY(mo_scan(&(mo_scan_t){objects[MO_SCALE], MO_F32, find_not_finite, NULL, "scale",
                                    complaint, first_group},
                       workers));
    if (objects[MO_TENSOR_SCALE] && !mo_quant_writes(job, MO_TENSOR_SCALE))
        MO_TRY(mo_scan(&(mo_scan_t){objects[MO_TENSOR_SCALE], MO_F32, find_not_finite, NULL,
                                    "tensor scale", complaint, NULL},
                       workers));
    if (objects[MO_ZERO_POINT] && !mo_quant_writes(job, MO_ZERO_POINT) &&
        (job->descs[MO_ZERO_POINT]->shape.dtype != quantized || quantized == MO_U32))
        MO_TRY(mo_scan(&(mo_scan_t){objects[MO_ZERO_POINT], MO_S64, find_out_of_range, &quantized,
                                    "zero point", "which does not suit the quantised type",
                                    first_group},
                       workers));
    return MO_OK;
}

/* Scales and zero points on the stream's own device are trusted, because reading them would wait
 * for the stream. */
static bool checks_given(const mo_quant_job_t *job, mo_memory_t *const objects[],
                         const mo_device_t *device, const mo_stream_t *stream) {
    for (int k = MO_SCALE; k < MO_QUANT_OPERANDS; k++)
        if (objects[k] && !mo_quant_writes(job, k) &&
            (objects[k]->binding.place.device != device || mo_stream_device(stream) != device))
            return true;
    return false;
}

static MO_NOINLINE mo_status_t check_alone(const mo_quant_job_t *job, mo_memory_t *const objects[],
                                           const int64_t *first_group, mo_stream_t *stream) {
    mo_workers_t workers;
    bool on_host = true, reads_any = false;
    for (int k = MO_SCALE; k < MO_QUANT_OPERANDS; k++) {
        on_host &= !objects[k] || mo_device_is_host(objects[k]->binding.place.device);
        reads_any |= objects[k] && !mo_quant_writes(job, k);
    }
    if (!reads_any)
        return MO_OK;
    MO_TRY(mo_workers_take(&workers, on_host ? 0 : mo_bytes_in_use(job->descs[MO_SCALE]), on_host,
                           stream));
    const mo_status_t status = check_given(job, objects, first_group, &workers);
    mo_workers_return(&workers);
    return status;
}

mo_status_t mo_check_given_scales(const mo_quant_job_t *job,
                                  mo_memory_t *const objects[MO_QUANT_OPERANDS],
                                  const int64_t *first_group, mo_stream_t *stream) {
    const mo_device_t *device = mo_device_to_quantize_on(objects);
    return !device || checks_given(job, objects, device, stream)
               ? check_alone(job, objects, first_group, stream)
               : MO_OK;
}

/* `planned` may be NULL. */
static MO_NOINLINE mo_status_t run_on_host(const mo_quant_job_t *job, const mo_grid_t *planned,
                                           mo_memory_t *const objects[], mo_stream_t *stream) {
    const mo_operand_list_t list = {objects, mo_quant_roles, MO_QUANT_OPERANDS, job->written, NULL};
    mo_workers_t workers;
    MO_TRY(mo_take_workers_for(&workers, &list, stream));
    mo_grid_t bundles;
    if (!planned || !mo_operands_are_on_host(&list)) {
        mo_plan_bundles_for_host(&bundles, job, workers.capacity);
        planned = &bundles;
    }
    mo_place_t places[MO_QUANT_OPERANDS];
    mo_list_places(places, objects);
    return mo_finish_operands(&list, &workers, mo_quantize_on_host(job, planned, places, &workers));
}

static mo_status_t run_anywhere(const mo_quant_job_t *job, const mo_grid_t *planned,
                                mo_memory_t *const objects[], mo_stream_t *stream) {
    const mo_status_t status = mo_device_to_quantize_on(objects)
                                   ? mo_quantize_on_device(job, objects, stream)
                                   : MO_UNSUPPORTED;
    return status == MO_UNSUPPORTED ? run_on_host(job, planned, objects, stream) : status;
}

mo_status_t mo_quant_job_run(const mo_quant_job_t *job,
                             mo_memory_t *const objects[MO_QUANT_OPERANDS], mo_stream_t *stream) {
    return run_anywhere(job, NULL, objects, stream);
}

static mo_status_t run(const mo_quant_job_t *job, const mo_grid_t *planned,
                       mo_memory_t *const objects[], mo_stream_t *stream, const void *caller) {
    MO_TRY(mo_check_operands(
        &(mo_operand_list_t){objects, mo_quant_roles, MO_QUANT_OPERANDS, job->written, caller},
        stream));
    if (job->descs[MO_SRC]->element_count == 0)
        return mo_quant_writes(job, MO_TENSOR_SCALE)
                   ? mo_memory_write_pattern(objects[MO_TENSOR_SCALE],
                                             (uint8_t[MO_MAX_ELEMENT_SIZE]){0}, stream)
                   : MO_OK;
    MO_TRY(mo_check_given_scales(job, objects, NULL, stream));
    return run_anywhere(job, planned, objects, stream);
}

void mo_measure_run(int32_t *high, const mo_quant_job_t *job, const void *values, int64_t count) {
    mo_measure_box(&(mo_nest_t){.count = 1, .loops = {{count, {[MO_SRC] = 1}}}},
                   (mo_extremes_t){high, NULL, values, .limit = job->arithmetic.limit});
}

float mo_tensor_scale_for(const mo_quant_job_t *job, int32_t high) {
    float words[MO_FIRST_ARRAY_WORD + MO_TABLE_ARRAYS] = {0};
    const mo_scale_table_t table = {mo_place_on_host(words), .count = 1};
    memcpy(mo_table_array(&table, MO_HIGH_ARRAY).handle, &high, sizeof high);
    mo_apply_rule_on_host(job, &table, MO_OP_TENSOR_SCALE);
    return words[0];
}

static mo_status_t read_quant(mo_quant_t *ours, const mo_quant_t *quant) {
    MO_REQUIRE(quant);
    return mo_read_sized_struct(ours, sizeof *ours, quant, MO_FIRST_SIZE_OF_QUANT, "quant");
}

#define OBJECTS(dst, src, quant)                                                                   \
    { dst, (mo_memory_t *)(src), (quant).scales, (quant).zero_points, (quant).tensor_scale }

static mo_status_t check_and_run(mo_memory_t *dst, const mo_memory_t *src, const mo_quant_t *given,
                                 unsigned direction, mo_stream_t *stream, const void *caller) {
    MO_REQUIRE(dst);
    MO_REQUIRE(src);
    mo_quant_t quant;
    mo_quant_job_t job;
    MO_TRY(read_quant(&quant, given));
    MO_TRY(mo_quant_job_init(&job, dst->desc, src->desc, &quant, direction));
    return run(&job, NULL, (mo_memory_t *[])OBJECTS(dst, src, quant), stream, caller);
}

mo_status_t mo_quantize(mo_memory_t *dst, const mo_memory_t *src, const mo_quant_t *quant,
                        mo_stream_t *stream) {
    return check_and_run(dst, src, quant, MO_QUANTIZE, stream, MO_CALLER);
}

mo_status_t mo_dequantize(mo_memory_t *dst, const mo_memory_t *src, const mo_quant_t *quant,
                          mo_stream_t *stream) {
    return check_and_run(dst, src, quant, MO_DEQUANTIZE, stream, MO_CALLER);
}

mo_status_t mo_quant_plan_create(mo_quant_plan_t **out, const mo_desc_t *dst, const mo_desc_t *src,
                                 const mo_quant_t *quant) {
    MO_CLEAR_OUT(out);
    MO_REQUIRE(dst);
    MO_REQUIRE(src);
    mo_quant_t ours;
    mo_quant_job_t job;
    MO_TRY(read_quant(&ours, quant));
    MO_TRY(mo_quant_job_init(&job, dst, src, &ours, 0));
    MO_TRY(mo_scratch_reserve());
    mo_quant_plan_t *plan = malloc(sizeof *plan);
    if (!plan)
        return MO_NO_MEMORY_FOR("a quantisation plan");
    plan->job = job;
    if (src->element_count)
        mo_plan_bundles_for_host(&plan->bundles, &job, MO_SLAB_ELEMENTS);
    for (int k = 0; k < MO_QUANT_OPERANDS; k++)
        mo_desc_retain(job.descs[k]);
    const mo_status_t status = mo_script_record(&plan->script, &plan->job);
    for (int k = 0; k < MO_QUANT_OPERANDS && plan->script.count; k++) {
        const mo_desc_t *desc = job.descs[k];
        plan->skipped[k] = desc ? mo_region_relocate(desc, desc, NULL, desc->shape.dims) : 0;
        if (plan->skipped[k] < 0)
            mo_script_drop(&plan->script);
    }
    if (status == MO_OK)
        *out = plan;
    else
        mo_quant_plan_release(plan);
    return status;
}

static MO_COLD mo_status_t refuse_object(int operand, const mo_desc_t *given,
                                         const mo_desc_t *planned) {
    return MO_INVALID("the plan has %s as its %s, not %s", planned ? MO_TEXT_OF(planned) : "NULL",
                      mo_quant_roles[operand], given ? MO_TEXT_OF(given) : "NULL");
}

static bool are_plainly_usable(const mo_quant_job_t *job, mo_memory_t *const objects[]) {
    for (int k = 0; k < MO_QUANT_OPERANDS; k++) {
        if (!objects[k])
            continue;
        if (!objects[k]->binding.storage || objects[k]->record)
            return false;
        for (int other = 0; other < MO_QUANT_OPERANDS && mo_quant_writes(job, k); other++)
            if (objects[k]->binding.read_only ||
                (other != k && objects[other] && !mo_lie_apart_on_host(objects[k], objects[other])))
                return false;
    }
    return true;
}

/* Returns false, having written nothing, unless the objects are plainly right for the script. */
static bool run_script(const mo_quant_plan_t *plan, mo_memory_t *const objects[]) {
    uint8_t *operands[MO_QUANT_OPERANDS] = {NULL};
    if (!are_plainly_usable(&plan->job, objects))
        return false;
    for (int k = 0; k < MO_QUANT_OPERANDS; k++) {
        if (!objects[k])
            continue;
        if (objects[k]->is_scaled)
            return false;
        operands[k] = (uint8_t *)objects[k]->binding.place.handle + plan->skipped[k];
    }
    return mo_script_run(&plan->script, &plan->job, operands, true);
}

bool mo_quant_plan_has_script(const mo_quant_plan_t *plan) {
    return plan->script.count;
}

bool mo_quant_plan_run_at(const mo_quant_plan_t *plan,
                          mo_memory_t *const objects[MO_QUANT_OPERANDS],
                          const int64_t *const starts[MO_QUANT_OPERANDS]) {
    uint8_t *operands[MO_QUANT_OPERANDS] = {NULL};
    for (int k = 0; k < MO_QUANT_OPERANDS; k++) {
        const mo_desc_t *planned = plan->job.descs[k], *desc = objects[k] ? objects[k]->desc : NULL;
        if (!planned && !desc)
            continue;
        if (!planned || !desc || planned->shape.dtype != desc->shape.dtype ||
            planned->shape.rank != desc->shape.rank)
            return false;
        const ptrdiff_t skipped = mo_region_relocate(planned, desc, starts[k], planned->shape.dims);
        if (skipped < 0)
            return false;
        operands[k] = (uint8_t *)objects[k]->binding.place.handle + skipped;
    }
    return are_plainly_usable(&plan->job, objects) &&
           mo_script_run(&plan->script, &plan->job, operands,
                         plan->job.conversion.scaling == MO_SCALING_QUANTIZE);
}

mo_status_t mo_quant_plan_run(const mo_quant_plan_t *plan, mo_memory_t *dst, const mo_memory_t *src,
                              const mo_quant_t *quant, mo_stream_t *stream) {
    MO_REQUIRE(plan);
    mo_quant_t ours;
    MO_TRY(read_quant(&ours, quant));
    mo_memory_t *const objects[] = OBJECTS(dst, src, ours);
    for (int k = 0; k < MO_QUANT_OPERANDS; k++) {
        const mo_desc_t *given = objects[k] ? objects[k]->desc : NULL,
                        *planned = plan->job.descs[k];
        if (given != planned && !mo_desc_equal(given, planned))
            return refuse_object(k, given, planned);
    }
    if (plan->script.count && mo_stream_stays_out(stream, 0) && run_script(plan, objects))
        return mo_pad_operands(&(mo_operand_list_t){objects, mo_quant_roles, MO_QUANT_OPERANDS,
                                                    plan->job.written, NULL},
                               NULL);
    return run(&plan->job, &plan->bundles, objects, stream, MO_CALLER);
}

mo_status_t mo_quant_plan_build(const mo_quant_plan_t *plan, mo_device_t *device) {
    MO_REQUIRE(plan);
    device = mo_device_or_cpu(device);
    return mo_device_is_host(device) || plan->job.descs[MO_SRC]->element_count == 0
               ? MO_OK
               : mo_build_quantization(&plan->job, device);
}

void mo_quant_plan_release(mo_quant_plan_t *plan) {
    for (int k = 0; plan && k < MO_QUANT_OPERANDS; k++)
        mo_desc_release((mo_desc_t *)plan->job.descs[k]);
    if (plan)
        mo_script_drop(&plan->script);
    free(plan);
}
