#include "progress.h"

#include "common/commands.h"
#include "common/system.h"
#include "listing.h"

#include <signal.h>
#include <stdlib.h>
#include <time.h>

static volatile sig_atomic_t caught;
static time_t start;
static int shown_percent = -1;

static void catch_signal(int number) {
    caught = number;
}

/* A signal that the caller ignores, as nohup does, stays ignored. */
static void watch(int number) {
    if (signal(number, catch_signal) == SIG_IGN)
        signal(number, SIG_IGN);
}

void start_progress(void) {
    start = time(NULL);
    watch(SIGINT);
    watch(SIGTERM);
#ifdef SIGHUP
    watch(SIGHUP);
#endif
}

mo_status_t show_progress(uint64_t written, uint64_t total, void *context) {
    static const char bar[] = "##############################";
    enum { WIDTH = sizeof bar - 1 };
    const double share = total ? (double)written / (double)total : 1;
    (void)context;
    if ((int)(100 * share) != shown_percent && errors_go_to_a_terminal()) {
        const double seconds = difftime(time(NULL), start);
        shown_percent = (int)(100 * share);
        fprintf(stderr, "\r[%-*.*s] %3d%% of %s", WIDTH, (int)(share * WIDTH), bar, shown_percent,
                size_text(total, (char[NUMBER_TEXT_SIZE]){0}));
        if (seconds >= 2 && shown_percent)
            fprintf(stderr, ", %.0f s left", seconds * (1 - share) / share);
        fputs("\033[K", stderr);
    }
    return caught ? MO_IO_ERROR : MO_OK;
}

void clear_progress(void) {
    if (shown_percent >= 0)
        fputs("\r\033[K", stderr);
    shown_percent = -1;
}

void stop_if_interrupted(void) {
    if (!caught)
        return;
    complain(EXIT_FAILURE, "interrupted; no file has changed");
    signal(caught, SIG_DFL);
    raise(caught);
}
