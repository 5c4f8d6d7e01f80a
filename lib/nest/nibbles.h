/* Loop nests over 4-bit elements, whose bytes hold two each. */
#ifndef MO_NEST_NIBBLES_H
#define MO_NEST_NIBBLES_H

#include "nest/tile.h"

/* For a 4-bit operand of a simplified nest: whether it has both halves of each of its bytes. */
bool mo_nest_has_whole_bytes(const mo_nest_t *nest, int operand);

/* Turns a nest of nibbles into one of bytes, if all stay in their pairs. */
bool mo_nest_pair_nibbles(mo_nest_t *nest);

/* A span that a device's side of the tile must take in even and odd turns, or -1. Its runs must all
 * start on the same half of a byte, and two that are written together must not share one. */
int mo_tile_find_odd_span(const mo_tile_t *tile, int side);

#endif
