/* Adopts a dirty buffer, runs a blocked kernel on it, swaps the handle and shows who owns what. */
#include <memobj/memobj.h>

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { CHANNELS = 3, PIXELS = 2, BLOCK = 8 };

static void show(const char *title, const float *values) {
    printf("%s\n", title);
    for (int i = 0; i < PIXELS * BLOCK; i++)
        printf("%5g%s", values[i], i % BLOCK == BLOCK - 1 ? "\n" : "");
}

static void show_owner(const memory_t *memory) {
    printf("  %s: %s%s\n", mo_memory_get_label(memory),
           mo_ownership_name(mo_memory_ownership(memory)),
           mo_memory_is_shared(memory) ? ", shared" : "");
}

/* The kernel adds whole blocks with no tail loop, which is right only because the padding is zero.
 */
static float sum_channels(const float *pixel) {
    float sum = 0;
    for (int lane = 0; lane < BLOCK; lane++)
        sum += pixel[lane];
    return sum;
}

static void free_and_tell(void *handle, void *context) {
    (void)context;
    puts("  the release callback frees the adopted buffer");
    free(handle);
}

static mo_status_t run(void) {
    const size_t size = sizeof(float[PIXELS][BLOCK]);
    float *dirty = malloc(size);
    if (!dirty)
        return mo_backend_fail(MO_OUT_OF_MEMORY, "there is no memory for the pixels");
    for (int i = 0; i < PIXELS * BLOCK; i++)
        dirty[i] = i % BLOCK < CHANNELS ? (float)(i + 1) : NAN;
    show("Two pixels of 3 channels, in blocks of 8, as the user has them:", dirty);

    memory_t *image = NULL, *view = NULL;
    const mo_buffer_t buffer = {dirty, size, free_and_tell, NULL};
    MO_RETURN_ON_ERROR(mo_memory_wrap_from_text(
        &image, "f32:nChw8c", 4, (int64_t[]){1, CHANNELS, 1, PIXELS}, NULL, &buffer, 0));
    MO_RETURN_ON_ERROR(mo_memory_set_label(image, "image"));
    const float *pixels = mo_memory_get_data_handle(image);
    show("Adopted, and so padded:", pixels);
    printf("Channel sums: %g and %g\n", sum_channels(pixels), sum_channels(pixels + BLOCK));

    puts("\nTake a view of the second pixel:");
    MO_RETURN_ON_ERROR(
        mo_memory_slice(&view, image, (int64_t[]){0, 0, 0, 1}, (int64_t[]){1, CHANNELS, 1, 1}));
    MO_RETURN_ON_ERROR(mo_memory_set_label(view, "view"));
    show_owner(image);
    show_owner(view);

    puts("Swap the image's handle for an array on the stack:");
    float next_frame[PIXELS * BLOCK] = {0};
    MO_RETURN_ON_ERROR(mo_memory_set_data_handle(
        image, &(mo_buffer_t){next_frame, sizeof next_frame, NULL, NULL}, 0));
    show_owner(image);
    show_owner(view);
    printf("  the view still sums to %g\n", sum_channels(mo_memory_get_data_handle(view)));

    puts("Release the view:");
    mo_memory_release(view);
    mo_memory_release(image);
    return MO_OK;
}

int main(void) {
    if (run() == MO_OK)
        return EXIT_SUCCESS;
    fprintf(stderr, "%s\n", mo_last_error());
    return EXIT_FAILURE;
}
