/* The slabs of mo_reorder_in_slabs, put end to end, are the bytes that mo_reorder stores. */
#include "support/fixtures.h"
#include "support/oracle.h"

enum { MIB = 1 << 20 };

typedef struct {
    const mo_memory_t *expected;
    size_t taken, largest;
    int slabs, stop_at;
} taker_t;

static mo_status_t compare_slab(const void *bytes, size_t size, void *context) {
    taker_t *taker = context;
    const mo_desc_t *desc = mo_memory_desc(taker->expected);
    const uint8_t *expected = mo_memory_get_data_handle(taker->expected);
    EXPECT(size && size <= mo_desc_size(desc) - taker->taken && (uintptr_t)bytes % 64 == 0 &&
               same_bytes(bytes, expected + taker->taken, size),
           "slab %d of %s", taker->slabs, text_of(desc));
    taker->taken += size;
    taker->largest = size > taker->largest ? size : taker->largest;
    return ++taker->slabs == taker->stop_at ? MO_IO_ERROR : MO_OK;
}

static taker_t take_all(random_t *random, const char *target, const char *source,
                        mo_stream_t *stream) {
    mo_memory_t *expected = create(target), *src = create(source);
    random_bytes(random, mo_memory_get_data_handle(src), mo_desc_size(mo_memory_desc(src)));
    OK(mo_memory_zero_pad(src, NULL));
    OK(mo_reorder(expected, src, NULL, NULL));
    taker_t taker = {.expected = expected};
    OK(mo_reorder_in_slabs(mo_memory_desc(expected), src, compare_slab, &taker, stream));
    EXPECT(taker.taken == mo_desc_size(mo_memory_desc(expected)), "%s is cut short", target);
    RELEASE(expected, src);
    return taker;
}

static const struct {
    const char *target, *source;
    int most_mib;
} large[] = {{"f64:2x3x200001", "s8:2x3x200001:cba", 4},
             {"f64:1030x544:BA16a64b2a", "q8_0:1030x544", 4},
             {"s4:3001x3001", "u4:3001x3001", 4},
             {"s4:3x4194305", "u4:3x4194305", 5}, /* an odd row cannot end a slab */
             {"q8_0:1x4194336", "s8:1x4194336", 4},
             {"f64:9000x96:ba", "q4_0:9000x96", 4},
             {"f64:3x400000:pad=0+0,64+3:fill=2", "q4_0:3x400000", 4},
             {"f64:3x200000:pad=0+0,1+0:fill=2", "q4_0:3x200000", 4},
             {"f64:2x300001:aB8b:pad=2+2,1+1:fill=2", "s8:2x300001", 4},
             {"c128:3x40000:Ab4a:pad=5+6,0+1:fill=1-2i", "s8:3x40000", 4},
             {"u4:3:pad=9000001+9000001:fill=9", "s8:3", 4}};

TEST_EACH(large_tensors_come_in_bounded_slabs, COUNT(large)) {
    int jobs = 0;
    mo_stream_t *stream = threaded_stream(2, &jobs);
    const taker_t taker = take_all(&(random_t){5}, large[_i].target, large[_i].source, stream);
    ck_assert(taker.slabs > 1 && taker.largest <= (size_t)large[_i].most_mib * MIB);
    ck_assert(jobs > 0 || _i == COUNT(large) - 1);
    mo_stream_release(stream);
}

/* One turn has small tensors of any type. The other has wide elements, so as to be cut cheaply. */
TEST_EACH(random_layouts_come_in_byte_order, 2) {
    random_t random = {77};
    int cut = 0;
    for (int left = _i ? scaled_down_over(3, 24) : scaled_down(400); left > 0;) {
        int64_t dims[ORACLE_RANK];
        const int rank = oracle_random_dims(&random, dims, _i ? 500000 : 2000);
        const oracle_t target =
                           oracle_random(&random, _i ? oracle_type(MO_C128) : NULL, rank, dims),
                       source = oracle_random(&random, oracle_type(MO_S8), rank, dims);
        if (target.strided || (_i && target.size <= (size_t)4 * MIB))
            continue;
        cut += take_all(&random, target.text, source.text, NULL).slabs > 1;
        left--;
    }
    ck_assert(!_i || cut > 0);
}

TEST(a_status_stops_the_slabs) {
    mo_memory_t *zeros = create_on(NULL, "u8:13000000", MO_ZERO_DATA);
    taker_t taker = {.expected = zeros, .stop_at = 2};
    FAILS(MO_IO_ERROR, "",
          mo_reorder_in_slabs(mo_memory_desc(zeros), zeros, compare_slab, &taker, NULL));
    ck_assert_int_eq(taker.slabs, 2);
    mo_memory_release(zeros);
}

TEST(slabs_refuse_what_has_no_order_of_bytes_or_no_conversion) {
    static const char *const refusals[][2] = {
        {"c64:2:strides=2", "not dense"}, {"c64:3", "dims"}, {"f32:2", "imaginary"}};
    mo_memory_t *src = create("c64:2");
    for (int i = 0; i < COUNT(refusals); i++) {
        mo_desc_t *desc = parse(refusals[i][0]);
        FAILS(i == 2 ? MO_UNSUPPORTED : MO_INVALID_ARGUMENT, refusals[i][1],
              mo_reorder_in_slabs(desc, src, compare_slab, NULL, NULL));
        mo_desc_release(desc);
    }
    mo_memory_release(src);
}
