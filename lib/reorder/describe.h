/* A pass in words. */
#ifndef MO_REORDER_DESCRIBE_H
#define MO_REORDER_DESCRIBE_H

#include "base/text.h"
#include "reorder/pass.h"

void mo_pass_describe(const mo_pass_t *pass, mo_text_t *text);

#endif
