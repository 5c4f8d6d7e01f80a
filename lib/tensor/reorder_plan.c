/* The public plans of reorders. Each is a job with its own copy of what the caller lent it, and the
 * plans that were worked out for that job. */
#include "run/run.h"
#include "tensor/values.h"

#include <stdio.h>
#include <string.h>

enum { DESCRIPTION_SIZE = 256 };

struct mo_reorder_plan {
    mo_job_t job; /* its descriptors are references */
    mo_kept_plans_t kept;
    mo_region_t region; /* only for a region */
    char description[DESCRIPTION_SIZE];
    float scales[]; /* the zero points follow them */
};

static void copy_scales(mo_reorder_plan_t *plan) {
    mo_conversion_t *conversion = &plan->job.conversion;
    const size_t count = plan->job.scale_count, size = count * sizeof(float);
    if (count)
        conversion->scales = memcpy(plan->scales, conversion->scales, size);
    if (conversion->zero_points)
        conversion->zero_points = memcpy(plan->scales + count, conversion->zero_points, size);
}

static void describe(mo_reorder_plan_t *plan) {
    const mo_job_t *job = &plan->job;
    mo_text_t text = {plan->description, DESCRIPTION_SIZE, 0};
    if (mo_boxes_cut_blocks(job)) {
        mo_text_add(&text, "%s to %s, by way of rows of f32", mo_dtype_name(job->conversion.src),
                    mo_dtype_name(job->conversion.dst));
        return;
    }
    int count = 0;
    for (const mo_pass_t *pass = NULL; (pass = mo_plan_next(plan->kept.plans[0], pass));)
        if (count++ == 0)
            mo_pass_describe(pass, &text);
    if (count == 0)
        mo_text_add(&text, mo_job_elements(job) ? "too many passes to keep" : "nothing");
    if (count > 1)
        mo_text_add(&text, "; %d passes", count);
    if (job->dst->padding_size && !mo_boxes_pad(job))
        mo_text_add(&text, "; pad");
}

static mo_status_t create_plan(mo_reorder_plan_t **out, const mo_job_t *job) {
    MO_TRY(mo_scratch_reserve());
    mo_reorder_plan_t *plan = calloc(1, sizeof *plan + 2 * job->scale_count * sizeof(float));
    if (!plan)
        return MO_NO_MEMORY_FOR("a reorder plan");
    plan->job = *job;
    plan->job.kept = &plan->kept;
    mo_desc_retain(job->dst);
    mo_desc_retain(job->src);
    copy_scales(plan);
    if (job->region) {
        plan->region = *job->region;
        plan->job.region = &plan->region;
    }
    const mo_status_t status = mo_keep_plans(&plan->kept, &plan->job);
    if (status != MO_OK) {
        mo_reorder_plan_release(plan);
        return status;
    }
    describe(plan);
    *out = plan;
    return MO_OK;
}

mo_status_t mo_reorder_plan_create(mo_reorder_plan_t **out, const mo_desc_t *dst,
                                   const mo_desc_t *src, const mo_reorder_options_t *options) {
    MO_CLEAR_OUT(out);
    MO_REQUIRE(dst);
    MO_REQUIRE(src);
    mo_job_t job;
    MO_TRY(mo_job_init(&job, dst, src, options));
    return create_plan(out, &job);
}

/* A cache that is still too short for the region is planned for as it will be, in its strides. */
static mo_status_t hold_region(mo_desc_t **out, const mo_desc_t *desc, const int64_t *dims) {
    mo_shape_t shape = desc->shape;
    for (int d = 0; d < shape.rank; d++) {
        MO_REQUIRE(dims);
        shape.dims[d] = MO_MAX(shape.dims[d], dims[d]);
    }
    if (mo_desc_from_shape(out, &shape) == MO_OK && (*out)->overlaps == desc->overlaps)
        return MO_OK;
    mo_desc_release(*out);
    *out = NULL;
    shape.has_strides = false;
    return mo_desc_from_shape(out, &shape);
}

mo_status_t mo_reorder_plan_create_region(mo_reorder_plan_t **out, const mo_desc_t *dst,
                                          const mo_desc_t *src, const int64_t *dims) {
    return mo_reorder_plan_create_region_with_flags(out, dst, src, dims, 0);
}

mo_status_t mo_reorder_plan_create_region_with_flags(mo_reorder_plan_t **out, const mo_desc_t *dst,
                                                     const mo_desc_t *src, const int64_t *dims,
                                                     unsigned flags) {
    MO_CLEAR_OUT(out);
    MO_REQUIRE(dst);
    MO_REQUIRE(src);
    mo_desc_t *grown = NULL;
    MO_TRY(hold_region(&grown, dst, dims));
    mo_job_t job;
    mo_region_t region = {0};
    mo_status_t status = mo_job_init_region(&job, &region, (const mo_desc_t *[]){grown, src},
                                            (const int64_t *[]){NULL, NULL}, dims, flags);
    if (status == MO_OK)
        status = create_plan(out, &job);
    mo_desc_release(grown);
    return status;
}

