#ifndef _POSIX_C_SOURCE
#define _POSIX_C_SOURCE 200809L
#endif
#include "plan_file.h"

#include "csv.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum { ID, LOWER, UPPER, SIZE, REQUIRED, ALIGNMENT = REQUIRED, OFFSET, COLUMNS };
enum { MAX_TITLE_LINES = 100 };

static const char *const names[COLUMNS] = {"id", "lower", "upper", "size", "alignment", "offset"};

typedef struct {
    plan_file_t *plan;
    csv_t csv;
    char delimiter;
    int field_of[COLUMNS]; /* -1 if there is no such column */
    int field_count;
    uint64_t sum; /* of the sizes so far */
} reader_t;

/* The file's own text is quoted in messages, and must not drive the terminal. */
static void make_printable(char *text) {
    for (; *text; text++)
        if (iscntrl((unsigned char)*text))
            *text = '?';
}

__attribute__((format(printf, 3, 4))) static bool fail(plan_file_t *plan, long line,
                                                       const char *format, ...) {
    const int start = snprintf(plan->error, sizeof plan->error, "line %ld: ", line);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(plan->error + start, sizeof plan->error - (size_t)start, format, arguments);
    va_end(arguments);
    make_printable(plan->error);
    return false;
}

const char *read_whole_number(const char *text, int64_t *out) {
    char *end = NULL;
    errno = 0;
    *out = strtoll(text, &end, 10);
    if (errno == ERANGE)
        return "is too large";
    if (end == text)
        return *text ? "is not a number" : "is empty";
    /* 1.024E+03 gives every digit, but 1.05E+06 has lost some. */
    const size_t digits = *end == '.' ? strspn(end + 1, "0123456789") : 0;
    char *rest = NULL;
    if (digits && digits < 15 && tolower((unsigned char)end[1 + digits]) == 'e' && *out > 0 &&
        *out < 10 && strtol(end + 2 + digits, &rest, 10) == (long)digits && !*rest) {
        for (size_t i = 1; i <= digits; i++)
            *out = *out * 10 + (end[i] - '0');
        return NULL;
    }
    /* 12.0 and 12,00 are 12, but 12.000 may be twelve thousand. */
    const size_t zeros = *end == '.' || *end == ',' ? strspn(end + 1, "0") : 0;
    if (zeros && zeros != 3)
        end += 1 + zeros;
    return *end ? "is not a plain whole number: drop any fraction, exponent, unit or separator"
                : NULL;
}

static int column_named(const char *field) {
    for (int c = 0; c < COLUMNS; c++)
        if (strcasecmp(field, names[c]) == 0)
            return c;
    return -1;
}

/* How many of the required columns the line names, when split so. */
static int match_header(reader_t *reader, char delimiter) {
    const csv_t *csv = &reader->csv;
    int found = 0;
    memset(reader->field_of, -1, sizeof reader->field_of);
    const int count = csv_split(&reader->csv, delimiter, false) ? csv->field_count : 0;
    for (int f = 0; f < count; f++) {
        const int column = column_named(csv->fields[f]);
        if (column >= 0 && reader->field_of[column] < 0) {
            reader->field_of[column] = f;
            found += column < REQUIRED;
        }
    }
    reader->delimiter = delimiter;
    reader->field_count = count;
    return found;
}

static bool accept_header(reader_t *reader) {
    plan_file_t *plan = reader->plan;
    for (int f = 0; f < reader->field_count; f++) {
        const char *field = reader->csv.fields[f];
        const int column = column_named(field);
        const size_t used = strlen(plan->ignored);
        if (column >= 0 && reader->field_of[column] != f)
            return fail(plan, reader->csv.line, "the header has two %s columns", names[column]);
        if (column < 0 && *field)
            snprintf(plan->ignored + used, sizeof plan->ignored - used, "%s%s", used ? ", " : "",
                     field);
    }
    make_printable(plan->ignored);
    plan->has_alignments = reader->field_of[ALIGNMENT] >= 0;
    return true;
}

/* Whatever stands above the header is a title. The error is about the line that came closest. */
static bool read_header(reader_t *reader) {
    csv_t *csv = &reader->csv;
    int most = 0;
    fail(reader->plan, 1, "there is no header with the columns id, lower, upper and size");
    while (csv->lines_read <= MAX_TITLE_LINES && csv_read_line(csv)) {
        for (const char *delimiter = ",;\t|"; *delimiter; delimiter++) {
            const int found = match_header(reader, *delimiter);
            if (found == REQUIRED)
                return accept_header(reader);
            for (int c = REQUIRED - 1; c >= 0 && found > most; c--)
                if (reader->field_of[c] < 0)
                    fail(reader->plan, csv->line, "the header has no %s column", names[c]);
            most = found > most ? found : most;
        }
        csv->error = NULL;
    }
    return csv->error && fail(reader->plan, csv->line, "%s", csv->error);
}

