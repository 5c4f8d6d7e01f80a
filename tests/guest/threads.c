/* The stream that has threads of its own. */
#include "support/fixtures.h"

#include <stdatomic.h>
#ifdef __linux__
#include <dirent.h>
#include <sched.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>
#endif

/* The work is large enough for sixteen threads, and the values tell one caller from another. */
static void transpose_on(mo_stream_t *stream, int seed) {
    enum { SIDE = 1024 };
    mo_memory_t *src = create("s32:1024x1024"), *dst = create("s32:1024x1024:ba");
    int32_t *from = mo_memory_get_data_handle(src), *to = mo_memory_get_data_handle(dst);
    for (int i = 0; i < SIDE * SIDE; i++)
        from[i] = i + seed;
    OK(mo_reorder(dst, src, NULL, stream));
    int wrong = 0;
    for (int i = 0; i < SIDE * SIDE; i++)
        wrong += to[i] != i % SIDE * SIDE + i / SIDE + seed;
    /* A ck_assert takes a lock even if it passes, and a forked child might find that taken. */
    EXPECT(wrong == 0, "%d elements are wrong", wrong);
    RELEASE(src, dst);
}

static void transpose_often(int index, void *stream) {
    for (int turn = 0; turn < scaled_down_over(2, 8); turn++)
        transpose_on(stream, 100 * index + turn);
}

TEST_EACH(own_threads_serve_several_callers_at_once, 3) {
    mo_stream_t *stream = NULL;
    OK(mo_stream_create_threads(&stream, (int[]){0, 1, 5}[_i]));
    run_threads(3, transpose_often, stream);
    mo_stream_release(stream);
}

#ifdef __linux__
static int count_threads(void) {
    DIR *tasks = opendir("/proc/self/task");
    int count = 0;
    for (const struct dirent *entry; (entry = readdir(tasks));)
        count += entry->d_name[0] != '.';
    closedir(tasks);
    return count;
}

/* A thread that has been joined may still be listed for a moment. */
static void expect_threads(int count) {
    while (count_threads() > count)
        sched_yield();
    ck_assert_int_eq(count_threads(), count);
}

/* Whether every other thread is waiting in the kernel. The state follows the name in brackets. */
static bool others_sleep(void) {
    DIR *tasks = opendir("/proc/self/task");
    int awake = 0;
    for (const struct dirent *entry; (entry = readdir(tasks));) {
        char text[512];
        snprintf(text, sizeof text, "/proc/self/task/%s/stat", entry->d_name);
        FILE *file = entry->d_name[0] == '.' ? NULL : fopen(text, "r");
        awake += file && fgets(text, sizeof text, file) && strrchr(text, ')')[2] != 'S';
        if (file)
            fclose(file);
    }
    closedir(tasks);
    return awake == 1;
}

TEST_UNLESS(threads_start_for_large_work_then_sleep_and_end_with_the_stream, 1,
            skip_unless_native) {
    const int before = count_threads();
    mo_stream_t *stream = NULL;
    mo_memory_t *small = create("f32:100x1000"), *turned = create("f32:100x1000:ba");
    OK(mo_stream_create_threads(&stream, 4));
    OK(mo_memory_fill(small, 1, stream));
    OK(mo_reorder(turned, small, NULL, stream));
    expect_threads(before);
    for (int turn = 0; turn < 2; turn++) {
        transpose_on(stream, turn);
        expect_threads(before + 3);
        while (!others_sleep())
            sched_yield();
    }
    mo_stream_release(stream);
    expect_threads(before);
    RELEASE(small, turned);
}

TEST_UNLESS(the_default_is_a_thread_for_each_allowed_core, 2, skip_unless_native) {
    cpu_set_t allowed;
    ck_assert_int_eq(sched_getaffinity(0, sizeof allowed, &allowed), 0);
    for (size_t core = 0; CPU_COUNT(&allowed) > _i + 1; core++)
        CPU_CLR(core, &allowed);
    ck_assert_int_eq(sched_setaffinity(0, sizeof allowed, &allowed), 0);
    const int before = count_threads();
    mo_stream_t *stream = NULL;
    OK(mo_stream_create_threads(&stream, 0));
    transpose_on(stream, 0);
    expect_threads(before + CPU_COUNT(&allowed) - 1);
    mo_stream_release(stream);
}

static atomic_bool done;

/* Every other child releases the stream without having used it. */
static void work_or_fork(int index, void *stream) {
    while (index == 0 && !done)
        transpose_on(stream, 0);
    for (int turn = 0; index == 1 && turn < scaled_down_over(2, 20); turn++) {
        int status = -1;
        const pid_t child = fork();
        if (child == 0) {
            signal(SIGALRM, SIG_DFL);
            alarm(20);
            if (turn % 2)
                transpose_on(stream, turn);
            const int threads = count_threads();
            mo_stream_release(stream);
            _exit(threads != (turn % 2 ? 3 : 1));
        }
        EXPECT(waitpid(child, &status, 0) == child && status == 0, "child %d: status %d", turn,
               status);
    }
    done = true;
}

TEST_UNLESS(a_forked_child_starts_threads_of_its_own, 1, skip_unless_native) {
    mo_stream_t *stream = NULL;
    OK(mo_stream_create_threads(&stream, 3));
    transpose_on(stream, 0);
    run_threads(2, work_or_fork, stream);
    mo_stream_release(stream);
}
#endif
