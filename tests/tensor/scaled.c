/* Random copies between scaled, block and plain objects. The right values come from mo_quantize and
 * mo_dequantize on whole tensors, which tests/quant holds to the oracle. */
#include "support/devices.h"
#include "support/oracle.h"

#include <math.h>

enum { RANK = 3, MOST_ROWS = 12, MOST = MOST_ROWS * MOST_ROWS * 64 };

typedef struct {
    mo_dtype_t codes;
    mo_scale_rule_t rule;
    mo_dtype_t scales, zero_points; /* A type without scales is plain, or a block type. */
} kind_t;

static const kind_t kinds[] = {{MO_F32, 0, 0, 0},
                               {MO_BF16, 0, 0, 0},
                               {MO_Q8_0, 0, 0, 0},
                               {MO_S8, MO_SCALES_ABSMAX, MO_F32, 0},
                               {MO_S4, MO_SCALES_FULL_RANGE, MO_F16, 0},
                               {MO_U4, MO_SCALES_MINMAX, MO_BF16, MO_U4},
                               {MO_F8_E4M3, MO_SCALES_GIVEN, MO_F32, 0},
                               {MO_S8, MO_SCALES_GIVEN, MO_F16, MO_S8},
                               {MO_F4_E2M1, MO_SCALES_MX, MO_E8M0, 0},
                               {MO_F4_E2M1, MO_SCALES_NVFP4, MO_F8_E4M3, 0}};

typedef struct {
    const kind_t *kind;
    int64_t dims[RANK], group[RANK];
    mo_memory_t *object;
    float values[MOST];
} tensor_t;

static int64_t count_of(const int64_t *dims) {
    return dims[0] * dims[1] * dims[2];
}

static int64_t offset_of(const int64_t *dims, const int64_t *index) {
    return (index[0] * dims[1] + index[1]) * dims[2] + index[2];
}

static mo_memory_t *wrap_values(const int64_t *dims, float *values) {
    mo_memory_t *memory = NULL;
    OK(mo_memory_wrap_from_text(&memory, "f32", RANK, dims, NULL,
                                BORROWED(values, MOST * sizeof *values), 0));
    return memory;
}

/* Stores `values` first if `writes` is set, and then loads them, by the calls that take separate
 * components. */
static void exchange_values(mo_memory_t *object, float *values, bool writes, unsigned flags) {
    mo_memory_t *plain = wrap_values(mo_desc_dims(mo_memory_desc(object)), values), *codes = NULL;
    if (mo_memory_is_scaled(object)) {
        mo_quant_t quant = quant_of(object);
        quant.flags |= flags;
        OK(mo_memory_view_codes(&codes, object));
        OK(writes ? mo_quantize(codes, plain, &quant, NULL) : MO_OK);
        OK(mo_dequantize(plain, codes, &quant, NULL));
    } else {
        OK(writes ? mo_reorder(object, plain, NULL, NULL) : MO_OK);
        OK(mo_reorder(plain, object, NULL, NULL));
    }
    RELEASE(plain, codes);
}

static mo_memory_t *create_component(random_t *random, mo_dtype_t dtype, const int64_t *dims,
                                     mo_device_t *device) {
    mo_memory_t *memory = NULL;
    if (oracle_type(dtype) && one_in(random, 2))
        return create_on(device, oracle_random(random, oracle_type(dtype), RANK, dims).text, 0);
    OK(mo_memory_create_from_text(&memory, mo_dtype_name(dtype), RANK, dims, device, 0));
    return memory;
}

static void randomize(random_t *random, mo_memory_t *memory, int low, int high, float step) {
    static float values[MOST];
    for (int64_t i = 0; i < mo_desc_element_count(mo_memory_desc(memory)); i++)
        values[i] = (float)random_in(random, low, high) * step;
    exchange_values(memory, values, true, 0);
}

