/* Whole numbers, as people, spreadsheets, R and NumPy write them. */
#ifndef TOOLS_NUMBERS_H
#define TOOLS_NUMBERS_H

#include <stdint.h>

/* Returns NULL on success, and otherwise says what is wrong with the text. */
const char *read_whole_number(const char *text, int64_t *out);

#endif
