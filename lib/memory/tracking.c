#include "base/posix.h"

#include "base/error.h"
#include "base/os.h"
#include "memory/tracking.h"

#include <pthread.h>
#include <search.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { ORIGIN_SIZE = 512 };

typedef struct mo_record {
    struct mo_record *older, *newer;
    mo_memory_t *memory;
    const void *caller;
} record_t;

/* Bytes that some storage will free. Claims never overlap, so they form a search tree. */
typedef struct mo_claim {
    const mo_device_t *device;
    uintptr_t first, last;
    mo_desc_t *desc;
    const void *caller;
} claim_t;

atomic_int mo_tracking_state;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static record_t records = {.older = &records, .newer = &records};
static size_t record_count;
static void *claims;

void mo_tracking_lock(void) {
    pthread_mutex_lock(&lock);
}

void mo_tracking_unlock(void) {
    pthread_mutex_unlock(&lock);
}

static void survive_fork(void) {
    pthread_atfork(mo_tracking_lock, mo_tracking_unlock, mo_tracking_unlock);
}

void mo_tracking_set_enabled(bool enabled) {
    atomic_store(&mo_tracking_state, enabled ? MO_TRACKING_ON : MO_TRACKING_OFF);
}

bool mo_tracking_get_enabled(void) {
    int state = atomic_load(&mo_tracking_state);
    if (state == MO_TRACKING_UNKNOWN) {
        const char *wanted = getenv("MEMOBJ_TRACK");
        bool on = wanted && *wanted && strcmp(wanted, "0") != 0;
        atomic_compare_exchange_strong(&mo_tracking_state, &state,
                                       on ? MO_TRACKING_ON : MO_TRACKING_OFF);
    }
    if (atomic_load(&mo_tracking_state) != MO_TRACKING_ON)
        return false;
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, survive_fork);
    return true;
}

mo_status_t mo_tracking_add(mo_memory_t *memory, const void *caller) {
    record_t *record = memory->record = malloc(sizeof *record);
    if (!record)
        return MO_NO_MEMORY_FOR("a tracking record");
    mo_tracking_lock();
    *record = (record_t){records.older, &records, memory, caller};
    records.older = record->older->newer = record;
    record_count++;
    mo_tracking_unlock();
    return MO_OK;
}

void mo_tracking_remove(mo_memory_t *memory) {
    record_t *record = memory->record;
    mo_tracking_lock();
    record->older->newer = record->newer;
    record->newer->older = record->older;
    record_count--;
    mo_tracking_unlock();
    free(record);
}

static int compare_claims(const void *left, const void *right) {
    const claim_t *a = left, *b = right;
    if (a->device != b->device)
        return (uintptr_t)a->device < (uintptr_t)b->device ? -1 : 1;
    return (a->first > b->last) - (a->last < b->first);
}

static mo_status_t refuse_second_owner(const void *handle, claim_t first) {
    char origin[ORIGIN_SIZE] = "a time before tracking";
    if (first.caller)
        mo_os_describe_caller(first.caller, origin, sizeof origin);
    mo_record_error("buffer %p is adopted twice: it already belongs to %s, created at %s", handle,
                    MO_TEXT_OF(first.desc), origin);
    mo_desc_release(first.desc);
    return MO_INVALID_ARGUMENT;
}

mo_status_t mo_tracking_claim(mo_storage_t *storage, const mo_buffer_t *buffer,
                              const mo_desc_t *desc, const mo_memory_t *memory) {
    if (!buffer->handle)
        return MO_OK;
    claim_t *claim = malloc(sizeof *claim), rival = {0};
    if (!claim)
        return MO_NO_MEMORY_FOR("a tracking record");
    /* Only the tensor's bytes count, since a sub-allocator may quote a generous capacity. */
    uintptr_t first = (uintptr_t)buffer->handle;
    *claim =
        (claim_t){storage->device, first,
                  first + (mo_device_has_pointers(storage->device) ? MO_MAX(desc->size, 1) - 1 : 0),
                  mo_desc_retain(desc), memory->record ? memory->record->caller : NULL};
    mo_tracking_lock();
    claim_t **found = tsearch(claim, &claims, compare_claims);
    if (found && *found != claim) {
        rival = **found;
        mo_desc_retain(rival.desc);
    }
    mo_tracking_unlock();
    if (found && !rival.desc) {
        storage->claim = claim;
        return MO_OK;
    }
    mo_desc_release(claim->desc);
    free(claim);
    return found ? refuse_second_owner(buffer->handle, rival)
                 : MO_NO_MEMORY_FOR("a tracking record");
}

void mo_tracking_drop_claim(mo_storage_t *storage) {
    mo_tracking_lock();
    tdelete(storage->claim, &claims, compare_claims);
    mo_tracking_unlock();
    mo_desc_release(storage->claim->desc);
    free(storage->claim);
    storage->claim = NULL;
}

typedef struct {
    mo_live_object_t object;
    const void *caller;
} snapshot_t;

/* Copies every record, then an empty one, then the labels. The lock is held. */
static snapshot_t *take_snapshots(void) {
    size_t size = (record_count + 1) * sizeof(snapshot_t);
    for (record_t *record = records.newer; record != &records; record = record->newer)
        size += strlen(mo_memory_get_label(record->memory)) + 1;
    snapshot_t *snapshots = calloc(size, 1), *next = snapshots;
    if (!snapshots)
        return NULL;
    char *label = (char *)(snapshots + record_count + 1);
    for (record_t *record = records.newer; record != &records; record = record->newer) {
        mo_memory_t *memory = record->memory;
        *next++ =
            (snapshot_t){{sizeof(mo_live_object_t), label, mo_desc_retain(memory->desc),
                          mo_memory_ownership(memory), atomic_load(&memory->references), NULL},
                         record->caller};
        label = stpcpy(label, mo_memory_get_label(memory)) + 1;
    }
    return snapshots;
}

mo_status_t mo_tracking_list(void (*visit)(const mo_live_object_t *object, void *context),
                             void *context) {
    MO_REQUIRE(visit);
    mo_tracking_lock();
    snapshot_t *snapshots = take_snapshots();
    mo_tracking_unlock();
    if (!snapshots)
        return MO_NO_MEMORY_FOR("the list of live objects");
    for (size_t i = 0; snapshots[i].object.label; i++) {
        char origin[ORIGIN_SIZE];
        mo_os_describe_caller(snapshots[i].caller, origin, sizeof origin);
        snapshots[i].object.origin = origin;
        visit(&snapshots[i].object, context);
        mo_desc_release((mo_desc_t *)snapshots[i].object.desc);
    }
    free(snapshots);
    return MO_OK;
}

static void report_leak(const mo_live_object_t *object, void *context) {
    (void)context;
    fputs("memobj: leaked \"", stderr);
    /* Escaped, so that a label cannot forge a line or drive the terminal. */
    for (const unsigned char *c = (const unsigned char *)object->label; *c; c++)
        fprintf(stderr, *c < ' ' || *c == 0x7F || *c == '"' || *c == '\\' ? "\\x%02x" : "%c", *c);
    fprintf(stderr, "\" %s, %s, %zu reference%s, created at %s\n", MO_TEXT_OF(object->desc),
            mo_ownership_name(object->ownership), object->references,
            object->references == 1 ? "" : "s", object->origin);
}

/* The priority puts this after the program's own exit handlers and destructors. */
__attribute__((destructor(101))) static void report_leaks(void) {
    if (atomic_load(&mo_tracking_state) == MO_TRACKING_ON)
        (void)mo_tracking_list(report_leak, NULL);
}
