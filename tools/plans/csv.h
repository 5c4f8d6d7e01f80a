/* Reading and writing delimited text, in the forms that spreadsheets and editors save. */
#ifndef TOOLS_CSV_H
#define TOOLS_CSV_H

#include <stdbool.h>
#include <stdio.h>

enum { CSV_MAX_RECORD = 4096, CSV_MAX_FIELDS = 256, CSV_CHUNK = 4096 };

/* To start, set `file` and zero the other fields. UTF-16 is converted to UTF-8, and all kinds of
 * line ending are read alike. */
typedef struct {
    FILE *file;
    bool started, is_utf16, is_big_endian;
    const char *input_error;
    char raw[CSV_CHUNK], text[2 * CSV_CHUNK]; /* UTF-8 takes at most half as much again */
    size_t raw_count, raw_used, text_count, text_used;
    bool after_return;
    long lines_read;
    long line;         /* where the record starts */
    const char *error; /* why the last call gave false; NULL at the end of the file */
    size_t length;
    char record[CSV_MAX_RECORD + 1];
    int field_count;
    char *fields[CSV_MAX_FIELDS]; /* without quotes and the spaces around them */
    char field_text[CSV_MAX_RECORD + 1];
} csv_t;

/* Reads one line as the record. */
bool csv_read_line(csv_t *csv);

/* Splits the record into fields. If `may_read_on`, a quoted field may go on over further lines. */
bool csv_split(csv_t *csv, char delimiter, bool may_read_on);

/* Writes a field, in quotes where needed. An apostrophe goes before text that a spreadsheet would
 * take for a formula. */
void csv_write_field(FILE *file, const char *text);

/* Returns the field without the apostrophe that csv_write_field may have added. */
const char *csv_unguard(const char *field);

#endif
