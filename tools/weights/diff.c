/* memobj diff: two weights files, by value. */
#include "common/arguments.h"
#include "common/commands.h"
#include "listing.h"
#include "common/terminal.h"

#include <memobj/memobj.h>

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

const char diff_help[] =
    "Usage: memobj diff [OPTION]... A B\n"
    "\n"
    "Compares the tensors of the same name by value, whatever their formats, types and layouts.\n"
    "An element differs if |a - b| > atol + rtol * |b|. A .npy file is compared with another\n"
    "file's only tensor, whatever its name. Metadata is not compared.\n"
    "The exit status is 0 if nothing differs, 1 if something does, and 2 on any trouble.\n"
    "\n"
    "  --atol X   the absolute tolerance (default 0)\n"
    "  --rtol X   the relative tolerance (default 0)\n";

enum { SAME, DIFFERENT, TROUBLE };

typedef struct {
    const char *paths[2];
    mo_weights_t *weights[2];
    double absolute, relative;
    mo_stream_t *stream;
} request_t;

static bool take_tolerance(int option, const char *value, void *context) {
    request_t *request = context;
    char *end = NULL;
    const double number = *(option == 'a' ? &request->absolute : &request->relative) =
        strtod(value, &end);
    if (end == value || *end || !isfinite(number) || number < 0)
        return !complain(EXIT_USAGE,
                         "--%ctol \"%s\" must be a number such as 1e-3, and not negative", option,
                         value);
    return true;
}

static void report(const char *name, const mo_comparison_t *result, const mo_desc_t *desc) {
    write_name(stdout, name);
    printf(": %" PRId64 " of %" PRId64 " elements differ, at most by %g, at [", result->differing,
           mo_desc_element_count(desc), result->worst_error);
    for (int d = 0; d < mo_desc_rank(desc); d++)
        printf("%s%" PRId64, d ? ", " : "", result->worst_index[d]);
    puts("]");
}

static int compare_values(const request_t *request, const char *name,
                          mo_memory_t *const tensors[2]) {
    mo_comparison_t result = {.struct_size = sizeof result};
    if (mo_memory_compare(tensors[0], tensors[1], request->absolute, request->relative, &result,
                          request->stream) != MO_OK)
        return complain(TROUBLE, "%s", mo_last_error());
    if (result.differing)
        report(name, &result, mo_memory_desc(tensors[0]));
    return result.differing ? DIFFERENT : SAME;
}

/* Where the element that is `place`th in row-major order lies in Fortran order. */
static uint64_t fortran_place(const mo_weights_entry_t *entry, uint64_t place) {
    uint64_t result = 0;
    for (int d = entry->rank - 1; d >= 0; d--) {
        result = result * (uint64_t)entry->dims[d] + place % (uint64_t)entry->dims[d];
        place /= (uint64_t)entry->dims[d];
    }
    return result;
}

/* A type that we lack is compared by its bytes. Where its size is unknown, the tensors' padding is
 * part of them, and may differ in length. So bytes past the shorter one's end count as zeros. */
static int compare_bytes(const mo_weights_entry_t *const entries[2],
                         mo_memory_t *const tensors[2]) {
    const uint8_t *bytes[2] = {mo_memory_get_data_handle(tensors[0]),
                               mo_memory_get_data_handle(tensors[1])};
    const uint64_t size = entries[entries[1]->size > entries[0]->size]->size;
    const bool is_transposed = entries[0]->is_fortran != entries[1]->is_fortran;
    uint64_t width = size, differing = 0, first = 0;
    for (int d = 0; is_transposed && size && d < entries[0]->rank; d++)
        width /= (uint64_t)entries[0]->dims[d];
    for (uint64_t start = 0; start < size; start += width) {
        uint64_t at[2] = {start, start};
        if (is_transposed)
            at[entries[1]->is_fortran] = fortran_place(entries[0], start / width) * width;
        for (uint64_t i = 0; i < width; i++) {
            const uint8_t a = at[0] + i < entries[0]->size ? bytes[0][at[0] + i] : 0,
                          b = at[1] + i < entries[1]->size ? bytes[1][at[1] + i] : 0;
            if (a != b && differing++ == 0)
                first = start + i;
        }
    }
    if (differing) {
        write_name(stdout, entries[0]->name);
        printf(": %" PRIu64 " of %" PRIu64 " bytes differ, the first at [%" PRIu64 "]\n", differing,
               size, first);
    }
    return differing ? DIFFERENT : SAME;
}

