/* Loading libraries, and finding where code was loaded from. */
#include "base/os_posix.h"

#ifndef _WIN32
#include <dlfcn.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#ifdef __linux__
#include <link.h>
#endif

const char *mo_os_path_variable(const char *name) {
#ifdef __linux__
    const char *value = secure_getenv(name);
#else
    const char *value = issetugid() ? NULL : getenv(name);
#endif
    return value && *value ? value : NULL;
}

mo_status_t mo_os_load_library(const char *path, void **library) {
    if ((*library = dlopen(path, RTLD_NOW | RTLD_LOCAL)))
        return MO_OK;
    const char *reason = dlerror();
    const size_t length = strlen(path);
    const char *named = reason ? strstr(reason, path) : NULL;
    if (named && named[length] == ':')
        reason = strstr(named, "No such file") ? "not found" : named + length + 2;
    return MO_FAIL(MO_NO_DEVICE, "%s", reason ? reason : "it cannot be loaded");
}

bool mo_os_library_is_loaded(const char *name) {
    void *library = dlopen(name, RTLD_NOW | RTLD_NOLOAD);
    if (library)
        dlclose(library);
    else
        dlerror(); /* Clear the error, so that the caller's own dlerror does not see it. */
    return library;
}

bool mo_os_find_function(void *library, const char *name, void *slot) {
    void *address = dlsym(library, name);
    memcpy(slot, &address, sizeof address);
    return address;
}

const char *mo_os_library_path(void *library) {
#ifdef __linux__
    struct link_map *map = NULL;
    return dlinfo(library, RTLD_DI_LINKMAP, &map) == 0 ? map->l_name : "";
#else
    (void)library;
    return "";
#endif
}

bool mo_os_library_is_in(void *library, const char *folder) {
    char *path = realpath(mo_os_library_path(library), NULL), *real_folder = realpath(folder, NULL);
    const size_t length = real_folder ? strlen(real_folder) : 0;
    const bool inside =
        path && real_folder && strncmp(path, real_folder, length) == 0 && path[length] == '/';
    free(path);
    free(real_folder);
    return inside;
}

void mo_os_stay_loaded(void) {
    static const char here;
    Dl_info module;
    if (dladdr(&here, &module) && module.dli_fname &&
        !dlopen(module.dli_fname, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE))
        dlerror(); /* We are part of the program. Clear the error for the caller's dlerror. */
}

void mo_os_describe_caller(const void *return_address, char *text, size_t size) {
    const char *call = (const char *)return_address - 1;
    Dl_info module;
    if (!dladdr(call, &module) || !module.dli_fname) {
        snprintf(text, size, "program+0x%" PRIxPTR, (uintptr_t)call);
        return;
    }
    uintptr_t base = (uintptr_t)module.dli_fbase;
#ifdef __linux__
    /* A program that is not position independent has absolute addresses in its debug data. */
    if (((const ElfW(Ehdr) *)module.dli_fbase)->e_type == ET_EXEC)
        base = 0;
#endif
    snprintf(text, size, "%s+0x%" PRIxPTR, module.dli_fname, (uintptr_t)call - base);
}
#endif
