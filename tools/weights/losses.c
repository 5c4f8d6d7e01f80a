#include "losses.h"

#include "common/commands.h"
#include "range.h"
#include "sparing.h"

#include <memobj/backend.h>
#include <memobj/inspect.h>

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

enum { TEXT_SIZE = 1024 };

mo_status_t note_or_refuse(const losses_t *losses, const char *text) {
    if (!losses->replaces_input) {
        complain(EXIT_SUCCESS, "%s", text);
        return MO_OK;
    }
    char refusal[TEXT_SIZE + 100];
    snprintf(refusal, sizeof refusal, "%s; OUT is IN, so nothing is changed: write another file",
             text);
    return mo_backend_fail(MO_INVALID_ARGUMENT, refusal);
}

static mo_status_t describe_losses(char text[TEXT_SIZE], const mo_losses_t *found, const char *name,
                                   const mo_memory_t *tensor, mo_dtype_t dtype) {
    const struct {
        int64_t count;
        const char *what;
    } kinds[] = {{found->out_of_range, "out of range"},
                 {found->infinities, "infinite"},
                 {found->nans, "NaN"},
                 {found->underflowed, "so small that only zeros are left"}};
    range_t range;
    const mo_status_t status = measure_range(&range, tensor);
    int length = sprintf(text, "%.200s has values", name);
    if (*range.least)
        length += sprintf(text + length, " from %s to %s,", range.least, range.greatest);
    length += sprintf(text + length, " which %s cannot all hold", mo_dtype_name(dtype));
    const char *separator = " (";
    for (size_t i = 0; i < sizeof kinds / sizeof *kinds; i++)
        if (kinds[i].count) {
            length += sprintf(text + length, "%s%" PRId64 " %s", separator, kinds[i].count,
                              kinds[i].what);
            separator = ", ";
        }
    sprintf(text + length, "); --match can give it a wider type");
    return status;
}

mo_status_t look_for_losses(losses_t *losses, const char *name, const mo_memory_t *tensor,
                            mo_dtype_t dtype) {
    const mo_dtype_t old = mo_desc_dtype(mo_memory_desc(tensor));
    const bool is_whole = !is_float(dtype) && mo_dtype_class(dtype) != MO_CLASS_COMPLEX;
    if (is_float(old) && is_whole && losses->unscaled++ == 0)
        complain(EXIT_SUCCESS, "%s is rounded to whole numbers, with no scale; q8_0 and q4_0 scale",
                 name);
    mo_losses_t found = {.struct_size = sizeof found};
    mo_status_t status = mo_memory_count_losses(tensor, dtype, &found, NULL);
    const bool is_lossy = found.out_of_range || found.infinities || found.nans || found.underflowed;
    if (status != MO_OK || !is_lossy || losses->lossy++)
        return status;
    char text[TEXT_SIZE];
    status = describe_losses(text, &found, name, tensor, dtype);
    return status == MO_OK ? note_or_refuse(losses, text) : status;
}

void report_losses(const losses_t *losses) {
    if (losses->unscaled > 1)
        complain(EXIT_SUCCESS, "%zu more were rounded with no scale", losses->unscaled - 1);
    if (losses->lossy > 1)
        complain(EXIT_SUCCESS, "%zu more have values that their new type cannot hold",
                 losses->lossy - 1);
}
