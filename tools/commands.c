/* Picks a command of the memobj tool. */
#include "common/commands.h"
#include "common/system.h"
#include "common/terminal.h"

#include <memobj/version.h>

#include <errno.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char usage[] =
    "Usage: memobj layout DESCRIPTOR   show a tensor's size, strides and padding\n"
    "       memobj plan FILE           pack buffers with known lifetimes into one arena\n"
    "       memobj trace FILE          show a recorded run's peak, draw it, or make it a plan "
    "file\n"
    "       memobj list FILE           list the tensors and metadata of a weights file\n"
    "       memobj show FILE NAME      show a tensor's values and their range\n"
    "       memobj diff A B            compare two weights files by value\n"
    "       memobj convert IN OUT      quantise or shard a model, or change its format or types\n"
    "       memobj devices             list the devices, and why others are missing\n"
    "       memobj COMMAND --help      more about a command\n"
    "       memobj --version\n";

static const struct {
    const char *name, *help;
    int (*run)(int argc, char **argv);
} commands[] = {
    {"layout", layout_help, layout_command}, {"plan", plan_help, plan_command},
    {"list", list_help, list_command},       {"show", show_help, show_command},
    {"diff", diff_help, diff_command},       {"convert", convert_help, convert_command},
    {"trace", trace_help, trace_command},    {"devices", devices_help, devices_command},
};

int complain(int status, const char *format, ...) {
    char message[8192];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    fputs("memobj: ", stderr);
    write_name(stderr, message);
    fputc('\n', stderr);
    return status;
}

static bool asks_for_help(const char *argument) {
    return strcmp(argument, "--help") == 0 || strcmp(argument, "-h") == 0;
}

static int print(const char *text) {
    fputs(text, stdout);
    return EXIT_SUCCESS;
}

static int dispatch(int argc, char **argv) {
    if (asks_for_help(argv[0]))
        return print(usage);
    if (strcmp(argv[0], "--version") == 0) {
        printf("memobj %s\n", mo_version());
        return EXIT_SUCCESS;
    }
    for (size_t c = 0; c < sizeof commands / sizeof commands[0]; c++) {
        if (strcmp(argv[0], commands[c].name) != 0)
            continue;
        for (int i = 1; i < argc && strcmp(argv[i], "--") != 0; i++)
            if (asks_for_help(argv[i]))
                return print(commands[c].help);
        return commands[c].run(argc - 1, argv + 1);
    }
    return complain(EXIT_USAGE, "unknown command \"%s\"; see memobj --help", argv[0]);
}

int run_tool(int argc, char **argv) {
    if (!(argv = start_process(&argc, argv)))
        return complain(EXIT_FAILURE, "out of memory");
    if (argc < 2) {
        fputs(usage, stderr);
        return EXIT_USAGE;
    }
    int status = dispatch(argc - 1, argv + 1);
    if (fflush(stdout) != 0 || ferror(stdout))
        return complain(EXIT_FAILURE, "cannot write the output: %s", strerror(errno));
    return status;
}
