/* A program for the headers of 1.0, which passes every struct that starts with its size. */
#include "../holds.h"

static mo_status_t allocate(void *state, size_t size, void **handle) {
    ++*(int *)state;
    *handle = aligned_alloc(64, size);
    return MO_OK;
}

static void release(void *state, void *handle, size_t size) {
    (void)state, (void)size;
    free(handle);
}

static void count_labelled(const mo_live_object_t *object, void *count) {
    *(int *)count += object->struct_size >= sizeof *object && strcmp(object->label, "codes") == 0;
}

int main(void) {
    int allocations = 0, labelled = 0;
    const mo_backend_t backend = {sizeof backend, MO_HANDLE_HOST, .allocate = allocate,
                                  .free = release};
    mo_device_t *device = NULL;
    mo_device_info_t info = {.struct_size = sizeof info};
    HOLDS(!mo_device_create(&device, "own:2", &backend, &allocations));
    HOLDS(!mo_device_get_info(device, &info) && info.index == 2 && info.struct_size == sizeof info);

    mo_desc_t *floats = NULL, *bytes = NULL;
    mo_pool_t *pool = NULL;
    memory_t *src = NULL, *dst = NULL;
    mo_pool_stats_t stats = {.struct_size = sizeof stats};
    mo_tracking_set_enabled(true);
    HOLDS(!mo_desc_parse(&floats, "f32:2") && !mo_desc_parse(&bytes, "s8:2"));
    HOLDS(!mo_pool_create(&pool, device, 4096) && !mo_pool_acquire(&dst, pool, bytes, 0));
    HOLDS(!mo_pool_get_stats(pool, &stats) && stats.misses == 1 && allocations == 1);
    HOLDS(!mo_memory_set_label(dst, "codes") && !mo_tracking_list(count_labelled, &labelled) &&
          labelled == 1);

    float values[] = {3, -8};
    const mo_reorder_options_t options = {sizeof options, MO_QUANTIZE, .scale_count = 1,
                                          .scales = (float[]){0.5F}};
    mo_reorder_plan_t *reorder = NULL;
    HOLDS(!mo_memory_wrap(&src, floats, NULL, &(mo_buffer_t){.handle = values, sizeof values}, 0));
    HOLDS(!mo_reorder_plan_create(&reorder, bytes, floats, &options) &&
          !mo_reorder(dst, src, &options, NULL));
    HOLDS(memcmp(mo_memory_get_data_handle(dst), (int8_t[]){6, -16}, 2) == 0);

    const mo_arena_item_t items[] = {{0, 2, floats, 0, 0}, {1, 3, floats, 0, 0}};
    const mo_arena_options_t effort = {sizeof effort, .effort = 1};
    mo_arena_plan_t *plan = NULL;
    HOLDS(!mo_arena_plan_create(&plan, items, 2, &effort) && mo_arena_plan_size(plan) == 72);

    mo_arena_plan_release(plan);
    mo_reorder_plan_release(reorder);
    mo_memory_release(src);
    mo_memory_release(dst);
    mo_pool_release(pool);
    mo_desc_release(floats);
    mo_desc_release(bytes);
    mo_device_release(device);
}
