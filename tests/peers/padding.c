/* Sizes and padding against oneDNN, and its convolution on a buffer that we padded. */
#include "peers/onednn.h"
#include "support/fixtures.h"
#include "support/random.h"

#include <math.h>

static void check_padding(const char *text, const_dnnl_memory_desc_t theirs) {
    mo_desc_t *desc = parse(text);
    size_t size = mo_desc_size(desc);
    EXPECT(size == dnnl_memory_desc_get_size(theirs), "size of %s: %zu, oneDNN has %zu", text, size,
           dnnl_memory_desc_get_size(theirs));
    uint8_t *ours = memset(scratch(0, size), 0xFF, size);
    uint8_t *expected = memset(scratch(1, size), 0xFF, size);
    mo_memory_release(borrow(text, ours, 0));
    dnnl_memory_t memory = onednn_wrap(theirs, expected);
    DNNL(dnnl_impl_zero_pad(memory, onednn_stream()));
    EXPECT(memcmp(ours, expected, size) == 0, "padding of %s", text);
    DNNL(dnnl_memory_destroy(memory));
    mo_desc_release(desc);
}

TEST_EACH_ISA(every_format_tag_pads_as_in_onednn) {
    use_isa(_i);
    static const char *const types[] = {"f32", "bf16", "s8"};
    random_t random = {7};
    int tags = 0;
    for (int tag = dnnl_a; tag < dnnl_format_tag_last; tag++, tags++) {
        const char *name = dnnl_fmt_tag2str((dnnl_format_tag_t)tag);
        int rank = (int)strcspn(name, "0123456789");
        for (int round = 0; round < COUNT(types); round++) {
            char text[256];
            int length = sprintf(text, "%s", types[round]);
            for (int d = 0; d < rank; d++)
                length += sprintf(text + length, "%c%d", d ? 'x' : ':',
                                  random_in(&random, 1, strchr(name, 'A' + d) ? 70 : 3));
            sprintf(text + length, ":%s", name);
            dnnl_memory_desc_t theirs = onednn_desc(text);
            EXPECT(theirs, "oneDNN refuses %s", text);
            check_padding(text, theirs);
            DNNL(dnnl_memory_desc_destroy(theirs));
        }
    }
    ck_assert_int_gt(tags, 800);
}

TEST_UNLESS(every_model_descriptor_pads_as_in_onednn, 1, skip_without_data) {
    FILE *file = open_data("model-reorders.tsv");
    char text[256];
    int count = 0;
    for (; fscanf(file, "%255s", text) == 1; count++) {
        dnnl_memory_desc_t theirs = onednn_desc(text);
        EXPECT(theirs, "oneDNN refuses %s", text);
        check_padding(text, theirs);
        DNNL(dnnl_memory_desc_destroy(theirs));
    }
    fclose(file);
    ck_assert_int_gt(count, 0);
}

enum { CHANNELS = 17, FILTERS = 16, SIDE = 8, OUT_SIDE = SIDE - 2 };

static float *element(const mo_desc_t *desc, void *handle, int a, int b, int c, int d) {
    int64_t offset = 0;
    OK(mo_desc_offset(desc, DIMS(a, b, c, d), &offset));
    return (float *)handle + offset;
}

/* Small whole numbers, so that every sum is exact. */
static void fill_data(const mo_desc_t *desc, void *handle, random_t *random) {
    const int64_t *dims = mo_desc_dims(desc);
    for (int a = 0; a < dims[0]; a++)
        for (int b = 0; b < dims[1]; b++)
            for (int i = 0; i < dims[2] * dims[3]; i++)
                *element(desc, handle, a, b, i / (int)dims[3], i % (int)dims[3]) =
                    (float)random_in(random, -4, 4);
}

typedef struct {
    char text[64];
    mo_desc_t *desc;
    dnnl_memory_desc_t theirs;
    float *values;
} tensor_t;

