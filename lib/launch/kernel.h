/* The device kernel, as the host sees it: its arguments, its variants and compiling them. */
#ifndef MO_LAUNCH_KERNEL_H
#define MO_LAUNCH_KERNEL_H

#include "base/number.h"
#include "device/device.h"

#include "launch/arguments_code.h"

/* Gives the words that are left for nests in a device's room for arguments, after the header and
 * the buffers. */
#define MO_ARGUMENT_WORDS(bytes)                                                                   \
    (((size_t)(bytes)-MO_KERNEL_BUFFERS * sizeof(uint64_t) - sizeof(mo_launch_header_t)) /         \
     sizeof(uint64_t) * 2)

/* A device is given only as many words as it has room for. */
typedef struct {
    mo_launch_header_t header;
    uint32_t words[MO_ARGUMENT_WORDS(MO_MOST_ARGUMENT_BYTES)];
} mo_arguments_t;

_Static_assert(sizeof(mo_launch_header_t) == 296 &&
                   sizeof(mo_launch_nest_t) == MO_NEST_WORDS * sizeof(uint32_t) &&
                   sizeof(mo_launch_loop_t) == MO_LOOP_WORDS * sizeof(uint32_t),
               "a device lays them out so, whatever the host");

static inline void mo_split_words(uint32_t words[2], uint64_t value) {
    words[0] = (uint32_t)value;
    words[1] = (uint32_t)(value >> 32);
}

enum { MO_MOST_FITTED_NESTS = 4, MO_MOST_FITTED_LOOPS = 10 };

typedef struct {
    mo_launch_nest_t nest; /* with zeros after its form */
    uint32_t loops[MO_MOST_FITTED_LOOPS][MO_LOOP_FORM_WORDS];
} mo_form_t;

/* A variant of the kernel. The general variant, which has no fitted nest, does any work by looking
 * at its arguments. Large nests are worth compiling a variant that is fitted to their forms and
 * types. */
typedef struct {
    mo_launch_types_t types;
    int fitted_nests;
    bool has_other_nests;
    mo_form_t forms[MO_MOST_FITTED_NESTS];
} mo_variant_t;

/* Returns the text of a variant, which the caller frees, or NULL without memory. */
char *mo_kernel_source(const mo_backend_t *backend, const mo_variant_t *variant);

/* Compiles the variant on its first use. Fails with MO_UNSUPPORTED and the reason if that cannot be
 * done. */
mo_status_t mo_find_kernel(void **kernel, mo_device_t *device, const mo_variant_t *variant);

#endif
