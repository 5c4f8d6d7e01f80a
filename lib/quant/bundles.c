#include "quant/bundles.h"

#include "base/fpmode.h"
#include "kernels/chain.h"
#include "kernels/dispatch.h"
#include "plan/job.h"
#include "quant/rules.h"
#include "run/slabs.h"
enum {
    FACTOR_ARRAYS = 4,
    ELEMENTS_PER_GROUP =
        FACTOR_ARRAYS * sizeof(float) / MO_SPARE_BYTES, /* in a worker's capacity */
    LEAST_RUN = 128,
    SHORT_ROW = 16,
    CACHED_ROWS = 32,    /* that stay in the second-level cache, whatever their pitch */
    UNBUFFERED_SLABS = 4 /* given scales need no buffer for the values, so their slabs are larger */
};

typedef struct {
    const mo_quant_job_t *job;
    const mo_grid_t *bundles;
    mo_memory_t *const *objects;
    const mo_workers_t *workers;
    bool shares_slabs; /* the workers share each bundle, and do not each take their own */
    bool reorders;     /* the quantised side is reordered apart from its scaling */
    float tensor_scale;
} run_t;

typedef struct {
    const run_t *run;
    const int64_t *group;
    const mo_slab_t *extent;
    mo_slab_t of_factors; /* in the scales' indices */
    mo_grid_t slabs;
    bool in_place;                /* the source is measured where it lies, and not in a copy */
    int64_t strides[MO_MAX_RANK]; /* of the factors, which are dense in the real side's order */
    mo_worker_t owner;
    mo_factors_of_slab_t factors; /* the owner's */
} bundle_t;

static const mo_desc_t *real_side(const mo_quant_job_t *job) {
    return job->descs[job->conversion.scaling == MO_SCALING_QUANTIZE ? MO_SRC : MO_DST];
}

static const mo_desc_t *quantized_side(const mo_quant_job_t *job) {
    return job->descs[job->conversion.scaling == MO_SCALING_QUANTIZE ? MO_DST : MO_SRC];
}

/* Scaling is fastest along rows of groups, and reordering on the narrow side. Nibbles pair up
 * badly in blocks and in short odd rows. */
static bool is_worth_reordering(const mo_quant_job_t *job) {
    const mo_shape_t *real = &real_side(job)->shape, *quantized = &quantized_side(job)->shape;
    const int64_t row = real->rank ? real->dims[real->order[real->rank - 1]] : 0;
    if (mo_dtype_is_packed(quantized->dtype) && (real->block_count || (row % 2 && row < SHORT_ROW)))
        return true;
    return mo_dtype_size(quantized->dtype) == 1 && !real->block_count &&
           (quantized->block_count ||
            memcmp(real->order, quantized->order, (size_t)real->rank * sizeof real->order[0]) != 0);
}

static bool can_measure_in_place(const bundle_t *bundle) {
    const mo_memory_t *src = bundle->run->objects[MO_SRC];
    const mo_shape_t *shape = &src->desc->shape;
    const int inner = shape->rank ? shape->order[shape->rank - 1] : -1;
    return shape->dtype == MO_F32 && mo_device_is_host(src->binding.place.device) &&
           !shape->block_count && inner >= 0 && shape->strides[inner] == 1 &&
           (bundle->slabs.count > 1 || bundle->slabs.step[inner] == shape->dims[inner] ||
            mo_grid_volume(&bundle->slabs) <= CACHED_ROWS * bundle->slabs.step[inner]);
}

static int64_t slab_capacity(const mo_quant_job_t *job, int64_t capacity) {
    return job->rule == MO_SCALES_GIVEN ? UNBUFFERED_SLABS * capacity : capacity;
}

void mo_plan_bundles(mo_grid_t *bundles, const mo_quant_job_t *job, int64_t capacity) {
    mo_grid_init(bundles, NULL,
                 &(mo_grid_limits_t){{real_side(job), quantized_side(job)},
                                     slab_capacity(job, capacity),
                                     job->group,
                                     capacity / ELEMENTS_PER_GROUP,
                                     LEAST_RUN});
}

static mo_factors_of_slab_t factors_in(const bundle_t *bundle, mo_worker_t worker, int64_t count) {
    int32_t *words = (void *)worker.spare;
    const bool by_sign = bundle->run->job->rule == MO_SCALES_MINMAX;
    return (mo_factors_of_slab_t){(void *)worker.spare,
                                  words + count,
                                  words + 2 * count,
                                  by_sign ? words + 3 * count : NULL,
                                  count,
                                  bundle->run->tensor_scale};
}

