/* What memobj convert's options do to each tensor. */
#ifndef TOOLS_CHANGES_H
#define TOOLS_CHANGES_H

#include "sparing.h"

enum { MOST_RULES = 64 };

typedef struct {
    const char *pattern; /* NULL before the first --match */
    mo_dtype_t dtype;    /* 0 for no change */
    const char *layout;  /* NULL for no change */
    size_t matched;      /* how many tensors it was tried on */
    size_t suited;       /* how many of those it changed */
    size_t spared;       /* how many were left in their type on purpose */
} rule_t;

typedef struct {
    rule_t rules[MOST_RULES];
    int count;
    bool writes_gguf;
    survey_t survey; /* of the input, made before the first tensor is changed */
    size_t spared_for_scales, spared_for_llama;
    bool changes_types; /* of any tensor so far */
    bool has_layout;    /* the last tensor was given one */
} changes_t;

/* For read_arguments, with the options 'm', 't' and 'l'. */
bool take_change(int option, const char *value, void *changes);

/* The new descriptor, or NULL if the tensor stays as it is. */
mo_status_t change_tensor(mo_desc_t **out, changes_t *changes, const mo_weights_entry_t *entry,
                          const mo_desc_t *old);

/* Once all tensors are seen. False, having complained, if a rule did nothing. */
bool report_changes(const changes_t *changes);

#endif
