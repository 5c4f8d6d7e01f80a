#include "device/driver.h"

#include "base/os.h"

#include <stdio.h>

const char *mo_driver_chosen_library(const char *kind) {
    char name[MO_DEVICE_NAME_SIZE];
    snprintf(name, sizeof name, "MEMOBJ_%s_LIBRARY", kind);
    for (char *c = name; *c; c++)
        *c = (char)(*c >= 'a' ? *c - 'a' + 'A' : *c);
    return mo_os_path_variable(name);
}
