/* Makes the mistake that its argument names, for a checker or for tracking to catch. */
#include <memobj/memobj.h>

#include <stdlib.h>
#include <string.h>

static mo_memory_t *kept;

static void release_kept(void) {
    mo_memory_release(kept);
}

/* Writes to a pool's block or to workspace: in bounds, past its capacity, or after its return. */
static int use_recycled(const char *mistake, const mo_desc_t *desc, bool pooled) {
    mo_pool_t *pool = NULL;
    mo_buffer_t buffer = {0};
    for (int use = 0; use < 2; use++) {
        mo_buffer_release(&buffer);
        if (pooled ? (!pool && mo_pool_create(&pool, NULL, SIZE_MAX)) ||
                         mo_pool_acquire(&kept, pool, desc, 0) || mo_memory_detach(kept, &buffer)
                   : mo_workspace_acquire(&buffer, NULL, mo_desc_size(desc)))
            return 2;
        release_kept();
    }
    volatile char *bytes = buffer.handle;
    bytes[buffer.capacity - (strstr(mistake, "overrun") ? 0 : 1)] = 1;
    mo_buffer_release(&buffer);
    if (strstr(mistake, "late"))
        bytes[0] = 1;
    mo_pool_release(pool);
    return 0;
}

/* Branches on a contiguous buffer that nothing has written. */
static int read_unwritten(unsigned flags) {
    mo_buffer_t buffer;
    if (mo_contiguous_create(&buffer, NULL, &(ptrdiff_t){3}, 1, NULL, flags) != MO_OK)
        return 2;
    if (*(volatile char *)buffer.handle == 1)
        mo_workspace_trim(0);
    mo_buffer_release(&buffer);
    return 0;
}

int main(int argc, char **argv) {
    if (argc == 2)
        return read_unwritten(strcmp(argv[1], "marked") == 0 ? MO_MARK_INITIALIZED : 0);
    mo_desc_t *desc = NULL;
    if (argc != 3 || mo_desc_parse(&desc, argv[2]) != MO_OK)
        return 2;
    const char *mistake = argv[1];
    if (strstr(mistake, "pool") || strstr(mistake, "workspace")) {
        int status = use_recycled(mistake, desc, strstr(mistake, "pool"));
        mo_desc_release(desc);
        return status;
    }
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
