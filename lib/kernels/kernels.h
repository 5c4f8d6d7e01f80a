/* The table of CPU kernels: a scalar reference, overridden by the vector ones. */
#ifndef MO_KERNELS_KERNELS_H
#define MO_KERNELS_KERNELS_H

#include "kernels/convert.h"
#include "kernels/move.h"

typedef struct {
    mo_move_kernel_t move[MO_MOVE_KINDS];
    mo_convert_kernel_t convert;
    void (*fence)(void); /* NULL if none is needed */
} mo_kernels_t;

/* Those of the instruction set in use. */
const mo_kernels_t *mo_kernels(void);

#endif