static void start_bundle(bundle_t *bundle, const run_t *run, const int64_t *group,
                         const mo_slab_t *extent, mo_worker_t worker) {
    const mo_quant_job_t *job = run->job;
    const mo_shape_t *shape = &real_side(job)->shape;
    const int64_t capacity = slab_capacity(job, run->workers->capacity);
    bundle->run = run;
    bundle->group = group;
    bundle->extent = extent;
    bundle->owner = worker;
    int64_t count = 1;
    for (int i = shape->rank - 1; i >= 0; i--) {
        const int d = shape->order[i];
        bundle->of_factors.start[d] = extent->start[d] / group[d];
        bundle->of_factors.dims[d] = mo_ceil_div(extent->dims[d], group[d]);
        bundle->strides[d] = count;
        count *= bundle->of_factors.dims[d];
    }
    bundle->factors = factors_in(bundle, worker, count);
    mo_grid_init(
        &bundle->slabs, extent,
        &(mo_grid_limits_t){{real_side(job), quantized_side(job)}, capacity, NULL, capacity, 0});
    bundle->in_place = job->rule == MO_SCALES_GIVEN || can_measure_in_place(bundle);
}

static mo_status_t for_each_slab(const bundle_t *bundle, bool may_share, mo_slab_work_t work) {
    return bundle->run->shares_slabs && may_share
               ? mo_work_on_slabs(&bundle->slabs, bundle->run->workers, true, work, (void *)bundle)
               : mo_work_alone(&bundle->slabs, bundle->owner, work, (void *)bundle);
}

/* Gives a job on a slab its groups, and returns the index of its first factor. */
static int64_t set_groups(mo_job_t *job, const bundle_t *bundle, const mo_slab_t *slab) {
    int64_t first = 0;
    for (int d = 0; d < job->src->shape.rank; d++) {
        const int64_t into = slab->start[d] - bundle->extent->start[d], size = bundle->group[d];
        const bool has_several = into % size + slab->dims[d] > size;
        job->groups.size[d] = has_several ? size : 1;
        job->groups.stride[d] = has_several ? bundle->strides[d] : 0;
        job->groups.first[d] = has_several ? into % size : 0;
        first += into / size * bundle->strides[d];
    }
    return first;
}

static unsigned far_flag(const run_t *run) {
    return run->workers->far;
}

static mo_status_t measure_box(mo_nest_t *box, void *context) {
    const mo_extremes_t *first = context;
    mo_extremes_t call = *first;
    call.run = mo_nest_take(box, 0);
    call.rows = mo_nest_take(box, 0);
    int64_t turns[MO_MAX_LOOPS] = {0};
    do {
        call.values = first->values + box->at[MO_SRC] * (int64_t)sizeof(float);
        call.high = first->high + box->at[MO_SCALE];
        call.low = first->low ? first->low + box->at[MO_SCALE] : NULL;
        mo_kernels()->find_extremes(&call);
    } while (mo_advance(box->at, turns, box->loops, box->count));
    return MO_OK;
}

/* It leaves the slab's values in the worker, unless they are measured in place. */
static mo_status_t measure_slab(const mo_slab_t *slab, const mo_worker_t *given, void *context) {
    const mo_worker_t worker = *given;
    const bundle_t *bundle = context;
    const run_t *run = bundle->run;
    mo_part_t values = mo_part_of(run->objects[MO_SRC], slab->start);
    mo_desc_t desc;
    if (!bundle->in_place) {
        const mo_part_t copy =
            mo_part_in_buffer(&desc, worker.values, MO_F32, values.desc, slab->dims);
        MO_TRY(mo_copy_part(given, copy, values, slab->dims, far_flag(run)));
        values = copy;
    }
    mo_part_job_t part;
    mo_part_job_init(&part, values, values, slab->dims);
    part.job.conversion.scaling = MO_SCALING_QUANTIZE;
    const int64_t first = set_groups(&part.job, bundle, slab);
    const mo_factors_of_slab_t own = factors_in(bundle, worker, bundle->factors.count);
    mo_job_visit_boxes(
        &part.job, measure_box,
        &(mo_extremes_t){own.high + first, own.low ? own.low + first : NULL,
                         (uint8_t *)values.place.handle + mo_job_skipped(&part.job, MO_SRC),
                         .limit = mo_rule_limit(run->job->rule)});
    return MO_OK;
}

