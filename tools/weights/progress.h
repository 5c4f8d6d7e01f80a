/* A progress bar on a terminal, and stopping cleanly at Ctrl-C. */
#ifndef TOOLS_PROGRESS_H
#define TOOLS_PROGRESS_H

#include <memobj/status.h>

#include <stdint.h>

/* From now on, a signal to stop only makes the next show_progress fail. */
void start_progress(void);

/* This is the progress callback of a save. */
mo_status_t show_progress(uint64_t written, uint64_t total, void *context);

/* Takes the bar off the terminal's line, so that something else can be written. */
void clear_progress(void);

/* If a signal came, this says that nothing has changed, and ends the process by that signal. */
void stop_if_interrupted(void);

#endif
