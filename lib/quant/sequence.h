/* The stages of a quantisation, which are the same on the host and on a device.
 *
 * The tensor is cut into bundles, which are ranges of whole groups. A bundle's scales and zero
 * points are first computed or loaded into a table, and then its elements are converted. */
#ifndef MO_QUANT_SEQUENCE_H
#define MO_QUANT_SEQUENCE_H

#include "kernels/extremes.h"
#include "quant/quant_job.h"
#include "run/slabs.h"

typedef struct mo_bundle mo_bundle_t;

/* How the host, or a device, does each kind of stage. */
typedef struct {
    /* Sets the extremes in the table to those of the source's groups. */
    mo_status_t (*measure)(mo_bundle_t *bundle);
    /* Does MO_OP_SCALES, MO_OP_FINISH or MO_OP_TENSOR_SCALE on the table. */
    mo_status_t (*apply_rule)(mo_bundle_t *bundle, int op);
    /* Runs a job between the table and an operand. */
    mo_status_t (*exchange)(mo_bundle_t *bundle, const mo_part_job_t *part, int operand);
    /* Converts the bundle's elements, with the table's scales. */
    mo_status_t (*convert)(mo_bundle_t *bundle);
} mo_quant_stages_t;

/* An executor keeps its own state in a struct that starts with this one. */
struct mo_bundle {
    const mo_quant_stages_t *stages;
    const mo_quant_job_t *job;
    const mo_place_t *places; /* by operand */
    mo_scale_table_t table;   /* the executor sets its place */
    /* mo_bundle_start sets the rest. */
    const int64_t *group;
    const mo_slab_t *extent;      /* in the tensor's indices */
    mo_slab_t groups;             /* in the scales' indices */
    int64_t strides[MO_MAX_RANK]; /* of the table's arrays, which are in the real tensor's order */
};

static inline mo_part_t mo_bundle_part(const mo_bundle_t *bundle, int operand,
                                       const int64_t *start) {
    return (mo_part_t){bundle->job->descs[operand], bundle->places[operand], start};
}

static inline void mo_list_places(mo_place_t places[MO_QUANT_OPERANDS],
                                  mo_memory_t *const objects[]) {
    for (int k = 0; k < MO_QUANT_OPERANDS; k++)
        places[k] = objects[k] ? objects[k]->binding.place : mo_place_on_host(NULL);
}

/* `group` is the job's own or, for the tensor scale, the whole extent. */
void mo_bundle_start(mo_bundle_t *bundle, const int64_t *group, const mo_slab_t *extent);

/* Gives a job on a slab of the bundle its groups. Returns the slab's first index in the table. */
int64_t mo_bundle_set_groups(mo_job_t *job, const mo_bundle_t *bundle, const mo_slab_t *slab);

/* Computes or loads the tensor scale, into the table's first word. The bundle is the whole tensor
 * as one group. */
mo_status_t mo_bundle_get_tensor_scale(mo_bundle_t *bundle);

mo_status_t mo_bundle_run(mo_bundle_t *bundle);

/* The executors on the host and on a device. The tensor is not empty. */

void mo_plan_bundles_for_host(mo_grid_t *bundles, const mo_quant_job_t *job, int64_t capacity);

/* Raises the extremes for a box's values. `first` is for offsets of 0. */
void mo_measure_box(const mo_nest_t *box, mo_extremes_t first);

/* It does not pad. */
mo_status_t mo_quantize_on_host(const mo_quant_job_t *job, const mo_grid_t *bundles,
                                const mo_place_t places[MO_QUANT_OPERANDS],
                                const mo_workers_t *workers);

/* The device that has both tensors and a kernel, if the other objects are there too or on the host.
 * Otherwise NULL. */
mo_device_t *mo_device_to_quantize_on(mo_memory_t *const objects[MO_QUANT_OPERANDS]);

/* It pads, and the stream holds all of the objects. MO_UNSUPPORTED if the host must do it after
 * all.
 */
mo_status_t mo_quantize_on_device(const mo_quant_job_t *job,
                                  mo_memory_t *const objects[MO_QUANT_OPERANDS],
                                  mo_stream_t *stream);

/* Compiles what that would launch on aligned buffers of the device. */
mo_status_t mo_build_quantization(const mo_quant_job_t *job, mo_device_t *device);

/* Has the kernel scale `part`, which is the job of `work`, with the scales where they lie.
 * MO_UNSUPPORTED if it cannot. */
mo_status_t mo_give_scales_to_kernel(mo_kernel_job_t *work, mo_job_t *part,
                                     const mo_quant_job_t *job,
                                     const mo_place_t places[MO_QUANT_OPERANDS]);

/* What the device's kernel does for `op`, on a table in host memory. The second is for a caller
 * that has entered the default floating-point mode. */
void mo_apply_rule_on_host(const mo_quant_job_t *job, const mo_scale_table_t *table, int op);
void mo_apply_rule_in_default_mode(const mo_quant_job_t *job, const mo_scale_table_t *table,
                                   int op);

#endif
