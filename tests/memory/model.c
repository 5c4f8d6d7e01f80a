/* Random sequences of calls on several threads, against a simple model of who owns what. */
#include "support/fixtures.h"
#include "support/random.h"

#include <stdatomic.h>

enum { THREADS = 4, SLOTS = 6, MAILBOXES = 4, STEPS = 20000, ROOM = 128 };

/* A buffer, filled with its stamp. The model lets go of it just before the library is told to. */
typedef struct {
    uint8_t bytes[ROOM]; /* unless the library allocated them */
    mo_ownership_t ownership;
    size_t capacity;
    uint8_t stamp;
    atomic_int holders, releases;
    atomic_bool travelled; /* other threads may be letting go of it right now */
    bool has_callback;
} model_t;

typedef struct {
    mo_memory_t *memory;
    struct DLManagedTensorVersioned *export;
    model_t *model; /* NULL without a buffer */
    bool is_view;
} slot_t;

static model_t models[THREADS][STEPS];
static _Atomic(slot_t *) mailboxes[MAILBOXES];
static mo_desc_t *descs[2];

static void note_release(void *handle, void *context) {
    model_t *model = context;
    EXPECT(model->holders == 0 && model->releases++ == 0 && handle == model->bytes,
           "a wrong release");
    memset(handle, ~model->stamp, ROOM);
}

static mo_buffer_t offer(model_t *model, bool adopted) {
    model->ownership = adopted ? MO_OWNERSHIP_ADOPTED : MO_OWNERSHIP_BORROWED;
    model->capacity = ROOM;
    model->has_callback = adopted;
    return (mo_buffer_t){memset(model->bytes, model->stamp, ROOM), ROOM,
                         adopted ? note_release : NULL, model};
}

static void hold(slot_t *slot, model_t *model) {
    if (model)
        model->holders++;
    if (slot->model)
        slot->model->holders--;
    slot->model = model;
    slot->is_view = false;
}

static void stamp_owned(slot_t *slot, model_t *model) {
    model->ownership = MO_OWNERSHIP_OWNED;
    model->capacity = mo_memory_capacity(slot->memory);
    memset(mo_memory_get_data_handle(slot->memory), model->stamp, model->capacity);
}

static void empty(slot_t *slot) {
    hold(slot, NULL);
    mo_memory_release(slot->memory);
    mo_dlpack_release(slot->export);
    *slot = (slot_t){0};
}

static void check_slot(const slot_t *slot) {
    const model_t *model = slot->model;
    const size_t size = model ? mo_desc_size(mo_memory_desc(slot->memory)) : 0;
    EXPECT(mo_memory_ownership(slot->memory) ==
               (model && slot->memory ? model->ownership : MO_OWNERSHIP_NONE),
           "ownership");
    EXPECT(!model || (!model->releases && count_bytes(mo_memory_get_data_handle(slot->memory), size,
                                                      model->stamp) == size),
           "contents");
    EXPECT(!model || !slot->memory || model->travelled ||
               mo_memory_is_shared(slot->memory) == (model->holders > 1),
           "sharing");
}

static void detach_into(slot_t *to, slot_t *from) {
    model_t *model = from->model;
    mo_buffer_t buffer;
    if (model->holders > 1) {
        FAILS(MO_IN_USE, "also holds", mo_memory_detach(from->memory, &buffer));
        return;
    }
    OK(mo_memory_detach(from->memory, &buffer));
    OK(mo_memory_wrap(&to->memory, mo_memory_desc(from->memory), NULL, &buffer, 0));
    model->ownership =
        model->ownership == MO_OWNERSHIP_BORROWED ? MO_OWNERSHIP_BORROWED : MO_OWNERSHIP_ADOPTED;
    hold(to, model);
    hold(from, NULL);
}