/* Each worker that takes part keeps extremes of its own, and the owner then gathers them. */
static mo_status_t measure(const bundle_t *bundle) {
    const mo_workers_t *workers = bundle->run->workers;
    const int helpers = bundle->run->shares_slabs ? workers->count - 1 : 0;
    const int64_t count = bundle->factors.count, words = bundle->factors.low ? 2 * count : count;
    int32_t *all = memset(bundle->factors.high, 0, (size_t)words * sizeof *all);
    for (int i = 1; i <= helpers; i++)
        memset(factors_in(bundle, mo_worker(workers, i), count).high, 0,
               (size_t)words * sizeof *all);
    MO_TRY(for_each_slab(bundle, true, measure_slab));
    for (int i = 1; i <= helpers; i++) {
        const int32_t *own = factors_in(bundle, mo_worker(workers, i), count).high;
        for (int64_t j = 0; j < words; j++)
            all[j] = MO_MAX(all[j], own[j]);
    }
    return MO_OK;
}

/* Between the scales or the zero points and the bundle's own. */
static MO_NOINLINE mo_status_t exchange(const bundle_t *bundle, int operand, bool stores) {
    const run_t *run = bundle->run;
    const mo_slab_t *slab = &bundle->of_factors;
    mo_desc_t desc;
    const mo_part_t there = mo_part_of(run->objects[operand], slab->start),
                    here = mo_part_in_buffer(&desc,
                                             operand == MO_SCALE ? (void *)bundle->factors.scales
                                                                 : bundle->factors.zero_points,
                                             operand == MO_SCALE ? MO_F32 : MO_S32,
                                             real_side(run->job), slab->dims);
    return mo_copy_part(&bundle->owner, stores ? there : here, stores ? here : there, slab->dims,
                        stores ? MO_COPY_SATURATING : 0);
}

static void compute(void (*step)(const mo_quant_job_t *, const mo_factors_of_slab_t *),
                    const bundle_t *bundle) {
    mo_fpmode_t mode;
    mo_fpmode_enter(&mode);
    step(bundle->run->job, &bundle->factors);
    mo_fpmode_leave(&mode);
}

static mo_status_t get_factors(const bundle_t *bundle) {
    const mo_quant_job_t *job = bundle->run->job;
    if (mo_quant_reads_zero_points(job))
        MO_TRY(exchange(bundle, MO_ZERO_POINT, false));
    if (mo_quant_writes(job, MO_SCALE)) {
        MO_TRY(measure(bundle));
        compute(mo_compute_scales, bundle);
        MO_TRY(exchange(bundle, MO_SCALE, true));
    }
    MO_TRY(exchange(bundle, MO_SCALE, false));
    compute(mo_finish_scales, bundle);
    return mo_quant_writes(job, MO_ZERO_POINT) ? exchange(bundle, MO_ZERO_POINT, true) : MO_OK;
}

static MO_NOINLINE mo_status_t scale(const bundle_t *bundle, const mo_worker_t *worker,
                                     mo_part_t dst, mo_part_t src, const mo_slab_t *slab) {
    const run_t *run = bundle->run;
    mo_part_job_t part;
    mo_part_job_init(&part, dst, src, slab->dims);
    const int64_t first = set_groups(&part.job, bundle, slab);
    mo_conversion_t *conversion = &part.job.conversion;
    conversion->scaling = run->job->conversion.scaling;
    conversion->saturate = run->job->conversion.saturate;
    conversion->adds_zero = run->job->conversion.adds_zero;
    conversion->scales = bundle->factors.scales + first;
    conversion->zero_points =
        mo_quant_has_zero_points(run->job) ? bundle->factors.zero_points + first : NULL;
    part.job.far = run->workers->far;
    /* Memory would be idle while it divides. */
    if (run->job->rule != MO_SCALES_GIVEN && bundle->in_place && bundle->slabs.count == 1)
        part.job.next_part = (ptrdiff_t)mo_byte_of(
            MO_F32, mo_grid_distance_to_next(run->bundles, slab, src.desc->shape.strides));
    return mo_part_job_run(&part, worker);
}

