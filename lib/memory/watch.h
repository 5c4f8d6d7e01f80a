/* The hooks through which tracking, the checker and traces follow objects. lib/debug implements
 * them, and no other folder knows more of lib/debug than this header says.
 *
 * An object is watched if a user made it while one of those three modes was on, and then it has a
 * record. Callers test for the record first, so an unwatched object pays one predictable branch.
 * Every hook that takes an object needs a watched one, unless its comment says otherwise. */
#ifndef MO_MEMORY_WATCH_H
#define MO_MEMORY_WATCH_H

#include "base/compiler.h"
#include "device/device.h"
#include "layout/desc.h"

#include <memobj/memory.h>

typedef struct mo_record mo_record_t;
typedef struct mo_holder mo_holder_t;
typedef struct mo_claim mo_claim_t;
struct mo_storage;

/* The address of the code that called this public function. The library makes its own temporary
 * objects with a NULL caller instead, and those are never watched. */
#define MO_CALLER __builtin_return_address(0)

enum {
    MO_TRACKS = 1,
    MO_CHECKS = 2,
    MO_TRACES = 4,
    MO_LISTS = MO_TRACKS | MO_CHECKS, /* Both of these modes keep the list of live objects. */
    MO_MODES_UNREAD = 8               /* The environment's variables have not been read yet. */
};

extern atomic_uint mo_modes;

/* Reads the environment's variables, once, and returns the modes that are on. */
MO_COLD unsigned mo_read_modes(void);

static inline unsigned mo_modes_on(void) {
    const unsigned modes = atomic_load_explicit(&mo_modes, memory_order_relaxed);
    return MO_LIKELY(!modes) ? 0 : modes & MO_MODES_UNREAD ? mo_read_modes() : modes;
}

/* The life of an object. */

/* Makes the record for a new object, or returns NULL if there is no memory for it. */
mo_record_t *mo_watch_new(mo_memory_t *memory, unsigned modes, const void *caller);

void mo_watch_view(const mo_memory_t *memory, const mo_memory_t *parent);

/* Notes that the object's `binding.trusted` has been set. */
void mo_watch_trust(const mo_memory_t *memory);

/* Notes that a checked object is being acquired as item `index` of an arena, for steps `lower` up
 * to `upper`, and may fill its data. Objects on other items that share its bytes are stale from now
 * on. In strict mode, the call fails if there are any. */
mo_status_t mo_watch_arena_item(const mo_memory_t *memory, size_t index, int64_t lower,
                                int64_t upper, const void *caller);

/* Announces the release of the user's last reference. Returns false, after reporting the mistake,
 * if the object has been released before. */
bool mo_watch_release(const mo_memory_t *memory, const void *caller);
bool mo_watch_is_released(const mo_memory_t *memory);

/* Another thread may list an object at any time, so its descriptor, binding and label change under
 * MO_LOCK_TRACKING. Each of these three hooks ends such a change, and drops that lock. The last
 * one takes the object over, and frees it once no report can name it any more. */
void mo_watch_end_rebinding(const mo_memory_t *memory);
void mo_watch_end_labelling(const mo_memory_t *memory);
void mo_watch_end_release(const mo_memory_t *memory, const void *caller);

/* Reports and traces show at most this much of a label. */
enum { MO_SHOWN_LABEL_BYTES = 200 };

/* Uses of an object. */

/* What a call is about to do with an object. The checker reads the object's bytes for the uses
 * that come after MO_PADS. */
typedef enum {
    MO_QUERIES,
    MO_TOUCHES, /* The call writes some of the bytes, or hands out a way to reach them. */
    MO_PADS,    /* The call writes the padding, and perhaps the data. */
    MO_READS,
    MO_READS_PART,
    MO_REBINDS,
    MO_RELEASES
} mo_use_t;

/* Reports any mistake that the checker finds, and fails with it. */
mo_status_t mo_watch_use(const mo_memory_t *memory, mo_use_t use, mo_stream_t *stream,
                         const void *caller);

/* Does the same for a call that returns no status, and so leaves mo_last_error alone. */
void mo_watch_use_without_status(const mo_memory_t *memory, mo_use_t use, const void *caller);

/* Returns whether the checker was on when the object was made. */
bool mo_watch_is_checked(const mo_memory_t *memory);

/* The other holders of a storage. */

/* Wraps a reference to the object's storage that queued work has taken. Reports attribute the work
 * to the caller of this thread's last mo_watch_use. */
mo_buffer_t mo_watch_queued_work(const mo_memory_t *memory);

/* Notes that an export holds the object's storage. Returns NULL if there is no memory for that. */
mo_holder_t *mo_watch_export(const mo_memory_t *memory, const void *caller);
void mo_watch_end_export(mo_holder_t *holder);

/* Fails with MO_IN_USE, naming the other holders of the object's storage as far as they are known.
 * The object need not be watched. */
MO_COLD mo_status_t mo_refuse_shared(const mo_memory_t *memory);

/* Buffers. */

/* Frees the `watch` of a storage that is about to go. */
void mo_storage_unwatch(struct mo_storage *storage);

/* Records that `memory`, which need not be watched, is about to own the tensor at `handle`. If
 * another storage will free those bytes already, the call fails and names that first owner. */
mo_status_t mo_claim_create(mo_claim_t **out, const mo_memory_t *memory, const void *handle,
                            const mo_desc_t *desc);
void mo_claim_destroy(mo_claim_t *claim);

static inline mo_status_t mo_tracking_claim(mo_claim_t **out, const mo_memory_t *memory,
                                            const void *handle, const mo_desc_t *desc) {
    return MO_LIKELY(!(mo_modes_on() & MO_LISTS)) ? MO_OK
                                                  : mo_claim_create(out, memory, handle, desc);
}

static inline void mo_claim_drop(mo_claim_t **claim) {
    if (MO_UNLIKELY(*claim)) {
        mo_claim_destroy(*claim);
        *claim = NULL;
    }
}

/* The checker finds stray writes by a pattern of this many bytes on each side of a buffer. */
enum { MO_GUARD_BYTES = 64 };

bool mo_wants_guard(const mo_device_t *device);
void mo_write_guard(const mo_buffer_t *buffer);

/* Returns whether a new buffer on this device should lie between guards. */
static inline bool mo_guards_buffers(const mo_device_t *device) {
    return MO_UNLIKELY(mo_modes_on() & MO_CHECKS) && mo_wants_guard(device);
}

#endif
