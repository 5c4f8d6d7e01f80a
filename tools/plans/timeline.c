#ifndef _POSIX_C_SOURCE
#define _POSIX_C_SOURCE 200809L
#endif
#include "timeline.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

const char *const ownership_names[OWNERSHIPS] = {"owned", "adopted", "borrowed"};

static bool fail(timeline_t *timeline, const char *error) {
    snprintf(timeline->error, sizeof timeline->error, "%s", error);
    return false;
}

#ifdef MO_HAVE_YAJL
#include <yajl/yajl_tree.h>

enum { NEWEST_VERSION = 1, DEEPEST = 128, ERROR_SIZE = 128 };

static int compare_numbers(const void *number, const void *buffer) {
    const int64_t a = *(const int64_t *)number, b = ((const buffer_t *)buffer)->number;
    return (a > b) - (a < b);
}

static buffer_t *find_buffer(const timeline_t *timeline, int64_t number) {
    return timeline->count ? bsearch(&number, timeline->buffers, timeline->count, sizeof(buffer_t),
                                     compare_numbers)
                           : NULL;
}

/* These three give NULL, 0 or "" for whatever is missing or of another type. */
static yajl_val member_at(yajl_val object, const char *key) {
    return yajl_tree_get(object, (const char *[]){key, NULL}, yajl_t_any);
}

static int64_t integer_at(yajl_val object, const char *key) {
    yajl_val value = member_at(object, key);
    return YAJL_IS_INTEGER(value) ? YAJL_GET_INTEGER(value) : 0;
}

static const char *text_at(yajl_val object, const char *key) {
    yajl_val value = member_at(object, key);
    return YAJL_IS_STRING(value) ? value->u.string : "";
}

static bool keep_text(timeline_t *timeline, char **slot, const char *text) {
    if (!*text)
        return true;
    free(*slot);
    return (*slot = strdup(text)) || fail(timeline, "out of memory");
}

static bool begin_buffer(timeline_t *timeline, yajl_val event, yajl_val args) {
    const int64_t bytes = integer_at(args, "bytes");
    const char *name = text_at(event, "name");
    buffer_t buffer = {integer_at(event, "id"), 0, timeline->steps++, INT64_MAX,
                       .bytes = (uint64_t)bytes};
    while (buffer.ownership < OWNERSHIPS &&
           strcmp(text_at(args, "ownership"), ownership_names[buffer.ownership]) != 0)
        buffer.ownership++;
    while (buffer.device < timeline->device_count &&
           strcmp(name, timeline->devices[buffer.device].name) != 0)
        buffer.device++;
    if (bytes < 0 || buffer.ownership == OWNERSHIPS || !*name ||
        (timeline->count && buffer.number <= timeline->buffers[timeline->count - 1].number))
        return fail(timeline, "a buffer's event is damaged or out of order");
    if (buffer.device == MAX_DEVICES)
        return fail(timeline, "the limit is 256 devices");
    device_t *device = &timeline->devices[buffer.device];
    if (!device->name &&
        !keep_text(timeline, &timeline->devices[timeline->device_count++].name, name))
        return false;
    if (__builtin_add_overflow(device->alive, buffer.bytes, &device->alive))
        return fail(timeline, "its buffers add up to more than 2^64 bytes");
    if (device->alive > device->peak)
        *device = (device_t){device->name, device->alive, device->alive, buffer.lower};
    if (timeline->count == timeline->room) {
        buffer_t *more =
            realloc(timeline->buffers, (timeline->room = 2 * timeline->room + 64) * sizeof *more);
        if (!more)
            return fail(timeline, "out of memory");
        timeline->buffers = more;
    }
    timeline->buffers[timeline->count++] = buffer;
    return true;
}

/* A buffer has the label of its first object, or else of any other. */
static bool note_object(timeline_t *timeline, yajl_val args) {
    buffer_t *buffer = find_buffer(timeline, integer_at(args, "buffer"));
    const int64_t object = integer_at(args, "object");
    if (buffer && !buffer->object) {
        buffer->object = object;
        if (!keep_text(timeline, &buffer->desc, text_at(args, "desc")) ||
            !keep_text(timeline, &buffer->origin, text_at(args, "origin")))
            return false;
    }
    return !buffer || (buffer->label && object != buffer->object) ||
           keep_text(timeline, &buffer->label, text_at(args, "label"));
}

static bool take_event(timeline_t *timeline, yajl_val event) {
    yajl_val args = member_at(event, "args");
    const char *phase = text_at(event, "ph");
    if (strcmp(text_at(event, "cat"), "object") == 0)
        return note_object(timeline, args);
    if (strcmp(text_at(event, "cat"), "buffer") != 0)
        return true;
    if (*phase == 'b')
        return begin_buffer(timeline, event, args);
    buffer_t *buffer = find_buffer(timeline, integer_at(event, "id"));
    if (*phase == 'e' && buffer && buffer->upper == INT64_MAX) {
        buffer->upper = timeline->steps++;
        timeline->devices[buffer->device].alive -= buffer->bytes;
    }
    return true;
}

/* Returns the next byte, after skipping what lies between events and what an editor may put before
 * the first event. */
static int next_byte(FILE *file) {
    int byte = 0;
    do
        byte = getc(file);
    while (byte != EOF && strchr("[, \t\r\n\xEF\xBB\xBF", byte));
    return ungetc(byte, file);
}

typedef struct {
    FILE *file;
    char *text; /* The text of the current event, which the reader's owner frees. */
    size_t room;
} reader_t;

