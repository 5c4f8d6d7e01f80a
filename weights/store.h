/* Small allocations that are all freed together, and a growing run of bytes. */
#ifndef MO_WEIGHTS_STORE_H
#define MO_WEIGHTS_STORE_H

#include "fail.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct {
    struct mo_store_page *newest;
    size_t room; /* The bytes that are still free in the current page. */
} mo_store_t;

/* Each of these calls returns NULL if memory runs out. The first aligns its result to 8 bytes, and
 * the others terminate their text. */
void *mo_store_take(mo_store_t *store, size_t count, size_t size);
char *mo_store_text(mo_store_t *store, const void *text, size_t length);
MO_PRINTS(2) char *mo_store_format(mo_store_t *store, const char *format, ...);

/* Frees everything that was taken, but keeps a page for what is taken next. */
void mo_store_clear(mo_store_t *store);

void mo_store_free(mo_store_t *store);

typedef struct {
    uint8_t *bytes; /* The owner frees these. */
    size_t size, capacity;
    bool failed; /* Memory has run out, so adding does nothing. */
} mo_bytes_t;

/* A NULL `bytes` adds zeros. */
void mo_bytes_add(mo_bytes_t *run, const void *bytes, size_t size);

/* Adds the text without its NUL. */
void mo_bytes_add_text(mo_bytes_t *run, const char *text);

/* Adds the lowest `size` bytes of a number. */
static inline void mo_bytes_add_number(mo_bytes_t *run, uint64_t number, size_t size) {
    mo_bytes_add(run, &number, size);
}

/* Adds `filler` up to a multiple of `alignment`. */
void mo_bytes_pad(mo_bytes_t *run, size_t alignment, char filler);

bool mo_ends_in(const char *text, const char *ending);

/* `ending` is in lower case, and only ASCII letters have a case. */
bool mo_ends_in_any_case(const char *text, const char *ending);

bool mo_is_utf8(const char *text, size_t length);
bool mo_is_utf8_without_nul(const char *text, size_t length);

#endif
