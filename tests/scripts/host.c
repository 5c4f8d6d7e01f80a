/* Prints a half in its locale and a descriptor, and checks results that fast math would get wrong.
 * It compares bits, since it may be built so itself. */
#include <memobj/memobj.h>

#include <locale.h>
#include <stdio.h>

enum { REPEATS = 40 };

static int converts(uint32_t value, float scale, mo_dtype_t dtype, uint8_t expected) {
    uint32_t values[REPEATS];
    uint8_t codes[REPEATS];
    for (int i = 0; i < REPEATS; i++)
        values[i] = value;
    const mo_reorder_options_t options = {sizeof options, MO_QUANTIZE, .scale_count = 1,
                                          .scales = &scale};
    mo_desc_t *from = NULL, *to = NULL;
    memory_t *src = NULL, *dst = NULL;
    int right =
        !mo_desc_create(&from, MO_F32, 1, (int64_t[]){REPEATS}, NULL) &&
        !mo_desc_create(&to, dtype, 1, (int64_t[]){REPEATS}, NULL) &&
        !mo_memory_wrap(&src, from, NULL, &(mo_buffer_t){.handle = values, sizeof values}, 0) &&
        !mo_memory_wrap(&dst, to, NULL, &(mo_buffer_t){.handle = codes, sizeof codes}, 0) &&
        !mo_reorder(dst, src, &options, NULL);
    for (int i = 0; right && i < REPEATS; i++)
        right = codes[i] == expected;
    if (!right)
        printf("%#x to %s is wrong\n", (unsigned)value, mo_dtype_name(dtype));
    mo_memory_release(src);
    mo_memory_release(dst);
    mo_desc_release(from);
    mo_desc_release(to);
    return right;
}

int main(void) {
    mo_desc_t *desc = NULL;
    char text[MO_DESC_TEXT_SIZE];
    if (!setlocale(LC_ALL, "") || mo_desc_parse(&desc, "f32:1:pad=1+0:fill=0.25"))
        return 1;
    mo_desc_format(desc, text, sizeof text);
    mo_desc_release(desc);
    printf("%g %s\n", 0.5, text);
    const uint32_t three_and_a_half = 0x40600000, ten_and_a_half = 0x41280000, nan = 0x7FC00000,
                   infinity = 0x7F800000;
    return !(converts(three_and_a_half, 1, MO_S8, 4) && converts(ten_and_a_half, 3, MO_S8, 4) &&
             converts(ten_and_a_half, 7, MO_S8, 2) && converts(nan, 1, MO_S8, 0) &&
             converts(infinity, 1, MO_U8, 255) && converts(nan, 1, MO_F8_E4M3, 0x7F) &&
             converts(three_and_a_half, 1, MO_F8_E5M2, 0x43));
}
