/* What the system knows of the CPU. */
#include "base/os_posix.h"

#ifndef _WIN32
#include <fcntl.h>
#include <sched.h>
#include <stdlib.h>
#include <unistd.h>
#if defined(__APPLE__)
#include <sys/sysctl.h>
#elif defined(__linux__)
#include <sys/auxv.h>
#endif

size_t mo_os_count_cores(void) {
    const long cores = sysconf(_SC_NPROCESSORS_ONLN);
    return cores > 0 ? (size_t)cores : 1;
}

#ifdef __APPLE__
/* A figure has 4 bytes or 8, and these machines are little-endian. */
static size_t ask_system(const char *name) {
    uint64_t figure = 0;
    size_t size = sizeof figure;
    return sysctlbyname(name, &figure, &size, NULL, 0) == 0 ? (size_t)figure : 0;
}

size_t mo_os_count_allowed_cores(void) {
    return mo_os_count_cores();
}

int mo_os_current_core(void) {
    return -1;
}

void mo_os_leave_core(int core) {
    (void)core;
}

size_t mo_os_cache_size(int level) {
    return ask_system(level == 2 ? "hw.l2cachesize" : "hw.l3cachesize");
}

bool mo_os_has_arm_bf16(void) {
    return ask_system("hw.optional.arm.FEAT_BF16");
}
#else
enum { CORE_SETS = 8 }; /* for 8,192 cores, which is the most that Linux is built for */

size_t mo_os_count_allowed_cores(void) {
    cpu_set_t allowed[CORE_SETS];
    return sched_getaffinity(0, sizeof allowed, allowed) == 0
               ? (size_t)CPU_COUNT_S(sizeof allowed, allowed)
               : mo_os_count_cores();
}

int mo_os_current_core(void) {
    return sched_getcpu();
}

void mo_os_leave_core(int core) {
    cpu_set_t allowed[CORE_SETS];
    if (core < 0 || sched_getcpu() != core || sched_getaffinity(0, sizeof allowed, allowed) != 0)
        return;
    CPU_CLR_S((size_t)core, sizeof allowed, allowed);
    if (sched_setaffinity(0, sizeof allowed, allowed) != 0)
        return;
    CPU_SET_S((size_t)core, sizeof allowed, allowed);
    sched_setaffinity(0, sizeof allowed, allowed);
}

/* The first two entries are the first level's, for data and for code. A size reads as "1024K". */
size_t mo_os_cache_size(int level) {
    char text[64];
    snprintf(text, sizeof text, "/sys/devices/system/cpu/cpu0/cache/index%d/size", level);
    const int fd = openat(AT_FDCWD, text, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return 0;
    const ssize_t length = read(fd, text, sizeof text - 1);
    close(fd);
    text[MO_MAX(length, 0)] = '\0';
    return (size_t)strtoul(text, NULL, 10) << 10;
}

bool mo_os_has_arm_bf16(void) {
#if defined(__linux__) && defined(__aarch64__)
    const unsigned long hwcap2_bf16 = 1UL << 14;
    return getauxval(AT_HWCAP2) & hwcap2_bf16;
#else
    return false;
#endif
}
#endif
#endif
