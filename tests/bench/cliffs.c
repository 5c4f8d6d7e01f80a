/* Inputs that are known to be hard: every pair of types, awkward layouts, and odd shapes. */
#include "bench/reorder_race.h"

enum { WORST_SHOWN = 25, LARGE = 1 << 20 };

static case_t cases[MAX_CASES];

static bool is_real(mo_dtype_t dtype) {
    return mo_dtype_class(dtype) != MO_CLASS_COMPLEX && mo_dtype_class(dtype) != MO_CLASS_BLOCK;
}

void bench_types(int argc, char **argv) {
    int count = 0;
    for (mo_dtype_t src = MO_BOOL; mo_dtype_name(src); src++)
        for (mo_dtype_t dst = MO_BOOL; mo_dtype_name(dst); dst++) {
            cases[count] = (case_t){.scaling = 0};
            snprintf(cases[count].src, TEXT_SIZE, "%s:1000x1003", mo_dtype_name(src));
            snprintf(cases[count].dst, TEXT_SIZE, "%s:1000x1003", mo_dtype_name(dst));
            count += src != dst && is_real(src) && is_real(dst);
        }
    const outcome_t *outcomes =
        race_and_show_worst("the slowest of all pairs of real types", cases, count,
                            number_or(argc, argv, 0, WORST_SHOWN), (race_rules_t){0});
    at_most("most", outcomes[0].slowdown, mo_cpu_get_isa() == MO_ISA_AVX2 ? 8 : 6);
}

/* Its argument is a file of cases. */
void bench_cliffs(int argc, char **argv) {
    FILE *file = argc > 0 ? fopen(argv[0], "r") : open_data_if_there("bench-cliffs.txt");
    const int count = read_cases(file, 1, cases);
    if (!count)
        return;
    const outcome_t *outcomes =
        race_and_show_worst("hard cases", cases, count, count, (race_rules_t){0});
    double most[2] = {0, 0};
    for (int i = count - 1; i >= 0; i--)
        most[outcomes[i].bytes >= LARGE] = outcomes[i].slowdown;
    at_most("median", (outcomes[count / 2].slowdown + outcomes[(count - 1) / 2].slowdown) / 2, 1.5);
    at_most("most from 1 MiB", most[1], 6);
    at_most("most below", most[0], 15);
}

/* Writes a descriptor, with `dims` in the place of the pattern's `#`. */
static void set_dims_in(char *text, const char *pattern, const char *dims) {
    const char *mark = strchr(pattern, '#');
    snprintf(text, TEXT_SIZE, "%.*s%s%s", (int)(mark - pattern), pattern, dims, mark + 1);
}

/* Each has patterns for its two descriptors, and the dims of an odd shape and its even neighbour.
 */
static const struct {
    const char *src, *dst, *odd, *even;
} neighbours[] = {
    {"u4:#", "u4:#:ba", "301x303", "300x304"},
    {"u4:#", "u4:#:ba", "63x61", "64x62"},
    {"u4:#", "u4:#:ba", "127x129", "128x128"},
    {"s4:#", "bf16:#:ba", "151x99", "152x100"},
    {"f32:#", "s4:#:ba", "75x45", "76x46"},
    {"s4:#", "s4:#:BA16a64b2a", "131x253", "128x256"},
    {"s4:#:aBc8b", "s4:#:Acb4a", "13x45x49", "12x48x48"},
    {"s4:#", "s8:#:aB16b", "201x31", "200x32"},
    {"u8:#", "u8:#:ba", "301x303", "300x304"},
    {"u8:#:acdb", "f32:#", "1x3x33x31", "1x3x32x32"},
    {"f32:#", "f32:#:ba", "65x63", "64x64"},
    {"f32:#", "f32:#:aBcd16b", "1x31x7x9", "1x32x8x8"},
    {"f32:#", "bf16:#:ABcd8b16a2b", "33x31x3x3", "32x32x3x3"},
    {"f32:#", "s8:#:ABcd4b16a4b", "63x65x3x3", "64x64x3x3"},
    {"bf16:#:aBcd8b", "f32:#:acdb", "2x23x15x17", "2x24x16x16"},
};

void bench_odd(int argc, char **argv) {
    (void)argc;
    (void)argv;
    double times[COUNT(neighbours)];
    printf("\nsmall odd shapes beside their even neighbours, in us\n%9s %9s %6s\n", "odd", "even",
           "times");
    for (int i = 0; i < COUNT(neighbours); i++) {
        case_t pair[2];
        for (int even = 0; even < 2; even++) {
            const char *dims = even ? neighbours[i].even : neighbours[i].odd;
            set_dims_in(pair[even].src, neighbours[i].src, dims);
            set_dims_in(pair[even].dst, neighbours[i].dst, dims);
        }
        double ns[2];
        race_two_reorders(pair, ns);
        times[i] = ns[0] / ns[1];
        printf("%9.2f %9.2f %6.2f  %s %s | %s\n", ns[0] / 1e3, ns[1] / 1e3, times[i], pair[0].src,
               pair[0].dst, neighbours[i].even);
    }
    at_most("most of the even shape's time", percentile(times, COUNT(times), 100), 2);
}
