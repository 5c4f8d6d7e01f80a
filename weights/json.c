/* YAJL is used because each of its parsers and generators takes its own allocator, so a lack of
 * memory can be handled without changing a setting of the whole process. Jansson 2.14 and json-c
 * 0.16 drop characters when their token buffer cannot grow. */
#include "json.h"

#ifdef MO_HAVE_YAJL
#include <setjmp.h>
#include <stdlib.h>
#include <string.h>
#include <yajl/yajl_parse.h>

enum { DEEPEST = 128, MOST_VALUES_IN_A_MEMBER = 16 << 20 };

/* YAJL does not check for NULL, so its allocator jumps out of it instead of returning that. All of
 * YAJL's memory is in one store, so the jump leaks nothing. */
typedef struct {
    mo_store_t store;
    jmp_buf out_of_memory;
} heap_t;

/* Each allocation follows its size, which `reallocate` needs. */
static void *allocate(void *context, size_t size) {
    heap_t *heap = context;
    uint64_t *block = mo_store_take(&heap->store, 1, sizeof *block + size);
    if (!block)
        longjmp(heap->out_of_memory, 1);
    *block = size;
    return block + 1;
}

static void *reallocate(void *context, void *old, size_t size) {
    void *block = allocate(context, size);
    const uint64_t old_size = old ? ((const uint64_t *)old)[-1] : 0;
    return old ? memcpy(block, old, old_size < size ? (size_t)old_size : size) : block;
}

static void keep_until_the_end(void *context, void *block) {
    (void)context, (void)block;
}

typedef mo_status_t (*work_t)(yajl_alloc_funcs *allocator, void *context);

/* This is a function of its own, because the caller's variables would be undefined after the
 * jump. */
static mo_status_t catch_jump(heap_t *heap, work_t work, void *context) {
    if (setjmp(heap->out_of_memory))
        return NO_MEMORY();
    return work(&(yajl_alloc_funcs){allocate, reallocate, keep_until_the_end, heap}, context);
}

static mo_status_t with_heap(work_t work, void *context) {
    heap_t heap = {.store = {0}};
    const mo_status_t status = catch_jump(&heap, work, context);
    mo_store_free(&heap.store);
    return status;
}

/* An array or object that has begun and not yet ended. */
typedef struct {
    mo_json_t *value;
    mo_json_t **next_child; /* where the next child is to be linked */
} level_t;

typedef struct {
    const char *text;
    size_t size;
    mo_status_t (*take)(void *context, const mo_json_t *member);
    void *context;
    yajl_handle parser;
    mo_status_t status; /* why a callback stopped the parser */
    size_t end;         /* where the outermost array or object ended */
    mo_json_t root;
    mo_store_t root_keys; /* The root's keys last until the parse ends. */
    mo_store_t member;    /* holds the current member of the root */
    size_t values_in_member;
    const char *key; /* The key of the value that comes next. */
    mo_bytes_t keys; /* pointers to the keys so far of all the unfinished objects */
    int depth;
    level_t levels[DEEPEST];
} reading_t;

static mo_status_t add_key(reading_t *reading, const char *key, size_t length) {
    if (!mo_is_utf8_without_nul(key, length))
        return INVALID("its JSON has a key before byte %zu that is not UTF-8 text without NUL",
                       yajl_get_bytes_consumed(reading->parser));
    reading->key =
        mo_store_text(reading->depth == 1 ? &reading->root_keys : &reading->member, key, length);
    mo_bytes_add(&reading->keys, &reading->key, sizeof reading->key);
    return reading->key && !reading->keys.failed ? MO_OK : NO_MEMORY();
}

static int compare_keys(const void *left, const void *right) {
    return strcmp(*(const char *const *)left, *(const char *const *)right);
}

/* Takes the last `count` keys off the list, and refuses any duplicate among them. */
static mo_status_t close_keys(reading_t *reading, size_t count) {
    if (count == 0)
        return MO_OK;
    reading->keys.size -= count * sizeof(const char *);
    const char **keys = (void *)(reading->keys.bytes + reading->keys.size);
    qsort(keys, count, sizeof *keys, compare_keys);
    for (size_t i = 1; i < count; i++)
        if (strcmp(keys[i - 1], keys[i]) == 0)
            return INVALID("the key \"%.200s\" in its JSON is a duplicate", keys[i]);
    return MO_OK;
}

static mo_status_t begin_value(mo_json_t **out, reading_t *reading, mo_json_kind_t kind) {
    if (++reading->values_in_member > MOST_VALUES_IN_A_MEMBER)
        return INVALID("a member of its JSON has more values than the limit of %d",
                       MOST_VALUES_IN_A_MEMBER);
    mo_json_t *value = *out =
        reading->depth ? mo_store_take(&reading->member, 1, sizeof *value) : &reading->root;
    if (!value)
        return NO_MEMORY();
    *value = (mo_json_t){kind, .key = reading->key};
    reading->key = NULL;
    if (reading->depth) {
        level_t *parent = &reading->levels[reading->depth - 1];
        parent->value->size++;
        *parent->next_child = value;
        parent->next_child = &value->next_sibling;
    }
    return MO_OK;
}

