/* Any bytes are refused with a cause, or give tensors that lie within them, and that are the same
 * once they are saved and opened again. The readers run on the heap, where a read past the end
 * shows. */
#include "notes.h"
#include "readers.h"

#include <memobj/memobj.h>

#include <stdlib.h>
#include <string.h>

#define HOLDS(condition) ((condition) ? (void)0 : abort())

static mo_status_t read_bytes(mo_weights_t *weights, const uint8_t *bytes, size_t size) {
    mo_desc_t *desc = NULL;
    mo_memory_t *file = NULL;
    mo_table_t shards = {0};
    bool is_index = false;
    HOLDS(mo_desc_create(&desc, MO_U8, 1, (int64_t[]){(int64_t)size}, NULL) == MO_OK);
    HOLDS(mo_memory_wrap(&file, desc, NULL, &(mo_buffer_t){(void *)bytes, size, NULL, NULL},
                         MO_READ_ONLY | MO_UNALIGNED) == MO_OK);
    mo_source_t source;
    HOLDS(mo_add_file(&source, weights, "input", file) == MO_OK);
    mo_desc_release(desc);
    TRY(mo_recognize(&source, &weights->format, &is_index));
    const mo_status_t status = is_index ? mo_read_index(&source, &shards)
                               : weights->format == MO_FORMAT_GGUF
                                   ? mo_read_gguf(&source, &(mo_split_t){0})
                               : weights->format == MO_FORMAT_NPY ? mo_read_npy(&source)
                                                                  : mo_read_safetensors(&source);
    mo_table_free(&shards);
    return status == MO_OK ? mo_apply_notes(weights) : status;
}

static mo_status_t copy_tensors(mo_weights_writer_t *writer, const mo_weights_t *weights) {
    for (size_t i = 0; i < mo_weights_count(weights); i++)
        TRY(mo_weights_writer_declare_like(writer, weights, mo_weights_name(weights, i)));
    for (size_t i = 0; i < mo_weights_count(weights); i++) {
        const char *name = mo_weights_name(weights, i);
        mo_memory_t *tensor = NULL;
        TRY((mo_weights_find(weights, name)->dtype ? mo_weights_get
                                                   : mo_weights_get_bytes)(&tensor, weights, name));
        const mo_status_t status = mo_weights_writer_put(writer, name, tensor);
        mo_memory_release(tensor);
        TRY(status);
    }
    return mo_weights_writer_commit(writer);
}

static void save_and_open(const mo_weights_t *weights, mo_weights_format_t format) {
    const mo_metadata_t *first = mo_weights_metadata(weights, 0);
    const mo_weights_options_t options = {sizeof options, MO_SAVE_NO_SYNC, format, first != NULL,
                                          .metadata = &first};
    mo_weights_writer_t *writer = NULL;
    mo_weights_t *again = NULL;
    if (mo_weights_writer_create(&writer, "saved", &options) == MO_OK &&
        copy_tensors(writer, weights) == MO_OK) {
        HOLDS(mo_weights_open(&again, "saved", 0) == MO_OK &&
              mo_weights_count(again) == mo_weights_count(weights));
        for (size_t i = 0; i < mo_weights_count(weights); i++) {
            const mo_weights_entry_t *a = mo_weights_find(weights, mo_weights_name(weights, i)),
                                     *b = mo_weights_find(again, mo_weights_name(again, i));
            HOLDS(a->dtype == b->dtype && a->rank == b->rank &&
                  !memcmp(a->dims, b->dims, (size_t)a->rank * sizeof *a->dims));
        }
    }
    mo_weights_release(again);
    mo_weights_writer_release(writer);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    mo_weights_t *weights = calloc(1, sizeof *weights);
    HOLDS(weights);
    const bool opens = read_bytes(weights, data, size) == MO_OK;
    HOLDS(opens || *mo_last_error());
    for (size_t i = 0; opens && i < mo_weights_count(weights); i++) {
        mo_memory_t *bytes = NULL;
        HOLDS(mo_weights_get_bytes(&bytes, weights, mo_weights_name(weights, i)) == MO_OK);
        mo_memory_release(bytes);
    }
    if (opens)
        save_and_open(weights, (mo_weights_format_t)(MO_FORMAT_SAFETENSORS + size % 3));
    mo_weights_release(weights);
    return 0;
}
