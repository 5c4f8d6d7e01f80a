#include "faults/world.h"

#include "run/scratch.h"

#include <memobj/openmp.h>

#include <unistd.h>

static void count_release(void *handle, void *releases) {
    (void)handle;
    ++*(int *)releases;
}

void set_up_world(world_t *w, mo_device_t *device, int fd) {
    static const char *const texts[DESCS] = {"f32:2x3x4:strides=-16,4,1",
                                             "f16:2x3x4:aBc8b:pad=0+0,0+0,1+0:fill=1",
                                             "f32:300:A16a",
                                             "u4:2x3x4:acB2b",
                                             "f16:2x3x1",
                                             "q8_0:2x3x32",
                                             "s8:2x3x32:acb"};
    OK(mo_scratch_reserve()); /* with many cores, the first plan allocates this for good */
    static float values[64];
    static int64_t dims[] = {2, 2}, strides[] = {0, 1};
    memset(w, 0, sizeof *w);
    w->device = device;
    w->fd = fd;
    w->out_fd = -1;
    for (int i = 0; i < DESCS; i++)
        w->descs[i] = parse(texts[i]);
    OK(mo_stream_create(&w->stream, device));
    OK(mo_stream_create(&w->other_stream, device));
    mo_device_t *const places[OBJECTS] = {
        [THERE] = device, [SHARED] = device, [PACKED] = device, [BLOCKS] = device};
    const int kinds[OBJECTS] = {[THERE] = BLOCKED,     [SAME_HERE] = BLOCKED, [PACKED] = NIBBLES,
                                [FACTORS] = OF_GROUPS, [BLOCKS] = OF_BLOCKS,  [CODES] = OF_CODES};
    w->objects[SCALED] = create_scaled_on(device, "u4:2x3x32:aCB8c2b",
                                          SCHEME(MO_SCALES_MINMAX, DIMS(1, 1, 16), MO_F16, MO_U8));
    w->objects[OTHER_SCALED] = create_scaled_on(
        device, "f4_e2m1:2x3x32", SCHEME(MO_SCALES_NVFP4, DIMS(1, 1, 16), MO_F8_E4M3, 0));
    w->objects[ORDER] = create_on(device, "s32:3", MO_ZERO_DATA);
    for (int i = 0; i < SCALED; i++)
        if (i != VIEW && i != LENT)
            w->objects[i] = create_on(places[i], texts[kinds[i]], MO_ZERO_DATA);
    OK(mo_memory_slice(&w->objects[VIEW], w->objects[SHARED], DIMS(0, 0, 0), DIMS(1, 1, 1)));
    w->objects[LENT] = borrow(texts[PLAIN], values, MO_READ_ONLY);
    OK(mo_memory_set_label(w->objects[THERE], "old"));
    OK(mo_memory_map(&w->mapped, w->objects[SHARED], 0, NULL));
    OK(mo_pool_create(&w->pool, device, SIZE));
    OK(mo_reorder_plan_create(&w->reorder, w->descs[BLOCKED], w->descs[PLAIN], NULL));
    for (int i = 0; i < COUNT(w->items); i++) /* first fit leaves these to the search */
        w->items[i] = (mo_arena_item_t){i * 5 % 7, i * 5 % 7 + i % 3 + 1, NULL,
                                        (uint64_t)(i * 7 % 5 + 1), 1 + (uint64_t)i % 2 * 3};
    OK(mo_arena_plan_create(
        &w->plan, (mo_arena_item_t[]){{0, 1, w->descs[BLOCKED], 0, 0}, {0, 1, NULL, 9, 0}}, 2,
        NULL));
    OK(mo_arena_create(&w->arena, w->plan, device));
    OK(mo_device_allocate(&w->bytes, device, SIZE));
    w->offered = (mo_buffer_t){w->bytes.handle, SIZE, count_release, &w->releases};
    w->tensor = float_tensor(values, 2, dims, strides, &w->releases);
}

