/* memobj trace: what was alive at the peak, a picture, and a plan file. */
#include "common/arguments.h"
#include "common/commands.h"
#include "csv.h"
#include "plan_file.h"
#include "common/terminal.h"
#include "timeline.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

const char trace_help[] =
    "Usage: memobj trace [OPTION]... FILE\n"
    "\n"
    "Lists the buffers that were alive at each device's peak. FILE, or - for standard input, is\n"
    "what a program recorded under MEMOBJ_TRACE=FILE.\n"
    "\n"
    "  --device NAME   only this device; --plan and --svg otherwise take the highest peak's\n"
    "  --plan FILE     write the lifetimes of the buffers that the library allocated, in the\n"
    "                  order in which they came, for memobj plan; - prints them instead\n"
    "  --svg FILE      draw the bytes alive, and the largest buffers' lifetimes\n";

enum { DEVICE = 256, PLAN, SVG, OPTIONS = 3 };

typedef struct {
    const timeline_t *timeline;
    int device;
    const buffer_t **buffers;
    bool *shares_name; /* There is an entry for each of the timeline's buffers. */
} view_t;

static bool take_option(int option, const char *value, void *values) {
    ((const char **)values)[option - DEVICE] = value;
    return true;
}

static int show_peak(const timeline_t *timeline, int device) {
    const device_t *shown = &timeline->devices[device];
    const buffer_t **alive =
        timeline_list(timeline, device, shown->peak_step, shown->peak_step + 1);
    if (!alive)
        return complain(EXIT_FAILURE, "out of memory");
    uint64_t bytes[OWNERSHIPS] = {0};
    for (const buffer_t **each = alive; *each; each++)
        bytes[(*each)->ownership] += (*each)->bytes;
    write_name(stdout, shown->name);
    printf(": a peak of %" PRIu64 " bytes at step %" PRId64 " (%" PRIu64 " owned, %" PRIu64
           " adopted, %" PRIu64 " borrowed)\n",
           shown->peak, shown->peak_step, bytes[OWNED], bytes[ADOPTED], bytes[BORROWED]);
    for (const buffer_t **each = alive; *each; each++) {
        const char *texts[] = {(*each)->label, (*each)->desc, (*each)->origin};
        printf("%12" PRIu64 "  %-8s", (*each)->bytes, ownership_names[(*each)->ownership]);
        for (int i = 0; i < 3; i++)
            if (texts[i]) {
                fputs("  ", stdout);
                write_name(stdout, texts[i]);
            }
        putchar('\n');
    }
    free(alive);
    return EXIT_SUCCESS;
}

static void draw(FILE *file, const void *context) {
    const view_t *view = context;
    timeline_svg_write(view->timeline, view->device, view->buffers, file);
}

static int compare_names(const void *left, const void *right) {
    return strcmp(name_of(*(const buffer_t *const *)left),
                  name_of(*(const buffer_t *const *)right));
}

static void find_shared_names(const view_t *view) {
    size_t count = 0;
    while (view->buffers[count])
        count++;
    qsort(view->buffers, count, sizeof(buffer_t *), compare_names);
    for (size_t i = 1; i < count; i++)
        if (compare_names(&view->buffers[i - 1], &view->buffers[i]) == 0)
            view->shares_name[view->buffers[i - 1] - view->timeline->buffers] =
                view->shares_name[view->buffers[i] - view->timeline->buffers] = true;
}

/* A row's number is added to its id wherever the id might be another row's too, or might be
 * misread. */
static void write_plan(FILE *file, const void *context) {
    enum { LONGEST_NAME = 1000 };
    const view_t *view = context;
    fputs("id,lower,upper,size\n", file);
    for (size_t i = 0, row = 0; i < view->timeline->count; i++) {
        const buffer_t *buffer = &view->timeline->buffers[i];
        if (buffer->device != view->device || buffer->ownership != OWNED)
            continue;
        char id[LONGEST_NAME + 32];
        const int length = snprintf(id, sizeof id, "%.*s", LONGEST_NAME, name_of(buffer));
        if (view->shares_name[i] || strpbrk(id, "#\r") || names_totals(id) ||
            length % LONGEST_NAME == 0)
            snprintf(id + length, sizeof id - (size_t)length, "#%zu", row);
        csv_write_field(file, id);
        fprintf(file, ",%" PRId64 ",%" PRId64 ",%" PRIu64 "\n", buffer->lower, buffer->upper,
                buffer->bytes);
        row++;
    }
}

static int write_outputs(const timeline_t *timeline, int device, const char *plan,
                         const char *svg) {
    const view_t view = {timeline, device, timeline_list(timeline, device, 0, INT64_MAX),
                         calloc(timeline->count + 1, sizeof(bool))};
    int status = EXIT_SUCCESS;
    if (view.buffers && view.shares_name) {
        status = svg ? write_whole_file(svg, draw, &view) : EXIT_SUCCESS;
        find_shared_names(&view);
        if (status == EXIT_SUCCESS && plan && strcmp(plan, "-") == 0)
            write_plan(stdout, &view);
        else if (status == EXIT_SUCCESS && plan)
            status = write_whole_file(plan, write_plan, &view);
    } else {
        status = complain(EXIT_FAILURE, "out of memory");
    }
    free(view.buffers);
    free(view.shares_name);
    return status;
}

static int report(const timeline_t *timeline, const char *device, const char *plan,
                  const char *svg) {
    int chosen = -1;
    for (int d = 0; d < timeline->device_count; d++) {
        if (device && strcmp(device, timeline->devices[d].name) != 0)
            continue;
        chosen =
            chosen < 0 || timeline->devices[d].peak > timeline->devices[chosen].peak ? d : chosen;
        if ((!plan || strcmp(plan, "-") != 0) && show_peak(timeline, d) != EXIT_SUCCESS)
            return EXIT_FAILURE;
    }
    if (chosen < 0)
        return complain(device || plan || svg ? EXIT_FAILURE : EXIT_SUCCESS,
                        "the trace has no buffer on %s", device ? device : "any device");
    return plan || svg ? write_outputs(timeline, chosen, plan, svg) : EXIT_SUCCESS;
}

int trace_command(int argc, char **argv) {
    static const struct option options[] = {{"device", required_argument, NULL, DEVICE},
                                            {"plan", required_argument, NULL, PLAN},
                                            {"svg", required_argument, NULL, SVG},
                                            {0}};
    const char *name = NULL, *values[OPTIONS] = {0};
    if (!read_arguments(&(syntax_t){"trace", "FILE", options, take_option, values, 1, 1}, argc,
                        argv, &name))
        return EXIT_USAGE;
    FILE *input = NULL;
    int status = open_input(&input, name, values + PLAN - DEVICE);
    if (status != EXIT_SUCCESS)
        return status;
    static timeline_t timeline;
    const bool read = timeline_read(&timeline, input);
    fclose(input);
    if (read && !timeline.is_complete)
        complain(EXIT_SUCCESS, "%s is cut short; what was alive there is taken to last to its end",
                 name);
    status = read ? report(&timeline, values[0], values[PLAN - DEVICE], values[SVG - DEVICE])
                  : complain(EXIT_FAILURE, "%s: %s", name, timeline.error);
    timeline_free(&timeline);
    return status;
}
