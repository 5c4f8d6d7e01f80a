/* From loop nests to launches of the device kernel. Drawing a nest chooses its tiles and encodes it
 * as the kernel's arguments. That touches no device, so a plan can keep the result. A batch then
 * packs drawn nests into the kernel's arguments, so that one launch does many. */
#ifndef MO_LAUNCH_BATCH_H
#define MO_LAUNCH_BATCH_H

#include "device/place.h"
#include "launch/kernel.h"
#include "nest/nest.h"

/* The kernel's offsets have 32 bits, so a nest that reaches further is drawn in parts. */
#define MO_MAX_REACH (INT64_C(1) << 30)

enum {
    MO_MOST_DRAWN_LOOPS = 24, /* A nest of more would not fit the least room for arguments. */
    MO_VECTOR_BYTES = 16,
    /* For fewer elements, starting a launch takes longer than the work, whatever the variant. */
    MO_LEAST_FITTED_ELEMENTS = 1 << 16
};

typedef struct {
    size_t size;     /* the bytes of this struct that are in use */
    unsigned halves; /* a bit for MO_LOW_HALVES and MO_HIGH_HALVES, if it stores half bytes */
    bool is_fitted;
    mo_launch_nest_t nest; /* its offsets count from the operands' starts, not from their handles */
    mo_launch_loop_t loops[MO_MOST_DRAWN_LOOPS];
} mo_drawn_t;

typedef mo_status_t (*mo_drawn_visitor_t)(const mo_drawn_t *drawn, void *context);

/* The rows of a gather or a scatter, which are one more loop of each nest. */
typedef struct {
    int indexed; /* MO_SRC or MO_DST */
    /* Its strides are 0 for the indexed operand, and for that operand's scales. */
    mo_nest_loop_t loop;
    int64_t alignment_bits; /* The lowest bit that is set here divides the offset of every indexed
                               row. */
    bool have_own_scales;
} mo_row_loop_t;

typedef struct {
    mo_drawn_visitor_t visit;
    void *context;
    int op;                    /* one of the MO_OP_ constants */
    mo_dtype_t types[2];       /* real element types, or block types of 32 */
    uint8_t misalignment[2];   /* each operand's start, modulo MO_VECTOR_BYTES */
    int64_t least_fitted;      /* A nest of fewer elements is not fitted. */
    const mo_row_loop_t *rows; /* may be NULL */
} mo_drawing_t;

/* The nest is simplified, and counts in elements of the drawing's types. MO_UNSUPPORTED if the
 * kernel cannot do it, as when a group whose scale it computes does not fit a tile. */
mo_status_t mo_draw_nest(const mo_drawing_t *drawing, mo_nest_t *nest);

/* A mo_fill_visitor_t, whose context is a mo_drawing_t. */
mo_status_t mo_draw_fill(const mo_fill_nest_t *fill, void *context);

/* What the choice of a form depends on, beside the loops. Arrays are by operand. */
typedef struct {
    int bits[2];
    int unit;                  /* the fewest elements that a work item may store: 1, 2 or a block */
    int64_t longest_vector[2]; /* that the operand's start and type allow */
    const mo_row_loop_t *rows;
} mo_form_limits_t;

/* Chooses the tiles of a drawn nest whose op, zeros, indexed loop, counts and strides are set.
 * Returns false if none will do. */
bool mo_choose_form(mo_drawn_t *drawn, const mo_form_limits_t *limits);

typedef struct {
    mo_device_t *device;
    void *queue;
    bool only_builds; /* Kernels are compiled and launches counted, but nothing is run. */
    void *buffers[MO_KERNEL_BUFFERS];
    size_t room;            /* the words that nests may use */
    unsigned read, written; /* a bit for each buffer that the waiting nests read or write */
    int halves;      /* which half bytes this round stores: MO_LOW_HALVES or MO_HIGH_HALVES */
    bool has_halves; /* a nest that stores half bytes is waiting */
    bool wants_high_halves; /* a second round is needed */
    bool lacks_variant;     /* a fitted variant could not be compiled */
    size_t used, tiles;     /* the words and the work groups that are waiting */
    size_t fitted_words;
    int fitted_nests;
    long launches;
    mo_arguments_t arguments;
} mo_batch_t;

/* Starts a batch with no buffers, and arguments of zeros. MO_UNSUPPORTED if the device has no
 * compiler. */
mo_status_t mo_batch_start(mo_batch_t *batch, mo_device_t *device, void *queue);

/* The destination is set before the source. */
void mo_batch_set_buffer(mo_batch_t *batch, int buffer, mo_place_t place);

/* A mo_drawn_visitor_t, whose context is a batch. It launches whenever the arguments are full. */
mo_status_t mo_batch_add(const mo_drawn_t *drawn, void *context);

/* Calls `add_all`, and launches what that added. Two work items must not each write half of a byte
 * in one launch, so `add_all` may be called again for the high halves. MO_UNSUPPORTED if the kernel
 * cannot be compiled, or the buffers do not allow it. */
mo_status_t mo_batch_run(mo_batch_t *batch,
                         mo_status_t (*add_all)(mo_batch_t *batch, const void *context),
                         const void *context);

#endif
