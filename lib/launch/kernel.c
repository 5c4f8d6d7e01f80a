#include "launch/kernel.h"

#include "base/error.h"
#include "base/fpmode.h"
#include "base/lock.h"
#include "base/os.h"

#include <stdlib.h>

/* For fewer elements than this, starting a launch takes longer than the work, whatever the
 * variant. */
enum { LEAST_TUNED_ELEMENTS = 1 << 16 };

static bool is_usual_real(int dtype) {
    return dtype == MO_F32 || dtype == MO_F16 || dtype == MO_BF16;
}

static bool is_usual_quantized(int dtype) {
    return mo_traits[dtype].bits <= 8 && dtype != MO_E8M0 && dtype != MO_BOOL;
}

mo_variant_t mo_choose_variant(mo_variant_t wanted, int64_t elements) {
    const bool is_usual = wanted.measures ? is_usual_real(wanted.src)
                          : wanted.flags & MO_QUANTIZES
                              ? is_usual_real(wanted.src) && is_usual_quantized(wanted.dst)
                          : wanted.flags & MO_DEQUANTIZES
                              ? is_usual_real(wanted.dst) && is_usual_quantized(wanted.src)
                              : true;
    return is_usual && elements >= LEAST_TUNED_ELEMENTS ? wanted : (mo_variant_t){0};
}

/* The drivers' compilers run on the caller's stack. */
enum { COMPILER_STACK = 512 << 10 };

static const mo_compiled_t *look_up(mo_device_t *device, mo_variant_t variant) {
    const mo_compiled_t *entry = atomic_load_explicit(&device->compiled, memory_order_acquire);
    while (entry && memcmp(&entry->variant, &variant, sizeof variant) != 0)
        entry = entry->next;
    return entry;
}

/* The device remembers a failure too, unless the cause was a lack of memory. */
static mo_status_t compile(mo_device_t *device, mo_variant_t variant) {
    _Static_assert(sizeof variant == sizeof(uint32_t), "a device keeps it as a word");
    mo_compiled_t *entry = calloc(1, sizeof *entry);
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
    memcpy(&entry->variant, &variant, sizeof variant);
    entry->next = atomic_load(&device->compiled);
    atomic_store(&device->compiled, entry);
    return MO_OK;
}

static MO_COLD mo_status_t compile_once(mo_device_t *device, mo_variant_t variant) {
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

mo_status_t mo_find_kernel(void **kernel, mo_device_t *device, mo_variant_t variant) {
    if (!device->backend.build)
        return MO_FAIL(MO_UNSUPPORTED, "%s has no compiler for kernels", device->name);
    const mo_compiled_t *entry = look_up(device, variant);
    if (!entry) {
        MO_TRY(compile_once(device, variant));
        entry = look_up(device, variant);
    }
    *kernel = entry->kernel;
    return entry->failure ? MO_FAIL(MO_UNSUPPORTED, "%s", entry->failure) : MO_OK;
}
