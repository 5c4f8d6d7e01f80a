/* The kernels convert between blocks and rows of f32. Any other operand is reordered from or to
 * such rows, a slab at a time, and blocks on a device are copied from or to the host. */
#include "run/slabs.h"

#include "base/fpmode.h"
#include "base/isa.h"
#include "kernels/dispatch.h"

typedef struct {
    const mo_job_t *job;
    mo_place_t places[2];
    const mo_desc_t *blocks; /* the operand whose units are larger */
    bool nontemporal;        /* the destination is best written past the cache */
    mo_workers_t workers;
} run_t;

static void decode_run(uint8_t *dst, const uint8_t *src, ptrdiff_t elements, const void *blocks) {
    const mo_dtype_t dtype = ((const mo_desc_t *)blocks)->shape.dtype;
    mo_kernels()->decode_blocks(dtype, dst, src, elements / (ptrdiff_t)mo_unit_elements(dtype));
}

static void decode_run_nontemporal(uint8_t *dst, const uint8_t *src, ptrdiff_t elements,
                                   const void *blocks) {
    const mo_dtype_t dtype = ((const mo_desc_t *)blocks)->shape.dtype;
    mo_kernels()->decode_blocks_nontemporal(dtype, dst, src,
                                            elements / (ptrdiff_t)mo_unit_elements(dtype));
}

static void encode_run(uint8_t *dst, const uint8_t *src, ptrdiff_t elements, const void *blocks) {
    mo_kernels()->encode_blocks(((const mo_desc_t *)blocks)->shape.dtype, dst, src,
                                elements / MO_SMALL_BLOCK);
}

/* One operand is blocks, and the other is rows of f32 on the host. */
static MO_NOINLINE mo_status_t convert(const run_t *run, mo_part_t dst, mo_part_t src,
                                       const int64_t *dims, mo_worker_t worker) {
    const bool decodes = mo_dtype_is_block(src.desc->shape.dtype);
    mo_part_t *blocks = decodes ? &src : &dst;
    const mo_part_t given = *blocks;
    const bool is_staged = !mo_device_is_host(given.place.device);
    mo_desc_t staged;
    if (is_staged)
        *blocks =
            mo_part_in_buffer(&staged, worker.spare, given.desc->shape.dtype, given.desc, dims);
    if (is_staged && decodes)
        MO_TRY(mo_copy_blocks(src, given, dims, run->workers.stream));
    mo_fpmode_t mode;
    mo_fpmode_enter(&mode);
    const bool nontemporal = decodes && run->nontemporal && dst.desc == run->job->dst;
    mo_visit_runs(dst, src, dims,
                  nontemporal ? decode_run_nontemporal
                  : decodes   ? decode_run
                              : encode_run,
                  given.desc);
    if (nontemporal && mo_kernels()->fence)
        mo_kernels()->fence();
    mo_fpmode_leave(&mode);
    return is_staged && !decodes ? mo_copy_blocks(given, dst, dims, run->workers.stream) : MO_OK;
}

static bool has_rows_of_f32(mo_part_t part) {
    const mo_shape_t *shape = &part.desc->shape;
    return shape->dtype == MO_F32 && mo_device_is_host(part.place.device) && !shape->block_count &&
           shape->strides[shape->rank - 1] == 1;
}

static mo_part_t find_part(const run_t *run, int operand, const mo_slab_t *slab, int64_t *start) {
    const mo_job_t *job = run->job;
    const int64_t *first = job->window ? job->window->starts[operand] : NULL;
    for (int d = 0; d < job->dst->shape.rank; d++)
        start[d] = slab->start[d] + (first ? first[d] : 0);
    return (mo_part_t){operand == MO_DST ? job->dst : job->src, run->places[operand], start};
}

static mo_status_t run_slab(const mo_slab_t *slab, mo_worker_t worker, const void *context) {
    const run_t *run = context;
    const mo_conversion_t *conversion = &run->job->conversion;
    mo_stream_t *stream = run->workers.stream;
    int64_t starts[2][MO_MAX_RANK];
    const mo_part_t dst = find_part(run, MO_DST, slab, starts[MO_DST]),
                    src = find_part(run, MO_SRC, slab, starts[MO_SRC]);
    if (conversion->dst == conversion->src)
        return mo_copy_blocks(dst, src, slab->dims, stream);
    if (has_rows_of_f32(src) || (has_rows_of_f32(dst) && !conversion->saturate))
        return convert(run, dst, src, slab->dims, worker);
    mo_desc_t *desc = (void *)worker.codes; /* that is idle, and staging needs the stack */
    const mo_part_t values =
        mo_part_in_buffer(desc, worker.values, MO_F32, run->blocks, slab->dims);
    const unsigned far = run->workers.far ? MO_COPY_FAR : 0;
    MO_TRY(mo_dtype_is_block(conversion->src) ? convert(run, values, src, slab->dims, worker)
                                              : mo_copy_part(values, src, slab->dims, far, stream));
    return mo_dtype_is_block(conversion->dst)
               ? convert(run, dst, values, slab->dims, worker)
               : mo_copy_part(dst, values, slab->dims,
                              far | (conversion->saturate ? MO_COPY_SATURATING : 0), stream);
}

void mo_grid_of_blocks(mo_grid_t *grid, const mo_desc_t *blocks, const mo_desc_t *other,
                       const int64_t *dims, int64_t capacity) {
    const int last = blocks->shape.rank - 1;
    int64_t unit[MO_MAX_RANK];
    mo_slab_t whole;
    for (int d = 0; d <= last; d++) {
        whole.start[d] = 0;
        whole.dims[d] = dims ? dims[d] : blocks->shape.dims[d];
        unit[d] = d == last ? mo_unit_elements(blocks->shape.dtype) : 1;
    }
    mo_grid_init(grid, &whole, &(mo_grid_limits_t){{blocks, other}, capacity, unit, capacity, 0});
}

/* A region's own start may be an odd nibble, whatever the slabs'. */
static bool can_be_shared(const mo_job_t *job, const mo_grid_t *grid) {
    return job->window ? !mo_dtype_is_packed(job->conversion.dst)
                       : !mo_slabs_may_share_bytes(job->dst, grid->step);
}

mo_status_t mo_run_block_types(const mo_job_t *job, mo_place_t dst, mo_place_t src,
                               mo_stream_t *stream) {
    if (job->dst->element_count == 0)
        return MO_OK;
    const bool by_source =
        mo_unit_elements(job->conversion.src) >= mo_unit_elements(job->conversion.dst);
    run_t run = {job,
                 {dst, src},
                 .blocks = by_source ? job->src : job->dst,
                 mo_job_bytes(job, MO_DST) >= mo_cache_thresholds().nontemporal_from};
    MO_TRY(mo_workers_take(&run.workers,
                           MO_MAX(mo_job_bytes(job, MO_DST), mo_job_bytes(job, MO_SRC)),
                           mo_device_is_host(dst.device) && mo_device_is_host(src.device), stream));
    mo_grid_t grid;
    mo_grid_of_blocks(&grid, run.blocks, by_source ? job->dst : job->src,
                      job->window ? job->window->dims : NULL, run.workers.capacity);
    const mo_status_t status =
        mo_work_on_slabs(&grid, &run.workers, can_be_shared(job, &grid), run_slab, &run);
    mo_workers_return(&run.workers);
    return status;
}
