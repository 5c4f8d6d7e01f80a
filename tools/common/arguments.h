/* A command's options and the words between them, in the order given, and the files that they name.
 */
#ifndef TOOLS_ARGUMENTS_H
#define TOOLS_ARGUMENTS_H

#include "system.h"

#include <getopt.h>

typedef struct {
    /* `usage` names the words that the command takes, such as "IN OUT". */
    const char *command, *usage;
    const struct option *options;
    /* Takes one option. If the value is wrong, it complains and returns false. */
    bool (*take)(int option, const char *value, void *context);
    void *context;
    int least_words, most_words;
} syntax_t;

/* A word that is not given keeps its old value. On any mistake this complains and returns false. */
bool read_arguments(const syntax_t *syntax, int argc, char **argv, const char **words);

/* Reads the value of --threads. If it is wrong, this complains and returns false. */
bool take_thread_count(int *count, const char *value);

/* Opens `name`, or standard input for "-". Refuses if one of two outputs, which may be NULL, is
 * that very file. Returns the exit status. */
int open_input(FILE **out, const char *name, const char *const outputs[2]);

/* Replaces a file whole, or complains and leaves it as it was. Returns the exit status. */
int write_whole_file(const char *path, writer_t writer, const void *context);

#endif