/* The kind, the dims and the group have been chosen. */
static void create_tensor(random_t *random, tensor_t *tensor, mo_device_t *device) {
    const kind_t *kind = tensor->kind;
    int64_t groups[RANK];
    for (int d = 0; d < RANK; d++)
        groups[d] = (tensor->dims[d] - 1) / tensor->group[d] + 1;
    mo_memory_t *codes = tensor->object =
        create_component(random, kind->codes, tensor->dims, device);
    if (kind->scales) {
        mo_quant_t quant = {sizeof quant, MO_SATURATE, kind->rule, tensor->group,
                            .scales = create_component(random, kind->scales, groups, device)};
        randomize(random, quant.scales, 1, 8, 0.125F);
        if (kind->zero_points)
            randomize(random,
                      quant.zero_points =
                          create_component(random, kind->zero_points, groups, device),
                      0, 7, 1);
        if (kind->rule == MO_SCALES_NVFP4)
            quant.tensor_scale =
                create_on(device, one_in(random, 2) ? "f32:scalar" : "f32:1:pad=1+0", 0);
        OK(mo_memory_with_scales(&tensor->object, codes, &quant));
        RELEASE(codes, quant.scales, quant.zero_points, quant.tensor_scale);
    }
    randomize(random, tensor->object, -999, 999, 0.01F);
    exchange_values(tensor->object, tensor->values, false, 0);
}

static void draw_scheme(random_t *random, tensor_t *tensor) {
    static const int64_t sizes[] = {1, 1, 1, 2, 4, 32, INT64_MAX};
    tensor->kind = &kinds[random_in(random, 0, COUNT(kinds) - 1)];
    for (int d = 0; d < RANK; d++)
        tensor->group[d] = tensor->kind->scales ? sizes[random_in(random, 0, COUNT(sizes) - 1)]
                           : tensor->kind->codes == MO_Q8_0 && d == RANK - 1 ? 32
                                                                             : 1;
}

/* Which element of the source each of the destination's is to get, or -1. */
typedef struct {
    tensor_t *dst, *src;
    int64_t sources[MOST];
    bool cuts_groups; /* of the destination */
    bool cuts_source, is_partial;
} copy_t;

static void add_region(copy_t *copy, const int64_t *to, const int64_t *from, const int64_t *dims) {
    int64_t index[RANK] = {0}, at[2][RANK];
    for (int d = 0; d < RANK; d++) {
        const int64_t group = copy->dst->group[d], theirs = copy->src->group[d];
        copy->cuts_groups |=
            to[d] % group || (dims[d] % group && to[d] + dims[d] < copy->dst->dims[d]);
        copy->cuts_source |= from[d] % theirs || (dims[d] % theirs && !copy->src->kind->scales);
        copy->is_partial |= dims[d] < copy->dst->dims[d];
    }
    do {
        for (int d = 0; d < RANK; d++) {
            at[0][d] = to[d] + index[d];
            at[1][d] = from[d] + index[d];
        }
        copy->sources[offset_of(copy->dst->dims, at[0])] = offset_of(copy->src->dims, at[1]);
    } while (oracle_next(RANK, dims, index));
}

static mo_status_t copy_region(random_t *random, copy_t *copy, mo_stream_t *stream) {
    int64_t starts[2][RANK], dims[RANK];
    const bool is_tidy = !one_in(random, 3);
    for (int d = 0; d < RANK; d++) {
        const int most =
            (int)(copy->dst->dims[d] < copy->src->dims[d] ? copy->dst : copy->src)->dims[d];
        const int64_t group = copy->dst->group[d] > copy->src->group[d] || copy->src->kind->scales
                                  ? copy->dst->group[d]
                                  : copy->src->group[d],
                      grain = !is_tidy       ? 1
                              : group < most ? group
                                             : most;
        dims[d] = random_in(random, 1, most / (int)grain) * grain;
        for (int k = 0; k < 2; k++)
            starts[k][d] =
                random_in(random, 0,
                          (int)(((k ? copy->src : copy->dst)->dims[d] - dims[d]) / grain)) *
                grain;
    }
    add_region(copy, starts[0], starts[1], dims);
    copy->is_partial = true;
    return mo_reorder_region(copy->dst->object, starts[0], copy->src->object, starts[1], dims,
                             stream);
}

