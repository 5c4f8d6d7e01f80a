/* The devices that the conformance suite runs on, and raw access to their bytes. */
#ifndef TESTS_SUPPORT_DEVICES_H
#define TESTS_SUPPORT_DEVICES_H

#include "standin/standin.h"
#include "support/fixtures.h"

/* The CPU, a user's allocator, a user's device with only the required slots, OpenCL, and the seven
 * vendors on the stand-in. MEMOBJ_TEST_DEVICE names a real device to run on instead. */
enum { FIRST_VENDOR = 4, VENDOR_COUNT = 7, DEVICE_COUNT = FIRST_VENDOR + VENDOR_COUNT };

int device_turns(void);
const char *skip_without_device(int turn);
const char *skip_without_opencl(int turn);
#define TEST_EACH_DEVICE(name) TEST_UNLESS(name, device_turns(), skip_without_device)

/* It stays open for the rest of the test. */
mo_device_t *test_device(int turn);

/* Device 1 of a vendor, on the stand-in. */
mo_device_t *standin_device(int vendor);

/* Loads the stand-in, and has the library use it for all vendors. */
standin_t *use_standin(void);
void *standin_call(const char *name);

/* A new u8 object on the device that holds these bytes, and its bytes again. */
mo_memory_t *upload(mo_device_t *device, const void *bytes, size_t size);
void download(void *bytes, const mo_memory_t *raw);

/* Borrows all of `raw`'s buffer. */
mo_memory_t *borrow_from(const mo_memory_t *raw, const char *text, unsigned flags);

#endif
