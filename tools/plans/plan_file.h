/* Plan files: one row for each buffer, with the columns id, lower, upper and size. */
#ifndef TOOLS_PLAN_FILE_H
#define TOOLS_PLAN_FILE_H

#include <memobj/arena.h>

#include <stdio.h>

typedef struct {
    char *id;
    long line;
} plan_row_t;

typedef struct {
    size_t count, room;
    mo_arena_item_t *items;
    plan_row_t *rows;
    uint64_t *offsets; /* as given, or MO_ANY_OFFSET */
    bool has_alignments, has_offsets, has_gaps;
    /* The last row is named like a row of totals, but its size is not the sum. */
    bool ends_like_totals;
    char ignored[256]; /* the names of other columns */
    char error[512];
} plan_file_t;

/* Each row's alignment becomes a multiple of `alignment`. Offsets are read only if they are to be
 * kept. Free `*plan` whether or not this succeeds. */
bool plan_file_read(plan_file_t *plan, FILE *file, uint64_t alignment, bool keeps_offsets);
void plan_file_free(plan_file_t *plan);

/* Whether an id is what people call a row of totals. */
bool names_totals(const char *id);

void plan_file_write(const plan_file_t *plan, const uint64_t *offsets, FILE *file);

/* Draws the buffers' offsets over time. */
void plan_svg_write(const plan_file_t *plan, const mo_arena_plan_t *solved, FILE *file);

#endif
