/* Recording a kernel's accesses, and counting what they would cost a GPU. */
#ifndef TESTS_STANDIN_TRAFFIC_H
#define TESTS_STANDIN_TRAFFIC_H

#include "standin/standin.h"

/* NULL stops the recording. */
void record_traffic(traffic_t *traffic);

/* Aborts if the access is not aligned to its size, as a GPU would. Returns `address`. */
void *note_access(const void *address, size_t size, bool is_local);

/* The work items of a step end from the last to the first. */
void end_item(unsigned item);

#endif