static mo_status_t copy_rows(random_t *random, copy_t *copy, int axis, bool gathers,
                             mo_stream_t *stream) {
    int64_t indices[64], starts[2][RANK] = {{0}}, dims[RANK];
    const int64_t count = (gathers ? copy->dst : copy->src)->dims[axis];
    const int limit = (int)(gathers ? copy->src : copy->dst)->dims[axis],
              grain = one_in(random, 2) ? 1 : 4 << 3 * (count >= 32);
    const bool skips = one_in(random, 4);
    for (int64_t i = 0; i < count; i++)
        indices[i] = i % grain ? (indices[i - 1] < 0 ? -1 : (indices[i - 1] + 1) % limit)
                     : skips && one_in(random, 3)
                         ? -1
                         : random_in(random, 0, (limit - 1) / grain) * grain;
    memcpy(dims, copy->dst->dims, sizeof dims);
    /* A gather's store is cut only where it skips, and a scatter's wherever its indices jump. */
    for (int64_t first = 0, end = 1; first < count; first = end++) {
        while (indices[first] >= 0 && end < count &&
               (gathers ? indices[end] >= 0 : indices[end] == indices[end - 1] + 1))
            end++;
        starts[0][axis] = gathers ? first : indices[first];
        dims[axis] = end - first;
        if (indices[first] >= 0)
            add_region(copy, starts[0], starts[0], dims);
    }
    const bool cuts_groups = copy->cuts_groups, is_partial = copy->is_partial || !gathers;
    dims[axis] = 1;
    for (int64_t i = 0; i < count; i++) {
        starts[gathers][axis] = indices[i];
        starts[!gathers][axis] = i;
        if (indices[i] >= 0)
            add_region(copy, starts[0], starts[1], dims);
    }
    copy->cuts_groups = cuts_groups;
    copy->is_partial = is_partial;
    copy->cuts_source = copy->src->group[axis] > 1;
    mo_memory_t *vector = NULL, *dst = copy->dst->object, *src = copy->src->object;
    mo_index_plan_t *plan = NULL;
    OK(mo_memory_wrap_from_text(&vector, "s64", 1, &count, NULL, BORROWED(indices, sizeof indices),
                                0));
    if (one_in(random, 2))
        OK((gathers ? mo_gather_plan_create : mo_scatter_plan_create)(&plan, dst, src, axis,
                                                                      MO_SKIP_NEGATIVE));
    const mo_status_t status =
        plan ? mo_index_plan_run(plan, dst, src, vector, stream)
             : (gathers ? mo_gather : mo_scatter)(dst, src, axis, vector, MO_SKIP_NEGATIVE, stream);
    mo_index_plan_release(plan);
    RELEASE(vector);
    return status;
}

/* `before` is a copy of the destination as it was. What was stored is either the source's values,
 * or those quantised. */
static void check_values(const copy_t *copy, mo_memory_t *before, bool must_be_exact,
                         bool may_be_exact, int trial) {
    static float actual[MOST], quantized[MOST], read[MOST];
    const tensor_t *dst = copy->dst;
    const int64_t count = count_of(dst->dims);
    for (int64_t i = 0; i < count; i++)
        quantized[i] = copy->sources[i] < 0 ? dst->values[i] : copy->src->values[copy->sources[i]];
    exchange_values(before, quantized, true, copy->is_partial ? MO_GIVEN_TENSOR_SCALE : 0);
    exchange_values(dst->object, actual, false, 0);
    bool is_exact = true, is_quantized = true;
    for (int64_t i = 0; i < count; i++) {
        EXPECT(copy->sources[i] >= 0 || actual[i] == dst->values[i], "trial %d changed element %d",
               trial, (int)i);
        is_exact &= copy->sources[i] < 0 || actual[i] == copy->src->values[copy->sources[i]];
        is_quantized &= copy->sources[i] < 0 || actual[i] == quantized[i];
    }
    EXPECT(must_be_exact ? is_exact : is_quantized || (may_be_exact && is_exact), "trial %d: %s",
           trial, text_of(mo_memory_desc(dst->object)));
    mo_memory_t *plain = wrap_values(dst->dims, read);
    mo_comparison_t result = {.struct_size = sizeof result};
    OK(mo_reorder(plain, dst->object, NULL, NULL));
    OK(mo_memory_compare(dst->object, plain, 0, 0, &result, NULL));
    EXPECT(same_bytes(read, actual, (size_t)count * sizeof *read) && !result.differing,
           "trial %d reads wrongly", trial);
    OK(mo_memory_verify_padding(dst->object, NULL));
    RELEASE(plain);
}

