#include "store.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* A test sets this to 0, so that every request reaches malloc and can be made to fail. */
#ifndef MO_STORE_PAGE_BYTES
#define MO_STORE_PAGE_BYTES (16 << 10)
#endif

enum { PAGE_BYTES = MO_STORE_PAGE_BYTES, GRAIN = 8 };

struct mo_store_page {
    struct mo_store_page *older;
    _Alignas(GRAIN) char bytes[];
};

void *mo_store_take(mo_store_t *store, size_t count, size_t size) {
    if (size && count > PTRDIFF_MAX / 2 / size)
        return NULL;
    size = (count * size + GRAIN - 1) / GRAIN * GRAIN;
    if (!store->newest || size > store->room) {
        const size_t room = size > PAGE_BYTES ? size : PAGE_BYTES;
        struct mo_store_page *page = malloc(sizeof *page + room);
        if (!page)
            return NULL;
        page->older = store->newest;
        *store = (mo_store_t){page, room};
    }
    store->room -= size;
    return store->newest->bytes + store->room;
}

char *mo_store_text(mo_store_t *store, const void *text, size_t length) {
    char *copy = mo_store_take(store, length + 1, 1);
    if (!copy)
        return NULL;
    copy[length] = '\0';
    return memcpy(copy, text, length);
}

char *mo_store_format(mo_store_t *store, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    const int length = vsnprintf(NULL, 0, format, arguments);
    va_end(arguments);
    char *text = length < 0 ? NULL : mo_store_take(store, (size_t)length + 1, 1);
    va_start(arguments, format);
    if (text)
        vsnprintf(text, (size_t)length + 1, format, arguments);
    va_end(arguments);
    return text;
}

void mo_store_clear(mo_store_t *store) {
    if (!store->newest)
        return;
    mo_store_free(&(mo_store_t){store->newest->older, 0});
    store->newest->older = NULL;
    store->room = PAGE_BYTES; /* no page is smaller */
}

void mo_store_free(mo_store_t *store) {
    for (struct mo_store_page *page; (page = store->newest); free(page))
        store->newest = page->older;
}

void mo_bytes_add(mo_bytes_t *run, const void *bytes, size_t size) {
    if (!run->failed && size > run->capacity - run->size) {
        uint8_t *larger =
            size < PTRDIFF_MAX / 2 - run->size ? realloc(run->bytes, 2 * (run->size + size)) : NULL;
        run->failed = !larger;
        run->bytes = larger ? larger : run->bytes;
        run->capacity = 2 * (run->size + size);
    }
    if (run->failed || size == 0)
        return;
    if (bytes)
        memcpy(run->bytes + run->size, bytes, size);
    else
        memset(run->bytes + run->size, 0, size);
    run->size += size;
}

void mo_bytes_add_text(mo_bytes_t *run, const char *text) {
    mo_bytes_add(run, text, strlen(text));
}

void mo_bytes_pad(mo_bytes_t *run, size_t alignment, char filler) {
    while (!run->failed && run->size % alignment)
        mo_bytes_add(run, &filler, 1);
}

bool mo_ends_in(const char *text, const char *ending) {
    const size_t length = strlen(text), size = strlen(ending);
    return size <= length && strcmp(text + length - size, ending) == 0;
}

bool mo_ends_in_any_case(const char *text, const char *ending) {
    const size_t length = strlen(text), size = strlen(ending);
    for (size_t i = 0; i < size && size <= length; i++) {
        const char c = text[length - size + i];
        if ((c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c) != ending[i])
            return false;
    }
    return size <= length;
}

bool mo_is_utf8(const char *text, size_t length) {
    static const uint32_t least[] = {0, 0x80, 0x800, 0x10000};
    for (size_t at = 0; at < length;) {
        uint32_t point = (uint8_t)text[at++];
        if (point < 0x80)
            continue;
        const size_t more = (size_t)(point >= 0xC0) + (point >= 0xE0) + (point >= 0xF0);
        if (!more || point >= 0xF8 || more > length - at)
            return false;
        point &= 0x3FU >> more;
        for (size_t i = 0; i < more; i++, at++) {
            if (((uint8_t)text[at] & 0xC0) != 0x80)
                return false;
            point = point << 6 | ((uint8_t)text[at] & 0x3F);
        }
        if (point < least[more] || point > 0x10FFFF || (point >= 0xD800 && point < 0xE000))
            return false;
    }
    return true;
}

bool mo_is_utf8_without_nul(const char *text, size_t length) {
    return !memchr(text, '\0', length) && mo_is_utf8(text, length);
}
