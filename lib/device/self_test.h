/* Testing a back end whose runtime has not been checked against its maker's header. */
#ifndef MO_DEVICE_SELF_TEST_H
#define MO_DEVICE_SELF_TEST_H

#include "device/device.h"

/* Makes a small round trip through every call whose constants or arguments we may have got
 * wrong. */
mo_status_t mo_backend_self_test(const mo_backend_t *backend, void *state);

#endif
