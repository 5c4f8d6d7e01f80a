/* One planned token into a paged cache, and one row from a quantised table, beside unchecked loops.
 */
#include "bench/bench.h"
#include "bench/loops.h"

/* Each call takes the next of so many slots, so that no offset is the same twice running. */
enum { PAGE = 16, SLOTS_USED = 4, SLOT_STEP = 21, MOST_TIMES = 3 };

typedef struct {
    mo_memory_t *indexed, *row, *indices;
    mo_index_plan_t *plan;
    int64_t *index;
    uint8_t *codes;
    float *scales, *values;
    size_t heads, width; /* A table's row counts as one head. */
} token_t;

static size_t slot_of(long repeat) {
    return (size_t)repeat % SLOTS_USED * SLOT_STEP;
}

/* The element at which a slot's first head starts in a paged cache. */
static size_t paged(const token_t *job, long repeat) {
    return (slot_of(repeat) / PAGE * PAGE * job->heads + slot_of(repeat) % PAGE) * job->width;
}

static size_t groups_of(const token_t *job) {
    return job->heads * job->width / GROUP;
}

CONTENDER(our_store, token_t, *job->index = (int64_t)slot_of(repeat);
          MUST(mo_index_plan_run(job->plan, job->indexed, job->row, job->indices, NULL)))
CONTENDER(our_load, token_t, *job->index = (int64_t)slot_of(repeat);
          MUST(mo_index_plan_run(job->plan, job->row, job->indexed, job->indices, NULL)))
CONTENDER(store_bf16, token_t,
          loop_to_bf16((uint16_t *)(void *)job->codes + paged(job, repeat), job->values, job->heads,
                       job->width, PAGE * job->width))
CONTENDER(store_f8, token_t,
          loop_to_f8(job->codes + paged(job, repeat), job->values, job->heads, job->width,
                     PAGE * job->width))
CONTENDER(store_s8, token_t,
          loop_quantize_heads((int8_t *)job->codes + paged(job, repeat),
                              job->scales + slot_of(repeat) * job->heads, job->values, job->heads,
                              job->width, PAGE * job->width))
CONTENDER(store_q8_0, token_t,
          loop_encode_q8_0(job->codes + slot_of(repeat) * groups_of(job) * Q8_0_BYTES, job->values,
                           groups_of(job)))
CONTENDER(load_q8_0, token_t,
          loop_decode_q8_0(job->values, job->codes + slot_of(repeat) * groups_of(job) * Q8_0_BYTES,
                           groups_of(job)))
CONTENDER(load_s8, token_t,
          loop_dequantize_s8(job->values, (int8_t *)job->codes + slot_of(repeat) * job->width,
                             job->scales + slot_of(repeat) * groups_of(job), groups_of(job)))
CONTENDER(load_s4, token_t,
          loop_dequantize_s4(job->values, job->codes + slot_of(repeat) * job->width / 2,
                             job->scales + slot_of(repeat) * groups_of(job), groups_of(job)))

typedef struct {
    const char *indexed;
    int64_t group; /* along the last dim, or 0 for no scales */
    contender_t ours, theirs;
} case_t;

static const case_t cases[] = {{"bf16:4096x8x128:AbC16a128c", 0, our_store, store_bf16},
                               {"bf16:4096x12x64:AbC16a64c", 0, our_store, store_bf16},
                               {"f8_e4m3:4096x8x128:AbC16a128c", 0, our_store, store_f8},
                               {"s8:4096x8x128:AbC16a128c", 128, our_store, store_s8},
                               {"s8:4096x12x64:AbC16a64c", 64, our_store, store_s8},
                               {"q8_0:4096x8x128", 0, our_store, store_q8_0},
                               {"q8_0:5000x1x1024", 0, our_load, load_q8_0},
                               {"q8_0:5000x1x576", 0, our_load, load_q8_0},
                               {"s8:5000x1x1024", GROUP, our_load, load_s8},
                               {"s4:5000x1x1024", GROUP, our_load, load_s4}};

static token_t prepare(const case_t *chosen) {
    mo_desc_t *desc = must_parse(chosen->indexed);
    const int64_t *dims = mo_desc_dims(desc);
    token_t job = {.indices = create_flat(MO_S64, 1), .heads = (size_t)dims[1], (size_t)dims[2]};
    mo_quant_t quant = {.struct_size = sizeof quant};
    MUST(chosen->group ? mo_memory_create_scaled(
                             &job.indexed, desc,
                             &(mo_scheme_t){sizeof(mo_scheme_t), 0, MO_SCALES_ABSMAX,
                                            (int64_t[]){1, 1, chosen->group}, .scale_type = MO_F32},
                             NULL, MO_ZERO_DATA)
                       : mo_memory_create(&job.indexed, desc, NULL, MO_ZERO_DATA));
    MUST(chosen->group ? mo_memory_get_quant(job.indexed, &quant) : MO_OK);
    MUST(mo_memory_create_from_text(&job.row, "f32", 3, (int64_t[]){1, dims[1], dims[2]}, NULL, 0));
    job.index = mo_memory_get_data_handle(job.indices);
    job.codes = mo_memory_get_data_handle(job.indexed);
    job.scales = mo_memory_get_data_handle(quant.scales);
    job.values = mo_memory_get_data_handle(job.row);
    fill_with_values((uint8_t *)job.values, mo_desc_size(mo_memory_desc(job.row)), MO_F32);
    for (long repeat = 0; repeat < SLOTS_USED; repeat++) {
        *job.index = (int64_t)slot_of(repeat);
        MUST(mo_scatter(job.indexed, job.row, 0, job.indices, 0, NULL));
    }
    MUST(chosen->ours == our_store
             ? mo_scatter_plan_create(&job.plan, job.indexed, job.row, 0,
                                      MO_SATURATE * (chosen->theirs == store_f8))
             : mo_gather_plan_create(&job.plan, job.row, job.indexed, 0, 0));
    mo_desc_release(desc);
    return job;
}

void bench_tokens(int argc, char **argv) {
    (void)argc;
    (void)argv;
    printf("\none planned token, in ns\n%-52s %7s %7s\n", "", "ours", "a loop");
    for (const case_t *chosen = cases; chosen < cases + COUNT(cases); chosen++) {
        token_t job = prepare(chosen);
        double ns[2];
        race(&job, 2, (contender_t[]){chosen->ours, chosen->theirs}, ns);
        printf("%-4s %-38s %-8s %7.0f %7.0f", chosen->ours == our_store ? "into" : "from",
               chosen->indexed, chosen->group ? "scaled" : "", ns[0], ns[1]);
        at_most("times", ns[0] / ns[1], MOST_TIMES);
        mo_index_plan_release(job.plan);
        mo_memory_release(job.indexed);
        mo_memory_release(job.row);
        mo_memory_release(job.indices);
    }
}
