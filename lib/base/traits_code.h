/* What an element type is, and what a number is. See portable.h. */
/* clang-format off */
MO_PORTABLE(
typedef struct {
    uint8_t bits;                  /* 0 for a block type, which has no use for the later fields */
    uint8_t unit_shift, unit_size; /* see units.h */
    mo_dtype_class_t class_of;
    mo_dtype_t scalar; /* of a complex type, its parts' type; otherwise the type itself */
    uint8_t mantissa_bits;
    int16_t bias;
    /* These are codes without the sign, or 0 where the type has no infinity or no NaN. If `nan` is
     * the sign bit itself, then the NaN has taken the place of -0. */
    uint64_t largest, infinity, nan;
} mo_traits_t;

typedef enum { MO_FINITE, MO_INFINITE, MO_NAN } mo_number_kind_t;

/* Any real element, exactly: when finite it is `magnitude` x 2^`exponent`. */
typedef struct {
    mo_number_kind_t kind;
    bool negative;
    int exponent;
    uint64_t magnitude;
} mo_number_t;
)
