/* What the files for Windows share. */
#ifndef MO_BASE_OS_WINDOWS_H
#define MO_BASE_OS_WINDOWS_H

#include "base/error.h"
#include "base/os.h"

#ifdef _WIN32
#define WIN32_LEAN_AND_MEAN
#include <windows.h>

/* Returns UTF-16 that the caller frees. If the text is not UTF-8 or memory is short, it sets the
 * thread's error and returns NULL. */
wchar_t *mo_os_widen(const char *text);

/* Fails with a message that includes the system's text for GetLastError. */
mo_status_t mo_os_fail_to(const char *doing, const char *name);
#endif

#endif
