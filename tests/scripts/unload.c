/* Loads the library that its argument names, uses a workspace on a thread, unloads the library, and
 * only then ends the thread. */
#define _GNU_SOURCE 1
#include <memobj/workspace.h>

#include <dlfcn.h>
#include <pthread.h>

static void *use_and_unload(void *path) {
    void *library = dlopen(path, RTLD_NOW);
    if (!library)
        return path;
    mo_status_t (*acquire)(mo_buffer_t *, mo_device_t *, size_t) =
        dlsym(library, "mo_workspace_acquire");
    mo_buffer_t buffer;
    if (acquire(&buffer, NULL, 4096) != MO_OK)
        return path;
    buffer.release(buffer.handle, buffer.context);
    dlclose(library);
    return NULL;
}

int main(int argc, char **argv) {
    pthread_t thread;
    void *failure = NULL;
    return argc != 2 || pthread_create(&thread, NULL, use_and_unload, argv[1]) ||
           pthread_join(thread, &failure) || failure;
}
