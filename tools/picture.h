/* A picture of a descriptor's buffer, in memory order. The Python package draws it too. */
#ifndef TOOLS_PICTURE_H
#define TOOLS_PICTURE_H

#include <memobj/desc.h>

enum { MAX_CELLS = 2048 };
enum { DATA = '#', HALO = 'o', TAIL = '.', GAP = '-' };

typedef struct {
    char cells[MAX_CELLS];
    int64_t positions, shown;
    /* A row has `columns` cells, with a space after every `group` of them. */
    int64_t columns, group;
} picture_t;

/* The descriptor must not be empty. Only one thread at a time may call this function. */
void draw_picture(picture_t *picture, const mo_desc_t *desc);

#endif
