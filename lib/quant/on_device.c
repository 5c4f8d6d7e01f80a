/* A quantisation within one device. It is one launch where the kernel can use the caller's scales
 * as they lie, and a group whose scale it computes fits a tile. Otherwise each of its stages is
 * queued as a launch or as a transfer. */
#include "device/stream.h"
#include "fill/fill.h"
#include "quant/sequence.h"

enum { MOST_GROUPS = 1 << 20 };

typedef struct {
    mo_bundle_t bundle;
    mo_stream_t *stream;
    void *queue;
    mo_device_t *device;
    bool only_builds;
} device_bundle_t;

mo_device_t *mo_device_to_quantize_on(mo_memory_t *const objects[MO_QUANT_OPERANDS]) {
    mo_device_t *device = objects[MO_DST]->binding.place.device;
    for (int k = MO_SRC; k < MO_QUANT_OPERANDS; k++) {
        const mo_device_t *other = objects[k] ? objects[k]->binding.place.device : device;
        if (other != device && (k == MO_SRC || !mo_device_is_host(other)))
            return NULL;
    }
    return device->backend.build && !mo_device_is_host(device) ? device : NULL;
}

static int32_t first_offset(const mo_desc_t *desc) {
    int64_t offset = desc->origin;
    for (int d = 0; d < desc->shape.rank; d++)
        offset += desc->shape.before[d] * desc->shape.strides[d];
    return (int32_t)offset;
}

/* The kernel steps through the scales and the zero points together, by plain strides. */
static bool kernel_reaches(const mo_quant_job_t *job, int operand) {
    const mo_desc_t *desc = job->descs[operand];
    const mo_shape_t *shape = &desc->shape;
    bool reaches = !shape->block_count && desc->span < MO_MAX_REACH &&
                   !(mo_quant_writes(job, operand) &&
                     (operand == MO_TENSOR_SCALE || mo_dtype_is_packed(shape->dtype)));
    for (int d = 0; d < shape->rank && operand == MO_ZERO_POINT; d++)
        reaches &=
            shape->dims[d] == 1 || shape->strides[d] == job->descs[MO_SCALE]->shape.strides[d];
    return reaches;
}

mo_status_t mo_give_scales_to_kernel(mo_kernel_job_t *work, mo_job_t *part,
                                     const mo_quant_job_t *job,
                                     const mo_place_t places[MO_QUANT_OPERANDS]) {
    _Static_assert((int)MO_ZERO_POINT == MO_ZERO_POINT_BUFFER &&
                       (int)MO_TENSOR_SCALE == MO_TENSOR_SCALE_BUFFER,
                   "operands are buffers");
    const mo_shape_t *scales = &job->descs[MO_SCALE]->shape;
    int32_t firsts[MO_QUANT_OPERANDS] = {0};
    for (int k = MO_SCALE; k < MO_QUANT_OPERANDS; k++) {
        if (k != MO_SCALE &&
            (!job->descs[k] || (k == MO_ZERO_POINT && !mo_quant_has_zero_points(job))))
            continue;
        if (places[k].device != work->device || !kernel_reaches(job, k))
            return MO_FAIL(MO_UNSUPPORTED, "the kernel cannot use the %s in place",
                           mo_quant_roles[k]);
        firsts[k] = first_offset(job->descs[k]);
        work->types[k] = job->descs[k]->shape.dtype;
        work->places[k] = mo_place_advance(
            places[k], k == MO_TENSOR_SCALE ? (size_t)firsts[k] * sizeof(float) : 0);
    }
    work->first_scale = firsts[MO_SCALE];
    work->first_zero_point = firsts[MO_ZERO_POINT];
    work->op = mo_quant_writes(job, MO_SCALE) ? MO_OP_QUANTIZE : MO_OP_MOVE;
    work->rule = job->arithmetic;
    part->conversion = job->conversion;
    for (int d = 0; d < scales->rank; d++) {
        part->groups.stride[d] = scales->dims[d] > 1 ? scales->strides[d] : 0;
        part->groups.size[d] = part->groups.stride[d] ? job->group[d] : 1;
        part->groups.first[d] = 0;
    }
    return MO_OK;
}

