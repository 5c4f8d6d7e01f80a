/* Text to and from Windows. */
#include "base/os_windows.h"

#ifdef _WIN32
#include <locale.h>
#include <memobj/desc.h>
#include <stdlib.h>
#include <string.h>

wchar_t *mo_os_widen(const char *text) {
    const int count = MultiByteToWideChar(CP_UTF8, MB_ERR_INVALID_CHARS, text, -1, NULL, 0);
    wchar_t *wide = count ? malloc((size_t)count * sizeof *wide) : NULL;
    if (wide)
        MultiByteToWideChar(CP_UTF8, 0, text, -1, wide, count);
    else if (count)
        SetLastError(ERROR_NOT_ENOUGH_MEMORY);
    return wide;
}

mo_status_t mo_os_fail_to(const char *doing, const char *name) {
    const DWORD code = GetLastError();
    wchar_t wide[200] = L"";
    char reason[3 * MO_COUNT(wide)] = "";
    FormatMessageW(FORMAT_MESSAGE_FROM_SYSTEM | FORMAT_MESSAGE_IGNORE_INSERTS |
                       FORMAT_MESSAGE_MAX_WIDTH_MASK,
                   NULL, code, 0, wide, MO_COUNT(wide), NULL);
    WideCharToMultiByte(CP_UTF8, 0, wide, -1, reason, sizeof reason, NULL, NULL);
    return MO_FAIL(code == ERROR_NOT_ENOUGH_MEMORY || code == ERROR_COMMITMENT_LIMIT
                       ? MO_OUT_OF_MEMORY
                       : MO_IO_ERROR,
                   "cannot %s %s: %s(error %lu)", doing, name, reason, code);
}

/* The result lasts until this thread has asked for four more variables. */
const char *mo_os_path_variable(const char *name) {
    static MO_THREAD_LOCAL char values[4][2048];
    static MO_THREAD_LOCAL unsigned turn;
    wchar_t *wide_name = mo_os_widen(name), wide[sizeof values[0] / 3];
    const DWORD length = wide_name ? GetEnvironmentVariableW(wide_name, wide, MO_COUNT(wide)) : 0;
    free(wide_name);
    if (length == 0 || length >= MO_COUNT(wide))
        return NULL;
    char *value = values[turn++ % MO_COUNT(values)];
    WideCharToMultiByte(CP_UTF8, 0, wide, -1, value, sizeof values[0], NULL, NULL);
    return value;
}

/* The oldest C library of Windows cannot set a locale for one thread, so the decimal point is
 * swapped in the text. */
static void swap_decimal_point(char *text) {
    for (const char point = *localeconv()->decimal_point; *text; text++)
        *text = (char)(*text == '.' ? point : *text == point ? '.' : *text);
}

double mo_os_read_double(const char *text, const char **end) {
    char local[MO_DESC_TEXT_SIZE], *local_end = NULL;
    snprintf(local, sizeof local, "%s", text);
    swap_decimal_point(local);
    const double value = strtod(local, &local_end);
    if (end)
        *end = text + (local_end - local);
    return value;
}

void mo_os_write_double(char *text, size_t size, int precision, double value) {
    snprintf(text, size, "%.*g", precision, value);
    swap_decimal_point(text);
}
#endif
