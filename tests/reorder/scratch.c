/* Reorders on a thread that finds every scratch area in use. */
#include "run/scratch.h"
#include "support/fixtures.h"
#include "support/trial.h"

static void take_all_and_reorder(const mo_scratch_t *scratch, void *areas) {
    if (scratch->room.tile_bytes == MO_TILE_BYTES) {
        ++*(int *)areas;
        mo_with_scratch(take_all_and_reorder, areas);
        return;
    }
    random_t random = {17};
    trial_t *trial = malloc(sizeof *trial);
    for (int i = 0; i < scaled_down(1500); i++) {
        draw_trial(&random, trial, i % 10 ? 2000 : 30000, i % 3);
        check_trial(&random, trial, NULL);
    }
    free(trial);
}

TEST_EACH_ISA(small_tiles_match_the_oracle) {
    use_isa(_i);
    int areas = 0;
    mo_with_scratch(take_all_and_reorder, &areas);
    ck_assert_int_gt(areas, 1);
}
