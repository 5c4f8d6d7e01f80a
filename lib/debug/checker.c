/* The checker, which looks at a watched object whenever a call uses it, and reports mistakes. */
#include "base/lock.h"
#include "base/os.h"
#include "base/sanitizer.h"
#include "debug/debug.h"
#include "fill/fill.h"
#include "layout/fills.h"
#include "memory/object.h"

#include <memobj/checker.h>

#include <inttypes.h>

enum { LANES = 4 };

typedef struct {
    const uint8_t *base;
    uint64_t lanes[LANES];
} sum_t;

/* This step is reversible, so a change to a single word always changes the sum. */
static uint64_t mix(uint64_t sum, uint64_t word) {
    sum = (sum ^ word) * UINT64_C(0x9E3779B97F4A7C15);
    return sum ^ sum >> 29;
}

static void add_run(sum_t *sum, const uint8_t *bytes, size_t size, uint8_t mask) {
    uint64_t words[LANES], lanes[LANES];
    memcpy(lanes, sum->lanes, sizeof lanes);
    for (; size >= sizeof words; size -= sizeof words, bytes += sizeof words) {
        memcpy(words, bytes, sizeof words);
        for (int i = 0; i < LANES; i++)
            lanes[i] = mix(lanes[i], words[i]);
    }
    for (size_t i = 0; i < size; i++)
        lanes[i % LANES] = mix(lanes[i % LANES], bytes[i] & mask);
    memcpy(sum->lanes, lanes, sizeof lanes);
}

static mo_status_t add_fill(const mo_fill_nest_t *fill, void *context) {
    sum_t *sum = context;
    const mo_nest_t *bytes = &fill->bytes;
    int64_t at[MO_OPERANDS] = {bytes->at[MO_DST]}, turns[MO_MAX_LOOPS] = {0};
    do
        add_run(sum, sum->base + at[MO_DST], (size_t)bytes->loops[0].count, fill->mask);
    while (mo_advance(at, turns, bytes->loops + 1, bytes->count - 1));
    return MO_OK;
}

/* Sums the data of a tensor in host memory, without gaps and padding. `desc` must not overlap. */
static uint64_t checksum(const void *handle, const mo_desc_t *desc) {
    static const uint8_t any[MO_MAX_ELEMENT_SIZE];
    sum_t sum = {handle, {0}};
    uint64_t all = 0;
    (void)mo_visit_data(desc, any, add_fill, &sum);
    for (int i = 0; i < LANES; i++)
        all = mix(all, sum.lanes[i]);
    return all;
}

enum {
    GUARD_FILL = 0xA5,
    /* A read of a part of an object has about this many bytes checked on average, so that a loop
     * over elements stays linear. */
    BYTES_FOR_A_PARTIAL_READ = 16 << 10,
    MAY_BE_UNMAPPED_FROM = 4096
};

/* Describes the call during which the checker looks at an object. */
typedef struct {
    const mo_memory_t *memory;
    mo_record_t *record;
    mo_use_t use;
    const void *caller;
    bool fails;
    const mo_planned_item_t
        *items; /* For an overlap: the item that is acquired, and the one that is held. */
} look_t;

/* The user's callback for reports, which changes under MO_LOCK_TRACKING. */
static struct receiver {
    mo_mistake_callback_t callback;
    void *context;
} receiver;

void mo_checker_set_callback(mo_mistake_callback_t callback, void *context) {
    mo_lock(MO_LOCK_TRACKING);
    receiver = (struct receiver){callback, context};
    mo_unlock(MO_LOCK_TRACKING);
}

static bool is_first(atomic_uint *reported, unsigned bit) {
    return !(atomic_fetch_or(reported, 1U << bit) >> bit & 1);
}

static bool gives_up_buffer(const look_t *look) {
    return look->use == MO_REBINDS || look->use == MO_RELEASES;
}

static void add_item(mo_text_t *text, const mo_planned_item_t *item) {
    mo_text_add(text, "item %zu, planned for steps %" PRId64 " up to %" PRId64, item->index,
                item->lower, item->upper);
}

