#include "base/quote.h"

/* Returns the length in bytes of the character at `at`, or 0 if the bytes are not UTF-8. */
static int decode(const unsigned char *at, uint32_t *code) {
    static const uint32_t least[] = {0, 0, 0x80, 0x800, 0x10000};
    const int size = *at < 0x80 ? 1 : *at < 0xC0 ? 0 : *at < 0xE0 ? 2 : *at < 0xF0 ? 3 : 4;
    *code = size == 1 ? *at : *at & (0xFFU >> size);
    for (int i = 1; i < size; i++) {
        if ((at[i] & 0xC0) != 0x80)
            return 0;
        *code = *code << 6 | (at[i] & 0x3FU);
    }
    return *code >= least[size] && *code <= 0x10FFFF && *code >> 11 != 0xD800 >> 11 ? size : 0;
}

/* The characters of the last two ranges would break or reorder a line. */
static bool is_plain(uint32_t code) {
    return code >= ' ' && code != '"' && code != '\\' && !(code >= 0x7F && code < 0xA0) &&
           !(code >= 0x2028 && code <= 0x202E) && !(code >= 0x2066 && code <= 0x2069);
}

void mo_text_add_quoted(mo_text_t *text, const char *words, size_t limit, mo_quoting_t quoting) {
    const unsigned char *bytes = (const unsigned char *)words;
    size_t written = 0, at = 0;
    mo_text_add(text, "\"");
    while (bytes[at] && at < limit) {
        uint32_t code = 0;
        const size_t size = (size_t)decode(bytes + at, &code);
        if (size && is_plain(code)) {
            at += size;
            continue;
        }
        if (quoting == MO_QUOTE_FOR_JSON)
            mo_text_add(text, "%.*s\\u%04x", (int)(at - written), words + written,
                        size ? (unsigned)code : 0xFFFDU);
        else
            mo_text_add(text, "%.*s\\x%02x", (int)(at - written), words + written, bytes[at]);
        written = at += size && quoting == MO_QUOTE_FOR_JSON ? size : 1;
    }
    mo_text_add(text, "%.*s\"", (int)(at - written), words + written);
}
