#include "support/trial.h"

#include "support/devices.h"
#include "support/numbers.h"

static const oracle_type_t *random_type(random_t *random) {
    static const mo_dtype_t common[] = {MO_F32, MO_F32, MO_F16, MO_BF16, MO_S8, MO_U8, MO_U4};
    return one_in(random, 2) ? oracle_type(common[random_in(random, 0, COUNT(common) - 1)])
                             : &oracle_types[random_in(random, 0, ORACLE_TYPE_COUNT - 1)];
}

static void draw_scales(random_t *random, trial_t *trial) {
    mo_reorder_options_t *options = &trial->options;
    const bool quantizes = one_in(random, 2);
    const oracle_type_t *type = quantizes ? trial->dst.type : trial->src.type;
    if (type->bits > 32 || dtype_of(type) == MO_BOOL || model_is_complex(dtype_of(trial->dst.type)))
        return;
    options->flags |= quantizes ? MO_QUANTIZE : MO_DEQUANTIZE;
    options->axis = random_in(random, 0, trial->src.rank);
    options->scale_count =
        options->axis < trial->src.rank ? (size_t)trial->src.dims[options->axis] : 1;
    options->scales = trial->scales;
    options->zero_points =
        model_is_integer(dtype_of(type)) && one_in(random, 2) ? trial->zero_points : NULL;
    for (size_t i = 0; i < options->scale_count; i++) {
        trial->scales[i] = (float)random_in(random, 0, 40) / (one_in(random, 9) ? -7.0F : 16.0F);
        trial->zero_points[i] = random_in(random, type->name[0] == 's' ? -8 : 0, 7);
    }
}

void draw_trial(random_t *random, trial_t *trial, int elements, bool same_type) {
    int64_t dims[ORACLE_RANK];
    int rank = oracle_random_dims(random, dims, elements);
    const oracle_type_t *from = random_type(random), *to = same_type ? from : random_type(random);
    if (model_is_complex(dtype_of(from)) && !model_is_complex(dtype_of(to)))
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

/* Now and then it is at an odd address, a few bytes from its guard. */
void start_subject(random_t *random, subject_t *subject, const oracle_t *layout) {
    const size_t skew = one_in(random, 4) ? (size_t)random_in(random, 1, 7) : 0;
    const bool at_end = one_in(random, 2);
    *subject = (subject_t){layout, guarded_create(layout->size + skew, at_end), NULL, NULL};
    subject->host.bytes += at_end ? 0 : skew;
    random_bytes(random, subject->host.bytes, layout->size);
    if (mo_checker_get_enabled()) /* otherwise dirt shows that padding is never read */
        oracle_pad(layout, subject->host.bytes);
}

mo_memory_t *bind_subject(subject_t *subject, mo_device_t *device, unsigned flags) {
    const char *text = subject->layout->text;
    subject->raw = device ? upload(device, subject->host.bytes, subject->layout->size) : NULL;
    return subject->object =
               device ? borrow_from(subject->raw, text, flags | MO_TRUST_PADDING)
                      : borrow(text, subject->host.bytes, flags | MO_TRUST_PADDING | MO_UNALIGNED);
}

void check_subject(subject_t *subject, const uint8_t *expected, const char *story) {
    const uint8_t *bytes = subject->host.bytes;
    if (subject->raw)
        download(subject->host.bytes, subject->raw);
    for (size_t i = 0; expected && i < subject->layout->size; i++)
        EXPECT(bytes[i] == expected[i], "%s: byte %zu of %s is %x, not %x", story, i,
               subject->layout->text, bytes[i], expected[i]);
    RELEASE(subject->object, subject->raw);
    guarded_release(subject->host);
}

void check_trial(random_t *random, const trial_t *trial, mo_stream_t *stream) {
    const oracle_t *to = &trial->dst, *from = &trial->src;
    subject_t dst, src;
    start_subject(random, &dst, to);
    start_subject(random, &src, from);
    uint8_t *expected = memcpy(scratch(0, to->size + 1), dst.host.bytes, to->size);
    expect_from(random, trial, src.host.bytes, expected);
    mo_memory_t *target = bind_subject(&dst, trial->dst_device, 0);
    mo_memory_t *source = bind_subject(&src, trial->src_device, MO_READ_ONLY);
    mo_reorder_plan_t *plan = NULL;
    OK(mo_reorder_plan_create(&plan, mo_memory_desc(target), mo_memory_desc(source),
                              &trial->options));
    OK(one_in(random, 2) ? mo_reorder(target, source, &trial->options, stream)
                         : mo_reorder_plan_run(plan, target, source, stream));
    OK(mo_stream_wait(stream));
    char story[1024];
    snprintf(story, sizeof story, "from %s, flags 0x%x, by %s", from->text, trial->options.flags,
             mo_reorder_plan_describe(plan));
    mo_reorder_plan_release(plan);
    check_subject(&dst, expected, story);
    check_subject(&src, NULL, story);
}

oracle_t named(mo_dtype_t dtype, const int64_t *dims, const char *layout) {
    oracle_t oracle = {.type = oracle_type(dtype), .rank = (int)strcspn(layout, "123456789")};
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