static mo_status_t convert_slab(const mo_slab_t *slab, const mo_worker_t *given, void *context) {
    const mo_worker_t worker = *given;
    const bundle_t *bundle = context;
    const run_t *run = bundle->run;
    const mo_quant_job_t *job = run->job;
    const mo_part_t dst = mo_part_of(run->objects[MO_DST], slab->start);
    mo_part_t src = mo_part_of(run->objects[MO_SRC], slab->start);
    mo_desc_t of_values, of_codes;
    if (!bundle->in_place && bundle->slabs.count == 1)
        src = mo_part_in_buffer(&of_values, worker.values, MO_F32, src.desc, slab->dims);
    if (!run->reorders)
        return scale(bundle, given, dst, src, slab);
    const mo_dtype_t quantized = mo_quantized_type(&job->conversion);
    const bool quantizes = job->conversion.scaling == MO_SCALING_QUANTIZE;
    /* Rounding to f4 by way of a wider float would round twice. */
    const bool widens = mo_dtype_is_packed(quantized) && !(quantizes && quantized == MO_F4_E2M1);
    const mo_part_t codes = mo_part_in_buffer(
        &of_codes, job->rule == MO_SCALES_GIVEN ? (void *)worker.values : worker.codes,
        widens ? mo_holder_of_nibbles(quantized) : quantized, real_side(job), slab->dims);
    if (quantizes) {
        MO_TRY(scale(bundle, given, codes, src, slab));
        return mo_copy_part(given, dst, codes, slab->dims, far_flag(run));
    }
    MO_TRY(mo_copy_part(given, codes, src, slab->dims, far_flag(run)));
    return scale(bundle, given, dst, codes, slab);
}

/* A slab's start is a sum of the two steps, so it is odd only if one of them is. */
static bool slabs_keep_apart(const bundle_t *bundle) {
    const mo_desc_t *dst = bundle->run->job->descs[MO_DST];
    int64_t step[MO_MAX_RANK];
    for (int d = 0; d < dst->shape.rank; d++)
        step[d] = bundle->extent->start[d] % 2 ? 1 : bundle->slabs.step[d];
    return !mo_slabs_may_share_bytes(dst, step);
}

static mo_status_t run_bundle(const mo_slab_t *extent, const mo_worker_t *given, void *context) {
    const mo_worker_t worker = *given;
    const run_t *run = context;
    bundle_t bundle;
    start_bundle(&bundle, run, run->job->group, extent, worker);
    MO_TRY(get_factors(&bundle));
    return for_each_slab(&bundle, run->shares_slabs && slabs_keep_apart(&bundle), convert_slab);
}

/* The whole tensor is measured as one group. */
static MO_NOINLINE mo_status_t compute_tensor_scale(run_t *run, const mo_slab_t *whole) {
    bundle_t bundle;
    run->shares_slabs = true;
    start_bundle(&bundle, run, whole->dims, whole, mo_worker(run->workers, 0));
    MO_TRY(measure(&bundle));
    mo_fpmode_t mode;
    mo_fpmode_enter(&mode);
    run->tensor_scale = mo_compute_tensor_scale(run->job, *bundle.factors.high);
    mo_fpmode_leave(&mode);
    return MO_OK;
}

static mo_status_t get_tensor_scale(run_t *run, const mo_slab_t *whole) {
    static const int64_t origin[MO_MAX_RANK];
    mo_memory_t *object = run->objects[MO_TENSOR_SCALE];
    if (!mo_quant_writes(run->job, MO_TENSOR_SCALE))
        return mo_memory_get_element(object, origin, MO_F32, &run->tensor_scale);
    MO_TRY(compute_tensor_scale(run, whole));
    return mo_memory_set_element(object, origin, MO_F32, &run->tensor_scale);
}

static bool bundles_keep_apart(const mo_quant_job_t *job, const mo_grid_t *bundles) {
    int64_t groups[MO_MAX_RANK];
    for (int d = 0; d < bundles->shape->rank; d++)
        groups[d] = mo_ceil_div(bundles->step[d], job->group[d]);
    for (int k = MO_DST; k <= MO_ZERO_POINT; k++)
        if (mo_quant_writes(job, k) &&
            mo_slabs_may_share_bytes(job->descs[k], k == MO_DST ? bundles->step : groups))
            return false;
    return true;
}

mo_status_t mo_run_bundles(const mo_quant_job_t *job, const mo_grid_t *bundles,
                           mo_memory_t *const objects[MO_QUANT_OPERANDS],
                           const mo_workers_t *workers) {
    run_t run = {
        job, bundles, objects, workers, .reorders = is_worth_reordering(job), .tensor_scale = 1};
    if (objects[MO_TENSOR_SCALE])
        MO_TRY(get_tensor_scale(&run, &bundles->whole));
    const bool are_few = bundles->count < 2 * (int64_t)workers->count &&
                         mo_grid_volume(bundles) > slab_capacity(job, workers->capacity);
    run.shares_slabs = workers->count > 1 && (are_few || !bundles_keep_apart(job, bundles));
    return mo_work_on_slabs(bundles, workers, !run.shares_slabs, run_bundle, &run);
}
