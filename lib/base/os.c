#include "base/posix.h"

#include "base/checked.h"
#include "base/checker.h"
#include "base/os.h"

#include <dlfcn.h>
#include <inttypes.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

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
