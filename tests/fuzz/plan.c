/* Any file is refused with a line, or gets a valid plan that is written as a file with the same
 * rows. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE 1
#endif
#include "plans/plan_file.h"
#include "support/plans.h"

#include <string.h>

#define HOLDS(condition) ((condition) ? (void)0 : abort())

static bool read_bytes(plan_file_t *plan, const void *data, size_t size) {
    FILE *file = fmemopen((void *)data, size, "r");
    const bool read = plan_file_read(plan, file, 1, size % 2);
    fclose(file);
    return read;
}

static void write_and_read_back(const plan_file_t *plan, const mo_arena_plan_t *solved) {
    char *text = NULL;
    size_t size = 0;
    plan_file_t again;
    FILE *file = open_memstream(&text, &size);
    plan_file_write(plan, mo_arena_plan_offsets(solved), file);
    fflush(file);
    HOLDS(read_bytes(&again, text, size) && again.count == plan->count);
    for (size_t i = 0; i < plan->count; i++)
        HOLDS(strcmp(again.rows[i].id, plan->rows[i].id) == 0 &&
              again.items[i].size == plan->items[i].size);
    plan_svg_write(plan, solved, file);
    fclose(file);
    free(text);
    plan_file_free(&again);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    plan_file_t plan;
    mo_arena_plan_t *solved = NULL;
    if (!read_bytes(&plan, data, size)) {
        HOLDS(strncmp(plan.error, "line ", 5) == 0);
    } else if (mo_arena_plan_create(&solved, plan.items, plan.count,
                                    &(mo_arena_options_t){sizeof(mo_arena_options_t), .effort = 50,
                                                          .fixed_offsets = plan.offsets}) ==
               MO_OK) {
        HOLDS(!fault_in_plan(solved, plan.items, plan.count));
        write_and_read_back(&plan, solved);
    }
    mo_arena_plan_release(solved);
    plan_file_free(&plan);
    return 0;
}
