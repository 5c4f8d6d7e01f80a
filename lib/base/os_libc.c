/* The calls of POSIX's C library that C11 lacks. */
#include "base/os_posix.h"

#include <locale.h>
#include <search.h>
#include <string.h>

char *mo_os_copy_text(const char *text) {
    return strdup(text);
}

/* Neither glibc nor musl allocates for the C locale; if it did fail, uselocale would change
 * nothing. */
void *mo_os_enter_c_locale(void) {
    return uselocale(newlocale(LC_ALL_MASK, "C", (locale_t)0));
}

void mo_os_leave_c_locale(void *outer) {
    locale_t inner = uselocale(outer);
    if (inner != outer)
        freelocale(inner);
}

static void *entry_of(void *const *node) {
    return node ? *node : NULL;
}

void *mo_os_tree_add(void **tree, void *entry, mo_compare_t compare) {
    return entry_of(tsearch(entry, tree, compare));
}

void *mo_os_tree_find(void *const *tree, const void *entry, mo_compare_t compare) {
    return entry_of(tfind(entry, tree, compare));
}

void mo_os_tree_remove(void **tree, const void *entry, mo_compare_t compare) {
    tdelete(entry, tree, compare);
}
