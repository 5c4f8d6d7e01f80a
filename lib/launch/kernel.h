/* A device kernel's arguments, as the host sees them. */
#ifndef MO_LAUNCH_KERNEL_H
#define MO_LAUNCH_KERNEL_H

#include "base/number.h"
#include "device/device.h"

#include "launch/arguments_code.h"

#include <memobj/backend.h>

enum { MO_KERNEL_BUFFERS = 3 };

/* What is left of a device's room for arguments, beside the buffers and a driver's own. */
#define MO_ARGUMENT_WORDS(bytes)                                                                   \
    (((size_t)(bytes)-32 - sizeof(mo_launch_header_t)) / sizeof(uint32_t))

/* A device gets as many words as it has room for. */
typedef struct {
    mo_launch_header_t header;
    uint32_t words[MO_ARGUMENT_WORDS(MO_MOST_ARGUMENT_BYTES)];
} mo_arguments_t;

_Static_assert(sizeof(mo_launch_header_t) == 112 && sizeof(mo_launch_nest_t) == 44,
               "a device lays them out so, whatever the host");

/* Variants of the one device kernel. The general one does any work, by asking its arguments. Large
 * jobs are worth compiling one that is tuned to their types. */

/* All zero for the general one. */
typedef struct {
    uint8_t dst, src; /* real element types */
    uint8_t flags;    /* MO_COPIES_BITS, MO_QUANTIZES, MO_DEQUANTIZES or none */
    bool measures;
} mo_variant_t;

/* The variant for work of these types on so many elements. */
mo_variant_t mo_choose_variant(mo_variant_t wanted, int64_t elements);

static inline bool mo_variant_is_narrow(mo_variant_t variant) {
    return variant.dst && mo_traits[variant.dst].bits <= 32 && mo_traits[variant.src].bits <= 32;
}

/* As many as fit the least local memory that OpenCL promises. */
static inline int mo_variant_cells(mo_variant_t variant) {
    return mo_variant_is_narrow(variant) ? MO_TILE_CELLS : MO_TILE_CELLS / 2;
}

/* The device kernel's source, as one text for OpenCL C, CUDA and HIP. */

/* For free. NULL without memory. */
char *mo_kernel_source(const mo_backend_t *backend, mo_variant_t variant);

/* The variants of the kernel that a device has compiled, or failed to. */

/* Compiles it on first use. Where a tuned one cannot be had, `*variant` becomes the general one.
 * MO_UNSUPPORTED, with the reason, if the work must be staged. */
mo_status_t mo_find_kernel(void **kernel, mo_device_t *device, mo_variant_t *variant);

#endif
