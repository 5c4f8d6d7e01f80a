/* What the commands on weights files say of a tensor or a value. */
#ifndef TOOLS_LISTING_H
#define TOOLS_LISTING_H

#include <memobj/weights.h>

enum { NUMBER_TEXT_SIZE = 32 };

/* Writes the tensor's descriptor. For a type that we lack, it writes the format's name for the
 * type, and the dims. */
void describe_tensor(const mo_weights_t *weights, const char *name, char text[MO_DESC_TEXT_SIZE]);

/* Writes one of a value's numbers, with enough digits to tell it from the neighbouring numbers. */
const char *number_text(const mo_metadata_t *value, size_t index, char text[NUMBER_TEXT_SIZE]);

/* Notes what is in doubt about opened files: tensors whose size cannot be checked, and bytes that
 * belong to no tensor. */
void note_doubts(const mo_weights_t *weights);

/* Says which file has bytes that belong to no tensor. Returns false if no file has any. */
enum { UNREAD_TEXT_SIZE = 640 };
bool describe_unread_bytes(const mo_weights_t *weights, char text[UNREAD_TEXT_SIZE]);

void note_unchecked_sizes(const mo_weights_t *weights);

const char *format_text(const mo_weights_t *weights);

/* Prints the listing as JSON, and returns the exit status. */
int list_as_json(const mo_weights_t *weights);

#endif
