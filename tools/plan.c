/* memobj plan: packs the buffers of a plan file. */
#ifndef _POSIX_C_SOURCE
#define _POSIX_C_SOURCE 200809L
#endif
#include "commands.h"
#include "plan_file.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

const char plan_help[] =
    "Usage: memobj plan [OPTION]... FILE\n"
    "\n"
    "Gives each buffer an offset, so that buffers alive at the same time never overlap.\n"
    "FILE, or - for standard input, is CSV with the columns id, lower, upper and size, and\n"
    "optionally alignment. A buffer is alive from lower up to, but not at, upper. The rows\n"
    "go to standard output with an offset column, and a summary to standard error.\n"
    "The limit is 2,000,000 rows.\n"
    "\n"
    "  --alignment N   make every offset a multiple of N, a power of two (default 1)\n"
    "  --capacity N    search until the plan fits N bytes, and exit with 1 if it does not\n"
    "  --effort N      search for at most N steps of about a microsecond (default 3000000;\n"
    "                  0 leaves the greedy plan)\n"
    "  --svg FILE      also draw the offsets over time\n";

typedef struct {
    const char *input, *svg;
    int64_t alignment, capacity, effort; /* the last two are -1 unless given */
} request_t;

static int set_option(request_t *request, const char *name, size_t length, const char *value) {
    const struct {
        const char *name;
        int64_t *number;
    } options[] = {{"--alignment", &request->alignment},
                   {"--capacity", &request->capacity},
                   {"--effort", &request->effort},
                   {"--svg", NULL}};
    for (size_t i = 0; i < sizeof options / sizeof options[0]; i++) {
        if (strlen(options[i].name) != length || strncmp(options[i].name, name, length) != 0)
            continue;
        if (!value)
            return complain(EXIT_USAGE, "%s needs a value", options[i].name);
        if (!options[i].number) {
            request->svg = value;
            return EXIT_SUCCESS;
        }
        const char *fault = read_whole_number(value, options[i].number);
        if (fault || *options[i].number < 0)
            return complain(EXIT_USAGE, "%s \"%s\" %s", options[i].name, value,
                            fault ? fault : "is negative");
        return EXIT_SUCCESS;
    }
    return complain(EXIT_USAGE, "unknown option %s; see memobj plan --help", name);
}

static bool is_same_file(const char *a, const char *b) {
    struct stat first, second;
    return stat(a, &first) == 0 && stat(b, &second) == 0 && first.st_dev == second.st_dev &&
           first.st_ino == second.st_ino;
}

static int read_request(request_t *request, int argc, char **argv) {
    for (int i = 0; i < argc; i++) {
        const char *argument = argv[i], *equals = strchr(argument, '=');
        if (argument[0] == '-' && argument[1]) {
            const char *value = equals ? equals + 1 : ++i < argc ? argv[i] : NULL;
            if (set_option(request, argument, strcspn(argument, "="), value) != EXIT_SUCCESS)
                return EXIT_USAGE;
        } else if (request->input) {
            return complain(EXIT_USAGE, "plan takes one file, not also %s", argument);
        } else {
            request->input = argument;
        }
    }
    if (!request->input)
        return complain(EXIT_USAGE, "plan needs a file; see memobj plan --help");
    if (request->alignment == 0 || (request->alignment & (request->alignment - 1)))
        return complain(EXIT_USAGE, "--alignment %" PRId64 " is not a power of two",
                        request->alignment);
    if (request->capacity == 0)
        return complain(EXIT_USAGE, "--capacity must be at least 1");
    if (request->svg && is_same_file(request->svg, request->input))
        return complain(EXIT_USAGE, "--svg would overwrite the input, %s", request->input);
    return EXIT_SUCCESS;
}

/* Short searches end before their first few percent, and so stay quiet. */
static void show_progress(double spent, uint64_t size, void *context) {
    int *shown = context, percent = (int)(spent * 100);
    if (percent > *shown && percent >= 5) {
        fprintf(stderr, "\rsearching: %2d%%, best %" PRIu64 " bytes\033[K", percent, size);
        *shown = percent;
    }
}

static int write_picture(const char *path, const plan_file_t *file, const mo_arena_plan_t *plan) {
    FILE *picture = fopen(path, "w");
    if (picture) {
        plan_svg_write(file, plan, picture);
        const bool written = !ferror(picture);
        if (fclose(picture) == 0 && written)
            return EXIT_SUCCESS;
    }
    return complain(EXIT_FAILURE, "cannot write %s: %s", path, strerror(errno));
}

static int solve(const request_t *request, const plan_file_t *file) {
    int shown = 0;
    const mo_arena_options_t options = {
        sizeof options, request->capacity < 0 ? 0 : (uint64_t)request->capacity,
        request->effort < 0 ? 0 : (uint64_t)request->effort + (request->effort == 0),
        isatty(STDERR_FILENO) ? show_progress : NULL, &shown};
    mo_arena_plan_t *plan = NULL;
    const mo_status_t planned = mo_arena_plan_create(&plan, file->items, file->count, &options);
    fputs(shown ? "\r\033[K" : "", stderr);
    if (planned != MO_OK)
        return complain(EXIT_FAILURE, "%s: %s", request->input, mo_last_error());
    const int status = request->svg ? write_picture(request->svg, file, plan) : EXIT_SUCCESS;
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
    if (read_request(&request, argc, argv) != EXIT_SUCCESS || !request.input)
        return EXIT_USAGE;
    FILE *input = strcmp(request.input, "-") == 0 ? stdin : fopen(request.input, "rb");
    if (!input)
        return complain(EXIT_FAILURE, "cannot open %s: %s", request.input, strerror(errno));
    plan_file_t file;
    const bool read = plan_file_read(&file, input, (uint64_t)request.alignment);
    fclose(input);
    if (read && *file.ignored)
        complain(EXIT_SUCCESS, "%s: these columns are left out: %s", request.input, file.ignored);
    const int status =
        read ? solve(&request, &file) : complain(EXIT_FAILURE, "%s: %s", request.input, file.error);
    plan_file_free(&file);
    return status;
}
