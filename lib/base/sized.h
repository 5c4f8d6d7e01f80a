/* Callers' structs that start with their size, and every size that was ever released. */
#ifndef MO_BASE_SIZED_H
#define MO_BASE_SIZED_H

#include <memobj/arena.h>
#include <memobj/backend.h>
#include <memobj/scaled.h>

#define MO_SIZE_UP_TO(type, field) (offsetof(type, field) + sizeof(__typeof__(((type *)0)->field)))

/* These are the sizes of the structs in their first releases, given by what was then the last
 * field. They never change. Any size from there on is accepted, so later releases need no entry. */
enum {
    MO_FIRST_SIZE_OF_ARENA_OPTIONS = MO_SIZE_UP_TO(mo_arena_options_t, context),
    MO_FIRST_SIZE_OF_BACKEND = MO_SIZE_UP_TO(mo_backend_t, order),
    MO_FIRST_SIZE_OF_QUANT = MO_SIZE_UP_TO(mo_quant_t, zero_points),
    MO_FIRST_SIZE_OF_REORDER_OPTIONS = MO_SIZE_UP_TO(mo_reorder_options_t, zero_points),
    MO_FIRST_SIZE_OF_SCHEME = MO_SIZE_UP_TO(mo_scheme_t, zero_point_type),
};

/* Copies a caller's struct to ours, of `known` bytes, with zeros for the fields that it is too old
 * to have. Fields that are too new for us must be zero, which asks for nothing. */
mo_status_t mo_read_sized_struct(void *ours, size_t known, const void *given, size_t first_size,
                                 const char *name);

/* Fills the fields of a caller's struct that both the caller and we know, except `struct_size`. */
mo_status_t mo_fill_sized_struct(void *given, const void *ours, size_t known, const char *name);

#endif