static bool add_row(plan_file_t *plan, const char *id, long line, mo_arena_item_t item) {
    if (plan->count == MO_MAX_ARENA_ITEMS)
        return fail(plan, line, "the limit is %d rows", MO_MAX_ARENA_ITEMS);
    if (plan->count == plan->room) {
        const size_t room = 2 * plan->room + 64;
        mo_arena_item_t *items = realloc(plan->items, room * sizeof *items);
        plan->items = items ? items : plan->items;
        plan_row_t *rows = items ? realloc(plan->rows, room * sizeof *rows) : NULL;
        if (!rows)
            return fail(plan, line, "out of memory");
        plan->rows = rows;
        plan->room = room;
    }
    char *copy = strdup(id);
    if (!copy)
        return fail(plan, line, "out of memory");
    plan->rows[plan->count] = (plan_row_t){copy, line};
    plan->items[plan->count++] = item;
    return true;
}

static bool read_row(reader_t *reader, uint64_t alignment) {
    const csv_t *csv = &reader->csv;
    plan_file_t *plan = reader->plan;
    int used = csv->field_count;
    while (used && !*csv->fields[used - 1])
        used--;
    if (used == 0)
        return true;
    if (used > reader->field_count)
        return fail(plan, csv->line, "it has %d fields, but the header has %d", used,
                    reader->field_count);
    int64_t values[COLUMNS] = {[ALIGNMENT] = 1};
    const char *texts[COLUMNS];
    for (int c = 0; c < OFFSET; c++) {
        const int f = reader->field_of[c];
        texts[c] = f >= 0 && f < used ? csv->fields[f] : "";
        if (c < REQUIRED && !*texts[c])
            return fail(plan, csv->line, "it has no %s", names[c]);
        const char *fault = c != ID && *texts[c] ? read_whole_number(texts[c], &values[c]) : NULL;
        if (fault)
            return fail(plan, csv->line, "%s \"%.60s\" %s", names[c], texts[c], fault);
    }
    if (values[SIZE] < 0)
        return fail(plan, csv->line, "size %s is negative", texts[SIZE]);
    if (values[LOWER] > values[UPPER])
        return fail(plan, csv->line, "lower %s is after upper %s", texts[LOWER], texts[UPPER]);
    if (plan->count > 1 && (uint64_t)values[SIZE] == reader->sum &&
        strcasecmp(texts[ID], "total") == 0)
        return fail(plan, csv->line, "this is a row of totals, not a buffer: delete or rename it");
    reader->sum += (uint64_t)values[SIZE];
    const uint64_t own = (uint64_t)values[ALIGNMENT];
    if (values[ALIGNMENT] < 1 || (own & (own - 1)))
        return fail(plan, csv->line, "alignment %s is not a power of two", texts[ALIGNMENT]);
    return add_row(plan, csv_unguard(texts[ID]), csv->line,
                   (mo_arena_item_t){values[LOWER], values[UPPER], NULL, (uint64_t)values[SIZE],
                                     own > alignment ? own : alignment});
}

static int compare_rows(const void *left, const void *right) {
    const plan_row_t *a = left, *b = right;
    const int order = strcmp(a->id, b->id);
    return order ? order : (a->line > b->line) - (a->line < b->line);
}

static bool check_ids(plan_file_t *plan) {
    if (plan->count == 0)
        return true;
    plan_row_t *sorted = malloc(plan->count * sizeof *sorted);
    if (!sorted)
        return fail(plan, plan->rows[plan->count - 1].line, "out of memory");
    qsort(memcpy(sorted, plan->rows, plan->count * sizeof *sorted), plan->count, sizeof *sorted,
          compare_rows);
    bool ok = true;
    for (size_t i = 1; i < plan->count && ok; i++)
        if (strcmp(sorted[i - 1].id, sorted[i].id) == 0)
            ok = fail(plan, sorted[i].line, "id \"%.60s\" is on line %ld too", sorted[i].id,
                      sorted[i - 1].line);
    free(sorted);
    return ok;
}

static bool read_rows(reader_t *reader, uint64_t alignment) {
    csv_t *csv = &reader->csv;
    while (csv_read_line(csv) && csv_split(csv, reader->delimiter, true))
        if (!read_row(reader, alignment))
            return false;
    return !csv->error || fail(reader->plan, csv->line, "%s", csv->error);
}

bool plan_file_read(plan_file_t *plan, FILE *file, uint64_t alignment) {
    *plan = (plan_file_t){0};
    reader_t reader = {.plan = plan, .csv.file = file};
    const bool read = read_header(&reader) && read_rows(&reader, alignment) && check_ids(plan);
    csv_close(&reader.csv);
    return read;
}

void plan_file_free(plan_file_t *plan) {
    for (size_t i = 0; i < plan->count; i++)
        free(plan->rows[i].id);
    free(plan->rows);
    free(plan->items);
}

void plan_file_write(const plan_file_t *plan, const uint64_t *offsets, FILE *file) {
    fprintf(file, "id,lower,upper,size,%soffset\n", plan->has_alignments ? "alignment," : "");
    for (size_t i = 0; i < plan->count; i++) {
        const mo_arena_item_t *item = &plan->items[i];
        csv_write_field(file, plan->rows[i].id);
        fprintf(file, ",%" PRId64 ",%" PRId64 ",%" PRIu64, item->lower, item->upper, item->size);
        if (plan->has_alignments)
            fprintf(file, ",%" PRIu64, item->alignment);
        fprintf(file, ",%" PRIu64 "\n", offsets[i]);
    }
}
