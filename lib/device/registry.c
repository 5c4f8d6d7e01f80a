/* Finding devices by name. */
#include "base/error.h"
#include "base/fpmode.h"
#include "base/lock.h"
#include "base/text.h"
#include "device/opencl_driver.h"
#include "device/vendor_table.h"

#include <stdio.h>
#include <string.h>

static _Atomic(mo_device_t *) open_devices; /* This list grows under MO_LOCK_REGISTRY. */

static const mo_driver_t *driver_at(size_t index) {
    return index ? mo_vendor_driver(index - 1) : &mo_opencl_driver;
}

/* Drivers compute with floats as they start, and their threads inherit the mode. */
static void enter_driver(mo_fpmode_t *saved) {
    mo_lock(MO_LOCK_REGISTRY);
    mo_fpmode_enter(saved);
}

static void leave_driver(const mo_fpmode_t *saved) {
    mo_fpmode_leave(saved);
    mo_unlock(MO_LOCK_REGISTRY);
}

static mo_status_t open_once(mo_device_t **out, const mo_driver_t *driver, int index) {
    char name[MO_DEVICE_NAME_SIZE];
    snprintf(name, sizeof name, "%s:%d", driver->kind, index);
    for (*out = open_devices; *out; *out = (*out)->next_open)
        if (strcmp((*out)->name, name) == 0)
            return MO_OK;
    int count = 0;
    MO_TRY(driver->count(driver, &count));
    if (index >= count)
        return MO_FAIL(MO_NO_DEVICE, "there is no %s; the last is %s:%d", name, driver->kind,
                       count - 1);
    MO_TRY(driver->open(driver, out, name, index));
    /* Drivers may be gone by the time that exit handlers run, so the device is never closed. */
    (*out)->permanent = true;
    (*out)->next_open = open_devices;
    open_devices = *out;
    return MO_OK;
}

mo_status_t mo_device_open(mo_device_t **out, const char *name) {
    MO_CLEAR_OUT(out);
    MO_REQUIRE(name);
    char kind[MO_DEVICE_NAME_SIZE], kinds[128] = "";
    const char *rest = name + strcspn(name, ":");
    snprintf(kind, sizeof kind, "%.*s", (int)(rest - name), name);
    uint64_t index = 0;
    if (*rest &&
        (!mo_is_digit(*++rest) || !mo_text_read_digits(&rest, &index) || *rest || index > 9999))
        return MO_INVALID("\"%s\" is no device name, such as \"cpu\" or \"cuda:0\"", name);
    if (mo_text_is(kind, "cpu") && index == 0) {
        *out = &mo_cpu_device;
        return MO_OK;
    }
    mo_text_t text = {kinds, sizeof kinds, 0};
    for (size_t i = 0; driver_at(i); i++) {
        mo_text_add(&text, ", %s:N", driver_at(i)->kind);
        if (!mo_text_is(kind, driver_at(i)->kind))
            continue;
        mo_fpmode_t mode;
        enter_driver(&mode);
        mo_status_t status = open_once(out, driver_at(i), (int)index);
        leave_driver(&mode);
        return status;
    }
    return MO_FAIL(MO_NO_DEVICE, "no device is called \"%s\"; the names are cpu%s", name, kinds);
}

mo_status_t mo_device_list(void (*visit)(const char *name, const char *reason, void *context),
                           void *context) {
    MO_REQUIRE(visit);
    visit(mo_cpu_device.name, NULL, context);
    for (size_t i = 0; driver_at(i); i++) {
        const mo_driver_t *driver = driver_at(i);
        char text[MO_MESSAGE_SIZE];
        int count = 0;
        mo_fpmode_t mode;
        enter_driver(&mode);
        const bool found = driver->count(driver, &count) == MO_OK;
        leave_driver(&mode);
        snprintf(text, sizeof text, "%s", mo_last_error());
        if (!found)
            visit(driver->kind, text, context);
        for (int index = 0; found && index < count; index++) {
            snprintf(text, sizeof text, "%s:%d", driver->kind, index);
            visit(text, NULL, context);
        }
    }
    return MO_OK;
}

mo_status_t mo_device_open_pinned(mo_device_t **out, mo_device_t *device) {
    MO_CLEAR_OUT(out);
    device = mo_device_or_cpu(device);
    if (!device->pinned)
        return MO_FAIL(MO_UNSUPPORTED, "%s has no pinned memory; allocate on the CPU",
                       device->name);
    *out = mo_device_retain(device->pinned);
    return MO_OK;
}