static void check_trial(random_t *random, mo_device_t *device, mo_stream_t *stream, int trial) {
    static tensor_t tensors[2];
    static copy_t copy;
    enum { REGION, GATHER, SCATTER };
    const int call = random_in(random, REGION, SCATTER), axis = random_in(random, 0, RANK - 1);
    const bool is_within_one = one_in(random, 6),
               has_one_scheme = is_within_one || one_in(random, 3);
    draw_scheme(random, &tensors[0]);
    tensors[1] = tensors[0];
    if (!has_one_scheme)
        draw_scheme(random, &tensors[1]);
    const bool has_blocks = tensors[0].kind->codes == MO_Q8_0 || tensors[1].kind->codes == MO_Q8_0;
    for (int d = 0; d < RANK; d++)
        for (int k = 0; k < 2; k++)
            tensors[k].dims[d] = k && d != axis ? tensors[0].dims[d]
                                 : d == RANK - 1 && (has_blocks || one_in(random, 3))
                                     ? 32 * random_in(random, 1, 2)
                                     : random_in(random, 1, d == axis ? MOST_ROWS : 5);
    for (int k = 0; k < 2 - is_within_one; k++)
        create_tensor(random, &tensors[k], one_in(random, 5) ? NULL : device);
    copy = (copy_t){&tensors[0], .src = &tensors[!is_within_one]};
    memset(copy.sources, -1, sizeof copy.sources);
    mo_memory_t *before = NULL;
    OK(mo_memory_clone(&before, copy.dst->object, NULL, NULL));
    const mo_status_t status = call == REGION
                                   ? copy_region(random, &copy, stream)
                                   : copy_rows(random, &copy, axis, call == GATHER, stream);
    OK(mo_stream_wait(stream));
    const kind_t *kind = copy.dst->kind;
    const bool is_refused =
        (copy.cuts_groups && (kind->rule != MO_SCALES_GIVEN || !kind->scales)) ||
        (call == REGION && copy.cuts_source && !copy.src->kind->scales);
    EXPECT(is_refused ? status == MO_INVALID_ARGUMENT && strstr(mo_last_error(), " cut a ")
                      : status == MO_OK,
           "trial %d, call %d on %d to %s: %s, %s", trial, call, axis,
           text_of(mo_memory_desc(copy.dst->object)), mo_status_name(status), mo_last_error());
    if (is_refused)
        memset(copy.sources, -1, sizeof copy.sources);
    const bool keeps_tensor_scale =
        kind->rule == MO_SCALES_NVFP4 && copy.is_partial && !is_within_one;
    check_values(&copy, before,
                 has_one_scheme && !copy.cuts_groups && !copy.cuts_source && !keeps_tensor_scale &&
                     (call == REGION || copy.dst->group[axis] == 1),
                 kind == copy.src->kind, trial);
    RELEASE(before, tensors[0].object, is_within_one ? NULL : tensors[1].object);
}

TEST_EACH(copies_give_the_values_of_whole_quantisations, 4) {
    random_t random = {260 + (uint64_t)_i};
    for (int i = 0; i < scaled_down(1500); i++)
        check_trial(&random, NULL, NULL, i);
}

TEST_EACH_DEVICE(copies_give_those_values_on_devices) {
    random_t random = {270 + (uint64_t)_i};
    mo_stream_t *stream = NULL;
    OK(mo_stream_create(&stream, test_device(_i)));
    for (int i = 0; i < scaled_down(_i == FIRST_VENDOR - 1 ? 2 : 40); i++)
        check_trial(&random, test_device(_i), i % 2 ? stream : NULL, i);
    mo_stream_release(stream);
}

/* The source is several slabs, and its largest value is in the last. */
TEST(requantising_computes_one_tensor_scale_over_all_slabs) {
    const mo_scheme_t *nvfp4 = SCHEME(MO_SCALES_NVFP4, DIMS(1, 16), MO_F8_E4M3, 0);
    mo_memory_t *values = create("f32:300x1024"), *blocks = create("q8_0:300x1024"),
                *direct = create_scaled("f4_e2m1:300x1024", nvfp4),
                *expected = create_scaled("f4_e2m1:300x1024", nvfp4);
    for (int i = 0; i < 300 * 1024; i++)
        ((float *)mo_memory_get_data_handle(values))[i] =
            (float)(i * 7 % 101 - 50) * (float)i / 1000;
    OK(mo_reorder(blocks, values, NULL, NULL));
    OK(mo_reorder(values, blocks, NULL, NULL));
    OK(mo_reorder(expected, values, NULL, NULL));
    OK(mo_reorder(direct, blocks, NULL, NULL));
    mo_comparison_t result = {.struct_size = sizeof result};
    OK(mo_memory_compare(direct, expected, 0, 0, &result, NULL));
    ck_assert_int_eq(result.differing, 0);
    ck_assert_double_gt(element_at(quant_of(direct).tensor_scale, NULL), 5.7);
    RELEASE(values, blocks, direct, expected);
}

