/* Runs every registered test, and ends with the counts. */
#include "support/test.h"

#include <unistd.h>

enum { TIMEOUT_SECONDS = 240 };

static SRunner *runner;
static int skipped;

void register_test(const char *file, const TTest *test, int turns, const char *(*skip)(int turn)) {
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

const char *skip_unless_native(int turn) {
    (void)turn;
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
    return "a sanitizer manages this process's memory";
#elif defined(MO_SIMULATED_AVX512)
    return "simulated vectors take memory that real ones do not";
#else
    return getenv("MEMOBJ_QEMU") ? "an emulator manages this process's memory" : NULL;
#endif
}

static mo_isa_t isa_of(int turn) {
    return turn == 0        ? MO_ISA_SCALAR
           : ISA_TURNS == 2 ? MO_ISA_NEON
           : turn == 1      ? MO_ISA_AVX2
                            : MO_ISA_AVX512;
}

const char *skip_without_isa(int turn) {
    const mo_isa_t before = mo_cpu_get_isa();
    const bool runs = mo_cpu_set_isa(isa_of(turn)) == MO_OK;
    mo_cpu_set_isa(before);
    return runs ? NULL : "this CPU lacks that instruction set";
}

void use_isa(int turn) {
    OK(mo_cpu_set_isa(isa_of(turn)));
    ck_assert_int_eq(mo_cpu_get_isa(), isa_of(turn));
}

const char *skip_without_vector_isa(int turn) {
    return skip_without_isa(1 + turn % (ISA_TURNS - 1));
}

int use_vector_isa(int turn) {
    use_isa(1 + turn % (ISA_TURNS - 1));
    return turn / (ISA_TURNS - 1);
}

const char *skip_on_32_bits(int turn) {
    (void)turn;
    return sizeof(size_t) == 4 ? "a 32-bit process cannot address it" : NULL;
}

bool same_bytes(const void *a, const void *b, size_t size) {
    return memcmp(a, b, size) == 0;
}

int scaled_down(int trials) {
    const char *slowdown = getenv("MEMOBJ_SLOWDOWN");
    long divisor = slowdown ? strtol(slowdown, NULL, 10) : 1;
    return divisor > 1 ? trials / (int)divisor + 1 : trials;
}

const char *skip_without_data(int turn) {
    (void)turn;
    const char *folder = getenv("MEMOBJ_DATA");
    return folder && access(folder, R_OK) == 0 ? NULL : "MEMOBJ_DATA names no folder";
}

FILE *open_data(const char *name) {
    char path[4096];
    snprintf(path, sizeof path, "%s/%s", getenv("MEMOBJ_DATA"), name);
    FILE *file = fopen(path, "r");
    EXPECT(file, "cannot open %s", path);
    return file;
}

int main(int argc, char **argv) {
    (void)argc;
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
           failed, skipped);
    return failed || run == 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}

/* The sanitizers call these. GCC 12's misreads thread-local storage of libraries that are loaded
 * later, and PoCL keeps its compiler's memory to the end. */
const char *__asan_default_options(void) {
    return "intercept_tls_get_addr=0:print_suppressions=0";
}

const char *__lsan_default_suppressions(void) {
    return "leak:libpocl\nleak:libLLVM\nleak:libclang\n";
}
