#include "quant/sequence.h"

void mo_bundle_start(mo_bundle_t *bundle, const int64_t *group, const mo_slab_t *extent) {
    const mo_shape_t *shape = &mo_real_desc(bundle->job)->shape;
    bundle->group = group;
    bundle->extent = extent;
    bundle->table.has_zero_points = mo_quant_has_zero_points(bundle->job);
    bundle->table.count = 1;
    for (int i = shape->rank - 1; i >= 0; i--) {
        const int d = shape->order[i];
        bundle->groups.start[d] = extent->start[d] / group[d];
        bundle->groups.dims[d] = mo_ceil_div(extent->dims[d], group[d]);
        bundle->strides[d] = bundle->table.count;
        bundle->table.count *= bundle->groups.dims[d];
    }
}

int64_t mo_bundle_set_groups(mo_job_t *job, const mo_bundle_t *bundle, const mo_slab_t *slab) {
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

enum { LOAD, STORE };

/* Copies between the table and the scales, the zero points or the tensor scale. */
static MO_NOINLINE mo_status_t exchange(mo_bundle_t *bundle, int operand, int direction) {
    const mo_desc_t *desc = bundle->job->descs[operand];
    const bool is_tensor_scale = operand == MO_TENSOR_SCALE;
    const int64_t *dims = is_tensor_scale ? desc->shape.dims : bundle->groups.dims;
    const mo_part_t theirs =
        mo_bundle_part(bundle, operand, is_tensor_scale ? NULL : bundle->groups.start);
    mo_desc_t dense;
    mo_part_t ours = mo_part_in_buffer(&dense, NULL, operand == MO_ZERO_POINT ? MO_S32 : MO_F32,
                                       is_tensor_scale ? desc : mo_real_desc(bundle->job), dims);
    ours.place = bundle->table.place;
    if (!is_tensor_scale)
        ours.place = mo_table_array(&bundle->table,
                                    operand == MO_SCALE ? MO_SCALES_ARRAY : MO_ZERO_POINTS_ARRAY);
    mo_part_job_t part;
    mo_part_job_init(&part, direction == STORE ? theirs : ours, direction == STORE ? ours : theirs,
                     dims);
    part.job.conversion.saturate = direction == STORE;
    return bundle->stages->exchange(bundle, &part, operand);
}

static mo_status_t compute_and_store(mo_bundle_t *bundle, int op, int operand) {
    MO_TRY(bundle->stages->measure(bundle));
    MO_TRY(bundle->stages->apply_rule(bundle, op));
    return exchange(bundle, operand, STORE);
}

mo_status_t mo_bundle_get_tensor_scale(mo_bundle_t *bundle) {
    return mo_quant_writes(bundle->job, MO_TENSOR_SCALE)
               ? compute_and_store(bundle, MO_OP_TENSOR_SCALE, MO_TENSOR_SCALE)
               : exchange(bundle, MO_TENSOR_SCALE, LOAD);
}

/* Computed scales that storing rounds are loaded again, so that the elements are scaled by what was
 * kept. */
mo_status_t mo_bundle_run(mo_bundle_t *bundle) {
    const mo_quant_job_t *job = bundle->job;
    if (mo_quant_reads_zero_points(job))
        MO_TRY(exchange(bundle, MO_ZERO_POINT, LOAD));
    if (mo_quant_writes(job, MO_SCALE))
        MO_TRY(compute_and_store(bundle, MO_OP_SCALES, MO_SCALE));
    if (!mo_quant_writes(job, MO_SCALE) || job->descs[MO_SCALE]->shape.dtype != MO_F32)
        MO_TRY(exchange(bundle, MO_SCALE, LOAD));
    if (job->descs[MO_TENSOR_SCALE] || job->rule > MO_SCALES_ABSMAX)
        MO_TRY(bundle->stages->apply_rule(bundle, MO_OP_FINISH));
    if (mo_quant_writes(job, MO_ZERO_POINT))
        MO_TRY(exchange(bundle, MO_ZERO_POINT, STORE));
    return bundle->stages->convert(bundle);
}
