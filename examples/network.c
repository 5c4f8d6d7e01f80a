/* The buffers of a small residual network, as a runtime would make and drop them. Run it under
 * MEMOBJ_TRACE=FILE, and `memobj trace FILE` shows them. */
#include <memobj/memobj.h>

#include <stdio.h>
#include <stdlib.h>

/* Makes a layer's result, and then drops the input that nothing else needs, which may be NULL. A
 * primitive would compute the result here, and then ask whether it has left the padding right. */
static mo_status_t layer(memory_t **result, const char *label, const char *text, memory_t *spent) {
    MO_RETURN_ON_ERROR(mo_memory_create_from_text(result, text, 0, NULL, NULL, MO_ZERO_DATA));
    MO_RETURN_ON_ERROR(mo_memory_set_label(*result, label));
    MO_RETURN_ON_ERROR(mo_memory_check(*result, NULL));
    mo_memory_release(spent);
    return MO_OK;
}

static mo_status_t infer(memory_t *image) {
    const char *const large = "f32:1x24x112x112:nChw16c", *const small = "f32:1x48x56x56:nChw16c";
    memory_t *stem = NULL, *inner = NULL, *branch = NULL, *shortcut = NULL, *pooled = NULL,
             *logits = NULL;
    MO_RETURN_ON_ERROR(layer(&stem, "stem", large, image));
    MO_RETURN_ON_ERROR(layer(&inner, "block1.conv1", large, NULL));
    MO_RETURN_ON_ERROR(layer(&branch, "block1.conv2", large, inner));
    MO_RETURN_ON_ERROR(layer(&shortcut, "block2.shortcut", small, stem));
    MO_RETURN_ON_ERROR(layer(&inner, "block2.conv1", small, branch));
    MO_RETURN_ON_ERROR(layer(&branch, "block2.conv2", small, inner));
    mo_memory_release(shortcut);
    MO_RETURN_ON_ERROR(layer(&pooled, "pool", "f32:1x48", branch));
    MO_RETURN_ON_ERROR(layer(&logits, "logits", "f32:1x1000", pooled));
    mo_memory_release(logits);
    return MO_OK;
}

static void free_weights(void *handle, void *context) {
    (void)context;
    free(handle);
}

static mo_status_t run(void) {
    enum { WEIGHT_BYTES = 1 << 20 };
    static float pixels[3 * 224 * 224];
    const mo_buffer_t adopted = {malloc(WEIGHT_BYTES), WEIGHT_BYTES, free_weights, NULL},
                      borrowed = {pixels, sizeof pixels, NULL, NULL};
    memory_t *weights = NULL, *image = NULL;
    MO_RETURN_ON_ERROR(
        mo_memory_wrap_from_text(&weights, "s8:1048576", 0, NULL, NULL, &adopted, 0));
    MO_RETURN_ON_ERROR(mo_memory_set_label(weights, "weights"));
    MO_RETURN_ON_ERROR(
        mo_memory_wrap_from_text(&image, "f32:1x3x224x224", 0, NULL, NULL, &borrowed, 0));
    MO_RETURN_ON_ERROR(mo_memory_set_label(image, "image"));
    MO_RETURN_ON_ERROR(infer(image));
    mo_memory_release(weights);
    printf("at most %zu bytes were allocated at once\n", mo_device_peak_bytes(NULL));
    return MO_OK;
}

int main(void) {
    if (run() == MO_OK)
        return EXIT_SUCCESS;
    fprintf(stderr, "%s\n", mo_last_error());
    return EXIT_FAILURE;
}
