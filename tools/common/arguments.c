#include "arguments.h"

#include "commands.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

enum { WORD = 1 };

/* getopt_long starts after the command's name, which comes before `argv`. musl's stops at "-". */
static int next_option(const syntax_t *syntax, int argc, char **argv) {
    if (optind > argc || strcmp(argv[optind - 1], "-") != 0)
        return getopt_long(argc + 1, argv - 1, "-:", syntax->options, NULL);
    optarg = argv[optind++ - 1];
    return WORD;
}

bool read_arguments(const syntax_t *syntax, int argc, char **argv, const char **words) {
    int count = 0;
    opterr = 0;
    for (int option; (option = next_option(syntax, argc, argv)) != -1;) {
        if (option == '?' || option == ':')
            return !complain(EXIT_USAGE, "%s %s; see memobj %s --help",
                             option == '?' ? "unknown option" : "a value is missing after",
                             option == '?' && optopt ? (char[]){'-', (char)optopt, 0}
                                                     : argv[optind - 2],
                             syntax->command);
        if (option == WORD && count++ < syntax->most_words)
            words[count - 1] = optarg;
        if (option != WORD && !syntax->take(option, optarg, syntax->context))
            return false;
    }
    for (int i = optind - 1; i < argc; i++)
        if (count++ < syntax->most_words)
            words[count - 1] = argv[i];
    if (count < syntax->least_words || count > syntax->most_words)
        return !complain(EXIT_USAGE, "%s takes %s; see memobj %s --help", syntax->command,
                         syntax->usage, syntax->command);
    return true;
}

bool take_thread_count(int *count, const char *value) {
    enum { MOST_THREADS = 1024 };
    char *end = NULL;
    const long number = strtol(value, &end, 10);
    if (end == value || *end || number < 1 || number > MOST_THREADS)
        return !complain(EXIT_USAGE, "--threads \"%s\" must be a whole number from 1 to %d", value,
                         MOST_THREADS);
    *count = (int)number;
    return true;
}

int open_input(FILE **out, const char *name, const char *const outputs[2]) {
    if (outputs[0] && outputs[1] && strcmp(outputs[0], outputs[1]) == 0)
        return complain(EXIT_USAGE, "both outputs are named %s", outputs[0]);
    if (!(*out = strcmp(name, "-") == 0 ? stdin : open_to_read(name)))
        return complain(EXIT_FAILURE, "cannot open %s: %s", name, strerror(errno));
    for (int i = 0; i < 2; i++)
        if (outputs[i] && is_same_file(outputs[i], *out)) {
            fclose(*out);
            return complain(EXIT_USAGE, "writing %s would overwrite the input", outputs[i]);
        }
    return EXIT_SUCCESS;
}

int write_whole_file(const char *path, writer_t writer, const void *context) {
    return replace_file(path, writer, context)
               ? EXIT_SUCCESS
               : complain(EXIT_FAILURE, "cannot write %s: %s", path, strerror(errno));
}
