#include "quant/on_device.h"

#include "device/stream.h"
#include "fill/fill.h"
#include "quant/rules.h"
#include "run/run.h"
#include "run/slabs.h"

enum { MOST_GROUPS = 1 << 20 };

typedef struct {
    const mo_quant_job_t *job;
    mo_memory_t *const *objects;
    mo_stream_t *stream;
    void *queue;
    mo_memory_t *buffer; /* of factors */
    /* The bundle in hand. */
    const int64_t *group;
    mo_slab_t extent, of_factors;
    mo_scale_table_t factors;
    mo_part_job_t part;
} run_t;

mo_device_t *mo_device_to_quantize_on(mo_memory_t *const objects[MO_QUANT_OPERANDS]) {
    mo_device_t *device = objects[MO_DST]->binding.place.device;
    for (int k = MO_SRC; k < MO_QUANT_OPERANDS; k++) {
        const mo_device_t *other = objects[k] ? objects[k]->binding.place.device : device;
        if (other != device && (k == MO_SRC || !mo_device_is_host(other)))
            return NULL;
    }
    return device->backend.build && !mo_device_is_host(device) ? device : NULL;
}

static mo_place_t array_of(const run_t *run, int array) {
    return mo_table_array(&run->factors, array);
}

/* Between an object and the buffer. */
static MO_NOINLINE mo_status_t exchange(run_t *run, int operand, bool stores) {
    static const int64_t ones[] = {1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1};
    _Static_assert(MO_COUNT(ones) == MO_MAX_RANK, "the dims of any tensor scale");
    const bool is_one = operand == MO_TENSOR_SCALE;
    const int64_t *dims = is_one ? ones : run->of_factors.dims;
    const mo_part_t object =
        mo_part_of(run->objects[operand], is_one ? NULL : run->of_factors.start);
    mo_desc_t dense;
    mo_part_t own = mo_part_in_buffer(&dense, NULL, operand == MO_ZERO_POINT ? MO_S32 : MO_F32,
                                      is_one ? object.desc : run->job->descs[MO_SRC], dims);
    own.place = is_one
                    ? run->buffer->binding.place
                    : array_of(run, operand == MO_SCALE ? MO_SCALES_ARRAY : MO_ZERO_POINTS_ARRAY);
    mo_part_job_init(&run->part, stores ? object : own, stores ? own : object, dims);
    run->part.job.conversion.saturate = stores;
    return mo_queue_transfer(&run->part.job, run->part.places, run->stream);
}

static mo_status_t add_rule(mo_batch_t *batch, const void *kind) {
    mo_nest_t groups = {.count = 1, .loops = {{batch->arguments.header.group_count, {1}}}};
    return mo_draw_nest(&(mo_drawing_t){mo_batch_add, batch, .op = *(const int *)kind}, &groups);
}

static MO_NOINLINE mo_status_t apply_rule(const run_t *run, int kind) {
    mo_batch_t batch;
    MO_TRY(
        mo_batch_start(&batch, run->buffer->binding.place.device, run->queue, (mo_variant_t){0}));
    mo_batch_set_buffer(&batch, MO_SCALE, run->factors.place.handle, 0);
    batch.arguments.header.rule = mo_rule_of(run->job);
    batch.arguments.header.group_count = (uint32_t)run->factors.count;
    batch.arguments.header.flags =
        run->objects[MO_TENSOR_SCALE] && kind != MO_OP_TENSOR_SCALE ? MO_HAS_TENSOR_SCALE : 0;
    if (mo_quant_reads_zero_points(run->job))
        batch.arguments.header.flags |= MO_HAS_ZERO_POINTS;
    return mo_batch_run(&batch, add_rule, &kind);
}

static void start_bundle(run_t *run, const int64_t *group) {
    run->group = group;
    run->factors.count = 1;
    for (int d = 0; d < run->job->descs[MO_SRC]->shape.rank; d++) {
        run->of_factors.start[d] = run->extent.start[d] / group[d];
        run->of_factors.dims[d] = mo_ceil_div(run->extent.dims[d], group[d]);
        run->factors.count *= run->of_factors.dims[d];
    }
}

/* A job from the bundle of the source to that of `to`. */
static const mo_job_t *start_job(run_t *run, int to) {
    mo_job_t *job = &run->part.job;
    mo_part_job_init(&run->part, mo_part_of(run->objects[to], run->extent.start),
                     mo_part_of(run->objects[MO_SRC], run->extent.start), run->extent.dims);
    job->conversion = run->job->conversion;
    job->conversion.dst = job->dst->shape.dtype;
    int64_t stride = 1;
    for (int i = job->src->shape.rank - 1; i >= 0; i--) {
        const int d = job->src->shape.order[i];
        const bool has_several = run->of_factors.dims[d] > 1;
        job->groups.size[d] = has_several ? run->group[d] : 1;
        job->groups.stride[d] = has_several ? stride : 0;
        job->groups.first[d] = 0;
        stride *= run->of_factors.dims[d];
    }
    for (int k = 0; k < 2; k++)
        run->part.places[k] = mo_place_advance(run->part.places[k], mo_job_skipped(job, k));
    return job;
}

