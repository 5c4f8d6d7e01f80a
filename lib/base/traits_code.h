/* The traits of a type, and a number of any type. Devices use them too: see portable.h. */
/* clang-format off */
MO_PORTABLE(
typedef struct {
    /* `bits` is 0 for a block type, which has no number format either. */
    uint8_t bits;
    uint8_t unit_shift, unit_size; /* A unit has 2^`unit_shift` elements in `unit_size` bytes. */
    mo_dtype_class_t class_of;
    /* For a complex type this is the type of its parts, and otherwise the type itself. */
    mo_dtype_t scalar;
    uint8_t mantissa_bits;
    int16_t bias;
    /* These are codes without the sign, or 0 where the type has no infinity or no NaN. If `nan` is
     * the sign bit itself, then the NaN has taken the place of -0. */
    uint64_t largest, infinity, nan;
} mo_traits_t;

typedef enum { MO_FINITE, MO_INFINITE, MO_NAN } mo_number_kind_t;

/* This holds any real element exactly. A finite value is `magnitude` x 2^`exponent`. */
typedef struct {
    mo_number_kind_t kind;
    bool negative;
    int exponent;
    uint64_t magnitude;
} mo_number_t;
)
