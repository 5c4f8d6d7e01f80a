#include "memory/tracking.h"

#include "base/error.h"
#include "base/os.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct mo_record {
    struct mo_record *older, *newer;
    mo_memory_t *memory;
    const void *caller;
} record_t;

mo_setting_t mo_tracking;

/* Under MO_LOCK_TRACKING. */
static record_t records = {.older = &records, .newer = &records};
static size_t record_count;

void mo_tracking_set_enabled(bool enabled) {
    mo_setting_set(&mo_tracking, enabled);
}

bool mo_tracking_get_enabled(void) {
    return mo_setting_get(&mo_tracking, "MEMOBJ_TRACK", false);
}

const void *mo_tracking_origin(const mo_memory_t *memory) {
    return memory->record ? memory->record->caller : NULL;
}

mo_status_t mo_tracking_add(mo_memory_t *memory, const void *caller) {
    record_t *record = memory->record = malloc(sizeof *record);
    if (!record)
        return MO_NO_MEMORY_FOR("a tracking record");
    mo_lock(MO_LOCK_TRACKING);
    *record = (record_t){records.older, &records, memory, caller};
    records.older = record->older->newer = record;
    record_count++;
    mo_unlock(MO_LOCK_TRACKING);
    return MO_OK;
}

void mo_tracking_remove(mo_memory_t *memory) {
    record_t *record = memory->record;
    mo_lock(MO_LOCK_TRACKING);
    record->older->newer = record->newer;
    record->newer->older = record->older;
    record_count--;
    mo_unlock(MO_LOCK_TRACKING);
    free(record);
}

static const char *label_of(const mo_memory_t *memory) {
    return memory->label ? memory->label : "";
}

typedef struct {
    mo_live_object_t object;
    const void *caller;
} snapshot_t;

/* Copies every record, then an empty one, then the labels. The lock is held. */
static snapshot_t *take_snapshots(void) {
    size_t size = (record_count + 1) * sizeof(snapshot_t);
    for (record_t *record = records.newer; record != &records; record = record->newer)
        size += strlen(label_of(record->memory)) + 1;
    snapshot_t *snapshots = calloc(size, 1), *next = snapshots;
    if (!snapshots)
        return NULL;
    char *label = (char *)(snapshots + record_count + 1);
    for (record_t *record = records.newer; record != &records; record = record->newer) {
        mo_memory_t *memory = record->memory;
        *next++ =
            (snapshot_t){{sizeof(mo_live_object_t), label, mo_desc_retain(memory->desc),
                          mo_object_ownership(memory), atomic_load(&memory->references), NULL},
                         record->caller};
        const size_t length = strlen(label_of(memory)) + 1;
        label = (char *)memcpy(label, label_of(memory), length) + length;
    }
    return snapshots;
}

mo_status_t mo_tracking_list(void (*visit)(const mo_live_object_t *object, void *context),
                             void *context) {
    MO_REQUIRE(visit);
    mo_lock(MO_LOCK_TRACKING);
    snapshot_t *snapshots = take_snapshots();
    mo_unlock(MO_LOCK_TRACKING);
    if (!snapshots)
        return MO_NO_MEMORY_FOR("the list of live objects");
    for (size_t i = 0; snapshots[i].object.label; i++) {
        char origin[MO_CALLER_TEXT_SIZE];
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
    if (atomic_load(&mo_tracking) == MO_SETTING_ON)
        (void)mo_tracking_list(report_leak, NULL);
}
