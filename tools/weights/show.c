/* memobj show: one tensor's values and their range. */
#include "common/arguments.h"
#include "common/commands.h"
#include "range.h"
#include "common/terminal.h"

#include <memobj/memobj.h>
#include <memobj/weights.h>

#include <inttypes.h>
#include <stdlib.h>

const char show_help[] =
    "Usage: memobj show FILE [NAME]\n"
    "\n"
    "Shows a tensor's descriptor, its values as NumPy prints them, and the least and the greatest\n"
    "of those that are finite. A quantised tensor's scales are applied. NAME may be left out if\n"
    "the file has one tensor.\n";

static mo_status_t show_range(const mo_memory_t *tensor) {
    range_t range;
    const mo_status_t status = measure_range(&range, tensor);
    if (status == MO_OK && *range.least)
        printf("min %s, max %s\n", range.least, range.greatest);
    if (status == MO_OK && range.nans + range.infinities)
        printf("%" PRId64 " NaN, %" PRId64 " infinite\n", range.nans, range.infinities);
    return status;
}

static int show(const mo_weights_t *weights, const char *name) {
    mo_memory_t *tensor = NULL;
    if (!name && mo_weights_object_count(weights) != 1)
        return complain(EXIT_USAGE, "the file has %zu tensors, so name one; see memobj list",
                        mo_weights_object_count(weights));
    name = name ? name : mo_weights_object(weights, 0)->name;
    const mo_weights_entry_t *entry = mo_weights_find_object(weights, name);
    entry = entry ? entry : mo_weights_find(weights, name);
    if (entry && !entry->dtype)
        return complain(
            EXIT_FAILURE,
            "%s is %s of rank %d, whose values cannot be shown; convert and diff take it as bytes",
            name, entry->type, entry->rank);
    mo_status_t status =
        (entry && !entry->group ? mo_weights_get : mo_weights_get_scaled)(&tensor, weights, name);
    if (status == MO_OK && entry) {
        char desc[MO_DESC_TEXT_SIZE];
        mo_desc_format(mo_memory_desc(tensor), desc, sizeof desc);
        write_name(stdout, name);
        printf("  %s", desc);
        print_scaling(entry);
        putchar('\n');
        status = mo_memory_print(tensor, stdout, NULL);
    }
    if (status == MO_OK)
        status = show_range(tensor);
    mo_memory_release(tensor);
    return status == MO_OK ? EXIT_SUCCESS : complain(EXIT_FAILURE, "%s", mo_last_error());
}

int show_command(int argc, char **argv) {
    const char *words[2] = {NULL, NULL};
    mo_weights_t *weights = NULL;
    if (!read_arguments(
            &(syntax_t){"show", "FILE and NAME", (struct option[]){{0}}, NULL, NULL, 1, 2}, argc,
            argv, words))
        return EXIT_USAGE;
    if (mo_weights_open(&weights, words[0], MO_TRUST_PADDING) != MO_OK)
        return complain(EXIT_FAILURE, "%s", mo_last_error());
    const int status = show(weights, words[1]);
    note_doubts(weights);
    mo_weights_release(weights);
    return status;
}
