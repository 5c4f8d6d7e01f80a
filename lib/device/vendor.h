/* A vendor's runtime: its row of the table, and the calls loaded from its library. */
#ifndef MO_DEVICE_VENDOR_H
#define MO_DEVICE_VENDOR_H

#include "device/driver.h"
#include "device/vendor_api.h"
#include "device/vendor_compiler.h"

/* NOLINTNEXTLINE(bugprone-macro-parentheses): a declarator */
#define MO_DECLARE_CONTEXT_CALL(name, ending, parameters) int(*name) parameters;
/* NOLINTNEXTLINE(bugprone-macro-parentheses): a declarator */
#define MO_DECLARE_CALL(name, alias, needed, result, parameters) result(*name) parameters;

typedef struct {
    MO_VENDOR_CALLS(MO_DECLARE_CALL, int, int, void *, void *, void, int, int)
    void *library, *driver; /* `driver` is CUDA's driver library, and may be NULL. */
    /* These two are NULL unless the library has both. */
    int (*AllocatePinned)(void **, size_t, unsigned);
    int (*FreePinned)(void *);
    MO_CONTEXT_CALLS(MO_DECLARE_CONTEXT_CALL, void *) /* These are set only with `driver`. */
} mo_runtime_t;

enum { MO_MAX_VENDOR_LIBRARIES = 8 };

typedef struct {
    mo_driver_t driver;
    const char *prefixes[2];
    /* "$" stands for the vendor's folder, which the first of `variables` that is set names, or else
     * `home`. */
    const char *libraries[MO_MAX_VENDOR_LIBRARIES];
    const char *variables[3], *home;
    /* The names of the calls for pinned memory, without the prefix. The first may ignore its
     * flags. */
    const char *pinned_calls[2];
    mo_compiler_kind_t compiler;
    int directions[MO_DEVICE_TO_DEVICE + 1];
    /* The runtime's code for a lack of memory, or 0 if it must be learnt by asking for too much. */
    int out_of_memory;
    unsigned alignment;
    bool confirmed;    /* This row has been checked against the vendor's own header. */
    bool has_contexts; /* Choosing a device starts it, as it does from CUDA 12 on. */
    bool cambricon;    /* The calls have other names, and another order of arguments. */
} mo_vendor_t;

const char *mo_vendor_home(const mo_vendor_t *vendor);

mo_status_t mo_vendor_open(mo_device_t **out, const mo_vendor_t *vendor,
                           const mo_runtime_t *runtime, const char *name, int index);

#endif
