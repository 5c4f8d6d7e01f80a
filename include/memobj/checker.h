/** @file
 * Finding mistakes with objects, in an ordinary build.
 *
 * The checker watches the objects that are made while it is on. It reports each mistake once, and
 * the call that finds one fails, if it has a status. New data starts as a pattern that reads as NaN
 * where the type has one, so that a kernel which writes nothing shows. It also does what tracking
 * does: see <memobj/tracking.h>. MEMOBJ_CHECK=1 in the environment turns it on from the start. */
#ifndef MO_CHECKER_H
#define MO_CHECKER_H

#include <memobj/memory.h>

#ifdef __cplusplus
extern "C" {
#endif

/** What the checker found, and the status of the call that finds it. */
typedef enum {
    MO_MISTAKE_DIRTY_PADDING = 1,     /**< calls give MO_DIRTY_PADDING */
    MO_MISTAKE_OVERRUN = 2,           /**< a write past an owned buffer's capacity; MO_CORRUPTED */
    MO_MISTAKE_READ_ONLY_CHANGED = 3, /**< MO_CORRUPTED */
    MO_MISTAKE_ALREADY_RELEASED = 4,  /**< MO_INVALID_ARGUMENT */
    MO_MISTAKE_STALE_ARENA_ITEM = 5,  /**< MO_INVALID_ARGUMENT */
    MO_MISTAKE_UNDERRUN = 6,          /**< a write just before an owned buffer; MO_CORRUPTED */
    MO_MISTAKE_OVERLAPPING_ARENA_ITEM = 7 /**< only in strict mode; MO_INVALID_ARGUMENT */
} mo_mistake_t;

/** Turning the checker off frees what it remembers of released objects. */
MO_API void mo_checker_set_enabled(bool enabled);

/** Whether new objects are watched. */
MO_API bool mo_checker_get_enabled(void);

/** In strict mode, acquiring an arena's item fails while an object on an overlapping item is held,
 * and an item that has no object loses its data when it is acquired, as do the elements that
 * MO_IN_PLACE adds in an owned buffer. Right programs may rely on these, so it is off by default.
 * It has effect only while the checker is on, and MEMOBJ_CHECK=strict turns both on. */
MO_API void mo_checker_set_strict(bool strict);

/** Whether strict mode has been asked for. */
MO_API bool mo_checker_get_strict(void);

/** `text` is one line that starts with "memobj:", and lasts for the call. It runs on the thread
 * that found the mistake, with no lock held. */
typedef void (*mo_mistake_callback_t)(mo_mistake_t mistake, const char *text, void *context);

/** Sends reports there, or with NULL to standard error again. Leaks at exit always go to the
 * latter. */
MO_API void mo_checker_set_callback(mo_mistake_callback_t callback, void *context);

/** Looks for every mistake now: for a primitive to call at its exit, on what it wrote. It returns
 * at once for an object that the checker does not watch, so it can stay in a release build. */
MO_API mo_status_t mo_memory_check(const mo_memory_t *memory, mo_stream_t *stream);

#ifdef __cplusplus
}
#endif
#endif
