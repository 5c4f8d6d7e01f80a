/* Included first by files that go beyond ISO C, so that they compile with no configure step. */
#ifndef MO_BASE_POSIX_H
#define MO_BASE_POSIX_H

#ifndef _GNU_SOURCE
#define _GNU_SOURCE 1
#endif
#ifndef _FILE_OFFSET_BITS
#define _FILE_OFFSET_BITS 64
#endif

#endif
