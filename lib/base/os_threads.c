/* Starting threads and waiting for them, and hearing of a fork or a thread's end. */
#include "base/os_posix.h"

#ifndef _WIN32
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>
#ifndef __APPLE__
#include <sys/syscall.h>
#endif

struct mo_thread {
    pthread_t id;
    pthread_mutex_t mutex;
    pthread_cond_t woken;
    bool is_woken;
    void (*run)(mo_thread_t *self, void *argument);
    void *argument;
};

static void *run_thread(void *self) {
    mo_thread_t *thread = self;
    thread->run(thread, thread->argument);
    return NULL;
}

mo_thread_t *mo_os_start_thread(void (*run)(mo_thread_t *self, void *argument), void *argument) {
    enum { STACK_BYTES = 1 << 20 }; /* It also holds the program's thread-local variables. */
    mo_thread_t *thread = malloc(sizeof *thread);
    pthread_attr_t attributes;
    if (!thread || pthread_attr_init(&attributes) != 0) {
        free(thread);
        return NULL;
    }
    *thread = (mo_thread_t){
        .mutex = PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER, false, run, argument};
    mo_os_stay_loaded();
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    /* A new thread inherits the mask. A fault in its own work must still reach a handler. */
    sigset_t blocked, before;
    sigfillset(&blocked);
    sigdelset(&blocked, SIGBUS);
    sigdelset(&blocked, SIGSEGV);
    pthread_sigmask(SIG_SETMASK, &blocked, &before);
    const bool started = pthread_create(&thread->id, &attributes, run_thread, thread) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    pthread_attr_destroy(&attributes);
    if (!started)
        free(thread);
    return started ? thread : NULL;
}

void mo_os_sleep(mo_thread_t *self) {
    pthread_mutex_lock(&self->mutex);
    while (!self->is_woken)
        pthread_cond_wait(&self->woken, &self->mutex);
    self->is_woken = false;
    pthread_mutex_unlock(&self->mutex);
}

void mo_os_wake(mo_thread_t *thread) {
    pthread_mutex_lock(&thread->mutex);
    thread->is_woken = true;
    pthread_mutex_unlock(&thread->mutex);
    pthread_cond_signal(&thread->woken);
}

void mo_os_free_thread(mo_thread_t *thread, bool is_gone) {
    if (!is_gone) {
        int cancelling = 0;
        pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancelling);
        pthread_join(thread->id, NULL);
        pthread_setcancelstate(cancelling, NULL);
        pthread_cond_destroy(&thread->woken);
        pthread_mutex_destroy(&thread->mutex);
    }
    free(thread);
}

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
