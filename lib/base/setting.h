/* A switch for the whole process. A call sets it, or else an environment variable does. */
#ifndef MO_BASE_SETTING_H
#define MO_BASE_SETTING_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

enum { MO_SETTING_UNREAD, MO_SETTING_OFF, MO_SETTING_ON };

typedef atomic_int mo_setting_t;

static inline void mo_setting_set(mo_setting_t *setting, bool on) {
    atomic_store(setting, on ? MO_SETTING_ON : MO_SETTING_OFF);
}

/* "0" is off, and any other text on. */
static inline bool mo_variable_is_on(const char *variable, bool otherwise) {
    const char *text = getenv(variable);
    return text && *text ? strcmp(text, "0") != 0 : otherwise;
}

/* The variable is read once. */
static inline bool mo_setting_get(mo_setting_t *setting, const char *variable, bool otherwise) {
    int state = atomic_load(setting);
    if (state == MO_SETTING_UNREAD) {
        const bool on = mo_variable_is_on(variable, otherwise);
        atomic_compare_exchange_strong(setting, &state, on ? MO_SETTING_ON : MO_SETTING_OFF);
    }
    return atomic_load(setting) == MO_SETTING_ON;
}

#endif
