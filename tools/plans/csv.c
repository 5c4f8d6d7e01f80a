#include "csv.h"

#include "common/system.h"

#include <errno.h>
#include <stdint.h>
#include <string.h>

static void start_decoding(csv_t *csv) {
    csv->started = true;
    if (csv->raw_count >= 3 && memcmp(csv->raw, "\xEF\xBB\xBF", 3) == 0)
        csv->raw_used = 3;
    csv->is_big_endian = csv->raw_count >= 2 && memcmp(csv->raw, "\xFE\xFF", 2) == 0;
    csv->is_utf16 =
        csv->is_big_endian || (csv->raw_count >= 2 && memcmp(csv->raw, "\xFF\xFE", 2) == 0);
    csv->raw_used += csv->is_utf16 ? 2 : 0;
}

/* The first half of a surrogate pair waits for the next chunk. */
static size_t decode_utf16(csv_t *csv, const char *in, size_t size) {
    size -= size % 2;
    if (size > 2 && (in[size - 1 - csv->is_big_endian] & 0xFC) == 0xD8)
        size -= 2;
    csv->text_count = utf16_to_utf8(csv->text, in, size, csv->is_big_endian);
    if (csv->text_count == SIZE_MAX)
        csv->input_error = "it is in UTF-16, which this system cannot convert: save it as UTF-8";
    return size;
}

/* Makes `text` the next part of the file, in UTF-8. Returns false at the end. */
static bool read_more(csv_t *csv) {
    size_t left = csv->raw_count - csv->raw_used;
    memmove(csv->raw, csv->raw + csv->raw_used, left);
    csv->raw_count = left + fread(csv->raw + left, 1, sizeof csv->raw - left, csv->file);
    csv->raw_used = csv->text_used = 0;
    if (ferror(csv->file))
        csv->input_error = strerror(errno);
    if (!csv->started)
        start_decoding(csv);
    left = csv->raw_count - csv->raw_used;
    if (csv->is_utf16)
        left = decode_utf16(csv, csv->raw + csv->raw_used, left);
    else
        memcpy(csv->text, csv->raw + csv->raw_used, csv->text_count = left);
    csv->raw_used += left;
    csv->text_count = csv->input_error ? 0 : csv->text_count;
    return csv->text_count;
}

static int read_byte(csv_t *csv) {
    if (csv->text_used == csv->text_count && !read_more(csv))
        return EOF;
    return (unsigned char)csv->text[csv->text_used++];
}

static bool fail(csv_t *csv, const char *error) {
    csv->error = error;
    return false;
}

static bool append(csv_t *csv, int byte) {
    if (byte == '\0')
        return fail(csv, "it holds a NUL byte, so this is not CSV text");
    if (csv->length == CSV_MAX_RECORD)
        return fail(csv, "it is longer than 4096 bytes, or a quote is not closed");
    csv->record[csv->length++] = (char)byte;
    return true;
}

static bool append_line(csv_t *csv) {
    int byte = read_byte(csv);
    if (byte == '\n' && csv->after_return)
        byte = read_byte(csv);
    const bool at_end = byte == EOF;
    for (; byte != EOF && byte != '\n' && byte != '\r'; byte = read_byte(csv))
        if (!append(csv, byte))
            return false;
    csv->after_return = byte == '\r';
    csv->record[csv->length] = '\0';
    csv->lines_read++;
    csv->error = csv->input_error;
    return !at_end && !csv->error;
}

bool csv_read_line(csv_t *csv) {
    csv->length = 0;
    csv->line = csv->lines_read + 1;
    return append_line(csv);
}

/* Returns the length of a space, tab or no-break space at `text`, or else 0. */
static size_t space_at(const char *text, char delimiter) {
    if (text[0] == '\xC2' && text[1] == '\xA0')
        return 2;
    return (*text == ' ' || *text == '\t') && *text != delimiter;
}

static void skip_spaces(const char **in, char delimiter) {
    for (size_t size; (size = space_at(*in, delimiter));)
        *in += size;
}

/* `*in` is at the opening quote. */
static bool copy_quoted(csv_t *csv, const char **in, char **out, bool may_read_on) {
    for (++*in; **in != '"' || *++*in == '"'; *(*out)++ = *(*in)++)
        if (**in == '\0' && !(may_read_on && append(csv, '\n') && append_line(csv)))
            return fail(csv, csv->error ? csv->error : "a quote is not closed");
    return true;
}

static void copy_plain(const char **in, char **out, char delimiter) {
    char *end = *out;
    while (**in && **in != delimiter) {
        const size_t space = space_at(*in, delimiter), size = space ? space : 1;
        memcpy(end, *in, size);
        *in += size;
        end += size;
        *out = space ? *out : end;
    }
}

bool csv_split(csv_t *csv, char delimiter, bool may_read_on) {
    const char *in = csv->record;
    char *out = csv->field_text;
    csv->field_count = 0;
    csv->error = NULL;
    do {
        if (csv->field_count == CSV_MAX_FIELDS)
            return fail(csv, "it has more than 256 fields");
        csv->fields[csv->field_count++] = out;
        skip_spaces(&in, delimiter);
        if (*in != '"')
            copy_plain(&in, &out, delimiter);
        else if (!copy_quoted(csv, &in, &out, may_read_on))
            return false;
        skip_spaces(&in, delimiter);
        if (*in && *in != delimiter)
            return fail(csv, "text follows a closing quote");
        *out++ = '\0';
    } while (*in++);
    return true;
}

/* A formula with apostrophes before it counts too, so that removing an apostrophe always undoes
 * adding one. */
static bool is_formula(const char *text) {
    text += strspn(text, "'");
    const bool number = *text == '-' && text[1] && !text[1 + strspn(text + 1, "0123456789")];
    return *text && strchr("=+-@\t\r\n", *text) && !number;
}

const char *csv_unguard(const char *field) {
    return field + (*field == '\'' && is_formula(field));
}

void csv_write_field(FILE *file, const char *text) {
    const bool quoted = strpbrk(text, ",;\"\t\r\n \xA0");
    fputs(quoted ? "\"" : "", file);
    fputs(is_formula(text) ? "'" : "", file);
    for (; *text; text++) {
        if (*text == '"')
            putc('"', file);
        putc(*text, file);
    }
    fputs(quoted ? "\"" : "", file);
}
