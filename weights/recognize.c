#include "readers.h"

#include <string.h>

#define HAS(source, at, text) has(source, at, text, sizeof(text) - 1)

static bool has(const mo_source_t *source, uint64_t at, const char *text, size_t length) {
    return source->size >= at + length && memcmp(source->bytes + at, text, length) == 0;
}

/* Returns the offset that follows any byte-order mark and white space. */
static uint64_t start_of_text(const mo_source_t *source) {
    enum { FARTHEST = 1 << 20 };
    uint64_t at = HAS(source, 0, "\xEF\xBB\xBF") ? 3 : 0;
    while (at < source->size && at < FARTHEST && source->bytes[at] &&
           strchr(" \t\r\n", source->bytes[at]))
        at++;
    return at;
}

static const char *name_stranger(const mo_source_t *source) {
    const uint64_t text = start_of_text(source);
    if (HAS(source, text, "version https://git-lfs"))
        return "a Git LFS pointer, not the file itself; run git lfs pull";
    if (HAS(source, text, "<"))
        return "an HTML or XML page, such as a server's error; download the file again";
    if (HAS(source, 0, "PK\3\4") || HAS(source, 0, "PK\5\6"))
        return "a zip archive, such as a PyTorch checkpoint or .npz; unpack or convert it with its "
               "own library";
    if (HAS(source, 0, "\x80") && source->size > 1 && source->bytes[1] >= 2 &&
        source->bytes[1] <= 5)
        return "a Python pickle, such as an old PyTorch checkpoint, which is never run here; "
               "convert it to safetensors";
    if (HAS(source, 0, "\xFF\xFE") || HAS(source, 0, "\xFE\xFF"))
        return "UTF-16 text; save an index as UTF-8";
    if (HAS(source, 0, "\x1F\x8B"))
        return "compressed with gzip; unpack it first";
    if (HAS(source, 0, "tjgg") || HAS(source, 0, "lmgg") || HAS(source, 0, "fmgg"))
        return "in ggml's old format, from before GGUF";
    if (HAS(source, 0, "\0\0\0\0") && !HAS(source, 4, "\0\0\0\0") && HAS(source, 8, "{"))
        return "a big-endian safetensors file, which the format does not allow";
    return NULL;
}

/* safetensors has no magic, but its header's length ends in zeros, as no text or magic does. */
mo_status_t mo_recognize(const mo_source_t *source, mo_weights_format_t *format, bool *is_index) {
    const bool has_length = HAS(source, 4, "\0\0\0\0");
    const char *stranger = has_length && HAS(source, 8, "{") ? NULL : name_stranger(source);
    *format = HAS(source, 0, "GGUF")        ? MO_FORMAT_GGUF
              : HAS(source, 0, "\x93NUMPY") ? MO_FORMAT_NPY
                                            : MO_FORMAT_SAFETENSORS;
    *is_index = false;
    if (*format != MO_FORMAT_SAFETENSORS)
        return MO_OK;
    if (stranger && !(has_length && source->size == 8))
        return FAIL(MO_UNSUPPORTED, "it is %s", stranger);
    const bool has_nul =
        source->size && memchr(source->bytes, 0, source->size < 8 ? (size_t)source->size : 8);
    *is_index = !has_nul && HAS(source, start_of_text(source), "{") && source->size > 1;
    if (*is_index || has_length || (has_nul && HAS(source, 8, "{")))
        return MO_OK;
    if (source->size < 8)
        return source->size
                   ? mo_refuse_truncated(source, 8, false)
                   : INVALID("it is empty, or truncated to 0 bytes; it should have at least 8");
    return FAIL(MO_UNSUPPORTED, "it is not safetensors, an index of those, GGUF or .npy");
}