static MO_NOINLINE mo_status_t require_desc(const char *role, const mo_memory_t *memory,
                                            const mo_desc_t *desc) {
    if (memory->desc != desc && !mo_desc_equal(memory->desc, desc))
        return MO_INVALID("the %s is %s, but the plan is for %s", role, MO_TEXT_OF(memory->desc),
                          MO_TEXT_OF(desc));
    return MO_OK;
}

static bool is_alike(const mo_desc_t *a, const mo_desc_t *b) {
    return a->shape.dtype == b->shape.dtype && a->shape.rank == b->shape.rank;
}

static mo_status_t run_region(const mo_reorder_plan_t *plan, mo_memory_t *dst,
                              const mo_memory_t *src, const int64_t *const starts[2],
                              mo_stream_t *stream) {
    if (!is_alike(dst->desc, plan->job.dst))
        return require_desc("destination", dst, plan->job.dst);
    if (!is_alike(src->desc, plan->job.src))
        return require_desc("source", src, plan->job.src);
    const mo_region_copy_t copy = {dst,
                                   src,
                                   {starts[MO_DST], starts[MO_SRC]},
                                   plan->region.dims,
                                   plan->job.conversion.saturate ? MO_SATURATE : 0U,
                                   .stream = stream};
    return mo_either_is_scaled(dst, src) ? mo_copy_values(&copy)
                                         : mo_run_planned_region(&plan->job, &copy);
}

mo_status_t mo_reorder_plan_run(const mo_reorder_plan_t *plan, mo_memory_t *dst,
                                const mo_memory_t *src, mo_stream_t *stream) {
    MO_REQUIRE(plan);
    MO_USE_MAYBE_SCALED(dst, plan->job.region ? MO_TOUCHES : MO_PADS, stream);
    MO_USE_MAYBE_SCALED(src, plan->job.region ? MO_READS_PART : MO_READS, stream);
    if (plan->job.region)
        return run_region(plan, dst, src, (const int64_t *[]){NULL, NULL}, stream);
    MO_TRY(require_desc("destination", dst, plan->job.dst));
    MO_TRY(require_desc("source", src, plan->job.src));
    if (!mo_either_is_scaled(dst, src))
        return mo_job_run(&plan->job, dst, src, stream);
    const mo_conversion_t *conversion = &plan->job.conversion;
    return conversion->scaling
               ? mo_refuse_more_scales(dst, src)
               : mo_copy_all_values(dst, src, conversion->saturate ? MO_SATURATE : 0U, stream);
}

mo_status_t mo_reorder_plan_run_region(const mo_reorder_plan_t *plan, mo_memory_t *dst,
                                       const int64_t *dst_start, const mo_memory_t *src,
                                       const int64_t *src_start, mo_stream_t *stream) {
    MO_REQUIRE(plan);
    MO_USE_MAYBE_SCALED(dst, MO_TOUCHES, stream);
    MO_USE_MAYBE_SCALED(src, MO_READS_PART, stream);
    if (!plan->job.region)
        return MO_INVALID(
            "the plan is for whole tensors; make one with mo_reorder_plan_create_region");
    return run_region(plan, dst, src, (const int64_t *[]){dst_start, src_start}, stream);
}

const mo_job_t *mo_reorder_plan_job(const mo_reorder_plan_t *plan) {
    return &plan->job;
}

const char *mo_reorder_plan_describe(const mo_reorder_plan_t *plan) {
    return plan ? plan->description : NULL;
}

mo_status_t mo_reorder_plan_build(const mo_reorder_plan_t *plan, mo_device_t *device) {
    MO_REQUIRE(plan);
    device = mo_device_or_cpu(device);
    return mo_device_is_host(device) || !mo_job_wants_kernel(&plan->job)
               ? MO_OK
               : mo_launch_with_own_scales(
                     &(mo_kernel_job_t){&plan->job, device, .only_builds = true}, NULL);
}

mo_status_t mo_reorder_plan_describe_on(const mo_reorder_plan_t *plan, mo_device_t *device,
                                        char *text, size_t size) {
    MO_REQUIRE(plan);
    MO_REQUIRE(text);
    device = mo_device_or_cpu(device);
    mo_kernel_job_t work = {&plan->job, device, .only_builds = true};
    mo_status_t status = MO_OK;
    if (mo_device_is_host(device))
        snprintf(text, size, "%s", plan->description);
    else if (!mo_job_wants_kernel(&plan->job))
        snprintf(text, size, "%s", plan->job.dst->size ? "the driver's copy" : "nothing");
    else if ((status = mo_launch_with_own_scales(&work, NULL)) == MO_OK)
        snprintf(text, size, "%ld launch%s", work.launches, work.launches == 1 ? "" : "es");
    else if (status == MO_UNSUPPORTED)
        snprintf(text, size, "copied by the driver or staged through the host: %s",
                 mo_last_error());
    return status == MO_UNSUPPORTED ? MO_OK : status;
}

void mo_reorder_plan_release(mo_reorder_plan_t *plan) {
    if (!plan)
        return;
    mo_desc_release((mo_desc_t *)plan->job.dst);
    mo_desc_release((mo_desc_t *)plan->job.src);
    for (int i = 0; i < MO_MOST_SCALE_TABLES; i++)
        mo_memory_release(plan->kept.scale_tables[i]);
    mo_drop_plans(&plan->kept);
    free(plan);
}
