/* The tool's commands. Each takes the arguments after its name and returns the exit status. */
#ifndef TOOLS_COMMANDS_H
#define TOOLS_COMMANDS_H

enum { EXIT_USAGE = 2 };

/* Takes a program's arguments, runs the command that they name, and returns the exit status. */
int run_tool(int argc, char **argv);

extern const char layout_help[];
int layout_command(int argc, char **argv);

extern const char plan_help[];
int plan_command(int argc, char **argv);

extern const char trace_help[];
int trace_command(int argc, char **argv);

extern const char list_help[];
int list_command(int argc, char **argv);

extern const char show_help[];
int show_command(int argc, char **argv);

extern const char diff_help[];
int diff_command(int argc, char **argv);

extern const char convert_help[];
int convert_command(int argc, char **argv);

extern const char devices_help[];
int devices_command(int argc, char **argv);

#if defined(__MINGW32__) && !defined(__clang__)
#define PRINTS(text, first) __attribute__((format(gnu_printf, text, first)))
#else
#define PRINTS(text, first) __attribute__((format(printf, text, first)))
#endif

/* Prints "memobj: " and the message on standard error, and returns `status`. */
PRINTS(2, 3) int complain(int status, const char *format, ...);

#endif
