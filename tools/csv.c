#include "csv.h"

#include <errno.h>
#include <string.h>

static void push_back(csv_t *csv, unsigned long byte) {
    csv->pending[csv->pending_count++] = (unsigned char)byte;
}

static void read_byte_order_mark(csv_t *csv) {
    unsigned char start[3] = {0};
    size_t count = fread(start, 1, 2, csv->file);
    csv->encoding = memcmp(start, "\xFF\xFE", 2) == 0   ? CSV_UTF16_LITTLE
                    : memcmp(start, "\xFE\xFF", 2) == 0 ? CSV_UTF16_BIG
                                                        : CSV_BYTES;
    if (csv->encoding != CSV_BYTES)
        return;
    count += fread(start + count, 1, 1, csv->file);
    while (count && memcmp(start, "\xEF\xBB\xBF", 3) != 0)
        push_back(csv, start[--count]);
}

static long read_utf16_unit(csv_t *csv) {
    const long first = getc(csv->file), second = getc(csv->file);
    if (first == EOF || second == EOF)
        return EOF;
    return csv->encoding == CSV_UTF16_BIG ? first << 8 | second : second << 8 | first;
}

static int read_byte(csv_t *csv) {
    if (csv->encoding == CSV_UNKNOWN)
        read_byte_order_mark(csv);
    if (csv->pending_count)
        return csv->pending[--csv->pending_count];
    if (csv->encoding == CSV_BYTES)
        return getc(csv->file);
    const long unit = read_utf16_unit(csv);
    if (unit < 0x80)
        return (int)unit;
    unsigned long code = (unsigned long)unit;
    if (code >> 10 == 0xD800 >> 10)
        code = 0x10000 + ((code & 0x3FF) << 10 | ((unsigned long)read_utf16_unit(csv) & 0x3FF));
    const int more = code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
    for (int i = 0; i < more; i++, code >>= 6)
        push_back(csv, 0x80 | (code & 0x3F));
    return (int)((0xFF80U >> more | code) & 0xFF);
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
    csv->error = ferror(csv->file) ? strerror(errno) : NULL;
    return !at_end && !csv->error;
}

bool csv_read_line(csv_t *csv) {
    csv->length = 0;
    csv->line = csv->lines_read + 1;
    return append_line(csv);
}

/* The bytes of a space, tab or no-break space at `text`, or 0. */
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

/* Also with apostrophes before it, so that taking one off always undoes adding one. */
static bool is_formula(const char *text) {
    text += strspn(text, "'");
    const bool number = *text == '-' && text[1] && !text[1 + strspn(text + 1, "0123456789")];
    return *text && strchr("=+-@\t\n", *text) && !number;
}

const char *csv_unguard(const char *field) {
    return field + (*field == '\'' && is_formula(field));
}

void csv_write_field(FILE *file, const char *text) {
    const bool quoted = strpbrk(text, ",;\"\t\n \xA0");
    fputs(quoted ? "\"" : "", file);
    fputs(is_formula(text) ? "'" : "", file);
    for (; *text; text++) {
        if (*text == '"')
            putc('"', file);
        putc(*text, file);
    }
    fputs(quoted ? "\"" : "", file);
}
