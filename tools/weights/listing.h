/* What the commands on weights files say of a tensor or a value. */
#ifndef TOOLS_LISTING_H
#define TOOLS_LISTING_H

#include <memobj/weights.h>

enum { NUMBER_TEXT_SIZE = 32 };

/* Writes the descriptor of a stored tensor, or of a scaled object's codes. For a type that we lack,
 * it writes the format's name for the type, and the dims. */
void describe_tensor(const mo_weights_t *weights, const mo_weights_entry_t *entry,
                     char text[MO_DESC_TEXT_SIZE]);

/* Prints how a scaled object is scaled, and nothing for any other entry. */
void print_scaling(const mo_weights_entry_t *entry);

/* Writes a size such as "4.37 GB". */
const char *size_text(uint64_t bytes, char text[NUMBER_TEXT_SIZE]);

/* Writes one of a value's numbers, with enough digits to tell it from the neighbouring numbers. */
const char *number_text(const mo_metadata_t *value, size_t index, char text[NUMBER_TEXT_SIZE]);

/* Notes what is in doubt about opened files: tensors whose size cannot be checked or whose scales
 * cannot be applied, and bytes that belong to no tensor. */
void note_doubts(const mo_weights_t *weights);

const char *format_text(const mo_weights_t *weights);

#endif