void tear_down_world(world_t *w) {
    mo_stream_release(w->stream);
    mo_stream_release(w->other_stream);
    mo_stream_release(w->out.stream);
    release_all(w->objects, OBJECTS);
    RELEASE(w->mapped, w->out.memory);
    for (int i = 0; i < DESCS; i++)
        mo_desc_release(w->descs[i]);
    mo_desc_release(w->out.desc);
    mo_device_release(w->out.device);
    mo_pool_release(w->pool);
    mo_pool_release(w->out.pool);
    mo_reorder_plan_release(w->reorder);
    mo_reorder_plan_release(w->out.reorder);
    mo_quant_plan_release(w->out.quant);
    mo_index_plan_release(w->out.indexing);
    mo_arena_release(w->arena);
    mo_arena_release(w->out.arena);
    mo_arena_plan_release(w->plan);
    mo_arena_plan_release(w->out.plan);
    mo_dlpack_release(w->out.tensor);
    mo_dlpack_release_legacy(w->out.legacy);
    mo_buffer_release(&w->out.buffer);
    mo_buffer_release(&w->bytes);
    mo_workspace_trim(0);
    if (w->out_fd >= 0)
        close(w->out_fd);
}

static void ignore_object(const mo_live_object_t *object, void *context) {
    (void)object;
    (void)context;
}

static mo_status_t ignore_slab(const void *bytes, size_t size, void *context) {
    (void)context;
    return bytes && size ? MO_OK : MO_INVALID_ARGUMENT;
}

static mo_status_t unmap(world_t *w) {
    const mo_status_t status = mo_memory_unmap(w->mapped, w->stream);
    w->mapped = status == MO_OK ? NULL : w->mapped;
    return status;
}

/* DO(whether it takes over what is offered, call) */
#define OBJECT(which) w->objects[which]
#define QUANT(flags, rule)                                                                         \
    &(mo_quant_t) {                                                                                \
        sizeof(mo_quant_t), flags, rule, DIMS(1, 1, 4), OBJECT(FACTORS), NULL, NULL                \
    }
