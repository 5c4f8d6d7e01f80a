/* Waiting for other threads, and hearing of a fork or a thread's end. */
#include "base/os_posix.h"

#ifndef _WIN32
#include <pthread.h>
#include <sched.h>
#include <time.h>
#include <unistd.h>
#ifndef __APPLE__
#include <sys/syscall.h>
#endif

/* Yielding alone would spin for ever over a thread of lower real-time priority. */
void mo_os_pause(unsigned attempts) {
    enum { YIELDS = 64, LONGEST_NANOSECONDS = 1000000 };
    if (attempts < YIELDS) {
        sched_yield();
        return;
    }
    /* A thread may be cancelled while it sleeps, and that must not happen halfway through a
     * call. */
    int cancelling = 0;
    const long nanoseconds = (long)MO_MIN(attempts, LONGEST_NANOSECONDS / 1000) * 1000;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancelling);
    nanosleep(&(struct timespec){.tv_nsec = nanoseconds}, NULL);
    pthread_setcancelstate(cancelling, NULL);
}

/* The first thread's stack grows, and musl reports only its size so far. The size of a fibre's
 * stack is unknown. */
size_t mo_os_stack_room(void) {
#ifdef __APPLE__
    const size_t size = pthread_get_stacksize_np(pthread_self());
    const void *lowest = (char *)pthread_get_stackaddr_np(pthread_self()) - size;
#else
    pthread_attr_t attributes;
    void *lowest = NULL;
    size_t size = 0;
    if (syscall(SYS_gettid) == getpid() || pthread_getattr_np(pthread_self(), &attributes) != 0)
        return SIZE_MAX;
    pthread_attr_getstack(&attributes, &lowest, &size);
    pthread_attr_destroy(&attributes);
#endif
    const size_t room = (uintptr_t)__builtin_frame_address(0) - (uintptr_t)lowest;
    return room <= size ? room : SIZE_MAX;
}

uint64_t mo_os_nanoseconds(void) {
    struct timespec now = {0};
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

long mo_os_process_number(void) {
    return getpid();
}

void mo_os_at_fork(void (*before)(void), void (*in_parent)(void), void (*in_child)(void)) {
    pthread_atfork(before, in_parent, in_child);
}

static pthread_key_t hooks;
static bool has_key;

static void run_hooks(void *first) {
    for (mo_thread_hook_t *hook = first, *next; hook; hook = next) {
        next = hook->next;
        hook->run(hook);
    }
}

static void create_key(void) {
    mo_os_stay_loaded(); /* threads may end after a dlclose */
    has_key = pthread_key_create(&hooks, run_hooks) == 0;
}

bool mo_os_at_thread_end(mo_thread_hook_t *hook) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, create_key);
    if (!has_key)
        return false;
    hook->next = pthread_getspecific(hooks);
    return pthread_setspecific(hooks, hook) == 0;
}
#endif
