/* Quoting users' text, so that it cannot forge a line of output or control a terminal. */
#ifndef MO_BASE_QUOTE_H
#define MO_BASE_QUOTE_H

#include "base/text.h"

typedef enum { MO_QUOTE_FOR_TERMINAL, MO_QUOTE_FOR_JSON } mo_quoting_t;

/* Appends the characters that start in the first `limit` bytes. A byte that is not UTF-8 becomes
 * \xNN, or in JSON the replacement character. */
void mo_text_add_quoted(mo_text_t *text, const char *words, size_t limit, mo_quoting_t quoting);

#endif
