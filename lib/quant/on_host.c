/* The stages of a quantisation on the host. A bundle is sized to stay in the cache from being
 * measured to being converted. One whose groups are too large for that takes several slabs. */
#include "kernels/dispatch.h"
#include "quant/sequence.h"

enum {
    /* The table must fit a worker's spare bytes, which have room for one group for every so many
       elements of a slab. */
    ELEMENTS_PER_GROUP = MO_TABLE_ARRAYS * sizeof(float) / MO_SPARE_BYTES,
    LEAST_RUN = 128,
    SHORT_ROW = 16,
    CACHED_ROWS = 32,    /* so many rows stay in the second-level cache, whatever their pitch */
    UNBUFFERED_SLABS = 4 /* given scales need no buffer for the values, so their slabs are larger */
};

_Static_assert(MO_FIRST_ARRAY_WORD * sizeof(float) <= MO_CACHE_LINE,
               "the spare line holds the table's head");

typedef struct {
    const mo_quant_job_t *job;
    const mo_grid_t *bundles;
    const mo_place_t *places;
    const mo_workers_t *workers;
    bool shares_slabs; /* the workers share each bundle's slabs, and do not each take whole bundles
                        */
    bool reorders;     /* the codes are reordered in a stage apart from their scaling */
    float tensor_scale;
} run_t;

typedef struct {
    mo_bundle_t bundle;
    const run_t *run;
    const mo_worker_t *owner; /* the worker that has the table */
    mo_grid_t slabs;
    bool reads_in_place; /* the source is used where it lies, and not in a copy as f32 */
} host_bundle_t;

/* Scaling is fastest along rows of groups, and reordering is fastest in the narrow type. Nibbles
 * pair up badly in blocks and in short odd rows. */
static bool is_worth_reordering(const mo_quant_job_t *job) {
    const mo_shape_t *real = &mo_real_desc(job)->shape, *quantized = &mo_quantized_desc(job)->shape;
    const int64_t row = real->rank ? real->dims[real->order[real->rank - 1]] : 0;
    if (mo_dtype_is_packed(quantized->dtype) && (real->block_count || (row % 2 && row < SHORT_ROW)))
        return true;
    return mo_dtype_size(quantized->dtype) == 1 && !real->block_count &&
           (quantized->block_count ||
            memcmp(real->order, quantized->order, (size_t)real->rank * sizeof real->order[0]) != 0);
}

/* The source must be rows of f32. A bundle of many short rows that lie far apart is still copied,
 * because they would crowd each other out of the cache before they are converted. */
static bool can_measure_in_place(mo_part_t src, const mo_grid_t *slabs) {
    const mo_shape_t *shape = &src.desc->shape;
    const int inner = shape->rank ? shape->order[shape->rank - 1] : -1;
    return shape->dtype == MO_F32 && mo_device_is_host(src.place.device) && !shape->block_count &&
           inner >= 0 && shape->strides[inner] == 1 &&
           (slabs->count > 1 || slabs->slab_dims[inner] == shape->dims[inner] ||
            mo_grid_volume(slabs) <= CACHED_ROWS * slabs->slab_dims[inner]);
}

static int64_t slab_capacity(const mo_quant_job_t *job, int64_t capacity) {
    return job->rule == MO_SCALES_GIVEN ? UNBUFFERED_SLABS * capacity : capacity;
}

void mo_plan_bundles_for_host(mo_grid_t *bundles, const mo_quant_job_t *job, int64_t capacity) {
    mo_grid_init(bundles, NULL,
                 &(mo_grid_limits_t){{mo_real_desc(job), mo_quantized_desc(job)},
                                     slab_capacity(job, capacity),
                                     job->group,
                                     capacity / ELEMENTS_PER_GROUP,
                                     LEAST_RUN});
}

