#include "standin/traffic.h"

#include "standin/kernel.h"

#include <string.h>

enum { WARP = 32, SECTOR = 32, MOST_ACCESSES = 1024 };

/* The nth access of each of a warp's work items is taken to be one instruction. That holds in full
 * tiles, where they all take the same path. */
typedef struct {
    uintptr_t addresses[WARP][MOST_ACCESSES];
    int counts[WARP];
} log_t;

static log_t logs[2]; /* for global and for local memory */
static int lane = WARP - 1;
static traffic_t *total;

void record_traffic(traffic_t *traffic) {
    total = traffic;
}

void *note_access(const void *address, size_t size, bool is_local) {
    INSIST((uintptr_t)address % size == 0);
    log_t *log = &logs[is_local];
    if (total && log->counts[lane] < MOST_ACCESSES) {
        log->addresses[lane][log->counts[lane]++] = (uintptr_t)address;
        total->accesses += !is_local;
        total->bytes += is_local ? 0 : (long)size;
    }
    return (void *)address;
}

/* Lists the units of memory that an instruction touches, each once. Returns how many they are. */
static int list_units(uintptr_t units[WARP], const log_t *log, int access, size_t unit) {
    int count = 0;
    for (int own = 0; own < WARP; own++) {
        bool is_new = access < log->counts[own];
        for (int i = 0; i < count && is_new; i++)
            is_new = units[i] != log->addresses[own][access] / unit;
        if (is_new)
            units[count++] = log->addresses[own][access] / unit;
    }
    return count;
}

/* The cache still has the sectors of the access before, so those cost nothing. */
static void count_sectors(const log_t *log) {
    uintptr_t sectors[2][WARP];
    for (int access = 0, count = 0, before = 0;
         (count = list_units(sectors[access % 2], log, access, SECTOR)); access++) {
        for (int i = 0; i < count; i++) {
            bool is_new = true;
            for (int k = 0; k < before; k++)
                is_new &= sectors[access % 2][i] != sectors[!(access % 2)][k];
            total->sectors += is_new;
        }
        before = count;
    }
}

static void count_turns(const log_t *log) {
    uintptr_t words[WARP];
    for (int access = 0, count = 0; (count = list_units(words, log, access, sizeof(uint32_t)));
         access++) {
        int in_bank[WARP] = {0}, most = 0;
        for (int i = 0; i < count; i++)
            most += ++in_bank[words[i] % WARP] > most;
        total->local_accesses++;
        total->local_turns += most;
    }
}

void end_item(unsigned item) {
    lane = (int)((item + WARP - 1) % WARP);
    if (!total || item % WARP)
        return;
    count_sectors(&logs[0]);
    count_turns(&logs[1]);
    for (int i = 0; i < 2; i++)
        memset(logs[i].counts, 0, sizeof logs[i].counts);
}
