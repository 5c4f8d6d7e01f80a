/* A tensor's values in brackets and lines, as NumPy prints them. */
#include "base/fpmode.h"
#include "layout/measure.h"
#include "run/slabs.h"
#include "tensor/column.h"
#include "tensor/values.h"

#include <memobj/inspect.h>

enum { SHORTENED_PAST = 1000, EDGE = 3, MOST_SHOWN = 100000, LINE_WIDTH = 75, WORD_SIZE = 96 };

typedef struct {
    const mo_shape_t *shape;
    int64_t shown[MO_MAX_RANK], count;
    uint8_t *values; /* those shown, in row-major order */
    int parts;       /* 2 for a complex type, which has a column for each */
    mo_column_t columns[2];
    mo_text_t *text;
    int64_t next;
} sheet_t;

/* A corner is a part of the tensor that is shown without a gap. */
typedef struct {
    const mo_memory_t *memory;
    mo_part_t sheet;              /* all of the values that are shown */
    mo_slab_t shown;              /* the corner, in the tensor */
    int64_t skipped[MO_MAX_RANK]; /* the indices before it that are not shown */
} corner_t;

/* A slab of a block type has whole blocks, so it may reach past the corner. */
static mo_status_t read_slab(const mo_slab_t *slab, const mo_worker_t *worker, void *context) {
    const corner_t *corner = context;
    mo_desc_t desc;
    mo_part_t values = mo_part_in_buffer(&desc, worker->values, corner->sheet.desc->shape.dtype,
                                         corner->memory->desc, slab->dims);
    MO_TRY(mo_copy_part(worker, values, mo_part_of(corner->memory, slab->start), slab->dims, 0));
    int64_t from[MO_MAX_RANK], to[MO_MAX_RANK], dims[MO_MAX_RANK];
    for (int d = 0; d < desc.shape.rank; d++) {
        const int64_t first = MO_MAX(slab->start[d], corner->shown.start[d]);
        dims[d] =
            MO_MIN(slab->start[d] + slab->dims[d], corner->shown.start[d] + corner->shown.dims[d]) -
            first;
        from[d] = first - slab->start[d];
        to[d] = first - corner->skipped[d];
    }
    values.start = from;
    return mo_copy_part(worker, (mo_part_t){corner->sheet.desc, corner->sheet.place, to}, values,
                        dims, 0);
}

static MO_NOINLINE mo_status_t read_corner(corner_t *corner, const mo_workers_t *workers) {
    const mo_desc_t *desc = corner->memory->desc;
    const int rank = desc->shape.rank;
    if (corner->memory->is_scaled) {
        int64_t to[MO_MAX_RANK];
        for (int d = 0; d < rank; d++)
            to[d] = corner->shown.start[d] - corner->skipped[d];
        return mo_read_values((mo_part_t){corner->sheet.desc, corner->sheet.place, to},
                              corner->memory, corner->shown.start, corner->shown.dims);
    }
    mo_slab_t whole = corner->shown;
    if (mo_dtype_is_block(desc->shape.dtype)) {
        const int64_t unit = mo_unit_elements(desc->shape.dtype),
                      before = whole.start[rank - 1] % unit;
        whole.start[rank - 1] -= before;
        whole.dims[rank - 1] = mo_ceil_div(whole.dims[rank - 1] + before, unit) * unit;
    }
    mo_grid_t grid;
    mo_grid_init(&grid, &whole,
                 &(mo_grid_limits_t){{desc, desc},
                                     .most_elements = workers->capacity * (int64_t)sizeof(float) /
                                                      MO_MAX_ELEMENT_SIZE});
    return mo_work_alone(&grid, mo_worker(workers, 0), read_slab, corner);
}