/* It pads the destination too. One with no padding may be a window, and is taken as a region. */
static MO_NOINLINE mo_status_t launch_all_at_once(const device_bundle_t *run) {
    const mo_bundle_t *bundle = &run->bundle;
    const mo_desc_t *dst = bundle->job->descs[MO_DST];
    mo_part_job_t part;
    mo_part_job_init(&part, mo_bundle_part(bundle, MO_DST, NULL),
                     mo_bundle_part(bundle, MO_SRC, NULL), dst->shape.dims);
    part.job.region = dst->padding_size ? NULL : part.job.region;
    mo_kernel_job_t work = {&part.job, run->device, run->queue, .only_builds = run->only_builds};
    for (int k = MO_DST; k <= MO_SRC; k++)
        work.places[k] = mo_place_advance(part.places[k], mo_job_skipped(&part.job, k));
    MO_TRY(mo_give_scales_to_kernel(&work, &part.job, bundle->job, bundle->places));
    return mo_launch_job(&work);
}

static const device_bundle_t *run_of(const mo_bundle_t *bundle) {
    return (const device_bundle_t *)bundle;
}

/* Launches a job from the source's bundle to that of the operand `to`. */
static MO_NOINLINE mo_status_t launch(const mo_bundle_t *bundle, int to, const mo_rule_t *rule) {
    const mo_slab_t *extent = bundle->extent;
    mo_part_job_t part;
    mo_part_job_init(&part, mo_bundle_part(bundle, to, extent->start),
                     mo_bundle_part(bundle, MO_SRC, extent->start), extent->dims);
    part.job.conversion = bundle->job->conversion;
    part.job.conversion.dst = part.job.dst->shape.dtype;
    mo_bundle_set_groups(&part.job, bundle, extent);
    for (int k = MO_DST; k <= MO_SRC; k++)
        part.places[k] = mo_place_advance(part.places[k], mo_job_skipped(&part.job, k));
    mo_kernel_job_t work = {&part.job,
                            bundle->table.place.device,
                            run_of(bundle)->queue,
                            rule ? MO_OP_MEASURE : MO_OP_MOVE,
                            run_of(bundle)->only_builds,
                            .places = {part.places[MO_DST], part.places[MO_SRC]},
                            .rule = rule ? *rule : (mo_rule_t){0}};
    mo_use_table(&work, &bundle->table, rule ? MO_HIGH_ARRAY : MO_SCALES_ARRAY);
    return mo_launch_job(&work);
}

static mo_status_t measure(mo_bundle_t *bundle) {
    const mo_rule_t rule = bundle->job->arithmetic;
    const mo_place_t extremes = mo_table_array(&bundle->table, MO_HIGH_ARRAY);
    const int64_t words = (bundle->job->arithmetic.by_sign ? 2 : 1) * bundle->table.count;
    if (!run_of(bundle)->only_builds)
        MO_TRY(mo_queue_clear(&extremes, (size_t)words * sizeof(uint32_t), run_of(bundle)->queue));
    return launch(bundle, MO_SRC, &rule);
}

static mo_status_t add_rule(mo_batch_t *batch, const void *op) {
    mo_nest_t groups = {.count = 1, .loops = {{batch->arguments.header.table_groups, {1}}}};
    return mo_draw_nest(
        &(mo_drawing_t){mo_batch_add, batch, .op = *(const int *)op, {MO_U32, MO_U32}}, &groups);
}

static mo_status_t apply_rule(mo_bundle_t *bundle, int op) {
    const mo_quant_job_t *job = bundle->job;
    const bool has_tensor_scale = bundle->job->descs[MO_TENSOR_SCALE] && op != MO_OP_TENSOR_SCALE;
    if (op == MO_OP_FINISH && !has_tensor_scale && job->rule != MO_SCALES_MINMAX)
        return MO_OK;
    mo_batch_t batch;
    MO_TRY(mo_batch_start(&batch, bundle->table.place.device, run_of(bundle)->queue));
    mo_batch_set_buffer(&batch, MO_SCALE_BUFFER, bundle->table.place);
    batch.only_builds = run_of(bundle)->only_builds;
    mo_launch_header_t *header = &batch.arguments.header;
    header->table_groups = (uint32_t)bundle->table.count;
    header->types.rule = job->arithmetic;
    header->types.flags = (has_tensor_scale ? MO_HAS_TENSOR_SCALE : 0U) |
                          (mo_quant_reads_zero_points(job) ? MO_HAS_ZERO_POINTS : 0U);
    return mo_batch_run(&batch, add_rule, &op);
}

