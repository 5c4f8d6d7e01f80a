/* memobj layout: a descriptor's figures, and a picture of its buffer. */
#include "common/commands.h"
#include "picture.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

const char layout_help[] =
    "Usage: memobj layout TYPE:DIMS[:LAYOUT][:KEY=VALUE]...\n\n"
    "Prints the size, strides, blocks and padding share, and draws the buffer in memory order.\n\n"
    "  memobj layout f32:1x17x2x2:nChw16c\n"
    "  memobj layout f32:2x3:strides=10,1\n"
    "  memobj layout u8:1x1x4x4:nchw:pad=0+0,0+0,1+1,1+1:fill=128\n";

static void print_picture(const mo_desc_t *desc) {
    picture_t picture;
    draw_picture(&picture, desc);
    printf("\n%c data  %c halo  %c block tail  %c gap, by element offset:", DATA, HALO, TAIL, GAP);
    for (int64_t at = 0; at < picture.shown; at++) {
        if (at % picture.columns == 0)
            printf("\n%6" PRId64 "  ", at);
        else if (at % picture.columns % picture.group == 0)
            putchar(' ');
        putchar(picture.cells[at]);
    }
    putchar('\n');
    if (picture.shown < picture.positions)
        printf("        and %" PRId64 " more positions\n", picture.positions - picture.shown);
}

static void print_list(const char *name, const int64_t *values, int count) {
    printf("%-13s%s", name, count ? "" : "none");
    for (int i = 0; i < count; i++)
        printf("%s%" PRId64, i ? ", " : "", values[i]);
    putchar('\n');
}

int layout_command(int argc, char **argv) {
    mo_desc_t *desc = NULL;
    if (argc != 1)
        return complain(EXIT_USAGE, "layout takes one descriptor, such as f32:1x17x2x2:nChw16c");
    if (mo_desc_parse(&desc, argv[0]) != MO_OK)
        return complain(EXIT_FAILURE, "%s", mo_last_error());
    char text[MO_DESC_TEXT_SIZE];
    mo_desc_format(desc, text, sizeof text);
    size_t size = mo_desc_size(desc), padding = mo_desc_padding_size(desc);
    printf("descriptor   %s\nsize         %zu bytes\n", text, size);
    print_list("dims", mo_desc_dims(desc), mo_desc_rank(desc));
    print_list("padded dims", mo_desc_padded_dims(desc), mo_desc_rank(desc));
    print_list("strides", mo_desc_strides(desc), mo_desc_rank(desc));
    printf("blocks       %s", mo_desc_block_count(desc) ? "" : "none");
    for (int b = 0; b < mo_desc_block_count(desc); b++)
        printf("%s%" PRId64 " of dim %d", b ? ", " : "", mo_desc_blocks(desc)[b].size,
               mo_desc_blocks(desc)[b].dim);
    printf("\npadding      %zu bytes (%.1f%%)\n", padding,
           size ? 100.0 * (double)padding / (double)size : 0.0);
    if (size)
        print_picture(desc);
    mo_desc_release(desc);
    return EXIT_SUCCESS;
}