static mo_status_t for_each_slab(host_bundle_t *host, bool may_divide, mo_slab_work_t work) {
    return host->run->shares_slabs && may_divide
               ? mo_work_on_slabs(&host->slabs, host->run->workers, true, work, host)
               : mo_work_alone(&host->slabs, *host->owner, work, host);
}

/* Each worker that measures has a table of its own. Its low array follows its high one. */
static int32_t *extremes_of(const host_bundle_t *host, const mo_worker_t *worker) {
    const mo_scale_table_t table = {mo_place_on_host(worker->spare),
                                    .count = host->bundle.table.count};
    return mo_table_array(&table, MO_HIGH_ARRAY).handle;
}

void mo_measure_box(const mo_nest_t *box, mo_extremes_t first) {
    static const mo_nest_loop_t once = {1, {1, 1, 0}};
    mo_extremes_t call = first;
    call.run = box->count > 0 ? box->loops[0] : once;
    call.rows = box->count > 1 ? box->loops[1] : once;
    int64_t at[MO_OPERANDS], turns[MO_MAX_LOOPS];
    memcpy(at, box->at, sizeof at);
    mo_clear_turns(turns, box->count - 2);
    do {
        call.values = first.values + at[MO_SRC] * (int64_t)sizeof(float);
        call.high = first.high + at[MO_SCALE];
        call.low = first.low ? first.low + at[MO_SCALE] : NULL;
        mo_kernels()->find_extremes(&call);
    } while (mo_advance(at, turns, box->loops + 2, box->count - 2));
}

static mo_status_t measure_box(mo_nest_t *box, void *first) {
    mo_measure_box(box, *(const mo_extremes_t *)first);
    return MO_OK;
}

/* Leaves the slab's values in the worker, unless they are measured in place. */
static mo_status_t measure_slab(const mo_slab_t *slab, const mo_worker_t *worker, void *context) {
    const host_bundle_t *host = context;
    const run_t *run = host->run;
    mo_part_t values = mo_bundle_part(&host->bundle, MO_SRC, slab->start);
    if (!host->reads_in_place) {
        const mo_part_t copy =
            mo_part_in_buffer(worker->values_desc, worker->values, MO_F32, values.desc, slab->dims);
        MO_TRY(mo_copy_part(worker, copy, values, slab->dims, run->workers->far));
        values = copy;
    }
    mo_part_job_t part;
    mo_part_job_init(&part, values, values, slab->dims);
    part.job.conversion.scaling = MO_SCALING_QUANTIZE;
    int32_t *high =
        extremes_of(host, worker) + mo_bundle_set_groups(&part.job, &host->bundle, slab);
    return mo_job_visit_boxes(
        &part.job, measure_box,
        &(mo_extremes_t){high,
                         run->job->arithmetic.by_sign ? high + host->bundle.table.count : NULL,
                         (uint8_t *)values.place.handle + mo_job_skipped(&part.job, MO_SRC),
                         .limit = run->job->arithmetic.limit});
}

/* Where the workers share the slabs, the owner is the first, and gathers the others' extremes. */
static mo_status_t measure(mo_bundle_t *bundle) {
    host_bundle_t *host = (host_bundle_t *)bundle;
    const mo_workers_t *workers = host->run->workers;
    const int helpers = host->run->shares_slabs ? workers->count - 1 : 0;
    const int64_t words = (bundle->job->arithmetic.by_sign ? 2 : 1) * bundle->table.count;
    int32_t *all = memset(extremes_of(host, host->owner), 0, (size_t)words * sizeof *all);
    for (int i = 1; i <= helpers; i++) {
        const mo_worker_t helper = mo_worker(workers, i);
        memset(extremes_of(host, &helper), 0, (size_t)words * sizeof *all);
    }
    MO_TRY(for_each_slab(host, true, measure_slab));
    for (int i = 1; i <= helpers; i++) {
        const mo_worker_t helper = mo_worker(workers, i);
        const int32_t *own = extremes_of(host, &helper);
        for (int64_t j = 0; j < words; j++)
            all[j] = MO_MAX(all[j], own[j]);
    }
    return MO_OK;
}

