/* The output of memobj list --json and memobj diff --json. */
#ifndef TOOLS_AS_JSON_H
#define TOOLS_AS_JSON_H

#include <memobj/inspect.h>
#include <memobj/weights.h>

/* What diff has found for one name. */
typedef struct {
    const mo_weights_entry_t *entries[2]; /* One is NULL if only the other file has the name. */
    enum { NOT_COMPARED, BY_VALUES, BY_BYTES } way;
    size_t place;               /* in the files' own order */
    int64_t count;              /* of elements or bytes */
    mo_comparison_t comparison; /* For bytes, its index is that of the first difference. */
    mo_error_measures_t measures;
} finding_t;

static inline bool is_a_difference(const finding_t *finding) {
    return finding->way == NOT_COMPARED || finding->comparison.differing;
}

/* Each of these prints one JSON object, and returns the exit status. */
int list_as_json(const mo_weights_t *weights);
int diff_as_json(const finding_t *findings, size_t count);

#endif
