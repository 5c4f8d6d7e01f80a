/** @file
 * The version of these headers, and of the library that is loaded. */
#ifndef MO_VERSION_H
#define MO_VERSION_H

#include <memobj/status.h>

/** Every release keeps what earlier ones had, whatever its numbers. */
#define MO_VERSION_MAJOR 1
/** This rises when a release adds something. */
#define MO_VERSION_MINOR 2
/** This rises when a release only corrects something. */
#define MO_VERSION_PATCH 0

#ifdef __cplusplus
extern "C" {
#endif

/** "MAJOR.MINOR.PATCH" of the running library, which may be newer than these headers. */
MO_API const char *mo_version(void);

#ifdef __cplusplus
}
#endif
#endif
