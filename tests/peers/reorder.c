/* The reorders of real models, byte for byte against oneDNN. */
#include "peers/onednn.h"
#include "support/fixtures.h"
#include "support/random.h"

/* Values that every type holds exactly, since oneDNN is a reference for layouts only. */
static void fill_with_small_numbers(mo_memory_t *memory) {
    enum { PERIOD = 65521 };
    static uint8_t values[PERIOD];
    uint8_t *bytes = mo_memory_get_data_handle(memory);
    const mo_dtype_t dtype = mo_desc_dtype(mo_memory_desc(memory));
    random_t random = {21};
    for (int i = 0; i < PERIOD; i++)
        values[i] = (uint8_t)random_in(&random, 1, 127);
    char text[32];
    snprintf(text, sizeof text, "%s:%d", mo_dtype_name(dtype), PERIOD);
    mo_memory_t *small = borrow("u8:65521", values, 0), *typed = create(text);
    OK(mo_reorder(typed, small, NULL, NULL));
    const size_t size = mo_desc_size(mo_memory_desc(memory)),
                 step = mo_desc_size(mo_memory_desc(typed));
    for (size_t at = 0; at < size; at += step)
        memcpy(bytes + at, mo_memory_get_data_handle(typed), size - at < step ? size - at : step);
    OK(mo_memory_zero_pad(memory, NULL));
    RELEASE(small, typed);
}

static bool reorder_with_onednn(const char *dst_text, void *dst, const char *src_text, void *src) {
    dnnl_memory_desc_t dst_desc = onednn_desc(dst_text), src_desc = onednn_desc(src_text);
    const char *path = NULL;
    dnnl_primitive_t reorder = onednn_reorder(dst_desc, src_desc, &path);
    dnnl_memory_t to = onednn_wrap(dst_desc, dst), from = onednn_wrap(src_desc, src);
    const bool done = reorder;
    if (done)
        onednn_run_reorder(reorder, to, from);
    dnnl_primitive_destroy(reorder);
    dnnl_memory_destroy(to);
    dnnl_memory_destroy(from);
    dnnl_memory_desc_destroy(dst_desc);
    dnnl_memory_desc_destroy(src_desc);
    return done;
}

static void *dirty_scratch(int which, const char *text, size_t *size) {
    mo_desc_t *desc = parse(text);
    *size = mo_desc_size(desc);
    mo_desc_release(desc);
    return memset(scratch(which, *size), 0xFF, *size);
}

static void check_reorder(const char *dst_text, const char *src_text) {
    size_t size = 0;
    void *source = dirty_scratch(0, src_text, &size);
    void *ours = dirty_scratch(1, dst_text, &size), *expected = dirty_scratch(2, dst_text, &size);
    mo_memory_t *src = borrow(src_text, source, 0), *dst = borrow(dst_text, ours, MO_TRUST_PADDING);
    fill_with_small_numbers(src);
    OK(mo_reorder(dst, src, NULL, NULL));
    if (!reorder_with_onednn(dst_text, expected, src_text, source)) {
        char wide_text[256]; /* it lacks some pairs of types, but has each with f32 */
        snprintf(wide_text, sizeof wide_text, "f32%s", strchr(src_text, ':'));
        mo_memory_t *wide = create(wide_text);
        void *floats = mo_memory_get_data_handle(wide);
        EXPECT(reorder_with_onednn(wide_text, floats, src_text, source) &&
                   reorder_with_onednn(dst_text, expected, wide_text, floats),
               "oneDNN cannot reorder %s to %s", src_text, dst_text);
        RELEASE(wide);
    }
    EXPECT(memcmp(ours, expected, size) == 0, "%s to %s", src_text, dst_text);
    RELEASE(src, dst);
}

TEST(common_reorders_agree_with_onednn) {
    check_reorder("f32:2x19x7x9:aBcd16b", "f32:2x19x7x9:acdb");
    check_reorder("s8:35x19x3x3:ABcd4b16a4b", "f32:35x19x3x3:abcd");
    check_reorder("f16:9x3x5x5:ABcd8a2b", "u8:9x3x5x5:abcd");
    check_reorder("bf16:35x19x3x3:cdba", "bf16:35x19x3x3:ABcd8b16a2b");
}

enum { PARTS = 8 };

static void halve_dim(char text[256], int dim) {
    char *at = strchr(text, ':') + 1, *end = NULL, rest[256];
    for (; dim > 0; dim--)
        at = strchr(at, 'x') + 1;
    const long long size = strtoll(at, &end, 10);
    snprintf(rest, sizeof rest, "%s", end);
    snprintf(at, (size_t)(text + 256 - at), "%lld%.200s", (size + 1) / 2, rest);
}

/* Halves the longest dim of both, if they have over a million elements. */
static bool shrink(char *dst, char *src) {
    mo_desc_t *desc = parse(src);
    const int64_t *dims = mo_desc_dims(desc);
    int64_t elements = 1;
    int longest = 0;
    for (int d = 0; d < mo_desc_rank(desc); d++) {
        elements *= dims[d];
        longest = dims[d] > dims[longest] ? d : longest;
    }
    mo_desc_release(desc);
    if (elements <= 1 << 20)
        return false;
    halve_dim(dst, longest);
    halve_dim(src, longest);
    return true;
}

/* oneDNN runs its reference loop on most of them, so the large ones are shrunk. */
TEST_UNLESS(every_model_reorder_agrees_with_onednn, PARTS, skip_without_data) {
    FILE *file = open_data("model-reorders.tsv");
    char src[256], dst[256];
    int line = 0;
    for (; fscanf(file, "%255s %255s", src, dst) == 2; line++)
        if (line % PARTS == _i) {
            while (shrink(dst, src)) {
            }
            check_reorder(dst, src);
        }
    fclose(file);
    ck_assert_int_gt(line, PARTS);
}
