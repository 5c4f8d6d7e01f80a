/* Memory, threads and libraries on Windows. */
#include "base/os_windows.h"

#ifdef _WIN32
#include <inttypes.h>
#include <malloc.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

/* Large pages need a privilege on Windows, so we ask for none. */
void *mo_os_allocate(size_t size) {
    return size <= PTRDIFF_MAX / 2 ? _aligned_malloc(size, MO_BUFFER_ALIGNMENT) : NULL;
}

/* Windows gives a buffer small pages as they are used, in any case. */
void *mo_os_allocate_sparse(size_t size) {
    (void)size;
    return NULL;
}

/* Unlocking pages that are not locked takes them out of the working set. */
void mo_os_advise(void *start, size_t size, mo_page_advice_t advice) {
    if (advice == MO_PAGES_WANTED)
        PrefetchVirtualMemory(GetCurrentProcess(), 1, &(WIN32_MEMORY_RANGE_ENTRY){start, size}, 0);
    else
        VirtualUnlock(start, size);
}

void mo_os_free(void *buffer, size_t size) {
    (void)size;
    _aligned_free(buffer);
}

bool mo_os_is_mapped(const void *start, size_t size) {
    MEMORY_BASIC_INFORMATION pages;
    for (const char *at = start; at < (const char *)start + size;
         at = (char *)pages.BaseAddress + pages.RegionSize)
        if (!VirtualQuery(at, &pages, sizeof pages) || pages.State != MEM_COMMIT)
            return false;
    return true;
}

void mo_os_measure_memory(uint64_t *total, uint64_t *available) {
    MEMORYSTATUSEX status = {.dwLength = sizeof status};
    if (GlobalMemoryStatusEx(&status)) {
        *total = status.ullTotalPhys;
        *available = status.ullAvailPhys;
    }
}

size_t mo_os_count_cores(void) {
    const DWORD cores = GetActiveProcessorCount(ALL_PROCESSOR_GROUPS);
    return cores > 0 ? cores : 1;
}

/* A process that spans several groups of processors has no mask. */
size_t mo_os_count_allowed_cores(void) {
    DWORD_PTR allowed = 0, all = 0;
    return GetProcessAffinityMask(GetCurrentProcess(), &allowed, &all) && allowed && allowed != all
               ? (size_t)__builtin_popcountll(allowed)
               : mo_os_count_cores();
}

int mo_os_current_core(void) {
    return -1;
}

void mo_os_leave_core(int core) {
    (void)core;
}

/* Only x86 is built for, where the CPU itself is asked. */
size_t mo_os_cache_size(int level) {
    (void)level;
    return 0;
}

bool mo_os_has_arm_bf16(void) {
    return false;
}

struct mo_thread {
    HANDLE handle, woken;
    void (*run)(mo_thread_t *self, void *argument);
    void *argument;
};

static DWORD WINAPI run_thread(void *self) {
    mo_thread_t *thread = self;
    thread->run(thread, thread->argument);
    return 0;
}

mo_thread_t *mo_os_start_thread(void (*run)(mo_thread_t *self, void *argument), void *argument) {
    mo_thread_t *thread = malloc(sizeof *thread);
    if (!thread)
        return NULL;
    *thread = (mo_thread_t){NULL, CreateEventW(NULL, FALSE, FALSE, NULL), run, argument};
    mo_os_stay_loaded();
    if (thread->woken && (thread->handle = CreateThread(NULL, 0, run_thread, thread, 0, NULL)))
        return thread;
    if (thread->woken)
        CloseHandle(thread->woken);
    free(thread);
    return NULL;
}

void mo_os_sleep(mo_thread_t *self) {
    WaitForSingleObject(self->woken, INFINITE);
}

void mo_os_wake(mo_thread_t *thread) {
    SetEvent(thread->woken);
}

void mo_os_free_thread(mo_thread_t *thread, bool is_gone) {
    (void)is_gone;
    WaitForSingleObject(thread->handle, INFINITE);
    CloseHandle(thread->handle);
    CloseHandle(thread->woken);
    free(thread);
}

void mo_os_pause(unsigned attempts) {
    enum { YIELDS = 64 };
    if (attempts < YIELDS)
        SwitchToThread();
    else
        Sleep(1);
}

/* A stack is one reservation, which starts at its lowest byte. */
size_t mo_os_stack_room(void) {
    MEMORY_BASIC_INFORMATION pages = {0};
    return VirtualQuery(&pages, &pages, sizeof pages)
               ? (uintptr_t)&pages - (uintptr_t)pages.AllocationBase
               : SIZE_MAX;
}

