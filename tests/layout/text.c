/* The text form, layout names and fill values. */
#include "support/fixtures.h"
#include "support/oracle.h"

/* Stored text must keep its meaning: rows may be added here, and never changed. */
static const char *const spellings[][2] = {
    {"f32:1x3x224x224:nChw16c", "f32:1x3x224x224:aBcd16b"},
    {"f32:2x3:strides=10,1", "f32:2x3:strides=10,1"},
    {"f64:scalar", "f64:scalar"},
    {"u8:1x17x8x8:nhwc:pad=0+0,0+0,1+1,1+1:fill=128",
     "u8:1x17x8x8:acdb:pad=0+0,0+0,1+1,1+1:fill=128"},
    {"Float32:2X3", "f32:2x3"},
    {" BFLOAT16 : 2, 3 ,4 : acb \r\n", "bf16:2x3x4:acb"},
    {"int8:2 3  4", "s8:2x3x4"},
    {"uint4:0x3", "u4:0x3"},
    {"float8_e4m3fn:2 x 3:strides=1,2", "f8_e4m3:2x3:ba"},
    {"s8:2x8x8x3x3:gOIhw4i16o4i", "s8:2x8x8x3x3:aBCde4c16b4c"},
    {"f32:2x2x2x2x2:ldgoi", "f32:2x2x2x2x2:abdec"},
    {"f32:2x3x4:ntc", "f32:2x3x4:bac"},
    {"f32:2x3x4x5:aBcd8b:strides=480,160,40,8", "f32:2x3x4x5:aBcd8b:strides=480,160,40,8"},
    {"f32:2:FILL=-Infinity:Pad= 1 + 0", "f32:2:pad=1+0:fill=-inf"},
    {"f16:2:pad=1+0:fill=0.1", "f16:2:pad=1+0:fill=0.0999756"},
    {"f64:2:pad=1+0:fill=4.9e-324", "f64:2:pad=1+0:fill=4.94066e-324"},
    {"s32:2:pad=1+0:fill=1e3", "s32:2:pad=1+0:fill=1000"},
    {"bool:2:pad=1+0:fill=true", "bool:2:pad=1+0:fill=1"},
    {"c64:2:pad=1+0:fill=0-1.5j", "c64:2:pad=1+0:fill=0-1.5i"},
    {"u4:3:spare=keep", "u4:3:spare=keep"},
};

TEST_EACH(spellings_give_one_text, COUNT(spellings)) {
    mo_desc_t *desc = parse(spellings[_i][0]), *again = parse(spellings[_i][1]);
    ck_assert_str_eq(text_of(desc), spellings[_i][1]);
    ck_assert(mo_desc_equal(desc, again));
    mo_desc_release(desc);
    mo_desc_release(again);
}

static const struct {
    const char *text, *message;
    mo_status_t status;
} refusals[] = {
    {"f32:4611686018427387905", "too large", MO_OVERFLOW},
    {"f32:1x9223372036854775807:aB16b", "too large", MO_OVERFLOW},
    {"f32:9223372036854775808", "does not fit", MO_OVERFLOW},
    {"u8:4294967296x4294967296:strides=0,0", "too large", MO_OVERFLOW},
    {"u8:2:pad=9223372036854775807+0", "too large", MO_OVERFLOW},
    {"u8:2:A4294967296a4294967296a", "too large", MO_OVERFLOW},
    {"u8:2:A99999999999999999999a", "past 2^63", MO_OVERFLOW},
    {"", "TYPE:DIMS", MO_INVALID_ARGUMENT},
    {"f31:2", "unknown data type \"f31\"", MO_INVALID_ARGUMENT},
    {"f32:", "whole number", MO_INVALID_ARGUMENT},
    {"f32:2x", "whole number", MO_INVALID_ARGUMENT},
    {"f32:2.5", "at \".5\"", MO_INVALID_ARGUMENT},
    {"f32:2x-3", "dim 1 is negative", MO_INVALID_ARGUMENT},
    {"f32:1x1x1x1x1x1x1x1x1x1x1x1x1", "more than 12", MO_INVALID_ARGUMENT},
    {"f32:2x3:abc", "names 3 dims, and the tensor has 2", MO_INVALID_ARGUMENT},
    {"f32:2x3:aa", "each of a to b once", MO_INVALID_ARGUMENT},
    {"f32:2x3:ac", "each of a to b once", MO_INVALID_ARGUMENT},
    {"f32:2x3:aB", "no block for the capital B", MO_INVALID_ARGUMENT},
    {"f32:2x3:ab8b", "must then be a capital", MO_INVALID_ARGUMENT},
    {"f32:2x3:aB0b", "at \"0b\"", MO_INVALID_ARGUMENT},
    {"f32:2x3:aB8", "at \"8\"", MO_INVALID_ARGUMENT},
    {"f32:2:A2a2a2a2a2a2a2a2a2a2a2a2a2a", "more than 12 blocks", MO_INVALID_ARGUMENT},
    {"f32:2x3:ab:ba", "at \"ba\"", MO_INVALID_ARGUMENT},
    {"f32:2x3:stride=3,1", "at \"stride\"", MO_INVALID_ARGUMENT},
    {"f32:2x3:strides=1", "1 entries for 2 dims", MO_INVALID_ARGUMENT},
    {"f32:2:pad=1", "BEFORE+AFTER", MO_INVALID_ARGUMENT},
    {"f32:2:pad=1+1:pad=1+1", "twice", MO_INVALID_ARGUMENT},
    {"u4:3:spare=zero", "takes \"keep\"", MO_INVALID_ARGUMENT},
    {"f32:2:fill=1x", "not a number", MO_INVALID_ARGUMENT},
    {"f32:2:fill=", "not a number", MO_INVALID_ARGUMENT},
    {"f32:2:fill=1+2i", "not a number", MO_INVALID_ARGUMENT},
};