/* A dim with a gap has a corner at each end. */
static mo_status_t read_corners(corner_t *corner, const mo_workers_t *workers) {
    const mo_shape_t *shape = &corner->memory->desc->shape;
    const int64_t *shown = corner->sheet.desc->shape.dims;
    unsigned with_gaps = 0;
    for (int d = 0; d < shape->rank; d++)
        with_gaps |= (unsigned)(shown[d] < shape->dims[d]) << d;
    /* `at_end` runs through the subsets of those dims, on which the corner lies at the far end. */
    for (unsigned at_end = with_gaps;; at_end = (at_end - 1) & with_gaps) {
        for (int d = 0; d < shape->rank; d++) {
            corner->shown.dims[d] = with_gaps >> d & 1 ? EDGE : shown[d];
            corner->shown.start[d] = at_end >> d & 1 ? shape->dims[d] - EDGE : 0;
            corner->skipped[d] = at_end >> d & 1 ? shape->dims[d] - shown[d] : 0;
        }
        MO_TRY(read_corner(corner, workers));
        if (!at_end)
            return MO_OK;
    }
}

static mo_status_t read_values(sheet_t *sheet, const mo_memory_t *memory, mo_dtype_t dtype) {
    mo_desc_t row_major;
    MO_TRY(mo_shape_init(&row_major.shape, dtype, sheet->shape->rank, sheet->shown));
    MO_TRY(mo_desc_measure(&row_major));
    corner_t corner = {memory, .sheet = {&row_major, mo_place_on_host(sheet->values), NULL}};
    if (memory->is_scaled)
        return read_corners(&corner, NULL);
    mo_workers_t workers;
    MO_TRY(mo_workers_take(&workers, 0, mo_device_is_host(memory->binding.place.device), NULL));
    const mo_status_t status = read_corners(&corner, &workers);
    mo_workers_return(&workers);
    return status;
}

/* The caller frees `values`, even on failure. */
static mo_status_t read_sheet(sheet_t *sheet, const mo_memory_t *memory, mo_stream_t *stream) {
    MO_TRY(mo_memory_require_buffer(memory));
    const mo_shape_t *shape = sheet->shape = &memory->desc->shape;
    sheet->count = 1;
    for (int d = 0; d < shape->rank; d++)
        sheet->count *= sheet->shown[d] = memory->desc->element_count > SHORTENED_PAST
                                              ? MO_MIN(shape->dims[d], (int64_t)2 * EDGE)
                                              : shape->dims[d];
    if (sheet->count > MOST_SHOWN)
        return MO_FAIL(MO_UNSUPPORTED, "even shortened, %s has over %d elements; print a slice",
                       MO_TEXT_OF(memory->desc), MOST_SHOWN);
    const mo_dtype_t exact = mo_type_of_values(memory),
                     dtype = mo_dtype_is_packed(exact)
                                 ? (mo_dtype_is_integral(exact) ? MO_S8 : MO_F32)
                                 : exact;
    sheet->parts = 1 + mo_dtype_is_complex(dtype);
    for (int part = 0; part < sheet->parts; part++)
        sheet->columns[part] =
            (mo_column_t){mo_traits[dtype].scalar, .shows_plus = part,
                          .left = dtype == MO_BOOL && shape->rank ? (int)sizeof "False" - 1 : 0};
    if (!(sheet->values = malloc((size_t)mo_byte_of(dtype, sheet->count + 1))))
        return MO_NO_MEMORY_FOR("the values to print");
    MO_TRY(mo_stream_wait(stream));
    return sheet->count ? read_values(sheet, memory, dtype) : MO_OK;
}

/* Returns the spaces that belong after it. */
static int add_next_value(sheet_t *sheet, mo_text_t *text) {
    int spaces = 0;
    for (int part = 0; part < sheet->parts; part++) {
        const mo_column_t *column = &sheet->columns[part];
        mo_text_add(text, "%*s", spaces, "");
        spaces =
            mo_column_add(column, text, mo_code_load(column->dtype, sheet->values, sheet->next++));
    }
    mo_text_add(text, "%s", sheet->parts == 2 ? "j" : "");
    return spaces;
}

/* A dim's entries are those shown, with one for the gap if there is any. */
static int64_t count_entries(const sheet_t *sheet, int dim, int64_t *gap) {
    *gap = sheet->shown[dim] < sheet->shape->dims[dim] ? EDGE : -1;
    return sheet->shown[dim] + (*gap >= 0);
}

