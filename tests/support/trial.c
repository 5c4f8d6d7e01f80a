#include "support/trial.h"

#include "support/devices.h"
#include "support/numbers.h"

static mo_dtype_t dtype_of(const oracle_type_t *type) {
    return (mo_dtype_t)(type - oracle_types + 1);
}

static const oracle_type_t *random_type(random_t *random) {
    static const mo_dtype_t common[] = {MO_F32, MO_F32, MO_F16, MO_BF16, MO_S8, MO_U8, MO_U4};
    int index = one_in(random, 2) ? (int)common[random_in(random, 0, COUNT(common) - 1)] - 1
                                  : random_in(random, 0, ORACLE_TYPE_COUNT - 1);
    return &oracle_types[index];
}

static void draw_scales(random_t *random, trial_t *trial) {
    mo_reorder_options_t *options = &trial->options;
    const bool quantizes = one_in(random, 2);
    const oracle_type_t *type = quantizes ? trial->dst.type : trial->src.type;
    if (type->bits > 32 || dtype_of(type) == MO_BOOL || dtype_of(trial->dst.type) >= MO_C64)
        return;
    options->flags |= quantizes ? MO_QUANTIZE : MO_DEQUANTIZE;
    options->axis = random_in(random, 0, trial->src.rank);
    options->scale_count =
        options->axis < trial->src.rank ? (size_t)trial->src.dims[options->axis] : 1;
    options->scales = trial->scales;
    options->zero_points =
        dtype_of(type) <= MO_U32 && one_in(random, 2) ? trial->zero_points : NULL;
    for (size_t i = 0; i < options->scale_count; i++) {
        trial->scales[i] = (float)random_in(random, 1, 40) / (one_in(random, 9) ? -7.0F : 16.0F);
        trial->zero_points[i] = random_in(random, type->name[0] == 's' ? -8 : 0, 7);
    }
}

void draw_trial(random_t *random, trial_t *trial, int elements, bool same_type) {
    int64_t dims[ORACLE_RANK];
    int rank = oracle_random_dims(random, dims, elements);
    const oracle_type_t *from = random_type(random), *to = same_type ? from : random_type(random);
    if (dtype_of(from) >= MO_C64 && dtype_of(to) < MO_C64)
        to = from;
    trial->dst_device = trial->src_device = NULL;
    trial->src = oracle_random(random, from, rank, dims);
    trial->dst = oracle_random(random, to, rank, dims);
    if (rank && one_in(random, 10)) {
        oracle_t *src = &trial->src;
        src->block_count = 0;
        src->strided = true;
        for (int d = 0; d < rank; d++) {
            src->before[d] = src->after[d] = 0;
            src->padded[d] = dims[d];
            src->strides[d] = one_in(random, 2) ? 0 : random_in(random, -3, 9);
        }
        oracle_finish(src);
    }
    trial->options = (mo_reorder_options_t){sizeof trial->options, .flags = 0};
    trial->options.flags = one_in(random, 3) ? MO_SATURATE : 0;
    if (!same_type && one_in(random, 3))
        draw_scales(random, trial);
}

/* Random bits are mostly huge or tiny as floats, so half of the values are small halves. */
static void expect_from(random_t *random, const trial_t *trial, uint8_t *src, uint8_t *expected) {
    const oracle_t *to = &trial->dst, *from = &trial->src;
    const mo_reorder_options_t *options = &trial->options;
    int64_t index[ORACLE_RANK] = {0};
    uint8_t element[16] = {0}, converted[16] = {0};
    for (bool more = to->size && to->type != from->type; more;
         more = oracle_next(to->rank, to->dims, index)) {
        double value = random_in(random, -600, 600) / 2.0;
        if (one_in(random, 2))
            continue;
        model_convert(dtype_of(from->type), element, MO_F64, (uint8_t *)&value, NULL, 0);
        oracle_put(from->type, src, oracle_offset(from, index), element);
    }
    for (bool more = to->size; more; more = oracle_next(to->rank, to->dims, index)) {
        oracle_get(from->type, src, oracle_offset(from, index), element);
        model_convert(dtype_of(to->type), converted, dtype_of(from->type), element, options,
                      options->scale_count > 1 ? (size_t)index[options->axis] : 0);
        oracle_put(to->type, expected, oracle_offset(to, index), converted);
    }
    oracle_pad(to, expected);
}

