/* The lists of who holds each storage, and the listings and messages that are made from them. */
#include "base/lock.h"
#include "base/os.h"
#include "debug/debug.h"

#include <memobj/tracking.h>

mo_link_t mo_all_holders = {&mo_all_holders, &mo_all_holders};

static void append(mo_link_t *list, mo_link_t *link) {
    *link = (mo_link_t){list->older, list};
    list->older = link->older->newer = link;
}

static void take_out(const mo_link_t *link) {
    link->older->newer = link->newer;
    link->newer->older = link->older;
}

void mo_holder_add(mo_holder_t *holder) {
    if (holder->record->modes & MO_LISTS)
        append(&mo_all_holders, &holder->among_all);
}

void mo_holder_remove(mo_holder_t *holder) {
    mo_holder_move(holder, NULL);
    if (holder->record->modes & MO_LISTS)
        take_out(&holder->among_all);
}

void mo_holder_move(mo_holder_t *holder, mo_storage_t *storage) {
    if (holder->storage)
        take_out(&holder->in_storage);
    if (storage && !storage->watch && (storage->watch = malloc(sizeof(mo_watch_t)))) {
        mo_link_t *none = &storage->watch->holders;
        *storage->watch =
            (mo_watch_t){{none, none}, .first = mo_record_pin(holder->record), .generation = 1};
    }
    holder->storage = storage && storage->watch ? storage : NULL;
    if (holder->storage)
        append(&storage->watch->holders, &holder->in_storage);
}

mo_holder_t *mo_holder_create(const mo_memory_t *memory, mo_holding_t kind, const void *origin) {
    mo_holder_t *holder = malloc(sizeof *holder);
    if (!holder)
        return NULL;
    *holder = (mo_holder_t){.origin = origin, kind, memory->record};
    mo_refcount_add(&memory->record->pins);
    mo_lock(MO_LOCK_TRACKING);
    mo_holder_add(holder);
    mo_holder_move(holder, memory->binding.storage);
    if (holder->storage)
        holder->storage->watch->queued_holders += kind == MO_HELD_BY_QUEUED_WORK;
    mo_unlock(MO_LOCK_TRACKING);
    return holder;
}

void mo_holder_destroy(mo_holder_t *holder) {
    mo_lock(MO_LOCK_TRACKING);
    if (holder->storage)
        holder->storage->watch->queued_holders -= holder->kind == MO_HELD_BY_QUEUED_WORK;
    mo_holder_remove(holder);
    mo_unlock(MO_LOCK_TRACKING);
    mo_record_unpin(holder->record);
    free(holder);
}

void mo_storage_unwatch(mo_storage_t *storage) {
    mo_watch_t *watch = storage->watch;
    MO_ASSERT(watch->holders.newer == &watch->holders);
    if (watch->traced.number)
        mo_trace_end_of(&watch->traced);
    if (watch->has_leases)
        mo_leases_end(storage);
    mo_record_unpin(watch->first);
    free(watch);
}

/* A copy of a holder, taken when it was listed. The copy pins its records. */
typedef struct {
    mo_record_t *record, *first; /* `first` is what a view is a view of, and otherwise NULL. */
    const void *origin;
    mo_holding_t kind;
    mo_live_object_t object;
} listed_t;

void mo_tracking_set_enabled(bool enabled) {
    mo_set_mode(MO_TRACKS, enabled);
}

bool mo_tracking_get_enabled(void) {
    return mo_modes_on() & MO_TRACKS;
}

static const mo_holder_t *holder_at(const mo_link_t *link, const mo_link_t *list) {
    return (const void *)((const char *)link - (list == &mo_all_holders
                                                    ? offsetof(mo_holder_t, among_all)
                                                    : offsetof(mo_holder_t, in_storage)));
}

/* Copies every holder into one allocation, followed by an empty entry and then the labels. Returns
 * NULL if memory runs out. */
