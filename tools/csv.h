/* Reading and writing delimited text, in the forms that spreadsheets and editors save. */
#ifndef TOOLS_CSV_H
#define TOOLS_CSV_H

#include <stdbool.h>
#include <stdio.h>

enum { CSV_MAX_RECORD = 4096, CSV_MAX_FIELDS = 256 };

/* Zero all but `file` to start. UTF-16 is read as UTF-8, and any line ending as one. */
typedef struct {
    FILE *file;
    enum { CSV_UNKNOWN, CSV_BYTES, CSV_UTF16_LITTLE, CSV_UTF16_BIG } encoding;
    unsigned char pending[4]; /* bytes read ahead, last first */
    int pending_count;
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

/* Quoted where needed, and with an apostrophe before what a spreadsheet would take for a formula.
 */
void csv_write_field(FILE *file, const char *text);

/* The field without that apostrophe. */
const char *csv_unguard(const char *field);

#endif
