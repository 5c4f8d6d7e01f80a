/* <memobj/dnnl.h> against oneDNN itself. */
#include "peers/onednn.h"
#include "support/fixtures.h"
#include "support/random.h"

#include <memobj/dnnl.h>

TEST(every_format_tag_crosses_the_bridge_and_back) {
    random_t random = {9};
    for (int tag = dnnl_a; tag < dnnl_format_tag_last; tag++) {
        const char *name = dnnl_fmt_tag2str((dnnl_format_tag_t)tag);
        char text[256];
        int length = sprintf(text, "%s", tag % 2 ? "f32" : "s8");
        for (int d = 0; d < (int)strcspn(name, "0123456789"); d++)
            length += sprintf(text + length, "%c%d", d ? 'x' : ':',
                              random_in(&random, 1, strchr(name, 'A' + d) ? 140 : 3));
        sprintf(text + length, ":%s", name);
        dnnl_memory_desc_t theirs = onednn_desc(text), back = NULL;
        mo_desc_t *ours = NULL, *parsed = parse(text);
        OK(mo_desc_from_dnnl(&ours, theirs));
        OK(mo_desc_to_dnnl(&back, ours));
        EXPECT(mo_desc_equal(ours, parsed) && dnnl_memory_desc_equal(back, theirs), "%s", text);
        dnnl_memory_desc_destroy(theirs);
        dnnl_memory_desc_destroy(back);
        mo_desc_release(ours);
        mo_desc_release(parsed);
    }
}

TEST(every_type_of_onednn_that_we_have_crosses_the_bridge_and_back) {
    static const dnnl_data_type_t types[] = {
        dnnl_s4,  dnnl_u4,   dnnl_s8,  dnnl_u8,  dnnl_s32,     dnnl_s64,     dnnl_e8m0,
        dnnl_f16, dnnl_bf16, dnnl_f32, dnnl_f64, dnnl_f4_e2m1, dnnl_f8_e4m3, dnnl_f8_e5m2};
    for (int i = 0; i < COUNT(types); i++) {
        dnnl_memory_desc_t theirs = NULL, back = NULL;
        mo_desc_t *ours = NULL;
        DNNL(dnnl_memory_desc_create_with_tag(&theirs, 2, (dnnl_dims_t){4, 6}, types[i], dnnl_ba));
        OK(mo_desc_from_dnnl(&ours, theirs));
        ck_assert_str_eq(mo_dtype_name(mo_desc_dtype(ours)), dnnl_dt2str(types[i]));
        ck_assert_uint_eq(mo_desc_size(ours), dnnl_memory_desc_get_size(theirs));
        OK(mo_desc_to_dnnl(&back, ours));
        ck_assert(dnnl_memory_desc_equal(back, theirs));
        dnnl_memory_desc_destroy(theirs);
        dnnl_memory_desc_destroy(back);
        mo_desc_release(ours);
    }
}

TEST(objects_cross_the_bridge_with_no_copy) {
    mo_memory_t *gapped =
                    borrow("f32:2x3:strides=5,1", (float[]){1, 2, 3, 0, 0, 4, 5, 6}, MO_READ_ONLY),
                *adopted = NULL, *back = NULL;
    mo_memory_t *halo = create("f32:2:pad=1+1"), *unnamed = create("f32:9x9:aB7b");
    dnnl_memory_t from = NULL, to = NULL;
    FAILS(MO_NOT_WRITABLE, "MO_READ_ONLY", mo_memory_to_dnnl(&from, gapped, onednn_engine(), 0));
    FAILS(MO_UNSUPPORTED, "halo", mo_memory_to_dnnl(&from, halo, onednn_engine(), 0));
    FAILS(MO_UNSUPPORTED, "format tag", mo_memory_to_dnnl(&from, unnamed, onednn_engine(), 0));
    OK(mo_memory_to_dnnl(&from, gapped, onednn_engine(), MO_READ_ONLY));
    OK(mo_memory_from_dnnl(&back, from, false, 0));
    ck_assert(mo_memory_get_data_handle(back) == mo_memory_get_data_handle(gapped) &&
              mo_desc_equal(mo_memory_desc(back), mo_memory_desc(gapped)));
    dnnl_memory_desc_t blocked = onednn_desc("f32:2x3:aB16b");
    DNNL(dnnl_memory_create(&to, blocked, onednn_engine(),
                            DNNL_MEMORY_ALLOCATE)); /* NOLINT(*-int-to-ptr) */
    DNNL(mo_dnnl_detail_reorder(to, from, onednn_engine()));
    OK(mo_memory_from_dnnl(&adopted, to, true, 0));
    ck_assert(element_at(adopted, DIMS(1, 2)) == 6 &&
              mo_memory_ownership(adopted) == MO_OWNERSHIP_ADOPTED);
    dnnl_memory_destroy(from);
    dnnl_memory_desc_destroy(blocked);
    RELEASE(gapped, adopted, back, halo, unnamed);
}

