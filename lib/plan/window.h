/* A window: the part of both tensors that a job on regions covers. */
#ifndef MO_PLAN_WINDOW_H
#define MO_PLAN_WINDOW_H

#include "layout/desc.h"
#include "kernels/convert.h"

/* Where it lies is mostly in `skipped`, so windows at many starts are planned as one. Arrays of two
 * are by operand. */
typedef struct {
    int64_t dims[MO_MAX_RANK];
    int64_t first[2][MO_MAX_RANK]; /* its first position within a whole block; 0 on a dim of 1 */
    size_t skipped[2];             /* bytes from the handle to where offsets count from */
    int64_t origin[2];             /* the elements that are left over from those */
    int64_t element_count;
    const int64_t *starts[2]; /* the caller's, which may be NULL */
} mo_window_t;

/* Checks that both regions lie inside their tensors. A NULL start is the origin. */
mo_status_t mo_window_init(mo_window_t *window, const mo_desc_t *const descs[2],
                           const int64_t *const starts[2], const int64_t *dims);

/* All that decides its passes, in no more words than two descriptors' keys. Returns its length. */
size_t mo_window_key(const mo_window_t *window, const mo_desc_t *const descs[2], int64_t *key);

#endif