/* A member of the root is handed over and then forgotten. */
static mo_status_t end_value(reading_t *reading, const mo_json_t *value) {
    if (reading->depth != 1)
        return MO_OK;
    if (reading->root.kind == MO_JSON_OBJECT)
        TRY(reading->take(reading->context, value));
    mo_store_clear(&reading->member);
    reading->values_in_member = 0;
    reading->levels[0].next_child = &reading->root.first_child;
    return MO_OK;
}

static mo_status_t add_scalar(reading_t *reading, mo_json_kind_t kind, const char *text,
                              size_t length) {
    mo_json_t *value = NULL;
    if (kind == MO_JSON_STRING && !mo_is_utf8(text, length))
        return INVALID("its JSON has a text before byte %zu that is not UTF-8",
                       yajl_get_bytes_consumed(reading->parser));
    TRY(begin_value(&value, reading, kind));
    value->size = (uint32_t)length;
    value->text = mo_store_text(&reading->member, text, length);
    return value->text ? end_value(reading, value) : NO_MEMORY();
}

static mo_status_t open_level(reading_t *reading, mo_json_kind_t kind) {
    mo_json_t *value = NULL;
    if (reading->depth == DEEPEST)
        return INVALID("its JSON is nested more than %d deep", DEEPEST);
    TRY(begin_value(&value, reading, kind));
    reading->levels[reading->depth++] = (level_t){value, &value->first_child};
    return MO_OK;
}

static mo_status_t close_level(reading_t *reading) {
    const mo_json_t *value = reading->levels[--reading->depth].value;
    if (value->kind == MO_JSON_OBJECT)
        TRY(close_keys(reading, value->size));
    if (reading->depth == 0)
        reading->end = yajl_get_bytes_consumed(reading->parser);
    return end_value(reading, value);
}

/* YAJL's callbacks return 0 to stop it. */
static int goes_on(void *reading, mo_status_t status) {
    ((reading_t *)reading)->status = status;
    return status == MO_OK;
}

static int on_null(void *reading) {
    return goes_on(reading, add_scalar(reading, MO_JSON_NULL, "null", strlen("null")));
}

static int on_bool(void *reading, int is_true) {
    const char *text = is_true ? "true" : "false";
    return goes_on(reading, add_scalar(reading, MO_JSON_BOOL, text, strlen(text)));
}

static int on_number(void *reading, const char *text, size_t length) {
    return goes_on(reading, add_scalar(reading, MO_JSON_NUMBER, text, length));
}

static int on_string(void *reading, const unsigned char *text, size_t length) {
    return goes_on(reading, add_scalar(reading, MO_JSON_STRING, (const char *)text, length));
}

static int on_key(void *reading, const unsigned char *key, size_t length) {
    return goes_on(reading, add_key(reading, (const char *)key, length));
}

static int on_object(void *reading) {
    return goes_on(reading, open_level(reading, MO_JSON_OBJECT));
}

static int on_array(void *reading) {
    return goes_on(reading, open_level(reading, MO_JSON_ARRAY));
}

static int on_end(void *reading) {
    return goes_on(reading, close_level(reading));
}

/* Whether `text` starts with \uDxxx, whose second digit is one of `digits`. */
static bool is_surrogate(const char *text, size_t size, const char *digits) {
    return size >= 6 && text[0] == '\\' && text[1] == 'u' && (text[2] == 'd' || text[2] == 'D') &&
           text[3] && strchr(digits, text[3]);
}

/* YAJL garbles what follows the first half of a surrogate pair unless that is the second half. A
 * second half alone is refused later, since it decodes to no UTF-8. */
static mo_status_t check_surrogates(const char *text, size_t size) {
    for (size_t at = 0; at < size; at += 2) {
        const char *escape = memchr(text + at, '\\', size - at);
        if (!escape)
            break;
        at = (size_t)(escape - text);
        if (is_surrogate(escape, size - at, "89abAB") &&
            !is_surrogate(escape + 6, size - at - 6, "cdefCDEF"))
            return INVALID("its JSON has half of a surrogate pair at byte %zu", at);
    }
    return MO_OK;
}

static mo_status_t refuse_syntax(const reading_t *reading, size_t at, const char *cause) {
    size_t line = 1;
    for (size_t i = 0; i < at && i < reading->size; i++)
        line += reading->text[i] == '\n';
    return INVALID("its JSON is wrong on line %zu, at byte %zu: %.*s", line, at,
                   (int)strcspn(cause, "\n"), cause);
}

