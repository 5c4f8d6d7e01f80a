/* Switching tracking, the checker and traces on and off. */
#include "debug/debug.h"

#include "base/lock.h"
#include "base/os.h"
#include "base/setting.h"

#include <memobj/checker.h>
#include <memobj/trace.h>

atomic_uint mo_modes = MO_MODES_UNREAD;
static atomic_bool is_strict;

/* Prints a failure of the trace that the environment asked for, as no call could return it. */
static bool succeeded_or_warn(mo_status_t status) {
    if (status != MO_OK)
        fprintf(stderr, "memobj: %s\n", mo_last_error());
    return status == MO_OK;
}

unsigned mo_read_modes(void) {
    mo_lock(MO_LOCK_TRACKING);
    if (atomic_load(&mo_modes) & MO_MODES_UNREAD) {
        const char *path = mo_os_path_variable("MEMOBJ_TRACE"), *check = getenv("MEMOBJ_CHECK");
        atomic_store(&is_strict, check && strcmp(check, "strict") == 0);
        atomic_store(&mo_modes,
                     (mo_variable_is_on("MEMOBJ_TRACK", false) ? MO_TRACKS : 0U) |
                         (mo_variable_is_on("MEMOBJ_CHECK", false) ? MO_CHECKS : 0U) |
                         (path && succeeded_or_warn(mo_trace_open(path)) ? MO_TRACES : 0U));
    }
    mo_unlock(MO_LOCK_TRACKING);
    return atomic_load(&mo_modes);
}

void mo_set_mode(unsigned mode, bool on) {
    mo_modes_on();
    if (on)
        atomic_fetch_or(&mo_modes, mode);
    else
        atomic_fetch_and(&mo_modes, ~mode);
}

void mo_checker_set_strict(bool strict) {
    mo_modes_on();
    atomic_store(&is_strict, strict);
}

bool mo_checker_get_strict(void) {
    mo_modes_on();
    return atomic_load(&is_strict);
}

mo_status_t mo_trace_start(const char *path) {
    MO_REQUIRE(path);
    mo_modes_on();
    MO_TRY(mo_trace_open(path));
    mo_set_mode(MO_TRACES, true);
    return MO_OK;
}

mo_status_t mo_trace_stop(void) {
    mo_set_mode(MO_TRACES, false);
    return mo_trace_close();
}

/* The priority puts this after the program's own exit handlers and destructors. */
__attribute__((destructor(101))) static void complete_trace(void) {
    if (atomic_load(&mo_modes) & MO_TRACES)
        succeeded_or_warn(mo_trace_stop());
}
