/* The objects of a call that has several. Those that are absent are NULL. */
#ifndef MO_QUANT_OPERANDS_H
#define MO_QUANT_OPERANDS_H

#include "memory/memory.h"
#include "memory/object.h"
#include "run/slabs.h"

typedef struct {
    mo_memory_t *const *objects;
    const char *const *roles;
    int count;
    unsigned written; /* a bit for each */
    const void *caller;
} mo_operand_list_t;

/* Checks that every object has a buffer, and that each written object is writable and shares no
 * bytes with another. */
mo_status_t mo_check_operands(const mo_operand_list_t *list, mo_stream_t *stream);

bool mo_operands_are_on_host(const mo_operand_list_t *list);

/* The bytes that work on a tensor touches, which leaves out the gaps between its strides. */
static inline size_t mo_bytes_in_use(const mo_desc_t *desc) {
    return desc->overlaps ? desc->size : mo_desc_bytes(desc, desc->element_count);
}

mo_status_t mo_take_workers_for(mo_workers_t *workers, const mo_operand_list_t *list,
                                mo_stream_t *stream);

/* Pads the objects that are written. */
mo_status_t mo_pad_operands(const mo_operand_list_t *list, mo_stream_t *stream);

/* Returns the workers and, if the work went well, pads what it wrote. */
mo_status_t mo_finish_operands(const mo_operand_list_t *list, const mo_workers_t *workers,
                               mo_status_t status);

/* Looking through a tensor's values for one that is wrong. */

typedef struct {
    const mo_memory_t *memory;
    mo_dtype_t dtype; /* that the values are converted to */
    /* The index of the first wrong one, or `count`. */
    int64_t (*find)(const void *values, int64_t count, const void *context);
    const void *context;
    const char *role, *complaint; /* "<role> [0, 1] is 3, <complaint>" */
    const int64_t *first; /* NULL, or the index that the message gives to the first element */
} mo_scan_t;

mo_status_t mo_scan(mo_scan_t *scan, const mo_workers_t *workers);

#endif
