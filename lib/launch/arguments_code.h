/* What the host tells a device kernel. See base/portable.h. */
/* clang-format off */
MO_PORTABLE(
/* A work group takes one tile of a few thousand elements. Where an operand's offsets are not linear
 * along an axis of the tile, they are listed in a table. */
enum { MO_TILE_CELLS = 4096, MO_TABLE_LENGTH = 256 };

enum { MO_X, MO_Y };

enum {
    MO_OP_MOVE,    /* loads, converts and stores */
    MO_OP_FILL,    /* stores `value` */
    MO_OP_MEASURE, /* raises the extremes of groups */
    /* These three work on the arrays of the scale table. */
    MO_OP_SCALES,
    MO_OP_FINISH,
    MO_OP_TENSOR_SCALE
};

/* These say which 4-bit elements a nest stores, since two work items must not write the same byte
 * in one launch. */
enum { MO_WHOLE_BYTES, MO_LOW_HALVES, MO_HIGH_HALVES };

/* A nest of loops, seen as a matrix: the first loops are flattened into its X axis and the others
 * into Y, so an offset is a sum of two. Each loop follows it as a count and `operands` strides. */
typedef struct {
    uint32_t groups;
    uint32_t length[2]; /* The arrays of two are indexed by MO_X and MO_Y. */
    /* These offsets count nibbles from the handle, and have the low word first. A fill keeps its
     * value in `src_at`. */
    uint32_t dst_at[2], src_at[2];
    uint32_t scale_at;
    uint8_t kind, halves, operands, dst_bits;
    uint8_t shift[2]; /* A tile covers 2^shift indices of each axis. */
    uint8_t loop_count[2];
    uint8_t linear[2];  /* Bit k is set if operand k's loops follow on from each other. */
    uint8_t transposes; /* If set, loads go along Y. Stores always go along X. */
    uint8_t zeros;      /* So many last turns of the first loop store zeros and load nothing. */
} mo_launch_nest_t;

typedef struct {
    uint16_t kind;        /* a mo_scale_rule_t */
    uint16_t by_sign;     /* 1 if the positive and the negative values are measured apart */
    int32_t limit;        /* A magnitude counts only if its bits are at most this. */
    /* These are the quantised type's limits. `least` is 0 unless that type is a signed integer. */
    float least, largest;
} mo_rule_t;

/* The scale table is a buffer of words. The tensor scale comes first, and from MO_FIRST_ARRAY_WORD
 * on come these arrays, with a word for each group. */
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

/* A launch's arguments start with this header. The nests follow it, as words. */
typedef struct {
    mo_traits_t dst, src;
    mo_rule_t rule;
    uint32_t flags;
    /* This is the length of each array of the scale table, or 0 if all elements share `scale` and
     * `zero_point`. */
    uint32_t group_count;
    uint32_t scale;
    int32_t zero_point;
} mo_launch_header_t;
)
