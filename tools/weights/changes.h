/* What memobj convert's options do to each tensor. */
#ifndef TOOLS_CHANGES_H
#define TOOLS_CHANGES_H

#include "sparing.h"

enum { MOST_RULES = 64 };

typedef struct {
    const char *pattern; /* NULL before the first --match */
    mo_dtype_t dtype;    /* 0 for no change */
    const char *layout;  /* NULL for no change */
    size_t matched;      /* how many tensors the rule was tried on */
    size_t suited;       /* how many of those the rule changed */
    size_t spared;       /* how many were left in their type on purpose */
} rule_t;

typedef struct {
    rule_t rules[MOST_RULES];
    int count;
    bool writes_gguf;
    survey_t survey; /* The survey of the input is made before the first tensor is changed. */
    size_t spared_for_scales, spared_for_llama;
    bool changes_types; /* Whether any tensor so far has changed its type. */
    bool has_layout;    /* Whether a rule gave the latest tensor a layout. */
} changes_t;

/* Takes the options 'm', 't' and 'l' for read_arguments. */
bool take_change(int option, const char *value, void *changes);

/* Gives the tensor's new descriptor, or NULL if the tensor stays as it is. */
mo_status_t change_tensor(mo_desc_t **out, changes_t *changes, const mo_weights_entry_t *entry,
                          const mo_desc_t *old);

/* Call this after the last tensor. If a rule did nothing, it complains and returns false. */
bool report_changes(const changes_t *changes);

#endif
