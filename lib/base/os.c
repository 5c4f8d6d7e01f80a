#include "base/posix.h"

#include "base/checked.h"
#include "base/checker.h"
#include "base/error.h"
#include "base/os.h"

#include <dlfcn.h>
#include <inttypes.h>
#include <limits.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { HUGE_PAGE = 2 << 20, HUGE_PAGES_FROM = 4 << 20 };

void *mo_os_allocate(size_t size) {
    if (mo_checker_present()) {
        /* Exact, so that the checker's red zone starts at the first byte past the block. */
        void *exact = NULL;
        return posix_memalign(&exact, MO_LINE, size) == 0 ? exact : NULL;
    }
    /* Aligning by hand is several times quicker than posix_memalign, which splits chunks. */
    size_t alignment = size >= HUGE_PAGES_FROM ? HUGE_PAGE : MO_LINE;
    char *start = size <= MO_MAX_BYTES - alignment ? malloc(size + alignment) : NULL;
    if (!start)
        return NULL;
    void **block = (void *)(start + alignment - ((uintptr_t)start & (alignment - 1)));
    block[-1] = start;
#ifdef MADV_HUGEPAGE
    if (alignment == HUGE_PAGE)
        (void)madvise(block, size & ~(alignment - 1), MADV_HUGEPAGE); /* only a wish */
#endif
    return block;
}

void mo_os_free(void *block) {
    free(mo_checker_present() ? block : ((void **)block)[-1]);
}

void mo_os_measure_memory(uint64_t *total, uint64_t *available) {
    const long page = sysconf(_SC_PAGESIZE), pages = sysconf(_SC_PHYS_PAGES),
               unused = sysconf(_SC_AVPHYS_PAGES);
    if (page > 0 && pages > 0 && unused >= 0) {
        *total = (uint64_t)pages * (uint64_t)page;
        *available = (uint64_t)unused * (uint64_t)page;
    }
}

const char *mo_os_path_variable(const char *name) {
    const char *value = secure_getenv(name);
    return value && *value ? value : NULL;
}

mo_status_t mo_os_load_library(const char *path, void **library) {
    if ((*library = dlopen(path, RTLD_NOW | RTLD_LOCAL)))
        return MO_OK;
    const char *reason = dlerror();
    const size_t length = strlen(path);
    if (reason && strncmp(reason, path, length) == 0 && reason[length] == ':')
        reason = strstr(reason, "No such file") ? "not found" : reason + length + 2;
    return MO_FAIL(MO_NO_DEVICE, "%s", reason ? reason : "it cannot be loaded");
}

bool mo_os_find_function(void *library, const char *name, void *slot) {
    void *address = dlsym(library, name);
    memcpy(slot, &address, sizeof address);
    return address;
}

bool mo_os_library_is_in(void *library, const char *folder) {
    char real_folder[PATH_MAX], path[PATH_MAX];
    struct link_map *map = NULL;
    if (dlinfo(library, RTLD_DI_LINKMAP, &map) != 0 || !realpath(map->l_name, path) ||
        !realpath(folder, real_folder))
        return false;
    const size_t length = strlen(real_folder);
    return strncmp(path, real_folder, length) == 0 && path[length] == '/';
}

void mo_os_stay_loaded(void) {
    static const char here;
    Dl_info module;
    if (dladdr(&here, &module) && module.dli_fname &&
        !dlopen(module.dli_fname, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE))
        dlerror(); /* it is the program itself; the caller's own dlerror should not say so */
}

void mo_os_describe_caller(const void *return_address, char *text, size_t size) {
    const char *call = (const char *)return_address - 1;
    Dl_info module;
    if (!dladdr(call, &module) || !module.dli_fname) {
        snprintf(text, size, "program+0x%" PRIxPTR, (uintptr_t)call);
        return;
    }
    /* A program that is not position independent has absolute addresses in its debug data. */
    const ElfW(Ehdr) *header = module.dli_fbase;
    uintptr_t base = header->e_type == ET_EXEC ? 0 : (uintptr_t)header;
    snprintf(text, size, "%s+0x%" PRIxPTR, module.dli_fname, (uintptr_t)call - base);
}
