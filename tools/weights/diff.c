/* memobj diff: two weights files, by value. */
#include "as_json.h"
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
    "Compares the tensors of the same name by value, whatever their formats, types, layouts and\n"
    "scales. An element differs if |a - b| > atol + rtol * |b|. Tensors that differ are listed "
    "from\n"
    "the worst down, by their relative RMS error, which is the norm of A - B over the norm of B.\n"
    "A .npy file is compared with another file's only tensor, whatever its name. Metadata is not\n"
    "compared. The exit status is 0 if nothing differs, 1 if something does, and 2 on any "
    "trouble.\n"
    "\n"
    "  --atol X   the absolute tolerance (default 0)\n"
    "  --rtol X   the relative tolerance (default 0)\n"
    "  --json     write one JSON object instead, with the measures of every tensor\n";

enum { SAME, DIFFERENT, TROUBLE };

typedef struct {
    const char *paths[2];
    mo_weights_t *weights[2];
    double absolute, relative;
    bool as_json;
} request_t;

static bool take_option(int option, const char *value, void *context) {
    request_t *request = context;
    if (option == 'j')
        return request->as_json = true;
    char *end = NULL;
    const double number = *(option == 'a' ? &request->absolute : &request->relative) =
        strtod(value, &end);
    if (end == value || *end || !isfinite(number) || number < 0)
        return !complain(EXIT_USAGE,
                         "--%ctol \"%s\" must be a number such as 1e-3, and not negative", option,
                         value);
    return true;
}

