/* A stream with threads of its own.
 *
 * The calling thread does task 0, and offers task i to helper i, so that a helper meets the same
 * part of a tensor each time. The caller takes back any offer that is still open when it is done.
 * So work never waits for a helper to wake, and goes on if one could not be started. */
#include "base/error.h"
#include "base/lock.h"
#include "base/os.h"
#include "device/stream.h"

#include <stdlib.h>

enum {
    MOST_THREADS = 1024,
    /* A helper stays awake this long after a task, which is about what waking it would take. */
    WAKEFUL_NANOSECONDS = 50000,
    /* Tasks are equal, so the caller yields for a long while before it sleeps. */
    YIELDS_FOR_A_LONGER_PAUSE = 16
};

enum { IDLE, ASLEEP, OFFERED, WORKING, DISMISSED };

typedef struct {
    atomic_int state;
    atomic_int callers_core; /* where the last offer came from, or -1 */
    int index;
    mo_task_t task; /* The caller sets this and the argument before it makes an offer. */
    void *argument;
    mo_thread_t *thread;       /* NULL until the helper is started */
    char apart[MO_CACHE_LINE]; /* so that no two helpers' states share a cache line */
} helper_t;

typedef struct {
    mo_latch_t latch; /* The thread that holds it has the helpers to itself. */
    unsigned forks;   /* mo_fork_count when the helpers were started */
    int count;
    bool has_enough_cores;
    helper_t helpers[];
} team_t;

static bool try_change_state(helper_t *helper, int from, int to) {
    return atomic_compare_exchange_strong(&helper->state, &from, to);
}

/* Linux may start or wake a thread on its waker's core, most of all in a virtual machine, and then
 * leave the two to take turns there for many milliseconds. So a helper steps aside first. */
static void help(mo_thread_t *self, void *argument) {
    helper_t *helper = argument;
    for (uint64_t awake_since = mo_os_nanoseconds(); helper->state != DISMISSED;) {
        mo_os_leave_core(helper->callers_core);
        if (helper->state == OFFERED && try_change_state(helper, OFFERED, WORKING)) {
            helper->task(helper->index, helper->argument);
            helper->state = IDLE;
            awake_since = mo_os_nanoseconds();
        } else if (mo_os_nanoseconds() - awake_since < WAKEFUL_NANOSECONDS) {
            mo_os_pause(0);
        } else if (try_change_state(helper, IDLE, ASLEEP)) {
            mo_os_sleep(self);
            awake_since = mo_os_nanoseconds();
        }
    }
}

/* Returns whether the helper had to be woken. */
static bool tell(helper_t *helper, int state) {
    const bool was_asleep = atomic_exchange(&helper->state, state) == ASLEEP;
    if (was_asleep)
        mo_os_wake(helper->thread);
    return was_asleep;
}

/* In a forked child the threads are gone already. */
static void dismiss(team_t *team) {
    const bool are_gone = team->forks != mo_fork_count();
    for (helper_t *helper = team->helpers; helper < team->helpers + team->count; helper++) {
        if (helper->thread && !are_gone)
            tell(helper, DISMISSED);
        if (helper->thread)
            mo_os_free_thread(helper->thread, are_gone);
        helper->thread = NULL;
        helper->state = IDLE;
    }
    team->forks = mo_fork_count();
}

static void share(team_t *team, int count, mo_task_t task, void *argument) {
    if (team->forks != mo_fork_count())
        dismiss(team);
    const int core = team->has_enough_cores ? mo_os_current_core() : -1;
    bool has_roused = false;
    for (int i = 1; i < count; i++) {
        helper_t *helper = &team->helpers[i - 1];
        helper->index = i;
        helper->task = task;
        helper->argument = argument;
        helper->callers_core = core;
        has_roused |= tell(helper, OFFERED) || !helper->thread;
        if (!helper->thread)
            helper->thread = mo_os_start_thread(help, helper);
    }
    if (has_roused)
        mo_os_pause(0); /* A helper that has landed on this core can now leave it. */
    task(0, argument);
    for (int i = count - 1; i > 0; i--)
        if (try_change_state(&team->helpers[i - 1], OFFERED, IDLE))
            task(i, argument);
    for (int i = 1; i < count; i++)
        for (unsigned yields = 0; team->helpers[i - 1].state == WORKING; yields++)
            mo_os_pause(yields / YIELDS_FOR_A_LONGER_PAUSE);
}

/* While one caller has the helpers, another does all of its own tasks. */
static void run_tasks(int count, mo_task_t task, void *argument, void *context) {
    team_t *team = context;
    MO_ASSERT(count <= team->count + 1);
    if (mo_latch_take(&team->latch) == MO_LATCH_BUSY) {
        for (int i = 0; i < count; i++)
            task(i, argument);
        return;
    }
    share(team, count, task, argument);
    mo_latch_open(&team->latch);
}

static void release_team(void *team) {
    dismiss(team);
    free(team);
}

mo_status_t mo_stream_create_threads(mo_stream_t **out, int threads) {
    MO_CLEAR_OUT(out);
    if (threads < 0 || threads > MOST_THREADS)
        return MO_INVALID("a stream has 1 to %d threads, or 0 for one on each core, not %d",
                          MOST_THREADS, threads);
    const size_t cores = mo_os_count_allowed_cores();
    if (threads == 0)
        threads = (int)MO_MIN(cores, MOST_THREADS);
    team_t *team = calloc(1, sizeof *team + (size_t)(threads - 1) * sizeof team->helpers[0]);
    if (!team)
        return MO_NO_MEMORY_FOR("a stream's threads");
    team->forks = mo_fork_count();
    team->count = threads - 1;
    team->has_enough_cores = (size_t)threads <= cores;
    const mo_status_t status = mo_stream_create_parallel(out, threads, run_tasks, team);
    if (status == MO_OK)
        (*out)->release_context = release_team;
    else
        free(team);
    return status;
}
