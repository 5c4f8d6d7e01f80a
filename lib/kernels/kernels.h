/* The table of CPU kernels: a scalar reference, overridden by the vector ones. */
#ifndef MO_KERNELS_KERNELS_H
#define MO_KERNELS_KERNELS_H

#include "base/region.h"
#include "kernels/convert.h"
#include "kernels/move.h"

#include <stdbool.h>

#if defined(__x86_64__) || defined(__aarch64__)
#define MO_HAS_VECTORS 1
#else
#define MO_HAS_VECTORS 0
#endif

typedef enum {
    MO_MOVE_COPY,
    MO_MOVE_STREAM, /* a copy that goes past the cache; `fence` must follow the last one */
    MO_MOVE_TRANSPOSE,
    MO_MOVE_SHUFFLE,
    MO_MOVE_KINDS
} mo_move_kind_t;

typedef struct {
    /* Both cover the region's two innermost loops, from `start`. Its mask is 0xFF. */
    void (*fill)(uint8_t *start, const mo_region_t *region);
    bool (*is_filled)(const uint8_t *start, const mo_region_t *region);
    mo_move_kernel_t move[MO_MOVE_KINDS];
    mo_convert_kernel_t convert;
    void (*fence)(void); /* NULL if none is needed */
} mo_kernels_t;

/* Those of the instruction set in use. */
const mo_kernels_t *mo_kernels(void);

void mo_fill_scalar(uint8_t *start, const mo_region_t *region);
bool mo_is_filled_scalar(const uint8_t *start, const mo_region_t *region);
void mo_copy_scalar(uint8_t *dst, const uint8_t *src, const mo_move_t *move);
void mo_transpose_scalar(uint8_t *dst, const uint8_t *src, const mo_move_t *move);
void mo_shuffle_scalar(uint8_t *dst, const uint8_t *src, const mo_move_t *move);

void mo_fill_vector(uint8_t *start, const mo_region_t *region);
bool mo_is_filled_vector(const uint8_t *start, const mo_region_t *region);
void mo_copy_vector(uint8_t *dst, const uint8_t *src, const mo_move_t *move);
void mo_stream_vector(uint8_t *dst, const uint8_t *src, const mo_move_t *move);
void mo_transpose_vector(uint8_t *dst, const uint8_t *src, const mo_move_t *move);
void mo_shuffle_vector(uint8_t *dst, const uint8_t *src, const mo_move_t *move);
void mo_fence_vector(void);

/* Whole regions in host memory, with any mask. `base` is what the region's offset counts from. */
void mo_region_fill(uint8_t *base, const mo_region_t *region);

/* The offset of the lowest byte that differs from the pattern, or SIZE_MAX. */
size_t mo_region_find_dirty(const uint8_t *base, const mo_region_t *region);

#endif
