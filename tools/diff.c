/* memobj diff: two weights files, by value. */
#include "arguments.h"
#include "commands.h"
#include "listing.h"
#include "terminal.h"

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

static void report(const char *name, const mo_comparison_t *result, const mo_desc_t *desc,
                   bool as_bytes) {
    write_name(stdout, name);
    printf(": %" PRId64 " of %" PRId64 " %s differ, at most by %g, at [", result->differing,
           mo_desc_element_count(desc), as_bytes ? "bytes" : "elements", result->worst_error);
    for (int d = 0; d < mo_desc_rank(desc); d++)
        printf("%s%" PRId64, d ? ", " : "", result->worst_index[d]);
    puts("]");
}

/* Types that we lack are compared as bytes. */
static int compare_values(const request_t *request, const char *const names[2], bool as_bytes) {
    mo_memory_t *tensors[2] = {NULL, NULL};
    mo_comparison_t result = {.struct_size = sizeof result};
    mo_status_t status = MO_OK;
    for (int k = 0; k < 2 && status == MO_OK; k++)
        status = (as_bytes ? mo_weights_get_bytes : mo_weights_get)(&tensors[k],
                                                                    request->weights[k], names[k]);
    if (status == MO_OK)
        status = mo_memory_compare(tensors[0], tensors[1], as_bytes ? 0 : request->absolute,
                                   as_bytes ? 0 : request->relative, &result, request->stream);
    if (status != MO_OK)
        complain(TROUBLE, "%s", mo_last_error());
    else if (result.differing)
        report(names[0], &result, mo_memory_desc(tensors[0]), as_bytes);
    mo_memory_release(tensors[0]);
    mo_memory_release(tensors[1]);
    return status != MO_OK ? TROUBLE : result.differing ? DIFFERENT : SAME;
}

static int compare(const request_t *request, const char *const names[2]) {
    const mo_weights_entry_t *a = mo_weights_find(request->weights[0], names[0]),
                             *b = mo_weights_find(request->weights[1], names[1]);
    const bool as_bytes = a && b && (!a->dtype || !b->dtype);
    if (a && b && a->rank == b->rank &&
        memcmp(a->dims, b->dims, (size_t)a->rank * sizeof *a->dims) == 0 &&
        (!as_bytes || (strcmp(a->type, b->type) == 0 && a->size == b->size)))
        return compare_values(request, names, as_bytes);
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
    mo_status_t status = create_stream_on_all_cores(&request.stream);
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