/* With no tolerance, tensors that do not differ are equal, and need no measuring. */
static mo_status_t compare_values(finding_t *finding, const request_t *request,
                                  mo_memory_t *const tensors[2]) {
    finding->count = mo_desc_element_count(mo_memory_desc(tensors[0]));
    MO_RETURN_ON_ERROR(mo_memory_compare(tensors[0], tensors[1], request->absolute,
                                         request->relative, &finding->comparison, NULL));
    const bool is_wanted = finding->comparison.differing ||
                           (request->as_json && (request->absolute != 0 || request->relative != 0));
    return is_wanted ? mo_memory_measure_error(tensors[0], tensors[1], &finding->measures, NULL)
                     : MO_OK;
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
static void compare_bytes(finding_t *finding, mo_memory_t *const tensors[2]) {
    const mo_weights_entry_t *const *entries = finding->entries;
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
    finding->count = (int64_t)size;
    finding->comparison.differing = (int64_t)differing;
    finding->comparison.worst_index[0] = (int64_t)first;
}

static mo_status_t compare(finding_t *finding, const request_t *request) {
    const mo_weights_entry_t *a = finding->entries[0], *b = finding->entries[1];
    if (!a || !b || a->rank != b->rank ||
        memcmp(a->dims, b->dims, (size_t)a->rank * sizeof *a->dims) != 0)
        return MO_OK;
    const bool as_bytes = !a->dtype || !b->dtype;
    if (as_bytes && (strcmp(a->type, b->type) != 0 || a->group || b->group))
        return MO_OK;
    mo_memory_t *tensors[2] = {NULL, NULL};
    mo_status_t status = MO_OK;
    finding->way = as_bytes ? BY_BYTES : BY_VALUES;
    for (int k = 0; k < 2 && status == MO_OK; k++) {
        const mo_weights_entry_t *entry = finding->entries[k];
        status = (as_bytes       ? mo_weights_get_bytes
                  : entry->group ? mo_weights_get_scaled
                                 : mo_weights_get)(&tensors[k], request->weights[k], entry->name);
    }
    if (status == MO_OK && as_bytes)
        compare_bytes(finding, tensors);
    else if (status == MO_OK)
        status = compare_values(finding, request, tensors);
    mo_memory_release(tensors[0]);
    mo_memory_release(tensors[1]);
    return status;
}

/* A difference that has no measure counts as the worst. */
static double badness_of(const finding_t *finding) {
    return finding->way != BY_VALUES && is_a_difference(finding) ? HUGE_VAL
                                                                 : finding->measures.relative_rms;
}

static int worst_first(const void *first, const void *second) {
    const finding_t *a = first, *b = second;
    if (badness_of(a) != badness_of(b))
        return badness_of(a) > badness_of(b) ? -1 : 1;
    return (a->place > b->place) - (a->place < b->place);
}

static void print_difference(const finding_t *finding, const request_t *request) {
    const mo_weights_entry_t *a = finding->entries[0], *b = finding->entries[1];
    const mo_comparison_t *comparison = &finding->comparison;
    write_name(stdout, (a ? a : b)->name);
    fputs(": ", stdout);
    if (!a || !b) {
        fputs("only in ", stdout);
        write_name(stdout, request->paths[!a]);
    } else if (finding->way == BY_BYTES) {
        printf("%" PRId64 " of %" PRId64 " bytes differ, the first at [%" PRId64 "]",
               comparison->differing, finding->count, *comparison->worst_index);
    } else if (finding->way == BY_VALUES) {
        printf("%" PRId64 " of %" PRId64 " elements differ, at most by %g, at [",
               comparison->differing, finding->count, comparison->worst_error);
        for (int d = 0; d < a->rank; d++)
            printf("%s%" PRId64, d ? ", " : "", comparison->worst_index[d]);
        printf("]; relative RMS error %.4g, cosine %.6f", finding->measures.relative_rms,
               finding->measures.cosine);
    } else {
        for (int k = 0; k < 2; k++) {
            char desc[MO_DESC_TEXT_SIZE];
            describe_tensor(request->weights[k], finding->entries[k], desc);
            fputs(k ? " against " : "", stdout);
            write_name(stdout, desc);
        }
    }
    putchar('\n');
}

/* Returns how many findings there are. `*has_trouble` says whether any tensors could not be
 * compared. */
static size_t compare_all(finding_t *findings, bool *has_trouble, const request_t *request) {
    mo_weights_t *const *weights = request->weights;
    const bool is_one_pair = mo_weights_object_count(weights[0]) == 1 &&
                             mo_weights_object_count(weights[1]) == 1 &&
                             (mo_weights_format(weights[0]) == MO_FORMAT_NPY ||
                              mo_weights_format(weights[1]) == MO_FORMAT_NPY);
    size_t count = 0;
    for (int k = 0; k < 2 - is_one_pair; k++)
        for (size_t i = 0; i < mo_weights_object_count(weights[k]); i++) {
            const char *name = mo_weights_object(weights[k], i)->name;
            const mo_weights_entry_t *a = mo_weights_find_object(weights[0], name),
                                     *b = is_one_pair ? mo_weights_object(weights[1], 0)
                                                      : mo_weights_find_object(weights[1], name);
            if (k == 1 && a)
                continue;
            findings[count] = (finding_t){{a, b},
                                          .place = count,
                                          .comparison = {.struct_size = sizeof(mo_comparison_t)},
                                          .measures = {sizeof(mo_error_measures_t), .cosine = 1}};
            if (compare(&findings[count], request) == MO_OK)
                count++;
            else
                *has_trouble = complain(TROUBLE, "%s", mo_last_error());
        }
    return count;
}

static int diff(const request_t *request) {
    finding_t *findings = calloc(mo_weights_object_count(request->weights[0]) +
                                     mo_weights_object_count(request->weights[1]) + 1,
                                 sizeof *findings);
    if (!findings)
        return complain(TROUBLE, "out of memory");
    bool has_trouble = false;
    const size_t count = compare_all(findings, &has_trouble, request);
    size_t different = 0;
    qsort(findings, count, sizeof *findings, worst_first);
    for (size_t i = 0; i < count; i++) {
        different += is_a_difference(&findings[i]);
        if (is_a_difference(&findings[i]) && !request->as_json)
            print_difference(&findings[i], request);
    }
    if (request->as_json)
        has_trouble |= diff_as_json(findings, count) != EXIT_SUCCESS;
    else
        printf("%zu the same, %zu different\n", count - different, different);
    free(findings);
    return has_trouble ? TROUBLE : different ? DIFFERENT : SAME;
}

int diff_command(int argc, char **argv) {
    static const struct option options[] = {{"atol", required_argument, NULL, 'a'},
                                            {"rtol", required_argument, NULL, 'r'},
                                            {"json", no_argument, NULL, 'j'},
                                            {0}};
    request_t request = {0};
    if (!read_arguments(&(syntax_t){"diff", "two files", options, take_option, &request, 2, 2},
                        argc, argv, request.paths))
        return EXIT_USAGE;
    mo_status_t status = MO_OK;
    for (int k = 0; k < 2 && status == MO_OK; k++)
        status = mo_weights_open(&request.weights[k], request.paths[k], MO_TRUST_PADDING);
    for (int k = 0; k < 2 && status == MO_OK; k++)
        note_doubts(request.weights[k]);
    const int outcome = status == MO_OK ? diff(&request) : complain(TROUBLE, "%s", mo_last_error());
    mo_weights_release(request.weights[0]);
    mo_weights_release(request.weights[1]);
    return outcome;
}
