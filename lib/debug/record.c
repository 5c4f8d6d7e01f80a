/* Freeing a watched object's record, and naming the object in reports. */
#include "debug/debug.h"

#include "base/lock.h"
#include "base/os.h"
#include "base/quote.h"

void mo_record_unpin(mo_record_t *record) {
    if (!record || !mo_refcount_drop(&record->pins))
        return;
    mo_object_free_remains(record->memory);
    free(record);
}

void mo_text_add_caller(mo_text_t *text, const void *caller) {
    char place[MO_CALLER_TEXT_SIZE];
    mo_os_describe_caller(caller, place, sizeof place);
    mo_text_add(text, "%s", place);
}

void mo_text_add_name(mo_text_t *text, const mo_record_t *record) {
    mo_lock(MO_LOCK_TRACKING);
    mo_text_add_quoted(text, mo_object_label(record->memory), MO_SHOWN_LABEL_BYTES,
                       MO_QUOTE_FOR_TERMINAL);
    mo_text_add(text, " %s", MO_TEXT_OF(record->memory->desc));
    mo_unlock(MO_LOCK_TRACKING);
}

void mo_text_add_object(mo_text_t *text, const mo_record_t *record) {
    mo_text_add_name(text, record);
    mo_text_add(text, ", created at ");
    mo_text_add_caller(text, record->holder.origin);
}

const char *mo_ownership_name(mo_ownership_t ownership) {
    static const char *const names[] = {"none", "owned", "borrowed", "adopted"};
    return (size_t)ownership < MO_COUNT(names) ? names[ownership] : "unknown ownership";
}
