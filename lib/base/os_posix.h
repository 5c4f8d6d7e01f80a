/* Each os_*.c that uses POSIX includes this first, so that it compiles with no configure step. */
#ifndef MO_BASE_OS_POSIX_H
#define MO_BASE_OS_POSIX_H

#ifndef _GNU_SOURCE
#define _GNU_SOURCE 1
#endif
#ifndef _DARWIN_C_SOURCE
#define _DARWIN_C_SOURCE 1
#endif
#ifndef _FILE_OFFSET_BITS
#define _FILE_OFFSET_BITS 64
#endif

#include "base/error.h"
#include "base/os.h"

#endif