TEST_EACH(bad_text_is_refused_with_its_cause, COUNT(refusals)) {
    mo_desc_t *desc = (mo_desc_t *)&desc;
    FAILS(refusals[_i].status, refusals[_i].message, mo_desc_parse(&desc, refusals[_i].text));
    ck_assert_ptr_null(desc);
}

TEST(fills_that_the_type_cannot_hold_are_refused) {
    static const char *const fills[][2] = {{"u8", "256"},
                                           {"u8", "-1"},
                                           {"s8", "1.5"},
                                           {"s8", "nan"},
                                           {"s32", "-inf"},
                                           {"bool", "2"},
                                           {"s4", "8"},
                                           {"u64", "18446744073709551616"},
                                           {"s64", "-9223372036854775809"},
                                           {"f16", "65520"},
                                           {"f32", "1e-60"},
                                           {"f64", "1e999"},
                                           {"f64", "1e-999"},
                                           {"f8_e4m3", "-inf"},
                                           {"f8_e4m3", "500"},
                                           {"f4_e2m1", "8"},
                                           {"f4_e2m1", "nan"},
                                           {"e8m0", "-1"},
                                           {"e8m0", "1e-50"},
                                           {"c64", "1+1e50i"}};
    for (int i = 0; i < COUNT(fills); i++) {
        char text[80];
        mo_desc_t *desc = NULL;
        snprintf(text, sizeof text, "%s:2:pad=1+1:fill=%s", fills[i][0], fills[i][1]);
        FAILS(MO_INVALID_ARGUMENT, "cannot hold", mo_desc_parse(&desc, text));
    }
}

TEST_EACH(every_type_has_a_name_a_width_and_a_typed_fill, ORACLE_TYPE_COUNT) {
    const oracle_type_t *type = &oracle_types[_i];
    char text[80];
    snprintf(text, sizeof text, "%s:2:pad=1+1:fill=%s", type->name, type->fill_text);
    mo_desc_t *desc = parse(text);
    ck_assert_str_eq(mo_dtype_name(mo_desc_dtype(desc)), type->name);
    ck_assert_int_eq(mo_dtype_bits(type->dtype), type->bits);
    ck_assert_int_eq(mo_dtype_from_name(type->name), type->dtype);
    SAME_BYTES(mo_desc_halo_fill(desc), type->fill, (size_t)(type->bits + 7) / 8);
    ck_assert_str_eq(text_of(desc), text);
    mo_desc_release(desc);
}

TEST(types_are_found_by_any_name_and_have_a_class) {
    ck_assert_int_eq(mo_dtype_class(mo_dtype_from_name("Boolean")), MO_CLASS_BOOL);
    ck_assert_int_eq(mo_dtype_class(mo_dtype_from_name("i4")), MO_CLASS_SIGNED);
    ck_assert_int_eq(mo_dtype_class(mo_dtype_from_name("UINT64")), MO_CLASS_UNSIGNED);
    ck_assert_int_eq(mo_dtype_class(mo_dtype_from_name("e8m0")), MO_CLASS_FLOAT);
    ck_assert_int_eq(mo_dtype_class(mo_dtype_from_name("complex64")), MO_CLASS_COMPLEX);
    ck_assert_int_eq(mo_dtype_class(mo_dtype_from_name("Q6_K")), MO_CLASS_BLOCK);
    ck_assert_int_eq(mo_dtype_from_name(""), 0);
}

TEST(text_may_be_1024_bytes_and_no_more) {
    char text[1026];
    snprintf(text, sizeof text, "%-1025s", "f32:2");
    mo_desc_t *desc = NULL;
    FAILS(MO_INVALID_ARGUMENT, "longer than 1024 bytes", mo_desc_parse(&desc, text));
    text[1024] = '\0';
    desc = parse(text);
    char little[4];
    ck_assert_uint_eq(mo_desc_format(desc, little, sizeof little), 5);
    ck_assert_str_eq(little, "f32");
    ck_assert_uint_eq(mo_desc_format(desc, NULL, 0), 5);
    mo_desc_release(desc);
}

TEST_UNLESS(domain_names_match_their_letter_forms, 1, skip_without_data) {
    static const int64_t dims[] = {2, 3, 5, 7, 11, 13};
    FILE *file = open_data("layout-names.tsv");
    char name[64], letters[64];
    int rows = 0;
    for (; fscanf(file, "%63s %63s", name, letters) == 2; rows++) {
        int rank = (int)strcspn(letters, "0123456789");
        mo_desc_t *named = NULL, *lettered = NULL;
        OK(mo_desc_create(&named, MO_U8, rank, dims, name));
        OK(mo_desc_create(&lettered, MO_U8, rank, dims, letters));
        EXPECT(mo_desc_equal(named, lettered) &&
                   memcmp(mo_desc_strides(named), mo_desc_strides(lettered), (size_t)rank * 8) == 0,
               "%s gave %s, not %s", name, text_of(named), letters);
        mo_desc_release(named);
        mo_desc_release(lettered);
    }
    fclose(file);
    ck_assert_int_gt(rows, 0);
}