/* `at` is the element offset of dirty padding, or the index of the guard's first changed byte. */
static void explain(mo_text_t *text, const look_t *look, mo_mistake_t mistake, int64_t at) {
    const mo_lease_t *lease = look->record->lease;
    switch (mistake) {
    case MO_MISTAKE_DIRTY_PADDING:
        mo_text_add(text, "has dirty padding at ");
        mo_text_add_position(text, look->memory->desc, at);
        break;
    case MO_MISTAKE_OVERRUN:
        mo_text_add(text, "was written past the end of its buffer, at byte %zu of %zu",
                    look->memory->binding.storage->buffer.capacity + (size_t)at,
                    look->memory->binding.storage->buffer.capacity);
        break;
    case MO_MISTAKE_UNDERRUN:
        mo_text_add(text, "was written before the start of its buffer, at byte %" PRId64,
                    at - MO_GUARD_BYTES);
        break;
    case MO_MISTAKE_READ_ONLY_CHANGED:
        mo_text_add(text, "is read-only, but its bytes have changed");
        break;
    case MO_MISTAKE_ALREADY_RELEASED:
        mo_text_add(text, "is %s after its last release, at ",
                    look->use == MO_RELEASES ? "released again" : "used");
        mo_text_add_caller(text, look->record->released_at);
        break;
    case MO_MISTAKE_OVERLAPPING_ARENA_ITEM:
        mo_text_add(text, "is acquired as the arena's ");
        add_item(text, &look->items[0]);
        mo_text_add(text, ", while an object on the same bytes is still held: ");
        add_item(text, &look->items[1]);
        break;
    case MO_MISTAKE_STALE_ARENA_ITEM:
        mo_text_add(text, "is stale: it is the arena's ");
        add_item(text, &lease->item);
        mo_text_add(text, ", and its bytes have gone to ");
        add_item(text, &lease->successor);
        mo_text_add(text, ": ");
        mo_text_add_object(text, lease->taken_by);
        break;
    }
}

static mo_status_t status_of(mo_mistake_t mistake) {
    switch (mistake) {
    case MO_MISTAKE_DIRTY_PADDING: return MO_DIRTY_PADDING;
    case MO_MISTAKE_OVERRUN:
    case MO_MISTAKE_UNDERRUN:
    case MO_MISTAKE_READ_ONLY_CHANGED: return MO_CORRUPTED;
    default: return MO_INVALID_ARGUMENT;
    }
}

/* Only a new mistake is printed or passed to the callback. A known mistake still fails the call,
 * unless the call gives up the buffer. */
static MO_COLD mo_status_t report(const look_t *look, mo_mistake_t mistake, int64_t at,
                                  bool is_new) {
    static const char prefix[] = "memobj: ";
    if (!is_new && gives_up_buffer(look) && mistake != MO_MISTAKE_ALREADY_RELEASED)
        return MO_OK;
    char line[2 * MO_MESSAGE_SIZE];
    mo_text_t text = {line, sizeof line, 0};
    mo_text_add(&text, "%s", prefix);
    mo_text_add_object(&text, look->record);
    mo_text_add(&text, ", ");
    explain(&text, look, mistake, at);
    mo_text_add(&text, "; found at ");
    mo_text_add_caller(&text, look->caller);
    mo_lock(MO_LOCK_TRACKING);
    const struct receiver to = receiver;
    mo_unlock(MO_LOCK_TRACKING);
    if (is_new && to.callback)
        to.callback(mistake, line, to.context);
    else if (is_new)
        fprintf(stderr, "%s\n", line);
    if (look->fails)
        mo_record_error("%s", line + sizeof prefix - 1);
    return status_of(mistake);
}

mo_status_t mo_report_overlap(const mo_memory_t *memory, mo_planned_item_t item,
                              mo_planned_item_t rival, const void *caller) {
    const look_t look = {memory, memory->record, MO_TOUCHES,
                         caller, true,           (mo_planned_item_t[]){item, rival}};
    return report(&look, MO_MISTAKE_OVERLAPPING_ARENA_ITEM, 0, true);
}

static mo_status_t check_guard(const look_t *look, mo_watch_t *watch, const uint8_t *guard,
                               mo_mistake_t mistake) {
    if (*guard == GUARD_FILL && memcmp(guard, guard + 1, MO_GUARD_BYTES - 1) == 0)
        return MO_OK;
    int64_t at = 0;
    while (at < MO_GUARD_BYTES - 1 && guard[at] == GUARD_FILL)
        at++;
    return is_first(&watch->reported, mistake) ? report(look, mistake, at, true) : MO_OK;
}

static mo_status_t check_guards(const look_t *look, mo_storage_t *storage) {
    const uint8_t *start = storage->buffer.handle;
    const mo_status_t before = check_guard(look, storage->watch, start - MO_GUARD_BYTES,
                                           MO_MISTAKE_UNDERRUN),
                      after = check_guard(look, storage->watch, start + storage->buffer.capacity,
                                          MO_MISTAKE_OVERRUN);
    return after != MO_OK ? after : before;
}

