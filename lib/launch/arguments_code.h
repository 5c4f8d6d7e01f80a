/* What the host tells a device kernel. See base/portable.h. */
/* clang-format off */
MO_PORTABLE(
/* A work group takes one tile, of a few thousand elements. A operand of it that is not linear has a
 * table of offsets. */
enum { MO_TILE_CELLS = 4096, MO_TABLE_LENGTH = 256 };

enum { MO_X, MO_Y };

enum {
    MO_OP_MOVE,    /* loads, converts and stores */
    MO_OP_FILL,    /* stores `value` */
    MO_OP_MEASURE, /* raises the extremes of groups */
    /* These three go through arrays of scale_table. */
    MO_OP_SCALES,
    MO_OP_FINISH,
    MO_OP_TENSOR_SCALE
};

/* Which 4-bit elements a nest stores. Two work items must not write one byte in one launch. */
enum { MO_WHOLE_BYTES, MO_LOW_HALVES, MO_HIGH_HALVES };

/* A nest of loops, seen as a matrix: the first loops are flattened into its X axis and the others
 * into Y, so an offset is a sum of two. Each loop follows it as a count and `operands` strides. */
typedef struct {
    uint32_t groups;
    uint32_t length[2]; /* arrays of two are by axis */
    /* In nibbles from the handle, the low word first. A fill has its value in `src_at`. */
    uint32_t dst_at[2], src_at[2];
    uint32_t scale_at;
    uint8_t kind, halves, operands, dst_bits;
    uint8_t shift[2]; /* a tile's operands, as powers of two */
    uint8_t loop_count[2];
    uint8_t linear[2];  /* a bit for each operand whose loops follow on from each other */
    uint8_t transposes; /* it loads along Y; it always stores along X */
    uint8_t zeros;      /* the last turns of the first loop store zeros and load nothing */
} mo_launch_nest_t;

typedef struct {
    int32_t kind;         /* a mo_scale_rule_t */
    int32_t limit;        /* the bits of the largest magnitude that it counts */
    float least, largest; /* of the quantised type; `least` is 0 unless that is a signed integer */
} mo_rule_t;

/* The scale_table' buffer is words: the tensor scale, and from MO_FIRST_ARRAY_WORD on an array of each of
 * these. */
enum { MO_SCALES_ARRAY, MO_ZERO_POINTS_ARRAY, MO_HIGH_ARRAY, MO_LOW_ARRAY, MO_TABLE_ARRAYS };
enum { MO_FIRST_ARRAY_WORD = 16 };

enum {
    MO_COPIES_BITS = 1,
    MO_QUANTIZES = 2,
    MO_DEQUANTIZES = 4,
    MO_SATURATES = 8,
    MO_ADDS_ZERO = 16,
    MO_HAS_ZERO_POINTS = 32,
    MO_HAS_TENSOR_SCALE = 64
};

/* The nests follow it, as words. */
typedef struct {
    mo_traits_t dst, src;
    mo_rule_t rule;
    uint32_t flags;
    uint32_t group_count; /* in each array; 0 if all elements share the next two */
    uint32_t scale;
    int32_t zero_point;
} mo_launch_header_t;
)
