#include "base/lock.h"

#include "base/os.h"

mo_lock_state_t mo_locks[MO_LOCK_COUNT];

static unsigned forks;

void mo_lock_wait(mo_lock_t lock) {
    for (unsigned attempts = 0;
         atomic_exchange_explicit(&mo_locks[lock].taken, true, memory_order_acquire); attempts++)
        mo_os_pause(attempts);
}

unsigned mo_fork_count(void) {
    return forks;
}

static void take_brief_locks(void) {
    for (mo_lock_t lock = MO_LOCK_TRACKING; lock < MO_LOCK_COUNT; lock++)
        mo_lock(lock);
}

static void free_brief_locks(void) {
    for (mo_lock_t lock = MO_LOCK_TRACKING; lock < MO_LOCK_COUNT; lock++)
        mo_unlock(lock);
}

static void free_all_locks(void) {
    forks++;
    for (int lock = 0; lock < MO_LOCK_COUNT; lock++)
        atomic_store(&mo_locks[lock].taken, false);
}

/* The handlers are registered at load, since registering on first use could race with a fork.
 * Registering early also lets the program's own fork handlers use the library. */
__attribute__((constructor(101))) static void survive_fork(void) {
    mo_os_at_fork(take_brief_locks, free_brief_locks, free_all_locks);
}
