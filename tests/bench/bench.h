/* Timing contenders against each other in one process. */
#ifndef TESTS_BENCH_BENCH_H
#define TESTS_BENCH_BENCH_H

#include <memobj/memobj.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define COUNT(array) ((int)(sizeof(array) / sizeof((array)[0])))
#define MUST(call) ((call) == MO_OK ? (void)0 : give_up(#call))

/* Does its work `repeats` times. */
typedef void (*contender_t)(void *context, long repeats);

#define CONTENDER(name, type, ...)                                                                 \
    static void name(void *context, long repeats) {                                                \
        type *const job = context; /* NOLINT(bugprone-macro-parentheses): a type */                \
        for (long repeat = 0; repeat < repeats; repeat++) {                                        \
            __VA_ARGS__;                                                                           \
            __asm__ volatile("" : : "r"(job) : "memory");                                          \
        }                                                                                          \
    }

enum { MAX_CONTENDERS = 6 };

/* Gives each contender's median nanoseconds, from batches run in turns. NULL ones get NaN. */
void race(void *context, int count, const contender_t *contenders, double *nanoseconds);

double now_in_seconds(void);
_Noreturn void give_up(const char *call);
mo_desc_t *must_parse(const char *text);

mo_memory_t *create_flat(mo_dtype_t dtype, size_t count);

/* Both give values within 4 of zero, as weights and activations have, over and over. */
void fill_with_values(uint8_t *bytes, size_t size, mo_dtype_t dtype);
mo_memory_t *create_with_values(const char *text);

/* Argument `index` if it is there and above zero. */
int number_or(int argc, char **argv, int index, int otherwise);

/* A file in the folder MEMOBJ_DATA. Without it, this says that the work is skipped. */
FILE *open_data_if_there(const char *name);

/* Sets oneDNN's thread count, and returns our stream for as many: NULL for one. */
mo_stream_t *use_threads(int threads);

/* Each sorts `values`. */
double median(double *values, int count);
double minimum(double *values, int count);
double percentile(double *values, int count, int percent);
double geometric_mean(const double *values, int count);

/* Prints a figure beside its target, and whether it is met. */
void at_least(const char *what, double figure, double target);
void at_most(const char *what, double figure, double target);

/* The groups. Each takes the arguments that follow its name, as cases to run instead of its own. */
void bench_pad(int argc, char **argv);
void bench_object(int argc, char **argv);
void bench_reorder(int argc, char **argv);
void bench_models(int argc, char **argv);
void bench_unaligned(int argc, char **argv);
void bench_types(int argc, char **argv);
void bench_cliffs(int argc, char **argv);
void bench_hunt(int argc, char **argv);
void bench_odd(int argc, char **argv);
void bench_calls(int argc, char **argv);
void bench_tokens(int argc, char **argv);
void bench_threads(int argc, char **argv);
void bench_growth(int argc, char **argv);
void bench_alloc(int argc, char **argv);
void bench_checker(int argc, char **argv);
void bench_plan(int argc, char **argv);
void bench_device(int argc, char **argv);
void bench_exchange(int argc, char **argv);

#endif