static mo_memory_t *borrow_either(const mo_memory_t *raw, void *bytes, const char *text,
                                  unsigned flags) {
    return raw ? borrow_from(raw, text, flags | MO_TRUST_PADDING)
               : borrow(text, bytes, flags | MO_TRUST_PADDING | MO_UNALIGNED);
}

/* Now and then it is at an odd address, a few bytes from its guard. */
static guarded_t guard(random_t *random, size_t size) {
    const size_t skew = one_in(random, 4) ? (size_t)random_in(random, 1, 7) : 0;
    const bool at_end = one_in(random, 2);
    guarded_t guarded = guarded_create(size + skew, at_end);
    guarded.bytes += at_end ? 0 : skew;
    return guarded;
}

void check_trial(random_t *random, const trial_t *trial, mo_stream_t *stream) {
    const oracle_t *to = &trial->dst, *from = &trial->src;
    guarded_t dst = guard(random, to->size), src = guard(random, from->size);
    uint8_t *expected = scratch(0, to->size + 1);
    random_bytes(random, src.bytes, from->size);
    random_bytes(random, dst.bytes, to->size);
    memcpy(expected, dst.bytes, to->size);
    expect_from(random, trial, src.bytes, expected);
    mo_memory_t *raw_dst =
        trial->dst_device ? upload(trial->dst_device, dst.bytes, to->size) : NULL;
    mo_memory_t *raw_src =
        trial->src_device ? upload(trial->src_device, src.bytes, from->size) : NULL;
    mo_memory_t *target = borrow_either(raw_dst, dst.bytes, to->text, 0);
    mo_memory_t *source = borrow_either(raw_src, src.bytes, from->text, MO_READ_ONLY);
    mo_reorder_plan_t *plan = NULL;
    OK(mo_reorder_plan_create(&plan, mo_memory_desc(target), mo_memory_desc(source),
                              &trial->options));
    OK(one_in(random, 2) ? mo_reorder(target, source, &trial->options, stream)
                         : mo_reorder_plan_run(plan, target, source, stream));
    OK(mo_stream_wait(stream));
    if (raw_dst)
        download(dst.bytes, raw_dst);
    for (size_t i = 0; i < to->size; i++)
        EXPECT(dst.bytes[i] == expected[i], "%s to %s, flags 0x%x, by %s: byte %zu is %x, not %x",
               from->text, to->text, trial->options.flags, mo_reorder_plan_describe(plan), i,
               dst.bytes[i], expected[i]);
    mo_reorder_plan_release(plan);
    RELEASE(target, source, raw_dst, raw_src);
    guarded_release(dst);
    guarded_release(src);
}

oracle_t named(mo_dtype_t dtype, const int64_t *dims, const char *layout) {
    oracle_t oracle = {.type = &oracle_types[dtype - 1], .rank = (int)strcspn(layout, "123456789")};
    int64_t block[ORACLE_RANK] = {1, 1, 1, 1}, stride = 1;
    for (char *at = (char *)layout + oracle.rank; *at; at++) {
        int size = oracle.block_size[oracle.block_count] = (int)strtol(at, &at, 10);
        block[oracle.block_dim[oracle.block_count++] = *at - 'a'] *= size;
        stride *= size;
    }
    for (int i = oracle.rank - 1; i >= 0; i--) {
        int d = oracle.order[i] = (layout[i] | ' ') - 'a';
        oracle.dims[d] = dims[d];
        oracle.padded[d] = (dims[d] + block[d] - 1) / block[d] * block[d];
        oracle.strides[d] = stride;
        stride *= oracle.padded[d] / block[d];
    }
    oracle_finish(&oracle);
    return oracle;
}