/* A zero point on the source asks for compensation, on every instruction set. */
TEST(an_int8_convolution_with_compensation_gives_the_right_sums) {
    mo_memory_t *image = create("s8:1x64x3x3:acdb"), *weights = create("s8:64x64x3x3"),
                *sums = create("s32:1x64x1x1:acdb"), *zero_point = create("s32:1"), *bytes = NULL;
    OK(mo_memory_fill(image, 4, NULL));
    OK(mo_memory_fill(weights, 2, NULL));
    OK(mo_memory_fill(zero_point, 3, NULL));
    dnnl_memory_desc_t src = NULL, any = NULL, dst = NULL;
    OK(mo_desc_to_dnnl(&src, mo_memory_desc(image)));
    OK(mo_desc_to_dnnl(&dst, mo_memory_desc(sums)));
    DNNL(dnnl_memory_desc_create_with_tag(&any, 4, (dnnl_dims_t){64, 64, 3, 3}, dnnl_s8,
                                          dnnl_format_tag_any));
    dnnl_primitive_attr_t attributes = NULL;
    dnnl_primitive_desc_t plan = NULL;
    dnnl_primitive_t convolution = NULL;
    DNNL(dnnl_primitive_attr_create(&attributes));
    DNNL(dnnl_primitive_attr_set_zero_points_mask(attributes, DNNL_ARG_SRC, 0));
    DNNL(dnnl_convolution_forward_primitive_desc_create(
        &plan, onednn_engine(), dnnl_forward_inference, dnnl_convolution_direct, src, any, NULL,
        dst, (dnnl_dims_t){1, 1}, NULL, (dnnl_dims_t){0}, (dnnl_dims_t){0}, attributes));
    const_dnnl_memory_desc_t wanted = dnnl_primitive_desc_query_md(plan, dnnl_query_weights_md, 0);
    mo_desc_t *refused = NULL;
    FAILS(MO_UNSUPPORTED, "opaque", mo_desc_from_dnnl(&refused, any));
    FAILS(MO_UNSUPPORTED, "compensation", mo_desc_from_dnnl(&refused, wanted));
    dnnl_exec_arg_t arguments[] = {{DNNL_ARG_WEIGHTS, NULL},
                                   {DNNL_ARG_SRC, NULL},
                                   {DNNL_ARG_DST, NULL},
                                   {DNNL_ARG_ATTR_ZERO_POINTS | DNNL_ARG_SRC, NULL}};
    OK(mo_memory_pack_for_dnnl(&bytes, &arguments[0].memory, weights, wanted, onednn_engine()));
    OK(mo_memory_to_dnnl(&arguments[1].memory, image, onednn_engine(), 0));
    OK(mo_memory_to_dnnl(&arguments[2].memory, sums, onednn_engine(), 0));
    OK(mo_memory_to_dnnl(&arguments[3].memory, zero_point, onednn_engine(), 0));
    DNNL(dnnl_primitive_create(&convolution, plan));
    DNNL(dnnl_primitive_execute(convolution, onednn_stream(), COUNT(arguments), arguments));
    DNNL(dnnl_stream_wait(onednn_stream()));
    for (int channel = 0; channel < 64; channel++)
        ck_assert_double_eq(element_at(sums, DIMS(0, channel, 0, 0)), 576 * (4 - 3) * 2);
    RELEASE(image, weights, sums, zero_point, bytes);
}