static mo_status_t apply_rule(mo_bundle_t *bundle, int op) {
    mo_apply_rule_on_host(bundle->job, &bundle->table, op);
    return MO_OK;
}

static mo_status_t exchange(mo_bundle_t *bundle, const mo_part_job_t *part, int operand) {
    (void)operand;
    return mo_part_job_run(part, ((host_bundle_t *)bundle)->owner);
}

static MO_NOINLINE mo_status_t scale(const host_bundle_t *host, const mo_worker_t *worker,
                                     mo_part_t dst, mo_part_t src, const mo_slab_t *slab) {
    const run_t *run = host->run;
    const mo_scale_table_t *table = &host->bundle.table;
    mo_part_job_t part;
    mo_part_job_init(&part, dst, src, slab->dims);
    const int64_t first = mo_bundle_set_groups(&part.job, &host->bundle, slab);
    mo_conversion_t *conversion = &part.job.conversion;
    conversion->scaling = run->job->conversion.scaling;
    conversion->saturate = run->job->conversion.saturate;
    conversion->adds_zero = run->job->conversion.adds_zero;
    conversion->scales = (float *)mo_table_array(table, MO_SCALES_ARRAY).handle + first;
    if (table->has_zero_points)
        conversion->zero_points =
            (int32_t *)mo_table_array(table, MO_ZERO_POINTS_ARRAY).handle + first;
    part.job.far = run->workers->far;
    /* Measuring has just brought this slab into the cache, so prefetch the next bundle now. The
     * memory bus would otherwise be idle during the division. */
    if (run->job->rule != MO_SCALES_GIVEN && host->reads_in_place && host->slabs.count == 1)
        part.job.next_slab = (ptrdiff_t)mo_byte_of(
            MO_F32, mo_grid_distance_to_next(run->bundles, slab, src.desc->shape.strides));
    return mo_part_job_run(&part, worker);
}

static mo_status_t convert_slab(const mo_slab_t *slab, const mo_worker_t *worker, void *context) {
    const host_bundle_t *host = context;
    const run_t *run = host->run;
    const mo_quant_job_t *job = run->job;
    const mo_part_t dst = mo_bundle_part(&host->bundle, MO_DST, slab->start);
    mo_part_t src = mo_bundle_part(&host->bundle, MO_SRC, slab->start);
    if (!host->reads_in_place && host->slabs.count == 1) /* measuring has left them in the worker */
        src = mo_part_in_buffer(worker->values_desc, worker->values, MO_F32, src.desc, slab->dims);
    if (!run->reorders)
        return scale(host, worker, dst, src, slab);
    const mo_dtype_t quantized = mo_quantized_type(&job->conversion);
    const bool quantizes = job->conversion.scaling == MO_SCALING_QUANTIZE;
    /* 4-bit codes get a byte each, unless rounding to that wider float first would round twice. */
    const bool widens = mo_dtype_is_packed(quantized) && !(quantizes && quantized == MO_F4_E2M1);
    const mo_part_t codes = mo_part_in_buffer(
        worker->codes_desc, job->rule == MO_SCALES_GIVEN ? (void *)worker->values : worker->codes,
        widens ? mo_holder_of_nibbles(quantized) : quantized, mo_real_desc(job), slab->dims);
    if (quantizes) {
        MO_TRY(scale(host, worker, codes, src, slab));
        return mo_copy_part(worker, dst, codes, slab->dims, run->workers->far);
    }
    MO_TRY(mo_copy_part(worker, codes, src, slab->dims, run->workers->far));
    return scale(host, worker, dst, codes, slab);
}

/* Whether no two slabs write the same byte. On a dim where the bundle starts at an odd index, a
 * length of 1 makes the test assume the worst. */
