/* Runs every registered test, and ends with the counts. */
#include "support/test.h"

enum { TIMEOUT_SECONDS = 240 };

static SRunner *runner;
static int skipped, left_out;

static bool has_word(const char *list, const char *word) {
    const size_t length = strlen(word);
    for (const char *at = list; (at = strstr(at, word)); at++)
        if ((at == list || at[-1] <= ' ') && at[length] <= ' ')
            return true;
    return false;
}

/* MEMOBJ_LEAVE_OUT lists tests that do not run, by name or by file, as in "tests/alloc/arena.c". */
static bool is_left_out(const char *file, const char *name) {
    const char *list = getenv("MEMOBJ_LEAVE_OUT"), *path = file;
    for (const char *at = file; (at = strstr(at, "tests/")); at++)
        path = at;
    return list && (has_word(list, path) || has_word(list, name));
}

void register_test(const char *file, const TTest *test, int turns, const char *(*skip)(int turn)) {
    if (is_left_out(file, test->name)) {
        left_out += turns;
        return;
    }
    TCase *tcase = tcase_create(test->name);
    tcase_set_timeout(tcase, TIMEOUT_SECONDS);
    for (int turn = 0; turn < turns; turn++) {
        const char *reason = skip ? skip(turn) : NULL;
        if (reason) {
            printf("skipped: %s, turn %d (%s)\n", test->name, turn, reason);
            skipped++;
        } else {
            tcase_add_loop_test(tcase, test, turn, turn + 1);
        }
    }
    Suite *suite = suite_create(strrchr(file, '/') + 1);
    suite_add_tcase(suite, tcase);
    if (runner)
        srunner_add_suite(runner, suite);
    else
        runner = srunner_create(suite);
}

/* Under MEMOBJ_CHECK=1, a test that makes a mistake on purpose must say so. */
static void fail_on_report(mo_mistake_t mistake, const char *text, void *context) {
    (void)mistake, (void)context;
    ck_abort_msg("%s", text);
}

int main(int argc, char **argv) {
    (void)argc;
    mo_checker_set_callback(fail_on_report, NULL);
    if (left_out)
        printf("skipped: %d tests (MEMOBJ_LEAVE_OUT names them)\n", left_out);
    if (!runner)
        runner = srunner_create(NULL);
    fflush(stdout);
    srunner_run_all(runner, CK_SILENT);
    int run = srunner_ntests_run(runner), failed = srunner_ntests_failed(runner);
    TestResult **failures = srunner_failures(runner);
    for (int i = 0; i < failed; i++)
        printf("FAILED: %s (%s:%d): %s\n", tr_tcname(failures[i]), tr_lfile(failures[i]),
               tr_lno(failures[i]), tr_msg(failures[i]));
    free(failures);
    srunner_free(runner);
    const char *slash = strrchr(argv[0], '/');
    printf("%s: %d passed, %d failed, %d skipped\n", slash ? slash + 1 : argv[0], run - failed,
           failed, skipped + left_out);
    return failed || run + left_out == 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}

/* The sanitizers call these. GCC 12's misreads thread-local storage of libraries that are loaded
 * later, and PoCL keeps its compiler's memory to the end. */
const char *__asan_default_options(void) {
    return "intercept_tls_get_addr=0:print_suppressions=0";
}

const char *__lsan_default_suppressions(void) {
    return "leak:libpocl\nleak:libLLVM\nleak:libclang\n";
}
