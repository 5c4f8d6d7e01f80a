/** @file
 * How the library uses the CPU and its memory. Results are the same with every setting. */
#ifndef MO_CPU_H
#define MO_CPU_H

#include <memobj/status.h>

#include <stdbool.h>

#ifdef __cplusplus
extern "C" {
#endif

/** An instruction set that the library has kernels for. */
typedef enum {
    MO_ISA_SCALAR = 0, /**< plain C */
    MO_ISA_AVX2 = 1,   /**< with F16C */
    MO_ISA_NEON = 2,   /**< AArch64 */
    MO_ISA_AVX512 = 3  /**< F, BW, DQ and VL */
} mo_isa_t;

/** The best that this CPU has, unless mo_cpu_set_isa chose another, or MEMOBJ_ISA (scalar or avx2)
 * caps it. */
MO_API mo_isa_t mo_cpu_get_isa(void);

/** Chooses the kernels for the whole process. MO_UNSUPPORTED if this CPU cannot run them. */
MO_API mo_status_t mo_cpu_set_isa(mo_isa_t isa);

/** Whether host buffers of 4 MiB or more ask for huge pages. They do, unless this call or
 * MEMOBJ_HUGE_PAGES=0 turns that off. Such a buffer is a mapping of its own, so nothing of it stays
 * on the process's heap. Buffers that exist are not changed. */
MO_API void mo_cpu_set_huge_pages(bool enabled);

/** Whether large host buffers ask for huge pages. */
MO_API bool mo_cpu_get_huge_pages(void);

#ifdef __cplusplus
}
#endif
#endif
