/* The instruction set that the CPU kernels use. Results are the same on each. */
#ifndef MO_CPU_H
#define MO_CPU_H

#include <memobj/status.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef enum {
    MO_ISA_SCALAR = 0,
    MO_ISA_AVX2 = 1, /**< with F16C */
    MO_ISA_NEON = 2
} mo_isa_t;

/** The best that this CPU has, unless mo_cpu_set_isa or MEMOBJ_ISA=scalar chose otherwise. */
MO_API mo_isa_t mo_cpu_get_isa(void);

/** Chooses the kernels for the whole process. MO_UNSUPPORTED if this CPU cannot run them. */
MO_API mo_status_t mo_cpu_set_isa(mo_isa_t isa);

#ifdef __cplusplus
}
#endif
#endif