static void add_row(sheet_t *sheet) {
    const int rank = sheet->shape->rank;
    int used = rank, owed = 0;
    for (int64_t i = 0, gap = 0, entries = count_entries(sheet, rank - 1, &gap); i < entries; i++) {
        char word[WORD_SIZE] = "...";
        mo_text_t written = {word, sizeof word, i == gap ? 3 : 0};
        const int spaces = i == gap ? 0 : add_next_value(sheet, &written);
        const int width = (int)written.length + spaces;
        const bool wraps = i > 0 && used + 1 + width > LINE_WIDTH - rank;
        mo_text_add(sheet->text, "%s%*s%s", wraps ? "\n" : "", wraps ? rank : owed + (i > 0), "",
                    word);
        used = (wraps ? rank : used + (i > 0)) + width;
        owed = spaces;
    }
    mo_text_add(sheet->text, "%*s", owed, "");
}

static void add_dim(sheet_t *sheet, int dim) {
    const int inner = sheet->shape->rank - 1 - dim;
    mo_text_add(sheet->text, "[");
    if (inner == 0)
        add_row(sheet);
    for (int64_t i = 0, gap = 0, entries = count_entries(sheet, dim, &gap); inner && i < entries;
         i++) {
        if (i > 0)
            mo_text_add(sheet->text, "%.*s%*s", inner, "\n\n\n\n\n\n\n\n\n\n\n", dim + 1, "");
        if (i == gap)
            mo_text_add(sheet->text, "...");
        else
            add_dim(sheet, dim + 1);
    }
    mo_text_add(sheet->text, "]");
}

static void write_sheet(sheet_t *sheet, mo_text_t *text) {
    mo_fpmode_t mode;
    mo_fpmode_enter(&mode);
    for (int part = 0; part < sheet->parts; part++)
        mo_column_fit(&sheet->columns[part], sheet->values, part, sheet->count * sheet->parts,
                      sheet->parts);
    sheet->text = text;
    sheet->next = 0;
    if (sheet->count == 0)
        mo_text_add(text, "[]");
    else if (sheet->shape->rank == 0)
        add_next_value(sheet, text);
    else
        add_dim(sheet, 0);
    sheet->text = NULL;
    mo_fpmode_leave(&mode);
}

mo_status_t mo_memory_format(const mo_memory_t *memory, char *text, size_t size, size_t *length,
                             mo_stream_t *stream) {
    MO_USE_MAYBE_SCALED(memory, MO_READS, stream);
    sheet_t sheet = {0};
    mo_text_t written = {text, text ? size : 0, 0};
    const mo_status_t status = read_sheet(&sheet, memory, stream);
    if (status == MO_OK)
        write_sheet(&sheet, &written);
    if (status == MO_OK && length)
        *length = written.length;
    free(sheet.values);
    return status;
}

static mo_status_t print_sheet(sheet_t *sheet, FILE *file) {
    mo_text_t text = {NULL, 0, 0};
    write_sheet(sheet, &text);
    text = (mo_text_t){malloc(text.length + 1), text.length + 1, 0};
    if (!text.buffer)
        return MO_NO_MEMORY_FOR("the text to print");
    write_sheet(sheet, &text);
    const bool written = fprintf(file, "%s\n", text.buffer) >= 0;
    free(text.buffer);
    return written ? MO_OK : MO_FAIL(MO_IO_ERROR, "the tensor's text could not be written");
}

mo_status_t mo_memory_print(const mo_memory_t *memory, FILE *file, mo_stream_t *stream) {
    MO_USE_MAYBE_SCALED(memory, MO_READS, stream);
    MO_REQUIRE(file);
    sheet_t sheet = {0};
    mo_status_t status = read_sheet(&sheet, memory, stream);
    if (status == MO_OK)
        status = print_sheet(&sheet, file);
    free(sheet.values);
    return status;
}
