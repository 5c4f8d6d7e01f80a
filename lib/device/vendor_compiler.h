/* NVRTC and hipRTC, and the calls that load and launch what they compile. */
#ifndef MO_DEVICE_VENDOR_COMPILER_H
#define MO_DEVICE_VENDOR_COMPILER_H

#include "device/vendor_api.h"

#include <memobj/backend.h>

typedef enum { MO_NO_COMPILER, MO_NVRTC, MO_HIPRTC } mo_compiler_kind_t;

/* NOLINTNEXTLINE(bugprone-macro-parentheses): a declarator */
#define MO_DECLARE_STATUS_CALL(name, alias, parameters) int(*name) parameters;

typedef struct {
    /* The compiler's owner sets these fields. */
    mo_compiler_kind_t kind;
    void *runtime, *driver; /* These are loaded libraries. Only CUDA has a `driver`. */
    const char *home;
    int index;

    /* The first build sets the rest, under MO_LOCK_COMPILER. */
    bool loaded;
    MO_COMPILER_CALLS(MO_DECLARE_STATUS_CALL, void *, const char *const *)
    MO_NVRTC_CALLS(MO_DECLARE_STATUS_CALL, void *)
    MO_MODULE_CALLS(MO_DECLARE_STATUS_CALL, void *, void *, void *)
} mo_compiler_t;

/* The device must be current for both calls. A kernel is never unloaded, as a vendor's device never
 * closes. */
mo_status_t mo_compiler_build(mo_compiler_t *compiler, const char *source, void **kernel);

/* Returns the runtime's code. */
int mo_compiler_launch(const mo_compiler_t *compiler, void *queue, const mo_launch_t *launch);

#endif
