/* memobj devices: what is there, and why the others are not. */
#include "common/commands.h"

#include <memobj/device.h>

#include <stdio.h>
#include <stdlib.h>

const char devices_help[] =
    "Usage: memobj devices\n"
    "\n"
    "Lists each device with its memory, and for each kind that has none, what was tried.\n"
    "MEMOBJ_CUDA_LIBRARY, MEMOBJ_OPENCL_LIBRARY and their like name a library to load instead.\n";

static void show(const char *name, const char *reason, void *context) {
    (void)context;
    mo_device_t *device = NULL;
    mo_device_info_t info = {.struct_size = sizeof info};
    if (reason || mo_device_open(&device, name) != MO_OK ||
        mo_device_get_info(device, &info) != MO_OK)
        printf("%-9s %s\n", name, reason ? reason : mo_last_error());
    else
        printf("%-9s %s%s%.0f MiB, %.0f MiB free, largest buffer %.0f MiB, aligned to %zu\n", name,
               info.model, *info.model ? ": " : "", (double)info.total_memory / (1 << 20),
               (double)info.free_memory / (1 << 20), (double)info.max_allocation / (1 << 20),
               info.alignment);
    mo_device_release(device);
}

int devices_command(int argc, char **argv) {
    if (argc > 0)
        return complain(EXIT_USAGE, "devices takes no argument, not %s", argv[0]);
    return mo_device_list(show, NULL) == MO_OK ? EXIT_SUCCESS
                                               : complain(EXIT_FAILURE, "%s", mo_last_error());
}
