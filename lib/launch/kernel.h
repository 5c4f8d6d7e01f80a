/* The device kernel, as the host sees it: its arguments, its variants and compiling them. */
#ifndef MO_LAUNCH_KERNEL_H
#define MO_LAUNCH_KERNEL_H

#include "base/number.h"
#include "device/device.h"

#include "launch/arguments_code.h"

enum { MO_KERNEL_BUFFERS = 3 };

/* Gives the words that are left for nests in a device's room for arguments, after the header, the
 * buffers and the driver's own use. */
#define MO_ARGUMENT_WORDS(bytes)                                                                   \
    (((size_t)(bytes)-32 - sizeof(mo_launch_header_t)) / sizeof(uint32_t))

/* A device is given only as many words as it has room for. */
typedef struct {
    mo_launch_header_t header;
    uint32_t words[MO_ARGUMENT_WORDS(MO_MOST_ARGUMENT_BYTES)];
} mo_arguments_t;

_Static_assert(sizeof(mo_launch_header_t) == 112 && sizeof(mo_launch_nest_t) == 44,
               "a device lays them out so, whatever the host");

static inline void mo_split_words(uint32_t words[2], uint64_t value) {
    words[0] = (uint32_t)value;
    words[1] = (uint32_t)(value >> 32);
}

/* A variant of the kernel. The general variant, whose fields are all zero, does any work by looking
 * at its arguments. A large job is worth compiling a variant that is tuned to its types. */
typedef struct {
    uint8_t dst, src; /* real element types */
    uint8_t flags;    /* MO_COPIES_BITS, MO_QUANTIZES, MO_DEQUANTIZES or none */
    bool measures;
} mo_variant_t;

/* Returns `wanted` if its types and the number of elements make tuning worthwhile, and otherwise
 * the general variant. */
mo_variant_t mo_choose_variant(mo_variant_t wanted, int64_t elements);

/* Whether an element fits a cell of 32 bits in local memory. */
static inline bool mo_variant_is_narrow(mo_variant_t variant) {
    return variant.dst && mo_traits[variant.dst].bits <= 32 && mo_traits[variant.src].bits <= 32;
}

/* A tile has as many cells as fit the least local memory that OpenCL promises. */
static inline int mo_variant_cells(mo_variant_t variant) {
    return mo_variant_is_narrow(variant) ? MO_TILE_CELLS : MO_TILE_CELLS / 2;
}

/* Returns the text of a variant, which the caller frees, or NULL without memory. */
char *mo_kernel_source(const mo_backend_t *backend, mo_variant_t variant);

/* Compiles the variant on its first use. Fails with MO_UNSUPPORTED and the reason if that cannot be
 * done. */
mo_status_t mo_find_kernel(void **kernel, mo_device_t *device, mo_variant_t variant);

#endif
