/* What the kernel's steps share.
 *
 * The code from tile_code.h to steps_code.h is compiled once for each fitted nest, and once more if
 * there are other nests. In a fitted copy MO_FORM, MO_LOOP_FORMS and MO_FIRST_WORD are constants,
 * so the compiler unrolls every loop over the form and is left with a few shifts for each vector.
 * In a kernel with any fitted nest, MO_TYPES is constant too. See base/portable.h. */
/* clang-format off */
MO_PORTABLE(
enum { BLOCK = 32, MOST_AT_ONCE = 16 };
enum { DST, SRC, SCALE, OPERANDS };

typedef struct {
    mo_launch_header_t header;
    uint32_t words[MO_WORDS];
} arguments_t;

/* What all the items of a work group know. */
typedef struct {
    const arguments_t *arguments;
    MO_GLOBAL uint8_t *buffers[MO_KERNEL_BUFFERS];
    /* These lie in local memory. Until settle_group has run, `scales` and `zero_points` hold each
     * group's largest magnitudes above and below zero. */
    MO_LOCAL uint32_t *words, *cells, *scales, *zero_points;
    MO_LOCAL int32_t *picks; /* the index of each of the tile's rows, or -1 to pass it over */

    uint32_t first_word;
    mo_launch_nest_t nest;

    MO_GLOBAL uint8_t *dst, *src;
    int32_t origin[OPERANDS];         /* of the tile */
    uint32_t first_left, second_left; /* the turns of the ragged loops from the tile's start on */
    uint32_t first_row;
} work_t;

/* One of a tile's elements or groups. */
typedef struct {
    int64_t at[OPERANDS];
    uint32_t cell;       /* as cell_of gives it */
    uint32_t group;
    uint32_t first_turn; /* of the first loop */
    bool is_in_tile;
    bool exists; /* It also lies within the tensors, and its row is not passed over. */
} spot_t;

/* A block that is being encoded. */
typedef struct {
    uint32_t first_cell;
    float base;   /* the value of code 0, in a type with a minimum */
    float factor; /* the scale's inverse or, in mxfp4, half of the scale */
} encoding_t;

MO_FUNCTION uint32_t any_word(const work_t *work, uint32_t at) {
    return MO_COPIES_WORDS ? work->words[at] : work->arguments->words[at];
}

MO_FUNCTION bool has_flag(const work_t *work, uint32_t flags) {
    return (MO_TYPES(work).flags & flags) != 0;
}
)