static mo_status_t exchange(mo_bundle_t *bundle, const mo_part_job_t *part, int operand) {
    (void)operand;
    const device_bundle_t *run = run_of(bundle);
    return run->only_builds
               ? mo_launch_job(&(mo_kernel_job_t){&part->job, run->device, .only_builds = true})
               : mo_queue_transfer(&part->job, part->places, run->stream);
}

static mo_status_t convert(mo_bundle_t *bundle) {
    return launch(bundle, MO_DST, NULL);
}

static mo_status_t run_bundles(mo_bundle_t *bundle, const mo_grid_t *bundles, mo_slab_t *extent) {
    if (bundle->job->descs[MO_TENSOR_SCALE]) {
        mo_bundle_start(bundle, bundles->whole.dims, &bundles->whole);
        MO_TRY(mo_bundle_get_tensor_scale(bundle));
    }
    for (int64_t i = 0; i < bundles->count; i++) {
        mo_grid_slab(bundles, i, extent);
        mo_bundle_start(bundle, bundle->job->group, extent);
        MO_TRY(mo_bundle_run(bundle));
    }
    return MO_OK;
}

static const mo_quant_stages_t stages = {measure, apply_rule, exchange, convert};

/* `*table` gets the buffer that the queued stages use. */
static MO_NOINLINE mo_status_t run_in_stages(device_bundle_t *run, mo_memory_t **table) {
    const mo_quant_job_t *job = run->bundle.job;
    mo_grid_t bundles;
    mo_grid_init(
        &bundles, NULL,
        &(mo_grid_limits_t){
            {job->descs[MO_SRC], job->descs[MO_DST]}, INT64_MAX, job->group, MOST_GROUPS, 0});
    /* The first bundle is as large as any, so its table will serve them all. */
    mo_slab_t extent;
    mo_grid_slab(&bundles, 0, &extent);
    mo_bundle_start(&run->bundle, job->group, &extent);
    if (!run->only_builds)
        MO_TRY(
            mo_create_table_buffer(table, run->device, MO_TABLE_ARRAYS, run->bundle.table.count));
    run->bundle.table.place = *table ? (*table)->binding.place : (mo_place_t){run->device, NULL, 0};
    return run_bundles(&run->bundle, &bundles, &extent);
}

/* The host can pad an object of its own only once the copies have landed there. */
static mo_status_t pad(const device_bundle_t *run, const mo_memory_t *object) {
    if (mo_device_is_host(object->binding.place.device))
        MO_TRY(mo_device_wait(run->device, run->queue));
    return mo_queue_pattern(&object->binding.place, object->desc, NULL, run->stream);
}

mo_status_t mo_quantize_on_device(const mo_quant_job_t *job,
                                  mo_memory_t *const objects[MO_QUANT_OPERANDS],
                                  mo_stream_t *stream) {
    mo_device_t *device = objects[MO_DST]->binding.place.device;
    MO_TRY(mo_stream_join(stream, device));
    mo_place_t places[MO_QUANT_OPERANDS];
    mo_list_places(places, objects);
    device_bundle_t run = {{&stages, job, .places = places},
                           stream,
                           mo_stream_queue(stream, device),
                           .device = device};
    mo_memory_t *table = NULL;
    mo_status_t status = launch_all_at_once(&run);
    if (status == MO_UNSUPPORTED)
        status = run_in_stages(&run, &table);
    const mo_memory_t *held[MO_QUANT_OPERANDS + 1] = {table};
    int count = table != NULL;
    for (int k = 0; k < MO_QUANT_OPERANDS; k++) {
        if (objects[k])
            held[count++] = objects[k];
        if (objects[k] && status == MO_OK && mo_quant_writes(job, k) &&
            objects[k]->desc->padding_size && (table || k != MO_DST))
            status = pad(&run, objects[k]);
    }
    status = mo_memory_submit_all(stream, device, status, held, count);
    mo_memory_release(table);
    return status;
}

mo_status_t mo_build_quantization(const mo_quant_job_t *job, mo_device_t *device) {
    mo_place_t places[MO_QUANT_OPERANDS];
    for (int k = 0; k < MO_QUANT_OPERANDS; k++)
        places[k] = (mo_place_t){device, NULL, 0};
    device_bundle_t run = {{&stages, job, .places = places}, .device = device, true};
    const mo_status_t status = launch_all_at_once(&run);
    return status == MO_UNSUPPORTED ? run_in_stages(&run, &(mo_memory_t *){NULL}) : status;
}
