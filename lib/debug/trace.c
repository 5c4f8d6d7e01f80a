/* Writing a trace, in Chrome's JSON format for trace events. */
#include "debug/debug.h"

#include "base/lock.h"
#include "base/os.h"
#include "base/quote.h"

#include <errno.h>
#include <inttypes.h>

enum { FORMAT_VERSION = 1, PATH_SIZE = 4096 };

typedef struct mo_totals {
    struct mo_totals *next;
    char device[MO_DEVICE_NAME_SIZE];
    uint64_t bytes[MO_OWNERSHIP_ADOPTED + 1];
} totals_t;

static struct {
    FILE *file;
    unsigned forks; /* mo_fork_count when the trace started. A forked child does not write to it. */
    long process;
    int error; /* The errno of the first write that failed. Nothing is written after that. */
    /* Numbers go on from trace to trace, so that a buffer of an earlier trace can be recognised. */
    uint64_t start, first_number, last_number;
    totals_t *totals;
    char line[8192];
} trace;

static bool is_recording(void) {
    return trace.file && trace.forks == mo_fork_count();
}

static mo_text_t start_event(const char *phase, const char *name) {
    mo_text_t text = {trace.line, sizeof trace.line, 0};
    const uint64_t time = mo_os_nanoseconds() - trace.start;
    mo_text_add(&text,
                "{\"ph\":\"%s\",\"ts\":%" PRIu64 ".%03u,\"pid\":%ld,\"tid\":%ld,\"name\":", phase,
                time / 1000, (unsigned)(time % 1000), trace.process, trace.process);
    mo_text_add_quoted(&text, name, SIZE_MAX, MO_QUOTE_FOR_JSON);
    return text;
}

static void add_text(mo_text_t *text, const char *key, const char *value, size_t limit) {
    mo_text_add(text, ",\"%s\":", key);
    mo_text_add_quoted(text, value, limit, MO_QUOTE_FOR_JSON);
}

static void put(const char *text) {
    if (!trace.error && fputs(text, trace.file) == EOF)
        trace.error = errno;
}

static void end_event(const mo_text_t *text) {
    MO_ASSERT(text->length < text->size);
    put(text->buffer);
    put("}},\n");
}

static void flush(void) {
    if (!trace.error && fflush(trace.file) != 0)
        trace.error = errno;
}

static totals_t *totals_of(const mo_device_t *device) {
    totals_t **at = &trace.totals;
    while (*at && strcmp((*at)->device, device->name) != 0)
        at = &(*at)->next;
    if (!*at && (*at = calloc(1, sizeof **at)))
        memcpy((*at)->device, device->name, sizeof device->name);
    trace.error = *at ? trace.error : ENOMEM;
    return *at;
}

static bool is_traced(const mo_traced_buffer_t *buffer) {
    return buffer && buffer->number >= trace.first_number;
}

/* Writes the event that begins or ends the buffer's life, and then its device's counters. */
static void write_buffer(const mo_traced_buffer_t *buffer, bool begins) {
    uint64_t *bytes = buffer->totals->bytes;
    bytes[buffer->ownership] += begins ? buffer->bytes : -(uint64_t)buffer->bytes;
    mo_text_t text = start_event(begins ? "b" : "e", buffer->totals->device);
    mo_text_add(&text, ",\"cat\":\"buffer\",\"id\":%" PRIu64 ",\"args\":{", buffer->number);
    if (begins)
        mo_text_add(&text, "\"bytes\":%zu,\"ownership\":\"%s\"", buffer->bytes,
                    mo_ownership_name(buffer->ownership));
    end_event(&text);
    text = start_event("C", buffer->totals->device);
    mo_text_add(
        &text, ",\"args\":{\"owned\":%" PRIu64 ",\"adopted\":%" PRIu64 ",\"borrowed\":%" PRIu64,
        bytes[MO_OWNERSHIP_OWNED], bytes[MO_OWNERSHIP_ADOPTED], bytes[MO_OWNERSHIP_BORROWED]);
    end_event(&text);
}

/* Starts a buffer in the trace if the object's buffer is new, and returns whether it is. A storage
 * that only borrows is reused for other buffers, so a known storage may have a new buffer. */
static bool follow_buffer(const mo_memory_t *memory, mo_traced_buffer_t *buffer) {
    mo_storage_t *storage = memory->binding.storage;
    const mo_ownership_t ownership = mo_storage_ownership(storage);
    const bool known = is_traced(buffer);
    /* A reused storage has two references while it is being bound again. */
    const bool is_reused = known && buffer->ownership == MO_OWNERSHIP_BORROWED &&
                           !memory->binding.is_part && atomic_load(&storage->references) <= 2;
    if (known && (!is_reused || (buffer->ownership == ownership &&
                                 buffer->handle == memory->binding.place.handle)))
        return false;
    totals_t *totals = totals_of(storage->device);
    if (!totals)
        return false;
    if (known)
        write_buffer(buffer, false);
    /* A user may quote a generous capacity, so only the tensor's bytes count in a user's buffer. */
    const bool is_ours = ownership == MO_OWNERSHIP_OWNED;
    *buffer =
        (mo_traced_buffer_t){++trace.last_number, totals, memory->binding.place.handle,
                             is_ours ? storage->buffer.capacity : memory->desc->size, ownership};
    write_buffer(buffer, true);
    return true;
}

