/* Layout names: the letter grammar, and domain names that map onto it. */
#include "base/error.h"
#include "base/text.h"
#include "layout/desc.h"

#include <string.h>

static bool is_letter(char c) {
    return mo_to_lower(c) >= 'a' && mo_to_lower(c) <= 'z';
}

/* Writes the name's letters in the order of the dims they stand for. */
static bool find_dim_letters(const char *layout, int rank, char letters[MO_MAX_RANK + 1]) {
    static const char *const alphabets[] = {"abcdefghijkl", "tncdhw", "goidhw", "ldnc", "ldigo"};
    char used[MO_MAX_RANK + 1] = {0};
    for (int i = 0; i < rank; i++)
        used[i] = mo_to_lower(layout[i]);
    for (size_t a = 0; a < MO_COUNT(alphabets); a++) {
        /* Plain letters may not skip one; domain names take whichever they need. */
        size_t length = a == 0 ? (size_t)rank : strlen(alphabets[a]);
        int count = 0;
        for (size_t i = 0; i < length; i++)
            if (strchr(used, alphabets[a][i]))
                letters[count++] = alphabets[a][i];
        letters[count] = '\0';
        if (count == rank)
            return true;
    }
    return false;
}

/* Reads the inner blocks, and notes which dims have any. */
static mo_status_t read_blocks(mo_shape_t *shape, const char *layout, const char *letters,
                               bool *blocked) {
    for (const char *cursor = layout + shape->rank; *cursor; cursor++) {
        const char *start = cursor;
        uint64_t size = 0;
        if (!mo_text_read_digits(&cursor, &size) || size > INT64_MAX)
            return MO_FAIL(MO_OVERFLOW, "layout \"%s\" has a block past 2^63", layout);
        const char *letter = *cursor ? strchr(letters, *cursor) : NULL;
        if (size == 0 || !letter)
            return MO_INVALID("layout \"%s\": expected a block size and one of the letters \"%s\" "
                              "at \"%s\"",
                              layout, letters, start);
        int dim = (int)(letter - letters);
        blocked[dim] = true;
        if (size == 1)
            continue;
        if (shape->block_count == MO_MAX_BLOCKS)
            return MO_INVALID("layout \"%s\" has more than %d blocks", layout, MO_MAX_BLOCKS);
        shape->blocks[shape->block_count++] = (mo_block_t){dim, (int64_t)size};
    }
    return MO_OK;
}

mo_status_t mo_shape_set_layout(mo_shape_t *shape, const char *layout) {
    size_t named = 0;
    while (is_letter(layout[named]))
        named++;
    if (named != (size_t)shape->rank)
        return MO_INVALID("layout \"%s\" names %zu dims, and the tensor has %d", layout, named,
                          shape->rank);
    char letters[MO_MAX_RANK + 1];
    if (!find_dim_letters(layout, shape->rank, letters))
        return MO_INVALID("layout \"%s\" must use each of a to %c once, or letters from one of "
                          "tncdhw, goidhw, ldnc and ldigo",
                          layout, 'a' + shape->rank - 1);
    bool blocked[MO_MAX_RANK] = {false};
    MO_TRY(read_blocks(shape, layout, letters, blocked));
    for (int i = 0; i < shape->rank; i++) {
        char letter = mo_to_lower(layout[i]);
        int dim = shape->order[i] = (int)(strchr(letters, letter) - letters);
        if (blocked[dim] && letter == layout[i])
            return MO_INVALID("layout \"%s\" has a block of %c, which must then be a capital",
                              layout, letter);
        if (!blocked[dim] && letter != layout[i])
            return MO_INVALID("layout \"%s\" has no block for the capital %c; a dim without one "
                              "is in lower case",
                              layout, layout[i]);
    }
    return MO_OK;
}
