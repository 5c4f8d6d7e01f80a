/* memobj plan: packs the buffers of a plan file. */
#include "common/arguments.h"
#include "common/commands.h"
#include "numbers.h"
#include "plan_file.h"

#include <inttypes.h>
#include <stdlib.h>

const char plan_help[] =
    "Usage: memobj plan [OPTION]... FILE\n"
    "\n"
    "Gives each buffer an offset, so that buffers alive at the same time never overlap.\n"
    "FILE, or - for standard input, is CSV with the columns id, lower, upper and size, and\n"
    "optionally alignment. A buffer is alive from lower up to, but not at, upper. The rows\n"
    "go to standard output with an offset column, and a summary to standard error.\n"
    "The limit is 2,000,000 rows.\n"
    "\n"
    "  --alignment N    make every offset a multiple of N (default 1)\n"
    "  --capacity N     search until the plan fits N bytes, and exit with 1 if it does not\n"
    "  --effort N       search for at most N steps of about a microsecond (default 3000000;\n"
    "                   0 leaves the greedy plan)\n"
    "  --keep-offsets   leave each row that has an offset where it is\n"
    "  --svg FILE       also draw the offsets over time\n";

enum { ALIGNMENT = 256, CAPACITY, EFFORT, KEEP_OFFSETS, SVG };

static const struct option plan_options[] = {{"alignment", required_argument, NULL, ALIGNMENT},
                                             {"capacity", required_argument, NULL, CAPACITY},
                                             {"effort", required_argument, NULL, EFFORT},
                                             {"keep-offsets", no_argument, NULL, KEEP_OFFSETS},
                                             {"svg", required_argument, NULL, SVG},
                                             {0}};

typedef struct {
    const char *input, *svg;
    /* `capacity` and `effort` are -1 unless they are given. */
    int64_t alignment, capacity, effort;
    bool keeps_offsets;
} request_t;

static bool take_option(int option, const char *value, void *context) {
    request_t *request = context;
    request->keeps_offsets |= option == KEEP_OFFSETS;
    request->svg = option == SVG ? value : request->svg;
    if (option > EFFORT)
        return true;
    int64_t *number = option == ALIGNMENT  ? &request->alignment
                      : option == CAPACITY ? &request->capacity
                                           : &request->effort;
    const char *fault = read_whole_number(value, number);
    if (!fault && *number < (option != EFFORT))
        fault = *number < 0 ? "is negative" : "must be at least 1";
    return !fault || !complain(EXIT_USAGE, "--%s \"%s\" %s", plan_options[option - ALIGNMENT].name,
                               value, fault);
}

/* Short searches end before their first few percent, and so stay quiet. */
static void show_progress(double spent, uint64_t size, void *context) {
    int *shown = context, percent = (int)(spent * 100);
    if (percent > *shown && percent >= 5) {
        fprintf(stderr, "\rsearching: %2d%%, best %" PRIu64 " bytes\033[K", percent, size);
        *shown = percent;
    }
}

typedef struct {
    const plan_file_t *file;
    const mo_arena_plan_t *plan;
} picture_t;

static void draw(FILE *file, const void *context) {
    const picture_t *picture = context;
    plan_svg_write(picture->file, picture->plan, file);
}

static void write_notes(const request_t *request, const plan_file_t *file) {
    const char *name = request->input;
    if (*file->ignored)
        complain(EXIT_SUCCESS, "%s: these columns are left out: %s", name, file->ignored);
    if (file->has_offsets && !request->keeps_offsets)
        complain(EXIT_SUCCESS, "%s: its offsets are replaced; --keep-offsets keeps them", name);
    if (file->has_gaps)
        complain(EXIT_SUCCESS,
                 "%s: its gaps are not used, so the plan may be larger than with them", name);
    if (file->ends_like_totals)
        complain(EXIT_SUCCESS,
                 "%s: line %ld is planned as a buffer; if it is a row of totals, delete it", name,
                 file->rows[file->count - 1].line);
}

static int solve(const request_t *request, const plan_file_t *file) {
    int shown = 0;
    const mo_arena_options_t options = {
        sizeof options,
        request->capacity < 0 ? 0 : (uint64_t)request->capacity,
        request->effort < 0 ? 0 : (uint64_t)request->effort + (request->effort == 0),
        errors_go_to_a_terminal() ? show_progress : NULL,
        &shown,
        file->offsets};
    mo_arena_plan_t *plan = NULL;
    const mo_status_t planned = mo_arena_plan_create(&plan, file->items, file->count, &options);
    fputs(shown ? "\r\033[K" : "", stderr);
    if (planned != MO_OK)
        return complain(EXIT_FAILURE, "%s: %s%s", request->input, mo_last_error(),
                        planned == MO_OUT_OF_MEMORY ? "" : " (the first row is item 0)");
    const int status = request->svg ? write_whole_file(request->svg, draw, &(picture_t){file, plan})
                                    : EXIT_SUCCESS;
    if (status == EXIT_SUCCESS) {
        const uint64_t size = mo_arena_plan_size(plan), bound = mo_arena_plan_lower_bound(plan);
        plan_file_write(file, mo_arena_plan_offsets(plan), stdout);
        fflush(stdout);
        fprintf(stderr,
                "%zu buffers in %" PRIu64 " bytes, %.2f%% over the lower bound of %" PRIu64 "\n",
                file->count, size, bound ? (double)(size - bound) * 100 / (double)bound : 0, bound);
    }
    mo_arena_plan_release(plan);
    return status;
}

int plan_command(int argc, char **argv) {
    request_t request = {.alignment = 1, .capacity = -1, .effort = -1};
    if (!read_arguments(&(syntax_t){"plan", "FILE", plan_options, take_option, &request, 1, 1},
                        argc, argv, &request.input))
        return EXIT_USAGE;
    FILE *input = NULL;
    int status = open_input(&input, request.input, (const char *[]){request.svg, NULL});
    if (status != EXIT_SUCCESS)
        return status;
    plan_file_t file;
    const bool read =
        plan_file_read(&file, input, (uint64_t)request.alignment, request.keeps_offsets);
    fclose(input);
    if (read)
        write_notes(&request, &file);
    status =
        read ? solve(&request, &file) : complain(EXIT_FAILURE, "%s: %s", request.input, file.error);
    plan_file_free(&file);
    return status;
}
