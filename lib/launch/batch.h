/* Laying a loop nest out as a kernel's piece: its two axes, and the shape of its tiles. */
#ifndef MO_LAUNCH_BATCH_H
#define MO_LAUNCH_BATCH_H

#include "device/device.h"
#include "kernels/convert.h"
#include "launch/kernel.h"
#include "layout/desc.h"

/* The most of a box, with a loop for the parts of a complex number. */
enum { MO_MAX_PIECE_LOOPS = 40 };

typedef struct {
    int kind;
    int bits[2];             /* of an element, by operand */
    int64_t at[MO_OPERANDS]; /* in elements, and for a fill in nibbles */
    int64_t zeros;           /* as in a mo_nest_t; the first loop must then be short */
    mo_nest_loop_t *loops;   /* in the destination's order; they are changed, and changed back */
    int count;
    bool splits_bytes; /* its 4-bit elements may share bytes with others */
    uint64_t value;    /* of a fill */
} mo_loops_t;

typedef struct {
    int cells;
    bool has_factors;
} mo_tiling_t;

typedef struct {
    mo_launch_nest_t piece;
    uint32_t loops[(MO_MAX_PIECE_LOOPS + 2) * (1 + MO_OPERANDS)];
} mo_drawn_piece_t;

/* Sets all but where it starts, and its halves. Returns its words. */
size_t mo_draw_piece(mo_drawn_piece_t *drawn, const mo_loops_t *loops, mo_tiling_t tiling);

/* Packing loop nests into a kernel's arguments, so that one launch does many. */

typedef struct {
    mo_device_t *device;
    void *queue, *kernel; /* with no kernel, launches are only counted */
    int cells;
    /* By operand. The factors start their buffer, and are not resolved further. */
    void *buffers[MO_KERNEL_BUFFERS];
    size_t offsets[2];
    unsigned read, written; /* a bit for each buffer */
    int halves;             /* the ones that are being stored: MO_LOW_HALVES or MO_HIGH_HALVES */
    bool has_halves;        /* a piece of those is waiting */
    bool wants_halves;      /* a piece of the others was offered */
    size_t used, groups;    /* the words and work groups that are waiting */
    long launches;
    mo_arguments_t arguments;
} mo_batch_t;

/* A piece's offsets are 32 bits, so loops that reach further are split. */
#define MO_MAX_REACH (INT64_C(1) << 30)

/* Starts one with no buffers and a task of zeros. MO_UNSUPPORTED if there is no kernel. */
mo_status_t mo_batch_start(mo_batch_t *batch, mo_device_t *device, void *queue,
                           mo_variant_t variant);

void mo_batch_set_buffer(mo_batch_t *batch, int operand, void *handle, size_t offset);

/* Calls `add_all`, and launches what it added. Where two pieces could each write half of a byte, it
 * is called again, for a second launch. MO_UNSUPPORTED if the buffers do not allow kernels. */
mo_status_t mo_batch_run(mo_batch_t *batch,
                         mo_status_t (*add_all)(mo_batch_t *batch, const void *context),
                         const void *context);

mo_status_t mo_batch_add(mo_batch_t *batch, mo_loops_t *loops);

/* The address bits of an operand's start that decide its alignment. */
static inline uintptr_t mo_batch_address(const mo_batch_t *batch, int operand) {
    return batch->offsets[operand] +
           (mo_device_has_pointers(batch->device) ? (uintptr_t)batch->buffers[operand] : 0);
}

/* Regions as a kernel's pieces. */

mo_status_t mo_batch_add_fill(mo_batch_t *batch, const mo_fill_nest_t *fill);
mo_status_t mo_batch_add_data(mo_batch_t *batch, const mo_desc_t *desc, const uint8_t *element);
mo_status_t mo_batch_add_padding(mo_batch_t *batch, const mo_desc_t *desc);

#endif
