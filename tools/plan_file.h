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
    bool has_alignments;
    char ignored[256]; /* the names of other columns */
    char error[512];
} plan_file_t;

/* `alignment` is the least that any row gets. Free `*plan` whether or not this succeeds. */
bool plan_file_read(plan_file_t *plan, FILE *file, uint64_t alignment);
void plan_file_free(plan_file_t *plan);

void plan_file_write(const plan_file_t *plan, const uint64_t *offsets, FILE *file);

/* A picture of offsets over time. */
void plan_svg_write(const plan_file_t *plan, const mo_arena_plan_t *solved, FILE *file);

/* A whole number as a person or a spreadsheet writes it. Returns NULL, or what is wrong with it. */
const char *read_whole_number(const char *text, int64_t *out);

#endif
