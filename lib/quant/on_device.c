/* The stages of a quantisation within one device. Each is queued as a launch or as a transfer. */
#include "device/stream.h"
#include "fill/fill.h"
#include "quant/sequence.h"

enum { MOST_GROUPS = 1 << 20 };

typedef struct {
    mo_bundle_t bundle;
    mo_stream_t *stream;
    void *queue;
    mo_memory_t *const *objects;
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

static void *queue_of(const mo_bundle_t *bundle) {
    return ((const device_bundle_t *)bundle)->queue;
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
                            queue_of(bundle),
                            rule ? MO_OP_MEASURE : MO_OP_MOVE,
                            .places = {part.places[MO_DST], part.places[MO_SRC]},
                            .rule = rule ? *rule : (mo_rule_t){0}};
    mo_use_table(&work, &bundle->table, rule ? MO_HIGH_ARRAY : MO_SCALES_ARRAY);
    return mo_launch_job(&work);
}

static mo_status_t measure(mo_bundle_t *bundle) {
    const mo_rule_t rule = bundle->job->arithmetic;
    const mo_place_t extremes = mo_table_array(&bundle->table, MO_HIGH_ARRAY);
    const int64_t words = (bundle->job->arithmetic.by_sign ? 2 : 1) * bundle->table.count;
    MO_TRY(mo_queue_clear(&extremes, (size_t)words * sizeof(uint32_t), queue_of(bundle)));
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
    MO_TRY(mo_batch_start(&batch, bundle->table.place.device, queue_of(bundle)));
    mo_batch_set_buffer(&batch, MO_SCALE_BUFFER, bundle->table.place);
    mo_launch_header_t *header = &batch.arguments.header;
    header->table_groups = (uint32_t)bundle->table.count;
    header->types.rule = job->arithmetic;
    header->types.flags = (has_tensor_scale ? MO_HAS_TENSOR_SCALE : 0U) |
                          (mo_quant_reads_zero_points(job) ? MO_HAS_ZERO_POINTS : 0U);
    return mo_batch_run(&batch, add_rule, &op);
}

static mo_status_t exchange(mo_bundle_t *bundle, const mo_part_job_t *part, int operand) {
    (void)operand;
    return mo_queue_transfer(&part->job, part->places, ((device_bundle_t *)bundle)->stream);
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

/* The host can pad an object of its own only once the copies have landed there. */
static mo_status_t pad(const device_bundle_t *run, const mo_memory_t *object) {
    if (mo_device_is_host(object->binding.place.device))
        MO_TRY(mo_device_wait(run->bundle.table.place.device, run->queue));
    return mo_queue_pattern(&object->binding.place, object->desc, NULL, run->stream);
}

static mo_status_t pad_and_submit(const device_bundle_t *run, const mo_memory_t *table,
                                  mo_status_t status) {
    const mo_memory_t *held[MO_QUANT_OPERANDS + 1] = {table};
    int count = 1;
    for (int k = 0; k < MO_QUANT_OPERANDS; k++) {
        const mo_memory_t *object = run->objects[k];
        if (object)
            held[count++] = object;
        if (object && status == MO_OK && mo_quant_writes(run->bundle.job, k) &&
            object->desc->padding_size)
            status = pad(run, object);
    }
    return mo_memory_submit_all(run->stream, table->binding.place.device, status, held, count);
}

mo_status_t mo_quantize_on_device(const mo_quant_job_t *job,
                                  mo_memory_t *const objects[MO_QUANT_OPERANDS],
                                  mo_stream_t *stream) {
    static const mo_quant_stages_t executor = {measure, apply_rule, exchange, convert};
    mo_device_t *device = objects[MO_DST]->binding.place.device;
    MO_TRY(mo_stream_join(stream, device));
    mo_grid_t bundles;
    mo_grid_init(
        &bundles, NULL,
        &(mo_grid_limits_t){
            {job->descs[MO_SRC], job->descs[MO_DST]}, INT64_MAX, job->group, MOST_GROUPS, 0});
    mo_place_t places[MO_QUANT_OPERANDS];
    mo_list_places(places, objects);
    device_bundle_t run = {
        {&executor, job, .places = places}, stream, mo_stream_queue(stream, device), objects};
    /* The first bundle is as large as any, so its table will serve them all. */
    mo_slab_t extent;
    mo_grid_slab(&bundles, 0, &extent);
    mo_bundle_start(&run.bundle, job->group, &extent);
    mo_memory_t *table = NULL;
    MO_TRY(mo_create_table_buffer(&table, device, MO_TABLE_ARRAYS, run.bundle.table.count));
    run.bundle.table.place = table->binding.place;
    const mo_status_t status =
        pad_and_submit(&run, table, run_bundles(&run.bundle, &bundles, &extent));
    mo_memory_release(table);
    return status;
}