static void write_object(const mo_memory_t *memory, mo_traced_buffer_t *buffer, mo_event_t event,
                         const char *origin) {
    mo_record_t *record = memory->record;
    const mo_ownership_t ownership = mo_object_ownership(memory);
    const bool is_new = event == MO_EVENT_BIND && buffer && follow_buffer(memory, buffer);
    const bool adopts = ownership == MO_OWNERSHIP_ADOPTED && (is_new || !memory->binding.is_part);
    mo_text_t text = start_event("i", event == MO_EVENT_LABEL     ? "label"
                                      : event == MO_EVENT_RELEASE ? "release"
                                      : adopts                    ? "adopt"
                                      : record->number            ? "rebind"
                                                                  : "create");
    record->number = record->number ? record->number : ++trace.last_number;
    mo_text_add(&text,
                ",\"cat\":\"object\",\"s\":\"p\",\"args\":{\"object\":%" PRIu64
                ",\"buffer\":%" PRIu64,
                record->number, is_traced(buffer) ? buffer->number : 0);
    add_text(&text, "label", mo_object_label(memory), MO_SHOWN_LABEL_BYTES);
    if (event == MO_EVENT_BIND) {
        add_text(&text, "desc", MO_TEXT_OF(memory->desc), SIZE_MAX);
        add_text(&text, "ownership", mo_ownership_name(ownership), SIZE_MAX);
        add_text(&text, "origin", origin, SIZE_MAX);
    }
    end_event(&text);
    flush();
}

void mo_trace_object(const mo_memory_t *memory, mo_traced_buffer_t *buffer, mo_event_t event) {
    char origin[MO_CALLER_TEXT_SIZE] = "";
    if (event == MO_EVENT_BIND)
        mo_os_describe_caller(memory->record->holder.origin, origin, sizeof origin);
    mo_lock(MO_LOCK_TRACE);
    if (is_recording() && (event == MO_EVENT_BIND || memory->record->number))
        write_object(memory, buffer, event, origin);
    mo_unlock(MO_LOCK_TRACE);
}

void mo_trace_end_of(mo_traced_buffer_t *buffer) {
    mo_lock(MO_LOCK_TRACE);
    if (is_recording() && is_traced(buffer)) {
        write_buffer(buffer, false);
        flush();
    }
    mo_unlock(MO_LOCK_TRACE);
}

/* Returns the code of the first error, or 0. A child only drops its copy of the parent's file. */
static int close_file(void) {
    if (is_recording()) {
        put(start_event("i", "end").buffer);
        put(",\"s\":\"p\"}\n]\n");
    }
    if (trace.file && fclose(trace.file) != 0 && !trace.error)
        trace.error = errno;
    const int error = is_recording() ? trace.error : 0;
    trace.file = NULL;
    for (totals_t *next; trace.totals; trace.totals = next) {
        next = trace.totals->next;
        free(trace.totals);
    }
    return error;
}

mo_status_t mo_trace_close(void) {
    mo_lock(MO_LOCK_TRACE);
    const int error = close_file();
    mo_unlock(MO_LOCK_TRACE);
    return error ? MO_FAIL(MO_IO_ERROR, "the trace is cut short: %s", strerror(error)) : MO_OK;
}

static mo_status_t open_file(const char *path) {
    if (is_recording())
        return MO_FAIL(MO_IN_USE, "a trace is being recorded already; mo_trace_stop ends it");
    close_file();
    trace.process = mo_os_process_number();
    const char *number = strstr(path, "%p");
    if (strlen(path) >= PATH_SIZE)
        return MO_INVALID("a trace's path must be under %d bytes", PATH_SIZE);
    if (number)
        snprintf(trace.line, sizeof trace.line, "%.*s%ld%s", (int)(number - path), path,
                 trace.process, number + 2);
    MO_TRY(mo_os_create_file(&trace.file, number ? trace.line : path));
    trace.forks = mo_fork_count();
    trace.error = 0;
    trace.start = mo_os_nanoseconds();
    trace.first_number = trace.last_number + 1;
    put("[\n");
    mo_text_t text = start_event("M", "process_name");
    mo_text_add(&text, ",\"args\":{\"name\":\"libmemobj\",\"memobj_trace\":%d", FORMAT_VERSION);
    end_event(&text);
    flush();
    return MO_OK;
}

mo_status_t mo_trace_open(const char *path) {
    mo_lock(MO_LOCK_TRACE);
    const mo_status_t status = open_file(path);
    mo_unlock(MO_LOCK_TRACE);
    return status;
}
