/* Allocating aligned buffers, the large ones on huge pages. */
#include "base/os_posix.h"

#ifndef _WIN32
#include "base/checked.h"
#include "base/sanitizer.h"

#include <memobj/cpu.h>

#include <errno.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

enum { HUGE_PAGE = 2 << 20, HUGE_PAGES_FROM = 4 << 20, SPARSE_FROM = 128 << 10 };

/* The word before a buffer holds what malloc gave, or NULL if the buffer is a mapping. */
static void **origin_of(void *buffer) {
    return (void **)buffer - 1;
}

/* The buffer gets a mapping of its own, since advice given on malloc's heap would outlive the
 * buffer. The mapping starts a page early, for the word before the buffer. */
static MO_NOINLINE void *map_huge_pages(size_t size) {
    const size_t page = (size_t)sysconf(_SC_PAGESIZE), whole = mo_align_up(size, page);
    char *start =
        mmap(NULL, HUGE_PAGE + whole, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (start == MAP_FAILED)
        return NULL;
    const size_t before = -((uintptr_t)start + page) % HUGE_PAGE, after = HUGE_PAGE - page - before;
    char *buffer = start + before + page;
    if (before)
        munmap(start, before);
    if (after)
        munmap(buffer + whole, after);
#ifdef MADV_HUGEPAGE
    (void)madvise(buffer, whole, MADV_HUGEPAGE); /* The buffer works without huge pages too. */
#endif
    return buffer;
}

static MO_NOINLINE void unmap_buffer(char *buffer, size_t size) {
    const size_t page = (size_t)sysconf(_SC_PAGESIZE);
    munmap(buffer - page, page + size);
}

void *mo_os_allocate(size_t size) {
    if (mo_sanitizer_present()) {
        /* The size is exact, so that the sanitizer's red zone starts at the first byte past the
         * buffer. */
        void *exact = NULL;
        return posix_memalign(&exact, MO_BUFFER_ALIGNMENT, size) == 0 ? exact : NULL;
    }
    if (size > MO_MAX_BYTES - HUGE_PAGES_FROM)
        return NULL;
    if (size >= HUGE_PAGES_FROM && mo_cpu_get_huge_pages())
        return map_huge_pages(size);
    /* Aligning by hand is several times quicker than posix_memalign, which splits chunks. */
    char *start = malloc(size + MO_BUFFER_ALIGNMENT);
    if (!start)
        return NULL;
    char *buffer = start + MO_BUFFER_ALIGNMENT - (uintptr_t)start % MO_BUFFER_ALIGNMENT;
    *origin_of(buffer) = start;
    return buffer;
}

/* One byte would make a whole huge page resident, and the system may hand those out unasked. */
void *mo_os_allocate_sparse(size_t size) {
    const size_t page = (size_t)sysconf(_SC_PAGESIZE);
    if (size < SPARSE_FROM || size > MO_MAX_BYTES - page || mo_sanitizer_present())
        return NULL;
    char *start =
        mmap(NULL, page + size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (start == MAP_FAILED)
        return NULL;
#ifdef MADV_NOHUGEPAGE
    (void)madvise(start, page + size, MADV_NOHUGEPAGE);
#endif
    return start + page;
}

/* A page at either end may hold someone else's bytes, so it is never called idle. */
void mo_os_advise(void *start, size_t size, mo_page_advice_t advice) {
    const size_t page = (size_t)sysconf(_SC_PAGESIZE), before = (uintptr_t)start % page,
                 skipped = (page - before) % page;
    if (advice == MO_PAGES_WANTED) {
        (void)posix_madvise((char *)start - before, before + size, POSIX_MADV_WILLNEED);
        return;
    }
    if (size < skipped + page)
        return;
#ifdef __linux__
    /* MADV_DONTNEED would empty a page that no file holds. MADV_PAGEOUT is in Linux from 5.4. */
    const int page_out = 21;
    (void)madvise((char *)start + skipped, (size - skipped) / page * page,
                  advice == MO_PAGES_IDLE_IN_FILE ? MADV_DONTNEED : page_out);
#else
    (void)posix_madvise((char *)start + skipped, (size - skipped) / page * page,
                        POSIX_MADV_DONTNEED);
#endif
}

void mo_os_free(void *buffer, size_t size) {
    void *origin = mo_sanitizer_present() ? buffer : *origin_of(buffer);
    if (origin)
        free(origin);
    else
        unmap_buffer(buffer, size);
}

bool mo_os_is_mapped(const void *start, size_t size) {
    const size_t skipped = (uintptr_t)start % (size_t)sysconf(_SC_PAGESIZE);
    return msync((char *)start - skipped, skipped + size, MS_ASYNC) == 0 || errno != ENOMEM;
}

void mo_os_measure_memory(uint64_t *total, uint64_t *available) {
    const long page = sysconf(_SC_PAGESIZE), pages = sysconf(_SC_PHYS_PAGES);
#ifdef _SC_AVPHYS_PAGES
    const long unused = sysconf(_SC_AVPHYS_PAGES);
#else
    const long unused = 0;
#endif
    if (page > 0 && pages > 0 && unused >= 0) {
        *total = (uint64_t)pages * (uint64_t)page;
        *available = (uint64_t)unused * (uint64_t)page;
    }
}
#endif
