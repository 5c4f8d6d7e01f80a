/** @file
 * Finding leaked objects and buffers that are adopted twice.
 *
 * While tracking is on, new objects are recorded, and adopting bytes that a recorded storage
 * already owns is refused. MO_IN_USE names what holds a storage. If it is on at exit, the objects,
 * exports and queued work that are still alive are reported on standard error. MEMOBJ_TRACK=1 in
 * the environment turns it on from the start. */
#ifndef MO_TRACKING_H
#define MO_TRACKING_H

#include <memobj/memory.h>

#ifdef __cplusplus
extern "C" {
#endif

/** An object as it was when it was listed. The pointers last until the visitor returns. */
typedef struct {
    size_t struct_size;       /**< the size of this struct, which may grow in a later release */
    const char *label;        /**< "" if there is none */
    const mo_desc_t *desc;    /**< its descriptor */
    mo_ownership_t ownership; /**< of its buffer */
    size_t references;        /**< to the object itself */
    const char *origin;       /**< the creating call as "FILE+0xOFFSET", which addr2line takes */
} mo_live_object_t;

/** Objects that were recorded stay so when tracking is turned off. */
MO_API void mo_tracking_set_enabled(bool enabled);

/** Whether new objects are recorded. */
MO_API bool mo_tracking_get_enabled(void);

/** Visits each recorded object, oldest first. No lock is held, so `visit` may call the library. */
MO_API mo_status_t mo_tracking_list(void (*visit)(const mo_live_object_t *object, void *context),
                                    void *context);

#ifdef __cplusplus
}
#endif
#endif
