/* Every public call that does real work, and the objects that they need. */
#ifndef TESTS_FAULTS_WORLD_H
#define TESTS_FAULTS_WORLD_H

#include "support/devices.h"
#include "support/dlpack.h"

enum { DESCS = 7, OBJECTS = 13, SIZE = 1024 };
enum { PLAIN, BLOCKED, LARGER, NIBBLES, OF_GROUPS, OF_BLOCKS, OF_CODES };
enum {
    THERE,
    HERE,
    SAME_HERE,
    SHARED,
    VIEW,
    LENT,
    PACKED,
    FACTORS,
    BLOCKS,
    CODES,
    SCALED,
    OTHER_SCALED,
    ORDER
};

typedef struct {
    mo_device_t *device;
    mo_stream_t *stream, *other_stream;
    mo_desc_t *descs[DESCS];
    mo_memory_t *objects[OBJECTS], *mapped;
    mo_pool_t *pool;
    mo_reorder_plan_t *reorder;
    mo_arena_item_t items[12];
    mo_arena_plan_t *plan;
    mo_arena_t *arena;
    mo_buffer_t bytes, offered; /* the same bytes; the second's release only counts */
    int releases, fd;
    struct DLManagedTensorVersioned tensor;
    /* What a call may make. */
    struct {
        mo_desc_t *desc;
        mo_memory_t *memory;
        mo_device_t *device;
        mo_stream_t *stream;
        mo_pool_t *pool;
        mo_reorder_plan_t *reorder;
        mo_quant_plan_t *quant;
        mo_index_plan_t *indexing;
        mo_arena_plan_t *plan;
        mo_arena_t *arena;
        struct DLManagedTensorVersioned *tensor;
        struct DLManagedTensor *legacy;
        mo_buffer_t buffer;
    } out;
    int out_fd;
} world_t;

typedef struct {
    int adopts; /* it takes over what is offered */
    const char *text;
} call_t;

extern const call_t calls[];
extern const int call_count;

/* `fd` is a file of SIZE bytes. */
void set_up_world(world_t *w, mo_device_t *device, int fd);
mo_status_t make_call(world_t *w, int which);
void tear_down_world(world_t *w);

#endif
