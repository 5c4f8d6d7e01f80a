/* A .npy header, byte for byte as NumPy writes it. */
#include "outline.h"

#include <stdio.h>

enum { ALIGNMENT = 64, GROWTH_DIGITS = 21, BEFORE_TEXT = 10 };

mo_status_t mo_lay_out_npy(const mo_outline_t *outline, mo_bytes_t *header, uint64_t *data_size) {
    if (outline->tensors.count == 0)
        return INVALID("a .npy file needs one tensor");
    mo_stored_t *tensor = &mo_declared_at(outline, 0)->stored;
    const mo_weights_entry_t *entry = &tensor->entry;
    char text[2048];
    int length = sprintf(text, "{'descr': '%s', 'fortran_order': %s, 'shape': (", entry->type,
                         tensor->entry.is_fortran ? "True" : "False");
    for (int d = 0; d < entry->rank; d++)
        length += sprintf(text + length, "%s%" PRId64, d ? ", " : "", entry->dims[d]);
    length += sprintf(text + length, "%s), }", entry->rank == 1 ? "," : "");
    /* NumPy leaves room for the slowest dim to grow. */
    int spaces =
        entry->rank
            ? GROWTH_DIGITS - snprintf(NULL, 0, "%" PRId64,
                                       entry->dims[tensor->entry.is_fortran ? entry->rank - 1 : 0])
            : 0;
    spaces += ALIGNMENT - (BEFORE_TEXT + length + spaces + 1) % ALIGNMENT;
    length += sprintf(text + length, "%*s\n", spaces, "");
    mo_bytes_add(header, "\x93NUMPY\1\0", 8);
    mo_bytes_add_number(header, (uint64_t)length, 2);
    mo_bytes_add(header, text, (size_t)length);
    tensor->entry.offset = 0;
    *data_size = entry->size;
    return MO_OK;
}
