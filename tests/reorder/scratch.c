/* The pool of scratch, when threads outnumber its areas. */
#include "run/scratch.h"
#include "support/fixtures.h"
#include "support/trial.h"

#include <limits.h>
#include <sys/wait.h>
#include <unistd.h>

static size_t cores = 2;

size_t __wrap_mo_os_count_cores(void);
size_t __wrap_mo_os_count_cores(void) {
    return cores;
}

static int count_areas(const mo_scratch_t *areas) {
    return areas ? 1 + count_areas(areas->next) : 0;
}

/* These layouts cut the blocks, which are therefore converted a slab at a time. */
static void decode_and_transpose(int index, void *stream) {
    mo_memory_t *values = create("f32:256x1024:aB24b"), *blocks = create("q8_0:256x1024"),
                *result = create("f32:256x1024:Ba24b");
    OK(mo_memory_fill(values, 127 * (index + 1), NULL));
    OK(mo_reorder(blocks, values, NULL, stream));
    OK(mo_reorder(result, blocks, NULL, stream));
    mo_comparison_t comparison = {.struct_size = sizeof comparison};
    OK(mo_memory_compare(result, values, 0, 0, &comparison, NULL));
    EXPECT(comparison.differing == 0, "thread %d has another's values", index);
    RELEASE(values, blocks, result);
}

TEST(more_threads_than_areas_take_turns) {
    mo_scratch_t *lent = mo_scratch_lend(INT_MAX);
    int jobs = 0;
    mo_stream_t *stream = threaded_stream(3, &jobs);
    run_threads(scaled_down_over(8, 80), decode_and_transpose, NULL);
    decode_and_transpose(0, stream); /* nothing can be lent to its threads, so it goes on alone */
    ck_assert_int_eq(jobs, 0);
    mo_scratch_return(lent);
    decode_and_transpose(0, stream);
    ck_assert_int_gt(jobs, 0);
    mo_stream_release(stream);
}

TEST(a_machine_with_many_cores_has_an_area_for_each) {
    cores = 96;
    mo_scratch_t *lent = mo_scratch_lend(INT_MAX);
    ck_assert_int_ge(count_areas(lent), 96);
    for (const mo_scratch_t *area = lent; area; area = area->next)
        ck_assert_uint_eq((uintptr_t)area->tiles % MO_CACHE_LINE, 0);
    mo_scratch_return(lent);
    int jobs = 0;
    mo_stream_t *stream = threaded_stream(96, &jobs);
    decode_and_transpose(0, stream);
    mo_stream_release(stream);
}

TEST_UNLESS(a_child_gets_back_the_areas_of_threads_that_are_gone, 1, skip_unless_native) {
    const int lendable = count_areas(mo_scratch_lend(INT_MAX));
    ck_assert_ptr_null(mo_scratch_lend(1));
    const pid_t child = fork();
    if (child == 0)
        _exit(count_areas(mo_scratch_lend(INT_MAX)) != lendable);
    int status = -1;
    ck_assert(waitpid(child, &status, 0) == child && status == 0);
}
