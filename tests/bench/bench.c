#include "bench/bench.h"

#include "support/random.h"

#include <limits.h>
#include <math.h>
#include <time.h>

enum { MIN_ROUNDS = 7, MAX_ROUNDS = 31 };
static const double batch_seconds = 1e-3, race_seconds = 0.1;

double now_in_seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

static double time_batch(contender_t contender, void *context, long repeats) {
    double start = now_in_seconds();
    contender(context, repeats);
    return now_in_seconds() - start;
}

void race(void *context, int count, const contender_t *contenders, double *nanoseconds) {
    long repeats[MAX_CONTENDERS];
    double samples[MAX_CONTENDERS][MAX_ROUNDS];
    for (int c = 0; c < count; c++) {
        repeats[c] = 1;
        if (contenders[c])
            contenders[c](context, 1);
        while (contenders[c] && time_batch(contenders[c], context, repeats[c]) < batch_seconds)
            repeats[c] *= 2;
    }
    int rounds = 0;
    for (double end = now_in_seconds() + race_seconds;
         rounds < MIN_ROUNDS || (rounds < MAX_ROUNDS && now_in_seconds() < end); rounds++)
        for (int c = 0; c < count; c++) {
            samples[c][rounds] = NAN;
            if (!contenders[c])
                continue;
            contenders[c](context, 1); /* so that none pays for the cache that the last one left */
            samples[c][rounds] =
                time_batch(contenders[c], context, repeats[c]) / (double)repeats[c];
        }
    for (int c = 0; c < count; c++)
        nanoseconds[c] = median(samples[c], rounds) * 1e9;
}

void give_up(const char *call) {
    fprintf(stderr, "%s: %s\n", call, mo_last_error());
    exit(EXIT_FAILURE);
}

mo_desc_t *must_parse(const char *text) {
    mo_desc_t *desc = NULL;
    MUST(mo_desc_parse(&desc, text));
    return desc;
}

mo_memory_t *create_flat(mo_dtype_t dtype, size_t count) {
    mo_desc_t *desc = NULL;
    mo_memory_t *memory = NULL;
    MUST(mo_desc_create(&desc, dtype, 1, (int64_t[]){(int64_t)count}, NULL));
    MUST(mo_memory_create(&memory, desc, NULL, MO_ZERO_DATA));
    mo_desc_release(desc);
    return memory;
}

void fill_with_values(uint8_t *bytes, size_t size, mo_dtype_t dtype) {
    enum { VALUES = 17 * 256 }; /* whole blocks of any block type */
    mo_memory_t *floats = create_flat(MO_F32, VALUES), *typed = create_flat(dtype, VALUES);
    float *values = mo_memory_get_data_handle(floats);
    random_t random = {1};
    for (int i = 0; i < VALUES; i++)
        values[i] = (float)random_in(&random, -4000, 4000) / 1001;
    MUST(mo_reorder(typed, floats, NULL, NULL));
    const size_t period = mo_desc_size(mo_memory_desc(typed));
    for (size_t at = 0; at < size; at += period)
        memcpy(bytes + at, mo_memory_get_data_handle(typed),
               size - at < period ? size - at : period);
    mo_memory_release(floats);
    mo_memory_release(typed);
}

mo_memory_t *create_with_values(const char *text) {
    mo_desc_t *desc = must_parse(text);
    mo_memory_t *memory = NULL;
    MUST(mo_memory_create(&memory, desc, NULL, 0));
    fill_with_values(mo_memory_get_data_handle(memory), mo_desc_size(desc), mo_desc_dtype(desc));
    MUST(mo_memory_zero_pad(memory, NULL));
    mo_desc_release(desc);
    return memory;
}

int number_or(int argc, char **argv, int index, int otherwise) {
    const long number = index < argc ? strtol(argv[index], NULL, 10) : 0;
    return number > 0 && number <= INT_MAX ? (int)number : otherwise;
}

FILE *open_data_if_there(const char *name) {
    const char *folder = getenv("MEMOBJ_DATA");
    char path[4096];
    snprintf(path, sizeof path, "%s/%s", folder ? folder : "", name);
    FILE *file = fopen(path, "r");
    if (!file)
        printf("skipped: %s (it is not in the folder MEMOBJ_DATA)\n", name);
    return file;
}

static int compare(const void *left, const void *right) {
    double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

double minimum(double *values, int count) {
    qsort(values, (size_t)count, sizeof *values, compare);
    return count ? values[0] : NAN;
}

double median(double *values, int count) {
    minimum(values, count);
    return count ? (values[(count - 1) / 2] + values[count / 2]) / 2 : NAN;
}

double percentile(double *values, int count, int percent) {
    minimum(values, count);
    return count ? values[(count * percent + 99) / 100 - 1] : NAN;
}

double geometric_mean(const double *values, int count) {
    double sum = 0;
    for (int i = 0; i < count; i++)
        sum += log(values[i]);
    return exp(sum / count);
}

void at_least(const char *what, double figure, double target) {
    printf("  %s: %.2f, target at least %g: %s\n", what, figure, target,
           figure >= target ? "met" : "MISSED");
}

void at_most(const char *what, double figure, double target) {
    printf("  %s: %.2f, target at most %g: %s\n", what, figure, target,
           figure <= target ? "met" : "MISSED");
}
