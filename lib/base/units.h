/* From elements to bytes. A unit is the fewest elements that fill whole bytes: one element, a pair
 * of 4-bit ones, or a block type's block. Code elsewhere asks here, and knows no type's width. */
#ifndef MO_BASE_UNITS_H
#define MO_BASE_UNITS_H

#include "base/checked.h"
#include "base/number.h"

/* Whether two elements share a byte, so that one cannot be moved alone. */
static inline bool mo_dtype_is_packed(mo_dtype_t dtype) {
    return mo_traits[dtype].bits == 4;
}

/* Whether the type is a block type, whose elements mean nothing without the rest of their unit. */
static inline bool mo_dtype_is_block(mo_dtype_t dtype) {
    return mo_traits[dtype].class_of == MO_CLASS_BLOCK;
}

static inline int64_t mo_unit_elements(mo_dtype_t dtype) {
    return INT64_C(1) << mo_traits[dtype].unit_shift;
}

/* The bytes of a unit. */
static inline size_t mo_dtype_size(mo_dtype_t dtype) {
    return mo_traits[dtype].unit_size;
}

/* Returns the address bits that are clear in an aligned element. */
static inline size_t mo_alignment_mask(mo_dtype_t dtype) {
    return mo_dtype_is_block(dtype) ? 0 : mo_dtype_size(mo_traits[dtype].scalar) - 1;
}

/* Returns the element's place in its unit, which is 0 if the element starts the unit. */
static inline int mo_index_in_unit(mo_dtype_t dtype, int64_t element) {
    return (int)(element & (mo_unit_elements(dtype) - 1));
}

/* Returns the byte at which an element's unit starts. This also turns a stride of whole units into
 * bytes. */
static inline int64_t mo_byte_of(mo_dtype_t dtype, int64_t element) {
    return (element >> mo_traits[dtype].unit_shift) * mo_traits[dtype].unit_size;
}

/* The first element of the unit that holds a byte. */
static inline int64_t mo_element_of(mo_dtype_t dtype, int64_t byte) {
    return byte / mo_traits[dtype].unit_size * mo_unit_elements(dtype);
}

/* Counts the bytes of the units that hold `count` elements. Returns false past MO_MAX_BYTES. */
static inline bool mo_count_bytes(mo_dtype_t dtype, int64_t count, size_t *bytes) {
    const int64_t units = (count >> mo_traits[dtype].unit_shift) + !!mo_index_in_unit(dtype, count);
    return MO_MUL_FITS(units, mo_dtype_size(dtype), bytes) && *bytes <= MO_MAX_BYTES;
}

/* Returns the element that owns the lowest bit that is set in `bits`, a mask within `byte`. */
static inline int64_t mo_element_of_bits(mo_dtype_t dtype, int64_t byte, unsigned bits) {
    return mo_element_of(dtype, byte) + (mo_dtype_is_packed(dtype) && !(bits & 0x0F));
}

static inline uint8_t mo_nibble_load(const uint8_t *base, int64_t index) {
    return base[index >> 1] >> (index & 1) * 4 & 0x0F;
}

static inline void mo_nibble_store(uint8_t *base, int64_t index, uint8_t code) {
    const int shift = (int)(index & 1) * 4;
    base[index >> 1] = (uint8_t)((base[index >> 1] & (0xF0 >> shift)) | code << shift);
}

/* Byte `index` of a run in which every element is `element`. */
static inline uint8_t mo_repeated_byte(mo_dtype_t dtype, const uint8_t *element, size_t index) {
    return mo_dtype_is_packed(dtype) ? (uint8_t)((element[0] & 0x0F) * 0x11)
                                     : element[index & (mo_dtype_size(dtype) - 1)];
}

#endif
