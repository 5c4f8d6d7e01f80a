#include "launch/kernel.h"

#include "base/error.h"
#include "base/fpmode.h"
#include "base/lock.h"
#include "base/os.h"

#include <stdlib.h>

/* The drivers' compilers run on the caller's stack. */
enum { COMPILER_STACK = 512 << 10 };

static size_t size_of(const mo_variant_t *variant) {
    return offsetof(mo_variant_t, forms) + (size_t)variant->fitted_nests * sizeof variant->forms[0];
}

static const mo_compiled_t *look_up(mo_device_t *device, const mo_variant_t *variant) {
    const mo_compiled_t *entry = atomic_load_explicit(&device->compiled, memory_order_acquire);
    while (entry &&
           (entry->size != size_of(variant) || memcmp(entry->variant, variant, entry->size) != 0))
        entry = entry->next;
    return entry;
}

/* The device remembers a failure too, unless the cause was a lack of memory. */
static mo_status_t compile(mo_device_t *device, const mo_variant_t *variant) {
    mo_compiled_t *entry = calloc(1, sizeof *entry + size_of(variant));
    char *source = mo_kernel_source(&device->backend, variant);
    const mo_status_t status = entry && source
                                   ? device->backend.build(device->state, source, &entry->kernel)
                                   : MO_NO_MEMORY_FOR("a kernel's source");
    free(source);
    if (status == MO_OUT_OF_MEMORY ||
        (status != MO_OK && !(entry->failure = mo_os_copy_text(mo_last_error())))) {
        free(entry);
        return MO_OUT_OF_MEMORY;
    }
    memcpy(entry->variant, variant, entry->size = size_of(variant));
    entry->next = atomic_load(&device->compiled);
    atomic_store(&device->compiled, entry);
    return MO_OK;
}

static MO_COLD mo_status_t compile_once(mo_device_t *device, const mo_variant_t *variant) {
    if (mo_os_stack_room() < COMPILER_STACK)
        return MO_FAIL(MO_UNSUPPORTED,
                       "compiling a kernel for %s takes a thread with %d KiB of stack",
                       device->name, COMPILER_STACK >> 10);
    mo_fpmode_t mode;
    mo_fpmode_enter(&mode);
    mo_lock(MO_LOCK_COMPILER);
    const mo_status_t status = look_up(device, variant) ? MO_OK : compile(device, variant);
    mo_unlock(MO_LOCK_COMPILER);
    mo_fpmode_leave(&mode);
    return status;
}

mo_status_t mo_find_kernel(void **kernel, mo_device_t *device, const mo_variant_t *variant) {
    const mo_compiled_t *entry = look_up(device, variant);
    if (!entry) {
        MO_TRY(compile_once(device, variant));
        entry = look_up(device, variant);
    }
    *kernel = entry->kernel;
    return entry->failure ? MO_FAIL(MO_UNSUPPORTED, "%s", entry->failure) : MO_OK;
}
