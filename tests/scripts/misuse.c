/* Makes the mistake that its argument names, for a checker or for tracking to catch. */
#include <memobj/memobj.h>

#include <stdlib.h>
#include <string.h>

static mo_memory_t *kept;

static void release_kept(void) {
    mo_memory_release(kept);
}

int main(int argc, char **argv) {
    mo_desc_t *desc = NULL;
    if (argc != 3 || mo_desc_parse(&desc, argv[2]) != MO_OK)
        return 2;
    const char *mistake = argv[1];
    if (strcmp(mistake, "none") == 0)
        atexit(release_kept);
    if (mo_memory_create(&kept, desc, NULL, 0) != MO_OK) /* the leak's line */
        return 2;
    mo_desc_release(desc);
    volatile char *bytes = mo_memory_get_data_handle(kept);
    bytes[mo_memory_capacity(kept) - 1] = 1;
    if (strcmp(mistake, "overrun") == 0) {
        bytes[mo_memory_capacity(kept)] = 1;
        release_kept();
    } else if (strcmp(mistake, "leak") == 0) {
        mo_memory_set_label(mo_memory_retain(kept), "conv1\nweights");
    }
    return 0;
}