static uintptr_t dirt_at(const mo_memory_t *memory, size_t byte) {
    return 1 + mo_place_address(&memory->binding.place) + byte;
}

/* Forgets the reported dirt in this object, so that any dirt found later counts as new. */
static void forget_dirt(const mo_memory_t *memory, mo_watch_t *watch) {
    const uintptr_t dirt = atomic_load(&watch->dirt);
    atomic_store_explicit(&memory->record->dirt, 0, memory_order_relaxed);
    if (dirt && !memory->binding.is_part)
        watch->padding_repairs++;
    if (dirt >= dirt_at(memory, 0) && dirt < dirt_at(memory, memory->desc->size))
        atomic_store(&watch->dirt, 0);
}

static mo_status_t check_padding(const look_t *look, mo_watch_t *watch, mo_stream_t *stream) {
    const mo_memory_t *memory = look->memory;
    int64_t at = -1;
    if (mo_find_dirty(&memory->binding.place, memory->desc, stream, &at) != MO_OK)
        return MO_OK; /* The user's call will meet the device's failure itself. */
    const bool was_padded = atomic_exchange(&look->record->was_padded, at < 0);
    if (at < 0 && !was_padded)
        forget_dirt(memory, watch);
    if (at < 0)
        return MO_OK;
    /* The storage remembers the place too, or a view and its parent would both report the same
     * dirt. */
    const uintptr_t dirt = dirt_at(memory, mo_desc_bytes(memory->desc, at));
    const bool is_known = look->record->dirt == dirt &&
                          look->record->padding_repairs == watch->padding_repairs,
               is_new = !is_known && atomic_exchange(&watch->dirt, dirt) != dirt;
    if (is_new) {
        look->record->dirt = dirt;
        look->record->padding_repairs = watch->padding_repairs;
    }
    return report(look, MO_MISTAKE_DIRTY_PADDING, at, is_new);
}

/* Takes the checksum again. Returns false only if it differs from one of the same generation. */
static bool renew_checksum(const mo_memory_t *memory, mo_watch_t *watch) {
    const uint64_t now = checksum(memory->binding.place.handle, memory->desc);
    const unsigned generation = watch->generation, before = memory->record->generation;
    const bool is_same = atomic_exchange(&memory->record->checksum, now) == now;
    memory->record->generation = generation;
    return is_same || before != generation;
}

static mo_status_t check_checksum(const look_t *look, mo_watch_t *watch) {
    if ((gives_up_buffer(look) && look->record->generation != watch->generation) ||
        renew_checksum(look->memory, watch))
        return MO_OK;
    return report(look, MO_MISTAKE_READ_ONLY_CHANGED, 0,
                  is_first(&watch->reported, MO_MISTAKE_READ_ONLY_CHANGED));
}

/* The bytes cannot always be read when an object gives them up: queued work may still be writing
 * the padding, and a lender may have freed its buffer just before. */
static bool can_read_departing_buffer(const mo_memory_t *memory, mo_storage_t *storage) {
    const mo_place_t *place = &memory->binding.place;
    if (atomic_load(&storage->watch->queued_holders))
        return false;
    if (mo_object_ownership(memory) != MO_OWNERSHIP_BORROWED)
        return true;
    return mo_device_is_host(place->device) && (memory->desc->size < MAY_BE_UNMAPPED_FROM ||
                                                mo_os_is_mapped(place->handle, memory->desc->size));
}

static mo_status_t check_bytes(const look_t *look, mo_storage_t *storage, mo_stream_t *stream) {
    mo_record_t *record = look->record;
    const mo_desc_t *desc = look->memory->desc;
    mo_status_t status = storage->guarded ? check_guards(look, storage) : MO_OK;
    /* Padding that was never right is a mistake only if a call reads the object. */
    const bool pads = desc->padding_size && (!gives_up_buffer(look) || record->was_padded);
    const size_t cost = desc->padding_size + (record->has_checksum ? desc->size : 0);
    if (!pads && !record->has_checksum)
        return status;
    if (gives_up_buffer(look) ? !can_read_departing_buffer(look->memory, storage)
                              : look->use == MO_READS_PART &&
                                    record->partial_reads++ % (cost / BYTES_FOR_A_PARTIAL_READ + 1))
        return status;
    const mo_status_t padding = pads ? check_padding(look, storage->watch, stream) : MO_OK;
    const mo_status_t sum = record->has_checksum ? check_checksum(look, storage->watch) : MO_OK;
    return sum != MO_OK ? sum : padding != MO_OK ? padding : status;
}