#define CALLS(DO)                                                                                  \
    DO(0, mo_desc_create(&w->out.desc, MO_F32, 1, DIMS(3), "A4a"))                                 \
    DO(0, mo_desc_create_strided(&w->out.desc, MO_F32, 1, DIMS(3), DIMS(2)))                       \
    DO(0, mo_desc_create_with_halo(&w->out.desc, w->descs[LARGER], DIMS(1), NULL, 1))              \
    DO(0, mo_desc_parse(&w->out.desc, "f32:3:pad=1+1:fill=2"))                                     \
    DO(0, mo_desc_parse_with_dims(&w->out.desc, "f32:A4a", 1, DIMS(3)))                            \
    DO(0, mo_desc_create_like(&w->out.desc, w->descs[BLOCKED], MO_F32, DIMS(1, 2, 3), NULL))       \
    DO(0, mo_memory_create_from_text(&w->out.memory, "f32:A4a", 1, DIMS(3), w->device, 0))         \
    DO(1,                                                                                          \
       mo_memory_wrap_from_text(&w->out.memory, "f32:A4a", 1, DIMS(3), w->device, &w->offered, 0)) \
    DO(0, mo_reorder_in_slabs(w->descs[NIBBLES], OBJECT(THERE), ignore_slab, NULL, w->stream))     \
    DO(0, mo_memory_create(&w->out.memory, w->descs[BLOCKED], w->device, MO_ZERO_DATA))            \
    DO(1, mo_memory_wrap(&w->out.memory, w->descs[BLOCKED], w->device, &w->offered, 0))            \
    DO(1, mo_memory_set_data_handle(OBJECT(THERE), &w->offered, MO_ZERO_DATA))                     \
    DO(0, mo_memory_allocate(OBJECT(THERE), 0))                                                    \
    DO(0, mo_memory_resize(OBJECT(THERE), w->descs[LARGER], 0))                                    \
    DO(0, mo_memory_resize(OBJECT(THERE), w->descs[NIBBLES], 0))                                   \
    DO(0, mo_memory_detach(OBJECT(THERE), &w->out.buffer))                                         \
    DO(0, mo_memory_zero_pad(OBJECT(THERE), w->stream))                                            \
    DO(0, mo_memory_zero_pad(OBJECT(PACKED), NULL))                                                \
    DO(0, mo_memory_verify_padding(OBJECT(THERE), w->stream))                                      \
    DO(0, mo_memory_slice(&w->out.memory, OBJECT(SHARED), DIMS(0, 1, 1), DIMS(1, 1, 1)))           \
    DO(0, mo_memory_permute(&w->out.memory, OBJECT(THERE), (int[]){2, 1, 0}))                      \
    DO(0, mo_memory_reshape(&w->out.memory, OBJECT(SHARED), 2, DIMS(2, 12)))                       \
    DO(0, mo_desc_create_blocked(&w->out.desc, MO_F32, 1, DIMS(3), NULL, 1, &(mo_block_t){0, 4}))  \
    DO(0, mo_memory_slice_step(&w->out.memory, OBJECT(SHARED), DIMS(1, 0, 0), DIMS(2, 1, 2),       \
                               DIMS(-1, 1, 2)))                                                    \
    DO(0, mo_memory_broadcast(&w->out.memory, OBJECT(VIEW), 3, DIMS(2, 2, 2)))                     \
    DO(0, mo_memory_view(&w->out.memory, OBJECT(THERE), w->descs[BLOCKED], 0, 0))                  \
    DO(0,                                                                                          \
       mo_reorder_region(OBJECT(THERE), DIMS(0, 1, 0), OBJECT(THERE), NULL, DIMS(2, 2, 4), NULL))  \
    DO(0, mo_reorder_plan_create_region(&w->out.reorder, w->descs[BLOCKED], w->descs[PLAIN],       \
                                        DIMS(1, 2, 3)))                                            \
    DO(0, mo_memory_reserve(OBJECT(THERE), DIMS(2, 20, 4), NULL))                                  \
    DO(0, mo_memory_reserve(OBJECT(THERE), DIMS(2, 3, 4), NULL))                                   \
    DO(0, mo_memory_set_dims(OBJECT(THERE), DIMS(2, 9, 4), MO_ZERO_DATA, NULL))                    \
    DO(0, mo_memory_set_dims(OBJECT(THERE), DIMS(1, 5, 3), MO_ZERO_DATA, NULL))                    \
    DO(0, mo_memory_clone(&w->out.memory, OBJECT(HERE), w->device, NULL))                          \
    DO(0, mo_memory_make_writable(OBJECT(SHARED), NULL))                                           \
    DO(0, mo_memory_format(OBJECT(VIEW), NULL, 0, NULL, w->stream))                                \
    DO(0,                                                                                          \
       mo_memory_compare(OBJECT(THERE), OBJECT(HERE), 0, 0,                                        \
                         &(mo_comparison_t){.struct_size = sizeof(mo_comparison_t)}, w->stream))   \
    DO(0, mo_memory_count_losses(OBJECT(THERE), MO_BOOL,                                           \
                                 &(mo_losses_t){.struct_size = sizeof(mo_losses_t)}, w->stream))   \
    DO(0, mo_memory_set_label(OBJECT(THERE), "new"))                                               \
    DO(0, mo_tracking_list(ignore_object, NULL))                                                   \
    DO(0, mo_reorder(OBJECT(THERE), OBJECT(HERE), NULL, w->stream))                                \
    DO(0, mo_reorder(OBJECT(SAME_HERE), OBJECT(THERE), NULL, w->stream))                           \
    DO(0, mo_reorder(OBJECT(PACKED), OBJECT(THERE), NULL, NULL))                                   \
    DO(0, mo_reorder_plan_create(&w->out.reorder, w->descs[BLOCKED], w->descs[PLAIN], NULL))       \
    DO(0, mo_reorder_plan_run(w->reorder, OBJECT(THERE), OBJECT(SHARED), NULL))                    \
    DO(0, mo_memory_as_layout(&w->out.memory, OBJECT(THERE), w->descs[PLAIN], 128, NULL, NULL))    \
    DO(0, mo_memory_as_layout(&w->out.memory, OBJECT(THERE), w->descs[BLOCKED], 0, NULL, NULL))    \
    DO(0, mo_memory_map(&w->out.memory, OBJECT(SHARED), 0, w->stream))                             \
    DO(0, mo_quantize(OBJECT(PACKED), OBJECT(THERE), QUANT(0, MO_SCALES_ABSMAX), w->stream))       \
    DO(0, mo_dequantize(OBJECT(THERE), OBJECT(PACKED), QUANT(0, 0), NULL))                         \
    DO(0, mo_quant_plan_create(&w->out.quant, w->descs[NIBBLES], w->descs[PLAIN],                  \
                               QUANT(MO_QUANTIZE, 0)))                                             \
    DO(0, mo_reorder(OBJECT(BLOCKS), OBJECT(CODES), NULL, w->stream))                              \
    DO(0, mo_reorder_region(OBJECT(CODES), NULL, OBJECT(BLOCKS), DIMS(1, 0, 0), DIMS(1, 2, 32),    \
                            NULL))                                                                 \
    DO(0, mo_split_blocks(OBJECT(CODES), OBJECT(FACTORS), NULL, OBJECT(BLOCKS), w->stream))        \
    DO(0, mo_join_blocks(OBJECT(BLOCKS), OBJECT(CODES), OBJECT(FACTORS), NULL, NULL))              \
    DO(0, mo_memory_with_scales(&w->out.memory, OBJECT(PACKED), QUANT(0, 0)))                      \
    DO(0, mo_memory_create_scaled(&w->out.memory, w->descs[NIBBLES],                               \
                                  SCHEME(0, DIMS(1, 1, 2), MO_F32, MO_U4), w->device, 0))          \
    DO(0, mo_memory_view_codes(&w->out.memory, OBJECT(SCALED)))                                    \
    DO(0, mo_memory_slice(&w->out.memory, OBJECT(OTHER_SCALED), DIMS(1, 0, 0), DIMS(1, 3, 32)))    \
    DO(0, mo_memory_permute(&w->out.memory, OBJECT(SCALED), (int[]){2, 1, 0}))                     \
    DO(0, mo_memory_clone(&w->out.memory, OBJECT(SCALED), NULL, NULL))                             \
    DO(0, mo_memory_as_layout(&w->out.memory, OBJECT(SCALED), w->descs[OF_CODES], 0, NULL, NULL))  \
    DO(0, mo_memory_set_dims(OBJECT(SCALED), DIMS(9, 3, 32), MO_ZERO_DATA, w->stream))             \
    DO(0, mo_memory_reserve(OBJECT(OTHER_SCALED), DIMS(9, 3, 32), NULL))                           \
    DO(0, mo_memory_advise(OBJECT(SCALED), MO_WILL_NEED))                                          \
    DO(0, mo_memory_get_element(OBJECT(SCALED), DIMS(1, 1, 1), MO_F32, &(float){0}))               \
    DO(0, mo_memory_compare(OBJECT(SCALED), OBJECT(BLOCKS), 0, 0,                                  \
                            &(mo_comparison_t){.struct_size = sizeof(mo_comparison_t)}, NULL))     \
    DO(0, mo_memory_format(OBJECT(SCALED), NULL, 0, NULL, NULL))                                   \
    DO(0, mo_reorder(OBJECT(OTHER_SCALED), OBJECT(SCALED), NULL, w->stream))                       \
    DO(0, mo_reorder_region(OBJECT(OTHER_SCALED), NULL, OBJECT(OTHER_SCALED), DIMS(0, 0, 1),       \
                            DIMS(2, 3, 16), NULL))                                                 \
    DO(0, mo_gather(OBJECT(THERE), OBJECT(THERE), 1, OBJECT(ORDER), 0, w->stream))                 \
    DO(0, mo_gather(OBJECT(SCALED), OBJECT(BLOCKS), 1, OBJECT(ORDER), 0, NULL))                    \
    DO(0, mo_gather(OBJECT(SCALED), OBJECT(SCALED), 1, OBJECT(ORDER), 0, NULL))                    \
    DO(0, mo_scatter(OBJECT(BLOCKS), OBJECT(OTHER_SCALED), 1, OBJECT(ORDER), 0, w->stream))        \
    DO(0, mo_scatter(OBJECT(SCALED), OBJECT(CODES), 1, OBJECT(ORDER), 0, NULL))                    \
    DO(0, mo_gather_plan_create(&w->out.indexing, OBJECT(THERE), OBJECT(HERE), 0, 0))              \
    DO(0, mo_scatter_plan_create(&w->out.indexing, OBJECT(SCALED), OBJECT(CODES), 0, 0))           \
    DO(0, unmap(w))                                                                                \
    DO(0, mo_memory_fill(OBJECT(THERE), 2, w->stream))                                             \
    DO(0, mo_memory_get_element(OBJECT(THERE), DIMS(0, 0, 0), MO_F32, &(float){0}))                \
    DO(0, mo_memory_set_element(OBJECT(THERE), DIMS(0, 0, 0), MO_F32, &(float){0}))                \
    DO(0, mo_device_create(&w->out.device, "own",                                                  \
                           &(mo_backend_t){sizeof(mo_backend_t), MO_HANDLE_HOST, 0,                \
                                           never_allocate, never_free, .copy = NULL},              \
                           NULL))                                                                  \
    DO(0, mo_device_get_info(w->device,                                                            \
                             &(mo_device_info_t){.struct_size = sizeof(mo_device_info_t)}))        \
    DO(0, mo_device_allocate(&w->out.buffer, w->device, 100))                                      \
    DO(0, mo_device_sync(w->device))                                                               \
    DO(0, mo_stream_create(&w->out.stream, w->device))                                             \
    DO(0, mo_stream_create_openmp(&w->out.stream, 0))                                              \
    DO(0, mo_stream_wrap(&w->out.stream, w->device, mo_stream_native_queue(w->stream)))            \
    DO(0, mo_stream_order_after(w->stream, w->other_stream))                                       \
    DO(0, mo_stream_wait(w->stream))                                                               \
    DO(0, mo_pool_create(&w->out.pool, w->device, SIZE))                                           \
    DO(0, mo_pool_acquire(&w->out.memory, w->pool, w->descs[BLOCKED], 0))                          \
    DO(0, mo_workspace_acquire(&w->out.buffer, w->device, 100))                                    \
    DO(0, mo_contiguous_create(&w->out.buffer, w->device, (ptrdiff_t[]){1, 2}, 2, NULL, 0))        \
    DO(0, mo_arena_plan_create(&w->out.plan, w->items, COUNT(w->items),                            \
                               &(mo_arena_options_t){sizeof(mo_arena_options_t), .effort = 400}))  \
    DO(0, mo_arena_create(&w->out.arena, w->plan, w->device))                                      \
    DO(1, mo_arena_wrap(&w->out.arena, w->plan, w->device, &w->offered))                           \
    DO(0, mo_arena_acquire(&w->out.memory, w->arena, 0, NULL, 0))                                  \
    DO(0, mo_arena_acquire(&w->out.memory, w->arena, 1, NULL, 0))                                  \
    DO(1, mo_memory_from_dlpack(&w->out.memory, &w->tensor, 0))                                    \
    DO(0, mo_memory_to_dlpack(&w->out.tensor, OBJECT(SHARED), MO_EXPORT_COPY_IF_UNSAFE))           \
    DO(0, mo_memory_to_dlpack_legacy(&w->out.legacy, OBJECT(LENT), MO_EXPORT_COPY_IF_UNSAFE))      \
    DO(0, mo_memory_from_file(&w->out.memory, w->descs[BLOCKED], "/proc/self/exe", 2,              \
                              MO_FILE_COPY_ON_WRITE, 0))                                           \
    DO(0, mo_memory_from_fd(&w->out.memory, w->descs[BLOCKED], w->fd, 2, MO_FILE_SHARED, 0))       \
    DO(0, mo_memory_create_shared(&w->out.memory, &w->out_fd, w->descs[BLOCKED], 0))

static mo_status_t never_allocate(void *state, size_t size, void **handle) {
    ck_abort_msg("%p, %zu, %p", state, size, (void *)handle);
}

static void never_free(void *state, void *handle, size_t size) {
    ck_abort_msg("%p, %p, %zu", state, handle, size);
}

#define DESCRIBE(adopts, call) {adopts, #call},
const call_t calls[] = {CALLS(DESCRIBE)};
const int call_count = COUNT(calls);

mo_status_t make_call(world_t *w, int which) {
#define MAKE(adopts, call)                                                                         \
    if (which-- == 0)                                                                              \
        return call;
    CALLS(MAKE)
    return MO_OK;
}
