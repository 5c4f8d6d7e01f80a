/* A pass in words. */
#ifndef MO_PLAN_DESCRIBE_H
#define MO_PLAN_DESCRIBE_H

#include "base/text.h"
#include "plan/pass.h"

void mo_pass_describe(const mo_pass_t *pass, mo_text_t *text);

#endif
