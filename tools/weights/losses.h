/* What a conversion costs beyond rounding, and telling the user so. */
#ifndef TOOLS_LOSSES_H
#define TOOLS_LOSSES_H

#include <memobj/weights.h>

typedef struct {
    bool replaces_input; /* the input would be gone, so a loss is refused and not only noted */
    size_t lossy;        /* how many tensors have lost values */
    size_t unscaled;     /* how many tensors of floats have been rounded to integers */
} losses_t;

/* Prints `text` as a note or, if the output replaces the input, fails with it. */
mo_status_t note_or_refuse(const losses_t *losses, const char *text);

/* Call it before a tensor is written as `dtype`. Only the first lossy tensor gets a note. */
mo_status_t look_for_losses(losses_t *losses, const char *name, const mo_memory_t *tensor,
                            mo_dtype_t dtype);

/* Says how many more tensors lost values after the first. */
void report_losses(const losses_t *losses);

#endif