static mo_status_t measure(run_t *run, int rule_kind) {
    const mo_place_t extremes = array_of(run, MO_HIGH_ARRAY);
    const size_t arrays = run->job->rule == MO_SCALES_MINMAX ? 2 : 1;
    MO_TRY(mo_queue_clear(&extremes, arrays * (size_t)run->factors.count * sizeof(uint32_t),
                          run->queue));
    const mo_job_t *job = start_job(run, MO_SRC);
    const mo_rule_t rule = mo_rule_of(run->job);
    MO_TRY(mo_launch_job(job, run->part.places, &run->factors, &rule, run->queue));
    return apply_rule(run, rule_kind);
}

static mo_status_t run_bundle(run_t *run) {
    const mo_quant_job_t *job = run->job;
    start_bundle(run, job->group);
    if (mo_quant_reads_zero_points(job))
        MO_TRY(exchange(run, MO_ZERO_POINT, false));
    if (mo_quant_writes(job, MO_SCALE)) {
        MO_TRY(measure(run, MO_OP_SCALES));
        MO_TRY(exchange(run, MO_SCALE, true));
    }
    MO_TRY(exchange(run, MO_SCALE, false));
    if (run->objects[MO_TENSOR_SCALE] || job->rule == MO_SCALES_MINMAX)
        MO_TRY(apply_rule(run, MO_OP_FINISH));
    if (mo_quant_writes(job, MO_ZERO_POINT))
        MO_TRY(exchange(run, MO_ZERO_POINT, true));
    return mo_launch_job(start_job(run, MO_DST), run->part.places, &run->factors, NULL, run->queue);
}

static mo_status_t run_bundles(run_t *run, const mo_grid_t *bundles) {
    const mo_quant_job_t *job = run->job;
    if (mo_quant_writes(job, MO_TENSOR_SCALE)) {
        run->extent = bundles->whole;
        start_bundle(run, bundles->whole.dims);
        MO_TRY(measure(run, MO_OP_TENSOR_SCALE));
    }
    if (run->objects[MO_TENSOR_SCALE])
        MO_TRY(exchange(run, MO_TENSOR_SCALE, mo_quant_writes(job, MO_TENSOR_SCALE)));
    for (int64_t i = 0; i < bundles->count; i++) {
        mo_grid_slab(bundles, i, &run->extent);
        MO_TRY(run_bundle(run));
    }
    return MO_OK;
}

/* The host can pad an object of its own only once the copies have landed there. */
static mo_status_t pad(const run_t *run, const mo_memory_t *object) {
    if (mo_device_is_host(object->binding.place.device))
        MO_TRY(mo_device_wait(run->buffer->binding.place.device, run->queue));
    return mo_queue_pattern(&object->binding.place, object->desc, NULL, run->stream);
}

static mo_status_t pad_and_submit(const run_t *run, mo_status_t status) {
    mo_device_t *device = run->buffer->binding.place.device;
    const mo_memory_t *held[MO_QUANT_OPERANDS + 1] = {run->buffer};
    int count = 1;
    for (int k = 0; k < MO_QUANT_OPERANDS; k++) {
        const mo_memory_t *object = run->objects[k];
        if (object)
            held[count++] = object;
        if (object && status == MO_OK && mo_quant_writes(run->job, k) && object->desc->padding_size)
            status = pad(run, object);
    }
    return mo_memory_submit_all(run->stream, device, status, held, count);
}

mo_status_t mo_quantize_on_device(const mo_quant_job_t *job,
                                  mo_memory_t *const objects[MO_QUANT_OPERANDS],
                                  mo_stream_t *stream) {
    mo_device_t *device = objects[MO_DST]->binding.place.device;
    MO_TRY(mo_stream_join(stream, device));
    mo_grid_t bundles;
    mo_grid_init(
        &bundles, NULL,
        &(mo_grid_limits_t){
            {job->descs[MO_SRC], job->descs[MO_DST]}, INT64_MAX, job->group, MOST_GROUPS, 0});
    run_t *run = malloc(sizeof *run); /* the stack has room for a launch, but not for both */
    if (!run)
        return MO_NO_MEMORY_FOR("a quantisation");
    *run = (run_t){job, objects, stream, mo_stream_queue(stream, device),
                   .factors.has_zero_points = mo_quant_has_zero_points(job)};
    mo_grid_slab(&bundles, 0, &run->extent);
    start_bundle(run, job->group);
    mo_status_t status =
        mo_create_table_buffer(&run->buffer, device, MO_TABLE_ARRAYS, run->factors.count);
    if (status == MO_OK) {
        run->factors.place = run->buffer->binding.place;
        status = pad_and_submit(run, run_bundles(run, &bundles));
    }
    mo_memory_release(run->buffer);
    free(run);
    return status;
}
