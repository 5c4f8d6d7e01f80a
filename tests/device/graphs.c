/* Capturing work into a graph of the stand-in runtime, and replaying it. */
#include "support/devices.h"

static mo_device_t *device;
static mo_stream_t *stream;

/* Calls one of the runtime's functions, which here all take at most two pointers. */
static void call(int vendor, const char *name, void *first, void *second) {
    int (*function)(void *, void *) = NULL;
    char symbol[64];
    snprintf(symbol, sizeof symbol, "%s%s", vendor ? "hip" : "cuda", name);
    memcpy(&function, &(void *){standin_call(symbol)}, sizeof function);
    EXPECT(function(first, second) == 0, "%s failed", symbol);
}

static void open_stream(int vendor) {
    mo_checker_set_enabled(false); /* It verifies padding, which takes a wait. */
    device = standin_device(vendor);
    OK(mo_stream_create(&stream, device));
}

static void begin_capture(int vendor) {
    call(vendor, "StreamBeginCapture", mo_stream_native_queue(stream), NULL);
}

static void *end_capture(int vendor) {
    void *graph = NULL;
    call(vendor, "StreamEndCapture", mo_stream_native_queue(stream), &graph);
    return graph;
}

static void replay_and_destroy(int vendor, void *graph) {
    call(vendor, "GraphLaunch", graph, mo_stream_native_queue(stream));
    call(vendor, "GraphDestroy", graph, NULL);
    mo_stream_release(stream);
}

TEST_EACH(a_capture_takes_any_number_of_objects, 2) {
    enum { OBJECTS = 300 };
    mo_memory_t *objects[OBJECTS];
    open_stream(_i);
    mo_memory_t *spare = create_on(device, "f32:1", 0);
    for (int i = 0; i < OBJECTS; i++)
        objects[i] = create_on(device, i % 2 ? "f32:3" : "f16:3:A8a", MO_ZERO_DATA);
    begin_capture(_i);
    for (int i = 1; i < OBJECTS; i++)
        OK(mo_reorder(objects[i], objects[i - 1], NULL, stream));
    RELEASE(spare);
    void *graph = end_capture(_i);
    OK(mo_memory_fill(objects[0], 7, NULL));
    ck_assert(element_at(objects[OBJECTS - 1], DIMS(2)) == 0);
    replay_and_destroy(_i, graph);
    ck_assert(element_at(objects[OBJECTS - 1], DIMS(2)) == 7);
    for (int i = 0; i < OBJECTS; i++)
        RELEASE(objects[i]);
    ck_assert_uint_eq(use_standin()->used, 0);
}

TEST_EACH(planned_work_is_built_beforehand_and_replayed, 2) {
    open_stream(_i);
    mo_memory_t *real = create_on(device, "f32:256x256", MO_ZERO_DATA),
                *codes = create_on(device, "s8:256x256:ba", 0),
                *scales = create_on(device, "f32:256x8", 0),
                *cache = create_on(device, "q8_0:300x256", MO_ZERO_DATA),
                *back = create_on(device, "f16:256x256", 0),
                *slots = create_on(device, "s32:256", MO_ZERO_DATA);
    const mo_quant_t quant = {sizeof quant, MO_QUANTIZE, MO_SCALES_ABSMAX, DIMS(1, 32), scales,
                              NULL,         NULL};
    mo_quant_plan_t *quantise = NULL;
    mo_reorder_plan_t *dequantise = NULL;
    mo_index_plan_t *scatter = NULL;
    OK(mo_quant_plan_create(&quantise, mo_memory_desc(codes), mo_memory_desc(real), &quant));
    OK(mo_reorder_plan_create(
        &dequantise, mo_memory_desc(back), mo_memory_desc(codes),
        OPTIONS(MO_DEQUANTIZE, .scale_count = 256, .scales = (float[256]){[255] = 4})));
    OK(mo_scatter_plan_create(&scatter, cache, back, 0, 0));
    const long launches = use_standin()->launches;
    OK(mo_quant_plan_build(quantise, device));
    OK(mo_reorder_plan_build(dequantise, device));
    OK(mo_index_plan_build(scatter, cache, back, slots));
    const long builds = use_standin()->builds;
    begin_capture(_i);
    OK(mo_quant_plan_run(quantise, codes, real, &quant, stream));
    OK(mo_reorder_plan_run(dequantise, back, codes, stream));
    OK(mo_index_plan_run(scatter, cache, back, slots, stream));
    void *graph = end_capture(_i);
    ck_assert(use_standin()->builds == builds && use_standin()->launches == launches + 3);
    OK(mo_memory_fill(real, 254, NULL));
    OK(mo_memory_fill(slots, 299, NULL));
    replay_and_destroy(_i, graph);
    ck_assert(element_at(scales, DIMS(255, 7)) == 2 &&
              element_at(cache, DIMS(299, 255)) == 4 * 127 && element_at(cache, DIMS(0, 0)) == 0);
    mo_quant_plan_release(quantise);
    mo_reorder_plan_release(dequantise);
    mo_index_plan_release(scatter);
    RELEASE(real, codes, scales, cache, back, slots);
    ck_assert_uint_eq(use_standin()->used, 0);
}

TEST_EACH(what_would_break_a_capture_is_refused, 2) {
    open_stream(_i);
    mo_memory_t *there = create_on(device, "f32:8x256", MO_ZERO_DATA), *here = create("f16:8x256"),
                *codes = create_on(device, "s8:8x256", 0),
                *blocks = create_on(device, "q4_k:8x256", 0), *made = NULL;
    begin_capture(_i);
    FAILS(MO_UNSUPPORTED, "to wait", mo_stream_wait(stream));
    FAILS(MO_UNSUPPORTED, "to wait", mo_device_sync(device));
    FAILS(MO_UNSUPPORTED, "to wait", mo_reorder(here, there, NULL, stream));
    FAILS(MO_UNSUPPORTED, "to wait", mo_reorder(blocks, there, NULL, stream));
    FAILS(MO_UNSUPPORTED, "to allocate", mo_memory_clone(&made, there, device, stream));
    FAILS(MO_UNSUPPORTED, "being captured",
          mo_reorder(codes, there, OPTIONS(MO_QUANTIZE, .scale_count = 8, .scales = (float[8]){5}),
                     stream));
    FAILS(MO_UNSUPPORTED, "being captured", mo_reorder(codes, there, NULL, NULL));
    FAILS(MO_UNSUPPORTED, "being captured", mo_memory_fill(there, 0, NULL));
    FAILS(MO_UNSUPPORTED, "being captured",
          mo_memory_get_element(there, DIMS(0, 0), MO_F32, &(float){0}));
    ck_assert_int_eq(use_standin()->queued, 0);
    replay_and_destroy(_i, end_capture(_i));
    RELEASE(there, here, codes, blocks);
}