mo_status_t mo_check_use(const mo_memory_t *memory, mo_use_t use, mo_stream_t *stream,
                         const void *caller, bool fails) {
    mo_record_t *record = memory->record;
    const look_t look = {memory, record, use, caller, fails, NULL};
    if (record->released_at)
        return report(&look, MO_MISTAKE_ALREADY_RELEASED, 0,
                      is_first(&record->reported, use == MO_RELEASES));
    if (use == MO_QUERIES || !(record->modes & mo_modes_on() & MO_CHECKS))
        return MO_OK;
    if (record->lease && record->lease->taken_by)
        return gives_up_buffer(&look) ? MO_OK
                                      : report(&look, MO_MISTAKE_STALE_ARENA_ITEM, 0,
                                               !atomic_exchange(&record->lease->reported, true));
    mo_storage_t *storage = record->holder.storage;
    if (storage && use == MO_PADS)
        forget_dirt(memory, storage->watch);
    return storage && use > MO_PADS ? check_bytes(&look, storage, stream) : MO_OK;
}

/* A read-only mapping gets no checksum, because the file's writers have every right to change
 * it. */
static bool takes_checksums(const mo_memory_t *memory) {
    return mo_device_is_host(memory->binding.place.device) && !memory->desc->overlaps &&
           !mo_file_bytes_of(memory, &(mo_file_bytes_t){0});
}

/* A loop may make a large view for each small read, so most large views are checked only when they
 * are read. */
static bool is_watched_from_the_start(const mo_memory_t *memory, mo_watch_t *watch) {
    enum { IN_A_ROW = 8 };
    const size_t cost = memory->binding.read_only ? memory->desc->size : memory->desc->padding_size;
    return !memory->binding.is_part || cost < BYTES_FOR_A_PARTIAL_READ ||
           watch->views++ % (cost / BYTES_FOR_A_PARTIAL_READ) < IN_A_ROW;
}

void mo_check_from_now(const mo_memory_t *memory) {
    mo_record_t *record = memory->record;
    const mo_binding_t *binding = &memory->binding;
    mo_storage_t *storage = record->holder.storage;
    if (record->lease)
        mo_lease_drop(record->lease);
    record->lease = NULL;
    record->has_checksum = false;
    if (!storage)
        return;
    mo_watch_t *watch = storage->watch;
    const mo_ownership_t ownership = mo_storage_ownership(storage);
    const bool is_users_whole = ownership != MO_OWNERSHIP_OWNED && !binding->is_part,
               from_the_start = is_watched_from_the_start(memory, watch);
    if (is_users_whole) {
        watch->reported = 0;
        watch->generation++;
    }
    if (!binding->is_part)
        forget_dirt(memory, watch);
    /* A read-only view of a writable buffer may well change. */
    record->has_checksum =
        binding->read_only &&
        (storage->read_only || (is_users_whole && ownership == MO_OWNERSHIP_BORROWED)) &&
        takes_checksums(memory);
    atomic_store_explicit(&record->generation, 0, memory_order_relaxed);
    if (record->has_checksum && from_the_start)
        renew_checksum(memory, watch);
    int64_t dirt = binding->trusted || !from_the_start ? 0 : -1;
    if (binding->trusted && is_users_whole && mo_device_is_host(storage->device))
        (void)mo_find_dirty(&binding->place, memory->desc, NULL, &dirt);
    atomic_store_explicit(&record->was_padded, dirt < 0, memory_order_relaxed);
}

void mo_check_as_view(const mo_memory_t *memory, const mo_record_t *parent) {
    mo_record_t *record = memory->record;
    mo_storage_t *storage = record->holder.storage;
    record->lease = parent->lease ? mo_lease_share(parent->lease) : NULL;
    if (!storage || !parent->has_checksum || record->has_checksum)
        return;
    if ((record->has_checksum = takes_checksums(memory)) &&
        is_watched_from_the_start(memory, storage->watch))
        renew_checksum(memory, storage->watch);
}

/* A sanitizer has a better guard of its own. */
bool mo_wants_guard(const mo_device_t *device) {
    return device == &mo_cpu_device && !mo_sanitizer_present();
}

void mo_write_guard(const mo_buffer_t *buffer) {
    memset((uint8_t *)buffer->handle - MO_GUARD_BYTES, GUARD_FILL, MO_GUARD_BYTES);
    memset((uint8_t *)buffer->handle + buffer->capacity, GUARD_FILL, MO_GUARD_BYTES);
}
