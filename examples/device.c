/* The same program on any device: `device cpu`, `device opencl:0`, `device cuda:0`. */
#include <memobj/memobj.h>

#include <stdio.h>
#include <stdlib.h>

static mo_status_t run(const char *device_name) {
    unsigned char pixels[2][3] = {{10, 20, 30}, {40, 50, 60}};
    mo_device_t *device = NULL;
    mo_stream_t *stream = NULL;
    memory_t *image = NULL, *input = NULL, *mapped = NULL;
    MO_RETURN_ON_ERROR(mo_device_open(&device, device_name));
    MO_RETURN_ON_ERROR(mo_stream_create(&stream, device));

    /* Bytes on the host become blocked floats on the device, inside a halo of -1. */
    const mo_buffer_t buffer = {.handle = pixels, sizeof pixels};
    MO_RETURN_ON_ERROR(
        mo_memory_wrap_from_text(&image, "u8:1x3x1x2:nhwc", 0, NULL, NULL, &buffer, 0));
    MO_RETURN_ON_ERROR(mo_memory_create_from_text(
        &input, "f32:1x3x1x2:nChw4c:pad=0+0,0+0,0+0,1+1:fill=-1", 0, NULL, device, 0));
    MO_RETURN_ON_ERROR(mo_reorder(input, image, NULL, stream));

    MO_RETURN_ON_ERROR(mo_memory_map(&mapped, input, MO_READ_ONLY, stream));
    const float *values = mo_memory_get_data_handle(mapped);
    for (int i = 0; i < 16; i++)
        printf("%g%c", (double)values[i], i % 4 == 3 ? '\n' : ' ');
    MO_RETURN_ON_ERROR(mo_memory_unmap(mapped, stream));

    mo_device_release(device); /* They may be released in any order. */
    mo_stream_release(stream);
    mo_memory_release(input);
    mo_memory_release(image);
    return MO_OK;
}

int main(int argc, char **argv) {
    if (run(argc > 1 ? argv[1] : "cpu") == MO_OK)
        return EXIT_SUCCESS;
    fprintf(stderr, "%s\n", mo_last_error());
    return EXIT_FAILURE;
}
