/* The vendors, and loading their libraries. */
#ifndef MO_DEVICE_VENDOR_TABLE_H
#define MO_DEVICE_VENDOR_TABLE_H

#include "device/driver.h"

/* Returns NULL if `index` is past the last vendor. */
const mo_driver_t *mo_vendor_driver(size_t index);

#endif
