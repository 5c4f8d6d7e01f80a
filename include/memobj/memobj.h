/** @file
 * libmemobj: tensor memory whose owner is always known and whose padding is always right. */

/** @mainpage
 * This is the reference of libmemobj's headers. To learn the library, start with docs/tutorial.md.
 *
 * - desc.h describes a tensor, and memory.h gives it a buffer.
 * - reorder.h converts between layouts, types and devices; quant.h and scaled.h quantise.
 * - weights.h and convert.h read and write models.
 * - status.h says what a failed call leaves. */
#ifndef MO_MEMOBJ_H
#define MO_MEMOBJ_H

#include <memobj/arena.h>
#include <memobj/backend.h>
#include <memobj/checker.h>
#include <memobj/cpu.h>
#include <memobj/desc.h>
#include <memobj/device.h>
#include <memobj/dlpack.h>
#include <memobj/dtype.h>
#include <memobj/file.h>
#include <memobj/gather.h>
#include <memobj/growth.h>
#include <memobj/inspect.h>
#include <memobj/memory.h>
#include <memobj/pool.h>
#include <memobj/quant.h>
#include <memobj/reorder.h>
#include <memobj/scaled.h>
#include <memobj/status.h>
#include <memobj/stream.h>
#include <memobj/trace.h>
#include <memobj/tracking.h>
#include <memobj/version.h>
#include <memobj/workspace.h>

#ifndef MO_NO_SHORT_NAMES

/** A shorter name for the memory object. */
typedef mo_memory_t memory_t;
#endif

#endif
