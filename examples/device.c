/* The same program on any device: `device cpu`, `device opencl:0`, `device cuda:0`. */
#include <memobj/memobj.h>

#include <stdio.h>
#include <stdlib.h>

static void must(mo_status_t status) {
    if (status != MO_OK) {
        fprintf(stderr, "%s\n", mo_last_error());
        exit(EXIT_FAILURE);
    }
}

int main(int argc, char **argv) {
    unsigned char pixels[2][3] = {{10, 20, 30}, {40, 50, 60}};
    mo_device_t *device = NULL;
    mo_stream_t *stream = NULL;
    mo_desc_t *image_desc = NULL, *input_desc = NULL;
    memory_t *image = NULL, *input = NULL, *mapped = NULL;
    must(mo_device_open(&device, argc > 1 ? argv[1] : "cpu"));
    must(mo_stream_create(&stream, device));

    /* Bytes on the host become blocked floats on the device, inside a halo of -1. */
    must(mo_desc_parse(&image_desc, "u8:1x3x1x2:nhwc"));
    must(mo_desc_parse(&input_desc, "f32:1x3x1x2:nChw4c:pad=0+0,0+0,0+0,1+1:fill=-1"));
    must(mo_memory_wrap(&image, image_desc, NULL, &(mo_buffer_t){.handle = pixels, sizeof pixels},
                        0));
    must(mo_memory_create(&input, input_desc, device, 0));
    must(mo_reorder(input, image, NULL, stream));

    must(mo_memory_map(&mapped, input, MO_READ_ONLY, stream));
    const float *values = mo_memory_get_data_handle(mapped);
    for (int i = 0; i < 16; i++)
        printf("%g%c", (double)values[i], i % 4 == 3 ? '\n' : ' ');
    must(mo_memory_unmap(mapped, stream));

    mo_device_release(device); /* any order will do */
    mo_stream_release(stream);
    mo_memory_release(input);
    mo_memory_release(image);
    mo_desc_release(input_desc);
    mo_desc_release(image_desc);
    return EXIT_SUCCESS;
}
