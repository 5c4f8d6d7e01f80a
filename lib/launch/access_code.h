/* Loading and storing elements in a device's memory, alone or in vectors. See base/portable.h. */
/* clang-format off */
MO_PORTABLE(
typedef struct __attribute__((aligned(8))) { uint32_t words[2]; } two_words_t;
typedef struct __attribute__((aligned(16))) { uint32_t words[4]; } four_words_t;

MO_FUNCTION uint64_t join_words(const uint32_t *words) {
    return words[0] | (uint64_t)words[1] << 32;
}

MO_FUNCTION uint64_t load_code(MO_GLOBAL const uint8_t *base, int bits, int64_t at) {
    if (bits == 4)
        return *MO_NOTE_GLOBAL(base + (at >> 1)) >> (at & 1) * 4 & 15;
    if (bits == 8)
        return *MO_NOTE_GLOBAL(base + at);
    if (bits == 16)
        return *MO_NOTE_GLOBAL((MO_GLOBAL const uint16_t *)base + at);
    return bits == 32 ? *MO_NOTE_GLOBAL((MO_GLOBAL const uint32_t *)base + at)
                      : *MO_NOTE_GLOBAL((MO_GLOBAL const uint64_t *)base + at);
}

/* It takes whole bytes. */
MO_FUNCTION void store_code(MO_GLOBAL uint8_t *base, int bits, int64_t at, uint64_t code) {
    if (bits == 8)
        *MO_NOTE_GLOBAL(base + at) = (uint8_t)code;
    else if (bits == 16)
        *MO_NOTE_GLOBAL((MO_GLOBAL uint16_t *)base + at) = (uint16_t)code;
    else if (bits == 32)
        *MO_NOTE_GLOBAL((MO_GLOBAL uint32_t *)base + at) = (uint32_t)code;
    else
        *MO_NOTE_GLOBAL((MO_GLOBAL uint64_t *)base + at) = code;
}

/* A u64 past the range of s64 comes out negative. */
MO_FUNCTION int64_t load_integer(MO_GLOBAL const uint8_t *base, mo_launch_integer_t type,
                                 int64_t at) {
    const int spare = type.is_signed ? 64 - type.bits : 0;
    return (int64_t)(load_code(base, type.bits, at) << spare) >> spare;
}

/* Some elements in registers. An array can stay there only if every index into it is constant. */
typedef struct { uint32_t words[8]; } vector_t;

MO_FUNCTION uint64_t code_in(const vector_t *vector, uint32_t bits, uint32_t index) {
    const uint32_t *word = vector->words + index * bits / 32;
    return bits == 64 ? join_words(word) : *word >> index * bits % 32 & ~0U >> (32 - bits);
}

MO_FUNCTION void add_code(vector_t *vector, uint32_t bits, uint32_t index, uint64_t code) {
    uint32_t *word = vector->words + index * bits / 32;
    word[0] |= (uint32_t)code << index * bits % 32;
    if (bits == 64)
        word[1] = (uint32_t)(code >> 32);
}

MO_FUNCTION int64_t byte_of(int bits, int64_t at) {
    return bits == 4 ? at >> 1 : at * (bits / 8);
}

/* `count` elements take up to 32 bytes, and are aligned to their size or to 16. */
MO_FUNCTION void load_vector(vector_t *vector, MO_GLOBAL const uint8_t *base, int bits, int64_t at,
                             int count) {
    MO_GLOBAL const uint8_t *start = base + byte_of(bits, at);
    if (count * bits <= 32) {
        vector->words[0] =
            (uint32_t)(count == 1 ? load_code(base, bits, at) : load_code(start, count * bits, 0));
    } else if (count * bits == 64) {
        const two_words_t two = *MO_NOTE_GLOBAL((MO_GLOBAL const two_words_t *)start);
        vector->words[0] = two.words[0];
        vector->words[1] = two.words[1];
    } else {
        MO_UNROLL
        for (int part = 0; part < 2 && part < count * bits / 128; part++) {
            const four_words_t four = *MO_NOTE_GLOBAL((MO_GLOBAL const four_words_t *)start + part);
            MO_UNROLL
            for (int i = 0; i < 4; i++)
                vector->words[4 * part + i] = four.words[i];
        }
    }
}

)
