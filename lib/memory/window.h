/* Windows: parts of objects that the library uses for a moment, as if they were whole objects.
 *
 * Unlike a view, a window may start anywhere, even within a block or on an odd nibble, because the
 * indices before it become its halo. That halo is someone's data, so a window claims to have no
 * padding. It holds no references, and making one cannot fail. */
#ifndef MO_MEMORY_WINDOW_H
#define MO_MEMORY_WINDOW_H

#include "memory/object.h"

typedef struct {
    mo_memory_t object;
    _Alignas(mo_desc_t) uint8_t desc[sizeof(mo_desc_t)];
} mo_window_t;

/* Returns the window's object, or `memory` itself if that would be no different. `memory` is not of
 * a block type, and `start` may be NULL. */
mo_memory_t *mo_window_open(mo_window_t *window, const mo_memory_t *memory, const int64_t *start,
                            const int64_t *dims);

/* The object is not empty, and its elements are whole bytes. */
mo_place_t mo_place_of_first_element(const mo_memory_t *memory);

/* Opens a window of rank 0 on that element. */
mo_memory_t *mo_window_open_on_element(mo_window_t *window, const mo_memory_t *memory);

#endif