static void resize(slot_t *slot, const mo_desc_t *desc, model_t *fresh) {
    const void *handle = mo_memory_get_data_handle(slot->memory);
    const bool kept = slot->model && slot->model->holders == 1 && !slot->is_view &&
                      slot->model->capacity >= mo_desc_size(desc);
    if (!kept)
        hold(slot, fresh);
    OK(mo_memory_resize(slot->memory, desc, 0));
    EXPECT(kept == (mo_memory_get_data_handle(slot->memory) == handle), "resize");
    if (!kept)
        stamp_owned(slot, fresh);
}

static void trade(slot_t *slot, _Atomic(slot_t *) *mailbox) {
    slot_t *parcel = malloc(sizeof *parcel);
    if (slot->model)
        slot->model->travelled = true;
    *parcel = *slot;
    parcel = atomic_exchange(mailbox, parcel);
    *slot = parcel ? *parcel : (slot_t){0};
    free(parcel);
}

/* `spare` is empty. */
static void take_step(random_t *random, slot_t *slot, slot_t *spare, model_t *fresh) {
    const mo_desc_t *desc = descs[random_in(random, 0, 1)];
    const bool bound = slot->memory && slot->model, local = !slot->model || !slot->model->travelled;
    const int step = random_in(random, 0, 8);
    if (step == 0) {
        OK(mo_memory_create(&spare->memory, desc, NULL, 0));
        hold(spare, fresh);
        stamp_owned(spare, fresh);
    } else if (step == 1) {
        const mo_buffer_t buffer = offer(fresh, one_in(random, 2));
        OK(mo_memory_wrap(&spare->memory, desc, NULL, &buffer, 0));
        hold(spare, fresh);
    } else if (step == 2 && slot->memory) {
        const mo_buffer_t buffer = offer(fresh, one_in(random, 2));
        hold(slot, fresh);
        OK(mo_memory_set_data_handle(slot->memory, &buffer, 0));
    } else if (step == 3 && bound && local) {
        detach_into(spare, slot);
    } else if (step == 4 && bound) {
        OK(mo_memory_slice(&spare->memory, slot->memory, DIMS(0), DIMS(1)));
        hold(spare, slot->model);
        spare->is_view = true;
    } else if (step == 5 && bound) {
        OK(mo_memory_to_dlpack(&spare->export, slot->memory, MO_EXPORT_BORROWED));
        hold(spare, slot->model);
    } else if (step == 6 && slot->memory && local) {
        resize(slot, desc, fresh);
    } else if (step == 7 && one_in(random, 3)) {
        trade(slot, &mailboxes[random_in(random, 0, MAILBOXES - 1)]);
    }
}

static void walk(int index, void *seed) {
    random_t random = {*(uint64_t *)seed + (uint64_t)index};
    slot_t slots[SLOTS] = {{0}};
    for (int step = 0; step < scaled_down(STEPS - 1); step++) {
        const int first = random_in(&random, 0, SLOTS - 1);
        slot_t *spare = &slots[(first + random_in(&random, 1, SLOTS - 1)) % SLOTS];
        models[index][step].stamp = (uint8_t)step;
        slot_t made = {0};
        take_step(&random, &slots[first], &made, &models[index][step]);
        if (made.memory || made.export) {
            empty(spare);
            *spare = made;
        }
        for (int i = 0; i < SLOTS; i++)
            check_slot(&slots[i]);
    }
    for (int i = 0; i < SLOTS; i++)
        empty(&slots[i]);
}

TEST_EACH(ownership_follows_the_model, 2) {
    mo_tracking_set_enabled(_i);
    descs[0] = parse("u8:40");
    descs[1] = parse("u8:100");
    run_threads(THREADS, walk, &(uint64_t){70 + 10 * (uint64_t)_i});
    for (int i = 0; i < MAILBOXES; i++) {
        ck_assert_ptr_nonnull(mailboxes[i]);
        empty(mailboxes[i]);
        free(mailboxes[i]);
    }
    for (int i = 0; i < THREADS * STEPS; i++)
        EXPECT(models[i / STEPS][i % STEPS].releases == models[i / STEPS][i % STEPS].has_callback,
               "buffer %d", i);
    ck_assert_uint_eq(mo_device_live_bytes(NULL), 0);
}
