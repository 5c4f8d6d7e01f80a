/* From loop nests to launches of the device kernel. A nest is first drawn, which puts it in the
 * kernel's own form and is pure. A batch then packs drawn nests into the kernel's arguments, so
 * that one launch does many. */
#ifndef MO_LAUNCH_BATCH_H
#define MO_LAUNCH_BATCH_H

#include "launch/kernel.h"
#include "nest/nest.h"

/* The kernel's offsets have 32 bits, so a nest that reaches further is drawn in parts. */
#define MO_MAX_REACH (INT64_C(1) << 30)

typedef struct {
    size_t size; /* the bytes of this struct that are in use */
    /* For a plan: the types that the kernel sees, and the variant that the tiles were shaped for.
     */
    mo_variant_t types, variant;
    unsigned halves;       /* a bit for MO_LOW_HALVES and MO_HIGH_HALVES, if it stores half bytes */
    size_t word_count;     /* of `nest` and its loops */
    mo_launch_nest_t nest; /* its offsets count from the operands' starts, not from their handles */
    uint32_t loops[(MO_MAX_LOOPS + 2) * (1 + MO_OPERANDS) + 1];
} mo_drawn_t;

typedef mo_status_t (*mo_drawn_visitor_t)(const mo_drawn_t *drawn, void *context);

typedef struct {
    mo_drawn_visitor_t visit;
    void *context;
    int op; /* one of the MO_OP_ constants */
    mo_variant_t types, variant;
    bool has_scale_table; /* the nest's third operand steps through a table of scales */
    uintptr_t address;    /* for a fill: the destination's start, whose alignment matters */
} mo_drawing_t;

/* The nest is simplified, and counts in elements of the drawing's types. */
mo_status_t mo_draw_nest(const mo_drawing_t *drawing, mo_nest_t *nest);

/* A mo_fill_visitor_t, whose context is a mo_drawing_t. */
mo_status_t mo_draw_fill(const mo_fill_nest_t *fill, void *context);

typedef struct {
    mo_device_t *device;
    void *queue, *kernel;             /* with no kernel, launches are only counted */
    void *buffers[MO_KERNEL_BUFFERS]; /* by operand; the table of scales starts its buffer */
    size_t offsets[2];
    unsigned read, written; /* a bit for each buffer that the waiting nests read or write */
    int halves;      /* which half bytes this round stores: MO_LOW_HALVES or MO_HIGH_HALVES */
    bool has_halves; /* a nest that stores half bytes is waiting */
    bool wants_high_halves; /* a second round is needed */
    size_t used, groups;    /* the words and the work groups that are waiting */
    long launches;
    mo_arguments_t arguments;
} mo_batch_t;

/* Starts a batch with no buffers, and a header of zeros. MO_UNSUPPORTED if the variant cannot be
 * compiled. */
mo_status_t mo_batch_start(mo_batch_t *batch, mo_device_t *device, void *queue,
                           mo_variant_t variant);

void mo_batch_set_buffer(mo_batch_t *batch, int operand, void *handle, size_t offset);

/* A mo_drawn_visitor_t, whose context is a batch. It launches whenever the arguments are full. */
mo_status_t mo_batch_add(const mo_drawn_t *drawn, void *context);

/* Calls `add_all`, and launches what that added. Two work items must not each write half of a byte
 * in one launch, so `add_all` may be called again for the high halves. MO_UNSUPPORTED if the
 * buffers do not allow kernels. */
mo_status_t mo_batch_run(mo_batch_t *batch,
                         mo_status_t (*add_all)(mo_batch_t *batch, const void *context),
                         const void *context);

#endif