static bool slabs_write_apart(const host_bundle_t *host) {
    const mo_desc_t *dst = host->run->job->descs[MO_DST];
    int64_t slab_dims[MO_MAX_RANK];
    for (int d = 0; d < dst->shape.rank; d++)
        slab_dims[d] = host->bundle.extent->start[d] % 2 ? 1 : host->slabs.slab_dims[d];
    return !mo_slabs_may_share_bytes(dst, slab_dims);
}

static mo_status_t convert(mo_bundle_t *bundle) {
    host_bundle_t *host = (host_bundle_t *)bundle;
    return for_each_slab(host, host->run->shares_slabs && slabs_write_apart(host), convert_slab);
}

static void start_bundle(host_bundle_t *host, const run_t *run, const int64_t *group,
                         const mo_slab_t *extent, const mo_worker_t *worker) {
    static const mo_quant_stages_t executor = {measure, apply_rule, exchange, convert};
    const mo_quant_job_t *job = run->job;
    host->bundle.stages = &executor;
    host->bundle.job = job;
    host->bundle.places = run->places;
    host->bundle.table.place =
        mo_place_on_host(memcpy(worker->spare, &run->tensor_scale, sizeof(float)));
    mo_bundle_start(&host->bundle, group, extent);
    host->run = run;
    host->owner = worker;
    mo_grid_init(&host->slabs, extent,
                 &(mo_grid_limits_t){{mo_real_desc(job), mo_quantized_desc(job)},
                                     .most_elements = slab_capacity(job, run->workers->capacity)});
    host->reads_in_place =
        job->rule == MO_SCALES_GIVEN ||
        can_measure_in_place(mo_bundle_part(&host->bundle, MO_SRC, NULL), &host->slabs);
}

static mo_status_t run_bundle(const mo_slab_t *extent, const mo_worker_t *worker, void *context) {
    const run_t *run = context;
    host_bundle_t host;
    start_bundle(&host, run, run->job->group, extent, worker);
    return mo_bundle_run(&host.bundle);
}

static MO_NOINLINE mo_status_t get_tensor_scale(run_t *run) {
    const mo_slab_t *whole = &run->bundles->whole;
    const mo_worker_t worker = mo_worker(run->workers, 0);
    host_bundle_t host;
    run->shares_slabs = true;
    start_bundle(&host, run, whole->dims, whole, &worker);
    MO_TRY(mo_bundle_get_tensor_scale(&host.bundle));
    memcpy(&run->tensor_scale, worker.spare, sizeof(float));
    return MO_OK;
}

static bool bundles_keep_apart(const mo_quant_job_t *job, const mo_grid_t *bundles) {
    int64_t groups[MO_MAX_RANK];
    for (int d = 0; d < bundles->shape->rank; d++)
        groups[d] = mo_ceil_div(bundles->slab_dims[d], job->group[d]);
    for (int k = MO_DST; k <= MO_ZERO_POINT; k++)
        if (mo_quant_writes(job, k) &&
            mo_slabs_may_share_bytes(job->descs[k], k == MO_DST ? bundles->slab_dims : groups))
            return false;
    return true;
}

mo_status_t mo_quantize_on_host(const mo_quant_job_t *job, const mo_grid_t *bundles,
                                const mo_place_t places[MO_QUANT_OPERANDS],
                                const mo_workers_t *workers) {
    run_t run = {
        job, bundles, places, workers, .reorders = is_worth_reordering(job), .tensor_scale = 1};
    if (job->descs[MO_TENSOR_SCALE])
        MO_TRY(get_tensor_scale(&run));
    const bool are_few = bundles->count < 2 * (int64_t)workers->count &&
                         mo_grid_volume(bundles) > slab_capacity(job, workers->capacity);
    run.shares_slabs = workers->count > 1 && (are_few || !bundles_keep_apart(job, bundles));
    return mo_work_on_slabs(bundles, workers, !run.shares_slabs, run_bundle, &run);
}
