/* Any text is refused with a cause, or prints to text that gives an equal descriptor. A small one
 * is also padded and reordered, for the sanitizers to watch. */
#include <memobj/memobj.h>

#include <stdlib.h>
#include <string.h>

#define HOLDS(condition) ((condition) ? (void)0 : abort())

static void use(const mo_desc_t *desc) {
    mo_desc_t *plain = NULL;
    mo_memory_t *memory = NULL, *copy = NULL;
    HOLDS(mo_memory_create(&memory, desc, NULL, MO_ZERO_DATA) == MO_OK);
    HOLDS(mo_memory_verify_padding(memory, NULL) == MO_OK);
    if (mo_desc_create(&plain, mo_desc_dtype(desc), mo_desc_rank(desc), mo_desc_dims(desc), NULL) ==
        MO_OK) {
        HOLDS(mo_memory_create(&copy, plain, NULL, 0) == MO_OK);
        HOLDS(mo_reorder(copy, memory, NULL, NULL) == MO_OK);
        const mo_status_t status = mo_reorder(memory, copy, NULL, NULL);
        HOLDS(status == MO_OK || status == MO_NOT_WRITABLE);
        HOLDS(mo_memory_verify_padding(memory, NULL) == MO_OK);
    }
    mo_memory_release(copy);
    mo_memory_release(memory);
    mo_desc_release(plain);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    char *text = memcpy(calloc(size + 1, 1), data, size), printed[MO_DESC_TEXT_SIZE];
    mo_desc_t *desc = NULL, *again = NULL;
    if (mo_desc_parse(&desc, text) == MO_OK) {
        HOLDS(mo_desc_format(desc, printed, sizeof printed) < sizeof printed);
        HOLDS(mo_desc_parse(&again, printed) == MO_OK && mo_desc_equal(desc, again));
        HOLDS(mo_desc_hash(desc) == mo_desc_hash(again) &&
              mo_desc_size(desc) == mo_desc_size(again));
        if (mo_desc_size(desc) < 20000 && mo_desc_element_count(desc) < 20000)
            use(desc);
    } else {
        HOLDS(!desc && *mo_last_error());
    }
    mo_desc_release(desc);
    mo_desc_release(again);
    free(text);
    return 0;
}
