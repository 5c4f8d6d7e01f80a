/* The buffers of a trace, with their lifetimes. A step is one buffer coming or going. */
#ifndef TOOLS_TIMELINE_H
#define TOOLS_TIMELINE_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

enum { OWNED, ADOPTED, BORROWED, OWNERSHIPS, MAX_DEVICES = 256 };

extern const char *const ownership_names[OWNERSHIPS];

typedef struct {
    int64_t number, object; /* `object` is the first object that was bound to the buffer. */
    /* The buffer is alive from step `lower` up to step `upper`, as in a plan. */
    int64_t lower, upper;
    uint64_t bytes;
    int device, ownership;
    char *label, *desc, *origin; /* each may be NULL */
} buffer_t;

typedef struct {
    char *name;
    uint64_t alive, peak;
    int64_t peak_step;
} device_t;

typedef struct {
    buffer_t *buffers; /* in the order in which they came */
    size_t count, room;
    device_t devices[MAX_DEVICES];
    int device_count;
    int64_t steps;
    bool is_complete;
    char error[256];
} timeline_t;

/* Free `*timeline` whether or not this succeeds. */
bool timeline_read(timeline_t *timeline, FILE *file);
void timeline_free(timeline_t *timeline);

/* Lists a device's buffers that are alive at some step from `lower` up to `upper`, the largest
 * first. The list ends in NULL, and the caller frees it. Returns NULL if memory runs out. */
const buffer_t **timeline_list(const timeline_t *timeline, int device, int64_t lower,
                               int64_t upper);

static inline const char *name_of(const buffer_t *buffer) {
    return buffer->label ? buffer->label : buffer->desc ? buffer->desc : "";
}

/* `buffers` are all of the device's, from timeline_list. */
void timeline_svg_write(const timeline_t *timeline, int device, const buffer_t **buffers,
                        FILE *file);

#endif