static int compare_contents(const request_t *request, const mo_weights_entry_t *const entries[2],
                            bool as_bytes) {
    mo_memory_t *tensors[2] = {NULL, NULL};
    mo_status_t status = MO_OK;
    for (int k = 0; k < 2 && status == MO_OK; k++)
        status = (as_bytes ? mo_weights_get_bytes
                           : mo_weights_get)(&tensors[k], request->weights[k], entries[k]->name);
    const int outcome = status != MO_OK ? complain(TROUBLE, "%s", mo_last_error())
                        : as_bytes      ? compare_bytes(entries, tensors)
                                        : compare_values(request, entries[0]->name, tensors);
    mo_memory_release(tensors[0]);
    mo_memory_release(tensors[1]);
    return outcome;
}

static int compare(const request_t *request, const char *const names[2]) {
    const mo_weights_entry_t *a = mo_weights_find(request->weights[0], names[0]),
                             *b = mo_weights_find(request->weights[1], names[1]);
    const bool as_bytes = a && b && (!a->dtype || !b->dtype);
    if (a && b && a->rank == b->rank &&
        memcmp(a->dims, b->dims, (size_t)a->rank * sizeof *a->dims) == 0 &&
        (!as_bytes || strcmp(a->type, b->type) == 0))
        return compare_contents(request, (const mo_weights_entry_t *[]){a, b}, as_bytes);
    write_name(stdout, names[0]);
    fputs(a && b ? ": " : ": only in ", stdout);
    if (!a || !b)
        write_name(stdout, request->paths[!a]);
    for (int k = 0; k < 2 && a && b; k++) {
        char desc[MO_DESC_TEXT_SIZE];
        describe_tensor(request->weights[k], names[k], desc);
        fputs(k ? " against " : "", stdout);
        write_name(stdout, desc);
    }
    putchar('\n');
    return DIFFERENT;
}

static int compare_all(const request_t *request) {
    mo_weights_t *const *weights = request->weights;
    const bool is_one_pair = mo_weights_count(weights[0]) == 1 &&
                             mo_weights_count(weights[1]) == 1 &&
                             (mo_weights_format(weights[0]) == MO_FORMAT_NPY ||
                              mo_weights_format(weights[1]) == MO_FORMAT_NPY);
    size_t outcomes[TROUBLE + 1] = {0};
    for (int k = 0; k < 2 - is_one_pair; k++)
        for (size_t i = 0; i < mo_weights_count(weights[k]); i++) {
            const char *name = mo_weights_name(weights[k], i);
            if (k == 0 || !mo_weights_find(weights[0], name))
                outcomes[compare(
                    request,
                    (const char *[]){name, is_one_pair ? mo_weights_name(weights[1], 0) : name})]++;
        }
    printf("%zu the same, %zu different\n", outcomes[SAME], outcomes[DIFFERENT]);
    return outcomes[TROUBLE] ? TROUBLE : outcomes[DIFFERENT] ? DIFFERENT : SAME;
}

int diff_command(int argc, char **argv) {
    static const struct option options[] = {
        {"atol", required_argument, NULL, 'a'}, {"rtol", required_argument, NULL, 'r'}, {0}};
    request_t request = {0};
    if (!read_arguments(&(syntax_t){"diff", "two files", options, take_tolerance, &request, 2, 2},
                        argc, argv, request.paths))
        return EXIT_USAGE;
    mo_status_t status = mo_stream_create_threads(&request.stream, 0);
    for (int k = 0; k < 2 && status == MO_OK; k++)
        status = mo_weights_open(&request.weights[k], request.paths[k], MO_TRUST_PADDING);
    for (int k = 0; k < 2 && status == MO_OK; k++)
        note_doubts(request.weights[k]);
    const int outcome =
        status == MO_OK ? compare_all(&request) : complain(TROUBLE, "%s", mo_last_error());
    mo_weights_release(request.weights[0]);
    mo_weights_release(request.weights[1]);
    mo_stream_release(request.stream);
    return outcome;
}
