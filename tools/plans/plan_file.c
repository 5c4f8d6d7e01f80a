#ifndef _POSIX_C_SOURCE
#define _POSIX_C_SOURCE 200809L
#endif
#include "plan_file.h"

#include "common/commands.h"
#include "csv.h"
#include "numbers.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum { ID, LOWER, UPPER, SIZE, REQUIRED, ALIGNMENT = REQUIRED, OFFSET, GAPS, COLUMNS };
enum { MAX_TITLE_LINES = 100 };

/* Each column has a name of its own and an alias from MiniMalloc. The alias counts only if the name
 * is absent. */
static const struct {
    const char *text;
    int column;
} names[] = {{"id", ID},       {"lower", LOWER},         {"upper", UPPER},
             {"size", SIZE},   {"alignment", ALIGNMENT}, {"offset", OFFSET},
             {"gaps", GAPS},   {"buffer", ID},           {"buffer_id", ID},
             {"start", LOWER}, {"begin", LOWER},         {"end", UPPER}};

typedef struct {
    plan_file_t *plan;
    csv_t csv;
    char delimiter;
    int field_of[COLUMNS];  /* -1 if there is no such column */
    bool is_alias[COLUMNS]; /* `end` is the last step, where `upper` is the one after it */
    int field_count;
    /* The number of fields in the latest row that ended in spare separators. */
    int spare_row_fields;
    uint64_t alignment;
    bool keeps_offsets, ends_in_totals;
    uint64_t sum; /* The sum of the sizes so far. */
} reader_t;

/* The file's own text is quoted in messages, and must not drive the terminal. */
static void make_printable(char *text) {
    for (; *text; text++)
        if (iscntrl((unsigned char)*text))
            *text = '?';
}

PRINTS(3, 4) static bool fail(plan_file_t *plan, long line, const char *format, ...) {
    const int start = snprintf(plan->error, sizeof plan->error, "line %ld: ", line);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(plan->error + start, sizeof plan->error - (size_t)start, format, arguments);
    va_end(arguments);
    make_printable(plan->error);
    return false;
}

/* Returns the column, or -1. */
static int column_named(const char *field, bool *is_alias) {
    for (size_t i = 0; i < sizeof names / sizeof names[0]; i++)
        if (strcasecmp(field, names[i].text) == 0) {
            *is_alias = i >= COLUMNS;
            return names[i].column;
        }
    return -1;
}

/* Counts the required columns that the line names when it is split at `delimiter`. */
static int match_header(reader_t *reader, char delimiter) {
    const csv_t *csv = &reader->csv;
    int found = 0;
    memset(reader->field_of, -1, sizeof reader->field_of);
    const int count = csv_split(&reader->csv, delimiter, false) ? csv->field_count : 0;
    for (int f = 0; f < count; f++) {
        bool is_alias = false;
        const int column = column_named(csv->fields[f], &is_alias);
        if (column >= 0 &&
            (reader->field_of[column] < 0 || (reader->is_alias[column] && !is_alias))) {
            found += column < REQUIRED && reader->field_of[column] < 0;
            reader->field_of[column] = f;
            reader->is_alias[column] = is_alias;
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
        bool is_alias = false;
        int column = column_named(field, &is_alias);
        column = column >= 0 && is_alias && !reader->is_alias[column] ? -1 : column;
        const size_t used = strlen(plan->ignored);
        if (column >= 0 && reader->field_of[column] != f)
            return fail(plan, reader->csv.line, "the header has two %s columns",
                        names[column].text);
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
                    fail(reader->plan, csv->line, "the header has no %s column", names[c].text);
            most = found > most ? found : most;
        }
        csv->error = NULL;
    }
    return csv->error && fail(reader->plan, csv->line, "%s", csv->error);
}

static bool add_row(plan_file_t *plan, const char *id, long line, mo_arena_item_t item,
                    uint64_t offset) {
    if (plan->count == MO_MAX_ARENA_ITEMS)
        return fail(plan, line, "the limit is %d rows", MO_MAX_ARENA_ITEMS);
    if (plan->count == plan->room) {
        const size_t room = 2 * plan->room + 64;
        mo_arena_item_t *items = realloc(plan->items, room * sizeof *items);
        plan->items = items ? items : plan->items;
        uint64_t *offsets = items ? realloc(plan->offsets, room * sizeof *offsets) : NULL;
        plan->offsets = offsets ? offsets : plan->offsets;
        plan_row_t *rows = offsets ? realloc(plan->rows, room * sizeof *rows) : NULL;
        if (!rows)
            return fail(plan, line, "out of memory");
        plan->rows = rows;
        plan->room = room;
    }
    char *copy = strdup(id);
    if (!copy)
        return fail(plan, line, "out of memory");
    plan->rows[plan->count] = (plan_row_t){copy, line};
    plan->offsets[plan->count] = offset;
    plan->items[plan->count++] = item;
    return true;
}

static bool is_digits(const char *text, size_t least, size_t most) {
    const size_t length = strlen(text);
    return length >= least && length <= most && strspn(text, "0123456789") == length;
}

/* A row may end in spare separators. But under a last column that may be empty, `602,112,` can as
 * well be one number, unless earlier rows have shown the habit. */