static mo_status_t parse(yajl_alloc_funcs *allocator, void *context) {
    static const yajl_callbacks callbacks = {.yajl_null = on_null,
                                             .yajl_boolean = on_bool,
                                             .yajl_number = on_number,
                                             .yajl_string = on_string,
                                             .yajl_start_map = on_object,
                                             .yajl_map_key = on_key,
                                             .yajl_end_map = on_end,
                                             .yajl_start_array = on_array,
                                             .yajl_end_array = on_end};
    reading_t *reading = context;
    yajl_handle parser = reading->parser = yajl_alloc(&callbacks, allocator, reading);
    /* YAJL's own check of UTF-8 passes overlong forms, so the callbacks do that. */
    yajl_config(parser, yajl_dont_validate_strings, 1);
    yajl_status result = yajl_parse(parser, (const unsigned char *)reading->text, reading->size);
    const size_t at = yajl_get_bytes_consumed(parser);
    if (result == yajl_status_ok && !reading->end)
        result = yajl_complete_parse(parser);
    TRY(reading->status);
    if (result != yajl_status_ok)
        return refuse_syntax(reading, at, (const char *)yajl_get_error(parser, 0, NULL, 0));
    if (reading->root.kind != MO_JSON_OBJECT)
        return INVALID("its JSON is not an object");
    /* YAJL overlooks an unfinished token after the end. */
    for (size_t i = reading->end; i < reading->size; i++)
        if (!reading->text[i] || !strchr(" \t\r\n", reading->text[i]))
            return refuse_syntax(reading, i, "trailing garbage");
    return MO_OK;
}

mo_status_t mo_json_read_members(const char *text, size_t size,
                                 mo_status_t (*take)(void *context, const mo_json_t *member),
                                 void *context) {
    TRY(check_surrogates(text, size));
    reading_t reading = {text, size, take, .context = context};
    const mo_status_t status = with_heap(parse, &reading);
    mo_store_free(&reading.root_keys);
    mo_store_free(&reading.member);
    free(reading.keys.bytes);
    return status;
}

const mo_json_t *mo_json_member(const mo_json_t *object, const char *key, mo_json_kind_t kind) {
    for (const mo_json_t *member = object->first_child; member; member = member->next_sibling)
        if (member->key && member->kind == kind && strcmp(member->key, key) == 0)
            return member;
    return NULL;
}

bool mo_json_as_count(const mo_json_t *value, int64_t *count) {
    *count = 0;
    if (value->kind != MO_JSON_NUMBER)
        return false;
    for (const char *digit = value->text; *digit; digit++)
        if (*digit < '0' || *digit > '9' || __builtin_mul_overflow(*count, 10, count) ||
            __builtin_add_overflow(*count, *digit - '0', count))
            return false;
    return true;
}

typedef struct {
    mo_bytes_t *out;
    mo_status_t (*write)(yajl_gen json, const void *context);
    const void *context;
} writing_t;

static void append(void *out, const char *text, size_t size) {
    mo_bytes_add(out, text, size);
}

/* A generator that prints through a callback allocates only when it is made, so no jump passes
 * through `write`. */
static mo_status_t generate(yajl_alloc_funcs *allocator, void *context) {
    const writing_t *writing = context;
    yajl_gen json = yajl_gen_alloc(allocator);
    yajl_gen_config(json, yajl_gen_print_callback, append, (void *)writing->out);
    TRY(writing->write(json, writing->context));
    return writing->out->failed ? NO_MEMORY() : MO_OK;
}

mo_status_t mo_json_write(mo_bytes_t *out, mo_status_t (*write)(yajl_gen json, const void *context),
                          const void *context) {
    return with_heap(generate, &(writing_t){out, write, context});
}

void mo_json_add_text(yajl_gen json, const char *text) {
    yajl_gen_string(json, (const unsigned char *)text, strlen(text));
}

void mo_json_indent(yajl_gen json) {
    yajl_gen_config(json, yajl_gen_beautify, 1);
    yajl_gen_config(json, yajl_gen_indent_string, "  ");
}

void mo_json_add_value(yajl_gen json, const mo_json_t *value) {
    const bool is_object = value->kind == MO_JSON_OBJECT;
    if (value->kind == MO_JSON_STRING) {
        yajl_gen_string(json, (const unsigned char *)value->text, value->size);
    } else if (value->text) {
        yajl_gen_number(json, value->text, value->size); /* This call copies any text as it is. */
    } else if (!value->first_child) { /* YAJL would indent this over three lines. */
        yajl_gen_number(json, is_object ? "{}" : "[]", 2);
    } else {
        (is_object ? yajl_gen_map_open : yajl_gen_array_open)(json);
        for (const mo_json_t *child = value->first_child; child; child = child->next_sibling) {
            if (is_object)
                mo_json_add_text(json, child->key);
            mo_json_add_value(json, child);
        }
        (is_object ? yajl_gen_map_close : yajl_gen_array_close)(json);
    }
}

static mo_status_t write_value(yajl_gen json, const void *value) {
    mo_json_add_value(json, value);
    return MO_OK;
}

mo_status_t mo_json_format(mo_bytes_t *out, const mo_json_t *value) {
    return mo_json_write(out, write_value, value);
}
#endif
