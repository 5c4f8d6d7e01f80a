/* The setting that makes large buffers ask for huge pages, on systems that have them. */
#include "base/setting.h"

#include <memobj/cpu.h>

static mo_setting_t huge_pages;

void mo_cpu_set_huge_pages(bool enabled) {
    mo_setting_set(&huge_pages, enabled);
}

bool mo_cpu_get_huge_pages(void) {
    return mo_setting_get(&huge_pages, "MEMOBJ_HUGE_PAGES", true);
}