static bool has_too_many_fields(reader_t *reader, int used) {
    const csv_t *csv = &reader->csv;
    bool may_be_split = false, last_is_required = false;
    if (used != reader->field_count || csv->field_count == used ||
        csv->field_count == reader->spare_row_fields)
        return used > reader->field_count;
    for (int c = 0; c < REQUIRED; c++)
        last_is_required |= reader->field_of[c] == used - 1;
    for (int f = 1; f < used; f++)
        may_be_split |= f - 1 != reader->field_of[ID] && is_digits(csv->fields[f - 1], 1, 3) &&
                        *csv->fields[f - 1] != '0' && is_digits(csv->fields[f], 3, 3);
    reader->spare_row_fields = csv->field_count;
    return may_be_split && !last_is_required && reader->delimiter == ',';
}

bool names_totals(const char *id) {
    static const char *const words[] = {"total",    "totals", "sum", "grand total",
                                        "subtotal", "total:", "sum:"};
    for (size_t i = 0; i < sizeof words / sizeof words[0]; i++)
        if (strcasecmp(id, words[i]) == 0)
            return true;
    return false;
}

static bool refuse_totals(plan_file_t *plan, long line) {
    return fail(plan, line, "this is a row of totals, not a buffer: delete or rename it");
}

static bool read_values(reader_t *reader, int used, const char *texts[COLUMNS],
                        int64_t values[COLUMNS]) {
    const csv_t *csv = &reader->csv;
    plan_file_t *plan = reader->plan;
    for (int c = 0; c < COLUMNS; c++) {
        const int f = reader->field_of[c];
        texts[c] = f >= 0 && f < used ? csv->fields[f] : "";
        if (c < REQUIRED && !*texts[c])
            return c != ID && names_totals(texts[ID])
                       ? refuse_totals(plan, csv->line)
                       : fail(plan, csv->line, "it has no %s", names[c].text);
        const bool is_number = c != ID && c != GAPS && (c != OFFSET || reader->keeps_offsets);
        const char *fault = is_number && *texts[c] ? read_whole_number(texts[c], &values[c]) : NULL;
        if (!fault && is_number && *texts[c] && c >= SIZE && values[c] < (c == ALIGNMENT))
            fault = values[c] ? "is negative" : "is not a multiple to align to";
        if (!fault && c == UPPER && reader->is_alias[UPPER] &&
            __builtin_add_overflow(values[c], 1, &values[c]))
            fault = "is too large";
        if (fault)
            return fail(plan, csv->line, "%s \"%.60s\" %s", names[c].text, texts[c], fault);
    }
    return true;
}

static bool read_row(reader_t *reader) {
    const csv_t *csv = &reader->csv;
    plan_file_t *plan = reader->plan;
    int used = csv->field_count;
    while (used && !*csv->fields[used - 1])
        used--;
    if (used == 0)
        return true;
    if (has_too_many_fields(reader, used))
        return fail(plan, csv->line,
                    "it has %d fields, but the header has %d; is there a separator in a number?",
                    used > reader->field_count ? used : csv->field_count, reader->field_count);
    int64_t values[COLUMNS] = {[ALIGNMENT] = 1, [OFFSET] = -1};
    const char *texts[COLUMNS] = {"", "", "", "", "", "", ""};
    if (!read_values(reader, used, texts, values))
        return false;
    if (values[LOWER] > values[UPPER])
        return fail(plan, csv->line, "lower %s is after upper %s", texts[LOWER], texts[UPPER]);
    plan->ends_like_totals = plan->count > 0 && names_totals(texts[ID]);
    reader->ends_in_totals =
        plan->ends_like_totals && plan->count > 1 && (uint64_t)values[SIZE] == reader->sum;
    if (reader->ends_in_totals && strcasecmp(texts[ID], "total") == 0)
        return refuse_totals(plan, csv->line);
    reader->sum += (uint64_t)values[SIZE];
    plan->has_offsets |= *texts[OFFSET] != '\0';
    plan->has_gaps |= *texts[GAPS] != '\0';
    uint64_t alignment = (uint64_t)values[ALIGNMENT], common = alignment;
    for (uint64_t other = reader->alignment, rest; other; common = other, other = rest)
        rest = common % other;
    if (__builtin_mul_overflow(alignment, reader->alignment / common, &alignment))
        return fail(plan, csv->line, "alignment %s is too large", texts[ALIGNMENT]);
    if (values[OFFSET] >= 0 && (uint64_t)values[OFFSET] % alignment)
        return fail(plan, csv->line, "offset %s is no multiple of the alignment, %" PRIu64,
                    texts[OFFSET], alignment);
    return add_row(
        plan, csv_unguard(texts[ID]), csv->line,
        (mo_arena_item_t){values[LOWER], values[UPPER], NULL, (uint64_t)values[SIZE], alignment},
        (uint64_t)values[OFFSET]);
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

static bool read_rows(reader_t *reader) {
    csv_t *csv = &reader->csv;
    while (csv_read_line(csv) && csv_split(csv, reader->delimiter, true))
        if (!read_row(reader))
            return false;
    if (csv->error)
        return fail(reader->plan, csv->line, "%s", csv->error);
    return !reader->ends_in_totals ||
           refuse_totals(reader->plan, reader->plan->rows[reader->plan->count - 1].line);
}

bool plan_file_read(plan_file_t *plan, FILE *file, uint64_t alignment, bool keeps_offsets) {
    *plan = (plan_file_t){0};
    reader_t reader = {
        .plan = plan, .csv.file = file, .alignment = alignment, .keeps_offsets = keeps_offsets};
    const bool read = read_header(&reader) && read_rows(&reader) && check_ids(plan);
    return read;
}

void plan_file_free(plan_file_t *plan) {
    for (size_t i = 0; i < plan->count; i++)
        free(plan->rows[i].id);
    free(plan->rows);
    free(plan->items);
    free(plan->offsets);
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
