/** @file
 * libmemobj: tensor memory whose owner is always known and whose padding is always right. */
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
