/* Quantises weights into a kernel's own packing, saves them as they lie, and maps them again. */
#include <memobj/memobj.h>
#include <memobj/weights.h>

#include <stdio.h>
#include <stdlib.h>

enum { ROWS = 64, COLUMNS = 128 };

static mo_status_t save(const char *path, const memory_t *values) {
    memory_t *parts[2];
    MO_RETURN_ON_ERROR(
        mo_memory_create_from_text(&parts[0], "s4:64x128:BA16a64b2a", 0, NULL, NULL, 0));
    MO_RETURN_ON_ERROR(mo_memory_create_from_text(&parts[1], "f16:64x4", 0, NULL, NULL, 0));
    const mo_quant_t quant = {sizeof quant, .rule = MO_SCALES_ABSMAX, (int64_t[]){1, 32}, parts[1]};
    MO_RETURN_ON_ERROR(mo_quantize(parts[0], values, &quant, NULL));
    MO_RETURN_ON_ERROR(mo_weights_save(path, 2, (const char *[]){"weight", "scales"}, parts, NULL));
    mo_memory_release(parts[0]);
    mo_memory_release(parts[1]);
    return MO_OK;
}

static mo_status_t load(const char *path, memory_t *parts[2]) {
    mo_weights_t *weights = NULL;
    MO_RETURN_ON_ERROR(mo_weights_open(&weights, path, 0));
    for (size_t i = 0; i < 2; i++) {
        char text[MO_DESC_TEXT_SIZE];
        MO_RETURN_ON_ERROR(mo_weights_get(&parts[i], weights, mo_weights_name(weights, i)));
        mo_desc_format(mo_memory_desc(parts[i]), text, sizeof text);
        printf("  %s: %s, mapped, %s\n", mo_weights_name(weights, i), text,
               mo_memory_alignment(parts[i]) >= 64 ? "64-byte aligned" : "not aligned");
    }
    mo_weights_release(weights); /* The tensors keep the mapping. */
    return MO_OK;
}

static mo_status_t run(const char *path) {
    const int64_t dims[] = {ROWS, COLUMNS};
    memory_t *values = NULL, *restored = NULL, *parts[2];
    MO_RETURN_ON_ERROR(mo_memory_create_from_text(&values, "f32", 2, dims, NULL, 0));
    MO_RETURN_ON_ERROR(mo_memory_create_from_text(&restored, "f32", 2, dims, NULL, 0));
    float *numbers = mo_memory_get_data_handle(values);
    for (int i = 0; i < ROWS * COLUMNS; i++)
        numbers[i] = (float)(i * 37 % 101 - 50) / 50;
    printf("Quantise %dx%d weights to 4 bits, save them prepacked in %s, and open that:\n", ROWS,
           COLUMNS, path);
    MO_RETURN_ON_ERROR(save(path, values));
    MO_RETURN_ON_ERROR(load(path, parts));

    const mo_quant_t quant = {sizeof quant, .group = (int64_t[]){1, 32}, parts[1]};
    mo_comparison_t result = {.struct_size = sizeof result};
    MO_RETURN_ON_ERROR(mo_dequantize(restored, parts[0], &quant, NULL));
    MO_RETURN_ON_ERROR(mo_memory_compare(restored, values, 0, 0, &result, NULL));
    printf("  dequantised, they are off by at most %.3f\n", result.worst_error);

    memory_t *all[] = {values, restored, parts[0], parts[1]};
    for (int i = 0; i < 4; i++)
        mo_memory_release(all[i]);
    return MO_OK;
}

int main(int argc, char **argv) {
    if (run(argc > 1 ? argv[1] : "prepacked.gguf") == MO_OK)
        return EXIT_SUCCESS;
    fprintf(stderr, "%s\n", mo_last_error());
    return EXIT_FAILURE;
}
