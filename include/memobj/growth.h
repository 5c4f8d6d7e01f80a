/** @file
 * Growing, shrinking and copying an object, with its data.
 *
 * All but mo_memory_clone may rebind the object: to a new owned buffer on its device, with other
 * strides, while its views keep the old bytes. Queued work counts as a holder of the storage, so
 * they wait for `stream` before they judge whether it is shared.
 *
 * Room is bounded, whatever calls came before. A new buffer is at most that of a dense tensor in
 * which each dim is the largest of: the object's dim; half as much again, rounded up, if that dim
 * has outgrown its room now or earlier; and what mo_memory_reserve asked for. */
#ifndef MO_GROWTH_H
#define MO_GROWTH_H

#include <memobj/memory.h>

#ifdef __cplusplus
extern "C" {
#endif

/** Sets room aside, so that mo_memory_set_dims up to `dims` keeps the handle and the strides. The
 * object's own dims stay, so it then has gaps between its strides. It never takes away room that an
 * earlier call reserved. On the CPU, room of 128 KiB or more takes memory only as it is used,
 * unless the object already fills half of it.
 *
 * A reservation outlasts moves, until mo_memory_set_dims outgrows the room on a dim and asks for
 * more than twice what was reserved there. */
MO_API mo_status_t mo_memory_reserve(mo_memory_t *memory, const int64_t *dims, mo_stream_t *stream);

/** With this flag, mo_memory_set_dims keeps the handle and the strides, or fails and changes
 * nothing.
 *
 * It uses the capacity, and the gaps between the strides, of any writable buffer that is the
 * object's alone: an owned, borrowed or adopted one, an arena's item, or shared memory. Live views
 * do not stop it, and see what it writes. Do not write through an older view that ends within a
 * block or a group which has since grown, as it takes the rest for its own. A view, an import or a
 * private mapping of a file has no such room. */
enum { MO_IN_PLACE = 32 /**< a flag of mo_memory_set_dims */ };

/** Changes the dims, and keeps type, layout, halo and every element whose index is still inside.
 *
 * New elements are zero bits with MO_ZERO_DATA, and otherwise unset. Within the room of an owned
 * buffer that nothing else holds, it costs only what changes. Otherwise the object moves, with half
 * as much again to spare along up to three dims that outgrew their room. If memory is too short for
 * that, it gets no room at all.
 *
 * An object from mo_memory_create_shared, or a writable mapping with MO_FILE_SHARED, keeps its
 * buffer and strides within the dims that it was made with, even while it has views. Past those
 * dims, or if it has a negative stride, it moves to private memory, which other processes do not
 * see. */
MO_API mo_status_t mo_memory_set_dims(mo_memory_t *memory, const int64_t *dims, unsigned flags,
                                      mo_stream_t *stream);

/** Makes a writable copy on `device`, or on the CPU if that is NULL. The copy has the same layout,
 * without any gaps. */
MO_API mo_status_t mo_memory_clone(mo_memory_t **out, const mo_memory_t *memory,
                                   mo_device_t *device, mo_stream_t *stream);

/** Copy-on-write: moves the object only if its storage is shared or read-only, or its elements
 * overlap. An object from a pool takes its new buffer from that pool. */
MO_API mo_status_t mo_memory_make_writable(mo_memory_t *memory, mo_stream_t *stream);

#ifdef __cplusplus
}
#endif
#endif
