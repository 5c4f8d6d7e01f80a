/* The work whose instructions neon.sh counts. It prints each case's elements and text, and runs the
 * case's plan between two calls that the script finds in QEMU's log. */
#include "bench/bench.h"

enum { PERIOD = 512 };

#define PAIR(src, dst)                                                                             \
    { src ":32x512", dst ":32x512" }
#define TRANSPOSED(type)                                                                           \
    { type ":128x128", type ":128x128:ba" }

static const char *const cases[][2] = {
    PAIR("f32", "bf16"),
    PAIR("bf16", "f32"),
    PAIR("f32", "f16"),
    PAIR("f16", "f32"),
    PAIR("bf16", "f16"),
    PAIR("f16", "bf16"),
    PAIR("f32", "s8"),
    PAIR("s8", "f32"),
    PAIR("u8", "f32"),
    PAIR("s8", "bf16"),
    PAIR("s32", "f32"),
    PAIR("f64", "f32"),
    PAIR("f32", "f8_e4m3"),
    PAIR("f8_e4m3", "f32"),
    PAIR("bf16", "f8_e4m3"),
    PAIR("f8_e4m3", "bf16"),
    PAIR("f32", "s4"),
    PAIR("s4", "f32"),
    PAIR("f32", "q8_0"),
    PAIR("q8_0", "f32"),
    PAIR("f32", "q4_0"),
    PAIR("q4_0", "f32"),
    PAIR("mxfp4", "f32"),
    PAIR("q4_k", "f32"),
    PAIR("q6_k", "f32"),
    TRANSPOSED("u4"),
    TRANSPOSED("u8"),
    TRANSPOSED("bf16"),
    TRANSPOSED("f32"),
    {"f32:1x32x16x32", "f32:1x32x16x32:nChw16c"},
    {"u8:1x3x48x128:nhwc", "f32:1x3x48x128"},
};

__attribute__((noinline)) static void start_counting(void) {
    __asm__ volatile("nop");
}

__attribute__((noinline)) static void stop_counting(void) {
    __asm__ volatile("nop; nop"); /* This differs, so that the two are not merged. */
}

static mo_memory_t *create(const char *text) {
    mo_desc_t *desc = must_parse(text);
    mo_memory_t *memory = NULL;
    MUST(mo_memory_create(&memory, desc, NULL, 0));
    mo_desc_release(desc);
    return memory;
}

/* A type that cannot be encoded gets bytes that are a finite number in any field. */
static mo_memory_t *create_source(const char *text, const mo_memory_t *values) {
    mo_memory_t *memory = create(text),
                *period = create_flat(mo_desc_dtype(mo_memory_desc(memory)), PERIOD);
    uint8_t *bytes = mo_memory_get_data_handle(memory), *from = mo_memory_get_data_handle(period);
    const size_t size = mo_desc_size(mo_memory_desc(period));
    if (mo_reorder(period, values, NULL, NULL) != MO_OK)
        memset(from, 0x2B, size);
    for (size_t at = 0; at < mo_desc_size(mo_memory_desc(memory)); at += size)
        memcpy(bytes + at, from, size);
    mo_memory_release(period);
    return memory;
}

int main(void) {
    mo_memory_t *values = create_with_values("f32:512");
    for (int i = 0; i < COUNT(cases); i++) {
        mo_memory_t *src = create_source(cases[i][0], values), *dst = create(cases[i][1]);
        const mo_desc_t *desc = mo_memory_desc(dst);
        mo_reorder_plan_t *plan = NULL;
        MUST(mo_reorder_plan_create(&plan, desc, mo_memory_desc(src), NULL));
        start_counting();
        MUST(mo_reorder_plan_run(plan, dst, src, NULL));
        stop_counting();
        printf("%lld %s %s\n", (long long)mo_desc_element_count(desc), cases[i][0], cases[i][1]);
        mo_reorder_plan_release(plan);
        mo_memory_release(dst);
        mo_memory_release(src);
    }
    mo_memory_release(values);
    return 0;
}