TEST(a_wrong_given_scale_stops_a_store_before_it_starts) {
    int8_t codes[4][2] = {{0}};
    float scales[] = {1, 1, 1, INFINITY};
    mo_memory_t *plain = borrow("s8:4x2", codes, 0), *of_rows = borrow("f32:4x1", scales, 0),
                *wrong = create("f32:2x1"), *ones = create("f32:4x2"),
                *order = borrow("u8:4", (uint8_t[]){0, 2, 1, 3}, 0), *scaled = NULL;
    mo_quant_t quant = {sizeof quant, .group = DIMS(1, 2), wrong};
    FAILS(MO_INVALID_ARGUMENT, "need the dims 4x1", mo_memory_with_scales(&scaled, plain, &quant));
    quant.scales = of_rows;
    OK(mo_memory_with_scales(&scaled, plain, &quant));
    OK(mo_memory_fill(ones, 1, NULL));
    FAILS(MO_INVALID_ARGUMENT, "scale [3, 0] is inf", mo_reorder(scaled, ones, NULL, NULL));
    FAILS(MO_INVALID_ARGUMENT, "scale [3, 0] is inf", mo_scatter(scaled, ones, 0, order, 0, NULL));
    ck_assert_uint_eq(count_bytes(codes, sizeof codes, 0), sizeof codes);
    OK(mo_reorder_region(scaled, NULL, ones, NULL, DIMS(3, 1), NULL));
    ck_assert(codes[2][0] == 1 && codes[2][1] == 0);
    RELEASE(plain, of_rows, wrong, ones, order, scaled);
}

/* The slice's scale is its parent's too, so even an object of the same scheme must not replace it.
 */
TEST(a_slice_leaves_the_scales_that_it_shares) {
    const mo_scheme_t *given = SCHEME(MO_SCALES_GIVEN, DIMS(100), MO_F32, 0);
    mo_memory_t *parent = create_scaled("s8:4", given), *other = create_scaled("s8:2", given),
                *slice = NULL,
                *computed = create_scaled("s8:8", SCHEME(MO_SCALES_ABSMAX, DIMS(4), MO_F32, 0));
    OK(mo_memory_fill(quant_of(other).scales, 3, NULL));
    OK(mo_memory_set_element(other, DIMS(1), MO_F32, &(float){30}));
    OK(mo_memory_set_element(parent, DIMS(0), MO_F32, &(float){7}));
    FAILS(MO_INVALID_ARGUMENT, "2 elements from 2 cut a group of 4",
          mo_memory_slice(&slice, computed, DIMS(2), DIMS(2)));
    OK(mo_memory_slice(&slice, parent, DIMS(2), DIMS(2)));
    OK(mo_reorder(slice, other, NULL, NULL));
    ck_assert(element_at(parent, DIMS(0)) == 7 && element_at(parent, DIMS(3)) == 30);
    FAILS(MO_NOT_WRITABLE, "read-only", mo_memory_fill(quant_of(slice).scales, 2, NULL));
    OK(mo_memory_make_writable(slice, NULL));
    OK(mo_memory_fill(quant_of(parent).scales, 2, NULL));
    ck_assert(element_at(slice, DIMS(1)) == 30);
    RELEASE(parent, other, slice, computed);
}

