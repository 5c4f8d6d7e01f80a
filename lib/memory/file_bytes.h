/* An object's bytes in a file, which other mappings may reach at other addresses. */
#ifndef MO_MEMORY_FILE_BYTES_H
#define MO_MEMORY_FILE_BYTES_H

#include "base/os.h"
#include "memory/object.h"

typedef struct {
    mo_file_id_t file;
    uint64_t offset; /* of the mapping's first byte */
    size_t size;
    bool is_private; /* writes do not reach the file */
} mo_file_bytes_t;

/* The `release` of a mapped file, whose context is a mo_file_bytes_t from malloc. */
void mo_file_bytes_unmap(void *handle, void *bytes);

/* Those of the object alone. False if it is not known to lie in a file. */
bool mo_file_bytes_of(const mo_memory_t *memory, mo_file_bytes_t *bytes);

#endif
