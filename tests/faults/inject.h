/* The linker sends the library's calls for memory and to the system through here, so that they can
 * be counted and made to fail. OpenCL's calls can be sent through here too. */
#ifndef TESTS_FAULTS_INJECT_H
#define TESTS_FAULTS_INJECT_H

#include <stdbool.h>

/* Such calls so far, on any thread. */
long calls_made(void);

/* The allocations and mappings that are not yet freed. */
long blocks_out(void);

/* Makes the `nth` call from now fail, and all after it if `lasting`. 0 ends that. */
void fail_call(long nth, bool lasting);

/* Whether one has failed since fail_call. */
bool call_failed(void);

/* From now on OpenCL's calls count too. It must be loaded. */
void intercept_opencl(void);

#endif