uint64_t mo_os_nanoseconds(void) {
    LARGE_INTEGER now, rate;
    QueryPerformanceCounter(&now);
    QueryPerformanceFrequency(&rate);
    return (uint64_t)(now.QuadPart / rate.QuadPart * 1000000000 +
                      now.QuadPart % rate.QuadPart * 1000000000 / rate.QuadPart);
}

long mo_os_process_number(void) {
    return (long)GetCurrentProcessId();
}

void mo_os_at_fork(void (*before)(void), void (*in_parent)(void), void (*in_child)(void)) {
    (void)before, (void)in_parent, (void)in_child;
}

static _Atomic(DWORD) hooks = TLS_OUT_OF_INDEXES;

static void NTAPI run_hooks(void *module, DWORD reason, void *unused) {
    (void)module, (void)unused;
    if (reason != DLL_THREAD_DETACH || hooks == TLS_OUT_OF_INDEXES)
        return;
    for (mo_thread_hook_t *hook = TlsGetValue(hooks), *next; hook; hook = next) {
        next = hook->next;
        hook->run(hook);
    }
}

/* The loader calls the functions in these sections in the order of the sections' names, so the C
 * library's own callbacks come later. */
__attribute__((used, section(".CRT$XLB"))) static const PIMAGE_TLS_CALLBACK at_thread_end =
    run_hooks;

static BOOL CALLBACK create_slot(INIT_ONCE *once, void *parameter, void **context) {
    (void)once, (void)parameter, (void)context;
    mo_os_stay_loaded();
    hooks = TlsAlloc();
    return TRUE;
}

bool mo_os_at_thread_end(mo_thread_hook_t *hook) {
    static INIT_ONCE once = INIT_ONCE_STATIC_INIT;
    InitOnceExecuteOnce(&once, create_slot, NULL, NULL);
    if (hooks == TLS_OUT_OF_INDEXES)
        return false;
    hook->next = TlsGetValue(hooks);
    return TlsSetValue(hooks, hook);
}

/* A bare name is never looked for in the working folder, and a library's dependencies come from the
 * library's own folder. */
mo_status_t mo_os_load_library(const char *path, void **library) {
    const DWORD search =
        strpbrk(path, "/\\") ? LOAD_WITH_ALTERED_SEARCH_PATH : LOAD_LIBRARY_SEARCH_DEFAULT_DIRS;
    wchar_t *wide = mo_os_widen(path);
    *library = wide ? LoadLibraryExW(wide, NULL, search) : NULL;
    const DWORD code = GetLastError();
    free(wide);
    return *library ? MO_OK
           : code == ERROR_MOD_NOT_FOUND
               ? MO_FAIL(MO_NO_DEVICE, "not found")
               : MO_FAIL(MO_NO_DEVICE, "it cannot be loaded: error %lu", code);
}

bool mo_os_library_is_loaded(const char *name) {
    return GetModuleHandleA(name);
}

bool mo_os_find_function(void *library, const char *name, void *slot) {
    const FARPROC address = GetProcAddress(library, name);
    memcpy(slot, &address, sizeof address);
    return address;
}

const char *mo_os_library_path(void *library) {
    (void)library;
    return "";
}

bool mo_os_library_is_in(void *library, const char *folder) {
    (void)library, (void)folder;
    return false;
}

void mo_os_stay_loaded(void) {
    GetModuleHandleExW(GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS | GET_MODULE_HANDLE_EX_FLAG_PIN,
                       (const void *)&hooks, &(HMODULE){NULL});
}

void mo_os_describe_caller(const void *return_address, char *text, size_t size) {
    const char *call = (const char *)return_address - 1;
    HMODULE module = NULL;
    wchar_t wide[MAX_PATH] = L"program";
    char name[3 * MAX_PATH] = "";
    if (GetModuleHandleExW(GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS |
                               GET_MODULE_HANDLE_EX_FLAG_UNCHANGED_REFCOUNT,
                           (const void *)call, &module))
        GetModuleFileNameW(module, wide, MAX_PATH);
    WideCharToMultiByte(CP_UTF8, 0, wide, -1, name, sizeof name, NULL, NULL);
    snprintf(text, size, "%s+0x%" PRIxPTR, name, (uintptr_t)call - (uintptr_t)module);
}
#endif
