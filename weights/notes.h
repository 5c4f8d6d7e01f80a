/* Our own keys in a file's metadata, which carry what its format cannot. Version 1 has:
 *
 *     memobj.version       "1"
 *     memobj.desc.NAME     the descriptor of a tensor that is stored as bytes, of rank 1
 *     memobj.value.KEY     in safetensors, GGUF's bytes for a value that is no plain text, in hex
 *     memobj.unknown.NAME  in GGUF, the tensor's type number, if that has a meaning unknown to us
 *
 * Version 2 adds one key. A file without that key says version 1, so that older releases read it.
 *
 *     memobj.scaled.NAME   how the codes in NAME are scaled, as scaled.h says
 *
 * A tensor that is stored as bytes may end in fewer than 64 spare ones, which align the next. */
#ifndef MO_WEIGHTS_NOTES_H
#define MO_WEIGHTS_NOTES_H

#include "contents.h"

#define MO_VERSION_NOTE MO_NOTE_PREFIX "version"
#define MO_DESC_NOTE MO_NOTE_PREFIX "desc."
#define MO_VALUE_NOTE MO_NOTE_PREFIX "value."
#define MO_UNKNOWN_NOTE MO_NOTE_PREFIX "unknown."
#define MO_SCALED_NOTE MO_NOTE_PREFIX "scaled."
#define MO_PLAIN_VERSION "1"
#define MO_SCALED_VERSION "2"

enum { MO_PACKED_ALIGNMENT = 64 };

/* Returns the rest of `key`, or NULL if `key` does not start with `prefix`. */
const char *mo_after_prefix(const char *key, const char *prefix);

/* Applies the notes to the tensors and metadata. Call it after all the files are read. */
mo_status_t mo_apply_notes(mo_weights_t *weights);

#endif
