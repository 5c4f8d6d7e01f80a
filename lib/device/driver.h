/* The kinds of device that are loaded at run time. */
#ifndef MO_DEVICE_DRIVER_H
#define MO_DEVICE_DRIVER_H

#include "device/device.h"

typedef struct mo_driver {
    const char *kind;
    /* Loads the library if need be, under MO_LOCK_REGISTRY. On success the count is above 0. */
    mo_status_t (*count)(const struct mo_driver *driver, int *count);
    mo_status_t (*open)(const struct mo_driver *driver, mo_device_t **out, const char *name,
                        int index);
} mo_driver_t;

/* Returns the path in MEMOBJ_<KIND>_LIBRARY, or NULL. */
const char *mo_driver_chosen_library(const char *kind);

#endif
