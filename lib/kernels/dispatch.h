/* Choosing the table of kernels. */
#ifndef MO_KERNELS_DISPATCH_H
#define MO_KERNELS_DISPATCH_H

#include "kernels/kernels.h"

/* Returns the kernels of the instruction set in use. */
const mo_kernels_t *mo_kernels(void);

#endif