TEST(components_grow_together_or_not_at_all) {
    uint8_t codes[8][4] = {{0}};
    float scales[3] = {0};
    mo_memory_t *plain = NULL, *of_rows = NULL, *scaled = NULL, *old = NULL;
    OK(try_wrap(&plain, "s8:2x4", BORROWED(codes, sizeof codes), 0));
    OK(try_wrap(&of_rows, "f32:2x1", BORROWED(scales, sizeof scales), 0));
    OK(mo_memory_with_scales(
        &scaled, plain,
        &(mo_quant_t){sizeof(mo_quant_t), 0, MO_SCALES_ABSMAX, DIMS(1, 4), .scales = of_rows}));
    FAILS(MO_INVALID_ARGUMENT, "f32:2x1 has room for 3 on dim 0, not 4",
          mo_memory_set_dims(scaled, DIMS(4, 4), MO_IN_PLACE, NULL));
    ck_assert_str_eq(text_of(mo_memory_desc(scaled)), "s8:2x4");
    OK(mo_memory_set_dims(scaled, DIMS(3, 4), MO_IN_PLACE, NULL));
    codes[2][1] = 5;
    scales[2] = 2;
    OK(mo_memory_slice(&old, scaled, DIMS(2, 0), DIMS(1, 4)));
    OK(mo_memory_set_dims(scaled, DIMS(9, 4), MO_ZERO_DATA, NULL));
    ck_assert(element_at(scaled, DIMS(2, 1)) == 10 && element_at(scaled, DIMS(8, 3)) == 0);
    OK(mo_memory_fill(quant_of(scaled).scales, 3, NULL));
    ck_assert(element_at(scaled, DIMS(2, 1)) == 15 && element_at(old, DIMS(0, 1)) == 10);
    FAILS(MO_IN_USE, "belongs to a scaled object",
          mo_memory_set_dims(quant_of(scaled).scales, DIMS(1, 1), 0, NULL));
    FAILS(MO_IN_USE, "belongs to a scaled object",
          mo_memory_set_data_handle(quant_of(scaled).scales, NULL, 0));
    mo_memory_t *shifted = create_scaled("u8:3", SCHEME(MO_SCALES_MINMAX, DIMS(4), MO_F32, MO_U8));
    FAILS(MO_INVALID_ARGUMENT, "zero point",
          mo_memory_set_dims(shifted, DIMS(4), MO_ZERO_DATA, NULL));
    RELEASE(plain, of_rows, scaled, old, shifted);
}

TEST_EACH_DEVICE(a_calibrated_scale_outlasts_an_empty_cache) {
    const mo_scheme_t *given = SCHEME(MO_SCALES_GIVEN, DIMS(INT64_MAX, 2), MO_F16, MO_S8);
    mo_memory_t *cache = create_scaled_on(test_device(_i), "s8:0x2", given),
                *token = create_scaled("s8:1x2", given),
                *slot = create_on(NULL, "s32:1", MO_ZERO_DATA), *copy = NULL;
    OK(mo_memory_fill(quant_of(cache).scales, 0.5, NULL));
    OK(mo_memory_set_element(token, DIMS(0, 1), MO_F32, &(float){3}));
    for (int turn = 0; turn < 2; turn++) {
        OK(mo_memory_set_dims(cache, DIMS(1, 2), MO_ZERO_DATA, NULL));
        OK(mo_scatter(cache, token, 0, slot, 0, NULL));
        ck_assert(element_at(cache, DIMS(0, 1)) == 3 &&
                  element_at(quant_of(cache).scales, DIMS(0, 0)) == 0.5);
        OK(mo_memory_set_dims(cache, DIMS(0, 2), 0, NULL));
    }
    OK(mo_memory_clone(&copy, cache, NULL, NULL));
    /* The new groups first fit in the scales' buffer, and then do not. */
    for (int64_t width = 4; width < 1000; width *= 20) {
        OK(mo_memory_set_dims(copy, DIMS(1, width), 0, NULL));
        OK(mo_memory_set_element(copy, DIMS(0, width - 1), MO_F32, &(float){-7}));
        ck_assert(element_at(copy, DIMS(0, width - 1)) == -7 &&
                  element_at(quant_of(copy).scales, DIMS(0, 0)) == 0.5);
    }
    RELEASE(cache, token, slot, copy);
}

/* s32 codes do not survive f32, so any requantising would show. */
TEST(a_gather_in_place_keeps_codes_under_scales_that_it_cannot_write) {
    int32_t codes[] = {5, 123456789};
    mo_memory_t *plain = borrow("s32:2", codes, 0),
                *scale = borrow("f32:1", &(float){3}, MO_READ_ONLY),
                *order = borrow("s8:2", (int8_t[]){1, -1}, 0), *scaled = NULL;
    OK(mo_memory_with_scales(&scaled, plain,
                             &(mo_quant_t){sizeof(mo_quant_t), .group = DIMS(2), scale}));
    OK(mo_gather(scaled, scaled, 0, order, MO_SKIP_NEGATIVE, NULL));
    ck_assert(codes[0] == 123456789 && codes[1] == 123456789);
    RELEASE(plain, scale, order, scaled);
}
