/* Jobs in which a tensor lies on a device. Within one device, a job is launches of its kernel. */
#include "device/stream.h"
#include "memory/memory.h"
#include "plan/plan.h"
#include "run/run.h"

typedef struct {
    const mo_job_t *job;
    const mo_place_t *places;
    const mo_scale_table_t *table; /* this and the rule may be NULL */
    const mo_rule_t *rule;
    void *queue;
    bool only_counts;
    long launches;
    bool lacks_variant; /* the plan is for a tuned variant, which could not be compiled */
} launching_t;

static void write_header(mo_launch_header_t *header, const launching_t *launching,
                         mo_variant_t types) {
    const mo_conversion_t *conversion = &launching->job->conversion;
    const mo_scale_table_t *table = launching->table;
    header->dst = mo_traits[types.dst];
    header->src = mo_traits[types.src];
    header->flags = types.flags | (conversion->saturate ? MO_SATURATES : 0U) |
                    (conversion->adds_zero ? MO_ADDS_ZERO : 0U) |
                    (table && table->has_zero_points ? MO_HAS_ZERO_POINTS : 0U);
    if (table) {
        header->group_count = (uint32_t)table->count;
    } else if (conversion->scales) {
        memcpy(&header->scale, conversion->scales, sizeof header->scale);
        header->zero_point = conversion->zero_points ? *conversion->zero_points : 0;
    }
    if (launching->rule) {
        header->rule = *launching->rule;
        header->flags = 0;
    }
}

static mo_status_t add_plan(mo_batch_t *batch, const void *context) {
    const mo_plan_t *plan = context;
    for (const mo_drawn_t *drawn = NULL; (drawn = mo_plan_next(*plan, drawn));)
        MO_TRY(mo_batch_add(drawn, batch));
    return MO_OK;
}

static mo_status_t launch_plan(mo_plan_t plan, void *context) {
    launching_t *launching = context;
    const mo_place_t *places = launching->places;
    const mo_drawn_t *first = mo_plan_next(plan, NULL);
    mo_batch_t batch;
    mo_status_t status =
        mo_batch_start(&batch, places[MO_SRC].device, launching->queue, first->variant);
    launching->lacks_variant = status == MO_UNSUPPORTED && first->variant.dst;
    MO_TRY(status);
    if (launching->only_counts)
        batch.kernel = NULL;
    for (int k = launching->rule ? MO_SRC : MO_DST; k <= MO_SRC && places[k].handle; k++)
        mo_batch_set_buffer(&batch, k, places[k].handle, places[k].offset);
    mo_batch_set_buffer(&batch, MO_SCALE, launching->table ? launching->table->place.handle : NULL,
                        0);
    write_header(&batch.arguments.header, launching, first->types);
    status = mo_batch_run(&batch, add_plan, &plan);
    launching->launches += batch.launches;
    return status;
}

static mo_status_t launch(launching_t *launching) {
    const mo_conversion_t *conversion = &launching->job->conversion;
    mo_target_t target = {.is_kernel = true, launching->rule, launching->table};
    for (int k = MO_DST; k <= MO_SRC; k++) {
        target.misalignment[k] = mo_place_address(&launching->places[k]) % 8;
        if (target.misalignment[k] &
            mo_alignment_mask(k == MO_DST ? conversion->dst : conversion->src))
            return MO_FAIL(MO_UNSUPPORTED, "a kernel cannot take misaligned elements");
    }
    const mo_status_t status = mo_run_planned(launching->job, target, launch_plan, launching);
    target.is_general = true;
    return launching->lacks_variant ? mo_run_planned(launching->job, target, launch_plan, launching)
                                    : status;
}

mo_status_t mo_launch_job(const mo_job_t *job, const mo_place_t places[2],
                          const mo_scale_table_t *table, const mo_rule_t *rule, void *queue) {
    return launch(&(launching_t){job, places, table, rule, .queue = queue});
}

mo_status_t mo_count_launches(const mo_job_t *job, mo_device_t *device, long *launches) {
    const mo_place_t anywhere[] = {{device, NULL, 0}, {device, NULL, 0}};
    const mo_scale_table_t any_table = {.count = 1};
    launching_t launching = {job, anywhere, job->scale_count > 1 ? &any_table : NULL,
                             .only_counts = true};
    MO_TRY(launch(&launching));
    *launches = launching.launches;
    return MO_OK;
}

mo_status_t mo_create_table_buffer(mo_memory_t **out, mo_device_t *device, int arrays,
                                   int64_t count) {
    mo_desc_t *desc = NULL;
    MO_TRY(mo_desc_of_bytes(&desc,
                            (uint64_t)(MO_FIRST_ARRAY_WORD + arrays * count) * sizeof(uint32_t)));
    const mo_status_t status = mo_memory_create_for(out, desc, device, 0, NULL);
    mo_desc_release(desc);
    return status;
}

static mo_status_t upload_and_launch(const mo_job_t *job, const mo_place_t places[2],
                                     const mo_memory_t *there, const mo_memory_t *here,
                                     void *queue) {
    const mo_conversion_t *conversion = &job->conversion;
    const mo_scale_table_t table = {there->binding.place, (int64_t)job->scale_count,
                                    conversion->zero_points};
    const size_t size = job->scale_count * sizeof(float),
                 all = conversion->zero_points ? 2 * size : size;
    const mo_place_t copy = here->binding.place;
    memcpy(copy.handle, conversion->scales, size);
    if (conversion->zero_points)
        memcpy((char *)copy.handle + size, conversion->zero_points, size);
    MO_TRY(mo_place_queue_rows(mo_table_array(&table, MO_SCALES_ARRAY), all, copy, all, all, 1,
                               queue));
    return mo_launch_job(job, places, &table, NULL, queue);
}

/* The caller's scales need not outlast the call, so the upload is from a copy that the stream
 * holds.
 */
static mo_status_t launch_with_scales(const mo_job_t *job, const mo_place_t places[2],
                                      mo_stream_t *stream) {
    mo_device_t *device = places[MO_DST].device;
    /* The scales of a quantisation on the host have no count, so its jobs are staged. */
    if (job->scale_count == 0 || job->scale_count > MO_MAX_TABLE_GROUPS)
        return MO_UNSUPPORTED;
    mo_memory_t *there = NULL, *here = NULL;
    mo_status_t status = mo_create_table_buffer(&there, device, 2, (int64_t)job->scale_count);
    if (status == MO_OK)
        status = mo_create_table_buffer(&here, NULL, 2, (int64_t)job->scale_count);
    if (status == MO_OK)
        status = mo_memory_submit(
            stream, device,
            upload_and_launch(job, places, there, here, mo_stream_queue(stream, device)), there,
            here);
    mo_memory_release(there);
    mo_memory_release(here);
    return status;
}

mo_status_t mo_queue_transfer(const mo_job_t *job, const mo_place_t places[2],
                              mo_stream_t *stream) {
    const mo_place_t starts[2] = {mo_place_advance(places[MO_DST], mo_job_skipped(job, MO_DST)),
                                  mo_place_advance(places[MO_SRC], mo_job_skipped(job, MO_SRC))};
    mo_device_t *device = places[MO_DST].device;
    mo_status_t status = MO_UNSUPPORTED;
    if (device == places[MO_SRC].device && device->backend.build && mo_job_wants_kernel(job))
        status = job->conversion.scaling && job->scale_count != 1
                     ? launch_with_scales(job, starts, stream)
                     : mo_launch_job(job, starts, NULL, NULL, mo_stream_queue(stream, device));
    return status == MO_UNSUPPORTED ? mo_copy_or_stage(job, starts, stream) : status;
}