/* Reads up to the brace that closes the next event. Returns NULL, or why it could not. */
static const char *read_event_text(reader_t *reader) {
    bool is_in_string = false, is_escaped = false;
    int depth = 0, previous = 0; /* the last byte that was not white space */
    size_t length = 0;
    do {
        const int byte = getc(reader->file);
        if (byte == EOF)
            return "it is cut short";
        /* A lost quote or brace must not swallow the later events and pass for a trace cut short.
         */
        const bool starts_another = !is_in_string && depth == 1 && byte == '{' && previous != ':';
        if ((length == 0 && byte != '{') || byte == '\0' || (is_in_string && byte == '\n') ||
            starts_another)
            return "a character is out of place";
        previous = byte > ' ' ? byte : previous;
        if (length + 1 >= reader->room) {
            char *larger = realloc(reader->text, 2 * length + 1024);
            if (!larger)
                return "out of memory";
            reader->text = larger;
            reader->room = 2 * length + 1024;
        }
        reader->text[length++] = (char)byte;
        is_in_string ^= byte == '"' && !is_escaped;
        is_escaped = byte == '\\' && !is_escaped;
        if (!is_in_string)
            depth += (byte == '{' || byte == '[') - (byte == '}' || byte == ']');
    } while (depth > 0 && depth <= DEEPEST);
    reader->text[length] = '\0';
    return depth ? "it is nested too deep" : NULL;
}

static bool is_surrogate(const char *text, const char *second_digits) {
    return text[0] == '\\' && text[1] == 'u' && (text[2] == 'd' || text[2] == 'D') && text[3] &&
           strchr(second_digits, text[3]) && text[4] && text[5];
}

/* YAJL garbles what follows half of a surrogate pair, and can then read past the string. */
static bool has_half_of_a_pair(const char *text) {
    for (; (text = strchr(text, '\\')) && text[1]; text += 2)
        if (is_surrogate(text, "89abAB") && !is_surrogate(text + 6, "cdefCDEF"))
            return true;
    return false;
}

/* Returns the next event, which the caller frees with yajl_tree_free. If the result is NULL,
 * `error` says why. */
static yajl_val read_event(reader_t *reader, char error[ERROR_SIZE]) {
    const char *cause = read_event_text(reader);
    if (!cause && has_half_of_a_pair(reader->text))
        cause = "it has half of a surrogate pair";
    if (cause) {
        snprintf(error, ERROR_SIZE, "%s", ferror(reader->file) ? strerror(errno) : cause);
        return NULL;
    }
    yajl_val event = yajl_tree_parse(reader->text, error, ERROR_SIZE);
    error[strcspn(error, "\n")] = '\0';
    return event;
}

/* Events are parsed one at a time. Parsing a whole trace would take many times its size in memory,
 * and the trace may be cut short. */
static bool take_events(timeline_t *timeline, reader_t *reader) {
    FILE *file = reader->file;
    char error[ERROR_SIZE];
    yajl_val event = next_byte(file) == '{' ? read_event(reader, error) : NULL;
    const int64_t version = integer_at(member_at(event, "args"), "memobj_trace");
    yajl_tree_free(event);
    if (version < 1 || version > NEWEST_VERSION)
        return fail(timeline, ferror(file) ? strerror(errno)
                              : version < 1
                                  ? "it does not start as a trace that MEMOBJ_TRACE records"
                                  : "a later release of libmemobj recorded it");
    for (size_t number = 2; !(timeline->is_complete = next_byte(file) == ']'); number++) {
        if (!(event = read_event(reader, error))) {
            snprintf(timeline->error, sizeof timeline->error, "event %zu is not JSON: %s", number,
                     error);
            return feof(file);
        }
        const bool taken = take_event(timeline, event);
        yajl_tree_free(event);
        if (!taken)
            return false;
    }
    return true;
}

static bool read_events(timeline_t *timeline, FILE *file) {
    reader_t reader = {.file = file};
    const bool is_read = take_events(timeline, &reader);
    free(reader.text);
    return is_read;
}
#else
static bool read_events(timeline_t *timeline, FILE *file) {
    (void)file;
    return fail(timeline, "reading a trace needs YAJL, which this build lacks; install it "
                          "(Debian: libyajl-dev) and build again");
}
#endif

bool timeline_read(timeline_t *timeline, FILE *file) {
    *timeline = (timeline_t){0};
    const bool read = read_events(timeline, file);
    for (size_t i = 0; i < timeline->count; i++)
        if (timeline->buffers[i].upper == INT64_MAX)
            timeline->buffers[i].upper = timeline->steps;
    return read;
}

void timeline_free(timeline_t *timeline) {
    for (size_t i = 0; i < timeline->count; i++) {
        free(timeline->buffers[i].label);
        free(timeline->buffers[i].desc);
        free(timeline->buffers[i].origin);
    }
    for (int d = 0; d < timeline->device_count; d++)
        free(timeline->devices[d].name);
    free(timeline->buffers);
}

static int compare_sizes(const void *left, const void *right) {
    const buffer_t *a = *(const buffer_t *const *)left, *b = *(const buffer_t *const *)right;
    return a->bytes != b->bytes ? (a->bytes < b->bytes) - (a->bytes > b->bytes) : (a > b) - (a < b);
}

const buffer_t **timeline_list(const timeline_t *timeline, int device, int64_t lower,
                               int64_t upper) {
    const buffer_t **list = calloc(timeline->count + 1, sizeof(buffer_t *));
    size_t count = 0;
    for (size_t i = 0; list && i < timeline->count; i++) {
        const buffer_t *buffer = &timeline->buffers[i];
        if (buffer->device == device && buffer->lower < upper && lower < buffer->upper)
            list[count++] = buffer;
    }
    if (list)
        qsort(list, count, sizeof(buffer_t *), compare_sizes);
    return list;
}