static listed_t *copy_list(const mo_link_t *list) {
    size_t count = 1, size = 0;
    mo_lock(MO_LOCK_TRACKING);
    for (const mo_link_t *link = list->newer; link != list; link = link->newer, count++)
        size += strlen(mo_object_label(holder_at(link, list)->record->memory)) + 1;
    listed_t *all = calloc(count * sizeof *all + size, 1), *next = all;
    char *label = all ? (char *)(all + count) : NULL;
    for (const mo_link_t *link = list->newer; all && link != list; link = link->newer) {
        const mo_holder_t *holder = holder_at(link, list);
        mo_memory_t *memory = holder->record->memory;
        const bool is_view = holder->kind == MO_HELD_BY_VIEW && holder->storage &&
                             holder->storage->watch->first != holder->record;
        *next++ = (listed_t){mo_record_pin(holder->record),
                             mo_record_pin(is_view ? holder->storage->watch->first : NULL),
                             holder->origin,
                             holder->kind,
                             {sizeof(mo_live_object_t), label, mo_desc_retain(memory->desc),
                              mo_object_ownership(memory), atomic_load(&memory->references), NULL}};
        size = strlen(mo_object_label(memory)) + 1;
        label = (char *)memcpy(label, mo_object_label(memory), size) + size;
    }
    mo_unlock(MO_LOCK_TRACKING);
    return all;
}

static void free_list(listed_t *all) {
    for (const listed_t *each = all; each && each->record; each++) {
        mo_record_unpin(each->record);
        mo_record_unpin(each->first);
        mo_desc_release((mo_desc_t *)each->object.desc);
    }
    free(all);
}

static bool is_object(const listed_t *holder) {
    return holder->kind <= MO_HELD_BY_VIEW;
}

mo_status_t mo_tracking_list(void (*visit)(const mo_live_object_t *object, void *context),
                             void *context) {
    MO_REQUIRE(visit);
    listed_t *all = copy_list(&mo_all_holders);
    if (!all)
        return MO_NO_MEMORY_FOR("the list of live objects");
    for (const listed_t *each = all; each->record; each++) {
        char origin[MO_CALLER_TEXT_SIZE];
        mo_live_object_t object = each->object;
        mo_os_describe_caller(each->origin, origin, sizeof origin);
        object.origin = origin;
        if (is_object(each))
            visit(&object, context);
    }
    free_list(all);
    return MO_OK;
}

static void add_holder(mo_text_t *text, const listed_t *holder) {
    static const char *const words[][2] = {{"the object", "created"},
                                           {"the view", "created"},
                                           {"an export of", "made"},
                                           {"queued work on", "queued"}};
    mo_text_add(text, "%s ", words[holder->kind][0]);
    mo_text_add_name(text, holder->record);
    mo_text_add(text, ", %s at ", words[holder->kind][1]);
    mo_text_add_caller(text, holder->origin);
}

mo_status_t mo_refuse_shared(const mo_memory_t *memory) {
    enum { ROOM_FOR_THE_REST = 80 };
    char message[MO_MESSAGE_SIZE];
    mo_text_t text = {message, sizeof message, 0};
    mo_storage_t *storage = memory->record ? memory->record->holder.storage : NULL;
    listed_t *all = storage ? copy_list(&storage->watch->holders) : NULL;
    size_t others = atomic_load(&memory->binding.storage->references) - 1;
    const char *separator = ":";
    mo_text_add(&text, "a view, an export or queued work also holds the buffer of %s",
                MO_TEXT_OF(memory->desc));
    for (const listed_t *each = all; each && each->record && others; each++) {
        const size_t before = text.length;
        if (each->record == memory->record && is_object(each))
            continue;
        mo_text_add(&text, "%s ", separator);
        add_holder(&text, each);
        if (text.length + ROOM_FOR_THE_REST > text.size) {
            message[text.length = before] = '\0';
            break;
        }
        separator = ";";
        others--;
    }
    if (!all)
        mo_text_add(&text, "; with MEMOBJ_CHECK=1 this message names them");
    else if (others)
        mo_text_add(&text, "%s %zu that %s not named here", separator, others,
                    others == 1 ? "is" : "are");
    free_list(all);
    return MO_FAIL(MO_IN_USE, "%s", message);
}

static void report_leak(const listed_t *holder) {
    char line[2 * MO_MESSAGE_SIZE];
    mo_text_t text = {line, sizeof line, 0};
    const size_t references = holder->object.references;
    if (is_object(holder)) {
        mo_text_add_name(&text, holder->record);
        mo_text_add(&text, ", %s, %zu reference%s, created at ",
                    mo_ownership_name(holder->object.ownership), references,
                    references == 1 ? "" : "s");
        mo_text_add_caller(&text, holder->origin);
    } else {
        add_holder(&text, holder);
    }
    if (holder->first) {
        mo_text_add(&text, "; it is a view of ");
        mo_text_add_object(&text, holder->first);
    }
    fprintf(stderr, "memobj: leaked %s\n", line);
}

void mo_report_leaks(void) {
    listed_t *all = copy_list(&mo_all_holders);
    for (const listed_t *each = all; each && each->record; each++)
        report_leak(each);
    free_list(all);
}
