/* Check tests that register themselves, and assertions on statuses. */
#ifndef TESTS_SUPPORT_TEST_H
#define TESTS_SUPPORT_TEST_H

#include <memobj/memobj.h>

#include <check.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define COUNT(array) ((int)(sizeof(array) / sizeof((array)[0])))

/* `skip` gives the reason why turn `_i` cannot run here, or NULL. */
void register_test(const char *file, const TTest *test, int turns, const char *(*skip)(int turn));

/* The body runs in its own process for each `_i` below `turns`. CK_RUN_CASE=name picks a test. */
#define TEST_UNLESS(name, turns, skip)                                                             \
    static const TTest *name;                                                                      \
    __attribute__((constructor)) static void register_##name(void) {                               \
        register_test(__FILE__, name, turns, skip);                                                \
    }                                                                                              \
    START_TEST(name)
#define TEST_EACH(name, turns) TEST_UNLESS(name, turns, NULL)
#define TEST(name) TEST_EACH(name, 1)

/* Check's own assertions write to a file each time they pass, which is too slow for loops. */
#define EXPECT(condition, ...)                                                                     \
    do {                                                                                           \
        if (!(condition))                                                                          \
            ck_abort_msg(__VA_ARGS__);                                                             \
    } while (0)

#define OK(call) EXPECT((call) == MO_OK, "%s failed: %s", #call, mo_last_error())

bool same_bytes(const void *a, const void *b, size_t size);
#define SAME_BYTES(a, b, size) EXPECT(same_bytes(a, b, size), "%s differs from %s", #a, #b)

/* The call fails with `status`, and the message holds `text`. */
#define FAILS(status, text, call)                                                                  \
    do {                                                                                           \
        mo_status_t returned = (call);                                                             \
        EXPECT(returned == (status) && strstr(mo_last_error(), text),                              \
               "%s: wanted %s with \"%s\", got %s with \"%s\"", #call, mo_status_name(status),     \
               text, mo_status_name(returned), mo_last_error());                                   \
    } while (0)

/* Runs the body on each instruction set of this architecture, from scalar up, after `use_isa(_i)`.
 */
#if defined(__x86_64__)
enum { ISA_TURNS = 3 };
#else
enum { ISA_TURNS = 2 };
#endif
#define TEST_EACH_ISA(name) TEST_UNLESS(name, ISA_TURNS, skip_without_isa)
const char *skip_without_isa(int turn);
void use_isa(int turn);

/* The same without scalar, `turns` times over, after `use_vector_isa(_i)`, which gives the turn. */
#define TEST_VECTORS(name, turns)                                                                  \
    TEST_UNLESS(name, (ISA_TURNS - 1) * (turns), skip_without_vector_isa)
const char *skip_without_vector_isa(int turn);
int use_vector_isa(int turn);

/* A property test's number of trials: divided by MEMOBJ_SLOWDOWN, which slow builds set. It is not
 * for a loop whose index picks from a table of cases, as that would leave cases out. */
int scaled_down(int trials);

/* The same for such a loop, which keeps at least one trial for each of its `kinds`. */
int scaled_down_over(int kinds, int trials);

const char *skip_on_32_bits(int turn);

/* For tests of stacks, forks and address spaces, which sanitizers and emulators have their own of.
 */
const char *skip_unless_native(int turn);

/* For tests that read the public data in the folder MEMOBJ_DATA. */
const char *skip_without_data(int turn);
FILE *open_data(const char *name);

#endif
