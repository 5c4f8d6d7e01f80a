/* What the host tells a device kernel. See base/portable.h. */
/* clang-format off */
MO_PORTABLE(
/* A work group takes one tile of a nest. Its local memory holds at most so many of the tile's
 * elements, groups of elements that share a scale, and rows that are picked by indices. */
enum { MO_TILE_CELLS = 4096, MO_TILE_GROUPS = 1024, MO_TILE_ROWS = 256 };

/* The kernel's buffers. The first three are also a nest's operands, and zero points step as the
 * scales do. */
enum { MO_DST_BUFFER, MO_SRC_BUFFER, MO_SCALE_BUFFER, MO_ZERO_POINT_BUFFER, MO_TENSOR_SCALE_BUFFER,
       MO_INDEX_BUFFER, MO_KERNEL_BUFFERS };

enum {
    MO_OP_MOVE,     /* loads, converts and stores, with any scales given */
    MO_OP_QUANTIZE, /* The same, but it computes the scales. Each group lies within one tile. */
    MO_OP_MEASURE,  /* raises the extremes of groups, which lie in place of scales and zero points */
    MO_OP_FILL,
    /* Those above MO_OP_FILL load a tensor, and those below work on the scale table. */
    MO_OP_SCALES,      /* computes each group's scale from its extremes */
    MO_OP_FINISH,      /* applies any tensor scale to the rounded scales, and computes zero points */
    MO_OP_TENSOR_SCALE /* computes the tensor scale from the whole tensor's extreme */
};

/* These say which 4-bit elements a nest stores, since two work items must not write the same byte
 * in one launch. */
enum { MO_WHOLE_BYTES, MO_LOW_HALVES, MO_HIGH_HALVES };

/* How tiles cover a loop: each has all of it, or an equal part, or the last has less. At most two
 * loops of a nest are ragged in that way. */
enum { MO_WHOLE_LOOP, MO_EVEN_LOOP, MO_FIRST_RAGGED_LOOP, MO_SECOND_RAGGED_LOOP };

/* A nest and each of its loops start with their form, which is how a tile is laid out and walked.
 * A fitted kernel is compiled for the form. The sizes and strides that follow are only arguments, so
 * that kernel serves tensors of many sizes. */
enum { MO_NEST_FORM_WORDS = 5, MO_NEST_WORDS = 12, MO_LOOP_FORM_WORDS = 2, MO_LOOP_WORDS = 6 };

/* Arrays of two are for the destination and the source. The loops follow, in the destination's
 * order. */
typedef struct {
    uint8_t op, loop_count, dst_bits;
    uint8_t zeros;        /* So many more turns of the first loop store zeros and load nothing. */
    uint8_t vector[2];    /* the neighbouring elements that a work item takes in one access */
    uint8_t swizzle[2];   /* See cell_of. */
    uint16_t elements[2]; /* of a tile */
    uint16_t groups;      /* of a tile */
    uint8_t is_direct;    /* Both tensors are walked in one order, so no cells are needed. */
    uint8_t shares_scale; /* Each vector of the source lies within one group. */
    uint8_t indexed_loop; /* the loop over a gather's or a scatter's rows, or `loop_count` */
    uint8_t is_binary;    /* Each loop has a power of two of turns in a tile. */
    uint16_t skipped;     /* A fill stores nothing in so many first turns of the first loop. */

    uint32_t tiles, halves;
    /* These offsets count nibbles, and have the low word first. A fill keeps its value in
     * `src_at`. */
    uint32_t dst_at[2], src_at[2];
    int32_t scale_at;
} mo_launch_nest_t;

typedef struct {
    uint16_t take;        /* the turns that a tile has */
    uint16_t cell_pitch;  /* A tile's elements are numbered in the destination's order. */
    uint16_t group_pitch; /* Its groups are numbered likewise. This is 0 within a group. */
    uint8_t cover;
    uint8_t by_source;    /* loops[i].by_source is the index of the source's i-th innermost loop. */

    uint32_t count;
    int32_t stride[3];
} mo_launch_loop_t;

typedef struct {
    uint16_t kind;        /* a mo_scale_rule_t */
    uint16_t by_sign;     /* 1 if the positive and the negative values are measured apart */
    int32_t limit;        /* A magnitude counts only if its bits are at most this. */
    /* These are the quantised type's limits. `least` is 0 unless that type is a signed integer. */
    float least, largest;
} mo_rule_t;

/* Groups that do not fit a tile are quantised by way of the scale table, which is a buffer of words.
 * The tensor scale comes first, and from MO_FIRST_ARRAY_WORD on come these arrays, with a word for
 * each group. */
enum { MO_SCALES_ARRAY, MO_ZERO_POINTS_ARRAY, MO_HIGH_ARRAY, MO_LOW_ARRAY, MO_TABLE_ARRAYS };
enum { MO_FIRST_ARRAY_WORD = 16 };

enum {
    MO_COPIES_BITS = 1,
    MO_QUANTIZES = 2,
    MO_DEQUANTIZES = 4,
    MO_SATURATES = 8,
    MO_ADDS_ZERO = 16,
    MO_HAS_SCALES = 32, /* Otherwise all elements share the header's scale and zero point. */
    MO_HAS_ZERO_POINTS = 64,
    MO_HAS_TENSOR_SCALE = 128,
    MO_GATHERS = 256,
    MO_SCATTERS = 512
};

/* A block type of 32 elements, as in kernels/blocks.h. `bytes` is 0 for any other type. */
typedef struct {
    uint8_t bytes, code_bits, zero, minimum_at, codes_at, fifth_bits_at, is_mx, has_values;
} mo_launch_block_t;

typedef struct {
    uint8_t bits, is_signed;
} mo_launch_integer_t;

/* What a launch converts, for which a fitted kernel is compiled too. A block type has the traits of
 * f32. */
typedef struct {
    mo_traits_t dst, src, scale;
    uint64_t block_values[2]; /* the numbers that the source's 16 codes stand for, a byte each */
    mo_launch_block_t dst_block, src_block;
    mo_rule_t rule;
    uint32_t flags;
    mo_launch_integer_t zero_point, index; /* With no bits, the indices are among the arguments. */
} mo_launch_types_t;

/* How a gather or a scatter finds a row. Index i lies i / 2^`block_shift` outer strides on, and
 * the remainder in inner ones. */
typedef struct {
    int64_t outer_stride, inner_stride;
    int64_t first_index, index_stride; /* in the indices' buffer, or in the arguments' words */
    uint32_t count, limit, block_shift;
    int32_t scale_stride;
} mo_launch_rows_t;

/* A launch's arguments start with this header. The nests follow it as words, the fitted ones
 * first. */
typedef struct {
    mo_launch_types_t types;
    mo_launch_rows_t rows;
    uint64_t offsets[MO_KERNEL_BUFFERS]; /* in bytes */
    int32_t first_scale, first_zero_point; /* in elements */
    uint32_t table_groups;                 /* the length of each array of the scale table */
    uint32_t scale;
    int32_t zero_point;
    uint32_t unused; /* Without this, the header would be shorter on 32-bit hosts. */
} mo_launch_header_t;
)