static int count_wrong_outputs(const tensor_t *src, const tensor_t *weights, const tensor_t *dst) {
    int wrong = 0;
    for (int f = 0; f < FILTERS; f++)
        for (int p = 0; p < OUT_SIDE * OUT_SIDE; p++) {
            int y = p / OUT_SIDE, x = p % OUT_SIDE;
            float sum = 0;
            for (int c = 0; c < CHANNELS; c++)
                for (int k = 0; k < 9; k++)
                    sum += *element(src->desc, src->values, 0, c, y + k / 3, x + k % 3) *
                           *element(weights->desc, weights->values, f, c, k / 3, k % 3);
            wrong += *element(dst->desc, dst->values, 0, f, y, x) != sum;
        }
    return wrong;
}

static void free_handle(void *handle, void *context) {
    (void)context;
    free(handle);
}

TEST(onednn_convolves_a_buffer_that_was_nan_until_adopted) {
    int block = dnnl_get_effective_cpu_isa() >= dnnl_cpu_isa_avx512_core ? 16 : 8;
    tensor_t tensors[3];
    sprintf(tensors[0].text, "f32:1x%dx%dx%d:aBcd%db", CHANNELS, SIDE, SIDE, block);
    sprintf(tensors[1].text, "f32:%dx%dx3x3:ABcd%db%da", FILTERS, CHANNELS, block, block);
    sprintf(tensors[2].text, "f32:1x%dx%dx%d:aBcd%db", FILTERS, OUT_SIDE, OUT_SIDE, block);
    dnnl_exec_arg_t arguments[] = {
        {DNNL_ARG_SRC, NULL}, {DNNL_ARG_WEIGHTS, NULL}, {DNNL_ARG_DST, NULL}};
    random_t random = {8};
    for (int i = 0; i < 3; i++) {
        tensor_t *tensor = &tensors[i];
        tensor->desc = parse(tensor->text);
        tensor->theirs = onednn_desc(tensor->text);
        size_t size = mo_desc_size(tensor->desc);
        tensor->values = memset(aligned_alloc(64, size), 0xFF, size);
        ck_assert(isnan(tensor->values[size / 4 - 1]));
        fill_data(tensor->desc, tensor->values, &random);
        arguments[i].memory = onednn_wrap(tensor->theirs, tensor->values);
    }
    dnnl_primitive_desc_t plan = NULL;
    dnnl_primitive_t convolution = NULL;
    const dnnl_dims_t ones = {1, 1}, zeros = {0};
    DNNL(dnnl_convolution_forward_primitive_desc_create(
        &plan, onednn_engine(), dnnl_forward_inference, dnnl_convolution_direct, tensors[0].theirs,
        tensors[1].theirs, NULL, tensors[2].theirs, ones, zeros, zeros, zeros, NULL));
    DNNL(dnnl_primitive_create(&convolution, plan));
    DNNL(dnnl_primitive_execute(convolution, onednn_stream(), 3, arguments));
    printf("oneDNN's convolution, before the buffers are adopted: %d of %d outputs wrong\n",
           count_wrong_outputs(&tensors[0], &tensors[1], &tensors[2]),
           FILTERS * OUT_SIDE * OUT_SIDE);
    fflush(stdout);

    mo_memory_t *adopted[3];
    for (int i = 0; i < 3; i++)
        OK(mo_memory_wrap(
            &adopted[i], tensors[i].desc, NULL,
            &(mo_buffer_t){tensors[i].values, mo_desc_size(tensors[i].desc), free_handle, NULL},
            0));
    memset(tensors[2].values, 0xFF, mo_desc_size(tensors[2].desc));
    DNNL(dnnl_primitive_execute(convolution, onednn_stream(), 3, arguments));
    ck_assert_int_eq(count_wrong_outputs(&tensors[0], &tensors[1], &tensors[2]), 0);
    for (int i = 0; i < 3; i++) {
        mo_memory_release(adopted[i]);
        mo_desc_release(tensors[i].desc);
    }
}
